//! Tells the format of a file from its first lines.

use std::collections::HashSet;

use super::{Format, Input, columns, crfsuite};
use crate::{Error, Result};

const SAMPLE_LINES: usize = 500;

pub(super) fn format(input: &mut Input) -> Result<Format> {
    let name = input.name().to_owned();
    let lines: Vec<&str> =
        input.peek(SAMPLE_LINES)?.filter(|line| columns::is_token(line)).collect();
    let rows: Vec<Vec<&str>> = lines
        .iter()
        .map(|line| line.split('\t').filter(|field| !field.is_empty()).collect())
        .collect();
    if is_conllu(&rows) {
        return Err(Error::file(
            name,
            "this is CoNLL-U, which is not supported: cut out the word and label columns",
        ));
    }
    if lines.iter().any(|line| line.starts_with(crfsuite::WEIGHT_PREFIX)) || has_attributes(&rows) {
        return Ok(Format::Crfsuite);
    }
    if is_libsvm(&lines) {
        return Err(Error::file(
            name,
            "this looks like LIBSVM data, which is not supported; --format conll reads it as columns",
        ));
    }
    Ok(Format::Conll)
}

fn is_most(count: usize, total: usize) -> bool {
    2 * count > total
}

fn is_conllu(rows: &[Vec<&str>]) -> bool {
    let words = || rows.iter().filter(|row| !row[0].starts_with('#'));
    let is_word = |row: &&Vec<&str>| row.len() == 10 && row[0].parse::<u32>().is_ok();
    is_most(words().filter(is_word).count(), words().count())
}

fn is_libsvm(lines: &[&str]) -> bool {
    let is_pair = |field: &str| {
        field.split_once(':').is_some_and(|(index, value)| {
            index.parse::<u64>().is_ok() && crfsuite::number(value).is_some()
        })
    };
    let has_pairs = |line: &&&str| {
        line.split('#')
            .next()
            .unwrap_or("")
            .split_ascii_whitespace()
            .skip(1)
            .last()
            .is_some_and(is_pair)
    };
    is_most(lines.iter().filter(has_pairs).count(), lines.len())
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
            || field.rsplit_once(':').is_some_and(|(_, value)| crfsuite::number(value).is_some())
    };
    // Labels repeat more than words do, so the end with fewer values is the label.
    if is_most(fields().filter(is_attribute).count(), fields().count()) {
        is_ragged || first <= 2 * last || first * 8 < rows.len()
    } else {
        is_ragged && first * 4 < rows.len()
    }
}
