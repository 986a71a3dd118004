//! Rows of weights that hold only some of their columns.
//!
//! The first rows, which are the frequent ones, are *dense*. The shared weights follow them. The
//! other rows are *sparse*: their weights come last, compressed by row.
//!
//! A dense row may have *holes*, which get no gradient and so stay zero. Vector instructions on all
//! its columns are still faster than a sparse row would be.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::kernels::prefetch;
use super::shape::Shape;
use crate::{Error, Result, check};

/// The most columns of a pattern.
pub(crate) const MAX_WIDTH: usize = 1 << 16;

/// A row with this share of its columns is faster to read if it is dense.
const DENSE_SHARE: f64 = 0.15;

/// How many of the first rows are best kept dense, if they have these `lengths`. The most frequent
/// features come first, and have the most columns.
pub(crate) fn dense_rows(width: usize, lengths: impl Iterator<Item = usize>) -> usize {
    let (mut gain, mut best) = (0.0, (0.0, 0));
    for (rows, len) in (1..).zip(lengths) {
        gain += len as f64 - DENSE_SHARE * width as f64;
        best = if gain > best.0 { (gain, rows) } else { best };
    }
    best.1
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "SavedPattern", into = "SavedPattern")]
pub(crate) struct Pattern {
    shape: Shape,
    dense_rows: usize,
    /// 0 at each hole of the dense rows and 1 elsewhere, or empty if there is none.
    mask: Vec<f64>,
    /// Where each sparse row starts in `columns`, up to the last row that has any.
    starts: Vec<u32>,
    columns: Vec<u16>,
}

/// A pattern without holes, as it is saved: with the row and the column of each sparse weight.
#[derive(Serialize, Deserialize)]
struct SavedPattern {
    features: usize,
    width: usize,
    shared: usize,
    #[serde(rename = "whole_rows")]
    dense_rows: usize,
    rows: Vec<u32>,
    columns: Vec<u16>,
}

impl From<Pattern> for SavedPattern {
    fn from(pattern: Pattern) -> Self {
        let Pattern { shape: Shape { features, width, shared }, dense_rows, .. } = pattern;
        let rows = pattern.rows_from(0).map(|row| row as u32).collect();
        Self { features, width, shared, dense_rows, rows, columns: pattern.columns }
    }
}

impl TryFrom<SavedPattern> for Pattern {
    type Error = Error;

    fn try_from(saved: SavedPattern) -> Result<Self> {
        let SavedPattern { features, width, shared, dense_rows, rows, columns } = saved;
        let pairs =
            || rows.iter().zip(&columns).map(|(&row, &column)| (row as usize, column.into()));
        let fits = |(row, column)| (dense_rows..features).contains(&row) && column < width;
        let is_sound = pairs().all(fits) && pairs().is_sorted_by(|a, b| a < b);
        check::saved("a pattern", is_sound && dense_rows <= features && width <= MAX_WIDTH)?;
        check::memory(features, 1)?;
        let mut pattern = Self::new(Shape::new(features, width, shared)?, dense_rows);
        pairs().for_each(|(row, column)| pattern.push(row, column));
        Ok(pattern)
    }
}

impl Pattern {
    /// A pattern with no sparse weight yet.
    pub fn new(shape: Shape, dense_rows: usize) -> Self {
        assert!(shape.width <= MAX_WIDTH && dense_rows <= shape.features);
        Self { shape, dense_rows, mask: Vec::new(), starts: Vec::new(), columns: Vec::new() }
    }

    /// Adds a sparse weight. It must come after all others, by row and then by column.
    #[inline]
    pub fn push(&mut self, row: usize, column: usize) {
        self.starts.resize(row + 1 - self.dense_rows, self.columns.len() as u32);
        self.columns.push(column as u16);
    }

    /// Makes a hole of each weight in a dense row for which `has(row, column)` is false.
    pub fn with_holes(self, has: impl Fn(usize, usize) -> bool) -> Self {
        let (width, places) = (self.shape.width, 0..self.dense_rows * self.shape.width);
        let mask = Vec::from_iter(places.map(|at| f64::from(has(at / width, at % width))));
        Self { mask: if mask.contains(&0.0) { mask } else { Vec::new() }, ..self }
    }

    #[inline]
    pub fn mask(&self) -> &[f64] {
        &self.mask
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn dense_rows(&self) -> usize {
        self.dense_rows
    }

    /// The index of the first sparse weight.
    pub fn sparse_start(&self) -> usize {
        self.dense_rows * self.shape.width + self.shape.shared
    }

    pub fn num_weights(&self) -> usize {
        self.sparse_start() + self.columns.len()
    }

    /// The column of each sparse weight.
    #[inline]
    pub fn columns(&self) -> &[u16] {
        &self.columns
    }

    /// The row of each sparse weight, from number `first` on.
    pub fn rows_from(&self, first: usize) -> impl Iterator<Item = usize> {
        let mut next = self.starts.partition_point(|&start| start as usize <= first);
        (first..self.columns.len()).map(move |place| {
            while self.starts.get(next).is_some_and(|&start| start as usize <= place) {
                next += 1;
            }
            self.dense_rows + next - 1
        })
    }

    pub fn is_sparse(&self, row: usize) -> bool {
        (self.dense_rows..self.shape.features).contains(&row)
    }

    /// The positions of a sparse row among the sparse weights.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        let start =
            |place| self.starts.get(place).map_or(self.columns.len(), |&at: &u32| at as usize);
        start(row - self.dense_rows)..start(row - self.dense_rows + 1)
    }

    /// The column and the index of each weight of a sparse row.
    #[inline]
    pub fn sparse_row(&self, row: usize) -> impl Iterator<Item = (usize, usize)> {
        self.span(row).map(|place| (self.columns[place].into(), self.sparse_start() + place))
    }

    #[inline]
    pub(super) fn prefetch_span(&self, row: usize) {
        prefetch(self.starts.as_ptr().wrapping_add(row.saturating_sub(self.dense_rows)));
    }

    #[inline]
    pub fn has(&self, row: usize, column: u32) -> bool {
        match self.is_sparse(row) {
            true => self.columns[self.span(row)].binary_search(&(column as u16)).is_ok(),
            false => self.mask.get(row * self.shape.width + column as usize) != Some(&0.0),
        }
    }
}
