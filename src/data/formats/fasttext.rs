//! Lines in fastText's format: a text, with its classes among the words.

use super::parser::{Parser, is_blank};
use crate::data::features::ngrams;
use crate::data::lines::Role;
use crate::data::{Format, Layout, Notes, Sentence};

pub(super) const PREFIX: &str = "__label__";

pub(super) fn has_label(line: &str) -> bool {
    line.split_whitespace().any(|word| word.starts_with(PREFIX))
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
        _: &mut Notes,
    ) -> Result<Role, String> {
        if is_blank(line) {
            return Ok(Role::Blank);
        }
        let (labels, words): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|word| word.starts_with(PREFIX));
        if self.needs_labels && labels.contains(&PREFIX) {
            return Err(format!("`{PREFIX}` has no name after it"));
        }
        sentence.push_label_set(labels.iter().map(|label| &label[PREFIX.len()..]).collect());
        ngrams::push(ngrams::TEXT, &words.join(" "), &mut sentence.items);
        sentence.items.end_item();
        Ok(Role::Item)
    }
}
