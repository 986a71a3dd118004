//! What the parser of each format does.

use crate::data::lines::Role;
use crate::data::{Caller, Layout, Notes, Sentence, Vocabulary};

/// This many lines are examined to detect a file's delimiter, or a format that marks each line.
pub(super) const SAMPLE_LINES: usize = 500;

/// Stands between the members of a guessed set.
pub(crate) const GUESS_SEPARATOR: &str = "\u{1f}";

pub(super) trait Parser: std::fmt::Debug + Send {
    /// The file's layout. It is complete once an item has been read, but says from the start
    /// whether examples are rows or sequences.
    fn layout(&self) -> Layout;

    /// Adds a line to `sentence`.
    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String>;

    /// Whether `line` begins a new sentence, with no blank line before it.
    fn starts_another(&mut self, _line: &str) -> bool {
        false
    }

    /// Fails if the file may not end here.
    fn finish(&self, _caller: Caller) -> Result<(), String> {
        Ok(())
    }

    /// Adds the notes that can be made only at the end of the file.
    fn report(&self, _notes: &mut Notes) {}

    /// Resets the parser after an error in interactive input. If the bad sentence `was_first`, the
    /// layout that it suggested is dropped too.
    fn forget(&mut self, _was_first: bool) {}
}

/// What a model needs of its input.
#[derive(Clone, Copy)]
pub(crate) struct InputSpec<'a> {
    pub layout: &'a Layout,
    pub labels: &'a Vocabulary,
    pub needs_labels: bool,
    /// Whether a row without a label has the empty set.
    pub has_sets: bool,
    /// Whether each line is raw text.
    pub is_raw: bool,
}

pub(super) fn head<'a, 'b>(lines: &'b [&'a str]) -> &'b [&'a str] {
    &lines[..lines.len().min(SAMPLE_LINES)]
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim_ascii().is_empty()
}

pub(super) fn is_most(count: usize, total: usize) -> bool {
    2 * count > total
}

/// Whether `test` holds for more than half.
pub(super) fn mostly<T>(all: impl IntoIterator<Item = T>, test: impl Fn(T) -> bool) -> bool {
    let (count, total) = all
        .into_iter()
        .fold((0, 0), |(count, total), one| (count + usize::from(test(one)), total + 1));
    is_most(count, total)
}
