//! Cuts a file into sentences.

use serde::{Deserialize, Serialize};

use super::columns::ColumnParser;
use super::sentence::Role;
use super::table::{TableLayout, TableParser};
use super::{Input, Sentence, crfsuite, detect, libsvm};
use crate::Result;
use crate::named_enum::named_enum;

named_enum! {
    /// A file format. The first two hold sequences, with one item on a line and a blank line between
    /// them. The others are tables, with one example in a row.
    Format {
        /// Columns: the word, any others, and the label last.
        Conll = "conll",
        /// The label, then TAB-separated attributes, each `name` or `name:value`.
        Crfsuite = "crfsuite",
        /// A label or a list of them, then `index:value` pairs.
        Libsvm = "libsvm",
        /// A header, and cells separated by commas, semicolons or TABs.
        Csv = "csv",
    }
}

impl Format {
    pub(crate) fn is_table(self) -> bool {
        matches!(self, Self::Libsvm | Self::Csv)
    }
}

/// The form of a model's training data, which its input must share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub format: Format,
    /// The columns before the label; 0 for attributes.
    pub columns: usize,
    /// Whether only TABs separate columns, so that a word may hold spaces.
    pub tabs: bool,
    /// The columns of a CSV file.
    pub table: Option<TableLayout>,
}

impl Layout {
    pub fn of(format: Format) -> Self {
        Self { format, columns: 0, tabs: true, table: None }
    }
}

#[derive(Debug)]
enum Parser {
    Conll(ColumnParser),
    Crfsuite,
    Libsvm,
    Csv(TableParser),
}

/// An iterator over the sentences of an [`Input`]. It ends after the first error.
///
/// Every line belongs to some sentence, so that a file can be written back. Lines after the last
/// item may therefore make up a final sentence that [is empty](Sentence::is_empty).
#[derive(Debug)]
pub struct Reader {
    input: Input,
    parser: Parser,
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
        let parser = match format {
            Format::Conll => Parser::Conll(ColumnParser::for_training(&mut input)?),
            Format::Crfsuite => Parser::Crfsuite,
            Format::Libsvm => Parser::Libsvm,
            Format::Csv => Parser::Csv(TableParser::for_training(&mut input, None)?),
        };
        Ok(Self::new(input, parser))
    }

    /// Reads CSV whose label is in the column of this name, instead of the last.
    pub fn csv(mut input: Input, label_column: &str) -> Result<Self> {
        let parser = TableParser::for_training(&mut input, Some(label_column))?;
        Ok(Self::new(input, Parser::Csv(parser)))
    }

    /// Reads data for a model that was trained on `layout`.
    pub(crate) fn matching(mut input: Input, layout: &Layout, needs_labels: bool) -> Result<Self> {
        let parser = match (layout.format, &layout.table) {
            (_, Some(table)) => {
                Parser::Csv(TableParser::for_model(&mut input, table, needs_labels)?)
            }
            (Format::Conll, _) => Parser::Conll(ColumnParser::for_model(layout, needs_labels)),
            (Format::Libsvm, _) => Parser::Libsvm,
            _ => Parser::Crfsuite,
        };
        Ok(Self::new(input, parser))
    }

    fn new(input: Input, parser: Parser) -> Self {
        Self { input, parser, line: String::new(), is_done: false }
    }

    /// The format being read.
    pub fn format(&self) -> Format {
        match self.parser {
            Parser::Conll(_) => Format::Conll,
            Parser::Crfsuite => Format::Crfsuite,
            Parser::Libsvm => Format::Libsvm,
            Parser::Csv(_) => Format::Csv,
        }
    }

    /// The name of the input.
    pub fn name(&self) -> &str {
        self.input.name()
    }

    /// Complete once an item has been read.
    pub(crate) fn layout(&self) -> Layout {
        match &self.parser {
            Parser::Conll(columns) => columns.layout(),
            Parser::Csv(table) => {
                Layout { table: Some(table.layout.clone()), ..Layout::of(Format::Csv) }
            }
            _ => Layout::of(self.format()),
        }
    }

    fn read(&mut self) -> Result<Sentence> {
        let mut sentence = Sentence::new(self.format());
        while self.input.read_line(&mut self.line)? {
            let role = match &mut self.parser {
                Parser::Csv(table) => table.parse(&self.line, &mut sentence),
                _ if self.line.trim_ascii().is_empty() => Ok(Role::Blank),
                Parser::Conll(columns) => columns.parse(&self.line, &mut sentence),
                Parser::Crfsuite => crfsuite::parse(&self.line, &mut sentence),
                Parser::Libsvm => libsvm::parse(&self.line, &mut sentence),
            };
            let role = role.map_err(|cause| self.input.error(cause))?;
            sentence.lines.push(&self.line);
            sentence.roles.push(role);
            match role {
                Role::Item if sentence.len() == 1 => {
                    sentence.first_item_line = self.input.line_number();
                    if sentence.format.is_table() {
                        return Ok(sentence);
                    }
                }
                Role::Blank | Role::DocumentStart if !sentence.is_empty() => return Ok(sentence),
                _ => {}
            }
        }
        self.is_done = true;
        if let Parser::Csv(table) = &self.parser {
            table.finish().map_err(|cause| self.input.error(cause))?;
        }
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
