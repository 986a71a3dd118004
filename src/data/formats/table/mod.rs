//! Rows of a CSV or TSV file.

mod roles;
mod sample;
mod values;

use std::collections::HashSet;

use super::columns::looks_like_comment;
use super::parser::{Parser, SAMPLE_LINES};
use crate::data::layout::{Column, LabelCells, Places, TableLayout};
use crate::data::lines::Role;
use crate::data::text::cells::{Splitter, filled, unguarded};
use crate::data::text::numbers::{DecimalMark, is_missing, number, without_zero_decimals};
use crate::data::{Format, Input, Layout, Notes, ReadOptions, Sentence};
use crate::{Error, Result};
pub(super) use sample::{Sample, has_stray_quotes};
pub(super) use values::{are_texts, counts_up};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    Training,
    /// The rows are known only one at a time if it is live.
    Model {
        is_live: bool,
    },
    /// The only feature is a guess, which is read as the word.
    Scoring,
}

#[derive(Debug)]
pub(super) struct TableParser {
    layout: TableLayout,
    purpose: Use,
    splitter: Splitter,
    /// Splits single lines, and leaves the row in `splitter` alone.
    probe: Splitter,
    /// `None` while no number has shown it.
    decimal_mark: Option<DecimalMark>,
    /// Empty if there is none.
    header: Vec<String>,
    width: usize,
    /// The filled rows that are still to come before the header or the first row.
    titles: usize,
    /// Where the layout's columns are in this file.
    feature_places: Vec<usize>,
    label_place: Option<usize>,
    group_place: Option<usize>,
    /// The last row's group cell, and the last one that was filled.
    groups: [String; 2],
    /// Those of the first rows.
    labels: HashSet<String>,
    /// The lines so far of a row that ends inside quotes.
    unfinished: Vec<String>,
}

