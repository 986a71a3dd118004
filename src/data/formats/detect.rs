//! Tells the format of a file from its first lines.

use std::collections::HashSet;

use super::{columns, crfsuite, libsvm};
use crate::Result;
use crate::data::text::cells::{Splitter, common_width};
use crate::data::text::numbers::{looks_numeric, number};
use crate::data::{Format, Input};

pub(super) const SAMPLE_LINES: usize = 500;

pub(super) fn format(input: &mut Input) -> Result<Format> {
    let all_lines: Vec<&str> = input.peek(SAMPLE_LINES)?.collect();
    let lines: Vec<&str> =
        all_lines.iter().copied().filter(|line| columns::is_token(line)).collect();
    let has_breaks =
        all_lines.split(|line| !columns::is_token(line)).filter(|run| !run.is_empty()).count() > 1;
    let rows: Vec<Vec<&str>> = lines
        .iter()
        .map(|line| line.split('\t').filter(|field| !field.is_empty()).collect())
        .collect();
    if is_conllu(&rows) {
        return Ok(Format::Conllu);
    }
    let is_crfsuite = lines.iter().any(|line| line.starts_with(crfsuite::WEIGHT_PREFIX));
    // Numbered attributes between TABs fit both formats, but only sequences have breaks.
    Ok(match (is_libsvm(&lines), has_attributes(&rows)) {
        _ if is_crfsuite => Format::Crfsuite,
        (true, has_attributes) if !(has_attributes && has_breaks) => Format::Libsvm,
        (_, true) => Format::Crfsuite,
        _ if is_csv(&all_lines, has_breaks) => Format::Csv,
        _ => Format::Conll,
    })
}

/// Whether LIBSVM lines are grouped into sequences.
pub(super) fn has_qid(input: &mut Input) -> Result<bool> {
    Ok(input.peek(SAMPLE_LINES)?.any(|line| libsvm::qid(line).is_some()))
}

/// Whether the first line that holds anything is a comment or a word of CoNLL-U. It reads no
/// further, since the rest may not have been written yet.
pub(super) fn starts_like_conllu(input: &mut Input) -> Result<bool> {
    for count in 1..=SAMPLE_LINES {
        if let Some(line) = input.peek(count)?.find(|line| !line.trim_ascii().is_empty()) {
            let columns = line.split('\t').count();
            return Ok(columns > 2 || (columns == 1 && line.starts_with("# ")));
        }
    }
    Ok(true)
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
        return !has_breaks || !numeric.is_empty();
    }
    // TABs separate CoNLL's columns too, but those have no header over their numbers.
    let has_header = numeric.iter().all(|&place| !looks_numeric(&rows[0][place]));
    has_header && if has_breaks { is_most(numeric.len(), width) } else { !numeric.is_empty() }
}

fn is_most(count: usize, total: usize) -> bool {
    2 * count > total
}

fn is_conllu(rows: &[Vec<&str>]) -> bool {
    let words = || rows.iter().filter(|row| !row[0].starts_with('#'));
    let is_word = |row: &&Vec<&str>| {
        (10..=11).contains(&row.len())
            && row[0].split(['-', '.']).all(|id| id.parse::<u32>().is_ok())
    };
    is_most(words().filter(is_word).count(), words().count())
}

fn is_libsvm(lines: &[&str]) -> bool {
    let is_pair = |field: &str| {
        field
            .split_once(':')
            .is_some_and(|(index, value)| index.parse::<u64>().is_ok() && number(value).is_some())
    };
    let rows = || {
        lines.iter().map(|line| libsvm::content(line)).filter(|row| !row.trim_ascii().is_empty())
    };
    let has_pairs = |row: &&str| row.split_ascii_whitespace().next_back().is_some_and(is_pair);
    is_most(rows().filter(has_pairs).count(), rows().count())
}

fn has_attributes(rows: &[Vec<&str>]) -> bool {
    if !is_most(rows.iter().filter(|row| row.len() > 1).count(), rows.len()) {
        return false;
    }
    // A few odd rows are mistakes in a file of columns. Many mean that there are no columns.
    let changes = rows.windows(2).filter(|pair| pair[0].len() != pair[1].len()).count();
    let is_ragged = changes > 2 && changes > rows.len() / 20;
    let distinct = |field: fn(&Vec<&str>) -> usize| {
        rows.iter().map(|row| row[field(row)]).collect::<HashSet<_>>().len()
    };
    let (first, last) = (distinct(|_| 0), distinct(|row| row.len() - 1));

    let fields = || rows.iter().flat_map(|row| &row[1..]);
    let is_attribute = |field: &&&str| {
        field.find('=').is_some_and(|position| position > 0)
            || field.rsplit_once(':').is_some_and(|(_, value)| number(value).is_some())
    };
    // Labels repeat more than words do, so the end with fewer values is the label.
    if is_most(fields().filter(is_attribute).count(), fields().count()) {
        is_ragged || first <= 2 * last || first * 8 < rows.len()
    } else {
        is_ragged && first * 4 < rows.len()
    }
}
