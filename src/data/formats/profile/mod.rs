//! Statistics of a file's rows and columns. The `decision` module chooses a layout from them.

mod values;

use std::collections::HashMap;

use super::fields::{is_table_comment, is_token, looks_like_comment, split};
use super::parser::{SAMPLE_LINES, head};

use crate::data::text::cells::{Splitter, common_width, filled};
use crate::data::{Caller, Remedy, quoted_list};
pub(super) use values::{MANY, TEXT_WORDS, Values, words};

#[derive(Default)]
pub(super) struct Profile {
    /// For columns of tokens, a space means that both spaces and TABs separate.
    pub delimiter: u8,
    pub has_quotes: bool,
    /// The number of title rows before the first row.
    pub titles: usize,
    /// The cells of the first row. If that is no header, [`set_header`](Self::set_header) replaces
    /// them by the numbers from 1.
    pub names: Vec<String>,
    pub has_header: bool,
    /// How often the first row occurs.
    pub repeats: usize,
    /// The line of the first token, from 1.
    pub first_line: usize,
    /// The values of each column. They include the first row's only once that is known to be no
    /// header.
    pub columns: Vec<Values>,
    /// Some rows from the top, without those that equal the first.
    pub sample: Vec<Vec<String>>,
    /// How many cells a row should have.
    pub width: usize,
    pub rows: usize,
    /// The number of rows of another width.
    pub misfits: usize,
    /// The number of blocks of rows between empty rows.
    pub runs: usize,
    /// The lines before a sentence's first token that may be comments.
    pub comments: Vec<String>,
    places: HashMap<String, usize>,
}

impl Profile {
    /// Profiles `lines` as columns of tokens. The first line that is surely a token fixes the
    /// separator and the width.
    pub fn of_tokens(lines: &[&str]) -> Self {
        let token =
            |test: fn(&str) -> bool| lines.iter().position(|line| is_token(line) && test(line));
        let first = token(|line| !line.starts_with('#')).or(token(|_| true));
        let Some(first) = first else { return Self::default() };
        let [by_tabs, by_both] = [true, false].map(|tabs| split(lines[first], tabs).count());
        let profile = Self::of_fields(lines, first, by_tabs > 1);
        // Spaces separate even beside TABs, if that gives every line the same columns.
        if by_tabs > 1 && profile.rows >= MANY && (by_tabs < by_both || profile.misfits > 0) {
            return Some(Self::of_fields(lines, first, false))
                .filter(Self::is_even)
                .unwrap_or(profile);
        }
        profile
    }

    fn of_fields(lines: &[&str], first: usize, tabs: bool) -> Self {
        let (delimiter, width) =
            (if tabs { b'\t' } else { b' ' }, split(lines[first], tabs).count());
        let mut profile = Self { delimiter, width, first_line: first + 1, ..Self::default() };
        let (mut row, mut is_after_break) = (Vec::new(), true);
        for (number, line) in lines.iter().enumerate() {
            // A header may stand right above the first sentence's comments.
            let may_be_comment = || is_after_break || profile.rows == 1 && looks_like_comment(line);
            if !is_token(line) {
                is_after_break = true;
            } else if line.starts_with('#') && number != first && may_be_comment() {
                profile.comments.extend(looks_like_comment(line).then(|| line.to_string()));
            } else {
                row.clear();
                row.extend(split(line, tabs));
                profile.add(&row, std::mem::take(&mut is_after_break));
            }
        }
        profile
    }

    /// Profiles `lines` as a table. The delimiter and any title rows are detected from the first
    /// lines.
    pub fn of_table(lines: &[&str], has_quotes: bool, has_header: bool) -> Self {
        let delimiter = Splitter::guess(head(lines)).unwrap_or(b'\t');
        let splitter = Splitter::fitting(lines, delimiter, has_quotes);
        let rows = splitter.rows(head(lines));
        let width = common_width(&rows).map_or(0, |(width, _)| width);
        let fullest = rows.iter().map(|row| filled(row)).max().unwrap_or(0).min(width);
        let is_title = |row: &Vec<String>| match has_header {
            // A title above the header fills fewer cells, even if it is padded to the same width.
            true => 2 * filled(row) <= fullest || filled(row) + 1 < fullest && row.len() < width,
            // A row may lack most of its values, but a title has only one.
            false => row.len() < width || filled(&row[1..]) == 0 && width > 1,
        };
        Self::of_rows(lines, splitter, rows.iter().position(|row| !is_title(row)).unwrap_or(0))
    }

