//! ℓ₂² smoothing.

use serde::{Deserialize, Serialize};

use super::{LossValue, Smoothing, add_parts, lead_over, subtract_truth};
use crate::oracle::{Exactness, OracleKind, Ranking, TopKOracle};
use crate::{Error, Result, check};

/// Weights are rounded to multiples of this, so that they sum to exactly one. Parts that all the
/// outputs share with the truth then cancel exactly, and the gradient stays sparse.
const WEIGHT_GRID: f64 = 1.0 / (1u64 << 40) as f64;

/// Smooths the hinge by projecting z/μ onto the simplex. It needs a [`TopKOracle`].
///
/// Only outputs within μ of the best can get weight, so they are drawn one at a time until no
/// more would. The result is exact unless more than K would. Such a *capped* call uses the best
/// K: its value is still convex and agrees with its gradient, but understates the loss, so it
/// also reports an [upper bound](LossValue::upper_bound).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct L2Smoothing {
    pub(crate) top_k: usize,
}

impl Default for L2Smoothing {
    /// At most 32 outputs, which suits Casimir: as μ falls, ever fewer calls need more.
    fn default() -> Self {
        Self { top_k: 32 }
    }
}

impl L2Smoothing {
    /// Sets the cap K, which is at least 1.
    pub fn with_top_k(self, top_k: usize) -> Result<Self> {
        Ok(Self { top_k: check::at_least_one("top-k", top_k)? })
    }
}

impl<O: TopKOracle> Smoothing<O> for L2Smoothing {
    fn evaluate(
        &self,
        mu: f64,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        // One output past the cap shows whether the cap mattered.
        let mut ranking =
            Ranking::within_margin(self.top_k.saturating_add(1), check::positive("mu", mu)?);
        oracle.rank(scores, Some(truth), &mut ranking)?;
        let (active, beyond_cap) =
            ranking.outputs().split_at(ranking.outputs().len().min(self.top_k));
        let best = active.first().ok_or(Error::Infeasible)?;
        let true_score = subtract_truth(oracle, truth, scores, gradient)?;
        let lead = lead_over(best.score, 0.0, true_score, scores, gradient);
        // A bounded oracle reports its bound only from max, so its ranking does not give the hinge.
        let known_hinge = (oracle.exactness() != Exactness::Bounded).then_some(lead.value);
        if lead.has_missed_truth {
            return Ok(LossValue { hinge: known_hinge, ..lead }.with_mean_violation(0.0));
        }
        let hinge = lead.value;

        // Measured down from the best score, the projection is u = (level − gap)/μ.
        let gaps = || active.iter().map(|output| best.score - output.score);
        let level = (gaps().sum::<f64>() + mu) / active.len() as f64;
        let (mut unassigned, mut mean_gap) = (1.0, 0.0);
        for (output, gap) in active.iter().zip(gaps()).skip(1) {
            let weight = ((level - gap) / mu / WEIGHT_GRID).round() * WEIGHT_GRID;
            add_parts(oracle, &output.output, weight, gradient)?;
            unassigned -= weight;
            mean_gap += weight * gap;
        }
        add_parts(oracle, &best.output, unassigned, gradient)?;

        // The projection's dual: exact at the right level, and an upper bound at any level that
        // the outputs left out do not reach.
        let dual = |level: f64| {
            hinge
                + (mu / 2.0 - level)
                + gaps().map(|gap| (level - gap) / mu * (level - gap)).sum::<f64>() / 2.0
        };
        let value = LossValue { hinge: known_hinge, ..LossValue::new(dual(level)) };
        let value = value.with_mean_violation(hinge - mean_gap);
        Ok(match beyond_cap.first() {
            Some(next) => value.with_upper_bound(dual(best.score - next.score)),
            None => value,
        })
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::TopK
    }
}
