//! The inputs of one sequence: all that features are extracted from.

use std::ops::Range;

use super::text::strings::Strings;

#[derive(Clone, Debug, Default)]
pub(crate) struct Items {
    /// Whether the fields are a word and further columns. Otherwise they name attributes.
    pub has_columns: bool,
    pub fields: Strings,
    /// The value of each attribute.
    pub values: Vec<f64>,
    /// A row of numbers for each item, or nothing.
    pub arrays: Vec<f64>,
    /// Where each item's fields end.
    ends: Vec<usize>,
}

impl Items {
    pub fn new(has_columns: bool) -> Self {
        Self { has_columns, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn push_attribute(&mut self, name: &str, value: f64) {
        self.fields.push(name);
        self.values.push(value);
    }

    /// Makes an item of the fields that were pushed since the last.
    pub fn end_item(&mut self) {
        self.ends.push(self.fields.len());
    }

    pub fn field_range(&self, item: usize) -> Range<usize> {
        item.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[item]
    }

    /// The number of columns, without the label. There must be at least one item.
    pub fn num_columns(&self) -> usize {
        self.field_range(0).len()
    }

    pub fn array_width(&self) -> usize {
        self.arrays.len() / self.len().max(1)
    }
}
