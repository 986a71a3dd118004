//! Lines of CoNLL columns.

use std::collections::HashSet;

use super::fields::{is_token, looks_like_comment, split};
use super::parser::{InputSpec, Parser, is_blank};
use super::profile::Profile;
use crate::data::layout::{MAX_COLUMNS, Places};
use crate::data::lines::Role;
use crate::data::metrics::tags::MARKS;
use crate::data::{Caller, Format, Layout, Notes, Remedy, Sentence, TagCounts, is_in_chunk};
use crate::{Error, Result};

/// Splits lines into the columns that were decided on.
#[derive(Debug)]
pub(super) struct ColumnParser {
    /// The places of the word and the label in the training data.
    places: Places,
    tabs: bool,
    needs_labels: bool,
    /// The columns of this file. In a model's input, the first token's line decides them.
    shape: Option<RowShape>,
    /// The names in the header. Empty without a header.
    header: Vec<String>,
    pub has_comments: bool,
    /// The labels of the file or of the model. They help to tell a token from a comment.
    labels: HashSet<String>,
    has_chunk_tags: bool,
}

#[derive(Clone, Copy, Debug)]
struct RowShape {
    tabs: bool,
    total: usize,
    word: usize,
    inputs: usize,
    label: Option<usize>,
}

fn columns(count: usize) -> String {
    format!("{count} column{}", if count == 1 { "" } else { "s" })
}

fn raw_text_hint(caller: Caller) -> String {
    format!(". For raw text, pass {}", caller.spell(Remedy::RAW_TEXT))
}

fn are_chunk_tags(counts: TagCounts) -> bool {
    counts.are_clearly_tags() || counts.other == 0 && counts.outside > 0
}

impl ColumnParser {
    /// A parser for the file that `profile` describes. Errors call it `name`.
    pub fn new(profile: &Profile, places: Places, name: &str) -> Result<Self> {
        let (Places { total, label, .. }, tabs) = (places, profile.delimiter == b'\t');
        if total > MAX_COLUMNS || places.num_inputs() == 0 {
            let cause = match total {
                1 => "but a word and a label are needed, separated by spaces or a TAB".into(),
                _ if total > MAX_COLUMNS => format!("but at most {MAX_COLUMNS} are read"),
                _ => format!("so the word and the label cannot be columns {0} and {0}", label + 1),
            };
            return Err(Error::line(
                name,
                profile.first_line,
                format!("found {}, {cause}", columns(total)),
            ));
        }
        let labels = &profile.columns[label];
        // The file has comments if a `#` line has another number of columns than a token, or if
        // such lines have two labels that no token has.
        let rows = || profile.comments.iter().map(|line| Vec::from_iter(split(line, tabs)));
        let last_words = rows().filter_map(|row| row.get(label).copied());
        let unknown =
            HashSet::<_>::from_iter(last_words.filter(|word| !labels.has(word) && *word != "#"));
        Ok(Self {
            places,
            tabs,
            needs_labels: true,
            shape: model_shape(places, tabs, total, true),
            header: if profile.has_header { profile.names.clone() } else { Vec::new() },
            has_comments: unknown.len() > 1 || rows().any(|row| row.len() != total),
            labels: labels.names().map(String::from).collect(),
            has_chunk_tags: are_chunk_tags(labels.tags()),
        })
    }

    pub fn for_model(InputSpec { layout, labels, needs_labels, .. }: InputSpec) -> Self {
        Self {
            places: layout.places.unwrap_or(Places::of_inputs(1)),
            tabs: layout.tabs,
            needs_labels,
            shape: None,
            header: layout.extras.columns.clone(),
            has_comments: layout.extras.has_comments,
            labels: labels.names().map(String::from).collect(),
            has_chunk_tags: are_chunk_tags(TagCounts::of(labels.names())),
        }
    }

    /// Whether `line` is the header. A model's input may have only some of the names, but a single
    /// name is taken for a word.
    fn is_header(&self, line: &str) -> bool {
        let words = || split(line, false);
        let is_name =
            |word| self.header.iter().any(|name| split(name, false).any(|part| part == word));
        !self.header.is_empty() && words().all(is_name) && words().count() > 1
    }

    /// Whether a line that begins with `#`, before the first token of its sentence, is a comment.
    fn is_comment(&self, line: &str) -> bool {
        let shape = self.shape.or_else(|| self.first_shape(line));
        let row = Vec::from_iter(split(line, shape.is_some_and(|shape| shape.tabs)));
        let Some(shape) = shape.filter(|shape| shape.total == row.len()) else {
            return self.has_comments || looks_like_comment(line);
        };
        let is_hash =
            split(line, false).next().is_some_and(|word| word.bytes().all(|byte| byte == b'#'));
        let is_label = |label: &str| {
            self.labels.contains(label)
                || label == "#" && !self.has_chunk_tags
                || MARKS.contains(&label)
                || self.has_chunk_tags && is_in_chunk(label).is_some()
        };
        match shape.label.map(|label| row[label]) {
            // In such a file a token begins with its number.
            _ if shape.word > 0 && shape.label != Some(0) && self.has_comments => true,
            Some(label) => {
                is_hash && !is_label(label) && (self.has_comments || self.has_chunk_tags)
            }
            None if shape.total == 1 => {
                is_hash && line.trim_ascii().contains(' ')
                    || self.has_comments && line.len() > 1 && looks_like_comment(line)
            }
            None => is_hash && self.has_comments && row[1] != "#",
        }
    }

