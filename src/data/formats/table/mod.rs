//! Rows of a CSV or TSV file.

mod model_columns;

use std::collections::HashSet;

use super::fields::is_table_comment;
use super::parser::{GUESS_SEPARATOR, Parser, SAMPLE_LINES};
use super::profile::Profile;
use crate::data::layout::{Column, LabelCells, Places, TableLayout};
use crate::data::lines::Role;
use crate::data::text::cells::{Splitter, filled, unguarded};
use crate::data::text::numbers::{DecimalMark, is_code, is_missing, without_zero_decimals};
use crate::data::{Caller, Format, Input, Layout, Notes, Remedy, Sentence};
use crate::{Error, Result};

/// A longer cell comes of a quote that is never closed, and is refused before it fills the memory.
const MAX_CELL_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TablePurpose {
    Training,
    /// Input for a model. If it `is_live`, rows arrive one at a time.
    Model {
        is_live: bool,
    },
    /// The only feature is a guess, which is read as the word.
    Scoring,
}

#[derive(Debug)]
pub(super) struct TableParser {
    splitter: Splitter,
    /// Looks ahead at a line without disturbing the unfinished row in `splitter`.
    probe: Splitter,
    /// The lines so far of a row that ends inside quotes: the first, their number and their bytes.
    unfinished: (String, usize, usize),
    rows: RowConverter,
}

/// Turns rows of cells into items.
#[derive(Debug)]
struct RowConverter {
    layout: TableLayout,
    purpose: TablePurpose,
    decimal_mark: DecimalMark,
    /// The names in the header. Empty without a header.
    header: Vec<String>,
    width: usize,
    /// The number of title rows that are still to be skipped.
    titles: usize,
    /// Where the layout's columns are in this file.
    feature_places: Vec<usize>,
    label_place: Option<usize>,
    group_place: Option<usize>,
    /// The last row's group cell.
    group: String,
    /// The labels that were seen while profiling.
    labels: HashSet<String>,
}

impl TableParser {
    pub fn new(
        profile: &Profile,
        layout: TableLayout,
        purpose: TablePurpose,
        needs_labels: bool,
    ) -> Result<Self, String> {
        // Without a header, a file that lacks the label's column has the later ones further left.
        let (total, found) = (layout.extras.headless.map(|(_, total)| total), profile.names.len());
        let gap = layout.label.parse::<usize>().ok().filter(|_| total == Some(found + 1));
        if let Some(total) =
            total.filter(|&total| total != found && (gap.is_none() || needs_labels))
        {
            let or = if needs_labels { "" } else { ", or the same without the label" };
            return Err(format!(
                "found {found} columns, but the model reads {total} without a header{or}"
            ));
        }
        let place = |name: &str| match (gap, name.parse::<usize>()) {
            (Some(gap), Ok(number)) if number > gap => profile.place(&(number - 1).to_string()),
            _ => profile.place(name),
        };
        let places = layout.features.iter().map(|column| place(&column.name));
        let feature_places: Vec<usize> = places.collect::<Result<_, _>>()?;
        let label_place = needs_labels.then(|| place(&layout.label)).transpose()?;
        let group = layout.extras.group.as_deref().filter(|group| !group.is_empty());
        let numeric =
            layout.features.iter().zip(&feature_places).filter(|(column, _)| column.is_numeric);
        let marks = numeric.map(|(_, &place)| profile.columns[place].cell_counts().mark);
        let labels = label_place.into_iter().flat_map(|place| profile.columns[place].names());
        let rows = RowConverter {
            purpose,
            decimal_mark: marks.max().unwrap_or_default(),
            header: if profile.has_header { profile.names.clone() } else { Vec::new() },
            // Cells past the last name may be missing or left empty.
            width: profile
                .names
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1),
            titles: profile.titles,
            feature_places,
            label_place,
            group_place: group.map(place).transpose()?,
            group: String::new(),
            labels: labels.map(str::to_owned).collect(),
            layout,
        };
        let splitter = || Splitter::new(profile.delimiter, profile.has_quotes);
        Ok(Self { splitter: splitter(), probe: splitter(), unfinished: Default::default(), rows })
    }

    pub fn for_model(input: &mut Input, layout: &TableLayout, needs_labels: bool) -> Result<Self> {
        let (purpose, profile) = (
            TablePurpose::Model { is_live: input.is_live },
            model_columns::profile(input, layout)?,
        );
        let parser = Self::new(&profile, layout.clone(), purpose, needs_labels);
        parser.map_err(|cause| Error::file(input.name(), cause))
    }

    fn open_quote(&self, caller: Caller) -> String {
        let (above, option) = (self.unfinished.1 - 1, caller.spell(Remedy::NO_QUOTES));
        format!(
            "a quote that opens {above} lines above is not closed. If quotes are text, pass {option}"
        )
    }
}

