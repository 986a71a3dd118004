//! A trained linear-chain tagger.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use super::corpus::feature_rows;
use super::train::train;
use super::{Corpus, TrainOptions, Training, model_file};
use crate::data::{Format, Input, Layout, Metrics, Reader, Sentence, Vocabulary};
use crate::loss::Hinge;
use crate::model::{ScoreModel, SparseLinear};
use crate::oracle::{Chain, InferenceOracle};
use crate::problem::Risk;
use crate::report::Progress;
use crate::{Error, Result, atomic_file, sweep};

/// Sentences are tagged in parallel, in batches of about this many items.
const BATCH_ITEMS: usize = 1 << 14;

/// A sequence tagger with one weight for each (attribute, label) and each (label, label).
///
/// It is `Send + Sync`, so one loaded model can serve many threads.
#[derive(Clone)]
pub struct Tagger {
    pub(super) layout: Layout,
    pub(super) labels: Vocabulary,
    pub(super) attributes: Vocabulary,
    /// A row for each attribute, and then one for each previous label.
    pub(super) weights: Vec<f64>,
    pub(super) training: Training,
}

/// The best labels for a sentence.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Tagged<'a> {
    /// One label for each item.
    pub labels: Vec<&'a str>,
    /// The model's score of that sequence.
    pub score: f64,
}

/// How a tagger did on labelled data.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TestResult {
    /// Accuracy and chunk scores.
    pub metrics: Metrics,
    /// Labels that the tagger never saw in training, with their counts. They count as missed.
    pub unseen_labels: BTreeMap<String, usize>,
}

fn chain_model(attributes: usize, labels: usize) -> Result<SparseLinear> {
    SparseLinear::new(attributes, labels)?.with_shared_parts(labels * labels)
}

impl Tagger {
    /// Trains a tagger, on rayon's current thread pool.
    pub fn fit(corpus: Corpus, options: &TrainOptions) -> Result<Self> {
        Self::fit_with_progress(corpus, options, |_| {})
    }

    /// As [`fit`](Self::fit), and calls `on_progress` after each iteration.
    pub fn fit_with_progress(
        corpus: Corpus,
        options: &TrainOptions,
        on_progress: impl FnMut(&Progress) + 'static,
    ) -> Result<Self> {
        let Corpus { layout, labels, attributes, examples } = corpus;
        let (width, lambda) = (labels.len(), options.lambda(examples.len()));
        let risk = Risk::new(chain_model(attributes.len(), width)?, examples, Hinge, lambda)?;
        let (all_weights, training) = train(&risk, options, Box::new(on_progress))?;

        let (rows, transitions) = sweep::slice(&all_weights).split_at(attributes.len() * width);
        let used = || {
            attributes
                .names()
                .zip(rows.chunks_exact(width))
                .filter(|(_, row)| row.iter().any(|&weight| weight != 0.0))
        };
        let mut weights = Vec::new();
        used()
            .map(|(_, row)| row)
            .chain([transitions])
            .for_each(|row| weights.extend_from_slice(row));
        Ok(Self {
            layout,
            labels,
            attributes: used().map(|(name, _)| name).collect(),
            weights,
            training,
        })
    }

    /// How this tagger was trained.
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

    /// Tags one sentence, which has the columns of the training data. Unknown attributes are ignored.
    pub fn tag(&self, sentence: &Sentence) -> Result<Tagged<'_>> {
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
        let rows = feature_rows(sentence, |name| self.attributes.find(name))?;
        let chain = Chain::new(sentence.len(), self.labels.len())?;
        let mut scores = vec![0.0; chain.num_parts()];
        chain_model(self.attributes.len(), self.labels.len())?.scores(
            &self.weights,
            &rows,
            &mut scores,
        )?;
        let best = chain.max(&scores, None)?;
        Ok(Tagged {
            labels: best.output.iter().map(|&label| self.labels.name(label)).collect(),
            score: best.score,
        })
    }

    /// Tags words, for a model that was trained on a word column and a label.
    pub fn tag_words(&self, words: &[impl AsRef<str>]) -> Result<Vec<&str>> {
        Ok(self.tag(&Sentence::from_words(words))?.labels)
    }

    /// Tags all of `input` on all cores, and hands the results to `visit` in order. The label
    /// column may be absent. Memory does not grow with the input.
    ///
    /// If a line is malformed, the sentences before it are visited and then its error is returned.
    pub fn tag_all<E: From<Error>>(
        &self,
        input: Input,
        visit: impl FnMut(&Sentence, Tagged<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.tag_stream(Reader::matching(input, self.layout, false), visit)
    }

    /// Tags labelled `input` and compares. Fails if it has no sentence.
    pub fn test(&self, input: Input) -> Result<TestResult> {
        let (name, mut result) = (input.name().to_owned(), TestResult::default());
        self.tag_stream(Reader::matching(input, self.layout, true), |sentence, tagged| {
            let truth: Vec<&str> = sentence.labels().collect();
            for &label in truth.iter().filter(|label| self.labels.find(label).is_none()) {
                *result.unseen_labels.entry(label.to_owned()).or_default() += 1;
            }
            result.metrics.add(&truth, &tagged.labels)
        })?;
        if result.metrics.items() == 0 {
            return Err(Error::file(name, "there are no examples to evaluate"));
        }
        Ok(result)
    }

    fn tag_stream<E: From<Error>>(
        &self,
        mut reader: Reader,
        mut visit: impl FnMut(&Sentence, Tagged<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut batch, mut failure) = read_batch(&mut reader);
        while !batch.is_empty() {
            let (tagged, (next_batch, next_failure)) = rayon::join(
                || batch.par_iter().map(|sentence| self.tag(sentence)).collect::<Vec<_>>(),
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

impl std::fmt::Debug for Tagger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tagger")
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
