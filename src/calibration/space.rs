//! The subspace that the scores lie in.

use ndarray::{Array2, Axis, concatenate, s};

use super::loss_matrix::{check_limit, check_size};
use super::{LossMatrix, linalg};
use crate::oracle::{Chain, InferenceOracle, parts_of};
use crate::{Error, Result, check};

const MAX_COLUMNS: usize = 1 << 14;

/// The scores that a model can give to k predictions: the span of the columns of a basis F.
///
/// The calibration function depends only on the span. The exception is the projection loss, which
/// takes the rows of F as the parts. The [constants](super::Constants) of learning depend on the
/// basis too.
#[derive(Clone, Debug)]
pub struct ScoreSpace {
    basis: Array2<f64>,
    orthonormal: Array2<f64>,
}

impl ScoreSpace {
    /// The span of the columns of `basis`, which has a row for each prediction. They may be
    /// dependent: a direction below 10⁻⁹ of a column's length counts as none.
    pub fn new(basis: Array2<f64>) -> Result<Self> {
        check_size(basis.nrows() as f64, 1.0)?;
        check_limit(basis.ncols() as f64, "columns in the basis", MAX_COLUMNS)?;
        if let Some(((row, column), &value)) =
            basis.indexed_iter().find(|(_, x)| x.is_nan() || x.abs() > 1e100)
        {
            return Err(Error::NotFinite {
                what: format!("row {row}, column {column} of the basis"),
                value,
            });
        }
        Ok(Self { orthonormal: linalg::orthonormal_basis(&basis)?, basis })
    }

    /// Any scores for `len` predictions.
    pub fn free(len: usize) -> Result<Self> {
        check_size(len as f64, 1.0)?;
        Ok(Self { basis: Array2::eye(len), orthonormal: Array2::eye(len) })
    }

    /// The span of the loss's columns, with an orthonormal basis. It is the smallest space that
    /// holds the negated expected loss under every distribution.
    pub fn span_of(loss: &LossMatrix) -> Result<Self> {
        let orthonormal = linalg::orthonormal_basis(loss.values())?;
        Ok(Self { basis: orthonormal.clone(), orthonormal })
    }

    /// Scores that are equal within each block of consecutive predictions.
    pub fn tied(block_sizes: &[usize]) -> Result<Self> {
        check_size(block_sizes.iter().map(|&size| size as f64).sum(), 1.0)?;
        block_sizes
            .iter()
            .try_for_each(|&size| check::at_least_one("a block's size", size).map(drop))?;
        let (mut basis, mut start) =
            (Array2::zeros((block_sizes.iter().sum(), block_sizes.len())), 0);
        for (block, size) in block_sizes.iter().enumerate() {
            basis.slice_mut(s![start..start + size, block]).fill(1.0);
            start += size;
        }
        Self::new(basis)
    }

    /// Scores that are affine in the bits c of the prediction's index, the highest bit first. The
    /// basis is (1, 2c − 1), with condition number 1.
    pub fn separable(bits: usize) -> Result<Self> {
        Self::of_bits(bits, 1.0, -1.0)
    }

    /// The same scores in the basis (½, c), which is badly conditioned.
    pub fn separable_by_indicators(bits: usize) -> Result<Self> {
        Self::of_bits(bits, 0.5, 0.0)
    }

    fn of_bits(bits: usize, constant: f64, off: f64) -> Result<Self> {
        check_size((bits as f64).exp2(), 1.0)?;
        let entry = |(prediction, column): (usize, usize)| match column {
            0 => constant,
            _ if prediction >> (bits - column) & 1 == 1 => 1.0,
            _ => off,
        };
        Self::new(Array2::from_shape_fn((1 << bits, bits + 1), entry))
    }

