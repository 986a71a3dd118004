//! A matrix in a CSV file.

use std::collections::HashSet;

use ndarray::{Array2, Axis};

use crate::data::Input;
use crate::data::text::cells::{Splitter, filled};
use crate::data::text::numbers::{DecimalMark, is_missing, looks_numeric, without_zero_decimals};
use crate::{Error, Result, check};

/// A file with more lines is refused before it fills the memory.
const MAX_LINES: usize = 1 << 16;

/// A matrix of finite numbers, read from CSV. A header may name its columns, and a first column its rows.
///
/// Names that are numbers look like entries, so they need a corner cell that is empty or a word. If
/// both the rows and the columns have such names, one list must contain the other.
///
/// ```
/// use structmin::data::{Input, NamedMatrix};
///
/// let text = ",ham,spam\nham,0,1\nspam,5,0\n";
/// let costs = NamedMatrix::read_losses(Input::from_reader("costs", text.as_bytes())?)?;
/// assert_eq!((costs.values[[1, 0]], &*costs.row_names.unwrap()[1]), (5.0, "spam"));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NamedMatrix {
    /// The numbers.
    pub values: Array2<f64>,
    /// One for each row.
    pub row_names: Option<Vec<String>>,
    /// One for each column.
    pub column_names: Option<Vec<String>>,
}

/// The cells of a row that holds something, and its line.
type NumberedRow = (usize, Vec<String>);

impl NamedMatrix {
    /// A square matrix whose rows and columns have the same `names`. Fails unless every entry is
    /// finite.
    pub fn square(values: Array2<f64>, names: Vec<String>) -> Result<Self> {
        check::length("rows", names.len(), values.nrows())?;
        check::length("columns", names.len(), values.ncols())?;
        values.iter().try_for_each(|&value| check::finite("an entry", value).map(drop))?;
        Ok(Self { values, row_names: Some(names.clone()), column_names: Some(names) })
    }

    /// Reads any matrix. An error names the line and the cell.
    pub fn read(input: Input) -> Result<Self> {
        Self::read_at_least(input, f64::NEG_INFINITY)
    }

    /// Reads a matrix of losses, none of which may be negative.
    pub fn read_losses(input: Input) -> Result<Self> {
        let name = input.name().to_owned();
        let matrix = Self::read_at_least(input, 0.0)?;
        if let Some(side) = matrix.side_like_names() {
            return Err(Error::file(
                name,
                format!(
                    "the first {side} counts upwards, so it may hold names or losses: leave the corner cell empty for names, or name both sides"
                ),
            ));
        }
        Ok(matrix)
    }

    /// Puts the columns in the order of the rows, if both have the same names.
    pub fn align_columns(&mut self) {
        let (Some(rows), Some(columns)) = (&self.row_names, &self.column_names) else { return };
        let places: Option<Vec<usize>> =
            rows.iter().map(|row| columns.iter().position(|column| column == row)).collect();
        if let Some(places) =
            places.filter(|places| [columns.len(), self.values.ncols()] == [places.len(); 2])
        {
            (self.values, self.column_names) =
                (self.values.select(Axis(1), &places), Some(rows.clone()));
        }
    }

    fn read_at_least(mut input: Input, least: f64) -> Result<Self> {
        let mut rows = read_rows(&mut input)?;
        let name = input.name();
        let Some((_, last)) = rows.last() else {
            return Err(Error::file(name, "there is no matrix"));
        };
        let width = last.len();
        let is_title = |(_, row): &&NumberedRow| {
            width > 2 && filled(row) == 1 && is_word(&row[0]) || row[0].starts_with("sep=")
        };
        rows.drain(..rows[..rows.len() - 1].iter().take_while(is_title).count());

        let (has_header, has_row_names) = find_names(&rows);
        let skipped = usize::from(has_row_names);
        let header = has_header.then(|| rows.remove(0));
        let columns = rows[0].1.len() - skipped;

        let mark =
            DecimalMark::of(rows.iter().flat_map(|(_, row)| &row[skipped..]).map(String::as_str));
        let mut values = Vec::new();
        for (line, row) in &rows {
            if row.len() != skipped + columns || columns == 0 {
                let cause = format!(
                    "found {} cells, but the first row of numbers has {}",
                    row.len(),
                    skipped + columns.max(1)
                );
                return Err(Error::line(name, *line, cause));
            }
            for (place, cell) in row.iter().enumerate().skip(skipped) {
                let checked = |value| {
                    if value >= least {
                        Ok(value)
                    } else {
                        Err(format!("the loss {cell} is negative"))
                    }
                };
                let is_corner =
                    place == 0 && *line == rows[0].0 && header.is_none() && !looks_numeric(cell);
                let hint = if is_corner {
                    " (in a header, the names must match those in the first column)"
                } else {
                    ""
                };
                let fault = |cause| {
                    Error::line(name, *line, format!("column {}: {cause}{hint}", place + 1))
                };
                values.push(mark.read(cell).and_then(checked).map_err(fault)?);
            }
        }
        let column_names = match header {
            Some((_, names)) if (columns..=skipped + columns).contains(&names.len()) => {
                Some(names[names.len() - columns..].iter().map(|name| spelling(name)).collect())
            }
            Some((line, names)) => {
                return Err(Error::line(
                    name,
                    line,
                    format!("found {} names for {columns} columns", names.len()),
                ));
            }
            None => None,
        };
        let row_names: Option<Vec<String>> =
            (skipped > 0).then(|| rows.iter().map(|(_, row)| spelling(&row[0])).collect());
        for names in row_names.iter().chain(&column_names) {
            let mut seen = HashSet::new();
            if let Some(twice) = names.iter().find(|name| !seen.insert(*name)) {
                return Err(Error::file(name, format!("the name `{twice}` is used twice")));
            }
        }
        let values =
            Array2::from_shape_vec((rows.len(), columns), values).map_err(Error::internal)?;
        Ok(Self { values, row_names, column_names })
    }

