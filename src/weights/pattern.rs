//! Rows of weights that hold only some of their columns.
//!
//! The first rows, which are the frequent ones, are whole. The shared weights follow them. Each
//! weight of the other rows is *listed*: it lies after those, in the order in which it was added. So
//! a vector of weights stays valid, with zeros appended, when the pattern grows.
//!
//! A whole row may have *holes*, which get no gradient and so stay zero. Vector instructions on all its
//! columns are then still faster than a list of the others.

use serde::{Deserialize, Serialize};

use super::kernels::prefetch;
use super::shape::Shape;
use crate::{Error, Result, check};

/// The most columns of a pattern.
pub(crate) const MAX_WIDTH: usize = 1 << 15;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Listing", into = "Listing")]
pub(crate) struct Pattern {
    shape: Shape,
    whole_rows: usize,
    /// 0 at each hole of the whole rows and 1 elsewhere, or empty if there is none.
    mask: Vec<f64>,
    /// Where the slots of each further row lie.
    spans: Vec<Span>,
    slots: Vec<Slot>,
    /// The row of each listed weight.
    rows: Vec<u32>,
    is_ordered: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    len: u16,
    capacity: u16,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slot {
    pub column: u32,
    /// Its place in a vector of weights.
    pub index: u32,
}

/// A pattern without holes, as it is saved: with the row and the column of each listed weight.
#[derive(Serialize, Deserialize)]
struct Listing {
    features: usize,
    width: usize,
    shared: usize,
    whole_rows: usize,
    rows: Vec<u32>,
    columns: Vec<u32>,
}

impl From<Pattern> for Listing {
    fn from(pattern: Pattern) -> Self {
        let (Shape { features, width, shared }, whole_rows) = (pattern.shape, pattern.whole_rows);
        let mut columns = vec![0; pattern.rows.len()];
        for slot in (whole_rows..features).flat_map(|row| pattern.slots(row)) {
            columns[slot.index as usize - pattern.listed_start()] = slot.column;
        }
        Self { features, width, shared, whole_rows, rows: pattern.rows, columns }
    }
}

impl TryFrom<Listing> for Pattern {
    type Error = Error;

    fn try_from(
        Listing { features, width, shared, whole_rows, rows, columns }: Listing,
    ) -> Result<Self> {
        let is_sound = columns.iter().all(|&column| (column as usize) < width);
        check::saved("a pattern", is_sound && whole_rows <= features && width <= MAX_WIDTH)?;
        check::memory(features, 1)?;
        let mut pattern = Self::new(Shape::new(features, width, shared)?, whole_rows);
        rows.iter().zip(columns).for_each(|(&row, column)| pattern.add(row as usize, column));
        check::saved("a pattern", pattern.rows == rows).map(|()| pattern)
    }
}

impl Pattern {
    /// With no listed weight yet.
    pub fn new(shape: Shape, whole_rows: usize) -> Self {
        assert!(shape.width <= MAX_WIDTH && whole_rows <= shape.features);
        let spans = vec![Span::default(); shape.features - whole_rows];
        let (mask, slots, rows) = Default::default();
        Self { shape, whole_rows, mask, spans, slots, rows, is_ordered: true }
    }

    /// Makes exactly the room that rows of these `lengths` need, from the first that is not whole.
    pub fn with_room(shape: Shape, whole_rows: usize, lengths: &[usize]) -> Self {
        let (mut pattern, mut start) = (Self::new(shape, whole_rows), 0);
        for (span, &len) in pattern.spans.iter_mut().zip(lengths) {
            *span = Span { start: start as u32, len: 0, capacity: len as u16 };
            start += len;
        }
        pattern.slots.resize(start, Slot::default());
        pattern.rows.reserve_exact(start);
        pattern
    }

