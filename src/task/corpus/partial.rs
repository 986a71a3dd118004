//! Detects *marks*: labels such as `?` and `_` that mean that a token has no label.

use super::counted::CountedNames;
use crate::data::{Format, Layout, MARKS, Remedy, SchemeVotes, Sentence, TagCounts};
use crate::task::corpus::encoded::{EncodedExample, UNLABELLED};
use crate::task::{Corpus, TaskKind};

/// `?` is a mark if it labels this share of the tokens, not counting question marks and the last
/// token of a sentence.
const MANY_MARKS: f64 = 0.1;

/// In CoNLL-U, `_` means "unspecified" in the two columns of tags. In others it means "none".
const TAG_COLUMNS: [usize; 2] = [3, 4];

/// A real label correlates with the attributes, but a missing one does not. So a label is a mark if
/// its [`association`] is below `AT_RANDOM` times that of the commonest label. The test needs
/// `MIN_MARKS` tokens with the mark.
const AT_RANDOM: f64 = 0.25;
const MIN_MARKS: usize = 30;

/// Evidence on whether `?` is a mark.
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

    /// The labels of these examples that are marks.
    pub fn marks(
        &self,
        labels: &CountedNames,
        layout: &Layout,
        examples: &[EncodedExample],
    ) -> Vec<&'static str> {
        if layout.has_rows() || MARKS.iter().all(|mark| labels.names.find(mark).is_none()) {
            return Vec::new();
        }
        let (counts, &Layout { format, places, .. }) =
            (TagCounts::of(labels.occurrences()), layout);
        let is_clear = |mark: &str| match mark {
            "?" => {
                self.is_stated
                    || self.on_other_words as f64
                        >= MANY_MARKS * labels.occurrences().count() as f64
            }
            "_" => {
                format == Format::Conllu
                    && counts.other > 0
                    && places.is_some_and(|places| TAG_COLUMNS.contains(&places.label))
            }
            _ => true,
        };
        let is_mark = |mark: &&str| {
            counts.leave_unlabelled(mark)
                || is_clear(mark)
                || falls_at_random(mark, labels, examples)
        };
        MARKS.into_iter().filter(is_mark).collect()
    }
}

fn falls_at_random(mark: &str, labels: &CountedNames, examples: &[EncodedExample]) -> bool {
    let is_label = |&label: &usize| !MARKS.contains(&labels.names.name(label));
    let commonest =
        (0..labels.names.len()).filter(is_label).max_by_key(|&label| labels.count_of(label));
    let mark = labels.names.find(mark).filter(|&mark| labels.count_of(mark) >= MIN_MARKS);
    let Some((mark, commonest)) = mark.zip(commonest) else { return false };
    let of_label = association(examples, commonest, |label| label != mark);
    of_label > 0.0 && association(examples, mark, |_| true) < AT_RANDOM * of_label
}

/// Cohen's κ: how much more often than by chance two tokens with the same attribute agree on having
/// `label`. It is averaged over the attributes, on the tokens whose label passes `counts`.
fn association(examples: &[EncodedExample], label: usize, counts: impl Fn(usize) -> bool) -> f64 {
    let attributes =
        examples.iter().map(|example| example.features.num_columns()).max().unwrap_or(0);
    // The tokens without the label and with it.
    let (mut all, mut by_attribute) = ([0.0; 2], vec![[0.0; 2]; attributes]);
    for EncodedExample { features, labels, .. } in examples {
        for (item, &given) in labels.iter().enumerate().filter(|&(_, &given)| counts(given)) {
            let side = usize::from(given == label);
            all[side] += 1.0;
            features.entries(item).for_each(|(attribute, _)| by_attribute[attribute][side] += 1.0);
        }
    }
    let disagreement = |[without, with]: [f64; 2]| without * with / (without + with - 1.0);
    let shared = by_attribute.iter().filter(|sides| sides[0] + sides[1] > 1.0);
    let (found, tokens) = shared.fold((0.0, 0.0), |sums, &sides| {
        (sums.0 + disagreement(sides), sums.1 + sides[0] + sides[1])
    });
    1.0 - (found / tokens) / (disagreement(all) / (all[0] + all[1]))
}

impl Corpus {
    /// Makes the tokens with these `marks` unlabelled, and drops the sentences that have no label
    /// left.
    pub(super) fn unlabel(&mut self, marks: &[String]) {
        if self.kind != TaskKind::Sequence
            || marks.iter().all(|mark| self.labels.find(mark).is_none())
        {
            return;
        }
        let old = std::mem::take(&mut self.labels);
        self.marks = marks.iter().filter(|mark| old.find(mark).is_some()).cloned().collect();
        let number = |name: &str| {
            if marks.iter().any(|mark| mark == name) {
                UNLABELLED
            } else {
                self.labels.intern(name)
            }
        };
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

    /// Warns of the marks that were guessed, unless chunk tags make them plain.
    pub(super) fn warn_of_guessed_marks(&mut self) {
        let is_plain = self.layout.format == Format::Conllu
            || TagCounts::of(self.labels.names()).are_clearly_tags();
        let remedy =
            if self.is_from_memory { Remedy::NO_MARKS_IN_MEMORY } else { Remedy::NO_MARKS };
        let option = self.notes.caller.spell(remedy);
        self.notes.warnings.extend(self.marks.iter().filter(|_| !is_plain).map(|mark| {
            format!(
                "`{mark}` is taken to mark tokens without a label. If it is a label, pass {option}"
            )
        }));
    }

    /// The labels that marked unlabelled tokens in its data.
    pub fn marks(&self) -> impl ExactSizeIterator<Item = &str> {
        self.marks.iter().map(String::as_str)
    }

    /// The number of tokens that have no label. Training sums over the labels that they could have.
    pub fn num_unlabelled(&self) -> usize {
        self.examples
            .iter()
            .flat_map(|example| &example.labels)
            .filter(|&&label| label == UNLABELLED)
            .count()
    }
}
