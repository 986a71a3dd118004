//! Sets of boxes, and bounds on their scores.

use std::cell::Cell;

use super::rect::{area, shared_area};
use super::{Boxes, Rect};
use crate::oracle::BoundedSpace;
use crate::scratch;

/// Integral images: sums over the cells above and to the left of each grid point.
#[derive(Default)]
struct Integrals {
    gains: Vec<f64>,
    losses: Vec<f64>,
    /// Counts cells of −∞, which would spoil a sum. Empty if there is none.
    forbidden: Vec<f64>,
}

thread_local! {
    static INTEGRALS: Cell<Integrals> = Cell::default();
}

pub(super) struct Space<'a> {
    grid: &'a Boxes,
    scores: &'a [f64],
    truth: Option<&'a Rect>,
    integrals: &'a Integrals,
}

/// A set of boxes, as an interval for each of the first row, last row, first column and last
/// column.
#[derive(Clone, Copy)]
pub(super) struct BoxSet([[u16; 2]; 4]);

pub(super) fn with_space<R>(
    grid: &Boxes,
    scores: &[f64],
    truth: Option<&Rect>,
    search: impl FnOnce(&Space) -> R,
) -> R {
    scratch::with(&INTEGRALS, |integrals| {
        let (cells, width) = (&scores[..grid.height * grid.width], grid.width);
        let is_forbidden = |score| score == f64::NEG_INFINITY;
        let loss = |score: f64| if is_forbidden(score) { 0.0 } else { score.min(0.0) };
        integrate(cells, width, &mut integrals.gains, |score| score.max(0.0));
        integrate(cells, width, &mut integrals.losses, loss);
        integrals.forbidden.clear();
        if cells.iter().copied().any(is_forbidden) {
            integrate(cells, width, &mut integrals.forbidden, |score| is_forbidden(score).into());
        }
        search(&Space { grid, scores, truth, integrals })
    })
}

fn integrate(cells: &[f64], width: usize, sums: &mut Vec<f64>, term: impl Fn(f64) -> f64) {
    scratch::zeroed(sums, width + 1);
    for row in cells.chunks_exact(width) {
        let mut in_row = 0.0;
        sums.push(0.0);
        for &score in row {
            in_row += term(score);
            sums.push(sums[sums.len() - (width + 1)] + in_row);
        }
    }
}

impl BoxSet {
    /// The union of its boxes, and their intersection, whose sides may cross.
    #[inline]
    fn extremes(&self) -> [[usize; 4]; 2] {
        let [top, bottom, left, right] = self.0.map(|interval| interval.map(usize::from));
        [
            [top[0], bottom[1] + 1, left[0], right[1] + 1],
            [top[1], bottom[0] + 1, left[1], right[0] + 1],
        ]
    }

    /// Drops the values that would put a last row or column before the first.
    #[inline]
    fn tightened(mut self) -> Self {
        for first in [0, 2] {
            self.0[first][1] = self.0[first][1].min(self.0[first + 1][1]);
            self.0[first + 1][0] = self.0[first + 1][0].max(self.0[first][0]);
        }
        self
    }
}

impl Space<'_> {
    #[inline]
    fn sum(&self, integral: &[f64], [top, bottom, left, right]: [usize; 4]) -> f64 {
        let at = |row: usize, column: usize| integral[row * (self.grid.width + 1) + column];
        (at(bottom, right) - at(bottom, left)) - (at(top, right) - at(top, left))
    }
}

impl BoundedSpace for Space<'_> {
    type Set = BoxSet;
    type Output = Rect;

    fn all(&self) -> BoxSet {
        let [rows, columns] = [self.grid.height, self.grid.width].map(|len| [0, len as u16 - 1]);
        BoxSet([rows, rows, columns, columns])
    }

    #[inline]
    fn bound(&self, set: &BoxSet) -> f64 {
        let (Integrals { gains, losses, forbidden }, [outer, inner]) =
            (self.integrals, set.extremes());
        let mut bound = self.sum(gains, outer);
        if inner[0] < inner[1] && inner[2] < inner[3] {
            if !forbidden.is_empty() && self.sum(forbidden, inner) > 0.0 {
                return f64::NEG_INFINITY;
            }
            bound += self.sum(losses, inner);
        }
        if self.grid.has_sides {
            for (start, [least, most]) in self.grid.side_parts().into_iter().zip(set.0) {
                let places = &self.scores[start..][usize::from(least)..=usize::from(most)];
                bound += places.iter().fold(f64::NEG_INFINITY, |a, &b| if b > a { b } else { a });
            }
        }
        if let Some(&Rect { sides: truth }) = self.truth {
            let largest_union = area(truth) + area(outer) - shared_area(truth, outer);
            bound += 1.0 - shared_area(truth, inner) / largest_union;
        }
        bound
    }

    #[inline]
    fn single(&self, set: &BoxSet) -> Option<Rect> {
        set.0.iter().all(|[least, most]| least == most).then(|| Rect { sides: set.extremes()[0] })
    }

    #[inline]
    fn split(&self, set: BoxSet, pieces: &mut Vec<BoxSet>) {
        let widest = (0..4).max_by_key(|&side| set.0[side][1] - set.0[side][0]).unwrap_or(0);
        let ([least, most], mut low, mut high) = (set.0[widest], set, set);
        low.0[widest][1] = least.midpoint(most);
        high.0[widest][0] = least.midpoint(most) + 1;
        pieces.extend([low.tightened(), high.tightened()]);
    }
}
