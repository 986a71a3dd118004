//! Held-out data, and the score of a predictor on it.

use std::sync::Arc;

use super::marks::are_chunk_tags;
use super::test_result::nothing_to_evaluate;
use crate::Result;
use crate::data::{FeatureSet, FullyLabelled, Reader, Sentence, Vocabulary};
use crate::task::{Decoding, Predictor, TestResult};

#[derive(Debug)]
pub(crate) struct DevSet {
    /// `None` for sentences from memory.
    pub file: Option<String>,
    pub sentences: Vec<Sentence>,
}

/// A predictor's main score.
pub(crate) struct DevScore {
    pub metric: &'static str,
    pub score: f64,
    /// The score, negated if it is a loss, so that more is better.
    pub signed: f64,
}

impl DevSet {
    /// Reads a dev set for a model that will have these `labels`.
    pub fn read(reader: Reader, labels: &Vocabulary) -> Result<Self> {
        let name = reader.name().to_owned();
        let sentences: Result<_> = match are_chunk_tags(labels) {
            true => FullyLabelled::new(reader, |mark| labels.find(mark).is_some()).collect(),
            false => reader.collect(),
        };
        Self::new(Some(name), sentences?)
    }

    pub fn new(file: Option<String>, sentences: Vec<Sentence>) -> Result<Self> {
        if sentences.iter().all(Sentence::is_empty) {
            return Err(nothing_to_evaluate(file.as_deref()));
        }
        Ok(Self { file, sentences })
    }

    pub fn test(&self, predictor: &Predictor, decoding: &Decoding) -> Result<TestResult> {
        predictor.test_all(self.file.as_deref(), self.sentences.iter().cloned().map(Ok), decoding)
    }

    pub fn score(&self, predictor: &Predictor) -> Result<DevScore> {
        let result = self.test(predictor, &Decoding::new())?;
        let (metric, score, sign) = match (result.mean_cost, result.hamming_loss, result.found) {
            (Some(cost), ..) => ("mean_cost", cost, -1.0),
            (_, Some(loss), _) => ("hamming_loss", loss, -1.0),
            (.., Some(found)) => ("f1", found.f1, 1.0),
            _ => ("accuracy", result.accuracy, 1.0),
        };
        Ok(DevScore { metric, score, signed: sign * score })
    }

    /// A checksum of the dev set. For a file, it leaves out the sentences with unlabelled tokens.
    pub fn fingerprint(&self, feature_set: FeatureSet, marks: &[String]) -> u32 {
        let mut bytes = Vec::new();
        let mut hash = crc32fast::Hasher::new();
        let is_fully_labelled = |sentence: &&Sentence| {
            !sentence.is_partial
                && !sentence.labels().any(|label| marks.iter().any(|mark| mark == label))
        };
        for sentence in self
            .sentences
            .iter()
            .filter(|sentence| self.file.is_none() || is_fully_labelled(sentence))
        {
            bytes.clear();
            let mut sentence = sentence.clone();
            Arc::make_mut(sentence.extraction.get_or_insert_default()).feature_set = feature_set;
            // Writing to memory cannot fail.
            let _ = sentence.write_attributes(&mut bytes);
            hash.update(&bytes);
        }
        hash.finalize()
    }
}
