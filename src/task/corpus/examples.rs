//! Training data as numbers.

use std::sync::Arc;

use ndarray::ArcArray2;

use super::counted::CountedNames;
use crate::data::{
    Extraction, Format, Input, Layout, Reader, Scheme, SchemeVotes, Vocabulary, split_labels,
};
use crate::task::predict::dev::DevSet;
use crate::task::structure::MAX_LABELS;
use crate::task::{Predictor, TaskKind};
use crate::{Error, Result, SparseRows, check};

/// Labelled examples with their features extracted, ready for [`Predictor::fit`].
#[derive(Clone, Debug)]
pub struct Corpus {
    pub(crate) kind: TaskKind,
    pub(crate) layout: Layout,
    pub(crate) extraction: Arc<Extraction>,
    pub(crate) scheme: Option<Scheme>,
    pub(crate) labels: Vocabulary,
    pub(crate) attributes: CountedNames,
    /// Those of `B` templates.
    pub(crate) pair_attributes: CountedNames,
    pub(crate) examples: Vec<EncodedExample>,
    /// Indexed by the predicted and the true label.
    pub(crate) costs: Option<ArcArray2<f64>>,
    pub(crate) base: Option<Arc<Predictor>>,
    pub(crate) dev: Option<Arc<DevSet>>,
}

#[derive(Clone, Debug)]
pub(crate) struct EncodedExample {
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
        let [mut labels, mut attributes, mut pair_attributes] = <[CountedNames; 3]>::default();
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
            examples.push(EncodedExample {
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
            [&mut labels, &mut attributes, &mut pair_attributes]
                .map(CountedNames::sort_by_frequency);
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

    /// Adds held-out data in the same form. Training then keeps the weights that do best on it, stops
    /// [once they no longer improve](crate::task::TrainOptions::with_patience), and fits the temperature of
    /// the confidences. The score is the mean cost, the Hamming loss or chunk F1 where one applies,
    /// and otherwise accuracy. Its oracle calls are not charged to the budget.
    pub fn with_dev(self, input: Input) -> Result<Self> {
        let dev = DevSet::read(Reader::matching(input, &self.layout, &self.extraction, true)?)?;
        Ok(Self { dev: Some(Arc::new(dev)), ..self })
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
    pub(crate) fn fingerprint(&self) -> u32 {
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
