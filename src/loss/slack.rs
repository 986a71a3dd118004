//! The hinge under slack rescaling.

use super::{Loss, LossValue, add_parts};
use crate::Result;
use crate::oracle::{OracleKind, SlackOracle};

/// The hinge under slack rescaling: max over y of ℓ(truth, y)·(1 + score(y) − score(truth)). It
/// needs a [`SlackOracle`].
///
/// Every output must trail the truth by 1, and one that does not costs in proportion to its task
/// loss. So outputs that are far from the truth and score far below it cost nothing, where the
/// [`Hinge`](super::Hinge) asks a margin as large as their loss. Minimise it with the [dual
/// solver](crate::solver::WorkingSet::max_only).
///
/// # Reference
///
/// Tsochantaridis, Joachims, Hofmann and Altun, *Large Margin Methods for Structured and
/// Interdependent Output Variables*, JMLR 2005.
#[derive(Clone, Copy, Debug, Default)]
pub struct SlackHinge;

impl<O: SlackOracle> Loss<O> for SlackHinge {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let worst = oracle.max_rescaled(scores, truth)?;
        let loss = if worst.score > 0.0 { oracle.task_loss(truth, &worst.output) } else { 0.0 };
        add_parts(oracle, &worst.output, loss, gradient)?;
        add_parts(oracle, truth, -loss, gradient)?;
        Ok(LossValue {
            upper_bound: worst.upper_bound().max(0.0),
            ..LossValue::new(worst.score.max(0.0))
        })
    }

    fn is_convex(&self) -> bool {
        true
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
