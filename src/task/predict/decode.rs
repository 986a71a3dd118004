//! Predicts for one sentence: its labels, the next best, and how sure they are.

use std::collections::BTreeMap;

use serde::Serialize;

use super::risk::{Decoded, threshold};
use crate::data::{Chunk, Sentence, chunks, continues, label_order};
use crate::oracle::Scored;
use crate::task::{Decoder, Predictor, TaskKind};
use crate::{Error, Result, check, memory};

const MAX_N_BEST: usize = 100_000;

/// The most labels in all the n best of one sequence.
const MAX_LISTED: usize = 1 << 27;

/// What one label of the n best, or one marginal, takes while it is found, named and written.
const BYTES_PER_LISTED: usize = 48;

/// Options for a prediction: what it includes, and which constraints apply.
#[derive(Clone, Debug, Default)]
pub struct Decoding {
    n_best: Option<usize>,
    pub(super) has_confidence: bool,
    is_unconstrained: bool,
    pub(super) pins_labels: bool,
    has_marginals: bool,
    pub(super) is_raw: bool,
    pub(super) decoder: Option<Decoder>,
    pub(super) threshold: Option<f64>,
}

impl Decoding {
    /// The defaults: only the labels, from the model's [decoder](Predictor::decoder) and legal in
    /// its [scheme](Predictor::scheme).
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this decoder instead of the model's.
    #[must_use]
    pub fn with_decoder(self, decoder: Decoder) -> Self {
        Self { decoder: Some(decoder), ..self }
    }

    /// Replaces the model's [threshold](Predictor::threshold), from 0.01 to 1. A higher one trades recall for precision.
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        Ok(Self { threshold: Some(threshold::check(threshold)?), ..self })
    }

    /// Also lists the best `count` outputs, from 1 to 100,000, or all if there are fewer.
    pub fn with_n_best(self, count: usize) -> Result<Self> {
        let is_valid = (1..=MAX_N_BEST).contains(&count);
        check::parameter("n-best", count as f64, is_valid, "between 1 and 100,000")?;
        Ok(Self { n_best: Some(count), ..self })
    }

    /// Also gives the probability of each label and of each entity, at the model's [temperature](Predictor::temperature).
    #[must_use]
    pub fn with_confidence(self) -> Self {
        Self { has_confidence: true, ..self }
    }

    /// Also gives the probability of every label at each item, and that of the whole output.
    #[must_use]
    pub fn with_marginals(self) -> Self {
        Self { has_marginals: true, ..self }
    }

    /// In a file, takes each line as [raw text](Sentence::from_text). The model's only input must be
    /// the word, or for a classifier a text.
    #[must_use]
    pub fn with_raw_text(self) -> Self {
        Self { is_raw: true, ..self }
    }

    /// Allows sequences that the scheme does not. Pinned labels still bind.
    #[must_use]
    pub fn without_scheme(self) -> Self {
        Self { is_unconstrained: true, ..self }
    }

    /// In a file, [pins](Sentence::pin) the labels that it gives, apart from `_` and `?`.
    #[must_use]
    pub fn with_pinned_labels(self) -> Self {
        Self { pins_labels: true, ..self }
    }

    pub(super) fn keeps_scheme(&self) -> bool {
        !self.is_unconstrained
    }

    /// About how many lines of input take as much memory as one item's result.
    pub(super) fn lines_per_item(&self) -> usize {
        self.n_best.unwrap_or(1).div_ceil(16) + 8 * usize::from(self.has_marginals)
    }
}

/// The predicted labels for a sentence or a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// One label for each item, or the members of a set of labels.
    pub labels: Vec<&'a str>,
    /// The model's score of them.
    pub score: f64,
    /// If asked for, this output, and then the best others in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n_best: Option<Vec<Alternative<'a>>>,
    /// If asked for, the probability of each of `labels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Vec<f64>>,
    /// With the confidence, the chunks of a model that has a scheme. See also [`Predictor::spans`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entities: Option<Vec<Entity<'a>>>,
    /// If asked for, the probability of each label at each item. For a set, that it is a member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marginals: Option<Vec<BTreeMap<&'a str, f64>>>,
    /// With the marginals, the probability of the whole output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probability: Option<f64>,
}

/// One of the n best outputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Alternative<'a> {
    /// As in a [`Prediction`].
    pub labels: Vec<&'a str>,
    /// The model's score of them.
    pub score: f64,
}

/// A predicted chunk.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Entity<'a> {
    /// Its first item, from 0.
    pub start: usize,
    /// The item after its last.
    pub end: usize,
    /// Its type, such as `LOC`.
    #[serde(rename = "type")]
    pub kind: &'a str,
    /// The probability that these items have these tags, and that the chunk extends no further. If
    /// [`Decoder::Risk`] chose the chunk by its probability, it is that probability, summed over
    /// all tags that make this chunk.
    pub confidence: f64,
}

