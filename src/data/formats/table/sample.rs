//! The first rows of a table, and what they show of its quotes and its header.

use std::collections::{HashMap, HashSet};

use super::values::{are_numbers, are_texts, is_code};
use crate::data::formats::parser::{SAMPLE_LINES, is_blank, is_most};
use crate::data::layout::TableLayout;
use crate::data::text::cells::{DELIMITERS, Splitter, common_width, filled};
use crate::data::text::numbers::looks_numeric;
use crate::data::{Input, Notes, listed};
use crate::{Error, Result};

/// A header does not come back as often as every so many rows.
const MIN_ROWS_PER_HEADER: usize = 10;

pub struct Sample {
    pub splitter: Splitter,
    /// Without a header, the numbers from 1.
    pub header: Vec<String>,
    pub has_header: bool,
    /// The filled rows above the header or the first row.
    pub titles: usize,
    pub rows: Vec<Vec<String>>,
    /// Whether empty rows stand between others.
    pub has_breaks: bool,
    places: HashMap<String, usize>,
}

/// Whether a quote joins lines that are each a whole row, as when it was not meant to open a cell.
pub fn has_stray_quotes(lines: &[&str], delimiter: u8) -> bool {
    if !lines.iter().any(|line| line.contains('"')) {
        return false;
    }
    let [plain, quoted] =
        [false, true].map(|quotes| Splitter::quoting(delimiter, quotes).rows(lines));
    let is_even = common_width(&plain).is_some_and(|(width, _)| {
        width > 1 && plain.iter().skip_while(|row| row.len() < width).all(|row| row.len() == width)
    });
    is_even
        && quoted.len() < plain.len()
        && !plain.last().is_some_and(|last| {
            // The sample may end inside a cell that is properly quoted.
            lines.len() >= SAMPLE_LINES
                && quoted.len() + 1 == plain.len()
                && last.iter().any(|cell| cell.starts_with('"'))
        })
}

impl Sample {
    /// `has_header` is `None` if the rows are to tell.
    pub fn of(input: &mut Input, has_header: Option<bool>, has_quotes: bool) -> Result<Self> {
        let mut notes = std::mem::take(&mut input.notes);
        let lines = Vec::from_iter(input.peek(SAMPLE_LINES)?);
        let delimiter = Splitter::guess(&lines).map_or(b'\t', |splitter| splitter.delimiter);
        // A TAB hardly ever stands inside quotes, but a comma does.
        let is_stray = has_quotes && delimiter == b'\t' && has_stray_quotes(&lines, delimiter);
        notes.remarks.extend(
            is_stray.then(|| "quotes are read as text, since they would join whole rows".into()),
        );
        let splitter = Splitter::quoting(delimiter, has_quotes && !is_stray);
        let sample = Self::of_lines(&lines, splitter, has_header, &mut notes);
        input.notes = notes;
        sample.map_err(|cause| Error::file(input.name(), cause))
    }

    pub fn for_model(input: &mut Input, layout: &TableLayout) -> Result<Self> {
        let (has_quotes, headless) = (!layout.extras.has_no_quotes, layout.extras.headless);
        let count = if input.is_live { first_lines(input, layout)? } else { SAMPLE_LINES };
        let lines = Vec::from_iter(input.peek(count)?);
        let fits = |&delimiter: &u8| {
            let rows = Splitter::quoting(delimiter, has_quotes).rows(&lines);
            match headless {
                Some((_, total)) => common_width(&rows)
                    .is_some_and(|(width, _)| width == total || width + 1 == total),
                None => rows.iter().any(|row| names_all(row, layout)),
            }
        };
        let guessed = Splitter::guess(&lines).map(|splitter| splitter.delimiter);
        let mut delimiters =
            headless.map(|(own, _)| own).into_iter().chain(guessed).chain(DELIMITERS);
        let delimiter = delimiters.find(fits).or(guessed).unwrap_or(b'\t');
        let is_stray = delimiter == b'\t' && has_stray_quotes(&lines, delimiter);
        let splitter = Splitter::quoting(delimiter, has_quotes && !is_stray);
        let mut rows = splitter.rows(&lines);
        let titles = match headless {
            Some((_, total)) => {
                Some(rows.iter().position(|row| row.len() + 1 >= total).unwrap_or(0))
            }
            None => rows.iter().position(|row| names_all(row, layout)),
        };
        let sample = match titles.filter(|&titles| titles < rows.len()) {
            Some(titles) => {
                rows.drain(..titles);
                Self::new(splitter, rows, titles, headless.is_none())
            }
            // This finds the row that comes nearest to a header, for the message.
            None => Self::of_lines(&lines, splitter, Some(true), &mut Notes::default()),
        };
        sample.map_err(|cause| Error::file(input.name(), cause))
    }

