//! The features' weights as the dual solver stores them. A row starts sparse, and becomes dense and
//! padded once it has enough entries.

use serde::{Deserialize, Serialize};

use super::kernels::{Aligned, Features, Kernels, NARROW, Real, RowScales, prefetch};
use super::pattern::Pattern;
use super::penalty::soft;
use crate::{Design, Result, check};

/// A sparse row with more than one in this many columns is slower to read than a dense one.
const LIST_COST: usize = 6;

/// A matrix with entries of type `F`. Sums are always taken in double precision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(bound = "F: Real")]
pub(crate) struct WeightTable<F> {
    width: usize,
    /// The first `dense_rows` rows, which are always dense.
    first: Aligned<F>,
    dense_rows: usize,
    others: Vec<TableRow<F>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum TableRow<F> {
    /// In order of column.
    Sparse(Vec<(u32, F)>),
    Dense(Box<[F]>),
}

/// The distance between two dense rows. It is padded so that no row ends within a SIMD vector.
fn stride(width: usize) -> usize {
    if width < 8 { width.next_power_of_two() } else { width.next_multiple_of(8) }
}

impl<F: Real> WeightTable<F> {
    /// Zeros, of which the first `dense_rows` rows are dense.
    pub fn new(rows: usize, width: usize, dense_rows: usize) -> Result<Self> {
        check::memory(dense_rows, stride(width))?;
        let (first, others) = (Aligned::zeros(dense_rows * stride(width)), rows - dense_rows);
        Ok(Self { width, first, dense_rows, others: vec![TableRow::Sparse(Vec::new()); others] })
    }

    /// Makes all entries zero.
    pub fn clear(&mut self) {
        self.first.fill(F::default());
        for row in &mut self.others {
            match row {
                TableRow::Sparse(list) => list.clear(),
                TableRow::Dense(_) => *row = TableRow::Sparse(Vec::new()),
            }
        }
    }

    /// Whether it has this shape, as one from a damaged file may not.
    pub fn is_sound(&self, rows: usize, width: usize) -> bool {
        let is_sound = |row: &TableRow<F>| match row {
            TableRow::Sparse(list) => list.iter().all(|entry| (entry.0 as usize) < width),
            TableRow::Dense(dense) => dense.len() == stride(width),
        };
        (self.width, rows.checked_sub(self.dense_rows)) == (width, Some(self.others.len()))
            && self.first.len() == self.dense_rows * stride(width)
            && self.others.iter().all(is_sound)
    }

    /// Makes `row` dense, and returns it.
    #[inline(always)]
    pub fn dense_mut(&mut self, row: usize) -> &mut [F] {
        let (width, stride) = (self.width, stride(self.width));
        let Some(row) = row.checked_sub(self.dense_rows).map(|place| &mut self.others[place])
        else {
            return &mut self.first[row * stride..][..width];
        };
        if let TableRow::Sparse(list) = row {
            let mut dense = vec![F::default(); stride].into_boxed_slice();
            list.iter().for_each(|&(column, entry)| dense[column as usize] = entry);
            *row = TableRow::Dense(dense);
        }
        match row {
            TableRow::Dense(dense) => &mut dense[..width],
            TableRow::Sparse(_) => &mut [],
        }
    }

    /// A dense row with its padding, or the entries of a sparse row. The other slice is empty.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[F], &[(u32, F)]) {
        match row.checked_sub(self.dense_rows).map(|place| &self.others[place]) {
            None => (&self.first[row * stride(self.width)..][..stride(self.width)], &[]),
            Some(TableRow::Dense(dense)) => (dense, &[]),
            Some(TableRow::Sparse(list)) => (&[], list),
        }
    }

    /// Calls `visit` with each column of `row` that is not zero, in order, and its entry.
    #[inline(always)]
    pub fn for_row(&self, row: usize, mut visit: impl FnMut(u32, f64)) {
        let (dense, list) = self.row(row);
        let dense = &dense[..dense.len().min(self.width)];
        let is_zero = dense.iter().fold(true, |all, &entry| all & (entry.into() == 0.0));
        let entries = (0..).zip(dense.iter().copied()).take(if is_zero { 0 } else { dense.len() });
        for (column, entry) in entries.chain(list.iter().copied()) {
            if entry.into() != 0.0 {
                visit(column, entry.into());
            }
        }
    }

    /// ‖·‖² and ‖·‖₁ after this soft `threshold`.
    pub fn norms(&self, threshold: f64) -> [f64; 2] {
        let mut sums = Kernels::detect().norms(&self.first, threshold);
        for row in self.dense_rows..self.dense_rows + self.others.len() {
            self.for_row(row, |_, entry| {
                let weight = soft(entry, threshold);
                sums = [sums[0] + weight * weight, sums[1] + weight.abs()];
            });
        }
        sums
    }

