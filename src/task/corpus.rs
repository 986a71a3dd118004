//! Training data as numbers.

use std::cmp::Reverse;
use std::sync::Arc;

use ndarray::ArcArray2;

use super::dev::DevSet;
use super::{Predictor, TaskKind};
use crate::data::{
    Extraction, Format, Layout, Names, Reader, Scheme, SchemeVotes, UNKNOWN, Vocabulary,
    split_labels,
};
use crate::{Error, Result, SparseRows, check};

/// More labels than this nearly always means that the wrong column was read as the label.
pub(super) const MAX_LABELS: usize = 4096;

/// Labelled examples with their features extracted, ready for [`Predictor::fit`].
#[derive(Clone, Debug)]
pub struct Corpus {
    pub(super) kind: TaskKind,
    pub(super) layout: Layout,
    pub(super) extraction: Arc<Extraction>,
    pub(super) scheme: Option<Scheme>,
    pub(super) labels: Vocabulary,
    pub(super) attributes: Counted,
    /// Those of `B` templates.
    pub(super) pair_attributes: Counted,
    pub(super) examples: Vec<Labelled>,
    /// Indexed by the predicted and the true label.
    pub(super) costs: Option<ArcArray2<f64>>,
    pub(super) base: Option<Arc<Predictor>>,
    pub(super) dev: Option<Arc<DevSet>>,
}

#[derive(Clone, Debug)]
pub(super) struct Labelled {
    pub features: SparseRows,
    /// A row for each item after the first, if there are pair attributes.
    pub pair_features: SparseRows,
    /// One for each item, or the members of a row's set.
    pub labels: Vec<usize>,
    pub weight: f64,
}

impl Corpus {
    /// Reads all of `reader`. Fails on a malformed line, on more than 4,096 labels, and if there
    /// is no example. A LIBSVM file is multilabel if any row lists several labels.
    pub fn read(mut reader: Reader) -> Result<Self> {
        let [mut labels, mut attributes, mut pair_attributes] = <[Counted; 3]>::default();
        let (mut examples, mut unlabelled_line, mut votes) =
            (Vec::new(), None, SchemeVotes::default());
        let (format, extraction) = (reader.format(), Arc::clone(reader.extraction()));
        while let Some(sentence) = reader.next().transpose()? {
            if sentence.is_empty() {
                continue;
            }
            let names = split_labels(&sentence);
            let truth: Vec<usize> = names.iter().map(|label| labels.add(label)).collect();
            if let Some(item) = truth.iter().position(|&label| label >= MAX_LABELS) {
                let place = if format.has_columns() || format == Format::Csv {
                    "the right column"
                } else {
                    "the first field"
                };
                let cause =
                    format!("more than {MAX_LABELS} different labels: is the label in {place}?");
                return Err(Error::line(
                    reader.name(),
                    sentence.line_of(item.min(sentence.len() - 1)),
                    cause,
                ));
            }
            if let Some(item) = names.iter().position(|label| label.is_empty()) {
                return Err(Error::line(
                    reader.name(),
                    sentence.line_of(item),
                    "the token has no label",
                ));
            }
            unlabelled_line = unlabelled_line.or(truth.is_empty().then(|| sentence.line_of(0)));
            votes.add(&names);

            let (mut source, mut row) = (extraction.of(&sentence.items), Vec::new());
            let features = source.rows(None, |names, ids| attributes.add_all(names, ids))?;
            let mut pair_features = SparseRows::new();
            for item in (1..sentence.len()).filter(|_| extraction.has_pairs()) {
                source.of_pair(item, |name| row.push((pair_attributes.add(name), 1.0)));
                pair_features.push_row(row.drain(..))?;
            }
            examples.push(Labelled {
                features,
                pair_features,
                labels: truth,
                weight: sentence.weight(),
            });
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
        let [new_label, new_attribute, new_pair] =
            [&mut labels, &mut attributes, &mut pair_attributes].map(Counted::sort_by_frequency);
        for example in &mut examples {
            example.features.renumber(&new_attribute);
            example.pair_features.renumber(&new_pair);
            example.labels.iter_mut().for_each(|label| *label = new_label[*label] as usize);
        }
        let (layout, scheme) =
            (reader.layout(), votes.scheme().filter(|_| kind == TaskKind::Sequence));
        Ok(Self {
            kind,
            layout,
            extraction,
            scheme,
            labels: labels.names,
            attributes,
            pair_attributes,
            examples,
            costs: None,
            base: None,
            dev: None,
        })
    }

    /// Drops the attributes that occur fewer than `count` times, which is at least 1.
    pub fn with_min_count(mut self, count: usize) -> Result<Self> {
        check::at_least_one("the least count of an attribute", count)?;
        let [kept, kept_pairs] = [&mut self.attributes, &mut self.pair_attributes]
            .map(|counted| counted.drop_below(count));
        for example in &mut self.examples {
            for (rows, kept) in
                [(&mut example.features, kept), (&mut example.pair_features, kept_pairs)]
            {
                *rows = rows.mapped(|index, value| (index < kept).then_some((index, value)))?;
            }
        }
        Ok(self)
    }

    /// What a predictor will learn from it.
    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    /// The scheme of chunk tags that it keeps, if any. A predictor then gives only sequences that are legal in it.
    pub fn scheme(&self) -> Option<Scheme> {
        self.scheme
    }

    /// Identifies the examples.
    pub(super) fn fingerprint(&self) -> u32 {
        let (mut hash, mut bytes) = (crc32fast::Hasher::new(), Vec::new());
        for names in [&self.attributes.names, &self.pair_attributes.names] {
            names.names().for_each(|name| bytes.extend_from_slice(name.as_bytes()));
            hash.update(&std::mem::take(&mut bytes));
        }
        for example in &self.examples {
            bytes.clear();
            bytes.extend(example.weight.to_le_bytes());
            example
                .labels
                .iter()
                .for_each(|&label| bytes.extend(self.labels.name(label).bytes().chain([0])));
            [&example.features, &example.pair_features]
                .iter()
                .for_each(|rows| rows.append_bytes(&mut bytes));
            hash.update(&bytes);
        }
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
        self.attributes.names.len() + self.pair_attributes.names.len()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Counted {
    pub names: Vocabulary,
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

    fn add_all(&mut self, names: &Names, ids: &mut Vec<u32>) {
        self.names.find_all(names, ids);
        for (index, id) in ids.iter_mut().enumerate() {
            match *id {
                UNKNOWN => *id = self.add(names.get(index)) as u32,
                id => self.counts[id as usize] = self.counts[id as usize].saturating_add(1),
            }
        }
    }

    /// Puts the most frequent first, and returns each old number's new one.
    fn sort_by_frequency(&mut self) -> Vec<u32> {
        let mut order: Vec<usize> = (0..self.counts.len()).collect();
        order.sort_by_key(|&id| Reverse(self.counts[id]));
        let mut new_number = vec![0; order.len()];
        for (rank, &id) in order.iter().enumerate() {
            new_number[id] = rank as u32;
        }
        self.names.reorder(&order, &new_number);
        self.counts = order.iter().map(|&id| self.counts[id]).collect();
        new_number
    }

    /// Returns how many are left.
    fn drop_below(&mut self, least: usize) -> usize {
        self.counts.retain(|&count| count as usize >= least);
        self.names = self.names.names().take(self.counts.len()).collect();
        self.counts.len()
    }
}
