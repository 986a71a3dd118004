//! Losses against a set of truths.

use std::cell::Cell;

use super::{Loss, LossValue, add_parts, lead_over};
use crate::oracle::{ExpOracle, InferenceOracle, OracleKind, Partial};
use crate::{Result, scratch};

thread_local! {
    static OF_TRUTHS: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// The hinge against the best of a [set of truths](Partial): max over y of score(y) + ℓ(truth, y),
/// less that truth's score. It is not convex. Minimise it with [`Cccp`](crate::solver::Cccp).
///
/// Its two searches count as one oracle call.
///
/// # Reference
///
/// Yu and Joachims, *Learning Structural SVMs with Latent Variables*, ICML 2009.
#[derive(Clone, Copy, Debug, Default)]
pub struct LatentHinge;

impl<O: InferenceOracle, T: InferenceOracle<Output = O::Output>> Loss<Partial<O, T>>
    for LatentHinge
{
    fn evaluate(
        &self,
        oracle: &Partial<O, T>,
        _truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let right = oracle.truths().max(scores, None)?;
        let best = oracle.max(scores, Some(&right.output))?;
        add_parts(oracle, &best.output, 1.0, gradient)?;
        add_parts(oracle, &right.output, -1.0, gradient)?;
        Ok(lead_over(best.score, best.slack, right.score, scores, gradient))
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn has_margin(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Max
    }
}

/// The negative log-probability of a [set of truths](Partial): ln Σ exp(score) over all outputs,
/// less that over the truths. With one truth it is the [log loss](super::LogLoss).
///
/// It is smooth but not convex. [`Catalyst`](crate::solver::Catalyst) around
/// [`Svrg`](crate::solver::Svrg) suits it. Its two sums count as one oracle call.
#[derive(Clone, Copy, Debug, Default)]
pub struct MarginalLikelihood;

impl<O: ExpOracle, T: ExpOracle<Output = O::Output>> Loss<Partial<O, T>> for MarginalLikelihood {
    fn evaluate(
        &self,
        oracle: &Partial<O, T>,
        _truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let all = oracle.marginals(scores, None, 1.0, gradient)?;
        scratch::with(&OF_TRUTHS, |means| {
            let means = scratch::zeroed(means, gradient.len());
            let right = oracle.truths().marginals(scores, None, 1.0, means)?;
            gradient.iter_mut().zip(means).for_each(|(slope, mean)| *slope -= *mean);
            Ok(lead_over(all.log_partition, 0.0, right.log_partition, scores, gradient))
        })
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Exp
    }
}
