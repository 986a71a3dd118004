//! The log loss. With p = softmax(f), δφ is KL(q‖p), which is convex in both together.

use std::sync::Arc;

use super::conic::{Program, Solution};
use super::rounding::{ROUNDING, above_rounding};
use super::search::{
    ExcessRisk, PairProblem, PairSearch, Solved, Tangent, cheapest, pooled_level, repair, screen,
};
use super::setting::{Pair, Setting};
use super::surrogate_analysis::{SurrogateAnalysis, Sweep, surrogate_risk};
use super::{Exactness, Level, Point, Witness};
use crate::Result;
use crate::loss::LogLoss;
use crate::oracle::Candidates;

/// Stands in for a probability of zero, whose score would be −∞.
pub(super) const NEVER: f64 = 1e-20;

/// Where Frank-Wolfe converges within this many steps, no conic program is needed.
const STEPS: usize = 200;

pub(super) struct LogLossAnalysis(pub Arc<Setting>);

/// KL(q‖p) for the nearest p that is largest at this prediction.
struct Pooled(usize);

impl ExcessRisk for Pooled {
    fn tangent(&mut self, distribution: &[f64], slope: &mut [f64]) -> Result<Tangent> {
        let (level, mut value) = (pooled_level(distribution, self.0), 0.0);
        for (label, (&share, slope)) in distribution.iter().zip(slope).enumerate() {
            *slope = if share > level || label == self.0 {
                (share / level).max(NEVER).ln()
            } else {
                0.0
            };
            value += share * *slope;
        }
        Ok(Tangent { value, ..Tangent::default() })
    }
}

pub(super) fn scores_of(probabilities: impl IntoIterator<Item = f64>) -> Vec<f64> {
    probabilities.into_iter().map(|probability| probability.max(NEVER).ln()).collect()
}

impl LogLossAnalysis {
    fn witness(&self, prediction: usize, distribution: Vec<f64>) -> Result<Witness> {
        let level = pooled_level(&distribution, prediction);
        let mut scores = scores_of(distribution.iter().map(|share| share.min(level)));
        scores[prediction] = level.ln();
        let excess = self.excess(&scores, &distribution)?;
        Ok(self.0.witness(prediction, scores, distribution, excess))
    }

    /// The variables are q, p and each label's term of the divergence.
    fn solve_conic(&self, pair: Pair, surpluses: &[f64]) -> Result<Solved> {
        let len = surpluses.len();
        let mut program = Program::new(3 * len);
        program.linear[2 * len..].fill(1.0);
        program.simplex(len);
        program.at_least((0..).zip(surpluses.iter().map(|surplus| surplus / self.0.max_loss)), 0.0);
        let (first, rivals) =
            (program.num_constraints(), (0..len).filter(|&rival| rival != pair.prediction));
        for rival in rivals.clone() {
            program.at_least([(len + pair.prediction, 1.0), (len + rival, -1.0)], 0.0);
        }
        program.equal((len..2 * len).map(|variable| (variable, 1.0)), 1.0);
        (0..len).for_each(|label| program.relative_entropy(2 * len + label, label, len + label));
        let Solution { minimiser, multipliers } = program.solve(true)?;
        let distribution = repair(minimiser.unwrap_or_default()[..len].to_vec(), surpluses);

        // Given multipliers y, let exp(h) be 1 + y at each rival and 1 − Σ y at the prediction.
        // Then Σ p·exp(h) ≤ 1 for any p that is largest at the prediction, so h·q is a lower bound
        // on KL(q‖p).
        let (mut slope, mut total) = (vec![0.0; len], 0.0);
        for (rival, multiplier) in rivals.zip(&multipliers[first..]) {
            (slope[rival], total) = (multiplier.max(0.0), total + multiplier.max(0.0));
        }
        let shrink = total.max(1.0).recip() * (1.0 - f64::EPSILON);
        slope[pair.prediction] = -total;
        slope
            .iter_mut()
            .for_each(|entry| *entry = (shrink * *entry).max(f64::EPSILON - 1.0).ln_1p());
        let bound = cheapest(&slope, surpluses).map_or(0.0, |lowest| lowest.cost);
        Ok(Solved { witness: self.witness(pair.prediction, distribution)?, bound })
    }
}

impl PairProblem for LogLossAnalysis {
    fn setting(&self) -> &Setting {
        &self.0
    }

    fn objective(&self, prediction: usize) -> impl ExcessRisk {
        Pooled(prediction)
    }

    /// If Σ p·exp(h) ≤ 1, then h·q is a lower bound on KL(q‖p). This h is tight for the 0-1 loss.
    fn first_tangent(&self, pair: Pair, eps: f64) -> (Tangent, Vec<f64>) {
        let (lead, mut slope) = ((eps / pair.reach).min(1.0), vec![0.0; self.0.loss.num_labels()]);
        (slope[pair.best], slope[pair.prediction]) = (lead.ln_1p(), (1.0 - lead).max(NEVER).ln());
        (Tangent::default(), slope)
    }

    fn solve(&self, pair: Pair, eps: f64) -> Result<Solved> {
        let surpluses = self.0.surpluses(pair, eps);
        let descent = screen(self, pair, eps, &surpluses, STEPS, f64::INFINITY)?;
        let (is_solved, bound) = (descent.has_converged(), descent.certificate.bound());
        let witness = self.witness(pair.prediction, descent.distribution)?;
        if is_solved {
            return Ok(Solved { witness, bound });
        }
        // If the conic solver fails, the Frank-Wolfe result still brackets the value.
        let Ok(conic) = self.solve_conic(pair, &surpluses) else {
            return Ok(Solved { witness, bound });
        };
        let is_better = conic.witness.excess_surrogate_risk < witness.excess_surrogate_risk;
        Ok(Solved {
            witness: if is_better { conic.witness } else { witness },
            bound: bound.max(conic.bound),
        })
    }
}

impl SurrogateAnalysis for LogLossAnalysis {
    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64> {
        let classes = Candidates::new(scores.len())?;
        let risk = |scores: &[f64]| surrogate_risk(&LogLoss, &classes, scores, distribution);
        Ok(risk(scores)? - risk(&scores_of(distribution.iter().copied()))?)
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        let (level, mut search) = (self.level()?, PairSearch::new(self));
        Ok(Box::new(move |eps| {
            if level.value > 0.0 && eps <= level.value + ROUNDING * self.0.max_loss {
                return Ok(Point::exact(eps, 0.0, level.witness.clone()));
            }
            let Solved { witness, bound } = search.least(eps, 0.0)?;
            Ok(Point::verified(eps, bound, witness))
        }))
    }

    /// The best scores predict the mode. The distributions with a given mode form a polytope, whose
    /// vertices are uniform on a set of labels that holds the mode. So the worst case adds labels
    /// to that set in descending order of regret.
    fn level(&self) -> Result<Level> {
        let (setting, mut level) = (&self.0, Level::new(Exactness::Exact, None));
        for &pair in &setting.pairs {
            let regrets: Vec<f64> = setting.regrets(pair).collect();
            let mean = pooled_level(&regrets, pair.prediction);
            if above_rounding(mean - level.value, setting.max_loss) > 0.0 {
                let is_in =
                    |(label, &regret): (usize, &f64)| regret > mean || label == pair.prediction;
                let weights = regrets.iter().enumerate().map(is_in).map(f64::from).collect();
                let uniform = repair(weights, &vec![0.0; regrets.len()]);
                level = Level::new(Exactness::Exact, Some(self.witness(pair.prediction, uniform)?));
            }
        }
        Ok(level)
    }
}
