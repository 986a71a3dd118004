//! Any loss matrix with any basis.

use ndarray::{ArcArray2, Array1, ArrayView1, ArrayViewMut1};

use crate::calibration::search::argmax;
use crate::calibration::{LossMatrix, ScoreSpace};
use crate::oracle::scores::check_moment_scores;
use crate::oracle::{InferenceOracle, MomentOracle, Scored, Searches};
use crate::{Parts, Result, check};

/// The rows of a loss matrix as an oracle. An output is a row, and its parts are that row of the
/// basis.
///
/// A truth is a column, so the matrix may be rectangular. Only a square one with a zero diagonal
/// suits the hinge. No score may be −∞. Clones share the matrices.
#[derive(Clone, Debug)]
pub struct ListedOutputs {
    loss: ArcArray2<f64>,
    basis: ArcArray2<f64>,
}

impl ListedOutputs {
    /// Fails unless both have as many rows.
    pub fn new(loss: &LossMatrix, space: &ScoreSpace) -> Result<Self> {
        check::length("rows in the basis", loss.num_predictions(), space.num_predictions())?;
        Ok(Self { loss: loss.values().to_shared(), basis: space.basis().to_shared() })
    }

    /// With a part for each prediction.
    pub(crate) fn free(loss: &LossMatrix) -> Result<Self> {
        Self::new(loss, &ScoreSpace::free(loss.num_predictions())?)
    }

    fn augmented(&self, scores: &[f64], truth: Option<&usize>) -> Result<Array1<f64>> {
        let mut all = self.basis.dot(&ArrayView1::from(scores));
        if let Some(&truth) = truth {
            check::index("true label", truth, self.loss.ncols())?;
            all += &self.loss.column(truth);
        }
        Ok(all)
    }
}

impl InferenceOracle for ListedOutputs {
    type Output = usize;

    fn num_parts(&self) -> usize {
        self.basis.ncols()
    }

    fn parts(&self, &output: &usize, parts: &mut Parts) {
        parts.extend(
            (0..self.num_parts()).filter_map(|part| Some((part, *self.basis.get((output, part))?))),
        );
    }

    fn task_loss(&self, &truth: &usize, &output: &usize) -> f64 {
        self.loss.get((output, truth)).copied().unwrap_or(f64::NAN)
    }

    fn max(&self, scores: &[f64], truth: Option<&usize>) -> Result<Scored<usize>> {
        check_moment_scores(self.num_parts(), scores, scores)?;
        let all = self.augmented(scores, truth)?;
        let best = argmax(all.iter().copied());
        Ok(Scored::new(best, all[best]))
    }

    fn check_output(&self, &output: &usize) -> Result<()> {
        check::index("label", output, self.loss.nrows().max(self.loss.ncols()))
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_moments()
    }
}

impl MomentOracle for ListedOutputs {
    fn mean_square(&self, scores: &[f64], truth: &usize, gradient: &mut [f64]) -> Result<f64> {
        check_moment_scores(self.num_parts(), scores, gradient)?;
        let residuals = self.augmented(scores, Some(truth))?;
        let share = (residuals.len() as f64).recip();
        ArrayViewMut1::from(gradient).scaled_add(share, &residuals.dot(&self.basis));
        Ok(share * residuals.dot(&residuals) / 2.0)
    }
}