    fn of_lines(
        lines: &[&str],
        splitter: Splitter,
        has_header: Option<bool>,
        notes: &mut Notes,
    ) -> Result<Self, String> {
        let mut rows = splitter.rows(lines);
        let (width, _) = common_width(&rows).ok_or("there is no header and no row")?;
        // A title above the header fills fewer cells, even if it is padded to the same width.
        let fullest = rows.iter().map(|row| filled(row)).max().unwrap_or(0).min(width);
        let is_title = |row: &&Vec<String>| {
            2 * filled(row) <= fullest || filled(row) + 1 < fullest && row.len() < width
        };
        let mut titles = rows.iter().take_while(is_title).count().min(rows.len() - 1);
        let has_header = match has_header {
            Some(has_header) => has_header,
            None => is_header(&rows[titles], &rows[titles + 1..], notes)?,
        };
        if !has_header {
            // A row may lack most of its values, but a title has only one.
            let is_title =
                |row: &Vec<String>| row.len() < width || filled(&row[1..]) == 0 && width > 1;
            titles = rows.iter().position(|row| !is_title(row)).unwrap_or(0);
            notes
                .remarks
                .push("there is no header, so the columns are named by their numbers".into());
        }
        notes
            .remarks
            .extend((titles > 0).then(|| format!("title rows that were skipped: {titles}")));
        rows.drain(..titles);
        let is_empty = |line: &&str| is_blank(line.trim_matches(char::from(splitter.delimiter)));
        let has_breaks = lines.split(is_empty).filter(|run| !run.is_empty()).count() > 2;
        Ok(Self { has_breaks, ..Self::new(splitter, rows, titles, has_header)? })
    }

    /// There is at least one row.
    fn new(
        splitter: Splitter,
        mut rows: Vec<Vec<String>>,
        titles: usize,
        has_header: bool,
    ) -> Result<Self, String> {
        let header = match has_header {
            true => rows.remove(0),
            false => {
                let widths =
                    rows.iter().filter_map(|row| row.iter().rposition(|cell| !cell.is_empty()));
                let width = common_width(&rows).map_or(0, |(width, _)| width);
                // Spreadsheets pad rows with empty cells.
                let used =
                    if rows.len() > 1 { widths.max().map_or(0, |last| last + 1) } else { width };
                (1..=width.min(used)).map(|number| number.to_string()).collect()
            }
        };
        rows.retain(|row| !has_header || *row != header);
        let mut places = HashMap::new();
        for (place, name) in header.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if places.insert(name.clone(), place).is_some() {
                return Err(format!(
                    "the header names two columns `{name}`. If it is a row, pass --no-header"
                ));
            }
        }
        Ok(Self { splitter, header, has_header, titles, rows, has_breaks: false, places })
    }

    /// With the empty cells.
    pub fn cells(&self, place: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().filter_map(move |row| row.get(place)).map(String::as_str)
    }

    pub fn column(&self, place: usize) -> impl Iterator<Item = &str> + Clone {
        self.cells(place).filter(|cell| !cell.is_empty())
    }

    pub fn place(&self, name: &str) -> Result<usize, String> {
        let missing =
            || format!("there is no column `{name}`: the header has {}", listed(&self.header));
        self.places.get(name).copied().ok_or_else(missing)
    }

    /// The column with this name, or else with this number.
    pub fn find(&self, column: &str) -> Result<usize, String> {
        let numbered = column.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let numbered =
            numbered.filter(|&place| self.header.get(place).is_some_and(|name| !name.is_empty()));
        self.place(column).or_else(|cause| numbered.ok_or(cause))
    }
}

