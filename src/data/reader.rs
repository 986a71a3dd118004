//! Cuts a file into sentences.

use std::sync::Arc;

use super::columns::ColumnParser;
use super::conllu::{self, ConlluParser};
use super::extraction::Extraction;
use super::libsvm::{self, SequenceParser};
use super::sentence::Role;
use super::table::TableParser;
use super::{Format, Input, Layout, Places, ReadOptions, Sentence, crfsuite, detect};
use crate::{Error, Result};

/// This many lines without an item make a sentence of their own, so that they need not all be held.
const MAX_IDLE_LINES: usize = 1 << 12;

#[derive(Debug)]
enum Parser {
    Conll(ColumnParser),
    Conllu(ConlluParser),
    Crfsuite,
    Libsvm,
    SvmHmm(SequenceParser),
    Csv(TableParser),
}

/// An iterator over the sentences of an [`Input`]. It ends after the first error.
///
/// Every line belongs to some sentence, so that a file can be written back. Lines after the last
/// item, or very many between two, may therefore make up a sentence that [is empty](Sentence::is_empty).
#[derive(Debug)]
pub struct Reader {
    input: Input,
    parser: Parser,
    extraction: Arc<Extraction>,
    line: String,
    is_done: bool,
}

/// A column's place, from 0.
fn place(column: Option<&str>, names: &[&str]) -> Result<Option<usize>> {
    let find = |column: &str| {
        let numbered = column.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let numbered = numbered.filter(|&place| names.is_empty() || place < names.len());
        numbered.or(names.iter().position(|name| name.eq_ignore_ascii_case(column))).ok_or_else(
            || {
                let named = if names.is_empty() {
                    String::new()
                } else {
                    format!(", or one of {}", names.join(", "))
                };
                Error::Unsupported(format!(
                    "there is no column `{column}`: give its number, from 1{named}"
                ))
            },
        )
    };
    column.map(find).transpose()
}

impl Reader {
    /// Reads labelled data. Without a `format`, it is told from the first lines.
    pub fn labelled(input: Input, format: Option<Format>) -> Result<Self> {
        Self::with_options(input, &ReadOptions { format, ..ReadOptions::new() })
    }

    /// Reads labelled data. Fails on an option that the format has no use for.
    pub fn with_options(mut input: Input, options: &ReadOptions) -> Result<Self> {
        let (word, label) = (options.word_column.as_deref(), options.label_column.as_deref());
        let is_name = |label: &str| label.parse::<usize>().is_err();
        let format = match options.format.map_or_else(|| detect::format(&mut input), Ok)? {
            // TAB-separated words under a header look like CoNLL, but only CSV names its columns.
            Format::Conll if options.format.is_none() && label.is_some_and(is_name) => Format::Csv,
            Format::Libsvm if detect::has_qid(&mut input)? => Format::SvmHmm,
            format => format,
        };
        let Extraction { template, vectors } = &options.extraction;
        let for_columns = [
            (word.is_some(), "a word column"),
            (template.is_some(), "a template"),
            (vectors.is_some(), "a file of word vectors"),
        ];
        let others = [(label.is_some() && format != Format::Csv, "a label column")];
        if let Some((_, what)) =
            for_columns.iter().chain(&others).find(|(is_set, _)| *is_set && !format.has_columns())
        {
            return Err(Error::file(
                input.name(),
                format!("{what} does not apply to the {format} format"),
            ));
        }
        let parser = match format {
            Format::Conll => Parser::Conll(ColumnParser::for_training(
                &mut input,
                place(word, &[])?,
                place(label, &[])?,
            )?),
            Format::Conllu => {
                let word = place(word, &conllu::COLUMNS)?.unwrap_or(conllu::FORM);
                let label = place(label, &conllu::COLUMNS)?.unwrap_or(conllu::UPOS);
                if word == label {
                    return Err(Error::Unsupported(
                        "the word and the label cannot be the same column".into(),
                    ));
                }
                Parser::Conllu(ConlluParser { word, label, has_guess: false })
            }
            Format::Crfsuite => Parser::Crfsuite,
            Format::Libsvm => Parser::Libsvm,
            Format::SvmHmm => Parser::SvmHmm(SequenceParser::default()),
            Format::Csv => Parser::Csv(TableParser::for_training(&mut input, label)?),
        };
        Ok(Self::new(input, parser, Arc::new(options.extraction.clone())))
    }

    /// Reads tagged output, with the guess as each token's word.
    pub(super) fn scored(mut input: Input, label: Option<&str>) -> Result<Self> {
        let parser = if detect::format(&mut input)? == Format::Conllu {
            let label = place(label, &conllu::COLUMNS)?.unwrap_or(conllu::UPOS);
            Parser::Conllu(ConlluParser { word: conllu::FORM, label, has_guess: true })
        } else if label.is_some() {
            return Err(Error::file(
                input.name(),
                "the truth is the last column but one: only CoNLL-U can name another",
            ));
        } else {
            Parser::Conll(ColumnParser::for_scoring(&mut input)?)
        };
        Ok(Self::new(input, parser, Arc::default()))
    }

