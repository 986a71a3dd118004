//! Entropy smoothing, and the log loss as its special case.

use super::{Loss, LossValue, Smoothing, lead_over, subtract_truth};
use crate::Result;
use crate::oracle::scores::mean_score;
use crate::oracle::{ExpOracle, OracleKind};

/// Smooths the hinge to μ·ln Σ exp(z/μ). It needs an [`ExpOracle`].
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct EntropySmoothing;

impl<O: ExpOracle> Smoothing<O> for EntropySmoothing {
    fn evaluate(
        &self,
        mu: f64,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let partition = oracle.marginals(scores, Some(truth), mu, gradient)?;
        let true_score = subtract_truth(oracle, truth, scores, gradient)?;
        let loss = lead_over(partition.log_partition, 0.0, true_score, scores, gradient);
        if loss.has_missed_truth {
            return Ok(loss.with_mean_violation(0.0));
        }
        Ok(loss.with_mean_violation(partition.expected_task_loss + mean_score(scores, gradient)))
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Exp
    }
}

/// The negative log-likelihood of a conditional random field, ln Σ exp(score(y)) − score(truth).
/// It is entropy smoothing at μ = 1 with no task loss, and needs an [`ExpOracle`].
#[derive(Clone, Copy, Debug, Default)]
pub struct LogLoss;

impl<O: ExpOracle> Loss<O> for LogLoss {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let partition = oracle.marginals(scores, None, 1.0, gradient)?;
        let true_score = subtract_truth(oracle, truth, scores, gradient)?;
        Ok(lead_over(partition.log_partition, 0.0, true_score, scores, gradient))
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn is_convex(&self) -> bool {
        true
    }

    fn oracle_kind(&self) -> OracleKind {
        OracleKind::Exp
    }
}