fn names_all(row: &[String], layout: &TableLayout) -> bool {
    let names = HashSet::<_>::from_iter(row);
    layout.features.iter().all(|column| names.contains(&column.name))
}

/// How many lines of a live input show its columns. Any further ones may not have been written yet.
fn first_lines(input: &mut Input, layout: &TableLayout) -> Result<usize> {
    let may_be_title = |line: &str| {
        let rows = DELIMITERS.map(|delimiter| Splitter::new(delimiter).rows(&[line]));
        is_blank(line)
            || layout.extras.headless.is_none()
                && rows.iter().flatten().all(|row| filled(row) < 2 && !names_all(row, layout))
    };
    for count in 1..SAMPLE_LINES {
        if !input.peek(count)?.nth(count - 1).is_some_and(may_be_title) {
            return Ok(count);
        }
    }
    Ok(SAMPLE_LINES)
}

/// Whether the `first` row names the columns of the `rest`. Fails where it could be either.
fn is_header(first: &[String], rest: &[Vec<String>], notes: &mut Notes) -> Result<bool, String> {
    let others = Vec::from_iter(rest.iter().filter(|row| *row != first));
    let column =
        |place: usize| others.iter().filter_map(move |row| row.get(place)).map(String::as_str);
    let recurs = |place: usize| column(place).any(|cell| cell == first[place]);
    let named = Vec::from_iter((0..first.len()).filter(|&place| !first[place].is_empty()));
    let Some((&last, features)) = named.split_last() else { return Ok(true) };
    // Texts to classify may follow their label.
    if are_texts(column(last))
        && are_texts([&*first[last]].into_iter())
        && features.iter().any(|&place| recurs(place))
    {
        return Ok(false);
    }
    let is_over_numbers =
        |place: &usize| column(*place).any(looks_numeric) && are_numbers(column(*place));
    let over_numbers = Vec::from_iter(named.iter().copied().filter(is_over_numbers));
    let is_name = |&place: &usize| {
        is_code(&first[place]) && !(looks_numeric(&first[place]) && column(place).any(is_code))
    };
    if over_numbers.iter().any(is_name) {
        return Ok(true);
    }
    // Names such as 0, 1, 2 or years count upwards. Measurements do not.
    let numbers = first.iter().filter(|name| looks_numeric(name));
    let whole: Option<Vec<u32>> = numbers.map(|name| name.parse().ok()).collect();
    let is_counted = whole.as_ref().is_some_and(|counts| {
        counts.len() > 1 && counts.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1))
    });
    let repeats = rest.len() - others.len();
    let is_frequent = repeats > 1 && repeats * MIN_ROWS_PER_HEADER >= rest.len();
    let has_classes = !over_numbers.contains(&last);
    if is_frequent || has_classes && recurs(last) {
        return Ok(false);
    }
    let has_numbers = named.iter().any(|&place| {
        looks_numeric(&first[place]) && (others.is_empty() || over_numbers.contains(&place))
    });
    let has_few_classes = has_classes
        && !others.is_empty()
        && 4 * HashSet::<_>::from_iter(column(last)).len() <= others.len();
    let recurring = features.iter().filter(|&&place| recurs(place)).count();
    match (has_numbers, is_counted) {
        (true, true) => Ok(true),
        (true, false) if !(has_few_classes && whole.is_some()) => Ok(false),
        (false, _) if recurring < 2 || !is_most(recurring, features.len()) => {
            let warning = "rows that equal the first are skipped as its header. If it is a row, pass --no-header";
            notes.warnings.extend((repeats > 0).then(|| warning.into()));
            Ok(true)
        }
        _ => {
            Err("the first row could be a header or an example: pass --header or --no-header"
                .into())
        }
    }
}
