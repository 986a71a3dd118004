//! Lines of CoNLL columns.

use super::sentence::Role;
use super::{Format, Input, Layout, Sentence};
use crate::Result;

const DOCUMENT_START: &str = "-DOCSTART-";

/// If this many lines all split alike on spaces, the spaces separate columns even beside TABs.
const LINES_FOR_MIXED_SEPARATORS: usize = 20;

/// Splits lines into columns. The first token's line fixes the separator and the count.
#[derive(Debug)]
pub(super) struct ColumnParser {
    /// The columns that a model wants, and whether the label must be there too.
    wanted: Option<RowShape>,
    may_use_tabs: bool,
    shape: Option<RowShape>,
}

#[derive(Clone, Copy, Debug)]
struct RowShape {
    tabs: bool,
    inputs: usize,
    has_label: bool,
}

/// Only ASCII separates: a no-break space is part of a word.
fn split(line: &str, tabs: bool) -> impl Iterator<Item = &str> {
    let fields = line.split(move |c| c == '\t' || (c == ' ' && !tabs));
    fields.map(str::trim_ascii).filter(|field| !field.is_empty())
}

pub(super) fn is_token(line: &str) -> bool {
    split(line, false).next().is_some_and(|word| word != DOCUMENT_START)
}

fn columns(count: usize) -> String {
    format!("{count} column{}", if count == 1 { "" } else { "s" })
}

impl ColumnParser {
    pub fn for_training(input: &mut Input) -> Result<Self> {
        let lines = input.peek(10 * LINES_FOR_MIXED_SEPARATORS)?.filter(|line| is_token(line));
        let counts: Vec<_> =
            lines.map(|line| (split(line, true).count(), split(line, false).count())).collect();
        let is_mixed = counts.len() >= LINES_FOR_MIXED_SEPARATORS
            && counts.iter().all(|&(_, by_both)| by_both == counts[0].1)
            && counts.iter().any(|&(by_tabs, by_both)| by_tabs < by_both);
        Ok(Self { wanted: None, may_use_tabs: !is_mixed, shape: None })
    }

    pub fn for_model(layout: &Layout, needs_labels: bool) -> Self {
        let wanted =
            RowShape { tabs: layout.tabs, inputs: layout.columns, has_label: needs_labels };
        Self { wanted: Some(wanted), may_use_tabs: true, shape: None }
    }

    pub fn layout(&self) -> Layout {
        let (columns, tabs) = self.shape.map_or((0, false), |shape| (shape.inputs, shape.tabs));
        Layout { columns, tabs, ..Layout::of(Format::Conll) }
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
        let (expected, mut found) = (shape.inputs + usize::from(shape.has_label), 0);
        for field in split(line, shape.tabs) {
            if found < shape.inputs { &mut sentence.fields } else { &mut sentence.labels }
                .push(field);
            found += 1;
        }
        if found != expected {
            let separator = if shape.tabs { ", separated by TABs" } else { "" };
            return Err(format!(
                "found {}, but the first token has {expected}{separator}",
                columns(found)
            ));
        }
        sentence.field_ends.push(sentence.fields.len());
        Ok(Role::Item)
    }

    fn first_shape(&self, line: &str) -> Result<RowShape, String> {
        let (by_tabs, by_both) = (split(line, true).count(), split(line, false).count());
        let tabs = self.may_use_tabs && by_tabs > 1;
        let found = if tabs { by_tabs } else { by_both };
        let Some(RowShape { tabs: had_tabs, inputs, has_label: needs_labels }) = self.wanted else {
            if found < 2 {
                return Err("found 1 column, but a word and a label are needed, separated by spaces or a TAB".into());
            }
            return Ok(RowShape { tabs, inputs: found - 1, has_label: true });
        };
        // A list of bare words shows no separator, so it is read as the training data was.
        let tabs = tabs || (had_tabs && by_both != inputs + 1 && inputs == 1 && !needs_labels);
        for (tabs, found) in [(tabs, if tabs { by_tabs } else { by_both }), (false, by_both)] {
            if found == inputs + 1 || (found == inputs && !needs_labels) {
                return Ok(RowShape { tabs, inputs, has_label: found > inputs });
            }
        }
        let label = if needs_labels { "and then the label" } else { "and then perhaps a label" };
        Err(format!(
            "found {}, but the model reads one token on a line: {} {label}",
            columns(found),
            columns(inputs)
        ))
    }
}
