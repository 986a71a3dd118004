//! Tokens without a label.

use super::counted::CountedNames;
use crate::data::{Format, Layout, MARKS, SchemeVotes, Sentence, TagCounts};
use crate::task::corpus::examples::{EncodedExample, UNLABELLED};
use crate::task::{Corpus, TaskKind};

/// No set of labels has `?` on this share of the tokens, apart from question marks and the ends of questions.
const MANY_MARKS: f64 = 0.1;

/// In CoNLL-U, `_` means "unspecified" in the two columns of tags. In others it means "none".
const TAG_COLUMNS: [usize; 2] = [3, 4];

/// What the sentences so far say of the labels `?` and `_`.
#[derive(Clone, Debug, Default)]
pub(super) struct MarkEvidence {
    /// Whether a sentence has said that `?` is no label.
    pub is_stated: bool,
    on_other_words: usize,
}

impl MarkEvidence {
    pub fn add(&mut self, sentence: &Sentence, labels: &[&str]) {
        self.is_stated |= sentence.is_partial;
        if labels.contains(&"?") {
            let mut words = sentence.words();
            let is_odd = |label: &&&str| words.next() != Some("?") && **label == "?";
            self.on_other_words += labels[..labels.len() - 1].iter().filter(is_odd).count();
        }
    }

    pub fn stated(&self) -> Vec<&'static str> {
        Vec::from_iter(self.is_stated.then_some("?"))
    }

    /// The labels of a file that stand for none.
    pub fn marks(&self, labels: &CountedNames, layout: &Layout) -> Vec<&'static str> {
        if MARKS.iter().all(|mark| labels.names.find(mark).is_none()) {
            return Vec::new();
        }
        let (counts, &Layout { format, places, .. }) =
            (TagCounts::of(labels.occurrences()), layout);
        let is_clear = |mark: &&str| match *mark {
            "?" => {
                self.is_stated
                    || self.on_other_words as f64
                        >= MANY_MARKS * labels.occurrences().count() as f64
            }
            _ => {
                format == Format::Conllu
                    && counts.other > 0
                    && places.is_some_and(|own| TAG_COLUMNS.contains(&own.label))
            }
        };
        MARKS.into_iter().filter(|mark| counts.leave_unlabelled(mark) || is_clear(mark)).collect()
    }
}

impl Corpus {
    /// Takes these labels away from their tokens, and drops the sentences that then have none.
    pub(super) fn unlabel(&mut self, marks: &[&str]) {
        if self.kind != TaskKind::Sequence
            || marks.iter().all(|mark| self.labels.find(mark).is_none())
        {
            return;
        }
        let old = std::mem::take(&mut self.labels);
        self.marks =
            marks.iter().filter(|mark| old.find(mark).is_some()).map(|&mark| mark.into()).collect();
        let number =
            |name| if marks.contains(&name) { UNLABELLED } else { self.labels.intern(name) };
        let (numbers, mut votes) =
            (Vec::from_iter(old.names().map(number)), SchemeVotes::default());
        for EncodedExample { labels, .. } in &mut self.examples {
            labels.iter_mut().for_each(|label| *label = numbers[*label]);
            let name = |&label: &usize| (label != UNLABELLED).then(|| self.labels.name(label));
            votes.add_partial(&Vec::from_iter(labels.iter().map(name)));
        }
        self.examples.retain(|example| example.labels.iter().any(|&label| label != UNLABELLED));
        self.scheme = votes.scheme();
    }

    /// The number of tokens that have no label. Training sums over the labels that they could have.
    pub fn num_unlabelled(&self) -> usize {
        self.examples
            .iter()
            .flat_map(|own| &own.labels)
            .filter(|&&label| label == UNLABELLED)
            .count()
    }
}