impl RowConverter {
    /// Whether `line` is a complete row if its quotes are read as text.
    fn is_row(&self, line: &str, delimiter: char) -> bool {
        let cells = Vec::from_iter(line.split(delimiter));
        let is_label = |place: usize| self.labels.contains(cells[place].trim());
        cells.len() == self.width
            && self.width > 1
            && (delimiter == '\t' || self.label_place.is_some_and(is_label))
    }

    fn push(
        &mut self,
        line: &str,
        row: &[&str],
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        if row.iter().all(|cell| cell.is_empty()) {
            let ends_group =
                self.group_place.is_none() || self.purpose == TablePurpose::Model { is_live: true };
            return Ok(if ends_group && !sentence.is_row { Role::Blank } else { Role::Verbatim });
        }
        if self.titles > 0 {
            self.titles -= 1;
            return Ok(Role::Verbatim);
        }
        if row == self.header {
            return Ok(Role::Header);
        }
        if is_table_comment(line, row, self.width) {
            notes.count("comments that were skipped");
            return Ok(Role::Verbatim);
        }
        if let Some(&cell) = self.group_place.and_then(|place| row.get(place)) {
            cell.clone_into(&mut self.group);
        }
        if row.len() < self.width || filled(&row[self.width..]) > 0 {
            let model =
                if self.header.is_empty() { "the first row has" } else { "the header names" };
            return Err(format!("found {} cells, but {model} {}", row.len(), self.width));
        }
        let cells = self.feature_places.iter().map(|&place| row[place]);
        match (self.purpose, sentence.is_row) {
            (TablePurpose::Scoring, _) => {
                cells.map(unguarded).for_each(|cell| match self.layout.separator() {
                    Some(_) => sentence.items.fields.push(&cell.replace(',', GUESS_SEPARATOR)),
                    None => sentence.items.fields.push(cell),
                })
            }
            (_, false) => cells.for_each(|cell| {
                sentence.items.fields.push(if cell.is_empty() { "_" } else { cell })
            }),
            (_, true) => self.push_features(row, sentence, notes)?,
        }
        self.label_place.inspect(|&place| self.push_label(row[place], sentence, notes));
        sentence.items.end_item();
        Ok(Role::Item)
    }

