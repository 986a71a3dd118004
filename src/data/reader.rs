//! Cuts a file into sentences.

use serde::{Deserialize, Serialize};

use super::columns::ColumnParser;
use super::sentence::Role;
use super::{Input, Sentence, crfsuite, detect};
use crate::Result;
use crate::named_enum::named_enum;

named_enum! {
    /// A file format for sequences. Both have one item on a line, and a blank line between sequences.
    Format {
        /// Columns: the word, any others, and the label last.
        Conll = "conll",
        /// The label, then TAB-separated attributes, each `name` or `name:value`.
        Crfsuite = "crfsuite",
    }
}

/// The form of a model's training data, which its input must share.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub format: Format,
    /// The columns before the label; 0 for attributes.
    pub columns: usize,
    /// Whether only TABs separate columns, so that a word may hold spaces.
    pub tabs: bool,
}

/// An iterator over the sentences of an [`Input`]. It ends after the first error.
///
/// Every line belongs to some sentence, so that a file can be written back. Lines after the last
/// item may therefore make up a final sentence that [is empty](Sentence::is_empty).
#[derive(Debug)]
pub struct Reader {
    input: Input,
    /// `None` for attributes.
    columns: Option<ColumnParser>,
    line: String,
    is_done: bool,
}

impl Reader {
    /// Reads labelled data. Without a `format`, it is told from the first lines.
    pub fn labelled(mut input: Input, format: Option<Format>) -> Result<Self> {
        let format = match format {
            Some(format) => format,
            None => detect::format(&mut input)?,
        };
        let columns = match format {
            Format::Conll => Some(ColumnParser::for_training(&mut input)?),
            Format::Crfsuite => None,
        };
        Ok(Self { input, columns, line: String::new(), is_done: false })
    }

    /// Reads data for a model that was trained on `layout`.
    pub(crate) fn matching(input: Input, layout: Layout, needs_labels: bool) -> Self {
        let columns =
            (layout.format == Format::Conll).then(|| ColumnParser::for_model(layout, needs_labels));
        Self { input, columns, line: String::new(), is_done: false }
    }

    /// The format being read.
    pub fn format(&self) -> Format {
        if self.columns.is_some() { Format::Conll } else { Format::Crfsuite }
    }

    /// The name of the input.
    pub fn name(&self) -> &str {
        self.input.name()
    }

    /// Complete once an item has been read.
    pub(crate) fn layout(&self) -> Layout {
        self.columns.as_ref().map_or(
            Layout { format: Format::Crfsuite, columns: 0, tabs: true },
            ColumnParser::layout,
        )
    }

    fn read(&mut self) -> Result<Sentence> {
        let mut sentence = Sentence::new(self.format());
        while self.input.read_line(&mut self.line)? {
            let role = match &mut self.columns {
                _ if self.line.trim_ascii().is_empty() => Ok(Role::Blank),
                Some(columns) => columns.parse(&self.line, &mut sentence),
                None => crfsuite::parse(&self.line, &mut sentence),
            };
            let role = role.map_err(|cause| self.input.error(cause))?;
            sentence.lines.push(&self.line);
            sentence.roles.push(role);
            match role {
                Role::Item if sentence.len() == 1 => {
                    sentence.first_item_line = self.input.line_number()
                }
                Role::Blank | Role::DocumentStart if !sentence.is_empty() => return Ok(sentence),
                _ => {}
            }
        }
        self.is_done = true;
        Ok(sentence)
    }
}

impl Iterator for Reader {
    type Item = Result<Sentence>;

    fn next(&mut self) -> Option<Result<Sentence>> {
        if self.is_done {
            return None;
        }
        match self.read() {
            Ok(sentence) if sentence.roles.is_empty() => None,
            result => {
                self.is_done |= result.is_err();
                Some(result)
            }
        }
    }
}
