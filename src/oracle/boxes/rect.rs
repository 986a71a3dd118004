//! A box of whole cells.

use std::ops::Range;

use crate::{Error, Result};

/// A box of whole cells or pixels, never empty.
///
/// ```
/// use structmin::oracle::Rect;
///
/// let (square, strip) = (Rect::new(0..2, 0..2)?, Rect::new(1..2, 0..3)?);
/// assert_eq!(square.iou(&strip), 0.4);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rect {
    /// The first row, the row after the last, and the same for columns.
    pub(super) sides: [usize; 4],
}

impl Rect {
    /// The box over these rows and columns. Fails if either range is empty.
    pub fn new(rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        if rows.is_empty() || columns.is_empty() {
            return Err(Error::InvalidOutput(format!(
                "the box of rows {rows:?} and columns {columns:?} is empty"
            )));
        }
        Ok(Self { sides: [rows.start, rows.end, columns.start, columns.end] })
    }

    /// Its rows.
    pub fn rows(&self) -> Range<usize> {
        self.sides[0]..self.sides[1]
    }

    /// Its columns.
    pub fn columns(&self) -> Range<usize> {
        self.sides[2]..self.sides[3]
    }

    /// The number of its cells.
    pub fn area(&self) -> f64 {
        area(self.sides)
    }

    /// Intersection over union: the shared cells, as a share of those in either box.
    pub fn iou(&self, other: &Self) -> f64 {
        let shared = shared_area(self.sides, other.sides);
        shared / (self.area() + other.area() - shared)
    }
}

/// The area is zero if opposite sides cross.
#[inline]
pub(super) fn area([top, bottom, left, right]: [usize; 4]) -> f64 {
    bottom.saturating_sub(top) as f64 * right.saturating_sub(left) as f64
}

#[inline]
pub(super) fn shared_area(a: [usize; 4], b: [usize; 4]) -> f64 {
    area([a[0].max(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].min(b[3])])
}
