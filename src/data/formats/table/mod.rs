//! Rows of a CSV or TSV file with a header.

use std::collections::HashSet;

use super::detect::SAMPLE_LINES;
use crate::data::layout::{Column, LabelCells, TableLayout};
use crate::data::lines::Role;
use crate::data::text::cells::{Splitter, common_width, filled};
use crate::data::text::numbers::{DecimalMark, is_missing, looks_numeric, without_zero_decimals};
use crate::data::{Input, Sentence};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct TableParser {
    pub layout: TableLayout,
    splitter: Splitter,
    decimal_mark: DecimalMark,
    header: Vec<String>,
    is_past_header: bool,
    /// Where the layout's columns are in this file.
    feature_places: Vec<usize>,
    label_place: Option<usize>,
    /// The lines so far of a row that ends inside quotes.
    unfinished_lines: usize,
}

/// The first rows of a file, from its header on.
struct Sample {
    splitter: Splitter,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Sample {
    fn of(input: &mut Input, known: Option<&TableLayout>) -> Result<Self> {
        let lines: Vec<&str> = input.peek(SAMPLE_LINES)?.collect();
        let splitter = Splitter::guess(&lines).unwrap_or_else(|| Splitter::new(b'\t'));
        let mut rows = splitter.rows(&lines);
        let fault = |cause| Error::file(input.name(), cause);
        let (width, _) =
            common_width(&rows).ok_or_else(|| fault("there is no header and no row"))?;
        // A title above the header fills fewer cells, even if it is padded to the same width.
        let fullest = rows.iter().map(|row| filled(row)).max().unwrap_or(0).min(width);
        let titles = rows
            .iter()
            .take_while(|row| {
                2 * filled(row) <= fullest || filled(row) + 1 < fullest && row.len() < width
            })
            .count();
        let header = rows.drain(..=titles.min(rows.len() - 1)).next_back().unwrap_or_default();
        let sample = Self { splitter, header, rows };
        sample.check_header(known).map_err(|cause| Error::file(input.name(), cause))?;
        Ok(sample)
    }

    fn column(&self, place: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows
            .iter()
            .filter_map(move |row| row.get(place))
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    fn is_numeric(&self, place: usize) -> bool {
        let cells = self.column(place).filter(|cell| !is_missing(cell));
        2 * cells.clone().filter(|cell| looks_numeric(cell)).count() >= cells.count()
    }

    fn check_header(&self, known: Option<&TableLayout>) -> Result<(), String> {
        // Names such as 0, 1, 2 or years count upwards. Measurements do not.
        let numbers = self.header.iter().filter(|name| looks_numeric(name));
        let counts: Option<Vec<u32>> = numbers.map(|name| name.parse().ok()).collect();
        let is_counted = counts.is_some_and(|counts| {
            counts.len() > 1
                && counts.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1))
        });
        let mut over_numbers = (0..self.header.len())
            .filter(|&place| !self.header[place].is_empty() && self.is_numeric(place))
            .peekable();
        let is_named = |layout: &TableLayout| {
            layout.features.iter().all(|column| self.header.contains(&column.name))
        };
        if !is_counted
            && over_numbers.peek().is_some()
            && over_numbers.all(|place| looks_numeric(&self.header[place]))
            && !known.is_some_and(is_named)
        {
            return Err("the first row holds numbers: add a header that names the columns".into());
        }
        let mut seen = HashSet::new();
        match self.header.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            Some(name) => Err(format!("the header names two columns `{name}`")),
            None => Ok(()),
        }
    }

    fn place(&self, name: &str) -> Result<usize, String> {
        self.header.iter().position(|other| other == name).ok_or_else(|| {
            let shown = self.header[..self.header.len().min(12)].join(", ");
            let more = if self.header.len() > 12 { " and more" } else { "" };
            format!("there is no column `{name}`: the header has {shown}{more}")
        })
    }

    fn into_parser(self, layout: TableLayout, needs_labels: bool) -> Result<TableParser, String> {
        let places = layout.features.iter().map(|column| self.place(&column.name));
        let feature_places: Vec<usize> = places.collect::<Result<_, _>>()?;
        let label_place = needs_labels.then(|| self.place(&layout.label)).transpose()?;
        let numeric =
            layout.features.iter().zip(&feature_places).filter(|(column, _)| column.is_numeric);
        let decimal_mark = DecimalMark::of(numeric.flat_map(|(_, &place)| self.column(place)));
        let Self { splitter, header, .. } = self;
        Ok(TableParser {
            layout,
            splitter,
            decimal_mark,
            header,
            is_past_header: false,
            feature_places,
            label_place,
            unfinished_lines: 0,
        })
    }
}

