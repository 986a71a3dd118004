//! Reads and updates weights that a pattern lays out. Dense rows go to the kernels, and sparse rows
//! are handled one weight at a time.
//!
//! Reaching a sparse weight takes two dependent loads, and each misses the cache. So many items
//! pass each stage together, without branches on the data, and their misses overlap.

use std::cell::Cell;

use super::design::Design;
use super::kernels::{Blend, Features, Kernels, RowScales, Rows, prefetch};
use super::pattern::Pattern;
use crate::scratch;

/// The items that pass a stage together.
const GROUP: usize = 32;

/// A row's places are written in blocks of this many, whatever their number.
const BLOCK: usize = 8;

thread_local! {
    static SPLIT: Cell<Option<Box<SplitFeatures>>> = const { Cell::new(None) };
}

/// One use of a sparse row.
#[derive(Clone, Copy, Default)]
struct SparseUse {
    row: u32,
    /// The place of its item in the group.
    item: u32,
    value: f64,
}

/// The features of some items, with the dense rows apart from the sparse ones. The vectors only
/// grow.
#[derive(Default)]
struct SplitFeatures {
    dense: Vec<u32>,
    values: Vec<f64>,
    /// Where each item's dense rows and their values begin, and then where the last end.
    starts: Vec<[usize; 2]>,
    sparse: Vec<u32>,
    uses: Vec<SparseUse>,
    /// For each weight that `uses` read: its position among the sparse weights, and its index in
    /// `uses`.
    places: Vec<[u32; 2]>,
}

#[inline]
fn make_room<T: Clone + Default>(vector: &mut Vec<T>, len: usize) -> &mut [T] {
    if vector.len() < len {
        vector.resize(2 * len, T::default());
    }
    vector
}

impl SplitFeatures {
    fn sort_features<'a>(&mut self, items: impl Iterator<Item = Features<'a>>, pattern: &Pattern) {
        let (first, [mut rows, mut values]) = (pattern.dense_rows(), [0, 0]);
        self.starts.clear();
        self.uses.clear();
        for (item, features) in (0..).zip(items) {
            self.starts.push([rows, values]);
            let ((units, valued), len) = (features.split(), features.indices.len());
            let (dense, sparse) =
                (make_room(&mut self.dense, rows + len), make_room(&mut self.sparse, len));
            let mut others = 0;
            for &row in units {
                (dense[rows], sparse[others]) = (row, row);
                let is_dense = usize::from((row as usize) < first);
                (rows, others) = (rows + is_dense, others + 1 - is_dense);
            }
            self.uses.extend(sparse[..others].iter().map(|&row| SparseUse {
                row,
                item,
                value: 1.0,
            }));
            let kept = make_room(&mut self.values, values + valued.len());
            for (&row, &value) in valued.iter().zip(features.values) {
                if (row as usize) < first {
                    (dense[rows], kept[values]) = (row, value);
                    (rows, values) = (rows + 1, values + 1);
                } else {
                    self.uses.push(SparseUse { row, item, value });
                }
            }
        }
        self.starts.push([rows, values]);
        self.uses.iter().for_each(|row_use| pattern.prefetch_span(row_use.row as usize));
    }

    /// Fills `places`, and returns how many there are.
    fn list_places(&mut self, pattern: &Pattern, weights: *const f64) -> usize {
        let mut count = 0;
        for (owner, row_use) in (0..).zip(&self.uses) {
            let span = pattern.span(row_use.row as usize);
            prefetch(pattern.columns().as_ptr().wrapping_add(span.start));
            prefetch(weights.wrapping_add(pattern.sparse_start() + span.start));
            let len = span.len().max(1).next_multiple_of(BLOCK);
            let blocks =
                make_room(&mut self.places, count + len)[count..][..len].as_chunks_mut::<BLOCK>().0;
            for (first, block) in (span.start..).step_by(BLOCK).zip(blocks) {
                *block = std::array::from_fn(|k| [(first + k) as u32, owner]);
            }
            count += span.len();
        }
        count
    }

    #[inline]
    fn dense_rows(&self, item: usize) -> Features<'_> {
        let Some(&[start, end]) = self.starts[item..].first_chunk() else {
            return Features::default();
        };
        Features { indices: &self.dense[start[0]..end[0]], values: &self.values[start[1]..end[1]] }
    }
}