impl TableParser {
    fn new(
        sample: Sample,
        layout: TableLayout,
        purpose: Use,
        needs_labels: bool,
    ) -> Result<Self, String> {
        // Without a header, a file that lacks the label's column has the later ones further left.
        let total = layout.extras.headless.map(|(_, total)| total);
        let gap =
            layout.label.parse::<usize>().ok().filter(|_| total == Some(sample.header.len() + 1));
        if let Some(total) =
            total.filter(|&total| total != sample.header.len() && (gap.is_none() || needs_labels))
        {
            let or = if needs_labels { "" } else { ", or the same without the label" };
            return Err(format!(
                "found {} columns, but the model reads {total} without a header{or}",
                sample.header.len()
            ));
        }
        let place = |name: &str| match (gap, name.parse::<usize>()) {
            (Some(gap), Ok(number)) if number > gap => sample.place(&(number - 1).to_string()),
            _ => sample.place(name),
        };
        let places = layout.features.iter().map(|column| place(&column.name));
        let feature_places: Vec<usize> = places.collect::<Result<_, _>>()?;
        let label_place = needs_labels.then(|| place(&layout.label)).transpose()?;
        let group = layout.extras.group.as_deref().filter(|group| !group.is_empty());
        let numeric =
            layout.features.iter().zip(&feature_places).filter(|(column, _)| column.is_numeric);
        let decimal_mark = DecimalMark::of(numeric.flat_map(|(_, &place)| sample.column(place)));
        let labels = label_place.into_iter().flat_map(|place| sample.column(place));
        Ok(Self {
            purpose,
            probe: Splitter::quoting(sample.splitter.delimiter, sample.splitter.has_quotes),
            decimal_mark: (purpose != Use::Model { is_live: true }).then_some(decimal_mark),
            // Cells past the last name may be missing or left empty.
            width: sample
                .header
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1),
            titles: sample.titles,
            feature_places,
            label_place,
            group_place: group.map(place).transpose()?,
            groups: Default::default(),
            labels: labels.map(str::to_owned).collect(),
            unfinished: Vec::new(),
            header: if sample.has_header { sample.header } else { Vec::new() },
            splitter: sample.splitter,
            layout,
        })
    }

    pub fn for_training(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let earlier =
            options.earlier.as_ref().and_then(|own| own.table.as_ref()).map(|table| &table.extras);
        let is_name = |column: &String| column.parse::<usize>().is_err();
        let names_a_column = options.label_column.iter().chain(&options.group_column).any(is_name);
        let has_header = (options.has_header)
            .or(earlier.map(|extras| extras.headless.is_none()))
            .or(names_a_column.then_some(true));
        let has_no_quotes = options.has_no_quotes || earlier.is_some_and(|own| own.has_no_quotes);
        let sample = Sample::of(input, has_header, !has_no_quotes)?;
        let layout = sample.roles(options, &mut input.notes);
        let parser = layout.and_then(|layout| Self::new(sample, layout, Use::Training, true));
        parser.map_err(|cause| Error::file(input.name(), cause))
    }

    pub fn for_model(input: &mut Input, layout: &TableLayout, needs_labels: bool) -> Result<Self> {
        let purpose = Use::Model { is_live: input.is_live };
        let parser =
            Self::new(Sample::for_model(input, layout)?, layout.clone(), purpose, needs_labels);
        parser.map_err(|cause| Error::file(input.name(), cause))
    }

    pub fn for_scoring(sample: Sample, layout: TableLayout) -> Result<Self, String> {
        Self::new(sample, layout, Use::Scoring, true)
    }

    /// Fails if the lines that a quote has joined are each a row as they stand.
    fn check_quotes(&self) -> Result<(), String> {
        let delimiter = char::from(self.splitter.delimiter);
        let is_row = |line: &String| {
            let cells = Vec::from_iter(line.split(delimiter));
            let is_label = |place: usize| self.labels.contains(cells[place].trim());
            cells.len() == self.width
                && self.width > 1
                && (delimiter == '\t' || self.label_place.is_some_and(is_label))
        };
        let is_live = self.purpose == Use::Model { is_live: true };
        let has_width = |line: &String| line.split(delimiter).count() == self.width;
        match &self.unfinished[..] {
            // Waiting for the closing quote would leave this request and the next ones unanswered.
            [line]
                if is_live
                    && has_width(line)
                    && !line
                        .split(delimiter)
                        .next_back()
                        .is_some_and(|last| last.starts_with('"')) =>
            {
                Err("a quote is not closed".into())
            }
            [first, second] if is_row(first) && is_row(second) => Err(format!(
                "a stray quote on the line above, in `{first}`, joins it with this one: double the quote, or pass --no-quotes"
            )),
            lines if lines.len() >= SAMPLE_LINES => Err(self.open_quote()),
            _ => Ok(()),
        }
    }

    fn open_quote(&self) -> String {
        let above = self.unfinished.len() - 1;
        format!(
            "a quote that opens {above} lines above is not closed. If quotes are text, pass --no-quotes"
        )
    }

    fn push_features(
        &mut self,
        row: &[String],
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<(), String> {
        let columns = || {
            self.layout.features.iter().zip(self.feature_places.iter().map(|&place| &*row[place]))
        };
        let numbers = columns().filter(|(column, _)| column.is_numeric).map(|(_, cell)| cell);
        let mark = self.decimal_mark.unwrap_or_else(|| DecimalMark::of(numbers.clone()));
        if self.decimal_mark.is_none()
            && (mark == DecimalMark::Comma
                || numbers.clone().any(|cell| cell.contains('.') && number(cell).is_some()))
        {
            self.decimal_mark = Some(mark);
        }
        let items = &mut sentence.items;
        for (column @ Column { name, is_numeric, typical, .. }, cell) in columns() {
            // `nan` comes from a computation that has gone wrong as often as it marks a gap.
            let is_gap = || cell.is_empty() || is_missing(cell) && cell.parse::<f64>().is_err();
            match is_numeric.then(|| mark.read(cell)) {
                Some(Ok(value)) => items.push_attribute(name, value),
                Some(Err(_))
                    if is_gap() && (typical.is_some() || self.purpose == Use::Training) =>
                {
                    notes.count_doubt(format!(
                        "missing numbers in `{name}`, which get its median and a feature"
                    ));
                    column.push_gap(items);
                }
                Some(Err(cause)) => {
                    let hint = if self.purpose == Use::Training {
                        ". --ignore-column leaves it out"
                    } else {
                        ""
                    };
                    return Err(format!("column `{name}`: {cause}{hint}"));
                }
                None => column.push_text(cell, items),
            }
        }
        Ok(())
    }

    fn push_label(&self, cell: &str, sentence: &mut Sentence) -> Result<(), String> {
        match self.layout.label_cells {
            Some(LabelCells::Sets) => {
                let members = cell.split(',').map(str::trim).filter(|label| !label.is_empty());
                sentence.push_label_set(members.collect());
            }
            _ if cell.is_empty() && !sentence.is_row => {
                sentence.is_partial = true;
                sentence.labels.push("?");
            }
            _ if cell.is_empty() => {
                return Err(format!("column `{}`: the label is empty", self.layout.label));
            }
            Some(LabelCells::Verbatim) => sentence.labels.push(cell),
            None => sentence.labels.push(without_zero_decimals(cell)),
        }
        Ok(())
    }
}

