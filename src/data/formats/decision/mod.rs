//! Detects a file's format, and the layout of its columns.

mod header;
mod roles;
mod target;

use super::parser::{head, is_blank, is_most, mostly};
use super::profile::{MANY, Profile, Values};
use super::{conllu, crfsuite, fasttext, fields, jsonl, libsvm, tagged};
use crate::data::text::numbers::looks_numeric;
use crate::data::{Format, ReadOptions};
pub(super) use header::{decide_table_header, has_token_header};
pub(super) use roles::{group, table_layout, token_places};
pub(super) use target::target;

/// A table of at least `MANY_ROWS` rows may be split by empty rows into `FEW_RUNS` blocks. With
/// more blocks or fewer rows, the blocks are taken for sentences.
const MANY_ROWS: usize = 30;
const FEW_RUNS: usize = 3;

fn has_quotes(options: &ReadOptions) -> bool {
    !(options.has_no_quotes
        || options.earlier_table().is_some_and(|table| table.extras.has_no_quotes))
}

pub(super) fn format(lines: &[&str]) -> Format {
    marked(lines).unwrap_or_else(|| of_columns(lines, &ReadOptions::new()).0)
}

/// Detects the formats that can be told line by line. The first lines suffice, since the parser
/// checks the rest.
pub(super) fn marked(all_lines: &[&str]) -> Option<Format> {
    let filled = || all_lines.iter().copied().filter(|line| !is_blank(line));
    if filled().next().is_some_and(jsonl::is_record) || mostly(filled(), jsonl::is_record) {
        return Some(Format::Jsonl);
    }
    if mostly(filled(), fasttext::has_label) {
        return Some(Format::Fasttext);
    }
    if conllu::fits(all_lines) {
        return Some(Format::Conllu);
    }
    let has_breaks = fields::blocks(all_lines).count() > 1;
    let is_tabbed_table = || {
        let table = Profile::of_table(all_lines, true, true);
        table.delimiter == b'\t' && is_table(&table, &Profile::of_tokens(all_lines))
    };
    let lines = Vec::from_iter(filled().filter(|line| fields::is_token(line)));
    let (is_named, is_ragged) = crfsuite::signs(all_lines);
    // Numbered attributes between TABs fit both formats, but only sequences have breaks.
    match libsvm::fits(&lines) {
        _ if lines.iter().any(|line| line.starts_with(crfsuite::WEIGHT_PREFIX)) => {
            Some(Format::Crfsuite)
        }
        true if !((is_named || is_ragged) && has_breaks) => Some(Format::Libsvm),
        _ if is_named || is_ragged && !is_tabbed_table() => Some(Format::Crfsuite),
        _ => tagged::fits(&lines).then_some(Format::Tagged),
    }
}

/// Decides whether the lines are a table or columns of tokens, unless the options say so. Returns
/// that format, and the profile of the lines in it.
pub(super) fn of_columns(lines: &[&str], options: &ReadOptions) -> (Format, Profile) {
    let table = |lines| Profile::of_table(lines, has_quotes(options), true);
    match options.format {
        Some(Format::Conll) => return (Format::Conll, Profile::of_tokens(lines)),
        None if !options.is_for_table() => {}
        _ => return (Format::Csv, table(lines)),
    }
    let first_tokens = Profile::of_tokens(head(lines));
    let is_name = |label: &String| label.parse::<usize>().is_err();
    if options.label_column.as_ref().is_some_and(is_name)
        && (first_tokens.delimiter == b'\t' || !has_token_header(&first_tokens))
    {
        return (Format::Csv, table(lines));
    }
    // The first lines only say which reading is tried first.
    let tokens = (!is_table(&table(head(lines)), &first_tokens)).then(|| Profile::of_tokens(lines));
    let explains =
        |profile: &Profile| profile.is_even() && profile.has_breaks() && profile.runs > FEW_RUNS;
    if !tokens.as_ref().is_some_and(explains) {
        let table = table(lines);
        if is_table(&table, tokens.as_ref().unwrap_or(&first_tokens)) {
            return (Format::Csv, table);
        }
    }
    (Format::Conll, tokens.unwrap_or_else(|| Profile::of_tokens(lines)))
}

/// Whether the `table` is the better reading of lines that are also read as `tokens`.
fn is_table(table: &Profile, tokens: &Profile) -> bool {
    let Profile { columns, names, width, rows, .. } = table;
    if *width < 2 || !is_most(rows - table.misfits, rows + table.titles) {
        return false;
    }
    let numeric = Vec::from_iter((0..*width).filter(|&place| columns[place].are_mostly_numeric()));
    if table.delimiter != b'\t' {
        // Commas and semicolons are rare among tokens. So it is a table, unless it also reads well
        // as sentences in space-separated columns.
        let are_tokens = tokens.width > 1 && 10 * tokens.misfits <= tokens.rows;
        return !(are_tokens && table.has_breaks() && numeric.is_empty());
    }
    // TABs separate the columns of tokens too, but those have few numbers, and no ids of sentences.
    let is_over_numbers = !numeric.is_empty()
        && numeric.iter().all(|&place| !names.get(place).is_some_and(|name| looks_numeric(name)));
    let has_names = header::are_names(table);
    if is_over_numbers && is_most(numeric.len(), *width) {
        return true;
    }
    if let Some(label) = columns.iter().position(Values::are_tags) {
        let others = Vec::from_iter((0..names.len()).filter(|&place| place != label));
        let has_ids = group(table, &others, label).is_some_and(|name| !name.is_empty());
        return has_names && (has_ids || table.is_even() && !tokens.is_even());
    }
    if table.has_breaks() && (table.runs > FEW_RUNS || *rows < MANY_ROWS) {
        return false;
    }
    let classes = &columns[width - 1];
    let rare = classes.iter().filter(|&(_, count)| count == 1).count();
    let measured =
        numeric.iter().filter(|&&place| place + 1 < *width && !columns[place].counts_up());
    *rows > 1
        && (is_over_numbers
            || has_names && MANY * rare <= classes.filled
            || columns.iter().any(Values::are_texts)
            || is_most(measured.count(), width - 1)
            || !table.has_quotes && columns[0].counts_up())
}
