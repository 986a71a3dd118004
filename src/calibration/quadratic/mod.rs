//! The quadratic surrogate, for any loss and any scores.
//!
//! The best scores are −PLq, and δφ is the squared distance to them, over 2k.

mod bounds;
mod distance;
mod level;

use std::sync::{Arc, OnceLock};

use ndarray::{Array1, Array2, ArrayView1};

use super::conic::{Program, Solution};
use super::envelope::Floor;
use super::rounding::ROUNDING;
use super::search::{
    ExcessRisk, PairProblem, PairSearch, Solved, Tangent, cheapest, pooled_level, repair,
};
use super::setting::{Pair, Setting};
use super::surrogate_analysis::{SurrogateAnalysis, Sweep, surrogate_risk};
use super::{Level, ListedOutputs, Point, QuadraticBounds};
use crate::{Error, Result, loss};
use distance::Distance;

pub(super) struct QuadraticAnalysis {
    setting: Arc<Setting>,
    /// P, the projection onto the score space.
    projection: Array2<f64>,
    /// PL, and its transpose.
    rows: Array2<f64>,
    columns: Array2<f64>,
    contains_loss: bool,
    level: OnceLock<Level>,
    constants: OnceLock<bounds::BoundTerms>,
}

impl QuadraticAnalysis {
    pub fn new(setting: Arc<Setting>) -> Self {
        let (projection, contains_loss) =
            (setting.space.projection(), setting.space.contains(&setting.loss));
        let loss = setting.loss.values();
        let rows = if contains_loss { loss.clone() } else { projection.dot(loss) };
        let [rows, columns] =
            [rows.view(), rows.t()].map(|view| view.as_standard_layout().into_owned());
        let (level, constants) = Default::default();
        Self { setting, projection, rows, columns, contains_loss, level, constants }
    }

    fn best_scores(&self, distribution: &[f64]) -> Array1<f64> {
        -self.rows.dot(&ArrayView1::from(distribution))
    }

    /// ‖P(e_a − e_b)‖².
    fn squared_distance(&self, a: usize, b: usize) -> f64 {
        self.projection[[a, a]] + self.projection[[b, b]] - 2.0 * self.projection[[a, b]]
    }

    /// The factor 1/(2k) that turns a squared distance into δφ.
    fn scale(&self) -> f64 {
        0.5 / self.rows.nrows() as f64
    }

    /// The variables are q, on `labels`, and then the step from the best scores, in units of ε.
    fn program(&self, pair: Pair, eps: f64, labels: &[usize], surpluses: &[f64]) -> Program {
        let (space, unit) = (&self.setting.space, self.setting.max_loss);
        let mut program = Program::new(labels.len() + space.rank());
        program.curvature[labels.len()..].fill(1.0);
        program.simplex(labels.len());
        if surpluses.iter().any(|&surplus| surplus > 0.0) {
            program.at_least((0..).zip(labels.iter().map(|&label| surpluses[label] / unit)), 0.0);
        }
        let top = pair.prediction;
        for rival in self.rivals(top) {
            let lead = labels
                .iter()
                .map(|&label| (self.rows[[rival, label]] - self.rows[[top, label]]) / unit);
            let step = match space.is_free() {
                true => &self.projection.row(top) - &self.projection.row(rival),
                false => &space.orthonormal().row(top) - &space.orthonormal().row(rival),
            };
            program.at_least((0..).zip(lead.chain(step * (eps / unit))), 0.0);
        }
        program
    }

    /// The labels whose score can differ from that of `top`. A program ends with one constraint for
    /// each, in this order.
    fn rivals(&self, top: usize) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.rows.nrows()).filter(move |&rival| self.are_distinct(top, rival))
    }

    /// The lower bound that a program's multipliers prove. The `distance` module derives it.
    fn dual_bound(&self, top: usize, multipliers: &[f64], surpluses: &[f64]) -> f64 {
        let mut direction = Array1::zeros(self.rows.nrows());
        for (rival, multiplier) in self.rivals(top).rev().zip(multipliers.iter().rev()) {
            direction[rival] -= multiplier.max(0.0);
            direction[top] += multiplier.max(0.0);
        }
        let (slope, step) = (self.columns.dot(&direction), self.projection.dot(&direction));
        let lowest = cheapest(&slope.to_vec(), surpluses).map_or(0.0, |lowest| lowest.cost);
        match lowest - distance::noise(self, direction[top]) {
            lead if lead > 0.0 && step.dot(&step) > 0.0 => {
                self.scale() * lead * lead / step.dot(&step)
            }
            _ => 0.0,
        }
    }

    fn are_distinct(&self, a: usize, b: usize) -> bool {
        self.squared_distance(a, b) > 1e-14
    }
}