impl Parser for TableParser {
    fn layout(&self) -> Layout {
        let places = self
            .layout
            .extras
            .group
            .as_ref()
            .map(|_| Places::of_inputs(self.layout.features.len()));
        Layout { table: Some(self.layout.clone()), places, ..Layout::of(Format::Csv) }
    }

    fn starts_another(&mut self, line: &str) -> bool {
        let Some(place) = self.group_place.filter(|_| self.unfinished.is_empty()) else {
            return false;
        };
        self.probe.reset();
        let row = self.probe.feed(line).or_else(|| self.probe.feed("\"")).unwrap_or_default();
        let [previous, current] = &self.groups;
        row.get(place).is_some_and(|cell| roles::starts_group(cell, previous, current))
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        sentence.lines.delimiter = Some(self.splitter.delimiter.into());
        let row = self.splitter.feed(line);
        if row.is_none() || !self.unfinished.is_empty() {
            self.unfinished.push(line.into());
            self.check_quotes()?;
        }
        let Some(row) = row else { return Ok(Role::Verbatim) };
        self.unfinished.clear();
        if filled(&row) == 0 {
            let ends_group =
                self.group_place.is_none() || self.purpose == Use::Model { is_live: true };
            return Ok(if ends_group && !sentence.is_row { Role::Blank } else { Role::Verbatim });
        }
        if self.titles > 0 {
            self.titles -= 1;
            return Ok(Role::Verbatim);
        }
        if row == self.header {
            return Ok(Role::Header);
        }
        if row.len() < self.width && filled(&row) == 1 && looks_like_comment(line) {
            notes.count("comments that were skipped");
            return Ok(Role::Verbatim);
        }
        if let Some(cell) = self.group_place.and_then(|place| row.get(place)) {
            let [previous, current] = &mut self.groups;
            previous.clone_from(cell);
            if !cell.is_empty() {
                current.clone_from(cell);
            }
        }
        if row.len() < self.width || filled(&row[self.width..]) > 0 {
            let model =
                if self.header.is_empty() { "the first row has" } else { "the header names" };
            return Err(format!("found {} cells, but {model} {}", row.len(), self.width));
        }
        let cells = self.feature_places.iter().map(|&place| &*row[place]);
        match (self.purpose, sentence.is_row) {
            (Use::Scoring, _) => cells.for_each(|cell| sentence.items.fields.push(unguarded(cell))),
            (_, false) => cells.for_each(|cell| {
                sentence.items.fields.push(if cell.is_empty() { "_" } else { cell })
            }),
            (_, true) => self.push_features(&row, sentence, notes)?,
        }
        self.label_place.map_or(Ok(()), |place| self.push_label(&row[place], sentence))?;
        sentence.items.end_item();
        Ok(Role::Item)
    }

    fn finish(&self) -> Result<(), String> {
        if self.unfinished.is_empty() { Ok(()) } else { Err(self.open_quote()) }
    }

    fn forget(&mut self, _: bool) {
        self.splitter.reset();
        self.unfinished.clear();
    }
}
