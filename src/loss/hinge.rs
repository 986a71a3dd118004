//! The structural hinge loss, plain and smoothed.

use super::{
    EntropySmoothing, L2Smoothing, Loss, LossValue, Smoothing, add_parts, lead_over, subtract_truth,
};
use crate::oracle::{InferenceOracle, OracleKind};
use crate::{Result, check};

/// The structural hinge loss, max over y of score(y) + ℓ(truth, y) − score(truth).
///
/// It is not smooth, so its "gradient" is a subgradient. Minimise it with
/// [`WorkingSet`](crate::solver::WorkingSet) or [`Casimir`](crate::solver::Casimir).
#[derive(Clone, Copy, Debug, Default)]
pub struct Hinge;

impl<O: InferenceOracle> Loss<O> for Hinge {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let best = oracle.max(scores, Some(truth))?;
        add_parts(oracle, &best.output, 1.0, gradient)?;
        let true_score = subtract_truth(oracle, truth, scores, gradient)?;
        let loss = lead_over(best.score, best.slack, true_score, scores, gradient);
        Ok(loss.with_hinge(loss.upper_bound).with_mean_violation(loss.value))
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn has_margin(&self) -> bool {
        true
    }

    fn is_convex(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Max
    }
}

/// The hinge loss under a [`Smoothing`] at a fixed μ. Its gradient is Lipschitz with a constant
/// proportional to 1/μ.
#[derive(Clone, Copy, Debug)]
pub struct SmoothedHinge<S> {
    smoothing: S,
    mu: f64,
}

impl<S> SmoothedHinge<S> {
    /// Fails unless `mu` is positive and finite.
    pub fn new(smoothing: S, mu: f64) -> Result<Self> {
        Ok(Self { smoothing, mu: check::positive("mu", mu)? })
    }
}

impl SmoothedHinge<L2Smoothing> {
    /// ℓ₂² smoothing with a cap of 1,024 outputs. Each call draws only those that get weight, and
    /// at a fixed μ a tight cap would change the objective for good.
    pub fn l2(mu: f64) -> Result<Self> {
        Self::new(L2Smoothing::default().with_top_k(1024)?, mu)
    }
}

impl SmoothedHinge<EntropySmoothing> {
    /// Entropy smoothing, also known as softmax-margin.
    pub fn entropy(mu: f64) -> Result<Self> {
        Self::new(EntropySmoothing, mu)
    }
}

impl<O: InferenceOracle, S: Smoothing<O>> Loss<O> for SmoothedHinge<S> {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        self.smoothing.evaluate(self.mu, oracle, truth, scores, gradient)
    }

    fn oracle_kind(&self) -> OracleKind {
        self.smoothing.oracle_kind()
    }

    fn is_non_negative(&self) -> bool {
        self.smoothing.is_non_negative()
    }

    fn has_margin(&self) -> bool {
        true
    }

    fn is_convex(&self) -> bool {
        true
    }
}
