//! Scores a predictor on labelled data.

use std::collections::BTreeMap;

use super::{Predictor, TaskKind};
use crate::data::{ChunkScores, Input, Metrics, Reader, split_labels};
use crate::{Error, Result};

/// How a predictor did on labelled data. A score is `None` where it does not apply.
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
    pub found: Option<ChunkScores>,
    /// For sets of labels, the share of (row, label) pairs that are wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hamming_loss: Option<f64>,
    /// For classes that are numbers, the mean distance to the right one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_absolute_error: Option<f64>,
    /// For a model that was trained with costs, their mean over the items, if it knows every true label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_cost: Option<f64>,
    /// Labels that training never saw, with their counts. They count as missed.
    pub unseen_labels: BTreeMap<String, usize>,
}

impl Predictor {
    /// Predicts for labelled `input` and compares. Fails if it has no example.
    pub fn test(&self, input: Input) -> Result<TestResult> {
        let (name, mut unseen_labels) = (input.name().to_owned(), BTreeMap::new());
        let (mut metrics, mut distance) = (Metrics::new(), Some(0.0));
        let mut cost = self.costs.as_ref().map(|_| 0.0);
        let (mut right, mut guessed, mut wanted) = (0, 0, 0);
        self.predict_stream(Reader::matching(input, &self.layout, true)?, |sentence, guess| {
            let (truth, guess) = (split_labels(sentence), guess.labels);
            for &label in truth.iter().filter(|label| self.labels.find(label).is_none()) {
                *unseen_labels.entry(label.to_owned()).or_default() += 1;
            }
            if self.kind == TaskKind::Multilabel && !sentence.is_empty() {
                right += guess.iter().filter(|label| truth.contains(label)).count();
                (guessed, wanted) = (guessed + guess.len(), wanted + truth.len());
                return metrics.add(&[&truth.join(",")], &[&guess.join(",")]);
            }
            if truth.len() != guess.len() {
                let cause =
                    format!("found {} labels, but the model gives each row one", truth.len());
                return Err(Error::line(&name, sentence.line_number(), cause));
            }
            for (truth, guess) in truth.iter().zip(&guess) {
                let place = |label| self.labels.find(label);
                cost = cost.and_then(|sum| {
                    Some(sum + self.costs.as_ref()?[[place(guess)?, place(truth)?]])
                });
                let number = |label: &str| label.parse::<f64>().ok();
                distance =
                    distance.and_then(|sum| Some(sum + (number(truth)? - number(guess)?).abs()));
            }
            metrics.add(&truth, &guess)
        })?;
        let (examples, items, accuracy) = (metrics.examples(), metrics.items(), metrics.accuracy());
        if items == 0 {
            return Err(Error::file(name, "there are no examples to evaluate"));
        }
        let mut result =
            TestResult { examples, items, accuracy, unseen_labels, ..Default::default() };
        result.mean_cost = cost.map(|sum| sum / items as f64);
        match self.kind {
            TaskKind::Sequence => result.found = metrics.chunks(),
            TaskKind::Multiclass => {
                result.mean_absolute_error =
                    distance.map(|sum| sum / items as f64).filter(|mean| mean.is_finite());
            }
            TaskKind::Multilabel => {
                let pairs = items * (self.labels.len() + result.unseen_labels.len());
                result.hamming_loss = Some((guessed + wanted - 2 * right) as f64 / pairs as f64);
                result.found = Some(ChunkScores::of(right, guessed, wanted));
            }
        }
        Ok(result)
    }
}
