//! Held-out data, and the score of a predictor on it.

use crate::data::{Reader, Sentence};
use crate::task::{Decoding, Predictor};
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct DevSet {
    pub name: String,
    pub sentences: Vec<Sentence>,
}

/// A predictor's main score.
pub(crate) struct DevScore {
    pub metric: &'static str,
    pub score: f64,
    /// The score, turned so that more is better.
    pub signed: f64,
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

    pub fn score(&self, predictor: &Predictor) -> Result<DevScore> {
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
        Ok(DevScore { metric, score, signed: sign * score })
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