    /// Prefetches the features' entries in `others`. With `are_near`, it prefetches the weights
    /// that those point to instead.
    #[inline(always)]
    fn prefetch_lists(&self, features: Features, are_near: bool) {
        let places =
            features.indices.iter().filter_map(|&row| (row as usize).checked_sub(self.dense_rows));
        for row in places.map(|place| &self.others[place]) {
            match row {
                _ if !are_near => prefetch(row),
                TableRow::Sparse(list) => prefetch(list.as_ptr()),
                TableRow::Dense(dense) => prefetch(dense.as_ptr()),
            }
        }
    }

    /// Writes the scores of all items. The weights are the entries after their soft `thresholds`.
    pub fn gather(&self, design: &Design, thresholds: Option<RowScales>, scores: &mut [f64]) {
        let (kernels, stride) = (Kernels::detect(), stride(self.width));
        let item =
            |item| if item < design.num_items() { design.item(item) } else { Features::default() };
        for (place, out) in scores.chunks_exact_mut(self.width).enumerate() {
            if self.others.is_empty() && stride <= NARROW {
                let rows = (item(place), item(place + 1).indices);
                kernels.sum_narrow_rows((&self.first, stride), rows, thresholds, out);
                continue;
            }
            self.prefetch_lists(item(place + 1), false);
            self.prefetch_lists(item(place), true);
            kernels.sum_rows(|row| self.row(row), item(place), thresholds, out);
        }
    }

    /// Writes one item's scores in these columns. The rest of `scores` is then unspecified.
    pub fn gather_columns(
        &self,
        features: Features,
        columns: impl ExactSizeIterator<Item = u32> + Clone,
        thresholds: Option<RowScales>,
        scores: &mut [f64],
    ) {
        let stride = stride(self.width);
        if self.others.is_empty() && stride <= NARROW {
            let matrix = (&self.first[..], stride);
            return Kernels::detect().sum_narrow_rows(matrix, (features, &[]), thresholds, scores);
        }
        if LIST_COST * columns.len() > self.width {
            return Kernels::detect().sum_rows(|row| self.row(row), features, thresholds, scores);
        }
        self.prefetch_lists(features, true);
        columns.clone().for_each(|column| scores[column as usize] = 0.0);
        features.for_each(|row, value| {
            let ((dense, list), threshold) =
                (self.row(row), thresholds.map_or(0.0, |of_rows| of_rows.of(row)));
            let mut add = |column: u32, entry: F| {
                scores[column as usize] += value * soft(entry.into(), threshold);
            };
            list.iter().for_each(|&(column, entry)| add(column, entry));
            if !dense.is_empty() {
                columns.clone().for_each(|column| add(column, dense[column as usize]));
            }
        });
    }

    /// Adds `changes`, each a column and an amount, to the rows of `features`, times their values
    /// and `scales`. What a `pattern` lacks stays zero.
    pub fn scatter(
        &mut self,
        features: Features,
        scales: RowScales,
        pattern: Option<&Pattern>,
        changes: &[(u32, f64)],
    ) {
        if self.others.is_empty() && pattern.is_none() {
            let (entries, stride) = (&mut self.first[..], stride(self.width));
            return features.for_each(
                #[inline(always)]
                |row, value| {
                    let (factor, row) =
                        (value * scales.of(row), &mut entries[row * stride..][..stride]);
                    for &(column, change) in changes {
                        row[column as usize] =
                            F::narrow(row[column as usize].into() + factor * change);
                    }
                },
            );
        }
        features.for_each(|row, value| {
            let factor = value * scales.of(row);
            let changes = changes.iter().map(|&(column, change)| (column, factor * change));
            match pattern {
                Some(pattern) => self.add(row, changes.filter(|change| pattern.has(row, change.0))),
                None => self.add(row, changes),
            }
        });
    }

    #[inline(always)]
    pub fn add(&mut self, row: usize, changes: impl Iterator<Item = (u32, f64)>) {
        let (width, sum) = (self.width, |entry: F, change: f64| F::narrow(entry.into() + change));
        let Some(TableRow::Sparse(list)) =
            row.checked_sub(self.dense_rows).map(|place| &mut self.others[place])
        else {
            let dense = self.dense_mut(row);
            return changes.for_each(|(column, change)| {
                dense[column as usize] = sum(dense[column as usize], change)
            });
        };
        for (column, change) in changes {
            match list.binary_search_by_key(&column, |entry| entry.0) {
                Ok(place) => list[place].1 = sum(list[place].1, change),
                Err(place) => list.insert(place, (column, F::narrow(change))),
            }
        }
        if LIST_COST * list.len() > width.max(NARROW) {
            self.dense_mut(row);
        }
    }
}
