//! A task loss with all its entries.

use ndarray::Array2;

use super::linalg;
use crate::oracle::InferenceOracle;
use crate::{Error, Result, check};

/// Squares of entries in this range neither overflow nor vanish.
const USABLE: std::ops::RangeInclusive<f64> = 1e-100..=1e100;

/// A task loss: **a row for each prediction, and a column for each true label**. It has at most
/// 512 rows and 1,024 columns.
#[derive(Clone, Debug, PartialEq)]
pub struct LossMatrix {
    values: Array2<f64>,
}

impl LossMatrix {
    /// The most predictions that are analysed one by one.
    pub(super) const MAX_PREDICTIONS: usize = 512;

    /// The most true labels that are analysed one by one.
    pub(super) const MAX_LABELS: usize = 1024;

    /// The entries must be finite and not negative. An error names the first bad entry, counting
    /// from 0.
    pub fn new(values: Array2<f64>) -> Result<Self> {
        check_size(values.nrows() as f64, values.ncols() as f64)?;
        let is_unusable = |(_, loss): &(_, &f64)| !(loss.is_finite() && **loss >= 0.0);
        if let Some(((row, column), loss)) = values.indexed_iter().find(is_unusable) {
            return Err(Error::InvalidInput(format!(
                "the loss in row {row}, column {column} is {loss}, but must be finite and not negative"
            )));
        }
        let loss = Self { values: values.as_standard_layout().into_owned() };
        let max = loss.max();
        let is_valid = max == 0.0 || USABLE.contains(&max);
        check::parameter("the largest loss", max, is_valid, "between 1e-100 and 1e100")?;
        Ok(loss)
    }

    /// The task loss of `oracle` among its `outputs`.
    /// [`ScoreSpace::of_oracle`](super::ScoreSpace::of_oracle) gives the scores that go with it.
    pub fn of_oracle<O: InferenceOracle>(oracle: &O, outputs: &[O::Output]) -> Result<Self> {
        let len = outputs.len();
        check_size(len as f64, len as f64)?;
        outputs.iter().try_for_each(|output| oracle.check_output(output))?;
        Self::new(Array2::from_shape_fn((len, len), |(guess, truth)| {
            oracle.task_loss(&outputs[truth], &outputs[guess])
        }))
    }

    /// The entries.
    pub fn values(&self) -> &Array2<f64> {
        &self.values
    }

    /// k, the number of rows.
    pub fn num_predictions(&self) -> usize {
        self.values.nrows()
    }

    /// The number of columns.
    pub fn num_labels(&self) -> usize {
        self.values.ncols()
    }

    /// Lmax, the largest entry.
    pub fn max(&self) -> f64 {
        self.values.fold(0.0, |max, &loss| loss.max(max))
    }

    /// ‖L‖₂, the largest singular value.
    pub fn spectral_norm(&self) -> Result<f64> {
        Ok(linalg::singular_values(&self.values)?[0])
    }

    /// The same entries, with a row for each true label.
    pub(super) fn transposed(&self) -> Result<Self> {
        Self::new(self.values.t().to_owned())
    }

    /// Whether it is symmetric, zero on its diagonal, and keeps the triangle inequality.
    pub(super) fn is_pseudometric(&self) -> bool {
        let (loss, len, slack) = (&self.values, self.num_labels(), 1e-12 * self.max());
        let has_no_shortcut = |a: usize, b: usize| {
            loss.row(a)
                .iter()
                .zip(loss.row(b))
                .all(|(first, second)| loss[[a, b]] <= first + second + slack)
        };
        loss.is_square()
            && loss.diag().iter().all(|&entry| entry == 0.0)
            && loss.abs_diff_eq(&loss.t(), slack)
            && (0..len).all(|a| (0..a).all(|b| has_no_shortcut(a, b)))
    }

    /// Whether it is a multiple of the 0-1 loss.
    pub(super) fn is_zero_one(&self) -> bool {
        let max = self.max();
        self.values.is_square()
            && self.values.indexed_iter().all(|((a, b), &loss)| loss == max * f64::from(a != b))
    }
}

/// Refuses a size before anything of that size is built.
pub(super) fn check_size(predictions: f64, labels: f64) -> Result<()> {
    let limits = [
        (predictions, "predictions", LossMatrix::MAX_PREDICTIONS),
        (labels, "true labels", LossMatrix::MAX_LABELS),
    ];
    for (len, what, limit) in limits {
        check::parameter("a side of the loss matrix", len, len >= 1.0, "at least 1")?;
        check_limit(len, what, limit)?;
    }
    Ok(())
}

pub(super) fn check_limit(len: f64, what: &'static str, limit: usize) -> Result<()> {
    let remedy = "larger sizes need one of the closed forms of the quadratic surrogate: zero-one, block or mixed with free, span or tied scores; hamming with free, span or separable scores; precision with span or separable scores. The projection loss under least-risk decoding has them for zero-one with free scores and hamming with separable scores";
    if len > limit as f64 { Err(Error::Limit { what, limit, remedy }) } else { Ok(()) }
}
