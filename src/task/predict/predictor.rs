//! A trained tagger or classifier.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ndarray::ArcArray2;

use super::model_file;
use super::rules::SchemeRules;
use crate::data::{
    Columns, Extraction, Format, Input, InputSpec, Layout, LazyIndex, Reader, Sentence, Vocabulary,
};
use crate::file::{atomic_file, read_if_begins};
use crate::task::limits::ValueLimits;
use crate::task::structure::{PAIR_SEPARATOR, Structure};
use crate::task::{Decoder, TaskKind, Training};
use crate::weights::matrix::WeightMatrix;
use crate::{Error, Result, SparseRows, check};

/// A linear tagger or classifier, with one weight for each (attribute, label). A tagger also has
/// one for each (label, label), and a classifier a bias for each label.
///
/// It is `Send + Sync`, so one loaded model can serve many threads.
#[derive(Clone)]
pub struct Predictor {
    pub(crate) kind: TaskKind,
    pub(crate) layout: Layout,
    pub(crate) extraction: Arc<Extraction>,
    pub(crate) labels: Vocabulary,
    /// What its training data had for the tokens without a label.
    pub(crate) marks: Vec<String>,
    pub(crate) attributes: Vocabulary,
    /// An index of `attributes`. It must be reset when they change.
    pub(crate) index: LazyIndex,
    /// As [`Structure`] lays them out.
    pub(crate) weights: WeightMatrix,
    /// Indexed by the predicted and the true label.
    pub(crate) costs: Option<ArcArray2<f64>>,
    pub(crate) limits: ValueLimits,
    pub(crate) rules: Option<SchemeRules>,
    pub(crate) temperature: Option<f64>,
    pub(crate) decoder: Decoder,
    /// The threshold on a chunk's probability, if one was fitted.
    pub(crate) threshold: Option<f64>,
    /// The checksum of its training data, unless it has also learned from other data.
    pub(crate) fingerprint: Option<u32>,
    pub(crate) training: Training,
    pub(crate) metadata: BTreeMap<String, String>,
}

impl Predictor {
    /// What it predicts.
    pub fn kind(&self) -> TaskKind {
        self.kind
    }

    /// How it was trained.
    pub fn training(&self) -> &Training {
        &self.training
    }

