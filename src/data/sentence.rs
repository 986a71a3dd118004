//! One sequence, or one row of a table, from a file or from memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use ndarray::ArrayView2;

use super::items::Items;
use super::lines::{Lines, Role};
use super::text::strings::Strings;
use super::text::words::RawText;
use super::{Extraction, Format, Layout, label_order};
use crate::{Error, Result, check};

/// One sequence of items, with its labels and any lines that it was read from. A row of a table is
/// a sequence of one item.
#[derive(Clone, Debug)]
pub struct Sentence {
    pub(super) format: Format,
    pub(crate) is_row: bool,
    /// Whether its source says that some items have no label. Their label is then `?`.
    pub(crate) is_partial: bool,
    pub(crate) items: Items,
    /// The raw text that its words were split from, if any.
    pub(crate) raw: Option<Box<RawText>>,
    pub(super) labels: Strings,
    /// The members of a row's set of labels, which `labels` holds as one text.
    pub(super) label_set: Option<Strings>,
    pub(super) weight: f64,
    pub(super) lines: Lines,
    pub(crate) extraction: Option<Arc<Extraction>>,
    /// The positions whose predicted label is fixed, with that label.
    pub(crate) pins: Vec<(usize, String)>,
}

impl Sentence {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            format: layout.format,
            is_row: layout.has_rows(),
            is_partial: false,
            items: Items::new(layout.has_columns()),
            raw: None,
            labels: Strings::default(),
            label_set: None,
            weight: 1.0,
            lines: Lines::default(),
            extraction: None,
            pins: Vec::new(),
        }
    }

    /// An unlabelled sentence whose one column is these words.
    pub fn from_words(words: &[impl AsRef<str>]) -> Self {
        let mut sentence = Self::new(&Layout::of_words(Format::Conll));
        for word in words {
            sentence.push_word(word.as_ref());
            sentence.lines.push(word.as_ref(), Role::Item);
        }
        sentence
    }

    /// An unlabelled sentence of the words and signs in `text`, split at Unicode's word boundaries. Its
    /// [entities](crate::task::Predictor::spans) know their place in the text.
    pub fn from_text(text: &str) -> Self {
        let mut sentence = Self::new(&Layout::of_words(Format::Tagged));
        sentence.push_text(text);
        sentence.lines.push(text, Role::Sequence);
        sentence
    }

    pub(super) fn push_word(&mut self, word: &str) {
        self.items.fields.push(word);
        self.items.end_item();
    }

    pub(super) fn push_text(&mut self, text: &str) {
        let raw = RawText::new(text);
        raw.bytes.iter().for_each(|token| self.push_word(&text[token.clone()]));
        self.raw = Some(Box::new(raw));
    }

    /// An unlabelled sentence with a row of columns for each token, the word first. Fails unless
    /// all rows have the same number, at least one.
    pub fn from_columns<S: AsRef<str>>(rows: &[impl AsRef<[S]>]) -> Result<Self> {
        let mut sentence = Self::new(&Layout::of_words(Format::Conll));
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
        let mut sentence = Self::new(&Layout::of(Format::Crfsuite));
        for item in items {
            item.into_iter()
                .for_each(|(name, value)| sentence.items.push_attribute(name.as_ref(), value));
            sentence.items.end_item();
        }
        sentence
    }

    /// An unlabelled row of a table, in which each word is an attribute with its count as the value.
    pub fn from_bag_of_words(words: &[impl AsRef<str>]) -> Self {
        let mut counts = BTreeMap::new();
        words.iter().for_each(|word| *counts.entry(word.as_ref()).or_insert(0.0) += 1.0);
        Self::from_attributes([counts])
    }

    /// An unlabelled sequence with an item for each row of `arrays`, and no other features. One
    /// row is a row for a model of a table.
    pub fn from_arrays(arrays: ArrayView2<f64>) -> Self {
        let mut sentence = Self::new(&Layout::of(Format::Crfsuite));
        (0..arrays.nrows()).for_each(|_| sentence.items.end_item());
        sentence.items.arrays = arrays.iter().copied().collect();
        sentence
    }

    /// Gives the items their true labels, for [training](crate::task::CorpusBuilder) or testing.
    /// Fails unless there is one for each.
    pub fn with_labels(mut self, labels: &[impl AsRef<str>]) -> Result<Self> {
        check::length("labels", self.len(), labels.len())?;
        (self.labels, self.label_set, self.is_partial) = (Strings::default(), None, false);
        labels.iter().for_each(|label| self.labels.push(label.as_ref()));
        Ok(self)
    }

    /// As [`with_labels`](Self::with_labels), for a sequence in which only some labels are known.
    /// Once a corpus has such a sentence, `?` is no label in it. A test scores the other tokens, or among
    /// chunk tags leaves the sentence out.
    pub fn with_partial_labels(self, labels: &[Option<impl AsRef<str>>]) -> Result<Self> {
        let names =
            Vec::from_iter(labels.iter().map(|label| label.as_ref().map_or("?", AsRef::as_ref)));
        Ok(Self { is_partial: labels.iter().any(Option::is_none), ..self.with_labels(&names)? })
    }

    /// Gives a row its true set of labels, which may be empty. Fails unless it has one item.
    pub fn with_label_set(mut self, labels: &[impl AsRef<str>]) -> Result<Self> {
        check::length("items in a row", 1, self.len())?;
        self.labels.clear();
        self.push_label_set(labels.iter().map(AsRef::as_ref).collect());
        Ok(self)
    }

    pub(super) fn push_label_set(&mut self, mut members: Vec<&str>) {
        members.sort_by(|a, b| label_order(a, b));
        members.dedup();
        self.labels.push(&members.join(","));
        let set = self.label_set.insert(Strings::default());
        members.iter().for_each(|member| set.push(member));
    }

    /// Multiplies its loss in training by `weight`, which is finite and not negative.
    pub fn with_weight(self, weight: f64) -> Result<Self> {
        Ok(Self { weight: check::non_negative("an example's weight", weight)?, ..self })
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

    pub(crate) fn without_pins(self) -> Self {
        Self { pins: Vec::new(), ..self }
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

    /// Whether it is an example, which may be an empty text. Other empty sentences only hold lines
    /// such as comments.
    pub fn is_example(&self) -> bool {
        !self.is_empty() || self.lines.roles.contains(&Role::Sequence)
    }

    /// The true labels, or none if it has not been given any. A set of labels comes as one
    /// string, in order and joined by commas.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.iter()
    }

    /// Each item's label, or each member of a row's set of labels.
    pub(crate) fn label_list(&self) -> Vec<&str> {
        self.label_set.as_ref().unwrap_or(&self.labels).iter().collect()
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

    /// Whether spaces separate its columns.
    pub(crate) fn is_spaced(&self) -> bool {
        self.lines.delimiter == Some(' ')
    }

    pub(crate) fn weight(&self) -> f64 {
        self.weight
    }

    /// The line of an item, from 1.
    pub(crate) fn line_of(&self, item: usize) -> usize {
        self.lines.number_of(item)
    }

    /// Adds a location to an error: the sentence's line in `file`, or without a file its
    /// `position`.
    pub(crate) fn locate_error(&self, file: Option<&str>, position: usize, cause: Error) -> Error {
        match file {
            Some(file) => Error::line(file, self.line_of(0), cause),
            None => cause.in_example(position),
        }
    }

    pub(crate) fn num_lines(&self) -> usize {
        self.lines.len().max(self.len())
    }

    pub(crate) fn num_bytes(&self) -> usize {
        self.lines.text.text().len() + size_of_val(&self.items.arrays[..])
    }
}
