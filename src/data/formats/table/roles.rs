//! What each column of a table is for: the label, a group, a number, a category or a text.

use std::collections::HashSet;

use super::sample::Sample;
use super::values::{TEXT_WORDS, are_numbers, are_texts, counts_up, is_code, mean_words};
use crate::data::formats::parser::is_most;
use crate::data::layout::{Column, MAX_COLUMNS, TableExtras, TableLayout};
use crate::data::{Notes, ReadOptions, TagCounts, is_in_chunk, listed};

/// With fewer rows, it is no surprise that all values differ.
const MIN_ROWS: usize = 20;

/// A column of numbers with more other cells than this share is one of codes, such as tickets or dates.
const MAX_TYPOS: f64 = 0.1;

const WORD_NAMES: [&str; 6] = ["word", "words", "token", "tokens", "form", "text"];
const GROUP_NAMES: [&str; 5] = ["sent", "seq", "doc", "utt", "par"];

/// Whether `cell` begins a new group after the `previous` cell. `current` is the last that was filled.
pub fn starts_group(cell: &str, previous: &str, current: &str) -> bool {
    !cell.is_empty() && (cell != current || previous.is_empty())
}

impl Sample {
    fn is_named(&self, place: usize, test: impl Fn(&str) -> bool) -> bool {
        test(&self.header[place].to_lowercase())
    }

    fn distinct(&self, place: usize) -> usize {
        HashSet::<_>::from_iter(self.column(place)).len()
    }

    fn word_column(&self, among: &[usize]) -> Option<usize> {
        among.iter().copied().find(|&place| self.is_named(place, |name| WORD_NAMES.contains(&name)))
    }

    /// The number of groups that a column makes, if it looks meant to.
    fn groups(&self, place: usize, has_tags: bool) -> Option<usize> {
        let (mut previous, mut current, mut groups) = ("", "", 0);
        for cell in self.cells(place) {
            groups += usize::from(starts_group(cell, previous, current));
            (previous, current) = (cell, if cell.is_empty() { current } else { cell });
        }
        let is_named = self
            .is_named(place, |name| GROUP_NAMES.iter().any(|start| name.starts_with(start)))
            && !self
                .is_named(place, |name| name.starts_with("sentiment") || name.starts_with("part"));
        let is_filled = self.cells(place).next().is_some_and(|first| !first.is_empty());
        let is_id = has_tags
            && groups > 1
            && self.distinct(place) == groups
            && 3 * groups <= 2 * self.rows.len();
        (is_filled && groups < self.rows.len() && (is_named || is_id)).then_some(groups)
    }

    /// The column that groups rows into sequences: the finest, where tags or the header speak for one.
    pub fn group(&self, among: &[usize], label: usize) -> Option<usize> {
        let has_tags = TagCounts::of(self.column(label)).are_clearly_tags();
        let word = self.word_column(among).filter(|&word| !are_texts(self.column(word)));
        let candidates =
            among.iter().filter(|&&place| Some(place) != word && (has_tags || word.is_some()));
        let counted = candidates.filter_map(|&place| Some((self.groups(place, has_tags)?, place)));
        counted
            .min_by_key(|&(groups, place)| (std::cmp::Reverse(groups), place))
            .map(|(_, place)| place)
    }

    /// The last column, unless chunk tags are elsewhere, or it holds the texts to classify.
    fn label(&self, places: &[usize], notes: &mut Notes) -> Result<usize, String> {
        let Some((&last, others)) = places.split_last() else { return Ok(0) };
        let repeats = |place: &usize| !is_most(self.distinct(*place), self.column(*place).count());
        let has_tags = |place: &usize| {
            // The first cells rule out nearly all of a wide table's columns.
            self.column(*place).take(MIN_ROWS).any(|cell| is_in_chunk(cell).is_some())
                && TagCounts::of(self.column(*place)).are_clearly_tags()
                && self.column(*place).any(|cell| cell == "O")
        };
        let (doubt, candidates): (_, Vec<_>) =
            match Vec::from_iter(others.iter().copied().filter(has_tags)) {
                tags if !tags.is_empty() && !TagCounts::of(self.column(last)).are_mostly_tags() => {
                    ("the chunk tags are not in the last column", tags)
                }
                _ if !others.is_empty() && !repeats(&last) && are_texts(self.column(last)) => (
                    "the last column holds texts that mostly differ",
                    others.iter().copied().filter(repeats).collect(),
                ),
                _ => return Ok(last),
            };
        match candidates[..] {
            [place] => {
                let name = &self.header[place];
                notes.warnings.push(format!(
                    "{doubt}, so `{name}` is the label: --label-column chooses another"
                ));
                Ok(place)
            }
            [] if self.rows.len() < MIN_ROWS => Ok(last),
            _ => Err(format!("{doubt}: name the label with --label-column")),
        }
    }