impl Design<'_> {
    /// Visits the weights of `items`, each of which has a payload `P`. `dense` gets an item's dense
    /// rows, and `sparse` the column and index of each other weight. Both change `target`.
    /// `weights` is only used to prefetch.
    #[inline]
    fn for_weights<P: Copy + Default>(
        &self,
        (pattern, weights): (&Pattern, *const f64),
        mut items: impl Iterator<Item = (usize, P)>,
        target: &mut [f64],
        dense: impl Fn(&mut [f64], P, Rows),
        sparse: impl Fn(&mut [f64], P, SparseUse, [usize; 2]),
    ) {
        scratch::with(&SPLIT, |split| {
            let (split, stride) = (split.get_or_insert_default(), self.shape().width);
            let (mut group, mut len) = ([P::default(); GROUP], GROUP);
            while len == GROUP {
                let features = group.iter_mut().zip(&mut items).map(|(kept, (item, payload))| {
                    *kept = payload;
                    self.item(item)
                });
                split.sort_features(features, pattern);
                len = split.starts.len() - 1;
                let count = split.list_places(pattern, weights);
                for (item, &payload) in group[..len].iter().enumerate() {
                    let (features, upcoming) =
                        (split.dense_rows(item), split.dense_rows(item + 1).indices);
                    dense(target, payload, Rows { stride, features, scales: None, upcoming });
                }
                for &[place, owner] in &split.places[..count] {
                    let (row_use, place) = (split.uses[owner as usize], place as usize);
                    let weight = [pattern.columns()[place].into(), pattern.sparse_start() + place];
                    sparse(target, group[row_use.item as usize % GROUP], row_use, weight);
                }
            }
        });
    }

    /// Adds all items' scores.
    pub(super) fn gather_sparse(
        &self,
        (pattern, weights): (&Pattern, &[f64]),
        scales: Option<RowScales>,
        scores: &mut [f64],
    ) {
        let (kernels, width) = (Kernels::detect(), self.shape().width);
        self.for_weights(
            (pattern, weights.as_ptr()),
            (0..self.num_items()).map(|item| (item, item * width)),
            scores,
            |scores, first, rows| {
                kernels.gather(weights, Rows { scales, ..rows }, &mut scores[first..][..width])
            },
            |scores, first, SparseUse { row, value, .. }, [column, index]| {
                let factor = value * scales.map_or(1.0, |scales| scales.of(row as usize));
                scores[first + column] += factor * weights[index];
            },
        );
    }

    /// Adds all items' scores for the weights of `blend`.
    pub(super) fn gather_sparse_blend(&self, pattern: &Pattern, blend: Blend, scores: &mut [f64]) {
        let (kernels, width) = (Kernels::detect(), self.shape().width);
        self.for_weights(
            (pattern, blend.first.as_ptr()),
            (0..self.num_items()).map(|item| (item, item * width)),
            scores,
            |scores, first, rows| kernels.gather_blend(blend, rows, &mut scores[first..][..width]),
            |scores, first, SparseUse { row, value, .. }, [column, index]| {
                let weight = blend.at(index, blend.of_row(row as usize));
                scores[first + column] += value * weight;
            },
        );
    }

    /// Pulls back runs of a gradient: each an item, a first column and values. Entries for which
    /// the pattern has no weight are dropped.
    pub(super) fn scatter_sparse<'p>(
        &self,
        pattern: &Pattern,
        runs: impl Iterator<Item = (usize, usize, &'p [f64])>,
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        let kernels = Kernels::detect();
        self.for_weights(
            (pattern, weights.as_ptr()),
            runs.map(|(item, start, values)| (item, (start, values))),
            weights,
            |weights, (start, values), rows| {
                let mask = pattern.mask().get(start..).unwrap_or_default();
                kernels.scatter_masked(
                    &mut weights[start..],
                    mask,
                    Rows { scales, ..rows },
                    values,
                );
            },
            |weights, (start, values), SparseUse { row, value, .. }, [column, index]| {
                let entry = values.get(column.wrapping_sub(start)).unwrap_or(&0.0);
                let factor = value * scales.map_or(1.0, |scales| scales.of(row as usize));
                weights[index] += factor * entry;
            },
        );
    }
}
