//! Held-out data, and the score of a predictor on it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Corpus, Decoding, Predictor, TemperatureFit};
use crate::data::{Input, Reader, Sentence};
use crate::{Error, Result};

#[derive(Debug)]
pub(super) struct DevSet {
    pub name: String,
    pub sentences: Vec<Sentence>,
}

/// How a model did on the held-out data of its training.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DevResult {
    /// The field of a [`TestResult`](super::TestResult) that chose the weights.
    pub metric: String,
    /// Its value for them.
    pub score: f64,
    /// The temperature that was fitted there.
    #[serde(flatten)]
    pub confidence: TemperatureFit,
}

/// A predictor's main score.
pub(super) struct Verdict {
    pub metric: &'static str,
    pub score: f64,
    /// The score, turned so that more is better.
    pub merit: f64,
}

impl DevSet {
    pub fn read(reader: Reader) -> Result<Self> {
        let name = reader.name().to_owned();
        let sentences: Vec<Sentence> = reader
            .filter(|sentence| !sentence.as_ref().is_ok_and(Sentence::is_empty))
            .collect::<Result<_>>()?;
        if sentences.is_empty() {
            return Err(Error::file(name, "there are no examples to evaluate"));
        }
        Ok(Self { name, sentences })
    }

    pub fn judge(&self, predictor: &Predictor) -> Result<Verdict> {
        let result = predictor.test_sentences(
            &self.name,
            self.sentences.iter().cloned().map(Ok),
            &Decoding::new(),
        )?;
        let (metric, score, sign) = match (result.mean_cost, result.hamming_loss, result.found) {
            (Some(cost), ..) => ("mean_cost", cost, -1.0),
            (_, Some(loss), _) => ("hamming_loss", loss, -1.0),
            (.., Some(found)) => ("f1", found.f1, 1.0),
            _ => ("accuracy", result.accuracy, 1.0),
        };
        Ok(Verdict { metric, score, merit: sign * score })
    }

    pub fn fingerprint(&self) -> u32 {
        let mut bytes = Vec::new();
        let mut hash = crc32fast::Hasher::new();
        for sentence in &self.sentences {
            bytes.clear();
            // Writing to memory cannot fail.
            let _ = sentence.write_attributes(&mut bytes);
            hash.update(&bytes);
        }
        hash.finalize()
    }
}

impl Corpus {
    /// Adds held-out data in the same form. Training then keeps the weights that do best on it, stops
    /// [once they no longer improve](super::TrainOptions::with_patience), and fits the temperature of
    /// the confidences. The score is the mean cost, the Hamming loss or chunk F1 where one applies,
    /// and otherwise accuracy. Its oracle calls are not charged to the budget.
    pub fn with_dev(self, input: Input) -> Result<Self> {
        let dev = DevSet::read(Reader::matching(input, &self.layout, &self.extraction, true)?)?;
        Ok(Self { dev: Some(Arc::new(dev)), ..self })
    }
}