    pub fn of_rows(lines: &[&str], mut splitter: Splitter, titles: usize) -> Self {
        let width =
            common_width(&splitter.rows(head(lines))[titles..]).map_or(0, |common| common.0);
        let Splitter { delimiter, has_quotes, .. } = splitter;
        let mut profile = Self { delimiter, has_quotes, titles, width, ..Self::default() };
        let (mut titles, mut is_after_break) = (titles, true);
        for line in lines {
            match splitter.feed(line) {
                Some(row) if row.iter().all(|cell| cell.is_empty()) => is_after_break = true,
                Some(_) if titles > 0 => titles -= 1,
                Some(row) if profile.rows == 0 || !is_table_comment(line, &row, width) => {
                    profile.add(&row, std::mem::take(&mut is_after_break));
                }
                _ => {}
            }
        }
        profile
    }

    fn add(&mut self, row: &[&str], is_after_break: bool) {
        let owned = || row.iter().map(|&cell| cell.into()).collect();
        if self.rows == 0 {
            self.names = owned();
            self.columns = vec![Values::default(); self.width.max(row.len())];
        }
        self.rows += 1;
        self.runs += usize::from(is_after_break);
        self.misfits += usize::from(row.len() != self.width);
        let is_first = row == self.names;
        self.repeats += usize::from(is_first);
        self.sample.extend((!is_first && self.rows <= SAMPLE_LINES).then(owned));
        for (column, cell) in self.columns.iter_mut().zip(row) {
            if !is_first {
                column.add(cell, self.rows - self.repeats);
            }
            if !is_first || cell.parse::<u32>().is_ok() {
                column.count.add(cell, is_after_break);
            }
        }
    }

    /// Takes the first row for the columns' names, or else for an example.
    pub fn set_header(&mut self, has_header: bool, caller: Caller) -> Result<(), String> {
        if self.rows == 0 {
            return Err("there are no examples".into());
        }
        self.has_header = has_header;
        if !has_header {
            self.sample.push(self.names.clone());
            let cells = self.columns.iter_mut().zip(&self.names);
            cells.for_each(|(column, cell)| column.add_first(cell, self.repeats));
            // Spreadsheets pad rows with empty cells.
            let last = self.columns.iter().rposition(|column| column.filled > 0);
            let used = last.filter(|_| self.rows > 1).map_or(self.width, |last| last + 1);
            self.names = (1..=self.width.min(used)).map(|number| number.to_string()).collect();
        }
        for (place, name) in self.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if self.places.insert(name.clone(), place).is_some() {
                return Err(format!(
                    "the header names two columns `{name}`. If it is a row, pass {}",
                    caller.spell(Remedy::NO_HEADER)
                ));
            }
        }
        Ok(())
    }

    /// Whether there are several columns, and every row has them all.
    pub fn is_even(&self) -> bool {
        self.width > 1 && self.misfits == 0
    }

    /// Whether empty rows split the rows into blocks. An empty row after every row is only a
    /// doubled line end.
    pub fn has_breaks(&self) -> bool {
        self.runs > 1 && self.runs < self.rows
    }

    pub fn place(&self, name: &str) -> Result<usize, String> {
        let missing =
            || format!("there is no column `{name}`: the header has {}", quoted_list(&self.names));
        self.places.get(name).copied().ok_or_else(missing)
    }

    /// The column with this name, or else with this number.
    pub fn find(&self, column: &str) -> Result<usize, String> {
        let numbered = column.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let numbered =
            numbered.filter(|&place| self.names.get(place).is_some_and(|name| !name.is_empty()));
        self.place(column).or_else(|cause| numbered.ok_or(cause))
    }

    /// Whether a column has one of these names, in any case.
    pub fn is_named(&self, place: usize, names: &[&str]) -> bool {
        self.names
            .get(place)
            .is_some_and(|header| names.iter().any(|name| header.eq_ignore_ascii_case(name)))
    }
}
