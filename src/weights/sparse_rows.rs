//! The sparse features of one example.

use super::kernels::{Features, prefetch, prefetch_all};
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
    /// Each row's values, from its first value that is not 1. Most text has only ones, and so
    /// stores none.
    values: Vec<f64>,
    /// Empty while `values` is.
    value_ends: Vec<usize>,
    /// One more than the largest index.
    columns: usize,
}

/// One more than the largest of `indices`, or 0 if there is none. A fold uses vector instructions,
/// and `max` does not.
fn columns_for(indices: &[u32]) -> usize {
    indices.iter().fold(0, |largest, &index| index.max(largest)) as usize
        + usize::from(!indices.is_empty())
}

impl SparseRows {
    /// No rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a row. Fails, and changes nothing, on a value that is not finite or a feature
    /// index of 2³² − 1 or more.
    pub fn push_row(&mut self, row: impl IntoIterator<Item = (usize, f64)>) -> Result<()> {
        let (start, had_values) = (self.indices.len(), self.values.len());
        let mut columns = self.columns;
        let pushed = row.into_iter().try_for_each(|(index, value)| {
            if value != 1.0 || self.values.len() > had_values || index >= u32::MAX as usize {
                check::index("feature", index, u32::MAX as usize)?;
                self.values.push(check::finite("a feature value", value)?);
            }
            self.indices.push(index as u32);
            columns = columns.max(index + 1);
            Ok(())
        });
        if pushed.is_err() {
            self.indices.truncate(start);
            self.values.truncate(had_values);
            return pushed;
        }
        self.end_row(columns);
        Ok(())
    }

    /// Appends a row of these features, each of value 1, and skips any that is `u32::MAX`.
    pub(crate) fn push_units(&mut self, features: &[u32]) {
        let (start, mut len) = (self.indices.len(), 0);
        self.indices.extend_from_slice(features);
        if features.contains(&u32::MAX) {
            let row = &mut self.indices[start..];
            for &feature in features {
                row[len] = feature;
                len += usize::from(feature != u32::MAX);
            }
            self.indices.truncate(start + len);
        }
        let columns = columns_for(&self.indices[start..]);
        self.end_row(self.columns.max(columns));
    }

    fn end_row(&mut self, columns: usize) {
        if !self.values.is_empty() {
            self.value_ends.resize(self.row_ends.len(), 0);
            self.value_ends.push(self.values.len());
        }
        self.row_ends.push(self.indices.len());
        self.columns = columns;
    }

    pub(crate) fn reserve(&mut self, rows: usize, entries: usize) {
        self.row_ends.reserve_exact(rows);
        self.indices.reserve_exact(entries);
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.row_ends.len()
    }

    pub(crate) fn prefetch(&self) {
        prefetch(self.row_ends.as_ptr());
        prefetch(self.indices.as_ptr());
        prefetch(self.value_ends.as_ptr());
        prefetch(self.values.as_ptr());
    }

    pub(crate) fn prefetch_all(&self) {
        [&self.row_ends, &self.value_ends].into_iter().for_each(|ends| prefetch_all(ends));
        prefetch_all(&self.indices);
        prefetch_all(&self.values);
    }

    pub(crate) fn num_entries(&self) -> usize {
        self.indices.len()
    }

    pub(crate) fn num_columns(&self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> Features<'_> {
        let span = |ends: &[usize]| row.checked_sub(1).map_or(0, |last| ends[last])..ends[row];
        let values = if self.values.is_empty() { 0..0 } else { span(&self.value_ends) };
        Features { indices: &self.indices[span(&self.row_ends)], values: &self.values[values] }
    }

    pub(crate) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        self.row(row).iter()
    }

    /// The same rows with what `change` makes of each entry. Entries of value 1 come first, where
    /// that value takes no memory.
    pub(crate) fn mapped(
        &self,
        change: impl Fn(usize, f64) -> Option<(usize, f64)>,
    ) -> Result<Self> {
        let (mut mapped, mut units, mut others) = (Self::new(), Vec::new(), Vec::new());
        mapped.reserve(self.num_rows(), self.indices.len());
        for row in 0..self.num_rows() {
            // Branches on the values could not be predicted, so each entry is written to both
            // lists.
            let (features, mut lens) = (self.row(row), [0; 2]);
            units.resize(features.indices.len(), 0);
            others.resize(features.indices.len(), (0, 0.0));
            features.for_each(|index, value| {
                let (is_kept, (index, value)) =
                    change(index, value).map_or((false, (0, 0.0)), |entry| (true, entry));
                (units[lens[0]], others[lens[1]]) = (index as u32, (index, value));
                let is_unit = (value == 1.0) & (index < u32::MAX as usize);
                lens = [lens[0] + usize::from(is_unit), lens[1] + usize::from(is_kept & !is_unit)];
            });
            mapped.indices.extend_from_slice(&units[..lens[0]]);
            mapped.columns = mapped.columns.max(columns_for(&units[..lens[0]]));
            mapped.push_row(others[..lens[1]].iter().copied())?;
        }
        mapped.shrink();
        Ok(mapped)
    }

    /// As [`mapped`](Self::mapped), with the entries in their order.
    pub(crate) fn filtered(
        &self,
        change: impl Fn(usize, f64) -> Option<(usize, f64)>,
    ) -> Result<Self> {
        let mut filtered = Self::new();
        for row in 0..self.num_rows() {
            filtered
                .push_row(self.entries(row).filter_map(|(index, value)| change(index, value)))?;
        }
        filtered.shrink();
        Ok(filtered)
    }

    /// Whether every value is 1.
    pub(crate) fn has_only_units(&self) -> bool {
        self.values.is_empty()
    }

    pub(crate) fn shrink(&mut self) {
        self.indices.shrink_to_fit();
        self.values.shrink_to_fit();
        self.value_ends.shrink_to_fit();
    }

    pub(crate) fn hash_into(&self, hasher: &mut impl std::hash::Hasher) {
        std::hash::Hash::hash(&(&self.row_ends, &self.value_ends, &self.indices), hasher);
        self.values.iter().for_each(|value| hasher.write_u64(value.to_bits()));
    }

    /// Appends bytes that are the same on every machine, for a checksum.
    pub(crate) fn append_bytes(&self, bytes: &mut Vec<u8>) {
        let ends = self.row_ends.iter().chain(&self.value_ends);
        bytes.extend(ends.flat_map(|&end| (end as u64).to_le_bytes()));
        bytes.extend(self.indices.iter().flat_map(|index| index.to_le_bytes()));
        bytes.extend(self.values.iter().flat_map(|value| value.to_le_bytes()));
    }

    /// Replaces each feature index `i` by `new_index[i]`, and gives back spare capacity.
    pub(crate) fn renumber(&mut self, new_index: &[u32]) {
        self.renumber_by(|index| new_index[index as usize]);
        self.shrink();
    }

    pub(crate) fn renumber_by(&mut self, mut new_index: impl FnMut(u32) -> u32) {
        self.indices.iter_mut().for_each(|index| *index = new_index(*index));
        self.columns = columns_for(&self.indices);
    }
}
