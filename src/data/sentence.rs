//! One sequence, or one row of a table, as it was read.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayView2;

use super::strings::Strings;
use super::{Extraction, Format, crfsuite};
use crate::{Result, check};

/// One sequence of items, with the lines that it was read from. A row of a table is a sequence
/// of one item.
#[derive(Clone, Debug)]
pub struct Sentence {
    pub(super) format: Format,
    /// Columns other than the label, or attribute names.
    pub(super) fields: Strings,
    /// The value of each attribute.
    pub(super) values: Vec<f64>,
    /// Where each item's fields end.
    pub(super) field_ends: Vec<usize>,
    pub(super) labels: Strings,
    pub(super) weight: f64,
    pub(super) lines: Strings,
    pub(super) roles: Vec<Role>,
    /// The number of the first of `lines`.
    pub(super) first_line: usize,
    /// What separates cells or columns.
    pub(super) delimiter: char,
    /// In CoNLL-U, where the label stands.
    pub(super) label_column: Option<usize>,
    /// A row of numbers for each item, or nothing.
    pub(super) arrays: Vec<f64>,
    pub(super) extraction: Option<Arc<Extraction>>,
    /// Items whose label is given.
    pub(crate) pins: Vec<(usize, String)>,
}

/// What a line is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Item,
    Blank,
    /// `-DOCSTART-`, which is no token but has columns.
    DocumentStart,
    /// `@weight:`
    Weight,
    /// The names of a table's columns.
    Header,
    /// A comment, a title, an empty row, or the start of a row that goes on in the next line.
    Verbatim,
}

impl Sentence {
    pub(super) fn new(format: Format) -> Self {
        Self {
            format,
            fields: Strings::default(),
            values: Vec::new(),
            field_ends: Vec::new(),
            labels: Strings::default(),
            weight: 1.0,
            lines: Strings::default(),
            roles: Vec::new(),
            first_line: 0,
            delimiter: '\t',
            label_column: None,
            arrays: Vec::new(),
            extraction: None,
            pins: Vec::new(),
        }
    }

    /// An unlabelled sentence whose one column is these words.
    pub fn from_words(words: &[impl AsRef<str>]) -> Self {
        let mut sentence = Self::new(Format::Conll);
        for word in words {
            sentence.fields.push(word.as_ref());
            sentence.field_ends.push(sentence.fields.len());
            sentence.lines.push(word.as_ref());
            sentence.roles.push(Role::Item);
        }
        sentence
    }

    /// An unlabelled sentence with a row of columns for each token, the word first. Fails unless
    /// all rows have the same number, at least one.
    pub fn from_columns<S: AsRef<str>>(rows: &[impl AsRef<[S]>]) -> Result<Self> {
        let mut sentence = Self::new(Format::Conll);
        for row in rows.iter().map(AsRef::as_ref) {
            check::length("columns", rows[0].as_ref().len().max(1), row.len())?;
            row.iter().for_each(|field| sentence.fields.push(field.as_ref()));
            sentence.field_ends.push(sentence.fields.len());
            sentence.lines.push(&Vec::from_iter(row.iter().map(AsRef::as_ref)).join("\t"));
            sentence.roles.push(Role::Item);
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
                .for_each(|(name, value)| sentence.push_attribute(name.as_ref(), value));
            sentence.field_ends.push(sentence.fields.len());
        }
        sentence
    }

    /// Gives each item a row of `arrays`, for a model that was trained with [`TokenArrays`](super::TokenArrays).
    pub fn with_arrays(self, arrays: ArrayView2<f64>) -> Result<Self> {
        check::length("rows of the array", self.len(), arrays.nrows())?;
        Ok(Self { arrays: arrays.iter().copied().collect(), ..self })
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

    pub(super) fn push_attribute(&mut self, name: &str, value: f64) {
        self.fields.push(name);
        self.values.push(value);
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.field_ends.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.field_ends.is_empty()
    }

    /// The labels in the file, or none if it has no label column. A set of labels comes as one
    /// string, in order and joined by commas.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.iter()
    }

    /// Each item's first column, or its first attribute.
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len())
            .map(|item| self.field_range(item).next().map_or("", |field| self.fields.get(field)))
    }

    /// Calls `visit` with each item's position, and the name and value of each of its attributes.
    pub fn for_each_attribute(&self, mut visit: impl FnMut(usize, &str, f64)) {
        let extraction = self.extraction.clone().unwrap_or_default();
        let mut attributes = extraction.of(self);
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
        let items = self.roles.iter().enumerate().filter(|(_, role)| **role == Role::Item);
        self.first_line + items.map(|(offset, _)| offset).nth(item).unwrap_or(0)
    }

    pub(crate) fn num_lines(&self) -> usize {
        self.roles.len()
    }

    pub(crate) fn num_bytes(&self) -> usize {
        self.lines.text().len() + size_of_val(&self.arrays[..])
    }

    pub(crate) fn array_width(&self) -> usize {
        self.arrays.len() / self.len().max(1)
    }

    /// The columns of a sentence that has items, without the label.
    pub(crate) fn num_columns(&self) -> usize {
        self.field_range(0).len()
    }

    pub(super) fn field_range(&self, item: usize) -> Range<usize> {
        item.checked_sub(1).map_or(0, |previous| self.field_ends[previous])..self.field_ends[item]
    }
}

/// Each item's label, or each member of a row's set of labels.
pub(crate) fn split_labels(sentence: &Sentence) -> Vec<&str> {
    match sentence.format {
        Format::Libsvm => sentence.labels().flat_map(|set| set.split_terminator(',')).collect(),
        _ => sentence.labels().collect(),
    }
}

/// Numbers by their size, and then words by the alphabet.
pub(crate) fn label_order(a: &str, b: &str) -> Ordering {
    let size = |label| crfsuite::number(label).unwrap_or(f64::INFINITY);
    size(a).total_cmp(&size(b)).then(a.cmp(b))
}
