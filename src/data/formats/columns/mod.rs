//! Lines of CoNLL columns.

mod evidence;
mod fields;

use std::collections::HashSet;

use super::parser::{Parser, SAMPLE_LINES, Wanted, is_blank, place};
use crate::data::layout::{MAX_COLUMNS, Places};
use crate::data::lines::Role;
use crate::data::metrics::tags::MARKS;
use crate::data::{Format, Input, Layout, Notes, ReadOptions, Sentence, TagCounts, is_in_chunk};
use crate::{Error, Result};
pub(super) use evidence::Evidence;
use fields::split;
pub(super) use fields::{is_token, looks_like_comment, without_comments};

/// Where the first lines have no entity, this many are searched for one.
const LONG_SAMPLE: usize = 50_000;

#[derive(Debug)]
enum Use {
    /// The columns of the word and of the label, if they are known.
    Training(Option<usize>, Option<usize>),
    Model {
        places: Places,
        tabs: bool,
        needs_labels: bool,
    },
    /// The columns of the truth and of a guess, which is read as the word.
    Scoring(usize, usize),
}

/// Splits lines into columns. The first token's line fixes the separator and the count.
#[derive(Debug)]
pub(super) struct ColumnParser {
    purpose: Use,
    may_use_tabs: bool,
    shape: Option<RowShape>,
    has_comments: bool,
    /// Labels of the first lines or of the model. They tell a token from other lines.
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

impl ColumnParser {
    fn new<'a>(
        purpose: Use,
        has_comments: bool,
        labels: impl Iterator<Item = &'a str> + Clone,
    ) -> Self {
        let counts = TagCounts::of(labels.clone());
        Self {
            purpose,
            may_use_tabs: true,
            shape: None,
            has_comments,
            labels: labels.map(str::to_owned).collect(),
            has_chunk_tags: counts.are_clearly_tags() || counts.other == 0 && counts.outside > 0,
        }
    }

    fn from_evidence(purpose: Use, evidence: &Evidence, label: usize) -> Self {
        let mut parser = Self::new(purpose, evidence.has_comments(label), evidence.column(label));
        parser.may_use_tabs = evidence.may_use_tabs;
        // A line that does not fit is refused when it is read, with its number.
        parser.shape = evidence.first.and_then(|first| parser.first_shape(first).ok());
        parser
    }