impl TableParser {
    /// The label is the column of that name or number, or else the last. A column without a name, such as a
    /// row number, is left out.
    pub fn for_training(
        input: &mut Input,
        label: Option<&str>,
        label_cells: Option<LabelCells>,
    ) -> Result<Self> {
        let sample = Sample::of(input, None)?;
        let named = || sample.header.iter().enumerate().filter(|(_, name)| !name.is_empty());
        let numbered = |label: &str| {
            sample.header.get(label.parse::<usize>().ok()?.checked_sub(1)?).map(String::as_str)
        };
        let label = label
            .map(|label| numbered(label).filter(|_| sample.place(label).is_err()).unwrap_or(label));
        let label = label.or(named().next_back().map(|(_, name)| &**name)).unwrap_or("").to_owned();
        let features: Vec<Column> = (named().filter(|(_, name)| **name != label))
            .map(|(place, name)| Column {
                name: name.clone(),
                is_numeric: sample.is_numeric(place),
            })
            .collect();
        let parser = if features.is_empty() {
            Err("found one column, but features and a label are needed, separated by commas, semicolons or TABs".into())
        } else {
            sample.into_parser(TableLayout { label, features, label_cells }, true)
        };
        parser.map_err(|cause| Error::file(input.name(), cause))
    }

    pub fn for_model(input: &mut Input, layout: &TableLayout, needs_labels: bool) -> Result<Self> {
        let parser = Sample::of(input, Some(layout))?.into_parser(layout.clone(), needs_labels);
        parser.map_err(|cause| Error::file(input.name(), cause))
    }

    /// Adds a line to `sentence`.
    pub fn parse(&mut self, line: &str, sentence: &mut Sentence) -> Result<Role, String> {
        sentence.lines.delimiter = Some(self.splitter.delimiter.into());
        let Some(row) = self.splitter.feed(line) else {
            self.unfinished_lines += 1;
            return if self.unfinished_lines < SAMPLE_LINES {
                Ok(Role::Verbatim)
            } else {
                Err(self.open_quote())
            };
        };
        self.unfinished_lines = 0;
        if filled(&row) == 0 {
            return Ok(Role::Verbatim);
        }
        if row == self.header {
            self.is_past_header = true;
            return Ok(Role::Header);
        }
        if !self.is_past_header {
            return Ok(Role::Verbatim);
        }
        // Cells past the last name may be missing or left empty.
        let named =
            self.header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if row.len() < named || filled(&row[named..]) > 0 {
            return Err(format!("found {} cells, but the header names {named}", row.len()));
        }
        for (Column { name, is_numeric }, &place) in
            self.layout.features.iter().zip(&self.feature_places)
        {
            let cell = &row[place];
            if *is_numeric {
                let value = self
                    .decimal_mark
                    .read(cell)
                    .map_err(|cause| format!("column `{name}`: {cause}"))?;
                sentence.items.push_attribute(name, value);
            } else {
                sentence.items.push_attribute(&format!("{name}={cell}"), 1.0);
            }
        }
        match (self.label_place.map(|place| &*row[place]), self.layout.label_cells) {
            (Some(cell), Some(LabelCells::Sets)) => {
                let members = cell.split(',').map(str::trim).filter(|label| !label.is_empty());
                sentence.push_label_set(members.collect());
            }
            (Some(""), _) => {
                return Err(format!("column `{}`: the label is empty", self.layout.label));
            }
            (Some(label), Some(LabelCells::Verbatim)) => sentence.labels.push(label),
            (Some(label), None) => sentence.labels.push(without_zero_decimals(label)),
            (None, _) => {}
        }
        sentence.items.end_item();
        Ok(Role::Item)
    }

    /// Fails if the file has ended inside quotes.
    pub fn finish(&self) -> Result<(), String> {
        if self.splitter.is_in_quotes() { Err(self.open_quote()) } else { Ok(()) }
    }

    fn open_quote(&self) -> String {
        format!("a quote that opens {} lines above is not closed", self.unfinished_lines - 1)
    }
}