    /// Makes holes of the weights in whole rows for which `has` fails.
    pub fn with_holes(self, has: impl Fn(usize, u32) -> bool) -> Self {
        let width = self.shape.width;
        let places = 0..self.whole_rows * width;
        let mask = Vec::from_iter(places.map(|at| f64::from(has(at / width, (at % width) as u32))));
        Self { mask: if mask.contains(&0.0) { mask } else { Vec::new() }, ..self }
    }

    #[inline]
    pub fn mask(&self) -> &[f64] {
        &self.mask
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn whole_rows(&self) -> usize {
        self.whole_rows
    }

    /// The place of the first listed weight.
    pub fn listed_start(&self) -> usize {
        self.whole_rows * self.shape.width + self.shape.shared
    }

    pub fn num_weights(&self) -> usize {
        self.listed_start() + self.rows.len()
    }

    /// The row of each listed weight.
    pub fn listed_rows(&self) -> &[u32] {
        &self.rows
    }

    /// Whether the listed weights are in the order of their rows.
    pub fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    /// The weights of a feature's row that is not whole, by column.
    #[inline]
    pub fn slots(&self, row: usize) -> &[Slot] {
        let Span { start, len, .. } = self.spans[row - self.whole_rows];
        &self.slots[start as usize..][..usize::from(len)]
    }

    /// The same with all the slots that follow, and the number of its own.
    #[inline]
    pub(super) fn slots_and_more(&self, row: usize) -> (&[Slot], usize) {
        let Span { start, len, .. } = self.spans[row - self.whole_rows];
        (&self.slots[start as usize..], len.into())
    }

    /// Starts fetching where the slots of `row` lie.
    #[inline]
    pub(super) fn prefetch_span(&self, row: usize) {
        prefetch(self.spans.as_ptr().wrapping_add(row.saturating_sub(self.whole_rows)));
    }

    fn is_listed(&self, row: usize) -> bool {
        (self.whole_rows..self.shape.features).contains(&row)
    }

    #[inline]
    pub fn has(&self, row: usize, column: u32) -> bool {
        if self.is_listed(row) {
            return self.find(row, column).is_ok();
        }
        self.mask.get(row * self.shape.width + column as usize) != Some(&0.0)
    }

    #[inline]
    fn find(&self, row: usize, column: u32) -> std::result::Result<usize, usize> {
        self.slots(row).binary_search_by_key(&column, |slot| slot.column)
    }

    /// Lists a weight that comes after all others, by its row and then its column.
    #[inline]
    pub fn push(&mut self, row: usize, column: u32) {
        let (index, span) = (self.num_weights() as u32, &mut self.spans[row - self.whole_rows]);
        let (start, len) = (self.slots.len() as u32 - u32::from(span.len), span.len + 1);
        *span = Span { start, len, capacity: len };
        self.slots.push(Slot { column, index });
        self.rows.push(row as u32);
    }

    /// Gives `row` a weight in `column`, unless it has one.
    #[inline]
    pub fn add(&mut self, row: usize, column: u32) {
        if self.is_listed(row)
            && let Err(place) = self.find(row, column)
        {
            self.insert(row, column, place);
        }
    }

    fn insert(&mut self, row: usize, column: u32, place: usize) {
        let index = self.num_weights() as u32;
        let span = &mut self.spans[row - self.whole_rows];
        let (mut start, len) = (span.start as usize, usize::from(span.len));
        if span.len == span.capacity {
            // The old slots stay behind unused, and doubling keeps those fewer than the new.
            let (end, capacity) = (self.slots.len(), (2 * len).max(2).min(self.shape.width));
            self.slots.extend_from_within(start..start + len);
            self.slots.resize(end + capacity, Slot::default());
            (start, span.start, span.capacity) = (end, end as u32, capacity as u16);
        }
        self.slots.copy_within(start + place..start + len, start + place + 1);
        self.slots[start + place] = Slot { column, index };
        span.len += 1;
        self.is_ordered &= self.rows.last().is_none_or(|&last| last as usize <= row);
        self.rows.push(row as u32);
    }
}
