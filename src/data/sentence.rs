//! One sequence, or one row of a table, as it was read.

use std::sync::Arc;

use ndarray::ArrayView2;

use super::items::Items;
use super::lines::{Lines, Role};
use super::text::strings::Strings;
use super::{Extraction, Format};
use crate::{Result, check};

/// One sequence of items, with the lines that it was read from. A row of a table is a sequence
/// of one item.
#[derive(Clone, Debug)]
pub struct Sentence {
    pub(super) format: Format,
    pub(crate) items: Items,
    pub(super) labels: Strings,
    pub(super) weight: f64,
    pub(super) lines: Lines,
    pub(super) extraction: Option<Arc<Extraction>>,
    /// Items whose label is given.
    pub(crate) pins: Vec<(usize, String)>,
}

impl Sentence {
    pub(super) fn new(format: Format) -> Self {
        Self {
            format,
            items: Items::new(format.has_columns()),
            labels: Strings::default(),
            weight: 1.0,
            lines: Lines::default(),
            extraction: None,
            pins: Vec::new(),
        }
    }

    /// An unlabelled sentence whose one column is these words.
    pub fn from_words(words: &[impl AsRef<str>]) -> Self {
        let mut sentence = Self::new(Format::Conll);
        for word in words {
            sentence.items.fields.push(word.as_ref());
            sentence.items.end_item();
            sentence.lines.push(word.as_ref(), Role::Item);
        }
        sentence
    }

    /// An unlabelled sentence with a row of columns for each token, the word first. Fails unless
    /// all rows have the same number, at least one.
    pub fn from_columns<S: AsRef<str>>(rows: &[impl AsRef<[S]>]) -> Result<Self> {
        let mut sentence = Self::new(Format::Conll);
        for row in rows.iter().map(AsRef::as_ref) {
            check::length("columns", rows[0].as_ref().len().max(1), row.len())?;
            row.iter().for_each(|field| sentence.items.fields.push(field.as_ref()));
            sentence.items.end_item();
            sentence
                .lines
                .push(&Vec::from_iter(row.iter().map(AsRef::as_ref)).join("\t"), Role::Item);
        }
        Ok(sentence)
    }

    /// An unlabelled sequence with these named values for each item, for a model of CRFsuite's or
    /// SVM-hmm's format. One item is a row for a model of a table.
    pub fn from_attributes(
        items: impl IntoIterator<Item = impl IntoIterator<Item = (impl AsRef<str>, f64)>>,
    ) -> Self {
        let mut sentence = Self::new(Format::Crfsuite);
        for item in items {
            item.into_iter()
                .for_each(|(name, value)| sentence.items.push_attribute(name.as_ref(), value));
            sentence.items.end_item();
        }
        sentence
    }

    /// Gives each item a row of `arrays`, for a model that was trained with [`TokenArrays`](super::TokenArrays).
    pub fn with_arrays(mut self, arrays: ArrayView2<f64>) -> Result<Self> {
        check::length("rows of the array", self.len(), arrays.nrows())?;
        self.items.arrays = arrays.iter().copied().collect();
        Ok(self)
    }

    /// Forces the prediction to give `label` to the item at `position`.
    pub fn pin(mut self, position: usize, label: impl Into<String>) -> Result<Self> {
        check::index("position", position, self.len())?;
        self.pins.push((position, label.into()));
        Ok(self)
    }

    /// Pins the labels of the file, apart from `_`, `?` and missing ones.
    pub(crate) fn with_labels_pinned(mut self) -> Self {
        let given =
            self.labels.iter().enumerate().filter(|(_, label)| !["", "_", "?"].contains(label));
        self.pins.extend(given.map(|(position, label)| (position, label.to_owned())));
        self
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The labels in the file, or none if it has no label column. A set of labels comes as one
    /// string, in order and joined by commas.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.iter()
    }

    /// Each item's first column, or its first attribute.
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|item| {
            self.items.field_range(item).next().map_or("", |field| self.items.fields.get(field))
        })
    }

    /// Calls `visit` with each item's position, and the name and value of each of its attributes.
    pub fn for_each_attribute(&self, mut visit: impl FnMut(usize, &str, f64)) {
        let extraction = self.extraction.clone().unwrap_or_default();
        let mut attributes = extraction.of(&self.items);
        (0..self.len())
            .for_each(|item| attributes.of_item(item, |name, value| visit(item, name, value)));
    }

    /// The format that it was read from.
    pub fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn weight(&self) -> f64 {
        self.weight
    }

    /// The line of an item, from 1.
    pub(crate) fn line_of(&self, item: usize) -> usize {
        self.lines.number_of(item)
    }

    pub(crate) fn num_lines(&self) -> usize {
        self.lines.len()
    }

    pub(crate) fn num_bytes(&self) -> usize {
        self.lines.text.text().len() + size_of_val(&self.items.arrays[..])
    }
}

/// Each item's label, or each member of a row's set of labels.
pub(crate) fn split_labels(sentence: &Sentence) -> Vec<&str> {
    match sentence.format {
        Format::Libsvm => sentence.labels().flat_map(|set| set.split_terminator(',')).collect(),
        _ => sentence.labels().collect(),
    }
}
