//! Training data as numbers.

use std::cmp::Reverse;

use ndarray::ArcArray2;

use super::TaskKind;
use crate::data::{Format, Layout, Reader, Sentence, Vocabulary, split_labels};
use crate::{Error, Result, SparseRows};

/// More labels than this nearly always means that the wrong column was read as the label.
pub(super) const MAX_LABELS: usize = 4096;

/// Labelled examples with their features extracted, ready for [`Predictor::fit`](super::Predictor::fit).
#[derive(Clone, Debug)]
pub struct Corpus {
    pub(super) kind: TaskKind,
    pub(super) layout: Layout,
    pub(super) labels: Vocabulary,
    pub(super) attributes: Vocabulary,
    pub(super) examples: Vec<Labelled>,
    /// Indexed by the predicted and the true label.
    pub(super) costs: Option<ArcArray2<f64>>,
}

#[derive(Clone, Debug)]
pub(super) struct Labelled {
    pub features: SparseRows,
    /// One for each item, or the members of a row's set.
    pub labels: Vec<usize>,
    pub weight: f64,
}

impl Corpus {
    /// Reads all of `reader`. Fails on a malformed line, on more than 4,096 labels, and if there
    /// is no example. A LIBSVM file is multilabel if any row lists several labels.
    pub fn read(mut reader: Reader) -> Result<Self> {
        let (mut labels, mut attributes) = (Counted::default(), Counted::default());
        let (mut examples, mut unlabelled_line, format) = (Vec::new(), None, reader.format());
        while let Some(sentence) = reader.next().transpose()? {
            if sentence.is_empty() {
                continue;
            }
            let truth: Vec<usize> =
                split_labels(&sentence).iter().map(|label| labels.add(label)).collect();
            if let Some(item) = truth.iter().position(|&label| label >= MAX_LABELS) {
                let place =
                    if matches!(format, Format::Conll | Format::Csv) { "last" } else { "first" };
                let cause = format!(
                    "more than {MAX_LABELS} different labels: is the label in the {place} field?"
                );
                let line = sentence.line_number() + item.min(sentence.len() - 1);
                return Err(Error::line(reader.name(), line, cause));
            }
            unlabelled_line = unlabelled_line.or(truth.is_empty().then(|| sentence.line_number()));
            let features = feature_rows(&sentence, None, |name| Some(attributes.add(name)))?;
            examples.push(Labelled { features, labels: truth, weight: sentence.weight() });
        }
        if examples.is_empty() {
            return Err(Error::file(reader.name(), "there are no examples to train on"));
        }
        let kind = match (format.is_table(), unlabelled_line) {
            (false, _) => TaskKind::Sequence,
            _ if examples.iter().any(|example| example.labels.len() > 1) => TaskKind::Multilabel,
            (_, Some(line)) => {
                return Err(Error::line(reader.name(), line, "the row has no label"));
            }
            _ => TaskKind::Multiclass,
        };

        // Frequent rows then share cache lines, and Viterbi's backward scan meets its label early.
        let (labels, new_label) = labels.by_frequency();
        let (attributes, new_attribute) = attributes.by_frequency();
        for example in &mut examples {
            example.features.renumber(&new_attribute);
            example.labels.iter_mut().for_each(|label| *label = new_label[*label] as usize);
        }
        Ok(Self { kind, layout: reader.layout(), labels, attributes, examples, costs: None })
    }

    /// What a predictor will learn from it.
    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    /// Identifies the labels, their weights and their costs in a checkpoint.
    pub(super) fn fingerprint(&self) -> u32 {
        let mut hash = crc32fast::Hasher::new();
        for example in &self.examples {
            hash.update(&example.weight.to_le_bytes());
            example.labels.iter().for_each(|&label| hash.update(&(label as u32).to_le_bytes()));
        }
        self.costs.iter().flatten().for_each(|cost| hash.update(&cost.to_le_bytes()));
        hash.finalize()
    }

    /// The number of sequences or rows.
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

/// One row for each item, of the attributes that `number` knows, and of the `bias` if there is one.
pub(super) fn feature_rows(
    sentence: &Sentence,
    bias: Option<usize>,
    mut number: impl FnMut(&str) -> Option<usize>,
) -> Result<SparseRows> {
    let (mut rows, mut row, mut attributes) =
        (SparseRows::new(), Vec::new(), sentence.attributes());
    for item in 0..sentence.len() {
        attributes
            .of_item(item, |name, value| row.extend(number(name).map(|feature| (feature, value))));
        rows.push_row(row.drain(..).chain(bias.map(|feature| (feature, 1.0))))?;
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
