//! Turns the matrices that a program holds into the inputs of linear models.

use ndarray::{Array2, ArrayBase, Data, Ix2, s};

use crate::{Result, check};

/// A matrix of features, with a row for each item.
///
/// An ndarray of `f32`, `f64` or small integers, in any layout, gives the input of a [`DenseLinear`](super::DenseLinear).
/// With the feature `sprs`, a `sprs` matrix by rows or by columns gives that of a [`SparseLinear`](super::SparseLinear).
/// For a classifier, see [`Example::for_rows`](crate::problem::Example::for_rows).
///
/// ```
/// use structmin::prelude::*;
///
/// let tokens = array![[1.0f32, 0.0], [0.0, 1.0], [0.5, 0.5]];
/// let sentences = tokens.split_rows([2, 1])?;
/// assert_eq!(sentences[1], array![[0.5f64, 0.5]]);
/// # Ok::<(), structmin::Error>(())
/// ```
pub trait FeatureMatrix {
    /// The model's input.
    type Input;

    /// The number of rows.
    fn num_rows(&self) -> usize;

    /// An input for each run of rows, such as the tokens of each sentence. Fails unless the `lengths` add up to all rows.
    fn split_rows(&self, lengths: impl IntoIterator<Item = usize>) -> Result<Vec<Self::Input>>;

    /// All rows as one input.
    fn to_input(&self) -> Result<Self::Input> {
        self.split_rows([self.num_rows()]).map(|mut inputs| inputs.swap_remove(0))
    }

    /// An input for each row.
    fn to_row_inputs(&self) -> Result<Vec<Self::Input>> {
        self.split_rows(std::iter::repeat_n(1, self.num_rows()))
    }
}

fn ranges(
    rows: usize,
    lengths: impl IntoIterator<Item = usize>,
) -> Result<Vec<std::ops::Range<usize>>> {
    let mut end = 0usize;
    let ranges = Vec::from_iter(lengths.into_iter().map(|len| {
        let start = end;
        end = start.saturating_add(len);
        start..end
    }));
    check::length("rows in all runs together", rows, end).map(|()| ranges)
}

impl<S: Data<Elem: Copy + Into<f64>>> FeatureMatrix for ArrayBase<S, Ix2> {
    type Input = Array2<f64>;

    fn num_rows(&self) -> usize {
        self.nrows()
    }

    fn split_rows(&self, lengths: impl IntoIterator<Item = usize>) -> Result<Vec<Array2<f64>>> {
        let runs = ranges(self.nrows(), lengths)?.into_iter().map(|run| self.slice(s![run, ..]));
        Ok(runs.map(|run| Array2::from_shape_fn(run.dim(), |place| run[place].into())).collect())
    }
}

#[cfg(feature = "sprs")]
impl<N, I, P, Pointers, Indices, Values> FeatureMatrix
    for sprs::CsMatBase<N, I, Pointers, Indices, Values, P>
where
    N: Copy + Default + Into<f64>,
    I: sprs::SpIndex,
    P: sprs::SpIndex,
    Pointers: std::ops::Deref<Target = [P]>,
    Indices: std::ops::Deref<Target = [I]>,
    Values: std::ops::Deref<Target = [N]>,
{
    type Input = crate::SparseRows;

    fn num_rows(&self) -> usize {
        self.rows()
    }

    fn split_rows(&self, lengths: impl IntoIterator<Item = usize>) -> Result<Vec<Self::Input>> {
        let converted = self.is_csc().then(|| self.to_other_storage());
        let by_rows = converted.as_ref().map_or(self.view(), |matrix| matrix.view());
        let input_of = |run| {
            let mut input = crate::SparseRows::new();
            for row in by_rows.slice_outer(run).outer_iterator() {
                input.push_row(row.iter().map(|(column, &value)| (column, value.into())))?;
            }
            Ok(input)
        };
        ranges(self.rows(), lengths)?.into_iter().map(input_of).collect()
    }
}
