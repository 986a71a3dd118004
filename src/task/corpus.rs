//! Training data as numbers.

use std::cmp::Reverse;

use crate::data::{Format, Layout, Reader, Sentence, Vocabulary};
use crate::oracle::Chain;
use crate::problem::Example;
use crate::{Error, Result, SparseRows};

/// More labels than this nearly always means that the wrong column was read as the label.
pub(super) const MAX_LABELS: usize = 4096;

/// Labelled sequences with their features extracted, ready for [`Tagger::fit`](super::Tagger::fit).
#[derive(Clone, Debug)]
pub struct Corpus {
    pub(super) layout: Layout,
    pub(super) labels: Vocabulary,
    pub(super) attributes: Vocabulary,
    pub(super) examples: Vec<Example<SparseRows, Chain>>,
}

impl Corpus {
    /// Reads all of `reader`. Fails on a malformed line, on more than 4,096 labels, and if there
    /// is no sentence.
    pub fn read(mut reader: Reader) -> Result<Self> {
        let (mut labels, mut attributes) = (Counted::default(), Counted::default());
        let mut sequences = Vec::new();
        while let Some(sentence) = reader.next().transpose()? {
            if sentence.is_empty() {
                continue;
            }
            let truth: Vec<usize> = sentence.labels().map(|label| labels.add(label)).collect();
            if let Some(item) = truth.iter().position(|&label| label >= MAX_LABELS) {
                let place = if reader.format() == Format::Conll { "last" } else { "first" };
                let cause = format!(
                    "more than {MAX_LABELS} different labels: is the label in the {place} field?"
                );
                return Err(Error::line(reader.name(), sentence.line_number() + item, cause));
            }
            sequences.push((
                feature_rows(&sentence, |name| Some(attributes.add(name)))?,
                truth,
                sentence.weight(),
            ));
        }
        if sequences.is_empty() {
            return Err(Error::file(reader.name(), "there are no examples to train on"));
        }

        // Frequent rows then share cache lines, and Viterbi's backward scan meets its label early.
        let (labels, new_label) = labels.by_frequency();
        let (attributes, new_attribute) = attributes.by_frequency();
        let to_example = |(mut rows, mut truth, weight): (SparseRows, Vec<usize>, f64)| {
            rows.renumber(&new_attribute);
            truth.iter_mut().for_each(|label| *label = new_label[*label] as usize);
            Example::new(rows, Chain::new(truth.len(), labels.len())?, truth).with_weight(weight)
        };
        let examples = sequences.into_iter().map(to_example).collect::<Result<_>>()?;
        Ok(Self { layout: reader.layout(), labels, attributes, examples })
    }

    /// The number of sequences.
    pub fn num_examples(&self) -> usize {
        self.examples.len()
    }

    /// The number of distinct labels.
    pub fn num_labels(&self) -> usize {
        self.labels.len()
    }

    /// The number of distinct attributes.
    pub fn num_attributes(&self) -> usize {
        self.attributes.len()
    }
}

/// One row for each item, of the attributes that `number` knows.
pub(super) fn feature_rows(
    sentence: &Sentence,
    mut number: impl FnMut(&str) -> Option<usize>,
) -> Result<SparseRows> {
    let (mut rows, mut row, mut attributes) =
        (SparseRows::new(), Vec::new(), sentence.attributes());
    for item in 0..sentence.len() {
        attributes
            .of_item(item, |name, value| row.extend(number(name).map(|feature| (feature, value))));
        rows.push_row(row.drain(..))?;
    }
    Ok(rows)
}

#[derive(Default)]
struct Counted {
    names: Vocabulary,
    counts: Vec<u32>,
}

impl Counted {
    fn add(&mut self, name: &str) -> usize {
        let id = self.names.intern(name);
        if id == self.counts.len() {
            self.counts.push(0);
        }
        self.counts[id] = self.counts[id].saturating_add(1);
        id
    }

    /// The names from most to least frequent, and each old number's new one.
    fn by_frequency(self) -> (Vocabulary, Vec<u32>) {
        let mut order: Vec<usize> = (0..self.counts.len()).collect();
        order.sort_by_key(|&id| Reverse(self.counts[id]));
        let mut new_number = vec![0; order.len()];
        for (rank, &id) in order.iter().enumerate() {
            new_number[id] = rank as u32;
        }
        (order.iter().map(|&id| self.names.name(id)).collect(), new_number)
    }
}
