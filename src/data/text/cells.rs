//! Delimited text: its cells and its delimiter.

use std::borrow::Cow;
use std::collections::BTreeMap;

use csv_core::{ReadRecordResult, ReaderBuilder};

/// In order of preference. A comma comes last, since it may stand inside numbers.
const DELIMITERS: [u8; 4] = *b"\t;|,";

/// Splits lines into trimmed cells. A quoted cell may span lines.
#[derive(Debug)]
pub(crate) struct Splitter {
    pub delimiter: u8,
    parser: Box<csv_core::Reader>,
    /// The cells of the row so far, end to end, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let parser = Box::new(ReaderBuilder::new().delimiter(delimiter).build());
        Self { delimiter, parser, text: Vec::new(), ends: Vec::new() }
    }

    /// The delimiter that cuts the most `lines` into equally many cells, two or more.
    pub fn guess(lines: &[&str]) -> Option<Self> {
        let agreeing = |&delimiter: &u8| {
            common_width(&Self::new(delimiter).rows(lines))
                .filter(|(width, _)| *width > 1)
                .map(|(_, rows)| rows)
        };
        let best = DELIMITERS.iter().filter_map(agreeing).max()?;
        DELIMITERS.iter().find(|delimiter| agreeing(delimiter) == Some(best)).map(|&d| Self::new(d))
    }

    /// The rows of `lines` that hold something.
    pub fn rows(&self, lines: &[&str]) -> Vec<Vec<String>> {
        let mut splitter = Self::new(self.delimiter);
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

pub(crate) fn quote(cell: &str, delimiter: char) -> Cow<'_, str> {
    if cell.contains([delimiter, '"', '\n']) {
        format!("\"{}\"", cell.replace('"', "\"\"")).into()
    } else {
        cell.into()
    }
}
