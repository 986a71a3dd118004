//! What values each attribute takes.

use crate::task::TaskKind;
use crate::task::corpus::encoded::EncodedExample;

/// The items of a corpus: the rows of its features that are not for transitions.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub examples: &'a [EncodedExample],
    pub kind: TaskKind,
}

#[derive(Clone, Copy)]
pub(super) struct ColumnStats {
    pub count: usize,
    /// `count`, with each item weighted by its copies.
    pub copies: f64,
    /// Whether most items have it.
    pub is_dense: bool,
    /// The mean over all items, with 0 where the attribute is absent.
    pub mean: f64,
    /// The range of the values that are present.
    pub low: f64,
    pub high: f64,
}

impl Cells<'_> {
    pub fn num_items(self) -> usize {
        self.examples.iter().map(|example| example.num_items(self.kind)).sum()
    }

    /// The number of items, each weighted by its copies.
    pub fn num_copies(self) -> f64 {
        self.examples
            .iter()
            .map(|example| example.copies * example.num_items(self.kind) as f64)
            .sum()
    }

    pub fn has_only_units(self) -> bool {
        self.examples.iter().all(|example| example.features.has_only_units())
    }

    /// Calls `visit` with each attribute of each item, and its value.
    pub fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        self.for_each_with_copies(|attribute, value, _| visit(attribute, value));
    }

    /// As [`for_each`](Self::for_each), and `visit` also gets the item's copies.
    pub fn for_each_with_copies(self, mut visit: impl FnMut(usize, f64, f64)) {
        for example in self.examples {
            for item in 0..example.num_items(self.kind) {
                let row = example.features.row(item);
                row.for_each(|attribute, value| visit(attribute, value, example.copies));
            }
        }
    }

    pub fn columns(self, attributes: usize) -> Vec<ColumnStats> {
        let (low, high) = (f64::INFINITY, f64::NEG_INFINITY);
        let empty = ColumnStats { count: 0, copies: 0.0, is_dense: false, mean: 0.0, low, high };
        let (mut columns, items) = (vec![empty; attributes], self.num_copies());
        self.for_each_with_copies(|attribute, value, copies| {
            let column = &mut columns[attribute];
            column.count += 1;
            column.copies += copies;
            column.mean += value / (items / copies);
            (column.low, column.high) = (column.low.min(value), column.high.max(value));
        });
        columns.iter_mut().for_each(|column| column.is_dense = 2.0 * column.copies > items);
        columns
    }

    /// The mean squared length of an item's features.
    pub fn mean_square(self) -> f64 {
        let (items, mut mean) = (self.num_copies(), 0.0);
        for example in self.examples {
            let square = |item| example.features.entries(item).map(|(_, x)| x * x).sum::<f64>();
            mean += (0..example.num_items(self.kind)).map(square).sum::<f64>()
                / (items / example.copies);
        }
        mean
    }
}

impl ColumnStats {
    /// Its lowest and highest value, with the zeros of the items that lack it.
    pub fn range(&self, items: usize) -> (f64, f64) {
        if self.count < items {
            (self.low.min(0.0), self.high.max(0.0))
        } else {
            (self.low, self.high)
        }
    }

    /// Only dense attributes are centred, which at most doubles the non-zeros.
    pub fn shift(&self, items: usize) -> f64 {
        let (low, high) = self.range(items);
        if self.is_dense { self.mean.clamp(low, high) } else { 0.0 }
    }

    /// Half its range, or 1 if it has none.
    pub fn spread(&self, items: usize) -> f64 {
        let (low, high) = self.range(items);
        Some(high / 2.0 - low / 2.0).filter(|&half| half > 1e-150).unwrap_or(1.0)
    }
}
