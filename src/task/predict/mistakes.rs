//! Input that can be parsed, but is plainly not in the form that a model reads.

use std::collections::HashSet;

use crate::data::{Caller, Format, Remedy, Sentence};
use crate::task::Predictor;

/// What people write where a label belongs but is not known.
const PLACEHOLDERS: [&str; 9] =
    ["x", "o", "none", "null", "na", "unk", "unknown", "dummy", "label"];

impl Predictor {
    /// An error message, if this sentence shows that its file is in the wrong form. Only a file's
    /// first sentence is checked.
    pub(super) fn mistaken_form(
        &self,
        sentence: &Sentence,
        is_first: bool,
        caller: Caller,
    ) -> Option<String> {
        if !is_first
            || sentence.is_empty()
            || sentence.labels().any(|label| self.labels.find(label).is_some())
        {
            return None;
        }
        match sentence.format() {
            Format::Conll if self.layout.num_inputs() == 1 && self.is_running_text(sentence) => {
                let option = caller.spell(Remedy::RAW_TEXT);
Some(format!("this looks like running text, but the model reads one token on a line: pass {option}"))
            }
            Format::Crfsuite if self.has_no_attributes(sentence) => Some(
                "found plain words, but the model reads a label or a placeholder, and then the TAB-separated attributes that it was trained with".into(),
            ),
            _ => None,
        }
    }

    /// Whether the lines hold several words, of which a second may have been taken for a label.
    fn is_running_text(&self, sentence: &Sentence) -> bool {
        let is_word = |label: &str| {
            label.contains(char::is_lowercase)
                && label.trim_end_matches(['.', '!', '?']).chars().all(char::is_alphabetic)
                && !PLACEHOLDERS.contains(&&*label.to_lowercase())
        };
        match sentence.labels().len() {
            0 => sentence.words().all(|word| word.split(' ').count() > 2),
            _ => {
                sentence.is_spaced()
                    && sentence.labels().all(is_word)
                    && !self.labels().any(is_word)
            }
        }
    }

    fn has_no_attributes(&self, sentence: &Sentence) -> bool {
        let (fields, firsts) = (&sentence.items.fields, HashSet::<_>::from_iter(sentence.labels()));
        let is_word = |first: &&str| {
            first.contains(char::is_alphabetic) && !PLACEHOLDERS.contains(&&*first.to_lowercase())
        };
        self.layout.array_width == 0
            && (firsts.len() > 1 || fields.len() == 0 && firsts.iter().any(is_word))
            && fields.iter().all(|name| self.attributes.find(name).is_none())
            && self.attributes.len() > 0
    }
}