impl Predictor {
    /// Predicts for one sentence or row, which has the columns of the training data. Unknown attributes are ignored.
    pub fn predict(&self, sentence: &Sentence) -> Result<Prediction<'_>> {
        self.predict_with(sentence, &Decoding::new())
    }

    /// As [`predict`](Self::predict). Everything that is returned respects the scheme and the
    /// sentence's pins.
    pub fn predict_with(&self, sentence: &Sentence, decoding: &Decoding) -> Result<Prediction<'_>> {
        let (len, count) = (sentence.len(), decoding.n_best.unwrap_or(1));
        if count > 1 && len.max(self.labels.len()).saturating_mul(count) > MAX_LISTED {
            return Err(Error::Limit {
                what: "labels in the n best",
                limit: MAX_LISTED,
                remedy: "ask for fewer, or cut the sequence",
            });
        }
        let width = self.labels.len();
        let listed = len * (count + if decoding.has_marginals { width } else { 0 });
        let bytes = listed * BYTES_PER_LISTED + 3 * len * width * size_of::<f64>();
        memory::ensure(bytes, || format!("finding the {count} best for {len} tokens"))?;
        let scores = if len > 0 {
            self.allowed_scores(sentence, decoding.keeps_scheme())?
        } else {
            Vec::new()
        };
        let mut found = if len > 0 {
            self.best(len, &scores, count)?
        } else {
            vec![Scored::new(Vec::new(), 0.0)]
        };
        let Decoded { labels, probabilities } =
            self.decode(len, &scores, found[0].output.clone(), decoding)?;
        if labels != found[0].output {
            found.retain(|other| other.output != labels);
            found.truncate(count - 1);
            let score = self.structure().score(&scores, &labels);
            found.insert(0, Scored::new(labels, score));
        }
        let named = |output: &Scored<Vec<usize>>| Alternative {
            labels: output.output.iter().map(|&label| self.labels.name(label)).collect(),
            score: output.score,
        };
        let (best, Alternative { labels, score }) = (&found[0].output, named(&found[0]));
        let n_best = decoding.n_best.map(|_| found.iter().map(named).collect());
        let mut prediction = Prediction { labels, score, n_best, ..Prediction::default() };
        if !(decoding.has_confidence || decoding.has_marginals) {
            return Ok(prediction);
        }
        let temperature = self.temperature.unwrap_or(1.0);
        let (marginals, soft_max) = match len {
            0 => (Vec::new(), 0.0),
            _ => self.structure().distribution(len, &scores, temperature)?,
        };
        if decoding.has_marginals {
            let named = |row: &[f64]| self.labels().zip(row.iter().map(|p| p.min(1.0))).collect();
            prediction.marginals = Some(marginals.chunks(width).take(len).map(named).collect());
            prediction.probability = Some(((score - soft_max) / temperature).exp().min(1.0));
        }
        if decoding.has_confidence {
            let stride = if self.kind == TaskKind::Sequence { width } else { 0 };
            let of_item =
                |(item, label): (usize, &usize)| marginals[item * stride + label].min(1.0);
            prediction.confidence = Some(best.iter().enumerate().map(of_item).collect());
            let entities =
                |_| self.entities(&scores, &marginals, best, &prediction.labels, probabilities);
            prediction.entities = self.scheme().map(entities).transpose()?;
        }
        Ok(prediction)
    }

    /// For each item in turn, the score of each of the [labels](Self::labels), without transitions,
    /// the scheme or pins. A row's best class has the highest, and its best set has those above 0.
    pub fn label_scores(&self, sentence: &Sentence) -> Result<Vec<f64>> {
        let mut scores = if sentence.is_empty() { Vec::new() } else { self.scores(sentence)? };
        scores.truncate(sentence.len() * self.labels.len());
        Ok(scores)
    }

    /// The best `count` outputs, and at least one. The members of a set are sorted.
    pub(crate) fn best(
        &self,
        len: usize,
        scores: &[f64],
        count: usize,
    ) -> Result<Vec<Scored<Vec<usize>>>> {
        let mut found = match self.structure().best(len, scores, count) {
            Err(Error::Infeasible) => Vec::new(),
            found => found?,
        };
        if found.is_empty() {
            let scheme =
                self.scheme().map(|scheme| format!(" in the {scheme} scheme")).unwrap_or_default();
            return Err(Error::InvalidInput(format!(
                "no sequence{scheme} has all the pinned labels"
            )));
        }
        found.iter_mut().for_each(|scored| self.put_in_order(&mut scored.output));
        Ok(found)
    }

    /// Sorts an output, if it is a set.
    pub(super) fn put_in_order(&self, output: &mut [usize]) {
        if self.kind == TaskKind::Multilabel {
            output.sort_by(|&a, &b| label_order(self.labels.name(a), self.labels.name(b)));
        }
    }

    /// The chunks of `best`, with their confidences. `probabilities` has those if the decoder
    /// computed them.
    fn entities<'a>(
        &'a self,
        scores: &[f64],
        marginals: &[f64],
        best: &[usize],
        tags: &[&'a str],
        probabilities: Option<Vec<f64>>,
    ) -> Result<Vec<Entity<'a>>> {
        let (chunks, name) = (chunks(tags), |label| self.labels.name(label));
        if chunks.is_empty() {
            return Ok(Vec::new());
        }
        let windows =
            chunks.iter().map(|chunk| chunk.start.saturating_sub(1)..tags.len().min(chunk.end + 1));
        let fits = |index: usize, item: usize, label: usize| match &chunks[index] {
            chunk if item < chunk.start => !continues(name(label), tags[chunk.start]),
            chunk if item == chunk.end => !continues(tags[item - 1], name(label)),
            _ => label == best[item],
        };
        let (chain, temperature) =
            (self.structure().chain(tags.len())?, self.temperature.unwrap_or(1.0));
        let of_tags = || chain.window_probabilities(scores, temperature, marginals, windows, fits);
        let probabilities = probabilities.map_or_else(of_tags, Ok)?;
        let entity = |(chunk, probability): (&Chunk<'a>, f64)| Entity {
            start: chunk.start,
            end: chunk.end,
            kind: chunk.kind,
            confidence: probability.min(1.0),
        };
        Ok(chunks.iter().zip(probabilities).map(entity).collect())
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
        self.predict(&Sentence::from_attributes([row]))
    }

    /// Tags words, for a model whose only input column is the word.
    pub fn tag_words(&self, words: &[impl AsRef<str>]) -> Result<Vec<&str>> {
        Ok(self.predict(&Sentence::from_words(words))?.labels)
    }
}