    /// A column without a name, such as a row number, is left out.
    pub fn roles(&self, options: &ReadOptions, notes: &mut Notes) -> Result<TableLayout, String> {
        let find = |column: &Option<String>| column.as_ref().map(|own| self.find(own)).transpose();
        let find_all = |columns: &[String]| -> Result<HashSet<usize>, String> {
            columns.iter().map(|column| self.find(column)).collect()
        };
        let earlier = options.earlier.as_ref().and_then(|layout| layout.table.as_ref());
        let mut ignored = find_all(&options.ignored_columns)?;
        let earlier_ignored = earlier.into_iter().flat_map(|table| &table.extras.ignored);
        ignored.extend(earlier_ignored.filter_map(|name| self.place(name).ok()));
        let is_used = |place: &usize| !self.header[*place].is_empty() && !ignored.contains(place);
        let mut places = Vec::from_iter((0..self.header.len()).filter(is_used));
        let group = find(&options.group_column)?;
        places.retain(|&place| Some(place) != group);
        let label = find(&options.label_column)?.map_or_else(|| self.label(&places, notes), Ok)?;
        places.retain(|&place| place != label);

        let has_tags = TagCounts::of(self.column(label)).are_clearly_tags();
        let group = match (group, earlier) {
            (Some(group), _) => Some(self.header[group].clone()),
            (None, Some(earlier)) => earlier.extras.group.clone(),
            (None, None) => match self.group(&places, label) {
                Some(group) => Some(self.header[group].clone()),
                None => (has_tags && self.has_breaks).then(String::new),
            },
        };
        places.retain(|&place| Some(&self.header[place]) != group.as_ref());
        if places.is_empty() {
            return Err("found one column, but features and a label are needed, separated by commas, semicolons or TABs".into());
        }
        let features = match &group {
            Some(group) => {
                self.token_columns(places, find(&options.word_column)?, group, earlier, notes)?
            }
            None => self.row_columns(&places, &find_all(&options.text_columns)?, earlier, notes),
        };
        if has_tags && group.is_none() {
            notes.warnings.push("the labels are chunk tags, but each row is an example: --group-column makes sequences".into());
        }
        let extras = TableExtras {
            group,
            headless: (!self.has_header).then_some((self.splitter.delimiter, self.header.len())),
            has_no_quotes: !self.splitter.has_quotes,
            ignored: (0..self.header.len())
                .filter(|place| ignored.contains(place))
                .map(|place| self.header[place].clone())
                .collect(),
        };
        Ok(TableLayout {
            label: self.header[label].clone(),
            features,
            label_cells: options.label_cells,
            extras,
        })
    }

    /// The word, and then the columns that are neither an index nor a coarser group.
    fn token_columns(
        &self,
        mut places: Vec<usize>,
        word: Option<usize>,
        group: &str,
        earlier: Option<&TableLayout>,
        notes: &mut Notes,
    ) -> Result<Vec<Column>, String> {
        if let Some(earlier) = earlier.filter(|table| table.extras.group.is_some()) {
            return Ok(earlier.features.clone());
        }
        let first = places[0];
        let named = word.or(self.word_column(&places));
        places
            .retain(|&place| !counts_up(self.cells(place)) && self.groups(place, false).is_none());
        let word = named.or(places.first().copied()).unwrap_or(first);
        places.retain(|&place| place != word);
        if places.len() + 2 > MAX_COLUMNS {
            return Err(format!("a token may have at most {MAX_COLUMNS} columns"));
        }
        let names = |places: &[usize]| listed(places.iter().map(|&place| &self.header[place]));
        notes.remarks.push(format!(
            "{} the rows into sequences, and the word is {}{}",
            if group.is_empty() { "empty rows cut".into() } else { format!("`{group}` groups") },
            names(&[word]),
            if places.is_empty() { String::new() } else { format!(", beside {}", names(&places)) }
        ));
        Ok([word]
            .iter()
            .chain(&places)
            .map(|&place| Column::new(&self.header[place], false))
            .collect())
    }

    fn row_columns(
        &self,
        places: &[usize],
        texts: &HashSet<usize>,
        earlier: Option<&TableLayout>,
        notes: &mut Notes,
    ) -> Vec<Column> {
        let (mut unique, mut mixed) = (Vec::new(), Vec::new());
        let column = |&place: &usize| {
            let (name, cells) = (&self.header[place], self.column(place));
            let (count, is_alone) = (cells.clone().count(), places.len() == 1);

            let mut is_numeric = !texts.contains(&place) && are_numbers(cells.clone());
            let words =
                if is_numeric { cells.clone().filter(|cell| is_code(cell)).count() } else { 0 };
            if words > 2 && words as f64 > MAX_TYPOS * count as f64 {
                mixed.push(name);
                is_numeric = false;
            }
            let (distinct, length) =
                if is_numeric { (0, 0) } else { (self.distinct(place), mean_words(cells.clone())) };
            let known = earlier
                .filter(|_| !is_numeric)
                .and_then(|table| table.features.iter().find(|own| own.name == *name));
            let is_text = length >= TEXT_WORDS && (is_alone || is_most(distinct, count));
            let has_ngrams =
                texts.contains(&place) || known.map_or(is_text, |known| known.has_ngrams);
            let is_prose =
                has_ngrams && (is_alone || texts.contains(&place) || length >= 2 * TEXT_WORDS);
            let is_counter = || counts_up(cells.clone()) && self.distinct(place) == count;
            if count >= MIN_ROWS && (distinct == count && !is_prose || is_numeric && is_counter()) {
                unique.push(name);
            }
            Column { has_ngrams, ..Column::new(name, is_numeric) }
        };
        let columns = Vec::from_iter(places.iter().map(column));
        let with_ngrams =
            Vec::from_iter(columns.iter().filter(|own| own.has_ngrams).map(|own| &own.name));
        if !with_ngrams.is_empty() {
            notes
                .remarks
                .push(format!("word and character n-grams are taken from {}", listed(with_ngrams)));
        }
        if !unique.is_empty() {
            notes.warnings.push(format!(
                "all values differ in {}: leave out an id or a name with --ignore-column",
                listed(unique)
            ));
        }
        if !mixed.is_empty() {
            notes.warnings.push(format!(
                "not all cells in {} are numbers, so all are read as categories",
                listed(mixed)
            ));
        }
        columns
    }
}
