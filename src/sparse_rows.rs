//! The sparse features of one example.

use crate::kernels::Features;
use crate::{Result, check};

/// One example's sparse features: a row of `(feature, value)` pairs for each item, such as each
/// token of a sentence. A feature that is repeated in a row counts each time.
///
/// ```
/// let mut sentence = structmin::SparseRows::new();
/// sentence.push_row([(0, 1.0), (7, 1.0)])?;
/// sentence.push_row([(0, 1.0), (3, -0.5)])?;
/// assert_eq!(sentence.num_rows(), 2);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SparseRows {
    row_ends: Vec<usize>,
    indices: Vec<u32>,
    /// Empty while every value is 1, as it is for most text.
    values: Vec<f64>,
    /// One more than the largest index.
    columns: usize,
}

impl SparseRows {
    /// No rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a row. Fails, and changes nothing, on a value that is not finite or a feature
    /// index of 2³² − 1 or more.
    pub fn push_row(&mut self, row: impl IntoIterator<Item = (usize, f64)>) -> Result<()> {
        let (start, columns, had_values) = (self.indices.len(), self.columns, self.values.len());
        for (index, value) in row {
            let valid = check::index("feature", index, u32::MAX as usize)
                .and_then(|()| check::finite("a feature value", value));
            if let Err(error) = valid {
                self.indices.truncate(start);
                self.values.truncate(had_values);
                self.columns = columns;
                return Err(error);
            }
            if value != 1.0 || !self.values.is_empty() {
                self.values.resize(self.indices.len(), 1.0);
                self.values.push(value);
            }
            self.indices.push(index as u32);
            self.columns = self.columns.max(index + 1);
        }
        self.row_ends.push(self.indices.len());
        Ok(())
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.row_ends.len()
    }

    pub(crate) fn num_columns(&self) -> usize {
        self.columns
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> Features<'_> {
        let start = if row == 0 { 0 } else { self.row_ends[row - 1] };
        let range = start..self.row_ends[row];
        Features { indices: &self.indices[range.clone()], values: self.values.get(range) }
    }

    pub(crate) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let row = self.row(row);
        (0..row.indices.len()).map(move |place| (row.indices[place] as usize, row.value(place)))
    }

    /// The same rows with only the features below `columns`.
    pub(crate) fn below(&self, columns: usize) -> Result<Self> {
        let mut kept = Self::new();
        (0..self.num_rows()).try_for_each(|row| {
            kept.push_row(self.entries(row).filter(|entry| entry.0 < columns))
        })?;
        Ok(kept)
    }

    /// Appends bytes that are the same on every machine, for a checksum.
    pub(crate) fn append_bytes(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.row_ends.iter().flat_map(|&end| (end as u64).to_le_bytes()));
        bytes.extend(self.indices.iter().flat_map(|index| index.to_le_bytes()));
        bytes.extend(self.values.iter().flat_map(|value| value.to_le_bytes()));
    }

    /// Replaces each feature index `i` by `new_index[i]`, and gives back spare capacity.
    pub(crate) fn renumber(&mut self, new_index: &[u32]) {
        for index in &mut self.indices {
            *index = new_index[*index as usize];
        }
        self.columns = self.indices.iter().max().map_or(0, |&largest| largest as usize + 1);
        self.indices.shrink_to_fit();
        self.values.shrink_to_fit();
    }
}
