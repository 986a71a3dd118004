//! The log loss and the projection loss under least-risk decoding, where the mean parts determine
//! the risks.
//!
//! The best scores of both losses reproduce the mean parts of q, so both are consistent. Suppose
//! that the scores decode to the distribution p. Then δφ is at least ‖Fᵀ(q − p)‖²/2 for the
//! projection loss. For the log loss it is at least KL(q′‖p), for some q′ with the mean parts of q.
//! Minimising that bound is a convex problem for each pair. The minimum is attained, except by the
//! log loss on scores that are not free.

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate};

use super::form::Bonus;
use super::learner::{Learner, blend};
use super::plans::cleaned;
use crate::calibration::conic::{Program, Solution};
use crate::calibration::envelope::Floor;
use crate::calibration::linalg::{orthonormal_basis, shortest_solutions};
use crate::calibration::log_loss::NEVER;
use crate::calibration::search::cheapest;
use crate::calibration::setting::Pair;
use crate::calibration::surrogate_analysis::{SurrogateAnalysis, Sweep};
use crate::calibration::{Exactness, Level, Point, Witness};
use crate::{Error, Result, parallel};

/// At each ε this many pairs are solved at most, in batches. The others keep their bounds.
const MAX_SOLVED: usize = 128;
const BATCH: usize = 8;

/// To break ties in favour of a prediction, these shares of its clearest distribution are mixed in,
/// one after another.
const NUDGES: [f64; 8] = [0.0, 1e-8, 1e-7, 1e-6, 1e-4, 1e-2, 0.1, 1.0];

/// The value of an extra part that all outputs have. It is so large that a constant score adds
/// almost nothing to the norm.
const CONSTANT: f64 = 1e4;

pub(super) struct Moments {
    learner: Learner,
    /// For each pair, δφ is at least this times ε².
    factors: Vec<f64>,
}

/// For one pair, H(ε) ≥ `value` + `slope`·ε.
#[derive(Clone, Copy, Default)]
struct Line {
    value: f64,
    slope: f64,
}

impl Moments {
    pub fn new(learner: Learner) -> Result<Self> {
        let (setting, form) = (&learner.setting, &learner.form);
        let mut regrets = Array2::zeros((form.len(), setting.pairs.len()));
        for (mut column, &pair) in regrets.columns_mut().into_iter().zip(&setting.pairs) {
            column.assign(&Array1::from_iter(setting.regrets(pair)));
        }
        let factors = match &form.bonus {
            // Cauchy-Schwarz, with the shortest scores that give the regrets.
            Bonus::Parts(rows) => {
                let constant = Array2::from_elem((form.len(), 1), CONSTANT);
                let rows = concatenate![Axis(1), *rows, constant];
                let span = orthonormal_basis(&rows)?.reversed_axes();
                let lengths = shortest_solutions(&span.dot(&rows), &span.dot(&regrets));
                lengths.mapv(|length| form.unit / (2.0 * length * length))
            }
            // Pinsker's inequality.
            Bonus::Outputs(_) => regrets.map_axis(Axis(0), |column| {
                let [low, high] = range(column.iter().copied());
                2.0 / (high - low).powi(2)
            }),
        };
        Ok(Self { factors: factors.to_vec(), learner })
    }

    /// A cheap lower bound for a pair, which compares only its two predictions.
    fn first_bound(&self, index: usize, eps: f64) -> f64 {
        let setting = &self.learner.setting;
        if let Bonus::Parts(_) = self.learner.form.bonus {
            return self.factors[index] * eps * eps;
        }
        // The divergence is least if all probability is on the two extreme regrets.
        let [low, high] = range(setting.regrets(setting.pairs[index]));
        let [q, p] = [eps, 0.0].map(|mean| ((mean - low) / (high - low)).clamp(0.0, 1.0));
        let term = |q: f64, p: f64| if q > 0.0 { q * (q / p.max(NEVER)).ln() } else { 0.0 };
        term(q, p) + term(1.0 - q, 1.0 - p)
    }

