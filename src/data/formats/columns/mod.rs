//! Lines of CoNLL columns.

use crate::Result;
use crate::data::layout::{MAX_COLUMNS, Places};
use crate::data::lines::Role;
use crate::data::{Format, Input, Layout, Sentence};

const DOCUMENT_START: &str = "-DOCSTART-";

/// If this many lines all split alike on spaces, the spaces separate columns even beside TABs.
const LINES_FOR_MIXED_SEPARATORS: usize = 20;

#[derive(Debug)]
enum Wanted {
    /// The columns of the word and of the label, if they are chosen.
    Training(Option<usize>, Option<usize>),
    Model {
        places: Places,
        tabs: bool,
        needs_labels: bool,
    },
    /// The truth and then a guess, which is read as the word.
    LastTwo,
}

/// Splits lines into columns. The first token's line fixes the separator and the count.
#[derive(Debug)]
pub(super) struct ColumnParser {
    wanted: Wanted,
    may_use_tabs: bool,
    shape: Option<RowShape>,
}

#[derive(Clone, Copy, Debug)]
struct RowShape {
    tabs: bool,
    total: usize,
    word: usize,
    inputs: usize,
    label: Option<usize>,
}

/// Only ASCII separates: a no-break space is part of a word.
fn split(line: &str, tabs: bool) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    let fields = std::iter::from_fn(move || {
        let text = rest?;
        let end = text.bytes().position(|byte| byte == b'\t' || (byte == b' ' && !tabs));
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    });
    fields.map(str::trim_ascii).filter(|field| !field.is_empty())
}

pub(super) fn is_token(line: &str) -> bool {
    split(line, false).next().is_some_and(|word| word != DOCUMENT_START)
}

fn columns(count: usize) -> String {
    format!("{count} column{}", if count == 1 { "" } else { "s" })
}

impl ColumnParser {
    fn new(input: &mut Input, wanted: Wanted) -> Result<Self> {
        let lines = input.peek(10 * LINES_FOR_MIXED_SEPARATORS)?.filter(|line| is_token(line));
        let counts: Vec<_> =
            lines.map(|line| (split(line, true).count(), split(line, false).count())).collect();
        let is_mixed = counts.len() >= LINES_FOR_MIXED_SEPARATORS
            && counts.iter().all(|&(_, by_both)| by_both == counts[0].1)
            && counts.iter().any(|&(by_tabs, by_both)| by_tabs < by_both);
        Ok(Self { wanted, may_use_tabs: !is_mixed, shape: None })
    }

    pub fn for_training(
        input: &mut Input,
        word: Option<usize>,
        label: Option<usize>,
    ) -> Result<Self> {
        Self::new(input, Wanted::Training(word, label))
    }

    pub fn for_scoring(input: &mut Input) -> Result<Self> {
        Self::new(input, Wanted::LastTwo)
    }

    pub fn for_model(places: Places, tabs: bool, needs_labels: bool) -> Self {
        Self {
            wanted: Wanted::Model { places, tabs, needs_labels },
            may_use_tabs: true,
            shape: None,
        }
    }

    pub fn layout(&self) -> Layout {
        let places = self.shape.and_then(|RowShape { total, word, label, .. }| {
            Some(Places { total, word, label: label? })
        });
        Layout {
            places,
            tabs: self.shape.is_some_and(|shape| shape.tabs),
            ..Layout::of(Format::Conll)
        }
    }

    /// Adds a line that is not blank to `sentence`.
    pub fn parse(&mut self, line: &str, sentence: &mut Sentence) -> Result<Role, String> {
        if !is_token(line) {
            return Ok(Role::DocumentStart);
        }
        let shape = match self.shape {
            Some(shape) => shape,
            None => *self.shape.insert(self.first_shape(line)?),
        };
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
            let separator = if shape.tabs { ", separated by TABs" } else { "" };
            return Err(format!(
                "found {}, but the first token has {}{separator}",
                columns(found),
                shape.total
            ));
        }
        sentence.items.end_item();
        sentence.lines.delimiter = (!shape.tabs && shape.total > 1).then_some(' ');
        Ok(Role::Item)
    }

    fn first_shape(&self, line: &str) -> Result<RowShape, String> {
        let (by_tabs, by_both) = (split(line, true).count(), split(line, false).count());
        let tabs = self.may_use_tabs && by_tabs > 1;
        let total = if tabs { by_tabs } else { by_both };
        let places = match self.wanted {
            Wanted::Model { places, tabs: had_tabs, needs_labels } => {
                // A list of bare words shows no separator, so it is read as the training data was.
                let tabs = tabs
                    || (had_tabs
                        && by_both != places.total
                        && places.num_inputs() == 1
                        && !needs_labels);
                let readings = [(tabs, if tabs { by_tabs } else { by_both }), (false, by_both)];
                let shape = readings
                    .into_iter()
                    .find_map(|(tabs, total)| model_shape(places, tabs, total, needs_labels));
                let label =
                    if needs_labels { "with the label" } else { "or the same without the label" };
                return shape.ok_or(format!(
                    "found {}, but the model reads one token on a line: {} {label}",
                    columns(total),
                    columns(places.total)
                ));
            }
            _ if total > MAX_COLUMNS => {
                return Err(format!("found {total} columns, but at most {MAX_COLUMNS} are read"));
            }
            Wanted::LastTwo if total < 2 => {
                return Err("found 1 column, but the truth and a guess are needed".into());
            }
            _ if total < 2 => {
                return Err("found 1 column, but a word and a label are needed, separated by spaces or a TAB".into());
            }
            Wanted::LastTwo => Places { total, word: total - 1, label: total - 2 },
            Wanted::Training(word, label) => {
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
