//! Delimited text: its cells and its delimiter.

use std::borrow::Cow;
use std::collections::BTreeMap;

use csv_core::{ReadRecordResult, ReaderBuilder, WriterBuilder};

/// In order of preference. A comma comes last, since it may stand inside numbers.
pub(crate) const DELIMITERS: [u8; 4] = *b"\t;|,";

/// Splits lines into trimmed cells. A quoted cell may span lines.
#[derive(Debug, Default)]
pub(crate) struct Splitter {
    pub delimiter: u8,
    /// Whether a quote at the start of a cell opens it. Otherwise it is text.
    pub has_quotes: bool,
    /// Made for the first line that has a quote.
    parser: Option<Box<csv_core::Reader>>,
    /// Whether the last line ended inside quotes.
    pub is_in_quotes: bool,
    /// The cells of the row so far, end to end, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Splitter {
    pub fn new(delimiter: u8, has_quotes: bool) -> Self {
        Self { delimiter, has_quotes, ..Self::default() }
    }

    /// A splitter for these `lines`. In a TAB-separated file, quotes are read as text if the lines
    /// that they would join are complete rows already. Quoted cells often hold commas, but hardly
    /// ever TABs.
    pub fn fitting(lines: &[&str], delimiter: u8, has_quotes: bool) -> Self {
        let mut splitter = Self::new(delimiter, has_quotes);
        let widths = || {
            let filled = lines.iter().filter(|line| !line.trim_ascii().is_empty());
            filled.map(|line| (line, memchr::memchr_iter(b'\t', line.as_bytes()).count()))
        };
        let is_joined = |(line, _): &(&&str, usize)| {
            let is_inside = splitter.is_in_quotes;
            if is_inside || line.contains('"') {
                splitter.feed(line);
            }
            is_inside
        };
        let joined = if delimiter == b'\t' { widths().filter(is_joined).count() } else { 0 };
        let is_stray = joined > 0 && {
            let tabs = commonest(widths().map(|(_, tabs)| tabs)).map_or(0, |(tabs, _)| tabs);
            let rows = widths().skip_while(|row| row.1 < tabs);
            tabs > 0 && 2 * rows.filter(|row| row.1 != tabs).count() < joined
        };
        Self::new(delimiter, has_quotes && !is_stray)
    }

    /// Forgets a row that is not finished.
    pub fn reset(&mut self) {
        self.parser.iter_mut().for_each(|parser| parser.reset());
        self.is_in_quotes = false;
    }

    /// The delimiter that cuts the most `lines` into equally many cells, two or more.
    pub fn guess(lines: &[&str]) -> Option<u8> {
        let agreeing = |delimiter: u8| {
            // A stray quote must not hide the TABs of the lines after it.
            let quotings = [true, false].into_iter().take(1 + usize::from(delimiter == b'\t'));
            let widths = quotings
                .filter_map(|quotes| common_width(&Self::new(delimiter, quotes).rows(lines)));
            widths.filter(|(width, _)| *width > 1).map(|(_, rows)| rows).max()
        };
        let occurs = |delimiter: &u8| lines.iter().any(|line| line.as_bytes().contains(delimiter));
        let found = DELIMITERS
            .into_iter()
            .rev()
            .filter(occurs)
            .filter_map(|delimiter| Some((delimiter, agreeing(delimiter)?)));
        found.max_by_key(|&(_, rows)| rows).map(|(delimiter, _)| delimiter)
    }

    /// The rows of `lines` that hold something.
    pub fn rows(&self, lines: &[&str]) -> Vec<Vec<String>> {
        let mut splitter = Self::new(self.delimiter, self.has_quotes);
        let owned =
            |line: &&str| Some(splitter.feed(line)?.into_iter().map(String::from).collect());
        lines.iter().filter_map(owned).filter(|row: &Vec<String>| filled(row) > 0).collect()
    }

    /// The row that `line` completes, or `None` if it ends inside quotes.
    pub fn feed<'a>(&'a mut self, line: &'a str) -> Option<Vec<&'a str>> {
        let cut = |text: &'a str, start: &mut usize, end: usize, gap: usize| {
            text.get(std::mem::replace(start, end + gap)..end).unwrap_or_default().trim()
        };
        let mut start = 0;
        if !self.is_in_quotes {
            // Without a quote the cells need no copy.
            if !(self.has_quotes && line.contains('"')) {
                let ends = memchr::memchr_iter(self.delimiter, line.as_bytes());
                let mut row = Vec::with_capacity(ends.clone().count() + 1);
                row.extend(ends.chain([line.len()]).map(|end| cut(line, &mut start, end, 1)));
                return Some(row);
            }
            self.text.clear();
            self.ends.clear();
        }
        let (line, bytes, cells) = ([line, "\n"].concat(), self.text.len(), self.ends.len());
        // A line has no more cells than bytes, so one call takes it all.
        self.text.resize(bytes + line.len(), 0);
        self.ends.resize(cells + line.len(), 0);
        let parser = (self.parser).get_or_insert_with(|| {
            Box::new(ReaderBuilder::new().delimiter(self.delimiter).build())
        });
        let (result, _, new_bytes, new_cells) =
            parser.read_record(line.as_bytes(), &mut self.text[bytes..], &mut self.ends[cells..]);
        self.text.truncate(bytes + new_bytes);
        self.ends.truncate(cells + new_cells);
        self.is_in_quotes = result != ReadRecordResult::Record;
        (!self.is_in_quotes).then(|| {
            // Only quotes and delimiters were taken out, so it is still UTF-8.
            let text = str::from_utf8(&self.text).unwrap_or_default();
            self.ends.iter().map(|&end| cut(text, &mut start, end, 0)).collect()
        })
    }
}

pub(crate) fn filled(row: &[impl AsRef<str>]) -> usize {
    row.iter().filter(|cell| !cell.as_ref().is_empty()).count()
}

/// The commonest number, the largest among equals, and how often it comes.
fn commonest(numbers: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    numbers.for_each(|number| *counts.entry(number).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}

/// The commonest number of cells, and the rows that have it.
pub(crate) fn common_width(rows: &[Vec<String>]) -> Option<(usize, usize)> {
    commonest(rows.iter().map(Vec::len))
}

/// A spreadsheet would run such a cell as a formula. An apostrophe before it keeps it text.
fn is_formula(cell: &str) -> bool {
    let rest = cell.trim_start_matches('\'');
    rest.len() > 1 && rest.starts_with(['=', '+', '-', '@']) && rest.parse::<f64>().is_err()
}

/// The text of a cell that [`row_end`] wrote.
pub(crate) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// The bytes that append these cells to a row and end its line.
pub(crate) fn row_end(cells: &[&str], delimiter: u8) -> Vec<u8> {
    let mut writer = WriterBuilder::new().delimiter(delimiter).build();
    // Escaping may double each byte, and a cell may add a delimiter, two quotes and an apostrophe.
    let (mut out, mut len) =
        (vec![0; cells.iter().map(|cell| 2 * cell.len() + 4).sum::<usize>() + 1], 0);
    for &cell in cells {
        let cell: Cow<str> = if is_formula(cell) { format!("'{cell}").into() } else { cell.into() };
        len += writer.delimiter(&mut out[len..]).1;
        len += writer.field(cell.as_bytes(), &mut out[len..]).2;
    }
    len += writer.terminator(&mut out[len..]).1;
    out.truncate(len);
    out
}
