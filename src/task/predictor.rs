//! A trained tagger or classifier.

use std::path::Path;

use ndarray::ArcArray2;
use rayon::prelude::*;

use super::corpus::feature_rows;
use super::{TaskKind, Training, model_file};
use crate::data::{Format, Input, Layout, Reader, Sentence, Vocabulary, label_order};
use crate::model::ScoreModel;
use crate::oracle::{Candidates, Chain, IndependentLabels, InferenceOracle};
use crate::{Error, Result, atomic_file};

/// Examples are predicted in parallel, in batches of about this many items.
const BATCH_ITEMS: usize = 1 << 14;

/// A linear tagger or classifier, with one weight for each (attribute, label). A tagger also has
/// one for each (label, label), and a classifier a bias for each label.
///
/// It is `Send + Sync`, so one loaded model can serve many threads.
#[derive(Clone)]
pub struct Predictor {
    pub(super) kind: TaskKind,
    pub(super) layout: Layout,
    pub(super) labels: Vocabulary,
    pub(super) attributes: Vocabulary,
    /// A row for each attribute, and then one for each previous label or one of biases.
    pub(super) weights: Vec<f64>,
    /// Indexed by the predicted and the true label.
    pub(super) costs: Option<ArcArray2<f64>>,
    pub(super) training: Training,
}

/// The best labels for a sentence or a row.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// One label for each item, or the members of a set of labels.
    pub labels: Vec<&'a str>,
    /// The model's score of them.
    pub score: f64,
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

    /// The number of weights that are not zero, which are the ones that are saved.
    pub fn num_nonzero_weights(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight != 0.0).count()
    }

    /// The format of its training data, and so of its input.
    pub fn format(&self) -> Format {
        self.layout.format
    }

    /// Predicts for one sentence or row, which has the columns of the training data. Unknown attributes are ignored.
    pub fn predict(&self, sentence: &Sentence) -> Result<Prediction<'_>> {
        let Layout { format, columns, .. } = self.layout;
        if sentence.format() != format {
            return Err(Error::Unsupported(format!(
                "the model reads the {format} format, not {}",
                sentence.format()
            )));
        }
        if format == Format::Conll && !sentence.is_empty() {
            crate::check::length("columns before the label", columns, sentence.num_columns())?;
        }
        if format.is_table() && sentence.is_empty() {
            return Ok(Prediction { labels: Vec::new(), score: 0.0 });
        }
        let (attributes, width) = (self.attributes.len(), self.labels.len());
        let bias = format.is_table().then_some(attributes);
        let rows = feature_rows(sentence, bias, |name| self.attributes.find(name))?;
        let model = self.kind.model(attributes, width)?;
        let mut scores = vec![0.0; model.num_parts(&rows)?];
        model.scores(&self.weights, &rows, &mut scores)?;
        let name = |label| self.labels.name(label);
        Ok(match self.kind {
            TaskKind::Sequence => {
                let best = Chain::new(sentence.len(), width)?.max(&scores, None)?;
                Prediction {
                    labels: best.output.into_iter().map(name).collect(),
                    score: best.score,
                }
            }
            TaskKind::Multiclass => {
                let best = Candidates::new(width)?.max(&scores, None)?;
                Prediction { labels: vec![name(best.output)], score: best.score }
            }
            TaskKind::Multilabel => {
                let best = IndependentLabels::new(width).max(&scores, None)?;
                let mut labels: Vec<&str> =
                    (0..width).filter(|&label| best.output[label]).map(name).collect();
                labels.sort_by(|a, b| label_order(a, b));
                Prediction { labels, score: best.score }
            }
        })
    }

    /// Predicts for one row of attributes, for a model that was trained on a table.
    ///
    /// An attribute is a LIBSVM index such as `"7"`, the name of a CSV column of numbers, or
    /// `"column=text"` with the value 1. One that is left out is zero.
    pub fn classify(
        &self,
        row: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    ) -> Result<Prediction<'_>> {
        if self.kind == TaskKind::Sequence {
            return Err(Error::Unsupported(
                "the model tags sequences, and classifies no rows".into(),
            ));
        }
        self.predict(&Sentence::from_row(self.format(), row))
    }

    /// Tags words, for a model that was trained on a word column and a label.
    pub fn tag_words(&self, words: &[impl AsRef<str>]) -> Result<Vec<&str>> {
        Ok(self.predict(&Sentence::from_words(words))?.labels)
    }

    /// Predicts for all of `input` on all cores, and hands the results to `visit` in order. The label
    /// column may be absent. Memory does not grow with the input.
    ///
    /// If a line is malformed, the sentences before it are visited and then its error is returned.
    pub fn predict_all<E: From<Error>>(
        &self,
        input: Input,
        visit: impl FnMut(&Sentence, Prediction<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.predict_stream(Reader::matching(input, &self.layout, false)?, visit)
    }

    pub(super) fn predict_stream<E: From<Error>>(
        &self,
        mut reader: Reader,
        mut visit: impl FnMut(&Sentence, Prediction<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut batch, mut failure) = read_batch(&mut reader);
        while !batch.is_empty() {
            let (tagged, (next_batch, next_failure)) = rayon::join(
                || batch.par_iter().map(|sentence| self.predict(sentence)).collect::<Vec<_>>(),
                || read_batch(&mut reader),
            );
            for (sentence, tagged) in batch.iter().zip(tagged) {
                visit(
                    sentence,
                    tagged.map_err(|cause| {
                        Error::line(reader.name(), sentence.line_number(), cause)
                    })?,
                )?;
            }
            (batch, failure) = (next_batch, failure.or(next_failure));
        }
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Saves the model. The file at `path` is replaced all at once, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic_file::write(path.as_ref(), &self.to_bytes()?)
    }

    /// Fails if [`save`](Self::save) could not write to `path`. Ask before a long training.
    pub fn check_destination(path: impl AsRef<Path>) -> Result<()> {
        atomic_file::check_writable(path.as_ref())
    }

    /// Loads a saved model. Fails if the file is damaged or from a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        let bytes = std::fs::read(&path).map_err(|error| Error::io(&name, error))?;
        model_file::decode(&bytes).map_err(|cause| Error::file(name, cause))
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

/// The next sentences, and the error that cut them short.
fn read_batch(reader: &mut Reader) -> (Vec<Sentence>, Option<Error>) {
    let (mut batch, mut items) = (Vec::new(), 0);
    while items < BATCH_ITEMS {
        match reader.next() {
            Some(Ok(sentence)) => {
                items += sentence.len();
                batch.push(sentence);
            }
            end => return (batch, end.and_then(Result::err)),
        }
    }
    (batch, None)
}
