//! Delimited text: its cells and its delimiter.

use std::borrow::Cow;
use std::collections::BTreeMap;

use csv_core::{ReadRecordResult, ReaderBuilder};

/// In order of preference. A comma comes last, since it may stand inside numbers.
pub(crate) const DELIMITERS: [u8; 4] = *b"\t;|,";

/// Splits lines into trimmed cells. A quoted cell may span lines.
#[derive(Debug)]
pub(crate) struct Splitter {
    pub delimiter: u8,
    /// Whether a quote at the start of a cell opens it. Otherwise it is text.
    pub has_quotes: bool,
    parser: Box<csv_core::Reader>,
    /// The cells of the row so far, end to end, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        Self::quoting(delimiter, true)
    }

    pub fn quoting(delimiter: u8, has_quotes: bool) -> Self {
        let parser =
            Box::new(ReaderBuilder::new().delimiter(delimiter).quoting(has_quotes).build());
        Self { delimiter, has_quotes, parser, text: Vec::new(), ends: Vec::new() }
    }

    /// Forgets a row that is not finished.
    pub fn reset(&mut self) {
        self.parser.reset();
        self.text.clear();
        self.ends.clear();
    }

    /// The delimiter that cuts the most `lines` into equally many cells, two or more.
    pub fn guess(lines: &[&str]) -> Option<Self> {
        let agreeing = |delimiter: u8| {
            // A stray quote must not hide the TABs of the lines after it.
            let quotings = [true, false].into_iter().take(1 + usize::from(delimiter == b'\t'));
            let has_any = lines.iter().any(|line| line.as_bytes().contains(&delimiter));
            let widths = (quotings.filter(|_| has_any))
                .filter_map(|quotes| common_width(&Self::quoting(delimiter, quotes).rows(lines)));
            widths.filter(|(width, _)| *width > 1).map(|(_, rows)| rows).max()
        };
        let found = DELIMITERS.iter().rev().filter_map(|&own| Some((own, agreeing(own)?)));
        found.max_by_key(|&(_, rows)| rows).map(|(delimiter, _)| Self::new(delimiter))
    }

    /// The rows of `lines` that hold something.
    pub fn rows(&self, lines: &[&str]) -> Vec<Vec<String>> {
        let mut splitter = Self::quoting(self.delimiter, self.has_quotes);
        lines.iter().filter_map(|line| splitter.feed(line)).filter(|row| filled(row) > 0).collect()
    }

    /// The row that `line` completes, or `None` if it ends inside quotes.
    pub fn feed(&mut self, line: &str) -> Option<Vec<String>> {
        if line.is_empty() && !self.is_in_quotes() {
            return Some(Vec::new());
        }
        let (line, bytes, cells) = ([line, "\n"].concat(), self.text.len(), self.ends.len());
        // A line has no more cells than bytes, so one call takes it all.
        self.text.resize(bytes + line.len(), 0);
        self.ends.resize(cells + line.len(), 0);
        let (result, _, new_bytes, new_cells) = self.parser.read_record(
            line.as_bytes(),
            &mut self.text[bytes..],
            &mut self.ends[cells..],
        );
        self.text.truncate(bytes + new_bytes);
        self.ends.truncate(cells + new_cells);
        (result == ReadRecordResult::Record).then(|| {
            let (text, mut start) = (std::mem::take(&mut self.text), 0);
            let cell = |end| {
                String::from_utf8_lossy(&text[std::mem::replace(&mut start, end)..end])
                    .trim()
                    .to_owned()
            };
            self.ends.drain(..).map(cell).collect()
        })
    }

    /// Between lines, only an open quote leaves something pending.
    pub fn is_in_quotes(&self) -> bool {
        !self.text.is_empty()
    }
}

pub(crate) fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The commonest number of cells, the largest among equals, and the rows that have it.
pub(crate) fn common_width(rows: &[Vec<String>]) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, rows)| rows)
}

/// A spreadsheet would run such a cell as a formula. An apostrophe before it keeps it text.
fn is_formula(cell: &str) -> bool {
    let rest = cell.trim_start_matches('\'');
    rest.len() > 1 && rest.starts_with(['=', '+', '-', '@']) && rest.parse::<f64>().is_err()
}

/// The text of a cell that [`quote`] wrote.
pub(crate) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

pub(crate) fn quote(cell: &str, delimiter: char) -> Cow<'_, str> {
    let cell: Cow<str> = if is_formula(cell) { format!("'{cell}").into() } else { cell.into() };
    if cell.contains([delimiter, '"', '\n', '\r']) {
        format!("\"{}\"", cell.replace('"', "\"\"")).into()
    } else {
        cell
    }
}
