//! Delimited text: its cells, its delimiter and how it writes numbers.

use std::borrow::Cow;
use std::collections::BTreeMap;

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::crfsuite::number;

/// In order of preference. A comma comes last, since it may stand inside numbers.
const DELIMITERS: [u8; 4] = *b"\t;|,";

/// Splits lines into trimmed cells. A quoted cell may span lines.
#[derive(Debug)]
pub(super) struct Splitter {
    pub delimiter: u8,
    parser: Box<csv_core::Reader>,
    cell: Vec<u8>,
    cells: Vec<String>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let parser = Box::new(ReaderBuilder::new().delimiter(delimiter).build());
        Self { delimiter, parser, cell: Vec::new(), cells: Vec::new() }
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
        let mut buffer = [0; 64];
        for mut bytes in [line.as_bytes(), b"\n"] {
            while !bytes.is_empty() {
                let (result, read, written) = self.parser.read_field(bytes, &mut buffer);
                bytes = &bytes[read..];
                self.cell.extend(&buffer[..written]);
                if let ReadFieldResult::Field { record_end } = result {
                    self.cells.push(String::from_utf8_lossy(&self.cell).trim().to_owned());
                    self.cell.clear();
                    if record_end {
                        return Some(std::mem::take(&mut self.cells));
                    }
                }
            }
        }
        None
    }

    /// Between lines, only an open quote leaves something pending.
    pub fn is_in_quotes(&self) -> bool {
        !self.cell.is_empty()
    }
}

pub(super) fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// The commonest number of cells, the largest among equals, and the rows that have it.
pub(super) fn common_width(rows: &[Vec<String>]) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, rows)| rows)
}

/// Whether a cell is meant as a number, well written or not.
pub(super) fn looks_numeric(cell: &str) -> bool {
    cell.bytes().any(|byte| byte.is_ascii_digit())
        && (!cell.chars().any(char::is_alphabetic) || cell.replace(',', ".").parse::<f64>().is_ok())
}

/// Whether a cell stands for a number that is not known, or for a spreadsheet's error.
pub(super) fn is_missing(cell: &str) -> bool {
    ["na", "n/a", "#n/a", "nan", "null", "?", "-"].contains(&&*cell.to_lowercase())
        || cell.starts_with('#') && cell.ends_with(['!', '?'])
}

/// Spreadsheets write the class 5 as `5.0` at times.
pub(super) fn without_zero_decimals(label: &str) -> &str {
    match label.split_once(['.', ',']) {
        Some((whole, "0" | "00")) if whole.parse::<i64>().is_ok() => whole,
        _ => label,
    }
}

pub(super) fn quote(cell: &str, delimiter: char) -> Cow<'_, str> {
    if cell.contains([delimiter, '"', '\n']) {
        format!("\"{}\"", cell.replace('"', "\"\"")).into()
    } else {
        cell.into()
    }
}

/// How a file marks the decimals of its numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// A comma, if some cell's can be no thousands separator and no cell has a point.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Self {
        let has_decimal_comma = |cell: &str| {
            cell.split_once(',').is_some_and(|(whole, decimals)| {
                let whole = whole.trim_start_matches(['-', '+']);
                let is_grouped = decimals.len() == 3
                    && (1..=3).contains(&whole.len())
                    && !whole.starts_with('0');
                !is_grouped && Self::Comma.read(cell).is_ok()
            })
        };
        let has_point = cells.clone().any(|cell| cell.contains('.') && number(cell).is_some());
        if !has_point && cells.into_iter().any(has_decimal_comma) {
            Self::Comma
        } else {
            Self::Point
        }
    }

    pub fn read(self, cell: &str) -> Result<f64, String> {
        let value = match self {
            Self::Point => number(cell),
            Self::Comma if cell.contains('.') => None,
            Self::Comma => number(&cell.replace(',', ".")),
        };
        value.ok_or_else(|| match self {
            _ if cell.is_empty() => "the cell is empty, but needs a number".into(),
            Self::Point if cell.contains(',') && looks_numeric(cell) => format!(
                "the comma in `{cell}` could mark decimals or thousands: write it with a point, and no separators"
            ),
            Self::Comma if cell.contains('.') && looks_numeric(cell) => {
                format!("`{cell}` has a point, but other numbers have a decimal comma")
            }
            _ => format!("`{cell}` is not a finite number"),
        })
    }
}
