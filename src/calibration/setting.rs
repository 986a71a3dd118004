//! A task loss with its scores: what every surrogate's analysis starts from.

use ndarray::{Array1, ArrayView1};

use super::rounding::{ROUNDING, above_rounding};
use super::search::argmax;
use super::{Decoder, LossMatrix, ScoreSpace, Witness, reachable};
use crate::{Error, Result, check};

/// Below this share of the largest loss, rounding would spoil H.
pub(super) const LEAST_EPS: f64 = 1e-6;

/// What breaks a tie in a witness's scores, as a share of their size.
const TIE_BREAK: f64 = 1e-12;

#[derive(Debug)]
pub(super) struct Setting {
    pub loss: LossMatrix,
    pub space: ScoreSpace,
    pub decoder: Decoder,
    pub reachable: Vec<usize>,
    /// Under least-risk decoding, the distribution that favours each prediction by the widest
    /// margin.
    pub clearest: Vec<Vec<f64>>,
    pub max_loss: f64,
    /// The pairs of reachable predictions that can differ in risk, in descending order of `reach`.
    pub pairs: Vec<Pair>,
}

/// A possible mistake: the scores predict `prediction` where `best` has the least risk. `reach` is
/// the most by which their risks can differ.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub best: usize,
    pub prediction: usize,
    pub reach: f64,
}

impl Setting {
    pub fn new(loss: LossMatrix, space: ScoreSpace, decoder: Decoder) -> Result<Self> {
        let (rows, max_loss) = (space.num_predictions(), loss.max());
        let (reachable, clearest) = if decoder == Decoder::Best {
            check::length(
                "rows in the basis, one for each prediction",
                loss.num_predictions(),
                rows,
            )?;
            (reachable::predictions(&space)?, Vec::new())
        } else {
            check::length("rows in the basis, one for each true label", loss.num_labels(), rows)?;
            let clearest = reachable::clearest_distributions(&loss)?;
            (
                (0..clearest.len())
                    .filter(|&prediction| !clearest[prediction].is_empty())
                    .collect(),
                clearest,
            )
        };
        let mut setting =
            Self { loss, space, decoder, reachable, clearest, max_loss, pairs: Vec::new() };
        let mut pairs = Vec::new();
        for &prediction in &setting.reachable {
            for &best in &setting.reachable {
                let pair = Pair { best, prediction, reach: 0.0 };
                setting.check_resolved(pair)?;
                let reach = setting.regrets(pair).fold(0.0, f64::max);
                pairs.extend(
                    (above_rounding(reach, max_loss) > 0.0).then_some(Pair { reach, ..pair }),
                );
            }
        }
        pairs.sort_by(|a, b| b.reach.total_cmp(&a.reach));
        setting.pairs = pairs;
        Ok(setting)
    }

    /// Refuses two predictions that differ, but only by what would pass for rounding.
    fn check_resolved(&self, Pair { best, prediction, .. }: Pair) -> Result<()> {
        let entries =
            || self.loss.values().row(best).into_iter().zip(self.loss.values().row(prediction));
        if entries().all(|(a, b)| (a - b).abs() < 10.0 * ROUNDING * self.max_loss)
            && entries().any(|(a, b)| (a - b).abs() > 1e-12 * a.max(*b))
        {
            return Err(Error::InvalidInput(format!(
                "rows {prediction} and {best} differ by less than 1e-8 of the largest loss, {:e}, which is too little to resolve: lower that loss, or make them equal",
                self.max_loss
            )));
        }
        Ok(())
    }

    pub fn max_eps(&self) -> f64 {
        self.pairs.first().map_or(0.0, |pair| pair.reach)
    }

    /// The pairs whose risks can differ by `eps`.
    pub fn pairs_reaching(&self, eps: f64) -> &[Pair] {
        &self.pairs
            [..self.pairs.partition_point(|pair| eps <= pair.reach + ROUNDING * self.max_loss)]
    }

    /// For each true label, the *regret*: the loss of the pair's prediction minus that of its best
    /// label.
    pub fn regrets(&self, pair: Pair) -> impl Iterator<Item = f64> {
        let row = |prediction| self.loss.values().row(prediction).to_slice().unwrap_or_default();
        row(pair.prediction).iter().zip(row(pair.best)).map(|(worse, better)| worse - better)
    }

    /// The *surplus* `regret` − `eps`, or zero if that is only rounding. A distribution *qualifies*
    /// if its mean surplus is not negative, so that the pair's risks differ by at least `eps`.
    pub fn surplus(&self, regret: f64, eps: f64) -> f64 {
        let surplus = regret - eps;
        if surplus.abs() <= ROUNDING * self.max_loss { 0.0 } else { surplus }
    }

    pub fn surpluses(&self, pair: Pair, eps: f64) -> Vec<f64> {
        self.regrets(pair).map(|regret| self.surplus(regret, eps)).collect()
    }

    /// The risk of each prediction, Lq.
    pub fn risks(&self, distribution: &[f64]) -> Array1<f64> {
        self.loss.values().dot(&ArrayView1::from(distribution))
    }

    /// The best reachable prediction, and the excess risk of `prediction` over it.
    pub fn regret(&self, prediction: usize, distribution: &[f64]) -> (usize, f64) {
        let risks = self.risks(distribution);
        let best = self.reachable[argmax(self.reachable.iter().map(|&label| -risks[label]))];
        (best, (risks[prediction] - risks[best]).max(0.0))
    }

    /// Builds a witness. Under `Decoder::Best`, `scores` must be largest at `prediction`, and ties
    /// are broken in its favour.
    pub fn witness(
        &self,
        prediction: usize,
        mut scores: Vec<f64>,
        distribution: Vec<f64>,
        excess: f64,
    ) -> Witness {
        if self.decoder == Decoder::Best {
            let top = scores[prediction];
            let below = top - TIE_BREAK * top.abs().max(self.max_loss);
            for (label, score) in scores.iter_mut().enumerate() {
                *score = score.min(if label < prediction { below } else { top }) + 0.0;
            }
        }
        let (best, excess_task_risk) = self.regret(prediction, &distribution);
        Witness {
            scores,
            distribution,
            prediction,
            best,
            excess_task_risk,
            excess_surrogate_risk: excess.max(0.0),
        }
    }
}
