//! The cost-weighted losses. Each prediction's best score depends only on its risk, and falls as
//! that rises.

use std::sync::Arc;

use ndarray::{Array1, ArrayView1};

use super::envelope::Floor;
use super::search::{ExcessRisk, PairProblem, PairSearch, Solved, Tangent, pooled_level, screen};
use super::setting::{Pair, Setting};
use super::surrogate_analysis::{SurrogateAnalysis, Sweep, surrogate_risk};
use super::{Exactness, Level, ListedOutputs, Point};
use crate::Result;
use crate::loss::{CostWeighted, Link};

const STEPS: usize = 500;

pub(super) struct CostWeightedAnalysis {
    setting: Arc<Setting>,
    link: Arc<dyn Link + Send + Sync>,
    loss: CostWeighted<Arc<dyn Link + Send + Sync>>,
    outputs: ListedOutputs,
    max_loss: f64,
}

impl CostWeightedAnalysis {
    pub fn new(setting: Arc<Setting>, link: Arc<dyn Link + Send + Sync>) -> Result<Self> {
        let max_loss = if setting.max_loss > 0.0 { setting.max_loss } else { 1.0 };
        let (loss, outputs) =
            (CostWeighted::new(link.clone(), max_loss)?, ListedOutputs::free(&setting.loss)?);
        Ok(Self { setting, link, loss, outputs, max_loss })
    }

    fn best_score(&self, risk: f64) -> f64 {
        self.link.best_score(risk / self.max_loss)
    }

    /// The risks, and the nearest vector of risks whose minimum is at `prediction`.
    fn pooled_risks(&self, prediction: usize, distribution: &[f64]) -> [Array1<f64>; 2] {
        let risks = self.setting.risks(distribution);
        let level = -pooled_level(&(-&risks).to_vec(), prediction);
        let mut pooled = risks.mapv(|risk| risk.max(level));
        pooled[prediction] = level;
        [risks, pooled]
    }
}

struct Pooled<'a>(&'a CostWeightedAnalysis, usize);

impl ExcessRisk for Pooled<'_> {
    fn tangent(&mut self, distribution: &[f64], slope: &mut [f64]) -> Result<Tangent> {
        let (family, mut value) = (self.0, 0.0);
        let [risks, pooled] = family.pooled_risks(self.1, distribution);
        let share = (risks.len() as f64).recip();
        slope.fill(0.0);
        for ((&risk, &pooled), losses) in
            risks.iter().zip(&pooled).zip(family.setting.loss.values().rows())
        {
            if risk != pooled {
                let [score, best] = [pooled, risk].map(|risk| family.best_score(risk));
                value += share * (family.loss.term(risk, score).0 - family.loss.term(risk, best).0);
                let rise =
                    share * (family.link.a(score).0 - family.link.a(best).0) / family.max_loss;
                slope.iter_mut().zip(losses).for_each(|(slope, loss)| *slope += rise * loss);
            }
        }
        // Not every link makes this convex. A wrong bound only loosens an upper bound on H.
        Ok(Tangent::linear(crate::check::finite("the link's excess", value)?, distribution, slope))
    }
}

impl PairProblem for CostWeightedAnalysis {
    const PURSUED: usize = 32;

    fn setting(&self) -> &Setting {
        &self.setting
    }

    fn objective(&self, prediction: usize) -> impl ExcessRisk {
        Pooled(self, prediction)
    }

    /// This gives no bound. It only starts the search where the pair's prediction has little risk.
    fn first_tangent(&self, pair: Pair, _: f64) -> (Tangent, Vec<f64>) {
        let slope: ArrayView1<f64> = self.setting.loss.values().row(pair.prediction);
        (Tangent { factor: Some(0.0), ..Tangent::default() }, slope.to_vec())
    }

    fn solve(&self, pair: Pair, eps: f64) -> Result<Solved> {
        let surpluses = self.setting.surpluses(pair, eps);
        let distribution = screen(self, pair, eps, &surpluses, STEPS, f64::INFINITY)?.distribution;
        let [_, pooled] = self.pooled_risks(pair.prediction, &distribution);
        let scores = pooled.mapv(|risk| self.best_score(risk)).to_vec();
        let excess = self.excess(&scores, &distribution)?;
        let witness = self.setting.witness(pair.prediction, scores, distribution, excess);
        Ok(Solved { witness, bound: 0.0 })
    }
}

impl SurrogateAnalysis for CostWeightedAnalysis {
    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        let best = self.setting.risks(distribution).mapv(|risk| self.best_score(risk));
        let risk = |scores: &[f64]| surrogate_risk(&self.loss, &self.outputs, scores, distribution);
        Ok(risk(scores)? - risk(&best.to_vec())?)
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        let (floor, mut search) = (self.floor(), PairSearch::new(self));
        Ok(Box::new(move |eps| {
            Ok(Point::between(eps, floor(eps), search.least(eps, floor(eps))?.witness))
        }))
    }

    fn level(&self) -> Result<Level> {
        let is_proved = self.link.least_excess(1e-6) > 0.0;
        Ok(Level::new(if is_proved { Exactness::Exact } else { Exactness::LowerBound }, None))
    }

    fn floor(&self) -> Floor {
        let (link, max_loss, len) =
            (self.link.clone(), self.max_loss, self.setting.loss.num_predictions());
        Arc::new(move |eps| link.least_excess((eps / max_loss).min(1.0)) / len as f64)
    }
}
