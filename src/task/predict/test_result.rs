//! Scores a predictor on labelled data.

use std::collections::BTreeMap;

use super::claims::{Decided, Reliability};
use crate::data::{Confusion, Input, LabelScores, Metrics, Reader, Scheme, Scores, Sentence};
use crate::task::{Decoding, Predictor, TaskKind};
use crate::{Error, Result};

const CONFUSIONS: usize = 10;

/// How predictions did on labelled data. A score is `None` where it does not apply.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// The number of sequences or rows.
    pub examples: usize,
    /// The number of tokens or rows.
    pub items: usize,
    /// The share of items with the right label, or with exactly the right set of labels.
    pub accuracy: f64,
    /// Precision, recall and F1, of chunks or of the labels in sets.
    #[serde(flatten)]
    pub found: Option<Scores>,
    /// The chunk scores as conlleval counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lenient: Option<Scores>,
    /// The same without the chunks that are ill-formed in `scheme`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strict: Option<Scores>,
    /// The scheme that fits the true tags best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<Scheme>,
    /// For sets of labels, the share of (row, label) pairs that are wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hamming_loss: Option<f64>,
    /// For classes that are numbers, the mean distance to the right one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_absolute_error: Option<f64>,
    /// For a model that was trained with costs, their mean over the items, if it knows every true label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_cost: Option<f64>,
    /// If confidence was asked for, its [expected calibration error](crate::task::TemperatureFit).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration_error: Option<f64>,
    /// Labels that training never saw, with their counts. They count as missed.
    pub unseen_labels: BTreeMap<String, usize>,
    /// The scores of each label, item by item.
    pub per_label: Vec<LabelScores>,
    /// The scores of each type of chunk, counted as `found` is.
    pub per_type: Vec<LabelScores>,
    /// The ten commonest.
    pub confusions: Vec<Confusion>,
    #[serde(skip)]
    strict_types: Vec<LabelScores>,
}

impl TestResult {
    /// The scores of tagged sequences, with chunks counted as conlleval does.
    pub fn new(metrics: &Metrics) -> Self {
        let (lenient, strict, scheme) =
            (metrics.chunks(), metrics.strict_chunks(), metrics.scheme());
        let (per_type, strict_types) = (metrics.chunk_types(false), metrics.chunk_types(true));
        Self {
            found: lenient,
            lenient,
            strict,
            scheme,
            per_type,
            strict_types,
            ..Self::of_items(metrics)
        }
    }

    fn of_items(metrics: &Metrics) -> Self {
        let confusions = metrics.confusions().into_iter().take(CONFUSIONS).collect();
        let (examples, items, accuracy) =
            (metrics.num_examples(), metrics.num_items(), metrics.accuracy());
        Self {
            examples,
            items,
            accuracy,
            per_label: metrics.per_label(),
            confusions,
            ..Self::default()
        }
    }

    /// The same, with `found` and `per_type` counting only well-formed chunks.
    #[must_use]
    pub fn into_strict(self) -> Self {
        Self { found: self.strict.or(self.found), per_type: self.strict_types.clone(), ..self }
    }
}

impl Predictor {
    /// Predicts for labelled `input` and compares. Fails if it has no example.
    pub fn test(&self, input: Input) -> Result<TestResult> {
        self.test_with(input, &Decoding::new())
    }

    /// As [`test`](Self::test), with or without the scheme and the confidence. Nothing is pinned.
    pub fn test_with(&self, input: Input, decoding: &Decoding) -> Result<TestResult> {
        let reader = Reader::matching(input, &self.layout, &self.extraction, true)?;
        let name = reader.name().to_owned();
        self.test_all(Some(&name), reader, decoding)
    }

    /// As [`test_with`](Self::test_with), for [labelled](Sentence::with_labels) sentences in memory.
    pub fn test_sentences(
        &self,
        sentences: &[Sentence],
        decoding: &Decoding,
    ) -> Result<TestResult> {
        self.test_all(None, sentences.iter().map(|one| Ok(one.clone().without_pins())), decoding)
    }

    pub(super) fn test_all(
        &self,
        file: Option<&str>,
        sentences: impl Iterator<Item = Result<Sentence>> + Send,
        decoding: &Decoding,
    ) -> Result<TestResult> {
        let (mut metrics, mut reliability, mut unseen_labels) =
            (Metrics::new(), Reliability::default(), BTreeMap::new());
        let (mut distance, mut cost) = (Some(0.0), self.costs.as_ref().map(|_| 0.0));
        let decide = |sentence: &Sentence| {
            if sentence.is_empty() {
                return Ok(None);
            }
            let decided = Decided::new(self, sentence, decoding.keeps_scheme())?;
            let claims = decoding
                .has_confidence
                .then(|| decided.claims(self, self.temperature.unwrap_or(1.0)))
                .transpose()?;
            Ok(Some((decided.labels, claims.unwrap_or_default())))
        };
        self.for_each(file, sentences, 1, decide, |sentence, decided| {
            let Some((labels, claims)) = decided else { return Ok(()) };
            let truth = sentence.label_list();
            let guess = Vec::from_iter(labels.iter().map(|&label| self.labels.name(label)));
            for &label in truth.iter().filter(|label| self.labels.find(label).is_none()) {
                *unseen_labels.entry(label.to_owned()).or_default() += 1;
            }
            reliability.add(&claims);
            if self.kind == TaskKind::Multilabel {
                metrics.add_set(&truth, &guess);
                return Ok(());
            }
            for ((truth, guess), &label) in truth.iter().zip(&guess).zip(&labels) {
                let number = |label: &str| label.parse::<f64>().ok();
                cost = cost.and_then(|sum| {
                    Some(sum + self.costs.as_ref()?[[label, self.labels.find(truth)?]])
                });
                distance =
                    distance.and_then(|sum| Some(sum + (number(truth)? - number(guess)?).abs()));
            }
            metrics.add(&truth, &guess)
        })?;
        let items = metrics.num_items() as f64;
        if items == 0.0 {
            return Err(nothing_to_evaluate(file));
        }
        let mut result = if self.kind == TaskKind::Sequence {
            TestResult::new(&metrics)
        } else {
            TestResult::of_items(&metrics)
        };
        match self.kind {
            TaskKind::Sequence => {}
            TaskKind::Multiclass => {
                result.mean_absolute_error =
                    distance.map(|sum| sum / items).filter(|mean| mean.is_finite())
            }
            TaskKind::Multilabel => {
                let (found, wrong) = metrics.pooled_labels();
                (result.found, result.hamming_loss) = (
                    Some(found),
                    Some(wrong as f64 / items / (self.labels.len() + unseen_labels.len()) as f64),
                );
            }
        }
        let calibration_error = decoding.has_confidence.then(|| reliability.error());
        Ok(TestResult {
            mean_cost: cost.map(|sum| sum / items),
            calibration_error,
            unseen_labels,
            ..result
        })
    }
}

pub(super) fn nothing_to_evaluate(file: Option<&str>) -> Error {
    file.map_or(Error::NoExamples, |file| Error::file(file, "there are no examples to evaluate"))
}