    /// The unary and pairwise scores of all sequences of `len` out of `labels` labels, in
    /// lexicographic order.
    pub fn sequence(len: usize, labels: usize) -> Result<Self> {
        check_limit(len as f64, "positions", LossMatrix::MAX_PREDICTIONS)?;
        check_size((labels as f64).powi(len as i32), 1.0)?;
        let chain = Chain::new(len, labels)?.with_per_position_transitions();
        let digits = |number: usize| {
            (0..len as u32).rev().map(|index| number / labels.pow(index) % labels).collect()
        };
        Self::of_oracle(&chain, &Vec::from_iter((0..labels.pow(len as u32)).map(digits)))
    }

    /// The scores that `oracle` can give to its `outputs`: each row of the basis is an output's
    /// parts.
    pub fn of_oracle<O: InferenceOracle>(oracle: &O, outputs: &[O::Output]) -> Result<Self> {
        check_size(outputs.len() as f64, 1.0)?;
        check_limit(oracle.num_parts() as f64, "columns in the basis", MAX_COLUMNS)?;
        let mut basis = Array2::zeros((outputs.len(), oracle.num_parts()));
        for (mut row, output) in basis.rows_mut().into_iter().zip(outputs) {
            oracle.check_output(output)?;
            parts_of(oracle, output).add_to(row.as_slice_mut().unwrap_or_default(), 1.0)?;
        }
        Self::new(basis)
    }

    /// The basis F.
    pub fn basis(&self) -> &Array2<f64> {
        &self.basis
    }

    /// k, the number of rows of F.
    pub fn num_predictions(&self) -> usize {
        self.basis.nrows()
    }

    /// The dimension of the span.
    pub fn rank(&self) -> usize {
        self.orthonormal.ncols()
    }

    /// Whether it holds all scores.
    pub(super) fn is_free(&self) -> bool {
        self.rank() == self.num_predictions()
    }

    /// P, the orthogonal projection onto the span.
    pub fn projection(&self) -> Array2<f64> {
        if self.is_free() {
            Array2::eye(self.rank())
        } else {
            self.orthonormal.dot(&self.orthonormal.t())
        }
    }

    /// Whether it holds every column of `loss`. The best scores then predict the best label.
    pub fn contains(&self, loss: &LossMatrix) -> bool {
        loss.num_predictions() == self.num_predictions()
            && self.projection().dot(loss.values()).abs_diff_eq(loss.values(), 1e-9 * loss.max())
    }

    /// Whether the truth's mean parts determine the difference in risk between any two predictions.
    /// The space must have a row for each true label.
    pub(super) fn determines_risks(&self, loss: &LossMatrix) -> Result<bool> {
        let constant = Array2::ones((self.num_predictions(), 1));
        let span = linalg::orthonormal_basis(&concatenate![Axis(1), self.orthonormal, constant])?;
        let regrets = loss.values() - &loss.values().row(0);
        Ok(regrets.dot(&span).dot(&span.t()).abs_diff_eq(&regrets, 1e-9 * loss.max()))
    }

    /// The singular values of F that are not zero, from the largest down.
    pub(super) fn singular_values(&self) -> Result<Vec<f64>> {
        if self.rank() == 0 {
            return Ok(Vec::new());
        }
        linalg::singular_values(&self.orthonormal.t().dot(&self.basis))
    }

    /// κ, the largest singular value of F over the smallest that is not zero. It is 1 for the zero
    /// space.
    pub fn condition_number(&self) -> Result<f64> {
        let values = self.singular_values()?;
        Ok(values.first().zip(values.last()).map_or(1.0, |(max, min)| max / min))
    }

    pub(super) fn orthonormal(&self) -> &Array2<f64> {
        &self.orthonormal
    }

    /// The largest ‖F⁺L(:, y)‖.
    pub(super) fn longest_coefficients(&self, loss: &LossMatrix) -> f64 {
        let [basis, targets] =
            [&self.basis, loss.values()].map(|matrix| self.orthonormal.t().dot(matrix));
        linalg::shortest_solutions(&basis, &targets).fold(0.0, |max, &length| length.max(max))
    }
}