    /// The first row or column, if it may hold names such as 1, 2, 3 while only the other side has
    /// words for names. A square matrix with a zero diagonal is taken for losses.
    fn side_like_names(&self) -> Option<&'static str> {
        let (side, first) = match (&self.row_names, &self.column_names) {
            (Some(_), None) => ("row", self.values.row(0)),
            (None, Some(_)) => ("column", self.values.column(0)),
            _ => return None,
        };
        let counts = first.len() > 1
            && first[0].fract() == 0.0
            && first.windows(2).into_iter().all(|pair| pair[1] - pair[0] == 1.0);
        let is_costs =
            self.values.is_square() && self.values.diag().iter().all(|&loss| loss == 0.0);
        (counts && !is_costs).then_some(side)
    }
}

fn is_word(cell: &str) -> bool {
    !(cell.is_empty() || looks_numeric(cell) || is_missing(cell) || cell.parse::<f64>().is_ok())
}

fn spelling(name: &str) -> String {
    without_zero_decimals(name).to_owned()
}

/// Whether the first row holds names, and whether the first column does. A single bad cell is not
/// taken for a name, so that it is reported.
fn find_names(rows: &[NumberedRow]) -> (bool, bool) {
    let (corner, top) = (&rows[0].1[0], &rows[0].1[1..]);
    let left: Vec<String> = rows[1..].iter().map(|(_, row)| row[0].clone()).collect();
    if !(corner.is_empty() || is_word(corner)) {
        return (false, false);
    }
    if left.is_empty() {
        return (false, is_word(corner));
    }
    let are_words = |cells: &[String]| cells.iter().all(|cell| is_word(cell));
    let are_among = |some: &[String], all: &[String]| {
        some.iter().all(|name| all.iter().any(|other| spelling(other) == spelling(name)))
    };
    let agree = top.len().min(left.len()) > 1 && (are_among(top, &left) || are_among(&left, top));
    match (are_words(top), are_words(&left)) {
        (true, has_words_at_left) => (true, has_words_at_left || corner.is_empty()),
        (false, true) => (corner.is_empty(), true),
        (false, false) => (agree, agree),
    }
}

/// Empty cells at the end of every row are dropped.
fn read_rows(input: &mut Input) -> Result<Vec<NumberedRow>> {
    let sample: Vec<&str> = input.peek(super::parser::SAMPLE_LINES)?.collect();
    let mut splitter = Splitter::new(Splitter::guess(&sample).unwrap_or(b','), true);
    let (mut rows, mut line): (Vec<NumberedRow>, _) = (Vec::new(), String::new());
    while input.read_line(&mut line)? {
        if input.line_number() > MAX_LINES {
            return Err(input.error(format!("a matrix may have at most {MAX_LINES} lines")));
        }
        let row = splitter.feed(&line).filter(|row| filled(row) > 0);
        rows.extend(
            row.map(|row| (input.line_number(), row.into_iter().map(String::from).collect())),
        );
    }
    if splitter.is_in_quotes {
        return Err(input.error("a quote is not closed"));
    }
    let used =
        rows.iter().filter_map(|(_, row)| row.iter().rposition(|cell| !cell.is_empty())).max();
    rows.iter_mut().for_each(|(_, row)| row.truncate(used.map_or(0, |last| last + 1)));
    Ok(rows)
}