    /// Reads a line with one field too few as a token whose word is a space. Returns false if it
    /// cannot be one.
    fn parse_space(&self, line: &str, shape: RowShape, sentence: &mut Sentence) -> bool {
        let fields = Vec::from_iter(split(line, shape.tabs));
        let label = shape.label.and_then(|label| fields.get(label.checked_sub(1)?));
        let is_label =
            |label: &&&str| self.labels.contains(**label) || is_in_chunk(label).is_some();
        let Some(label) = label.filter(is_label).filter(|_| shape.word == 0) else { return false };
        sentence.items.fields.push(" ");
        fields[..shape.inputs - 1].iter().for_each(|field| sentence.items.fields.push(field));
        sentence.labels.push(label);
        true
    }

    fn miscount(&self, line: &str, shape: RowShape, found: usize, caller: Caller) -> String {
        let separator = if shape.tabs { ", separated by TABs" } else { "" };
        let hint = match found < shape.total {
            true if line.starts_with(' ') => {
                ". If the token is a space, write another sign for it".into()
            }
            false if !self.needs_labels && shape.inputs == 1 => raw_text_hint(caller),
            _ => String::new(),
        };
        format!(
            "found {}, but the first token has {}{separator}{hint}",
            columns(found),
            shape.total
        )
    }

    /// How a model's input is laid out, if this is its first token.
    fn first_shape(&self, line: &str) -> Option<RowShape> {
        let Self { places, needs_labels, .. } = *self;
        let (by_tabs, by_both) = (split(line, true).count(), split(line, false).count());
        // A list of bare words shows no separator, so it is read as the training data was.
        let tabs = by_tabs > 1 || self.tabs && by_both != places.total && self.reads_bare_words();
        let readings = [(tabs, if tabs { by_tabs } else { by_both }), (false, by_both)];
        readings
            .into_iter()
            .find_map(|(tabs, total)| model_shape(places, tabs, total, needs_labels))
    }

    /// Whether a line may be a word and nothing else.
    fn reads_bare_words(&self) -> bool {
        self.places.num_inputs() == 1 && !self.needs_labels
    }

    /// The error for a first token that has no shape which the model reads.
    fn wrong_first_shape(&self, line: &str, caller: Caller) -> String {
        let (by_tabs, by_both) = (split(line, true).count(), split(line, false).count());
        let label =
            if self.needs_labels { "with the label" } else { "or the same without the label" };
        let hint = if self.reads_bare_words() { raw_text_hint(caller) } else { String::new() };
        format!(
            "found {}, but the model reads one token on a line: {} {label}{hint}",
            columns(if by_tabs > 1 { by_tabs } else { by_both }),
            columns(self.places.total)
        )
    }
}

impl Parser for ColumnParser {
    fn layout(&self) -> Layout {
        let mut layout = Layout::of_words(Format::Conll);
        if let Some(RowShape { tabs, total, word, label: Some(label), .. }) = self.shape {
            (layout.places, layout.tabs) = (Some(Places { total, word, label }), tabs);
        }
        layout.extras.has_comments = self.has_comments;
        layout.extras.columns = self.header.clone();
        layout
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        if is_blank(line) {
            return Ok(Role::Blank);
        }
        if !is_token(line) {
            return Ok(Role::DocumentStart);
        }
        if line.starts_with('#') && sentence.is_empty() && self.is_comment(line) {
            self.has_comments = true;
            notes.count("comments that were skipped");
            return Ok(Role::Verbatim);
        }
        if self.is_header(line) {
            sentence.lines.delimiter = (!line.contains('\t')).then_some(' ');
            return Ok(Role::Header);
        }
        self.shape = self.shape.or_else(|| self.first_shape(line));
        let shape = self.shape.ok_or_else(|| self.wrong_first_shape(line, notes.caller))?;
        if line.starts_with(' ')
            && split(line, shape.tabs).count() + 1 == shape.total
            && self.parse_space(line, shape, sentence)
        {
            notes.count("tokens that are a space");
        } else {
            let mut found = 0;
            for field in split(line, shape.tabs) {
                if (shape.word..shape.word + shape.inputs).contains(&found) {
                    sentence.items.fields.push(field);
                } else if shape.label == Some(found) {
                    sentence.labels.push(field);
                }
                found += 1;
            }
            if found != shape.total {
                return Err(self.miscount(line, shape, found, notes.caller));
            }
        }
        sentence.items.end_item();
        sentence.lines.delimiter = (!shape.tabs && shape.total > 1).then_some(' ');
        Ok(Role::Item)
    }

    fn forget(&mut self, was_first: bool) {
        self.shape = self.shape.filter(|_| !was_first);
    }
}

/// Matches a row of `total` columns to the training data. It may have all columns, or lack the
/// label, or have only the inputs.
fn model_shape(places: Places, tabs: bool, total: usize, needs_labels: bool) -> Option<RowShape> {
    let (Places { word, label, .. }, inputs) = (places, places.num_inputs());
    let (word, label) = match total {
        _ if total == places.total => (word, Some(label)),
        _ if needs_labels => return None,
        _ if total + 1 == places.total => (word - usize::from(label < word), None),
        _ if total == inputs => (0, None),
        _ if total == word + inputs => (word, None),
        _ => return None,
    };
    Some(RowShape { tabs, total, word, inputs, label })
}
