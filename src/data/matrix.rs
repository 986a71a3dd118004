//! A matrix in a CSV file.

use std::collections::HashSet;

use ndarray::Array2;

use super::Input;
use super::cells::{DecimalMark, Splitter, filled, looks_numeric};
use crate::{Error, Result};

/// A file with more lines is refused before it fills the memory.
const MAX_LINES: usize = 1 << 16;

/// A matrix of finite numbers, read from CSV. A header may name its columns, and a first column its rows.
///
/// Names that are numbers need an empty or worded corner cell, to tell them from the matrix.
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
type Row = (usize, Vec<String>);

impl NamedMatrix {
    /// Reads any matrix. An error names the line and the cell.
    pub fn read(input: Input) -> Result<Self> {
        Self::read_at_least(input, f64::NEG_INFINITY)
    }

    /// Reads a matrix of losses, none of which may be negative.
    pub fn read_losses(input: Input) -> Result<Self> {
        Self::read_at_least(input, 0.0)
    }

    fn read_at_least(mut input: Input, least: f64) -> Result<Self> {
        let mut rows = read_rows(&mut input)?;
        let name = input.name();
        let is_word = |cell: &String| !looks_numeric(cell) && cell.parse::<f64>().is_err();
        let Some((_, last)) = rows.last() else {
            return Err(Error::file(name, "there is no matrix"));
        };
        let (width, has_word_at_left) = (last.len(), is_word(&last[0]));
        let is_title = |(_, row): &&Row| {
            width > 2 && filled(row) == 1 && is_word(&row[0]) || row[0].starts_with("sep=")
        };
        rows.drain(..rows[..rows.len() - 1].iter().take_while(is_title).count());

        let first = &rows[0].1;
        let has_corner = is_word(&first[0]) && !has_word_at_left && !first.iter().all(is_word)
            || first[0].is_empty();
        let has_header =
            rows.len() > 1 && (has_corner || first[first.len().min(2) - 1..].iter().all(is_word));
        let skipped = usize::from(has_word_at_left || (has_header && has_corner));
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
                let fault =
                    |cause| Error::line(name, *line, format!("column {}: {cause}", place + 1));
                values.push(mark.read(cell).and_then(checked).map_err(fault)?);
            }
        }
        let column_names = match header {
            Some((_, names)) if (columns..=skipped + columns).contains(&names.len()) => {
                Some(names[names.len() - columns..].to_vec())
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
            (skipped > 0).then(|| rows.iter().map(|(_, row)| row[0].clone()).collect());
        for names in row_names.iter().chain(&column_names) {
            let mut seen = HashSet::new();
            if let Some(twice) = names.iter().find(|name| !seen.insert(*name)) {
                return Err(Error::file(name, format!("the name `{twice}` is used twice")));
            }
        }
        let values = Array2::from_shape_vec((rows.len(), columns), values).map_err(Error::user)?;
        Ok(Self { values, row_names, column_names })
    }
}

/// Empty cells at the end of every row are dropped.
fn read_rows(input: &mut Input) -> Result<Vec<Row>> {
    let sample: Vec<&str> = input.peek(super::detect::SAMPLE_LINES)?.collect();
    let mut splitter = Splitter::guess(&sample).unwrap_or_else(|| Splitter::new(b','));
    let (mut rows, mut line): (Vec<Row>, _) = (Vec::new(), String::new());
    while input.read_line(&mut line)? {
        if input.line_number() > MAX_LINES {
            return Err(input.error(format!("a matrix may have at most {MAX_LINES} lines")));
        }
        rows.extend(
            splitter
                .feed(&line)
                .filter(|row| filled(row) > 0)
                .map(|row| (input.line_number(), row)),
        );
    }
    if splitter.is_in_quotes() {
        return Err(input.error("a quote is not closed"));
    }
    let used =
        rows.iter().filter_map(|(_, row)| row.iter().rposition(|cell| !cell.is_empty())).max();
    rows.iter_mut().for_each(|(_, row)| row.truncate(used.map_or(0, |last| last + 1)));
    Ok(rows)
}