    fn push_features(
        &mut self,
        row: &[&str],
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<(), String> {
        let columns =
            || self.layout.features.iter().zip(self.feature_places.iter().map(|&place| row[place]));
        // A model's input was not profiled in full, so any row may be the first to show the decimal
        // mark.
        if self.decimal_mark == DecimalMark::Unknown && self.purpose != TablePurpose::Training {
            let numbers = columns().filter(|(column, _)| column.is_numeric).map(|(_, cell)| cell);
            self.decimal_mark = DecimalMark::of(numbers);
        }
        let items = &mut sentence.items;
        for (column @ Column { name, is_numeric, typical, .. }, cell) in columns() {
            // `nan` is not taken for a missing value, because it as often comes from a failed
            // computation.
            let is_absent = || cell.is_empty() || is_missing(cell) && cell.parse::<f64>().is_err();
            match is_numeric.then(|| self.decimal_mark.read(cell)) {
                Some(Ok(value)) => items.push_attribute(name, value),
                Some(Err(_))
                    if is_absent()
                        && (typical.is_some() || self.purpose == TablePurpose::Training) =>
                {
                    notes.count_warning(format!(
                        "missing numbers in `{name}`, which get its median and a feature"
                    ));
                    column.push_missing(items);
                }
                Some(Err(_)) if column.has_codes && is_code(cell) => {
                    notes.count_warning(format!(
                        "cells in `{name}` that are no numbers, which get its median and their text as a feature"
                    ));
                    column.push_missing(items);
                    column.push_text(cell, items);
                }
                Some(Err(cause)) => return Err(format!("column `{name}`: {cause}")),
                None => column.push_text(cell, items),
            }
        }
        Ok(())
    }

    fn push_label(&self, cell: &str, sentence: &mut Sentence, notes: &mut Notes) {
        match (self.layout.separator(), self.layout.label_cells) {
            (Some(separator), _) => {
                let members =
                    cell.split(separator).map(str::trim).filter(|member| !member.is_empty());
                sentence.push_label_set(members.collect());
            }
            _ if cell.is_empty() => {
                if sentence.is_row {
                    notes.count_warning("rows without a label, which were left out");
                }
                sentence.is_partial = true;
                sentence.labels.push("?");
            }
            (_, Some(LabelCells::Verbatim)) => sentence.labels.push(cell),
            _ => sentence.labels.push(without_zero_decimals(cell)),
        }
    }
}

impl Parser for TableParser {
    fn layout(&self) -> Layout {
        let table = self.rows.layout.clone();
        let places = table.extras.group.as_ref().map(|_| Places::of_inputs(table.features.len()));
        Layout { table: Some(table), places, ..Layout::of(Format::Csv) }
    }

    fn starts_another(&mut self, line: &str) -> bool {
        let Some(place) = self.rows.group_place.filter(|_| !self.splitter.is_in_quotes) else {
            return false;
        };
        let is_new = |row: Vec<&str>| {
            row.get(place).is_some_and(|cell| !cell.is_empty() && *cell != self.rows.group)
        };
        self.probe.reset();
        self.probe.feed(line).map(is_new).or_else(|| self.probe.feed("\"").map(is_new))
            == Some(true)
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        let (delimiter, rows) = (char::from(self.splitter.delimiter), &mut self.rows);
        let (first, lines, bytes) = &mut self.unfinished;
        sentence.lines.delimiter = Some(delimiter);
        if *lines == 1 && rows.is_row(first, delimiter) && rows.is_row(line, delimiter) {
            return Err(format!(
                "a stray quote on the line above, in `{first}`, joins it with this one: double the quote, or pass {}",
                notes.caller.spell(Remedy::NO_QUOTES)
            ));
        }
        if let Some(row) = self.splitter.feed(line) {
            (*lines, *bytes) = (0, 0);
            return rows.push(line, &row, sentence, notes);
        }
        (*lines, *bytes) = (*lines + 1, *bytes + line.len() + 1);
        if *lines == 1 {
            line.clone_into(first);
        }
        // Waiting for the closing quote would leave this request and the next ones unanswered.
        let (is_live, mut cells) =
            (rows.purpose == TablePurpose::Model { is_live: true }, line.split(delimiter));
        let is_whole = *lines == 1
            && cells.clone().count() == rows.width
            && !cells.next_back().is_some_and(|last| last.starts_with('"'));
        match is_live {
            true if is_whole => Err("a quote is not closed".into()),
            _ if *bytes > MAX_CELL_BYTES || is_live && *lines >= SAMPLE_LINES => {
                Err(self.open_quote(notes.caller))
            }
            _ => Ok(Role::Verbatim),
        }
    }

    fn finish(&self, caller: Caller) -> Result<(), String> {
        if self.splitter.is_in_quotes { Err(self.open_quote(caller)) } else { Ok(()) }
    }

    fn forget(&mut self, _: bool) {
        self.splitter.reset();
        self.unfinished = Default::default();
    }
}
