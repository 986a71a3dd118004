//! Scores and pull-backs that touch only the few cache lines in which a sparse gradient lies.

use std::ops::Range;

use super::design::Design;
use super::kernels::{Kernels, LINE, RowScales};
use super::pull_back::nonzero_lines;

/// Some adjacent columns of one block of parts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Patch {
    pub block: u32,
    pub start: u32,
    /// It may lie past the block's end.
    pub end: u32,
}

impl Patch {
    /// The whole line of `column`.
    pub fn around(block: u32, column: u32) -> Self {
        let start = column - column % LINE as u32;
        Self { block, start, end: start.saturating_add(LINE as u32) }
    }

    /// Grows to cover `other`, which is in the same block.
    pub fn cover(&mut self, other: Self) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
    }
}

impl Design<'_> {
    /// One for all columns of each item.
    pub(super) fn item_patches(&self) -> impl Iterator<Item = Patch> + use<> {
        (0..self.num_items() as u32).map(|block| Patch { block, start: 0, end: u32::MAX })
    }

    /// Writes the scores of these patches, which are in order. The rest of `scores` is then unspecified.
    pub(crate) fn write_patch_scores(
        &self,
        weights: &[f64],
        patches: &[Patch],
        scores: &mut [f64],
    ) {
        let (storage, kernels) = (self.storage(), Kernels::detect());
        for patch in patches {
            let (out, start) = (&mut scores[self.parts_of(patch)], patch.start as usize);
            match self.shared_row(patch.block) {
                Some(row) => {
                    out.copy_from_slice(&weights[storage.whole_row(row)][start..][..out.len()])
                }
                None => out.fill(0.0),
            }
        }
        let items = &patches[..patches.partition_point(|own| self.shared_row(own.block).is_none())];
        if let Some(pattern) = storage.pattern {
            return self.gather_listed((pattern, weights), items.iter().copied(), None, scores);
        }
        for (position, patch) in items.iter().enumerate() {
            let next = items.get(position + 1).map_or(usize::MAX, |next| next.block as usize);
            let (rows, out) = (self.rows(patch.block as usize, next, None), self.parts_of(patch));
            kernels.gather(&weights[patch.start as usize..], rows, &mut scores[out]);
        }
    }

    /// Calls `visit` with the row and the place of each weight that these patches read, perhaps twice.
    pub(crate) fn for_weights_of(&self, patches: &[Patch], mut visit: impl FnMut(usize, usize)) {
        for &Patch { block, start, end } in patches {
            self.for_rows_of(block, |row, _| {
                let columns = start as usize..end as usize;
                self.storage().for_row(row, columns, |_, index| visit(row, index));
            });
        }
    }

    /// The parts that make up a patch.
    #[inline]
    pub(crate) fn parts_of(&self, patch: &Patch) -> Range<usize> {
        let (first, width) = (patch.block as usize * self.shape().width, self.shape().width);
        first + patch.start as usize..(first + width.min(patch.end as usize)).min(self.num_parts())
    }

    /// As [`pull_back`](Self::pull_back), for the entries of `part_gradient` within `patches`.
    pub(crate) fn pull_back_patches(
        &self,
        part_gradient: &[f64],
        patches: &[Patch],
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        let run = |own: &Patch| {
            (own.block as usize, own.start as usize, &part_gradient[self.parts_of(own)])
        };
        self.pull_back_runs(patches.iter().map(run), scales, weights);
    }

    /// `patch` without the lines at its ends in which `part_gradient` is zero, unless that is all.
    #[inline]
    pub(crate) fn trimmed(&self, patch: &Patch, part_gradient: &[f64]) -> Option<Patch> {
        let (skipped, values) = nonzero_lines(&part_gradient[self.parts_of(patch)]);
        let start = patch.start + skipped as u32;
        (!values.is_empty()).then_some(Patch { start, end: start + values.len() as u32, ..*patch })
    }
}
