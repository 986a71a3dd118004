//! Inner products of planes in the space of the weights, without a vector of weights.
//!
//! Only entries in the same column of the weights contribute to a product. A short example keeps
//! the Gram matrix K of its items' features. For a long one, a plane is expanded into one column of
//! weights at a time, and the other planes are multiplied with that.

use crate::Design;
use crate::problem::SlopeEntry;
use crate::weights::kernels::{RowScales, add_scaled};

/// A Gram matrix is kept only if it has at most this many entries for each feature of the example.
const ENTRIES_PER_FEATURE: usize = 2;

/// K = X·diag(step scales)·Xᵀ for the items' features X, as a lower triangle times a scale. The
/// diagonal is rounded up, so that no step is too long.
#[derive(Clone, Debug)]
pub(super) struct ItemGram {
    triangle: Box<[f32]>,
    scale: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    /// One for each row of weights, and all zero between calls.
    rows: Vec<f64>,
    /// What each block read from `rows`, and in which round.
    reads: Vec<(u64, f64)>,
    round: u64,
    /// A hash table of the last use of each row, and all uses.
    last_uses: Vec<u32>,
    uses: Vec<FeatureUse>,
    sums: Vec<f64>,
    /// The current example's K, as a full matrix.
    pub square: Vec<f64>,
    /// K times a slope, column by column. All zero between calls.
    image: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
struct FeatureUse {
    row: u32,
    item: u32,
    /// The previous use in the same bucket.
    earlier: u32,
    value: f64,
}

impl ItemGram {
    /// `None` if the matrix is not worth keeping, unless it is `needed`. It ignores a pattern, and
    /// would overstate the products under one, so it is then made only if `needed`.
    pub fn of(
        scratch: &mut Scratch,
        design: &Design,
        step_scales: RowScales,
        needed: bool,
    ) -> Option<Self> {
        let items = design.num_items();
        let features: usize = (0..items).map(|item| design.item(item).indices.len()).sum();
        let len = items * (items + 1) / 2;
        let pays = len <= ENTRIES_PER_FEATURE * features && design.shape().width > 1;
        if !(needed || pays && design.storage().pattern.is_none()) {
            return None;
        }
        let Scratch { last_uses, uses, sums, .. } = scratch;
        let bits = (4 * features).max(2).next_power_of_two().ilog2();
        last_uses.clear();
        last_uses.resize(1 << bits, u32::MAX);
        uses.clear();
        let sums = crate::scratch::zeroed(sums, len);
        for item in 0..items {
            let (products, mut square) = (&mut sums[item * (item + 1) / 2..][..=item], 0.0);
            design.item(item).for_each(|row, value| {
                let bucket = (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits);
                let earlier = std::mem::replace(&mut last_uses[bucket as usize], uses.len() as u32);
                let (factor, mut place) = (value * step_scales.of(row), earlier);
                while let Some(other) = uses.get(place as usize) {
                    products[other.item as usize] +=
                        if other.row == row as u32 { factor * other.value } else { 0.0 };
                    place = other.earlier;
                }
                square += factor * value;
                uses.push(FeatureUse { row: row as u32, item: item as u32, earlier, value });
            });
            products[item] =
                (2.0 * products[item] + square) * (1.0 + items as f64 * f64::from(f32::EPSILON));
        }
        let scale = sums.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        Some(Self { triangle: sums.iter().map(|sum| (sum / scale) as f32).collect(), scale })
    }

    /// K's first entry, the scaled squared norm of the first item.
    pub fn first(&self) -> f64 {
        self.scale * f64::from(self.triangle[0])
    }

    /// Writes all of K.
    pub fn unfold(&self, items: usize, square: &mut Vec<f64>) {
        square.resize(items * items, 0.0);
        let mut rest = &self.triangle[..];
        for a in 0..items {
            for (b, &entry) in rest.split_off(..=a).unwrap_or_default().iter().enumerate() {
                let entry = self.scale * f64::from(entry);
                (square[a * items + b], square[b * items + a]) = (entry, entry);
            }
        }
    }
}

impl Scratch {
    /// As [`push_products`](Self::push_products), from the Gram matrix in `square`.
    pub fn push_products_of_items<'a>(
        &mut self,
        design: &Design,
        scales: RowScales,
        slope: &[SlopeEntry],
        others: impl Iterator<Item = &'a [SlopeEntry]>,
        products: &mut Vec<f64>,
    ) {
        let (Self { square, image, .. }, items, shape) = (self, design.num_items(), design.shape());
        let blocks = items + shape.num_rows() - shape.features;
        image.resize(image.len().max(blocks * shape.width), 0.0);
        for entry in slope {
            let (column, block) =
                (&mut image[entry.column as usize * blocks..], entry.block as usize);
            match block.checked_sub(items) {
                Some(row) => column[block] = entry.value * scales.of(shape.features + row),
                None => add_scaled(column, entry.value, &square[block * items..][..items]),
            }
        }
        let term = |entry: &SlopeEntry| {
            entry.value * image[entry.column as usize * blocks + entry.block as usize]
        };
        products.extend(others.map(|other| other.iter().map(term).sum::<f64>()));
        for entry in slope {
            let (column, block) =
                (&mut image[entry.column as usize * blocks..], entry.block as usize);
            if block < items { column[..items].fill(0.0) } else { column[block] = 0.0 }
        }
    }

    /// Pushes the products of `slope` with each of `others`, with each row weighed by its scale.
    pub fn push_products<'a>(
        &mut self,
        design: &Design,
        scales: RowScales,
        slope: &[SlopeEntry],
        others: impl Iterator<Item = &'a [SlopeEntry]>,
        products: &mut Vec<f64>,
    ) {
        let (Self { rows, reads, round, .. }, pattern) = (self, design.storage().pattern);
        rows.resize(design.shape().num_rows(), 0.0);
        reads.resize(design.num_parts().div_ceil(design.shape().width), (0, 0.0));
        let (mut unread, start) = (Vec::from_iter(others), products.len());
        products.resize(start + unread.len(), 0.0);
        for run in slope.chunk_by(|a, b| a.column == b.column) {
            let column = run[0].column;
            *round += 1;
            for entry in run {
                design.for_rows_of(entry.block, |row, x| {
                    if pattern.is_none_or(|pattern| pattern.has(row, column)) {
                        rows[row] += entry.value * x * scales.of(row);
                    }
                });
            }
            for (unread, product) in unread.iter_mut().zip(&mut products[start..]) {
                while let Some(entry) = unread.first().filter(|entry| entry.column <= column) {
                    *unread = &unread[1..];
                    if entry.column == column {
                        let read = &mut reads[entry.block as usize];
                        if read.0 != *round {
                            let mut sum = 0.0;
                            design.for_rows_of(entry.block, |row, x| sum += x * rows[row]);
                            *read = (*round, sum);
                        }
                        *product += entry.value * read.1;
                    }
                }
            }
            for entry in run {
                design.for_rows_of(entry.block, |row, _| rows[row] = 0.0);
            }
        }
    }
}
