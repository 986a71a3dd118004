//! One sequence, or one row of a table, as it was read.

use std::cmp::Ordering;
use std::io::{self, Write};
use std::ops::Range;

use super::strings::Strings;
use super::{Format, cells, crfsuite, features};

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
    pub(super) first_item_line: usize,
    /// What separates the cells of a CSV row.
    pub(super) delimiter: char,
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
    /// A title, an empty row, or the start of a row that goes on in the next line.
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
            first_item_line: 0,
            delimiter: ',',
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

    /// An unlabelled row of named values.
    pub(crate) fn from_row(
        format: Format,
        values: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    ) -> Self {
        let mut sentence = Self::new(format);
        values.into_iter().for_each(|(name, value)| sentence.push_attribute(name.as_ref(), value));
        sentence.field_ends.push(sentence.fields.len());
        sentence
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
        let mut attributes = self.attributes();
        (0..self.len())
            .for_each(|item| attributes.of_item(item, |name, value| visit(item, name, value)));
    }

    /// Writes the lines as they were read, each item's with its entry of `labels` added. A row of a
    /// table gets all of them, joined by commas.
    pub fn write_tagged(&self, labels: &[&str], out: &mut impl Write) -> io::Result<()> {
        if self.format.is_table() {
            return self.write_row(&labels.join(","), out);
        }
        let mut labels = labels.iter();
        for (line, role) in self.lines.iter().zip(&self.roles) {
            let label = match role {
                Role::Item => labels.next().ok_or_else(|| {
                    io::Error::new(io::ErrorKind::InvalidInput, "fewer labels than items")
                })?,
                // Scoring scripts want the same number of columns on every line.
                Role::DocumentStart => "O",
                Role::Blank | Role::Weight | Role::Header | Role::Verbatim => {
                    writeln!(out, "{}", line.trim_ascii())?;
                    continue;
                }
            };
            if self.format == Format::Crfsuite {
                writeln!(out, "{}\t{}", line.trim_end_matches('\t'), crfsuite::escape(label))?;
                continue;
            }
            let line = line.trim_ascii_end();
            let is_spaced = line.contains(' ') && !line.contains('\t') && !label.contains(' ');
            let has_several_fields =
                *role == Role::DocumentStart || self.fields.len() + self.labels.len() > self.len();
            writeln!(
                out,
                "{line}{}{label}",
                if is_spaced && has_several_fields { ' ' } else { '\t' }
            )?;
        }
        Ok(())
    }

    fn write_row(&self, label: &str, out: &mut impl Write) -> io::Result<()> {
        let delimiter = self.delimiter;
        self.lines.iter().zip(&self.roles).try_for_each(|(line, role)| match role {
            Role::Item if self.format == Format::Libsvm => {
                writeln!(out, "{}\t{label}", line.trim_ascii_end())
            }
            Role::Item => writeln!(out, "{line}{delimiter}{}", cells::quote(label, delimiter)),
            Role::Header => writeln!(out, "{line}{delimiter}predicted"),
            _ => writeln!(out, "{line}"),
        })
    }

    /// Writes the labels and attributes in CRFsuite's format. For columns, the attributes are the
    /// built-in features.
    pub fn write_attributes(&self, out: &mut impl Write) -> io::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut text =
            if self.weight == 1.0 { String::new() } else { format!("@weight:{}\n", self.weight) };
        let mut attributes = self.attributes();
        for item in 0..self.len() {
            let label = (item < self.labels.len()).then(|| self.labels.get(item));
            text += &crfsuite::escape(label.filter(|label| !label.is_empty()).unwrap_or("_"));
            attributes
                .of_item(item, |name, value| crfsuite::append_attribute(&mut text, name, value));
            text.push('\n');
            out.write_all(text.as_bytes())?;
            text.clear();
        }
        writeln!(out)
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn weight(&self) -> f64 {
        self.weight
    }

    /// The line of the first item, from 1.
    pub(crate) fn line_number(&self) -> usize {
        self.first_item_line
    }

    /// The columns of a sentence that has items, without the label.
    pub(crate) fn num_columns(&self) -> usize {
        self.field_range(0).len()
    }

    pub(crate) fn attributes(&self) -> Attributes<'_> {
        let extractor = (self.format == Format::Conll && !self.is_empty())
            .then(|| features::Extractor::new(self));
        Attributes { sentence: self, extractor }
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

/// The named features of a sentence's items, given or extracted.
pub(crate) struct Attributes<'a> {
    sentence: &'a Sentence,
    extractor: Option<features::Extractor<'a>>,
}

impl Attributes<'_> {
    pub fn of_item(&mut self, item: usize, mut visit: impl FnMut(&str, f64)) {
        let Sentence { fields, values, .. } = self.sentence;
        match &mut self.extractor {
            Some(extractor) => extractor.extract(item, |name| visit(name, 1.0)),
            None => self
                .sentence
                .field_range(item)
                .for_each(|field| visit(fields.get(field), values[field])),
        }
    }
}