    /// The labels that it can predict.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.names()
    }

    /// What its training data had for the tokens without a label. Tests do not score those.
    pub fn marks(&self) -> impl ExactSizeIterator<Item = &str> {
        self.marks.iter().map(String::as_str)
    }

    /// Whether it has a weight for this attribute.
    pub fn has_attribute(&self, name: &str) -> bool {
        self.attributes.find(name).is_some()
    }

    /// What [`with_metadata`](Self::with_metadata) stored under `key`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// Stores a text of your own, which is saved with the model and changes no prediction.
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// The number of weights that are not zero, which are the ones that are saved.
    pub fn num_nonzero_weights(&self) -> usize {
        self.weights.num_nonzeros()
    }

    /// The format of its training data, and so of its input.
    pub fn format(&self) -> Format {
        self.layout.format
    }

    /// The column or key that it [was trained to predict](crate::task::Corpus::target).
    pub fn target(&self) -> String {
        self.layout.target()
    }

    /// The columns of a classifier's input, unless its features have only numbers for names.
    pub fn columns(&self) -> Option<Columns> {
        Columns::of(&self.layout)
    }

    /// Whether its tokens are words and other columns of text, and not named attributes.
    pub fn reads_words(&self) -> bool {
        self.layout.has_columns()
    }

    pub(super) fn structure(&self) -> Structure {
        Structure::new(self.kind, self.labels.len(), &self.extraction)
    }

    pub(super) fn reader(&self, input: Input, needs_labels: bool, is_raw: bool) -> Result<Reader> {
        let (layout, has_sets) = (&self.layout, self.kind == TaskKind::Multilabel);
        let wanted = InputSpec { layout, labels: &self.labels, needs_labels, has_sets, is_raw };
        Reader::matching(input, wanted, &self.extraction)
    }

    fn check_fit(&self, sentence: &Sentence) -> Result<()> {
        let (format, has_columns) = (self.format(), self.layout.has_columns());
        if sentence.items.has_columns != has_columns {
            let wanted = if has_columns { "words and columns" } else { "named attributes" };
            return Err(Error::InvalidInput(format!(
                "the model is for the {format} format, and reads {wanted}"
            )));
        }
        if has_columns {
            check::length(
                "columns before the label",
                self.layout.num_inputs(),
                sentence.items.num_columns(),
            )?;
        }
        if self.layout.has_rows() {
            check::length("items in a row", 1, sentence.len())?;
        }
        self.layout.check_arrays(sentence.items.array_width()).map_err(Error::InvalidInput)
    }

    /// The part scores of a sentence that has items. Unknown attributes are ignored.
    pub(super) fn scores(&self, sentence: &Sentence) -> Result<Vec<f64>> {
        self.check_fit(sentence)?;
        let (structure, attributes) = (self.structure(), &self.attributes);
        structure.chain(sentence.len())?;
        let is_plain = self.extraction.is_only_built_in(&sentence.items);
        let index = || self.index.get(self.extraction.feature_set, &sentence.items, attributes);
        if let Some(index) = is_plain.then(index).flatten() {
            return self.scores_of(index.rows(&sentence.items), |_, _| ());
        }
        let mut source = self.extraction.of(&sentence.items);
        let bias = self.layout.has_rows().then_some(attributes.len());
        let rows = source.rows(bias, |names, ids| attributes.find_all(names, ids))?;
        self.scores_of(rows, |item, visit| source.of_pair(item, visit))
    }

    /// The part scores from the items' feature `rows`. `of_pair` visits the attributes of the
    /// transition into an item.
    pub(crate) fn scores_of(
        &self,
        mut rows: SparseRows,
        mut of_pair: impl FnMut(usize, &mut dyn FnMut(&str)),
    ) -> Result<Vec<f64>> {
        let (len, attributes, mut pairs, mut name) =
            (rows.num_rows(), &self.attributes, Vec::new(), String::new());
        self.limits.clip(&mut rows, len)?;
        for item in (1..len).filter(|_| self.extraction.has_pairs()) {
            pairs.clear();
            of_pair(item, &mut |pair| pairs.push(format!("{pair}{PAIR_SEPARATOR}")));
            for previous in self.labels() {
                let known = pairs.iter().filter_map(|pair| {
                    name.clone_from(pair);
                    name.push_str(previous);
                    attributes.find(&name).map(|feature| (feature, 1.0))
                });
                rows.push_row(known)?;
            }
        }
        self.weights.scores(&rows)
    }

    /// Saves the model. The file at `path` is replaced all at once, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic_file::write(path.as_ref(), &self.to_bytes()?)
    }

    /// Fails if [`save`](Self::save) could not write to `path`. Ask before a long training.
    #[doc(hidden)]
    pub fn check_destination(path: impl AsRef<Path>) -> Result<()> {
        atomic_file::check_writable(path.as_ref())
    }

    /// Loads a saved model. Fails if the file is damaged or from a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_by(path.as_ref(), model_file::ENVELOPE.magic, model_file::decode)
    }

    pub(super) fn load_by(
        path: &Path,
        magic: &[u8],
        decode: fn(&[u8]) -> Result<Self, String>,
    ) -> Result<Self> {
        let name = path.display();
        let bytes = read_if_begins(path, magic).map_err(|error| Error::io(&name, error))?;
        decode(&bytes).map_err(|cause| Error::file(name, cause))
    }

    /// The bytes that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        model_file::encode(self)
    }

    /// Reads the bytes of a saved model.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        model_file::decode(bytes).map_err(|cause| Error::file("model", cause))
    }
}

impl std::fmt::Debug for Predictor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Predictor")
            .field("kind", &self.kind)
            .field("labels", &self.labels.len())
            .field("training", &self.training)
            .finish_non_exhaustive()
    }
}
