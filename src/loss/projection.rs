//! The projection loss, and the smoothing of the hinge that has the same search.

use serde::{Deserialize, Serialize};

use super::{Loss, LossValue, Smoothing, lead_over, subtract_truth};
use crate::oracle::scores::mean_score;
use crate::oracle::{InferenceOracle, Nearest, OracleKind};
use crate::{Result, check};

/// The projection loss ½‖Φ(truth) − θ‖² − ½‖P(θ) − θ‖², where P is the
/// [projection](crate::oracle::Projection) on the hull of the outputs' parts. It needs only max.
///
/// It is convex and smooth, and at its best scores P(θ) is the mean of the true parts. So with
/// [least-risk decoding](crate::oracle::Projection::least_risk) it is consistent for every task
/// loss that [splits](InferenceOracle::split_loss), which the hinge is not.
///
/// The [dual solver](crate::solver::WorkingSet) minimises it without projecting, at one call of max
/// for each visit. Under other solvers each value takes a projection. Its calls of max are
/// [counted](crate::problem::Risk::oracle_calls), but a budget of passes counts each projection as
/// one call, like a top-K search. If they reach their cap, the loss reports an [upper
/// bound](LossValue::upper_bound), so that a gap stays proved.
///
/// # Reference
///
/// Blondel, *Structured Prediction with Projection Oracles*, NeurIPS 2019.
#[derive(Clone, Copy, Debug)]
pub struct ProjectionLoss {
    max_calls: usize,
}

impl Default for ProjectionLoss {
    /// At most 1,000 calls of max for one projection.
    fn default() -> Self {
        Self { max_calls: Nearest::<()>::MAX_CALLS }
    }
}

fn check_calls(calls: usize) -> Result<usize> {
    check::parameter("the calls of a projection", calls as f64, calls >= 2, "at least 2")
        .map(|_| calls)
}

impl ProjectionLoss {
    /// Sets the cap on the calls of max for one projection, which is at least 2.
    pub fn with_max_calls(self, calls: usize) -> Result<Self> {
        Ok(Self { max_calls: check_calls(calls)? })
    }
}

impl<O: InferenceOracle> Loss<O> for ProjectionLoss {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let nearest = Nearest::of(oracle, scores, None, 1.0, self.max_calls)?;
        let loss = lead_of(nearest, 1.0, (oracle, truth), scores, gradient)?;
        Ok(LossValue { hinge: None, mean_violation: None, ..loss })
    }

    fn is_convex(&self) -> bool {
        true
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Max
    }
}

/// Smooths the hinge to the maximum over mixtures of outputs of E z + (μ/2)(‖Φ(truth)‖² − ‖E Φ‖²).
/// It needs only max, so that [`Casimir`](crate::solver::Casimir) runs on any oracle. Its calls
/// count as [`ProjectionLoss`]'s do.
///
/// # Reference
///
/// Meshi, Mahdavi and Schwing, *Smooth and Strong: MAP Inference with Linear Convergence*,
/// NIPS 2015.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProjectionSmoothing {
    max_calls: usize,
}

impl Default for ProjectionSmoothing {
    /// At most 8 calls of max for one projection, which suits Casimir.
    fn default() -> Self {
        Self { max_calls: 8 }
    }
}

impl ProjectionSmoothing {
    /// Sets the cap on the calls of max for one projection, which is at least 2.
    pub fn with_max_calls(self, calls: usize) -> Result<Self> {
        Ok(Self { max_calls: check_calls(calls)? })
    }
}

impl<O: InferenceOracle> Smoothing<O> for ProjectionSmoothing {
    fn evaluate(
        &self,
        mu: f64,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let nearest = Nearest::of(
            oracle,
            scores,
            Some(truth),
            check::positive("mu", mu)?,
            check_calls(self.max_calls)?,
        )?;
        lead_of(nearest, mu, (oracle, truth), scores, gradient)
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Max
    }
}

/// The smoothed loss and its gradient, from the mixture of outputs that a projection found.
fn lead_of<O: InferenceOracle>(
    nearest: Nearest<O::Output>,
    mu: f64,
    (oracle, truth): (&O, &O::Output),
    scores: &[f64],
    gradient: &mut [f64],
) -> Result<LossValue> {
    check::length("entries of the gradient", scores.len(), gradient.len())?;
    gradient.copy_from_slice(&nearest.marginals);
    let true_score = subtract_truth(oracle, truth, scores, gradient)?;
    let violation = mean_score(scores, gradient) + nearest.expected_task_loss;
    // ‖u‖² − ‖Φ‖² is ⟨u − Φ, u + Φ⟩, to which the parts that they share add no rounding.
    let growth: f64 = gradient
        .iter()
        .zip(&nearest.marginals)
        .map(|(step, mean)| step * (2.0 * mean - step))
        .sum();
    let value = violation - mu / 2.0 * growth;
    let hinge =
        nearest.best.map(|best| lead_over(best.score, best.slack, true_score, scores, &mut []));
    // A search that was cut short may not have got as far as the truth, which is a mixture too.
    if value < 0.0 {
        gradient.fill(0.0);
    }
    Ok(LossValue {
        value: value.max(0.0),
        upper_bound: (value + nearest.gap).max(0.0),
        hinge: hinge.map(|hinge| hinge.upper_bound),
        mean_violation: Some(if value < 0.0 { 0.0 } else { violation }),
        capped: nearest.is_capped.into(),
        has_missed_truth: hinge.is_some_and(|hinge| hinge.has_missed_truth),
        further_calls: nearest.calls - 1,
    })
}
