//! Reads and updates an item's rows under a pattern: the whole ones by the kernels, the rest by their slots.

use std::cell::Cell;

use super::design::Design;
use super::kernels::{Blend, Kernels, RowScales, Rows, Selection, prefetch};
use super::pattern::{Pattern, Slot};
use crate::scratch;

thread_local! {
    static SELECTIONS: Cell<[Selection; 2]> = Cell::default();
}

impl Design<'_> {
    /// Adds the scores of an item's columns from `start` on to `out`.
    pub(super) fn gather_listed(
        &self,
        pattern: &Pattern,
        weights: &[f64],
        (item, start): (usize, usize),
        scales: Option<RowScales>,
        out: &mut [f64],
    ) {
        self.split(pattern, item, scales, |whole, listed| {
            Kernels::detect().gather(&weights[start..], whole, out);
            for_slots(pattern, listed, scales, |factor, Slot { column, index }| {
                if let Some(score) = out.get_mut((column as usize).wrapping_sub(start)) {
                    *score += factor * weights[index as usize];
                }
            });
        });
    }

    /// The same for all columns of the weights of `blend`.
    pub(super) fn gather_listed_blend(
        &self,
        pattern: &Pattern,
        blend: Blend,
        item: usize,
        out: &mut [f64],
    ) {
        self.split(pattern, item, None, |whole, listed| {
            Kernels::detect().gather_blend(blend, whole, out);
            listed.features().for_each(|row, value| {
                let numbers = blend.of_row(row);
                for slot in pattern.slots(row) {
                    out[slot.column as usize] += value * blend.at(slot.index as usize, numbers);
                }
            });
        });
    }

    /// Pulls back the `values` of an item's columns from `start` on. Those without a weight are dropped.
    pub(super) fn scatter_listed(
        &self,
        pattern: &Pattern,
        values: &[f64],
        (item, start): (usize, usize),
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        self.split(pattern, item, scales, |whole, listed| {
            let mask = pattern.mask().get(start..).unwrap_or_default();
            Kernels::detect().scatter_masked(&mut weights[start..], mask, whole, values);
            for_slots(pattern, listed, scales, |factor, Slot { column, index }| {
                if let Some(value) = values.get((column as usize).wrapping_sub(start)) {
                    weights[index as usize] += factor * value;
                }
            });
        });
    }

    /// Gives `work` an item's whole rows, and its other features.
    #[inline]
    fn split(
        &self,
        pattern: &Pattern,
        item: usize,
        scales: Option<RowScales>,
        work: impl FnOnce(Rows, &Selection),
    ) {
        let (features, first) = (self.item(item), pattern.whole_rows());
        if item + 1 < self.num_items() {
            self.item(item + 1).indices.iter().for_each(|&row| pattern.prefetch_span(row as usize));
        }
        scratch::with(&SELECTIONS, |[whole, listed]| {
            whole.partition(listed, features, first);
            for &row in listed.features().indices {
                prefetch(pattern.slots(row as usize).as_ptr());
            }
            let stride = self.shape().width;
            work(Rows { stride, features: whole.features(), scales, upcoming: &[] }, listed);
        });
    }
}

#[inline]
fn for_slots(
    pattern: &Pattern,
    listed: &Selection,
    scales: Option<RowScales>,
    mut visit: impl FnMut(f64, Slot),
) {
    listed.features().for_each(|row, value| {
        let factor = value * scales.map_or(1.0, |scales| scales.of(row));
        pattern.slots(row).iter().for_each(|&slot| visit(factor, slot));
    });
}
