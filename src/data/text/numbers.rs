//! Numbers as people write them.

use std::cmp::Ordering;

/// The finite number that `text` holds.
pub(crate) fn number(text: &str) -> Option<f64> {
    text.trim_ascii().parse().ok().filter(|value: &f64| value.is_finite())
}

/// Numbers by their size, and then words by the alphabet.
pub(crate) fn label_order(a: &str, b: &str) -> Ordering {
    let size = |label| number(label).unwrap_or(f64::INFINITY);
    size(a).total_cmp(&size(b)).then(a.cmp(b))
}

/// Whether a cell is meant as a number, well written or not.
pub(crate) fn looks_numeric(cell: &str) -> bool {
    cell.bytes().any(|byte| byte.is_ascii_digit())
        && (!cell.chars().any(char::is_alphabetic) || cell.replace(',', ".").parse::<f64>().is_ok())
}

/// Whether a cell stands for a number that is not known, or for a spreadsheet's error.
pub(crate) fn is_missing(cell: &str) -> bool {
    ["na", "n/a", "#n/a", "nan", "null", "?", "-"].contains(&&*cell.to_lowercase())
        || cell.starts_with('#') && cell.ends_with(['!', '?'])
}

/// Spreadsheets write the class 5 as `5.0` at times.
pub(crate) fn without_zero_decimals(label: &str) -> &str {
    match label.split_once(['.', ',']) {
        Some((whole, "0" | "00")) if whole.parse::<i64>().is_ok() => whole,
        _ => label,
    }
}

/// How a file marks the decimals of its numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DecimalMark {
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
            _ if cell.eq_ignore_ascii_case("nan") => {
                format!("`{cell}` is not a finite number: a missing one is an empty cell or `NA`")
            }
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
