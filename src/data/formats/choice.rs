//! Chooses the parser of a file's lines.

use super::columns::ColumnParser;
use super::conllu::ConlluParser;
use super::crfsuite::CrfsuiteParser;
use super::fasttext::TextParser;
use super::jsonl::JsonParser;
use super::libsvm::{RowParser, SequenceParser};
use super::parser::{Parser, SAMPLE_LINES, Wanted, is_blank};
use super::table::TableParser;
use super::tagged::{RawParser, TaggedParser};
use super::{conllu, detect, jsonl};
use crate::data::{Extraction, Format, Input, Layout, ReadOptions};
use crate::{Error, Result};

fn format(input: &mut Input, options: &ReadOptions) -> Result<Format> {
    let is_name = |label: &String| label.parse::<usize>().is_err();
    let format = match options.format {
        Some(format) => format,
        None if options.is_for_table() => Format::Csv,
        None => match detect::format(&Vec::from_iter(input.peek(SAMPLE_LINES)?)) {
            // TAB-separated words under a header look like CoNLL, but only CSV names its columns.
            Format::Conll if options.label_column.as_ref().is_some_and(is_name) => Format::Csv,
            format => format,
        },
    };
    let has_qid = format == Format::Libsvm && detect::has_qid(input.peek(SAMPLE_LINES)?);
    Ok(if has_qid { Format::SvmHmm } else { format })
}

pub(super) fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Box<dyn Parser>> {
    if options.format.is_none_or(|format| format == Format::Jsonl) {
        input.split_json_list()?;
    }
    let format = format(input, options)?;
    let parser: Box<dyn Parser> = match format {
        Format::Conll => Box::new(ColumnParser::for_training(input, options)?),
        Format::Conllu => Box::new(ConlluParser::for_training(input, options)?),
        Format::Csv => Box::new(TableParser::for_training(input, options)?),
        Format::Jsonl => Box::new(JsonParser::for_training(input, options)?),
        Format::Tagged => Box::new(TaggedParser::for_training()),
        _ => of_fixed_format(format, true, input),
    };
    let Extraction { template, vectors, gazetteer, .. } = &options.extraction;
    let has_words = parser.layout().has_columns();
    let names_columns =
        matches!(format, Format::Conll | Format::Conllu | Format::Csv | Format::Jsonl);
    let misplaced = [
        (
            options.word_column.is_some()
                && !(names_columns && has_words || format == Format::Jsonl),
            "a word column",
        ),
        (template.is_some() && !has_words, "a template"),
        (vectors.is_some() && !has_words, "a file of word vectors"),
        (gazetteer.is_some() && !has_words, "a gazetteer"),
        (options.label_column.is_some() && !names_columns, "a label column"),
        (options.is_for_table() && format != Format::Csv, "an option for tables"),
        (!options.label_names.is_empty() && format != Format::Jsonl, "a list of label names"),
        (
            (options.offsets.is_some() || options.empty_records.is_some())
                && format != Format::Jsonl,
            "an option for JSON records",
        ),
    ];
    match misplaced.iter().find(|(is_misplaced, _)| *is_misplaced) {
        Some((_, what)) => {
            Err(Error::file(input.name(), format!("{what} does not apply to the {format} format")))
        }
        None => Ok(parser),
    }
}

/// For a format that leaves nothing to decide.
pub(super) fn of_fixed_format(
    format: Format,
    needs_labels: bool,
    input: &Input,
) -> Box<dyn Parser> {
    match format {
        Format::Libsvm => Box::new(RowParser::default()),
        Format::SvmHmm => Box::new(SequenceParser::new(input.is_live)),
        Format::Fasttext => Box::new(TextParser { needs_labels }),
        _ => Box::new(CrfsuiteParser),
    }
}

pub(super) fn for_model(input: &mut Input, wanted: Wanted) -> Result<Box<dyn Parser>> {
    let Wanted { layout, needs_labels, .. } = wanted;
    if wanted.is_raw {
        return Ok(Box::new(RawParser::new(layout)?));
    }
    let reads_words = layout.num_inputs() == 1;
    let mut first = None;
    if reads_words || layout.format == Format::Jsonl {
        input.split_json_list()?;
        first = input.peek_for(SAMPLE_LINES, |line| !is_blank(line))?.map(str::to_owned);
    }
    let is_json = match &first {
        Some(first) if reads_words => jsonl::is_record(first),
        _ => layout.format == Format::Jsonl,
    };
    let words = Layout::of_words(Format::Conll);
    Ok(match (layout.format, &layout.table) {
        _ if is_json => Box::new(JsonParser::for_model(input, wanted)?),
        (_, Some(table)) => Box::new(TableParser::for_model(input, table, needs_labels)?),
        (Format::Conll, _) => Box::new(ColumnParser::for_model(wanted)),
        (Format::Conllu, _) if first.as_deref().is_none_or(conllu::may_start) => {
            Box::new(ConlluParser::for_model(layout))
        }
        (Format::Tagged, _) => Box::new(TaggedParser::for_model(wanted)),
        // These read plain words too.
        (Format::Conllu | Format::Jsonl, _) => {
            Box::new(ColumnParser::for_model(Wanted { layout: &words, ..wanted }))
        }
        (format, _) => of_fixed_format(format, needs_labels, input),
    })
}
