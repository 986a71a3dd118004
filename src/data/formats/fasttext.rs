//! Lines in fastText's format: a text, with its classes among the words.

use super::parser::{Parser, is_blank};
use crate::data::features::ngrams;
use crate::data::lines::Role;
use crate::data::{Format, Layout, Notes, Sentence};

pub(super) const PREFIX: &str = "__label__";

/// As in fastText, a no-break space is part of a label, unless the line has no other spaces.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let is_spaced = line.trim_ascii().contains([' ', '\t']);
    let separates = move |c: char| c.is_whitespace() && (c.is_ascii() || !is_spaced);
    line.split(separates).filter(|word| !word.is_empty())
}

pub(super) fn has_label(line: &str) -> bool {
    line.contains(PREFIX) && words(line).any(|word| word.starts_with(PREFIX))
}

#[derive(Debug)]
pub(super) struct TextParser {
    pub needs_labels: bool,
}

impl Parser for TextParser {
    fn layout(&self) -> Layout {
        Layout::of(Format::Fasttext)
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        notes: &mut Notes,
    ) -> Result<Role, String> {
        if is_blank(line) {
            return Ok(Role::Blank);
        }
        let (labels, words): (Vec<_>, Vec<_>) =
            words(line).partition(|word| word.starts_with(PREFIX));
        // People put commas between labels.
        let names = labels.iter().flat_map(|word| word[PREFIX.len()..].split(",__label__"));
        let names =
            Vec::from_iter(names.map(|name| {
                name.strip_suffix(',').filter(|rest| !rest.is_empty()).unwrap_or(name)
            }));
        if self.needs_labels && names.contains(&"") {
            return Err(format!("`{PREFIX}` has no name after it"));
        }
        sentence.is_partial = self.needs_labels && names.is_empty();
        if sentence.is_partial {
            notes.count_warning("lines without a label, which were left out");
        }
        sentence.push_label_set(names);
        ngrams::push(ngrams::TEXT, &words.join(" "), &mut sentence.items);
        sentence.items.end_item();
        Ok(Role::Item)
    }
}
