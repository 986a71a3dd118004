//! Scores a predictor on labelled data.

use std::collections::BTreeMap;

use super::forecasts::{LabelledPrediction, Reliability};
use super::marks::are_chunk_tags;
use super::tally::TestTally;
use crate::data::{
    Confusion, FullyLabelled, GUESS_SEPARATOR, Input, LabelScores, Metrics, ReadOptions, Reader,
    Scheme, Scores, Sentence,
};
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
    /// The chunk scores without the chunks that are ill-formed in `scheme`.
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
    /// The number of sentences left out for unlabelled tokens. With chunk tags one such token is
    /// enough, and otherwise all must be unlabelled.
    #[serde(skip_serializing_if = "is_zero")]
    pub left_out: usize,
    /// The scores of each label, item by item.
    pub per_label: Vec<LabelScores>,
    /// The scores of each type of chunk, counted as `found` is.
    pub per_type: Vec<LabelScores>,
    /// The ten commonest confusions.
    pub confusions: Vec<Confusion>,
    #[serde(skip)]
    strict_types: Vec<LabelScores>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl TestResult {
    /// Scores a file that holds the truth and a guess, as `structmin predict` writes it in any
    /// format. Only the `options` about the label's column and a table's layout have an effect.
    ///
    /// Without the model there is no mean cost, and the Hamming loss is over the labels in the file.
    pub fn read(input: Input, options: &ReadOptions) -> Result<Self> {
        let reader = Reader::scored(input, options)?;
        let (name, has_rows) = (reader.name().to_owned(), reader.has_rows());
        // Whether rows have classes or sets shows only at the end.
        let (mut classes, mut sets, mut has_sets) = (TestTally::new(), TestTally::new(), false);
        let mut sentences = FullyLabelled::new(reader, |_| false);
        while let Some(sentence) = sentences.next().transpose()? {
            let (truth, mut guess) = (sentence.label_list(), Vec::from_iter(sentence.words()));
            if let (true, Some(members)) = (has_rows, guess.first()) {
                guess =
                    members.split(GUESS_SEPARATOR).filter(|member| !member.is_empty()).collect();
                has_sets |= truth.len() != 1 || guess.len() != 1;
                sets.add(TaskKind::Multilabel, &truth, &guess)?;
            }
            if !has_sets {
                classes.add(
                    if has_rows { TaskKind::Multiclass } else { TaskKind::Sequence },
                    &truth,
                    &guess,
                )?;
            }
        }
        let result = match (has_rows, has_sets) {
            (false, _) => TestResult::of_tally(&classes, TaskKind::Sequence, None),
            (true, false) => TestResult::of_tally(&classes, TaskKind::Multiclass, None),
            (true, true) => TestResult::of_tally(&sets, TaskKind::Multilabel, None),
        };
        match result.items {
            0 => Err(Error::file(name, "there are no tokens to score")),
            _ => Ok(Self { left_out: sentences.left_out, ..result }),
        }
    }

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

    /// `members` is the number of labels that a set may have. By default it is the number that
    /// occurred.
    fn of_tally(tally: &TestTally, kind: TaskKind, members: Option<usize>) -> Self {
        let (metrics, items) = (&tally.metrics, tally.num_items() as f64);
        if kind == TaskKind::Sequence {
            return Self::new(metrics);
        }
        let mut result = Self::of_items(metrics);
        if kind == TaskKind::Multiclass {
            result.mean_absolute_error =
                tally.distance.map(|sum| sum / items).filter(|mean| mean.is_finite());
        } else {
            let ((found, wrong), members) =
                (metrics.pooled_labels(), members.unwrap_or(result.per_label.len()));
            (result.found, result.hamming_loss) =
                (Some(found), Some(wrong as f64 / items / members.max(1) as f64));
        }
        result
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

    /// This result, with `found` and `per_type` counting only well-formed chunks.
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

    /// As [`test`](Self::test), under either decoder, and with or without the scheme and the confidence. Nothing is pinned.
    pub fn test_with(&self, input: Input, decoding: &Decoding) -> Result<TestResult> {
        let reader = self.reader(input, true, false)?;
        let name = reader.name().to_owned();
        if !are_chunk_tags(&self.labels) {
            return self.test_all(Some(&name), reader, decoding);
        }
        let mut sentences = FullyLabelled::new(reader, |mark| self.labels.find(mark).is_some());
        let result = self.test_all(Some(&name), &mut sentences, decoding)?;
        Ok(TestResult { left_out: result.left_out + sentences.left_out, ..result })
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
        let (mut tally, mut reliability, mut unseen_labels) =
            (TestTally::new(), Reliability::default(), BTreeMap::new());
        let (mut cost, mut left_out) = (self.costs.as_ref().map(|_| 0.0), 0);
        let predict = |sentence: &Sentence| {
            let Some(predicted) = LabelledPrediction::new(self, sentence, decoding)? else {
                return Ok(None);
            };
            let forecasts = decoding
                .has_confidence
                .then(|| predicted.forecasts(self, self.temperature.unwrap_or(1.0)))
                .transpose()?;
            Ok(Some((predicted.labels, predicted.known, forecasts.unwrap_or_default())))
        };
        self.for_each(file, sentences, 1, predict, |sentence, predicted| {
            let Some((labels, known, forecasts)) = predicted else {
                left_out += usize::from(!sentence.is_empty());
                return Ok(());
            };
            let all = sentence.label_list();
            let truth = Vec::from_iter(known.into_iter().map(|item| all[item]));
            let guess = Vec::from_iter(labels.iter().map(|&label| self.labels.name(label)));
            for &label in truth.iter().filter(|label| self.labels.find(label).is_none()) {
                *unseen_labels.entry(label.to_owned()).or_default() += 1;
            }
            reliability.add(&forecasts);
            for (truth, &label) in truth.iter().zip(&labels) {
                cost = cost.and_then(|sum| {
                    Some(sum + self.costs.as_ref()?[[label, self.labels.find(truth)?]])
                });
            }
            tally.add(self.kind, &truth, &guess)
        })?;
        let items = tally.num_items() as f64;
        if items == 0.0 {
            return Err(nothing_to_evaluate(file));
        }
        let result =
            TestResult::of_tally(&tally, self.kind, Some(self.labels.len() + unseen_labels.len()));
        let calibration_error = decoding.has_confidence.then(|| reliability.error());
        Ok(TestResult {
            mean_cost: cost.map(|sum| sum / items),
            calibration_error,
            unseen_labels,
            left_out,
            ..result
        })
    }
}

pub(super) fn nothing_to_evaluate(file: Option<&str>) -> Error {
    file.map_or(Error::NoExamples, |file| Error::file(file, "there are no examples to evaluate"))
}