    /// Solves one pair for q and p. Returns both, and a lower bound from the multipliers.
    fn solve(&self, pair: Pair, eps: f64) -> Result<([Vec<f64>; 2], Line)> {
        let (setting, form, len) =
            (&self.learner.setting, &self.learner.form, self.learner.form.len());
        let (surpluses, loss) = (setting.surpluses(pair, eps), setting.loss.values());
        let leads = (loss - &loss.row(pair.prediction)) / setting.max_loss;
        let mut program = Program::new(2 * len);
        leads.rows().into_iter().for_each(|lead| program.at_least((len..).zip(lead.to_vec()), 0.0));
        program
            .at_least((0..).zip(surpluses.iter().map(|surplus| surplus / setting.max_loss)), 0.0);
        program.simplex(len);
        program.equal((len..2 * len).map(|share| (share, 1.0)), 1.0);
        if let Bonus::Parts(rows) = &form.bonus {
            (len..2 * len).for_each(|share| program.at_least([(share, 1.0)], 0.0));
            for (gap, column) in program.variables(rows.ncols(), 0.0, 1.0).zip(rows.columns()) {
                let both = column.iter().copied().chain(column.iter().map(|part| -part));
                program.equal((0..).zip(both).chain([(gap, -1.0)]), 0.0);
            }
        } else {
            for (label, cost) in program.variables(len, 1.0, 0.0).enumerate() {
                program.relative_entropy(cost, label, len + label);
            }
        }
        let Solution { minimiser, multipliers } = program.solve(true)?;
        let solution = minimiser.ok_or(Error::Infeasible)?;
        let (truth, belief) = (&solution[..len], &solution[len..2 * len]);

        // Under any distribution that leads to the prediction, a non-negative combination of its
        // margins has a non-negative mean. The multipliers give such a combination.
        let prices = Array1::from_iter(
            multipliers[..leads.nrows()].iter().map(|multiplier| multiplier.max(0.0)),
        );
        let lead = prices.dot(&leads);
        let highest = |values: Array1<f64>| range(values)[1];
        let (slope, offset) = if let Bonus::Parts(rows) = &form.bonus {
            let gap = (&ArrayView1::from(truth) - &ArrayView1::from(belief)).dot(rows);
            (rows.dot(&gap), highest(rows.dot(&gap) + lead) + gap.dot(&gap) / 2.0)
        } else {
            let odds = lead.mapv(|lead| (1.0 - lead).max(NEVER));
            (odds.ln(), highest(odds + lead) - 1.0)
        };
        let lowest = cheapest(&slope.to_vec(), &surpluses).ok_or(Error::Infeasible)?;
        let line = Line {
            value: form.unit * (lowest.cost - offset - lowest.price * eps),
            slope: form.unit * lowest.price,
        };
        Ok((
            [
                cleaned(truth, &surpluses),
                belief.iter().map(|probability| probability.max(0.0)).collect(),
            ],
            line,
        ))
    }

    fn witness(&self, prediction: usize, [truth, belief]: [Vec<f64>; 2]) -> Result<Witness> {
        let learner = &self.learner;
        for share in NUDGES {
            let nudged = blend(&belief, &learner.setting.clearest[prediction], share);
            let scores = learner.form.best_scores(&nudged)?;
            if learner.predict(&scores) == prediction {
                return learner.witness(prediction, scores, truth);
            }
        }
        Err(Error::Infeasible)
    }

    /// Solves the pairs in the order of their bounds, until none can beat the best witness.
    fn least(&self, eps: f64, lines: &mut [Line]) -> Point {
        let pairs = self.learner.setting.pairs_reaching(eps);
        let bound = |index: usize, line: Line| {
            self.first_bound(index, eps).max(line.value + line.slope * eps)
        };
        let mut bounds = Vec::from_iter((0..pairs.len()).map(|index| bound(index, lines[index])));
        let mut order = Vec::from_iter(0..pairs.len());
        order.sort_by(|&a, &b| bounds[a].total_cmp(&bounds[b]));
        order.truncate(MAX_SOLVED);
        let mut best: Option<Witness> = None;
        for batch in order.chunks(BATCH) {
            let ceiling =
                best.as_ref().map_or(f64::INFINITY, |witness| witness.excess_surrogate_risk);
            if bounds[batch[0]] >= ceiling * (1.0 - 5e-7) {
                break;
            }
            // Where the solver fails, the pair keeps its bound.
            let solve = |&index: &usize| {
                let (both, line) = self.solve(pairs[index], eps).ok()?;
                let may_win = bound(index, line) < ceiling;
                Some((
                    index,
                    line,
                    may_win.then(|| self.witness(pairs[index].prediction, both).ok()),
                ))
            };
            for (index, line, witness) in parallel::map(batch.iter(), solve).into_iter().flatten() {
                (lines[index], bounds[index]) = (line, bounds[index].max(bound(index, line)));
                best = best
                    .into_iter()
                    .chain(witness.flatten())
                    .min_by(|a, b| a.excess_surrogate_risk.total_cmp(&b.excess_surrogate_risk));
            }
        }
        Point::searched(eps, range(bounds)[0], best)
    }
}

/// The least and the largest.
fn range(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let widen = |[low, high]: [f64; 2], value: f64| [low.min(value), high.max(value)];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}

impl SurrogateAnalysis for Moments {
    fn predict(&self, scores: &[f64]) -> usize {
        self.learner.predict(scores)
    }

    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        self.learner.excess(scores, distribution)
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        let mut lines = vec![Line::default(); self.factors.len()];
        Ok(Box::new(move |eps| Ok(self.least(eps, &mut lines))))
    }

    fn level(&self) -> Result<Level> {
        Ok(Level::new(Exactness::Exact, None))
    }

    fn floor(&self) -> Floor {
        let factor = self.factors.iter().copied().reduce(f64::min).unwrap_or(0.0);
        Arc::new(move |eps| factor * eps * eps)
    }
}