impl PairProblem for QuadraticAnalysis {
    fn setting(&self) -> &Setting {
        &self.setting
    }

    fn objective(&self, prediction: usize) -> impl ExcessRisk {
        Distance::new(self, prediction)
    }

    fn first_tangent(&self, pair: Pair, _: f64) -> (Tangent, Vec<f64>) {
        let slope = &self.rows.row(pair.prediction) - &self.rows.row(pair.best);
        let factor = self.scale() / self.squared_distance(pair.prediction, pair.best);
        (
            Tangent { value: 0.0, offset: distance::noise(self, 1.0), factor: Some(factor) },
            slope.to_vec(),
        )
    }

    fn solve(&self, pair: Pair, eps: f64) -> Result<Solved> {
        let (space, surpluses) = (&self.setting.space, self.setting.surpluses(pair, eps));
        // If ε equals the pair's reach, the feasible set has no interior unless the labels with a
        // negative surplus are dropped.
        let has_room = surpluses.iter().any(|&surplus| surplus > 0.0);
        let labels = Vec::from_iter(
            (0..surpluses.len()).filter(|&label| has_room || surpluses[label] == 0.0),
        );
        let unit = eps.max(1e-3 * self.setting.max_loss);
        let Solution { minimiser, multipliers } =
            self.program(pair, unit, &labels, &surpluses).solve(true)?;
        let (solution, bound) = (
            minimiser.unwrap_or_default(),
            self.dual_bound(pair.prediction, &multipliers, &surpluses),
        );

        let mut distribution = vec![0.0; surpluses.len()];
        labels.iter().zip(&solution).for_each(|(&label, &share)| distribution[label] = share);
        let distribution = repair(distribution, &surpluses);
        let best = self.best_scores(&distribution);
        let scores = if space.is_free() {
            let level = pooled_level(&best.to_vec(), pair.prediction);
            let mut scores = best.mapv(|score| score.min(level));
            scores[pair.prediction] = level;
            scores
        } else {
            &best + unit * space.orthonormal().dot(&ArrayView1::from(&solution[labels.len()..]))
        };
        let step = &scores - &best;
        let excess = self.scale() * step.dot(&step);
        Ok(Solved {
            witness: self.setting.witness(pair.prediction, scores.to_vec(), distribution, excess),
            bound,
        })
    }
}

impl SurrogateAnalysis for QuadraticAnalysis {
    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        let given = ArrayView1::from(scores);
        let size = given.fold(self.setting.max_loss, |max, score| score.abs().max(max));
        if !self.projection.dot(&given).abs_diff_eq(&given, 1e-7 * size) {
            return Err(Error::InvalidInput("the scores do not lie in the score space".into()));
        }
        let outputs = ListedOutputs::free(&self.setting.loss)?;
        let risk =
            |scores: &[f64]| surrogate_risk(&loss::Quadratic, &outputs, scores, distribution);
        Ok(risk(scores)? - risk(&self.best_scores(distribution).to_vec())?)
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        let (level, mut search) = (self.level()?, PairSearch::new(self));
        Ok(Box::new(move |eps| {
            if level.value > 0.0 && eps <= level.value + ROUNDING * self.setting.max_loss {
                return Ok(Point::exact(eps, 0.0, level.witness.clone()));
            }
            let floor = self.theorem7().map_or(0.0, |factor| factor * eps * eps);
            let Solved { witness, bound } = search.least(eps, floor)?;
            Ok(Point::verified(eps, bound, witness))
        }))
    }

    fn level(&self) -> Result<Level> {
        if let Some(level) = self.level.get() {
            return Ok(level.clone());
        }
        let level = level::find(self)?;
        Ok(self.level.get_or_init(|| level).clone())
    }

    fn bounds(&self, eps: f64) -> Result<Option<QuadraticBounds>> {
        self.cheap_bounds(eps).map(Some)
    }

    fn floor(&self) -> Floor {
        let factor = self.theorem7().unwrap_or(0.0);
        Arc::new(move |eps| factor * eps * eps)
    }
}
