//! What values each attribute takes.

use crate::task::TaskKind;
use crate::task::corpus::examples::EncodedExample;

/// The items of a corpus: the rows of its features that are not for transitions.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub examples: &'a [EncodedExample],
    pub kind: TaskKind,
}

#[derive(Clone, Copy)]
pub(super) struct Column {
    pub count: usize,
    /// Over all items.
    pub mean: f64,
    /// Of the values that are there.
    pub low: f64,
    pub high: f64,
}

impl Cells<'_> {
    pub fn num_items(self) -> usize {
        self.examples.iter().map(|example| example.num_items(self.kind)).sum()
    }

    pub fn has_only_units(self) -> bool {
        self.examples.iter().all(|example| example.features.has_only_units())
    }

    /// Calls `visit` with each attribute of each item, and its value.
    pub fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        for example in self.examples {
            (0..example.num_items(self.kind))
                .for_each(|item| example.features.row(item).for_each(&mut visit));
        }
    }

    pub fn columns(self, attributes: usize) -> Vec<Column> {
        let empty = Column { count: 0, mean: 0.0, low: f64::INFINITY, high: f64::NEG_INFINITY };
        let (mut columns, items) = (vec![empty; attributes], self.num_items() as f64);
        self.for_each(|attribute, value| {
            let Column { count, mean, low, high } = &mut columns[attribute];
            (*count, *mean, *low, *high) =
                (*count + 1, *mean + value / items, low.min(value), high.max(value));
        });
        columns
    }

    /// The mean squared length of an item's features.
    pub fn mean_square(self) -> f64 {
        let (items, mut mean) = (self.num_items() as f64, 0.0);
        for example in self.examples {
            let square = |item| example.features.entries(item).map(|(_, x)| x * x).sum::<f64>();
            mean += (0..example.num_items(self.kind)).map(square).sum::<f64>() / items;
        }
        mean
    }
}

impl Column {
    /// Its lowest and highest value, with the zeros of the items that lack it.
    pub fn range(&self, items: usize) -> (f64, f64) {
        if self.count < items {
            (self.low.min(0.0), self.high.max(0.0))
        } else {
            (self.low, self.high)
        }
    }

    pub fn is_dense(&self, items: usize) -> bool {
        2 * self.count > items
    }

    /// Only dense attributes are centred, which at most doubles the non-zeros.
    pub fn shift(&self, items: usize) -> f64 {
        let (low, high) = self.range(items);
        if self.is_dense(items) { self.mean.clamp(low, high) } else { 0.0 }
    }

    /// Half its range, or 1 if it has none.
    pub fn spread(&self, items: usize) -> f64 {
        let (low, high) = self.range(items);
        Some(high / 2.0 - low / 2.0).filter(|&half| half > 1e-150).unwrap_or(1.0)
    }
}
