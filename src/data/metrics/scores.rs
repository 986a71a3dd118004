//! Accuracy, F1 by label and by chunk, and confusions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::chunks::{SchemeVotes, chunks};
use crate::data::{FullyLabelled, Input, ReadOptions, Reader, Scheme, label_order};
use crate::{Error, Result, check};

/// Running totals of how well predictions match the truth.
///
/// ```
/// let mut metrics = structmin::data::Metrics::new();
/// metrics.add(&["B-NP", "I-NP", "B-VP"], &["B-NP", "I-NP", "O"])?;
/// let chunks = metrics.chunks().unwrap();
/// assert_eq!((chunks.precision, chunks.recall), (1.0, 0.5));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metrics {
    examples: usize,
    items: usize,
    right_items: usize,
    votes: SchemeVotes,
    labels: LabelCounts,
    /// For each true label, what was guessed instead.
    confusions: BTreeMap<String, BTreeMap<String, usize>>,
    lenient: LabelCounts,
    /// The strict counts under each scheme, since the right scheme is known only at the end.
    strict: [LabelCounts; Scheme::ALL.len()],
}

/// By label or chunk type: how many were right, guessed and wanted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct LabelCounts(BTreeMap<String, [usize; 3]>);

fn entry<'a, V: Default>(map: &'a mut BTreeMap<String, V>, name: &str) -> &'a mut V {
    if !map.contains_key(name) {
        map.insert(name.to_owned(), V::default());
    }
    map.get_mut(name).expect("it was just added")
}

impl LabelCounts {
    /// Counts one example. Both lists must be sorted.
    fn add<T: Ord>(&mut self, truth: &[T], guess: &[T], name: impl Fn(&T) -> &str) {
        truth.iter().for_each(|wanted| entry(&mut self.0, name(wanted))[2] += 1);
        for guessed in guess {
            let counts = entry(&mut self.0, name(guessed));
            (counts[0], counts[1]) =
                (counts[0] + usize::from(truth.binary_search(guessed).is_ok()), counts[1] + 1);
        }
    }

    fn total(&self) -> [usize; 3] {
        [0, 1, 2].map(|kind| self.0.values().map(|counts| counts[kind]).sum())
    }

    fn rows(&self) -> Vec<LabelScores> {
        let row = |(label, &counts): (&String, &[usize; 3])| LabelScores {
            label: label.clone(),
            support: counts[2],
            scores: Scores::of(counts),
        };
        let mut rows: Vec<_> = self.0.iter().map(row).collect();
        rows.sort_by(|a, b| label_order(&a.label, &b.label));
        rows
    }
}

/// Precision, recall and F1, each in \[0, 1\]. An empty denominator gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The share of guesses that are right.
    pub precision: f64,
    /// The share of the truth that was found.
    pub recall: f64,
    /// Their harmonic mean.
    pub f1: f64,
}

/// The scores of one label, or of one type of chunk.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LabelScores {
    /// Its name.
    pub label: String,
    /// How often it is true.
    pub support: usize,
    /// How well it was guessed.
    #[serde(flatten)]
    pub scores: Scores,
}

/// How often one label was taken for another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Confusion {
    /// The true label.
    pub truth: String,
    /// The guess.
    pub guess: String,
    /// The number of items.
    pub count: usize,
}

fn ratio(count: usize, total: usize) -> f64 {
    count as f64 / total.max(1) as f64
}

impl Scores {
    fn of([right, guessed, wanted]: [usize; 3]) -> Self {
        Self {
            precision: ratio(right, guessed),
            recall: ratio(right, wanted),
            f1: ratio(2 * right, wanted + guessed),
        }
    }
}

impl Metrics {
    /// No sequences yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts a file of tagged text, whose last two columns are the truth and a guess. In CoNLL-U the
    /// guess is an eleventh column, and the truth is `label_column`, or else UPOS.
    /// [`TestResult::read`](crate::task::TestResult::read) scores classes and sets too.
    pub fn read(input: Input, label_column: Option<&str>) -> Result<Self> {
        let (name, mut metrics) = (input.name().to_owned(), Self::new());
        let options =
            ReadOptions { label_column: label_column.map(Into::into), ..ReadOptions::new() };
        for sentence in FullyLabelled::new(Reader::scored(input, &options)?, |_| false) {
            let sentence = sentence?;
            metrics.add(&Vec::from_iter(sentence.labels()), &Vec::from_iter(sentence.words()))?;
        }
        if metrics.items == 0 {
            Err(Error::file(name, "there are no tokens to score"))
        } else {
            Ok(metrics)
        }
    }

