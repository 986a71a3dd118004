//! Makes the parser for the layout that was decided on, or that a model knows.

use super::columns::ColumnParser;
use super::conllu::ConlluParser;
use super::crfsuite::CrfsuiteParser;
use super::fasttext::TextParser;
use super::jsonl::JsonParser;
use super::libsvm::{RowParser, SequenceParser};
use super::parser::{InputSpec, Parser, SAMPLE_LINES, is_blank};
use super::table::{TableParser, TablePurpose};
use super::tagged::{RawParser, TaggedParser};
use super::{conllu, decision, jsonl, libsvm};
use crate::data::{Extraction, Format, Input, Layout, ReadOptions};
use crate::{Error, Result};

/// The format that is given, or that the first lines show. `None` for a table or columns of tokens,
/// which take all lines to tell apart.
fn format(input: &mut Input, options: &ReadOptions) -> Result<Option<Format>> {
    let (name, lines) = (input.name().to_owned(), Vec::from_iter(input.peek(SAMPLE_LINES)?));
    let first = lines.iter().find(|line| !is_blank(line) && !line.starts_with('%'));
    if first.is_some_and(|line| line.trim_ascii().to_ascii_lowercase().starts_with("@relation")) {
        let cause = "this is Weka's ARFF, which is not read: save it as CSV with a header";
        return Err(Error::file(name, cause));
    }
    let marked = || decision::marked(&lines).filter(|_| !options.is_for_table());
    Ok(match options.format.or_else(marked) {
        Some(Format::Libsvm) if libsvm::has_qid(lines.into_iter()) => Some(Format::SvmHmm),
        format => format,
    })
}

/// The parser for a table or for columns of tokens. Their layout is decided from all lines.
fn of_columns(input: &mut Input, options: &ReadOptions) -> Result<Box<dyn Parser>> {
    let (name, mut notes) = (input.name().to_owned(), input.notes.clone());
    let (lines, in_file) = (input.hold()?, |cause| Error::file(&name, cause));
    let (format, mut profile) = decision::of_columns(&lines, options);
    // Uneven columns may be another format whose marker, such as `__label__`, the first lines
    // lacked.
    let is_undecided = format == Format::Conll && !profile.is_even() && options.format.is_none();
    let parser: Box<dyn Parser> = match is_undecided.then(|| decision::marked(&lines)).flatten() {
        Some(late @ (Format::Libsvm | Format::Fasttext)) => of_fixed_format(late, true, input),
        _ if format == Format::Csv => {
            let profile = decision::decide_table_header(profile, &lines, options, &mut notes)
                .map_err(in_file)?;
            let layout = decision::table_layout(&profile, options, &mut notes).map_err(in_file)?;
            Box::new(
                TableParser::new(&profile, layout, TablePurpose::Training, true)
                    .map_err(in_file)?,
            )
        }
        _ => {
            profile
                .set_header(decision::has_token_header(&profile), notes.caller)
                .map_err(in_file)?;
            let places = decision::token_places(&profile, options, &mut notes).map_err(in_file)?;
            let mut parser = ColumnParser::new(&profile, places, &name)?;
            parser.has_comments |= options.earlier.iter().any(|layout| layout.extras.has_comments);
            Box::new(parser)
        }
    };
    input.notes = notes;
    Ok(parser)
}

pub(super) fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Box<dyn Parser>> {
    if options.format.is_none_or(|format| format == Format::Jsonl) {
        input.split_json_list()?;
    }
    let parser: Box<dyn Parser> = match format(input, options)? {
        None | Some(Format::Conll | Format::Csv) => of_columns(input, options)?,
        Some(Format::Conllu) => Box::new(ConlluParser::for_training(input, options)?),
        Some(Format::Jsonl) => Box::new(JsonParser::for_training(input, options)?),
        Some(Format::Tagged) => Box::new(TaggedParser::for_training()),
        Some(format) => of_fixed_format(format, true, input),
    };
    let format = parser.layout().format;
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

/// The parser for a format that has no layout to detect.
pub(super) fn of_fixed_format(
    format: Format,
    needs_labels: bool,
    input: &Input,
) -> Box<dyn Parser> {
    match format {
        Format::Libsvm => Box::new(RowParser::new(false)),
        Format::SvmHmm => Box::new(SequenceParser::new(input.is_live)),
        Format::Fasttext => Box::new(TextParser { needs_labels }),
        _ => Box::new(CrfsuiteParser),
    }
}

pub(super) fn for_model(input: &mut Input, wanted: InputSpec) -> Result<Box<dyn Parser>> {
    let InputSpec { layout, needs_labels, .. } = wanted;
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
            Box::new(ConlluParser::for_model(layout, needs_labels))
        }
        (Format::Tagged, _) => Box::new(TaggedParser::for_model(wanted)),
        (Format::Libsvm, _) => Box::new(RowParser::new(needs_labels && !wanted.has_sets)),
        // A model trained on these formats also reads one word on each line.
        (Format::Conllu | Format::Jsonl, _) => {
            Box::new(ColumnParser::for_model(InputSpec { layout: &words, ..wanted }))
        }
        (format, _) => of_fixed_format(format, needs_labels, input),
    })
}
