//! What the first lines of a file of columns show: the separator, comments, an index and the label.

use std::collections::HashSet;

use super::fields::{blocks, looks_like_comment, split};
use crate::data::metrics::chunks::chunk_type;
use crate::data::{Notes, TagCounts};

/// If this many lines all split alike on spaces, the spaces separate columns even beside TABs.
const LINES_FOR_MIXED_SEPARATORS: usize = 20;

/// With fewer tokens, the number of different values in a column says nothing.
const MIN_TOKENS: usize = 40;

/// Entities inside others are at least this many times rarer than the outer ones.
const NESTING: usize = 3;

pub struct Evidence<'a> {
    pub may_use_tabs: bool,
    /// The first line that is surely a token.
    pub first: Option<&'a str>,
    pub tabs: bool,
    pub total: usize,
    /// The tokens that have `total` columns, by sentence.
    sentences: Vec<Vec<Vec<&'a str>>>,
    /// The lines that begin a sentence with `#`.
    hashed: Vec<&'a str>,
}

impl<'a> Evidence<'a> {
    pub fn of(lines: &[&'a str]) -> Self {
        let tokens = || blocks(lines).flat_map(|(_, tokens)| tokens).copied();
        let counts = Vec::from_iter(
            tokens().map(|line| (split(line, true).count(), split(line, false).count())),
        );
        let is_mixed = counts.len() >= LINES_FOR_MIXED_SEPARATORS
            && counts.iter().all(|&(_, by_both)| by_both == counts[0].1)
            && counts.iter().any(|&(by_tabs, by_both)| by_tabs < by_both);
        let (by_tabs, by_both) = counts.first().copied().unwrap_or_default();
        let tabs = !is_mixed && by_tabs > 1;
        let total = if tabs { by_tabs } else { by_both };
        let rows = |tokens: &[&'a str]| {
            let rows = tokens.iter().map(|line| Vec::from_iter(split(line, tabs)));
            rows.filter(|row| row.len() == total).collect()
        };
        Self {
            may_use_tabs: !is_mixed,
            first: tokens().next(),
            tabs,
            total,
            sentences: blocks(lines).map(|(_, tokens)| rows(tokens)).collect(),
            hashed: blocks(lines).flat_map(|(first, _)| first).copied().collect(),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Vec<&'a str>> + Clone {
        self.sentences.iter().flatten()
    }

    pub fn column(&self, place: usize) -> impl Iterator<Item = &'a str> + Clone {
        self.rows().filter_map(move |row| row.get(place).copied())
    }

    fn distinct(&self, place: usize) -> HashSet<&'a str> {
        self.column(place).collect()
    }

    /// Whether a `#` line has other columns than a token, or two have labels that no token has.
    pub fn has_comments(&self, label: usize) -> bool {
        let (known, mut unknown) = (self.distinct(label), HashSet::new());
        for line in self.hashed.iter().filter(|line| looks_like_comment(line)) {
            let row = Vec::from_iter(split(line, self.tabs));
            if row.len() != self.total {
                return self.first.is_some();
            }
            unknown.extend(
                row.get(label).copied().filter(|label| !known.contains(label) && *label != "#"),
            );
        }
        unknown.len() > 1
    }

    /// Whether a column counts the tokens, in each sentence or through the file.
    pub fn is_index(&self, place: usize) -> bool {
        let (mut last, mut steps) = (None, 0);
        for rows in &self.sentences {
            for (position, row) in rows.iter().enumerate() {
                let Ok(index) = row[place].parse::<u32>().map(u64::from) else { return false };
                let follows = last.replace(index).map(|last| last + 1) == Some(index);
                if !(follows || position == 0 && index <= 1) {
                    return false;
                }
                steps += usize::from(position > 0);
            }
        }
        steps > 0
    }

    /// Whether the last column may hold entities that are rarer than the sample is long.
    pub fn needs_more_lines(&self) -> bool {
        let last = self.total.saturating_sub(1);
        self.distinct(last) == HashSet::from(["O"]) && !self.tag_columns().is_empty()
    }

    fn tag_columns(&self) -> Vec<usize> {
        let others = 0..self.total.saturating_sub(1);
        others.filter(|&place| TagCounts::of(self.column(place)).are_clearly_tags()).collect()
    }

    /// The label's column: the last, unless the tags are clearly elsewhere.
    pub fn label(&self, notes: &mut Notes) -> Result<usize, String> {
        let last = self.total - 1;
        let (own, others) = (TagCounts::of(self.column(last)), self.tag_columns());
        let types = |place| HashSet::<_>::from_iter(self.column(place).filter_map(chunk_type));
        let is_outer = |&place: &usize| {
            own.are_mostly_tags()
                && (self.distinct(last).len() == 1 && own.outside > 0
                    || TagCounts::of(self.column(place)).typed >= NESTING * own.typed
                        && !types(last).is_disjoint(&types(place)))
        };
        let (place, reason) = match others[..] {
            [.., place] if is_outer(&place) => (place, "has far more chunks than the last"),
            [place] if !own.are_mostly_tags() => (place, "holds chunk tags and the last does not"),
            [first, second, ..] if !own.are_mostly_tags() => {
                return Err(format!(
                    "columns {} and {} hold chunk tags, and the last does not: choose one with --label-column",
                    first + 1,
                    second + 1
                ));
            }
            _ => return self.check_last().map(|()| last),
        };
        notes.warnings.push(format!(
            "column {} {reason}, so it is the label: --label-column chooses another",
            place + 1
        ));
        Ok(place)
    }

    /// Labels repeat more than words do.
    fn check_last(&self) -> Result<(), String> {
        let (tokens, [first, last]) =
            (self.rows().count(), [0, self.total - 1].map(|place| self.distinct(place).len()));
        if tokens < MIN_TOKENS || 3 * last <= tokens || last <= 3 * first || self.is_index(0) {
            return Ok(());
        }
        Err(format!(
            "the last column has {last} different values in {tokens} tokens, and the first only {first}: name the label with --label-column, or pass --format crfsuite"
        ))
    }
}
