//! Training data as numbers.

use std::sync::Arc;

use ndarray::ArcArray2;

use super::counted::CountedNames;
use super::encoded::{EncodedExample, UNLABELLED};
use super::ranks::Ranks;
use crate::cluster::Cluster;
use crate::data::{Extraction, FeatureSet, Format, Layout, Notes, Scheme, Vocabulary};
use crate::task::predict::dev::DevSet;
use crate::task::{Predictor, TaskKind};
use crate::{Result, check};

/// Labelled examples with their features extracted, ready for [`Predictor::fit`]. They come
/// from a [file](Self::read) or from [memory](crate::task::CorpusBuilder).
#[derive(Clone, Debug)]
pub struct Corpus {
    pub(crate) kind: TaskKind,
    pub(crate) layout: Layout,
    /// Whether the layout follows from sentences in memory, and not from a file.
    pub(crate) is_from_memory: bool,
    pub(crate) extraction: Arc<Extraction>,
    pub(crate) scheme: Option<Scheme>,
    pub(crate) labels: Vocabulary,
    /// The labels that marked unlabelled tokens in the data.
    pub(crate) marks: Vec<String>,
    pub(crate) attributes: CountedNames,
    /// The attributes of transitions, from `B` templates.
    pub(crate) pair_attributes: CountedNames,
    pub(crate) examples: Vec<EncodedExample>,
    /// Indexed by the predicted and the true label.
    pub(crate) costs: Option<ArcArray2<f64>>,
    pub(crate) base: Option<Arc<Predictor>>,
    pub(crate) dev: Option<Arc<DevSet>>,
    pub(crate) notes: Notes,
    /// Set on a cluster. `examples` then holds a sample of the whole corpus, followed by this
    /// rank's share.
    pub(crate) ranks: Option<Ranks>,
}

impl Corpus {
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

    /// The set of built-in features that it has, if any.
    pub(crate) fn feature_set(&self) -> Option<FeatureSet> {
        let has_any = self.layout.has_columns() && self.extraction.has_built_in();
        has_any.then_some(self.extraction.feature_set)
    }

    /// Drops the features that only the second built-in set has.
    pub(crate) fn with_first_feature_set(mut self) -> Result<Self> {
        if self.feature_set() == Some(FeatureSet::Second) {
            let new_ids = self.attributes.retain(|name| !FeatureSet::is_added_by_second(name));
            for example in &mut self.examples {
                example.features = example.features.filtered(|old, x| Some((new_ids[old]?, x)))?;
            }
            Arc::make_mut(&mut self.extraction).feature_set = FeatureSet::First;
        }
        Ok(self)
    }

    /// Gives each position its own transition scores. Otherwise a sequence has one part for each
    /// pair of labels, which counts that pair.
    pub(crate) fn with_repeated_transitions(mut self) -> Result<Self> {
        if self.kind == TaskKind::Sequence && !self.extraction.has_pairs() {
            Arc::make_mut(&mut self.extraction).repeats_transitions = true;
            let plain = self.pair_attributes.add(Extraction::PLAIN_PAIR);
            for EncodedExample { labels, pair_features, .. } in &mut self.examples {
                for _ in 1..labels.len() {
                    pair_features
                        .push_row([(self.pair_attributes.count(plain as u32) as usize, 1.0)])?;
                }
            }
        }
        Ok(self)
    }

    /// What a predictor will learn from it.
    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    /// The scheme that its chunk tags follow, if any. A predictor then gives only sequences that
    /// are legal in it.
    pub fn scheme(&self) -> Option<Scheme> {
        self.scheme
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        self.ranks.as_ref().map(|ranks| &ranks.cluster)
    }

    /// A checksum of the attributes and the examples.
    pub(crate) fn fingerprint(&self) -> u32 {
        let (mut hash, mut bytes) = (crc32fast::Hasher::new(), Vec::new());
        for names in [&self.attributes.names, &self.pair_attributes.names] {
            names.names().for_each(|name| bytes.extend_from_slice(name.as_bytes()));
            hash.update(&std::mem::take(&mut bytes));
        }
        for example in &self.examples {
            bytes.clear();
            bytes.extend(example.weight.to_le_bytes());
            if example.copies != 1.0 {
                bytes.extend(example.copies.to_le_bytes());
            }
            for &label in &example.labels {
                let name = if label == UNLABELLED { "" } else { self.labels.name(label) };
                bytes.extend(name.bytes().chain([0]));
            }
            [&example.features, &example.pair_features]
                .iter()
                .for_each(|rows| rows.append_bytes(&mut bytes));
            hash.update(&bytes);
        }
        hash.finalize()
    }

    /// The columns of a table, with their medians, to make the rows of a dev set.
    pub fn columns(&self) -> Option<crate::data::Columns> {
        crate::data::Columns::of(&self.layout)
    }

    /// The number of sequences or rows, on all ranks of any cluster.
    pub fn num_examples(&self) -> usize {
        self.ranks.as_ref().map_or(self.examples.len(), |ranks| ranks.examples)
    }

    /// The number of examples, with each counted as the
    /// [copies](crate::task::CorpusBuilder::push_copies) that it stands for.
    pub fn num_copies(&self) -> f64 {
        let local = || self.examples.iter().map(|example| example.copies).sum();
        self.ranks.as_ref().map_or_else(local, |ranks| ranks.examples as f64)
    }

    /// The number of tokens or rows.
    pub fn num_items(&self) -> usize {
        let local = || self.examples.iter().map(|example| example.num_items(self.kind)).sum();
        self.ranks.as_ref().map_or_else(local, |ranks| ranks.items)
    }

    /// The format of its file, or of the files that its model will read.
    pub fn format(&self) -> Format {
        self.layout.format
    }

    /// The column or key of its file that holds the labels: a name, or a number from 1. It is
    /// `__label__` in fastText's format, and `/TAG` in tagged lines.
    pub fn target(&self) -> String {
        self.layout.target()
    }

    /// What was understood of its file's layout, a line for each decision.
    pub fn remarks(&self) -> &[String] {
        &self.notes.remarks
    }

    /// What was left out of its file or changed, and what looks like a mistake in it.
    pub fn warnings(&self) -> &[String] {
        &self.notes.warnings
    }

    /// The labels that a predictor will choose from.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.names()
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
