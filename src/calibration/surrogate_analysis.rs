//! What each surrogate's analysis provides.

use std::sync::Arc;

use super::envelope::Floor;
use super::{Level, Point, QuadraticBounds};
use crate::Result;
use crate::loss::Loss;
use crate::oracle::InferenceOracle;

/// Finds H at each ε of an ascending series. Each ε is positive, and at most the largest excess.
pub(super) type Sweep<'a> = Box<dyn FnMut(f64) -> Result<Point> + 'a>;

/// The analysis of one surrogate on a loss matrix.
pub(super) trait SurrogateAnalysis: Send + Sync {
    /// What `scores` predict.
    fn predict(&self, scores: &[f64]) -> usize {
        super::search::argmax(scores.iter().copied())
    }

    /// δφ, or a close upper bound on it.
    fn excess(&self, scores: &[f64], distribution: &[f64]) -> Result<f64>;

    fn sweep(&self) -> Result<Sweep<'_>>;

    fn level(&self) -> Result<Level>;

    fn bounds(&self, _eps: f64) -> Result<Option<QuadraticBounds>> {
        Ok(None)
    }

    /// A convex lower bound on H.
    fn floor(&self) -> Floor {
        Arc::new(|_| 0.0)
    }
}

/// φ(f, q), the mean of `loss` over the true labels.
pub(super) fn surrogate_risk<O: InferenceOracle<Output = usize>>(
    loss: &impl Loss<O>,
    oracle: &O,
    scores: &[f64],
    distribution: &[f64],
) -> Result<f64> {
    let mut gradient = vec![0.0; scores.len()];
    let term = |(truth, share): (usize, &f64)| {
        gradient.fill(0.0);
        Ok(share * loss.evaluate(oracle, &truth, scores, &mut gradient)?.value)
    };
    distribution.iter().enumerate().filter(|(_, share)| **share > 0.0).map(term).sum()
}
