//! Tells the format of a file from its first lines.

use std::collections::{HashMap, HashSet};

use super::parser::{is_blank, is_most, mostly};
use super::{columns, conllu, crfsuite, fasttext, jsonl, libsvm, table, tagged};
use crate::data::text::cells::{Splitter, common_width};
use crate::data::text::numbers::{looks_numeric, number};
use crate::data::{Format, TagCounts, is_in_chunk};

/// A title or an empty row may cut this many rows of a table into this many runs.
const MANY_ROWS: usize = 30;
const FEW_RUNS: usize = 3;

pub(super) fn format(all_lines: &[&str]) -> Format {
    let filled = || all_lines.iter().copied().filter(|line| !is_blank(line));
    if filled().next().is_some_and(jsonl::is_record) || mostly(filled(), jsonl::is_record) {
        return Format::Jsonl;
    }
    if mostly(filled(), fasttext::has_label) {
        return Format::Fasttext;
    }
    if conllu::fits(all_lines) {
        return Format::Conllu;
    }
    let runs =
        all_lines.split(|line| !columns::is_token(line)).filter(|run| !run.is_empty()).count();
    let has_breaks = runs > 1;
    let lines = Vec::from_iter(all_lines.iter().copied().filter(|line| columns::is_token(line)));
    // Comments have any number of columns, which would look like a list of attributes.
    let tokens = columns::without_comments(all_lines);
    let rows = Vec::from_iter(
        tokens
            .iter()
            .map(|line| Vec::from_iter(line.split('\t').filter(|field| !field.is_empty()))),
    );
    let is_unbroken = !has_breaks || runs <= FEW_RUNS && lines.len() >= MANY_ROWS;
    let is_crfsuite = lines.iter().any(|line| line.starts_with(crfsuite::WEIGHT_PREFIX));
    let (is_named, is_ragged) = attribute_signs(&rows);
    // Numbered attributes between TABs fit both formats, but only sequences have breaks.
    match is_libsvm(&lines) {
        _ if is_crfsuite => Format::Crfsuite,
        true if !((is_named || is_ragged) && has_breaks) => Format::Libsvm,
        _ if is_named => Format::Crfsuite,
        _ if tagged::fits(&lines) => Format::Tagged,
        _ if is_unbroken && is_unbroken_table(&lines) => Format::Csv,
        _ if is_ragged => Format::Crfsuite,
        _ if is_csv(all_lines, has_breaks)
            && (tokens.len() == lines.len() || is_csv(&tokens, has_breaks)) =>
        {
            Format::Csv
        }
        _ => Format::Conll,
    }
}

/// Whether LIBSVM lines are grouped into sequences.
pub(super) fn has_qid<'a>(mut lines: impl Iterator<Item = &'a str>) -> bool {
    lines.any(|line| libsvm::qid(line).is_some())
}

fn is_csv(lines: &[&str], has_breaks: bool) -> bool {
    let Some(splitter) = Splitter::guess(lines) else { return false };
    let mut rows = splitter.rows(lines);
    let Some((width, _)) = common_width(&rows).filter(|&(_, count)| is_most(count, rows.len()))
    else {
        return false;
    };
    rows.retain(|row| row.len() == width);
    let numbers = |place: usize| rows.iter().filter(|row| looks_numeric(&row[place])).count();
    let numeric: Vec<usize> =
        (0..width).filter(|&place| 2 * numbers(place) >= rows.len()).collect();
    if splitter.delimiter != b'\t' {
        // Words in columns hardly hold a delimiter, unless there are spaces between the columns.
        let is_spaced = mostly(lines.iter().filter(|line| !is_blank(line)), |line| {
            line.trim_ascii().contains([' ', '\t'])
        });
        return !has_breaks || !numeric.is_empty() || !is_spaced;
    }
    // TABs separate CoNLL's columns too, but those have no header over their numbers.
    let has_header = numeric.iter().all(|&place| !looks_numeric(&rows[0][place]));
    has_header && if has_breaks { is_most(numeric.len(), width) } else { !numeric.is_empty() }
}

/// Whether TAB-separated lines without a break are rows, and not one long sequence.
fn is_unbroken_table(lines: &[&str]) -> bool {
    let mut rows = Splitter::quoting(b'\t', false).rows(lines);
    let common =
        common_width(&rows).filter(|&(width, count)| width > 1 && is_most(count, rows.len()));
    let Some((width, _)) = common else { return false };
    rows.retain(|row| row.len() == width);
    let [first, rest @ ..] = &rows[..] else { return false };
    let column = |place: usize| rest.iter().map(move |row| row[place].as_str());
    let has_names = first.iter().all(|name| is_in_chunk(name).is_none())
        && (0..width).all(|place| column(place).all(|cell| cell != first[place]));
    if (0..width).any(|place| TagCounts::of(column(place)).are_clearly_tags()) {
        return has_names && width > 2;
    }
    let mut classes = HashMap::new();
    column(width - 1).for_each(|class| *classes.entry(class).or_insert(0) += 1);
    let has_header = has_names && classes.values().all(|&count| count > 1);
    let has_texts = (0..width).any(|place| table::are_texts(column(place)));
    let measurements = (0..width - 1)
        .filter(|&place| mostly(column(place), looks_numeric) && !table::counts_up(column(place)));
    let has_stray_quotes = table::has_stray_quotes(lines, b'\t');
    !rest.is_empty()
        && (has_header
            || has_texts
            || is_most(measurements.count(), width - 1)
            || has_stray_quotes && table::counts_up(column(0)))
}

fn is_libsvm(lines: &[&str]) -> bool {
    let is_pair = |field: &str| {
        field
            .split_once(':')
            .is_some_and(|(index, value)| index.parse::<u64>().is_ok() && number(value).is_some())
    };
    let rows =
        lines.iter().skip(usize::from(lines.first().is_some_and(|line| libsvm::is_header(line))));
    let rows = rows.map(|line| libsvm::content(line)).filter(|row| !is_blank(row));
    mostly(rows, |row| row.split_ascii_whitespace().next_back().is_some_and(is_pair))
}

/// Whether the fields after a label look like attributes: by their names, or else by their varying number.
fn attribute_signs(rows: &[Vec<&str>]) -> (bool, bool) {
    if !mostly(rows, |row| row.len() > 1) {
        return (false, false);
    }
    // A few odd rows are mistakes in a file of columns. Many mean that there are no columns.
    let changes = rows.windows(2).filter(|pair| pair[0].len() != pair[1].len()).count();
    let is_ragged = changes > 2 && changes > rows.len() / 20;
    let distinct = |field: fn(&Vec<&str>) -> usize| {
        rows.iter().map(|row| row[field(row)]).collect::<HashSet<_>>().len()
    };
    let (first, last) = (distinct(|_| 0), distinct(|row| row.len() - 1));

    let is_attribute = |field: &&str| {
        field.find('=').is_some_and(|position| position > 0)
            || field.contains("\\:")
            || field.rsplit_once(':').is_some_and(|(_, value)| number(value).is_some())
    };
    // Labels repeat more than words do, so the end with fewer values is the label.
    if mostly(rows.iter().flat_map(|row| &row[1..]), is_attribute) {
        (is_ragged || first <= 2 * last || first * 8 < rows.len(), false)
    } else {
        (false, is_ragged && first * 4 < rows.len())
    }
}
