//! One example's loss, and its gradient in the part scores.
//!
//! Each output y has the margin violation z_y = score(y) + ℓ(truth, y) − score(truth). A loss
//! spreads weights u over the outputs, and its gradient is Σ u_y Φ(y) − Φ(truth).
//!
//! | Loss | Value | Needs | Excess over the hinge |
//! |---|---|---|---|
//! | [`Hinge`] | max z | max | 0 |
//! | [`SmoothedHinge::l2`] | max over the simplex of ⟨u, z⟩ + μ(1 − ‖u‖²)/2 | top-K | 0 to μ/2 |
//! | [`SmoothedHinge::entropy`] | μ·ln Σ exp(z/μ) | exp | 0 to μ·ln \|Y\| |
//! | [`ProjectionSmoothing`] | max over the simplex of ⟨u, z⟩ + μ(‖Φ(truth)‖² − ‖Σ u_y Φ(y)‖²)/2 | max | up to μ‖Φ‖²/2 either way |
//! | [`LogLoss`] | entropy smoothing at μ = 1, without ℓ | exp | |
//! | [`ProjectionLoss`] | projection smoothing at μ = 1, without ℓ | max | |
//!
//! The last two learn the mean of the true parts, so with [least-risk
//! decoding](crate::oracle::Decision) they are consistent for every task loss that splits over
//! those. Two more are consistent by their best output: [`Quadratic`], and [`CostWeighted`] on
//! listed outputs. [`SlackHinge`] rescales the slack, and not the margin. Against a set of truths
//! there are [`LatentHinge`] and [`MarginalLikelihood`].
//!
//! # Reference
//!
//! Pillutla, Roulet, Kakade and Harchaoui, *A Smoother Way to Train Structured Prediction Models*,
//! NeurIPS 2018.

mod cost_weighted;
mod dynamic;
mod entropy;
mod hinge;
mod l2;
mod latent;
mod projection;
mod quadratic;
mod slack;
mod value;

pub use cost_weighted::{CostWeighted, ExponentialLink, Link, LogisticLink};
pub use entropy::{EntropySmoothing, LogLoss};
pub use hinge::{Hinge, SmoothedHinge};
pub use l2::L2Smoothing;
pub use latent::{LatentHinge, MarginalLikelihood};
pub use projection::{ProjectionLoss, ProjectionSmoothing};
pub use quadratic::Quadratic;
pub use slack::SlackHinge;
pub use value::LossValue;

pub(crate) use dynamic::{AnyLoss, OnAnyOracle};

use std::cell::Cell;

use crate::oracle::{InferenceOracle, OracleKind};
use crate::{Parts, Result, scratch};

/// A loss on the part scores of one example, for the oracles `O` that can compute it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no loss for the oracle `{O}`",
    note = "`Hinge` and `ProjectionLoss` take any oracle. `LatentHinge` and `MarginalLikelihood` take a `Partial`"
)]
pub trait Loss<O: InferenceOracle> {
    /// Returns the loss, and adds its gradient in `scores` to `gradient`, which arrives as zeros.
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue>;

    /// Whether the loss is convex in the scores. Only then is a lower bound reported.
    fn is_convex(&self) -> bool {
        false
    }

    /// Whether the loss is never negative. If so, the lower bound is never below 0.
    fn is_non_negative(&self) -> bool {
        false
    }

    /// Whether the task loss is the margin by which the truth must win. A problem then refuses a
    /// truth whose own task loss is not zero, since it cannot beat itself.
    fn has_margin(&self) -> bool {
        false
    }

    /// The search that `evaluate` makes, for the count of oracle calls.
    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Other
    }
}

/// A family of smooth convex losses that tend to the hinge as μ falls to zero.
///
/// [`SmoothedHinge`] makes a [`Loss`] of one member. [`Casimir`](crate::solver::Casimir) walks down
/// the family to minimise the hinge itself.
pub trait Smoothing<O: InferenceOracle> {
    /// As [`Loss::evaluate`], for the member `mu`, which is positive.
    fn evaluate(
        &self,
        mu: f64,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue>;

    /// Whether no member is ever negative. That holds if they all lie above the hinge.
    fn is_non_negative(&self) -> bool {
        false
    }

    /// The search that `evaluate` makes, for the count of oracle calls.
    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Other
    }
}

/// An exact search errs by far less than this share of the scores' sizes.
const SEARCH_ROUNDING: f64 = 1e-8;

thread_local! {
    static PARTS: Cell<Parts> = Cell::default();
}

/// Calls `work` with the parts of `output`, in a reused buffer.
fn with_parts<O: InferenceOracle, R>(
    oracle: &O,
    output: &O::Output,
    work: impl FnOnce(&Parts) -> R,
) -> R {
    scratch::with(&PARTS, |parts| {
        parts.clear();
        oracle.parts(output, parts);
        work(parts)
    })
}

/// Adds `weight`·Φ(`output`) to `gradient`.
fn add_parts<O: InferenceOracle>(
    oracle: &O,
    output: &O::Output,
    weight: f64,
    gradient: &mut [f64],
) -> Result<()> {
    with_parts(oracle, output, |parts| parts.add_to(gradient, weight))
}

/// Subtracts Φ(`truth`) from `gradient` and returns the truth's score.
fn subtract_truth<O: InferenceOracle>(
    oracle: &O,
    truth: &O::Output,
    scores: &[f64],
    gradient: &mut [f64],
) -> Result<f64> {
    with_parts(oracle, truth, |parts| {
        parts.add_to(gradient, -1.0)?;
        crate::check::finite("the score of the true output", parts.dot(scores)?)
    })
}

/// Whether `score` lies below `known` by more than rounding can explain.
pub(crate) fn falls_short(score: f64, known: f64, scores: &[f64]) -> bool {
    let sizes = || scores.iter().filter(|score| score.is_finite()).map(|score| score.abs());
    let exceeds = |size: f64| known - score > SEARCH_ROUNDING * (size + known.abs());
    exceeds(1.0) && exceeds(sizes().sum())
}

/// The loss `score` − `true_score`, where `score` is a maximum or log-partition that may be too low
/// by `slack`. If the search scored below the truth, the truth replaces its result: the gradient is
/// zeroed, so that its plane stays below the loss.
fn lead_over(
    score: f64,
    slack: f64,
    true_score: f64,
    scores: &[f64],
    gradient: &mut [f64],
) -> LossValue {
    if falls_short(score, true_score, scores) {
        gradient.fill(0.0);
    }
    LossValue {
        upper_bound: violation(score + slack, true_score),
        has_missed_truth: falls_short(score + slack, true_score, scores),
        ..LossValue::new(violation(score, true_score))
    }
}

/// `score` − `true_score`. The truth is one of the outputs, so a difference that is negative, or
/// within the rounding of huge scores, becomes 0. NaN stays NaN.
fn violation(score: f64, true_score: f64) -> f64 {
    let lead = score - true_score;
    if lead.is_finite() && lead <= 8.0 * f64::EPSILON * true_score.abs() { 0.0 } else { lead }
}
