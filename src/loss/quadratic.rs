//! The quadratic surrogate.

use super::{Loss, LossValue};
use crate::Result;
use crate::oracle::MomentOracle;

/// The quadratic surrogate ‖f + L(:, y)‖²/(2k), where f holds the scores of all k outputs and
/// L(:, y) their task losses. It needs a [`MomentOracle`], and never lists the outputs.
///
/// It regresses the scores on the negated losses, so it is consistent for any task loss that the
/// scores can express.
///
/// # Reference
///
/// Osokin, Bach and Lacoste-Julien, *On Structured Prediction Theory with Calibrated Convex
/// Surrogate Losses*, NeurIPS 2017.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quadratic;

impl<O: MomentOracle> Loss<O> for Quadratic {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        oracle.mean_square(scores, truth, gradient).map(LossValue::new)
    }

    fn is_non_negative(&self) -> bool {
        true
    }

    fn is_convex(&self) -> bool {
        true
    }
}
