//! Entropy smoothing, and the log loss as its special case.

use super::{Loss, LossValue, Smoothing, subtract_truth, violation};
use crate::Result;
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
        let value =
            violation(partition.log_partition, subtract_truth(oracle, truth, scores, gradient)?);
        // Forbidden parts have score −∞ and gradient 0.
        let gains =
            scores.iter().zip(&*gradient).map(|(score, &g)| if g == 0.0 { 0.0 } else { score * g });
        Ok(LossValue::new(value)
            .with_mean_violation(partition.expected_task_loss + gains.sum::<f64>()))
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
        Ok(LossValue::new(violation(
            partition.log_partition,
            subtract_truth(oracle, truth, scores, gradient)?,
        )))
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
