//! Compares the confidences of a prediction with the truth.
//!
//! A *forecast* is the probability that the model gives to an event, paired with whether the event
//! happened.

use crate::data::Sentence;
use crate::task::{Decoding, Predictor, TaskKind};
use crate::{Error, Result};

/// The usual number of bins for the expected calibration error.
const BINS: usize = 15;

/// For each bin of confidence, the sum of the confidences minus the number of right predictions.
#[derive(Default)]
pub(super) struct Reliability {
    excess: [f64; BINS],
    count: usize,
}

impl Reliability {
    pub fn add(&mut self, forecasts: &[(f64, bool)]) {
        for &(confidence, is_right) in forecasts {
            self.excess[((confidence * BINS as f64) as usize).min(BINS - 1)] +=
                confidence - f64::from(is_right);
        }
        self.count += forecasts.len();
    }

    pub fn error(&self) -> f64 {
        self.excess.iter().map(|excess| excess.abs()).sum::<f64>() / self.count.max(1) as f64
    }
}

/// A labelled sentence's prediction.
pub(crate) struct LabelledPrediction {
    len: usize,
    scores: Vec<f64>,
    /// The predicted labels of the `known` items, or the members of a set.
    pub labels: Vec<usize>,
    /// The positions whose true label is known.
    pub known: Vec<usize>,
    /// For each forecast: its part, whether the prediction has that part, and whether that is
    /// right.
    forecasts: Vec<(usize, bool, bool)>,
}

impl LabelledPrediction {
    /// `None` if the sentence is empty, or its unlabelled tokens leave nothing to score.
    pub fn new(
        predictor: &Predictor,
        sentence: &Sentence,
        decoding: &Decoding,
    ) -> Result<Option<Self>> {
        if sentence.is_empty() {
            return Ok(None);
        }
        if sentence.labels().len() == 0 {
            return Err(Error::InvalidInput("it has no labels to compare with".into()));
        }
        let len = sentence.len();
        let truth = sentence.label_list();
        let Some(known) = predictor.items_to_score(&truth, sentence.is_partial) else {
            return Ok(None);
        };
        let scores = predictor.allowed_scores(sentence, decoding.keeps_scheme())?;
        let (best, width) =
            (predictor.best(len, &scores, 1)?.swap_remove(0).output, predictor.labels.len());
        let mut labels = predictor.decode(len, &scores, best, decoding)?.labels;
        let name = |label| predictor.labels.name(label);
        let forecasts = if predictor.kind == TaskKind::Multilabel {
            let forecast = |label| {
                let is_on = labels.contains(&label);
                (label, is_on, is_on == truth.contains(&name(label)))
            };
            (0..width).map(forecast).collect()
        } else if truth.len() == len && !truth.contains(&"") {
            let forecast = |&item: &usize| {
                (item * width + labels[item], true, name(labels[item]) == truth[item])
            };
            let forecasts = known.iter().map(forecast).collect();
            labels = known.iter().map(|&item| labels[item]).collect();
            forecasts
        } else {
            return Err(Error::InvalidInput(
                "the model gives each item one label, but an item here has none or several".into(),
            ));
        };
        Ok(Some(Self { len, scores, labels, known, forecasts }))
    }

    /// Each forecast's confidence at this temperature, and whether it is right.
    pub fn forecasts(&self, predictor: &Predictor, temperature: f64) -> Result<Vec<(f64, bool)>> {
        let marginals = predictor.structure().marginals(self.len, &self.scores, temperature)?;
        let forecast = |&(part, is_on, is_right): &(usize, bool, bool)| {
            (if is_on { marginals[part] } else { 1.0 - marginals[part] }, is_right)
        };
        Ok(self.forecasts.iter().map(forecast).collect())
    }
}