    /// Counts one sequence. Fails if the two differ in length.
    pub fn add(&mut self, truth: &[&str], guess: &[&str]) -> Result<()> {
        check::length("guessed labels", truth.len(), guess.len())?;
        self.examples += usize::from(!truth.is_empty());
        self.items += truth.len();
        for (&truth, &guess) in truth.iter().zip(guess) {
            self.labels.add(&[truth], &[guess], |label| label);
            *if truth == guess {
                &mut self.right_items
            } else {
                entry(entry(&mut self.confusions, truth), guess)
            } += 1;
        }
        self.votes.add(truth);
        let (wanted, guessed) = (chunks(truth), chunks(guess));
        self.lenient.add(&wanted, &guessed, |chunk| chunk.kind);
        for (tally, scheme) in self.strict.iter_mut().zip(Scheme::ALL) {
            let [wanted, guessed] = [(truth, &wanted), (guess, &guessed)].map(|(tags, chunks)| {
                Vec::from_iter(
                    chunks.iter().copied().filter(|&chunk| scheme.is_well_formed(tags, chunk)),
                )
            });
            tally.add(&wanted, &guessed, |chunk| chunk.kind);
        }
        Ok(())
    }

    /// Counts one item with a set of labels.
    pub(crate) fn add_set(&mut self, truth: &[&str], guess: &[&str]) {
        let [mut truth, mut guess] = [truth.to_vec(), guess.to_vec()];
        truth.sort_unstable();
        guess.sort_unstable();
        (self.examples, self.items) = (self.examples + 1, self.items + 1);
        self.right_items += usize::from(truth == guess);
        self.labels.add(&truth, &guess, |label| label);
    }

    /// The micro-averaged scores, and the number of labels that were missed or wrongly given.
    pub(crate) fn pooled_labels(&self) -> (Scores, usize) {
        let [right, guessed, wanted] = self.labels.total();
        (Scores::of([right, guessed, wanted]), guessed + wanted - 2 * right)
    }

    /// The number of sequences that had items.
    pub fn num_examples(&self) -> usize {
        self.examples
    }

    /// The number of items.
    pub fn num_items(&self) -> usize {
        self.items
    }

    /// The share of items with the right label.
    pub fn accuracy(&self) -> f64 {
        ratio(self.right_items, self.items)
    }

    fn tally(&self, is_strict: bool) -> Option<&LabelCounts> {
        let tally = if is_strict { &self.strict[self.votes.best()] } else { &self.lenient };
        (self.items > 0 && self.votes.has_chunks()).then_some(tally)
    }

    /// The chunk scores as conlleval counts them, if the true labels are mostly chunk tags. A chunk
    /// is right if its start, end and type all are.
    pub fn chunks(&self) -> Option<Scores> {
        self.tally(false).map(|tally| Scores::of(tally.total()))
    }

    /// As [`chunks`](Self::chunks), without the chunks that are ill-formed in the
    /// [scheme](Self::scheme).
    pub fn strict_chunks(&self) -> Option<Scores> {
        self.tally(true).map(|tally| Scores::of(tally.total()))
    }

    /// The scheme in which the most true chunks are well-formed.
    pub fn scheme(&self) -> Option<Scheme> {
        self.tally(false).map(|_| Scheme::ALL[self.votes.best()])
    }

    /// The scores of each type of chunk, counted strictly or not.
    pub fn chunk_types(&self, is_strict: bool) -> Vec<LabelScores> {
        self.tally(is_strict).map(LabelCounts::rows).unwrap_or_default()
    }

    /// The scores of each label, item by item.
    pub fn per_label(&self) -> Vec<LabelScores> {
        self.labels.rows()
    }

    /// All confusions, the commonest first.
    pub fn confusions(&self) -> Vec<Confusion> {
        let of_truth = |(truth, guesses): (&String, &BTreeMap<String, usize>)| {
            Vec::from_iter(guesses.iter().map(|(guess, &count)| Confusion {
                truth: truth.clone(),
                guess: guess.clone(),
                count,
            }))
        };
        let mut all: Vec<_> = self.confusions.iter().flat_map(of_truth).collect();
        all.sort_by_key(|confusion| Reverse(confusion.count));
        all
    }
}