    /// Reads data for a model that was trained on `layout`.
    pub(crate) fn matching(
        mut input: Input,
        layout: &Layout,
        extraction: &Arc<Extraction>,
        needs_labels: bool,
    ) -> Result<Self> {
        layout
            .check_arrays(input.array_width())
            .map_err(|cause| Error::file(input.name(), cause))?;
        let parser = match (layout.format, layout.places, &layout.table) {
            (_, _, Some(table)) => {
                Parser::Csv(TableParser::for_model(&mut input, table, needs_labels)?)
            }
            (Format::Conllu, Some(Places { word, label, .. }), _)
                if detect::starts_like_conllu(&mut input)? =>
            {
                Parser::Conllu(ConlluParser { word, label, has_guess: false })
            }
            // A model of CoNLL-U reads plain words too.
            (Format::Conllu, ..) => Parser::Conll(ColumnParser::for_model(
                Places { total: 2, word: 0, label: 1 },
                true,
                needs_labels,
            )),
            (_, Some(places), _) => {
                Parser::Conll(ColumnParser::for_model(places, layout.tabs, needs_labels))
            }
            (Format::Libsvm, ..) => Parser::Libsvm,
            (Format::SvmHmm, ..) => Parser::SvmHmm(SequenceParser::default()),
            _ => Parser::Crfsuite,
        };
        Ok(Self::new(input, parser, Arc::clone(extraction)))
    }

    fn new(input: Input, parser: Parser, extraction: Arc<Extraction>) -> Self {
        Self { input, parser, extraction, line: String::new(), is_done: false }
    }

    /// The format being read.
    pub fn format(&self) -> Format {
        match self.parser {
            Parser::Conll(_) => Format::Conll,
            Parser::Conllu(_) => Format::Conllu,
            Parser::Crfsuite => Format::Crfsuite,
            Parser::Libsvm => Format::Libsvm,
            Parser::SvmHmm(_) => Format::SvmHmm,
            Parser::Csv(_) => Format::Csv,
        }
    }

    /// The name of the input.
    pub fn name(&self) -> &str {
        self.input.name()
    }

    pub(crate) fn extraction(&self) -> &Arc<Extraction> {
        &self.extraction
    }

    /// Complete once an item has been read.
    pub(crate) fn layout(&self) -> Layout {
        let plain = Layout::of(self.format());
        let layout = match &self.parser {
            Parser::Conll(columns) => columns.layout(),
            &Parser::Conllu(ConlluParser { word, label, .. }) => Layout {
                places: Some(Places { total: conllu::COLUMNS.len(), word, label }),
                ..plain
            },
            Parser::Csv(table) => Layout { table: Some(table.layout.clone()), ..plain },
            _ => plain,
        };
        Layout { array_width: self.input.array_width(), ..layout }
    }

    fn parse_line(&mut self, sentence: &mut Sentence) -> Result<Role, String> {
        match &mut self.parser {
            Parser::Csv(table) => table.parse(&self.line, sentence),
            Parser::SvmHmm(sequences) => sequences.parse(&self.line, sentence),
            _ if self.line.trim_ascii().is_empty() => Ok(Role::Blank),
            Parser::Conll(columns) => columns.parse(&self.line, sentence),
            Parser::Conllu(words) => words.parse(&self.line, sentence),
            Parser::Crfsuite => crfsuite::parse(&self.line, sentence),
            Parser::Libsvm => libsvm::parse(&self.line, sentence),
        }
    }

    fn read(&mut self) -> Result<Sentence> {
        let mut sentence = Sentence {
            extraction: Some(Arc::clone(&self.extraction)),
            ..Sentence::new(self.format())
        };
        while self.input.read_line(&mut self.line)? {
            if matches!(&self.parser, Parser::SvmHmm(sequences) if !sentence.is_empty() && sequences.starts_another(&self.line))
            {
                self.input.unread(std::mem::take(&mut self.line));
                return Ok(sentence);
            }
            let role = self.parse_line(&mut sentence).map_err(|cause| self.input.error(cause))?;
            if sentence.roles.is_empty() {
                sentence.first_line = self.input.line_number();
            }
            sentence.lines.push(&self.line);
            sentence.roles.push(role);
            if role == Role::Item {
                self.input
                    .arrays
                    .as_mut()
                    .map_or(Ok(()), |arrays| arrays.read_row(&mut sentence.arrays))?;
            }
            let is_idle = sentence.is_empty()
                && sentence.weight == 1.0
                && sentence.roles.len() >= MAX_IDLE_LINES;
            let ends = match role {
                Role::Item => sentence.format.is_table(),
                Role::Blank | Role::DocumentStart => !sentence.is_empty(),
                _ => false,
            };
            if ends || is_idle {
                return Ok(sentence);
            }
        }
        self.is_done = true;
        if let Parser::Csv(table) = &self.parser {
            table.finish().map_err(|cause| self.input.error(cause))?;
        }
        self.input.arrays.as_ref().map_or(Ok(()), |arrays| arrays.finish())?;
        Ok(sentence)
    }

    fn read_checked(&mut self) -> Result<Sentence> {
        let sentence = self.read()?;
        match &self.extraction.template {
            Some(template) if !sentence.is_empty() => {
                template.check_columns(sentence.num_columns()).map(|()| sentence)
            }
            _ => Ok(sentence),
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Sentence>;

    fn next(&mut self) -> Option<Result<Sentence>> {
        if self.is_done {
            return None;
        }
        match self.read_checked() {
            Ok(sentence) if sentence.roles.is_empty() => None,
            result => {
                self.is_done |= result.is_err();
                Some(result)
            }
        }
    }
}
