//! Numbers as people write them.

use std::cmp::Ordering;

/// What may stand before or after a number.
pub(crate) const UNITS: [char; 6] = ['$', '£', '€', '¥', '₹', '%'];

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
    ["na", "n/a", "#n/a", "nan", "null", "?", "-"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word))
        || cell.starts_with('#') && cell.ends_with(['!', '?'])
}

/// Whether a cell is neither a number, with either decimal mark, nor missing. Words, dates and
/// ranges are such codes.
pub(crate) fn is_code(cell: &str) -> bool {
    !(cell.is_empty() || is_missing(cell) || cell.parse::<f64>().is_ok())
        && readings(cell) == [None, None]
}

/// The cell's value if read with a decimal point, and if read with a decimal comma. It may have a
/// unit and thousands separators.
fn readings(cell: &str) -> [Option<f64>; 2] {
    let bare = cell.strip_prefix(['-', '−']);
    let sign = if bare.is_some() { "-" } else { "" };
    let bare = bare.unwrap_or(cell).trim_matches(UNITS).trim();
    if !bare.starts_with(|sign: char| sign.is_ascii_digit() || "+-.,".contains(sign)) {
        return [None, None];
    }
    [('.', ','), (',', '.')].map(|(mark, separator)| {
        let (whole, decimals) = bare.split_once(mark).unwrap_or((bare, ""));
        let groups = Vec::from_iter(whole.split([separator, '\'', '’', ' ', '\u{a0}', '\u{202f}']));
        let lead = groups[0].trim_start_matches(['-', '+']);
        let is_grouped = (1..=3).contains(&lead.len())
            && !lead.starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        let point = if whole.len() < bare.len() { "." } else { "" };
        let plain = [sign, &groups.concat(), point, decimals].concat();
        number(&plain).filter(|_| groups.len() == 1 || is_grouped)
    })
}

/// Spreadsheets write the class 5 as `5.0` at times.
pub(crate) fn without_zero_decimals(label: &str) -> &str {
    match label.split_once(['.', ',']) {
        Some((whole, "0" | "00")) if whole.parse::<i64>().is_ok() => whole,
        _ => label,
    }
}

/// A file's decimal mark. If cells disagree, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DecimalMark {
    #[default]
    Unknown,
    Comma,
    Point,
}

impl DecimalMark {
    /// The decimal mark that the cells show. A mark that could be a thousands separator shows
    /// nothing.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let shown = |cell| {
            Self::of_plain(cell).unwrap_or_else(|| match readings(cell) {
                [Some(_), None] => Self::Point,
                [Some(_), Some(_)] if cell.starts_with(['$', '£']) && cell.contains(',') => {
                    Self::Point
                }
                [None, Some(_)] => Self::Comma,
                _ => Self::Unknown,
            })
        };
        cells.map(shown).max().unwrap_or_default()
    }

    /// The decimal mark of a plain number: digits, with at most one mark that cannot be a thousands
    /// separator. `None` for any other cell.
    #[inline]
    pub fn of_plain(cell: &str) -> Option<Self> {
        let digits = |bytes: &[u8]| bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let bytes = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
        match bytes.split_at(digits(bytes)) {
            ([], _) => None,
            (_, []) => Some(Self::Unknown),
            (_, [_, decimals @ ..]) if digits(decimals) < decimals.len() => None,
            (whole, [_, _, _, _]) if whole.len() <= 3 && whole[0] != b'0' => None,
            (_, [b'.', ..]) => Some(Self::Point),
            (_, [b',', ..]) => Some(Self::Comma),
            _ => None,
        }
    }

    pub fn read(self, cell: &str) -> Result<f64, String> {
        let plain = match self {
            Self::Comma if cell.contains('.') => None,
            Self::Comma => number(&cell.replace(',', ".")),
            _ => number(cell),
        };
        plain.map_or_else(|| self.read_written(cell), Ok)
    }

    fn read_written(self, cell: &str) -> Result<f64, String> {
        match (self, readings(cell)) {
            (Self::Unknown, [Some(_), Some(_)]) if cell.contains(',') => Err(format!(
                "the comma in `{cell}` could mark decimals or thousands: write it with a point, and no separators"
            )),
            (Self::Comma, [_, Some(value)]) | (Self::Point | Self::Unknown, [Some(value), _]) => {
                Ok(value)
            }
            (_, [Some(_), _]) => {
                Err(format!("`{cell}` has a point, but other numbers have a decimal comma"))
            }
            (_, [_, Some(_)]) => {
                Err(format!("`{cell}` has a decimal comma, but other numbers have a point"))
            }
            _ if cell.eq_ignore_ascii_case("nan") => Err(format!(
                "`{cell}` is not a finite number: a missing one is an empty cell or `NA`"
            )),
            _ if cell.is_empty() => Err("the cell is empty, but needs a number".into()),
            _ => Err(format!("`{cell}` is not a finite number")),
        }
    }
}
