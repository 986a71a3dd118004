//! A whole example on each line: `word/TAG` pairs, or raw text.

use super::parser::{InputSpec, Parser, is_blank, mostly};
use crate::data::features::ngrams;
use crate::data::lines::Role;
use crate::data::{Format, Layout, Notes, Sentence, Vocabulary};
use crate::{Error, Result};

/// The tag follows the last slash, so a word may hold others.
fn split(pair: &str) -> Option<(&str, &str)> {
    pair.rsplit_once('/').filter(|(word, tag)| !word.is_empty() && !tag.is_empty())
}

pub(super) fn fits(lines: &[&str]) -> bool {
    let pairs = || lines.iter().flat_map(|line| line.split_ascii_whitespace());
    let is_tagged =
        |pair: &&str| split(pair).is_some_and(|(_, tag)| !tag.starts_with(char::is_numeric));
    // A lone field with a slash may be a row of a table.
    let is_sentence =
        |line: &&str| line.trim_ascii().contains(' ') || !line.contains([',', ';', '|', '\t']);
    10 * pairs().filter(is_tagged).count() > 9 * pairs().count() && mostly(lines, is_sentence)
}

#[derive(Debug)]
pub(super) struct TaggedParser {
    /// A model's labels, if the tags may be absent.
    optional: Option<Vocabulary>,
}

impl TaggedParser {
    pub fn for_training() -> Self {
        Self { optional: None }
    }

    pub fn for_model(wanted: InputSpec) -> Self {
        Self { optional: (!wanted.needs_labels).then(|| wanted.labels.clone()) }
    }
}

impl Parser for TaggedParser {
    fn layout(&self) -> Layout {
        Layout::of_words(Format::Tagged)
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
        let pairs = || line.split_ascii_whitespace();
        let is_bare = |labels: &Vocabulary| {
            !pairs().all(|pair| split(pair).is_some())
                || !pairs().filter_map(split).any(|(_, tag)| labels.find(tag).is_some())
        };
        if self.optional.as_ref().is_some_and(is_bare) {
            pairs().for_each(|word| sentence.push_word(word));
            return Ok(Role::Sequence);
        }
        for pair in pairs() {
            let (word, tag) = split(pair).ok_or_else(|| format!("`{pair}` is not word/TAG"))?;
            sentence.push_word(word);
            sentence.labels.push(tag);
        }
        Ok(Role::Sequence)
    }
}

#[derive(Debug)]
pub(super) struct RawParser {
    /// For a classifier, its format and the name of its text.
    row: Option<(Format, String)>,
}

impl RawParser {
    pub fn new(layout: &Layout) -> Result<Self> {
        let format = if layout.format == Format::Fasttext { layout.format } else { Format::Csv };
        match layout.only_text() {
            Some(name) => Ok(Self { row: Some((format, name.into())) }),
            None if layout.num_inputs() == 1 => Ok(Self { row: None }),
            None => Err(Error::InvalidInput(format!(
                "raw text needs a model whose only input is the word or a text, but this one reads {}",
                if layout.has_columns() { "further columns" } else { "named features" }
            ))),
        }
    }
}

impl Parser for RawParser {
    fn layout(&self) -> Layout {
        self.row
            .as_ref()
            .map_or(Layout::of_words(Format::Tagged), |&(format, _)| Layout::of(format))
    }

    fn parse(
        &mut self,
        line: &str,
        sentence: &mut Sentence,
        _: &mut Notes,
    ) -> Result<Role, String> {
        let Some((_, name)) = &self.row else {
            sentence.push_text(line);
            return Ok(Role::Sequence);
        };
        ngrams::push(name, line, &mut sentence.items);
        sentence.items.end_item();
        Ok(Role::Item)
    }
}