    pub fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let given =
            |column: &Option<String>| column.as_ref().map(|own| place(own, &[])).transpose();
        let (mut word, mut label) = (given(&options.word_column)?, given(&options.label_column)?);
        // A template counts the columns as they stand, and a model has made its choice.
        let may_choose = options.extraction.template.is_none() && options.earlier.is_none();
        let is_open = may_choose && label.is_none();
        let is_long =
            is_open && Evidence::of(&Vec::from_iter(input.peek(SAMPLE_LINES)?)).needs_more_lines();
        let (name, mut notes) = (input.name().to_owned(), std::mem::take(&mut input.notes));
        let lines = Vec::from_iter(input.peek(if is_long { LONG_SAMPLE } else { SAMPLE_LINES })?);
        let evidence = Evidence::of(&lines);
        let total = evidence.total;
        if is_open && (2..=MAX_COLUMNS).contains(&total) {
            let found = evidence.label(&mut notes).map_err(|cause| Error::file(name, cause))?;
            label = Some(found).filter(|&found| Some(found) != word);
        }
        let label_place = label.unwrap_or(total.saturating_sub(1));
        let first = usize::from(label_place == 0);
        if may_choose && word.is_none() && total > 2 && evidence.is_index(first) {
            let next = first + 1 + usize::from(label_place == first + 1);
            notes.remarks.push(format!(
                "column {} counts the tokens, so column {} is the word",
                first + 1,
                next + 1
            ));
            word = Some(next);
        }
        let mut parser = Self::from_evidence(Use::Training(word, label), &evidence, label_place);
        parser.has_comments |= options.earlier.as_ref().is_some_and(|own| own.extras.has_comments);
        input.notes = notes;
        Ok(parser)
    }

    pub fn for_scoring(evidence: &Evidence, truth: usize, guess: usize) -> Self {
        Self::from_evidence(Use::Scoring(truth, guess), evidence, truth)
    }

    pub fn for_model(Wanted { layout, labels, needs_labels, .. }: Wanted) -> Self {
        let places = layout.places.unwrap_or(Places::of_inputs(1));
        let purpose = Use::Model { places, tabs: layout.tabs, needs_labels };
        Self::new(purpose, layout.extras.has_comments, Vec::from_iter(labels.names()).into_iter())
    }

    /// For a line that begins with `#` and stands before the first token of its sentence.
    fn is_comment(&self, line: &str) -> bool {
        let shape = self.shape.or_else(|| self.first_shape(line).ok());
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

    /// For a line with one field too few.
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

    fn miscount(&self, line: &str, shape: RowShape, found: usize) -> String {
        let separator = if shape.tabs { ", separated by TABs" } else { "" };
        let hint = match self.purpose {
            _ if found < shape.total && line.starts_with(' ') => {
                ". If the token is a space, write another sign for it"
            }
            Use::Model { needs_labels: false, .. } if shape.inputs == 1 && found > shape.total => {
                ". For raw text, pass --text"
            }
            _ => "",
        };
        format!(
            "found {}, but the first token has {}{separator}{hint}",
            columns(found),
            shape.total
        )
    }

    fn first_shape(&self, line: &str) -> Result<RowShape, String> {
        let (by_tabs, by_both) = (split(line, true).count(), split(line, false).count());
        let tabs = self.may_use_tabs && by_tabs > 1;
        let total = if tabs { by_tabs } else { by_both };
        let places = match self.purpose {
            Use::Model { places, tabs: had_tabs, needs_labels } => {
                // A list of bare words shows no separator, so it is read as the training data was.
                let is_bare = places.num_inputs() == 1 && !needs_labels;
                let tabs = tabs || (had_tabs && by_both != places.total && is_bare);
                let readings = [(tabs, if tabs { by_tabs } else { by_both }), (false, by_both)];
                let shape = readings
                    .into_iter()
                    .find_map(|(tabs, total)| model_shape(places, tabs, total, needs_labels));
                let label =
                    if needs_labels { "with the label" } else { "or the same without the label" };
                let hint = if is_bare { ". For raw text, pass --text" } else { "" };
                return shape.ok_or(format!(
                    "found {}, but the model reads one token on a line: {} {label}{hint}",
                    columns(total),
                    columns(places.total)
                ));
            }
            _ if total > MAX_COLUMNS => {
                return Err(format!("found {total} columns, but at most {MAX_COLUMNS} are read"));
            }
            Use::Scoring(..) if total < 2 => {
                return Err("found 1 column, but the truth and a guess are needed".into());
            }
            _ if total < 2 => {
                return Err("found 1 column, but a word and a label are needed, separated by spaces or a TAB".into());
            }
            Use::Scoring(label, word) if label < word => Places { total, word, label },
            Use::Scoring(..) => Places { total, word: total - 1, label: total - 2 },
            Use::Training(word, label) => {
                let label = label.unwrap_or(total - 1);
                Places { total, word: word.unwrap_or(usize::from(label == 0)), label }
            }
        };
        let (word, label) = (places.word + 1, places.label + 1);
        model_shape(places, tabs, total, true).filter(|shape| shape.inputs > 0).ok_or(format!(
            "found {}, so the word and the label cannot be columns {word} and {label}",
            columns(total)
        ))
    }
}

impl Parser for ColumnParser {
    fn layout(&self) -> Layout {
        let mut layout = Layout::of_words(Format::Conll);
        if let Some(RowShape { tabs, total, word, label: Some(label), .. }) = self.shape {
            (layout.places, layout.tabs) = (Some(Places { total, word, label }), tabs);
        }
        layout.extras.has_comments = self.has_comments;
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
        let shape = match self.shape {
            Some(shape) => shape,
            None => *self.shape.insert(self.first_shape(line)?),
        };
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
                    if self.has_comments && !self.has_chunk_tags && !self.labels.contains(field) {
                        self.labels.insert(field.into());
                    }
                }
                found += 1;
            }
            if found != shape.total {
                return Err(self.miscount(line, shape, found));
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

/// A row of `total` columns as the training data's, or without its label, or cut down to the inputs.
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
