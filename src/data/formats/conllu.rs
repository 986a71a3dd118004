//! Lines of CoNLL-U.

use crate::data::Sentence;
use crate::data::layout::CONLLU_COLUMNS;
use crate::data::lines::Role;

pub(super) const FORM: usize = 1;
pub(super) const UPOS: usize = 3;

/// Reads one column as the word, and one as the label. Both count from 0.
#[derive(Debug)]
pub(super) struct ConlluParser {
    pub word: usize,
    pub label: usize,
    /// Whether an eleventh column holds a guess, which is then read as the word.
    pub has_guess: bool,
}

impl ConlluParser {
    /// Adds a line that is not blank to `sentence`.
    pub fn parse(&self, line: &str, sentence: &mut Sentence) -> Result<Role, String> {
        if line.starts_with('#') {
            return Ok(Role::Verbatim);
        }
        let fields: Vec<&str> = line.trim_ascii_end().split('\t').collect();
        let is_count =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_word = !fields[0]
            .split_once(['-', '.'])
            .is_some_and(|(first, last)| is_count(first) && is_count(last));
        let expected = CONLLU_COLUMNS.len() + usize::from(self.has_guess && is_word);
        if fields.len() != expected {
            return Err(format!(
                "found {} TAB-separated columns, but this CoNLL-U line needs {expected}",
                fields.len()
            ));
        }
        if !is_word {
            return Ok(Role::Verbatim);
        }
        if fields[0].parse() != Ok(sentence.len() + 1) {
            return Err(format!(
                "found the id `{}`, but word {} is next: is a line or a blank line missing?",
                fields[0],
                sentence.len() + 1
            ));
        }
        let word = if self.has_guess { CONLLU_COLUMNS.len() } else { self.word };
        if let Some(&empty) =
            [word, self.label].iter().find(|&&column| fields[column].trim_ascii().is_empty())
        {
            return Err(format!("column {} is empty: CoNLL-U writes `_` for that", empty + 1));
        }
        sentence.items.fields.push(fields[word].trim_ascii());
        sentence.labels.push(fields[self.label].trim_ascii());
        sentence.items.end_item();
        sentence.lines.label_column = Some(self.label);
        Ok(Role::Item)
    }
}
