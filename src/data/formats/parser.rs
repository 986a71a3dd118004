//! Chooses the parser of a file's lines.

use super::columns::ColumnParser;
use super::conllu::ConlluParser;
use super::libsvm::SequenceParser;
use super::table::TableParser;
use super::{conllu, crfsuite, detect, libsvm};
use crate::data::layout::{CONLLU_COLUMNS, Places};
use crate::data::lines::Role;
use crate::data::{Extraction, Format, Input, Layout, ReadOptions, Sentence};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) enum Parser {
    Conll(ColumnParser),
    Conllu(ConlluParser),
    Crfsuite,
    Libsvm,
    SvmHmm(SequenceParser),
    Csv(TableParser),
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

impl Parser {
    pub fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let (word, label) = (options.word_column.as_deref(), options.label_column.as_deref());
        let is_name = |label: &str| label.parse::<usize>().is_err();
        let format = match options.format.map_or_else(|| detect::format(input), Ok)? {
            // TAB-separated words under a header look like CoNLL, but only CSV names its columns.
            Format::Conll if options.format.is_none() && label.is_some_and(is_name) => Format::Csv,
            Format::Libsvm if detect::has_qid(input)? => Format::SvmHmm,
            format => format,
        };
        let Extraction { template, vectors, gazetteer, .. } = &options.extraction;
        let for_columns = [
            (word.is_some(), "a word column"),
            (template.is_some(), "a template"),
            (vectors.is_some(), "a file of word vectors"),
            (gazetteer.is_some(), "a gazetteer"),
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
        Ok(match format {
            Format::Conll => Self::Conll(ColumnParser::for_training(
                input,
                place(word, &[])?,
                place(label, &[])?,
            )?),
            Format::Conllu => {
                let word = place(word, &CONLLU_COLUMNS)?.unwrap_or(conllu::FORM);
                let label = place(label, &CONLLU_COLUMNS)?.unwrap_or(conllu::UPOS);
                if word == label {
                    return Err(Error::Unsupported(
                        "the word and the label cannot be the same column".into(),
                    ));
                }
                Self::Conllu(ConlluParser { word, label, has_guess: false })
            }
            Format::Crfsuite => Self::Crfsuite,
            Format::Libsvm => Self::Libsvm,
            Format::SvmHmm => Self::SvmHmm(SequenceParser::default()),
            Format::Csv => Self::Csv(TableParser::for_training(input, label, options.label_cells)?),
        })
    }

    pub fn for_scoring(input: &mut Input, label: Option<&str>) -> Result<Self> {
        Ok(if detect::format(input)? == Format::Conllu {
            let label = place(label, &CONLLU_COLUMNS)?.unwrap_or(conllu::UPOS);
            Self::Conllu(ConlluParser { word: conllu::FORM, label, has_guess: true })
        } else if label.is_some() {
            return Err(Error::file(
                input.name(),
                "the truth is the last column but one: only CoNLL-U can name another",
            ));
        } else {
            Self::Conll(ColumnParser::for_scoring(input)?)
        })
    }

    pub fn for_model(input: &mut Input, layout: &Layout, needs_labels: bool) -> Result<Self> {
        Ok(match (layout.format, layout.places, &layout.table) {
            (_, _, Some(table)) => Self::Csv(TableParser::for_model(input, table, needs_labels)?),
            (Format::Conllu, Some(Places { word, label, .. }), _)
                if detect::starts_like_conllu(input)? =>
            {
                Self::Conllu(ConlluParser { word, label, has_guess: false })
            }
            // A model of CoNLL-U reads plain words too.
            (Format::Conllu, ..) => Self::Conll(ColumnParser::for_model(
                Places { total: 2, word: 0, label: 1 },
                true,
                needs_labels,
            )),
            (_, Some(places), _) => {
                Self::Conll(ColumnParser::for_model(places, layout.tabs, needs_labels))
            }
            (Format::Libsvm, ..) => Self::Libsvm,
            (Format::SvmHmm, ..) => Self::SvmHmm(SequenceParser::default()),
            _ => Self::Crfsuite,
        })
    }

    pub fn format(&self) -> Format {
        match self {
            Self::Conll(_) => Format::Conll,
            Self::Conllu(_) => Format::Conllu,
            Self::Crfsuite => Format::Crfsuite,
            Self::Libsvm => Format::Libsvm,
            Self::SvmHmm(_) => Format::SvmHmm,
            Self::Csv(_) => Format::Csv,
        }
    }

    pub fn layout(&self) -> Layout {
        let plain = Layout::of(self.format());
        match self {
            Self::Conll(columns) => columns.layout(),
            &Self::Conllu(ConlluParser { word, label, .. }) => Layout {
                places: Some(Places { total: CONLLU_COLUMNS.len(), word, label }),
                ..plain
            },
            Self::Csv(table) => Layout { table: Some(table.layout.clone()), ..plain },
            _ => plain,
        }
    }

    /// Adds a line to `sentence`.
    pub fn parse(&mut self, line: &str, sentence: &mut Sentence) -> Result<Role, String> {
        match self {
            Self::Csv(table) => table.parse(line, sentence),
            Self::SvmHmm(sequences) => sequences.parse(line, sentence),
            _ if line.trim_ascii().is_empty() => Ok(Role::Blank),
            Self::Conll(columns) => columns.parse(line, sentence),
            Self::Conllu(words) => words.parse(line, sentence),
            Self::Crfsuite => crfsuite::parse(line, sentence),
            Self::Libsvm => libsvm::parse(line, sentence),
        }
    }

    /// Whether `line` begins a new sentence, with no blank line before it.
    pub fn starts_another(&self, line: &str) -> bool {
        matches!(self, Self::SvmHmm(sequences) if sequences.starts_another(line))
    }

    /// Fails if the file may not end here.
    pub fn finish(&self) -> Result<(), String> {
        if let Self::Csv(table) = self { table.finish() } else { Ok(()) }
    }
}
