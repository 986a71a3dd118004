//! The probability of any labels, not only of the predicted ones.

use crate::data::Sentence;
use crate::task::{Decoding, Predictor, TaskKind};
use crate::{Error, Result, check};

impl Predictor {
    /// The probability that a sequence has these `labels`, at the model's [temperature](Self::temperature).
    /// It is 0 if the sentence's pins forbid them, or the scheme does and `decoding` keeps to it.
    ///
    /// Fails for a classifier, and unless each item has a label that the model knows.
    pub fn probability(
        &self,
        sentence: &Sentence,
        labels: &[impl AsRef<str>],
        decoding: &Decoding,
    ) -> Result<f64> {
        if self.kind != TaskKind::Sequence {
            return Err(Error::Unsupported("the model classifies rows, and tags nothing".into()));
        }
        check::length("labels", sentence.len(), labels.len())?;
        if sentence.is_empty() {
            return Ok(1.0);
        }
        let number = |(item, label): (usize, &str)| {
            let unknown = || format!("`{label}`, at item {}, is no label of the model", item + 1);
            self.labels.find(label).ok_or_else(|| Error::InvalidInput(unknown()))
        };
        let labels: Vec<usize> =
            labels.iter().map(AsRef::as_ref).enumerate().map(number).collect::<Result<_>>()?;
        let scores = self.allowed_scores(sentence, decoding.keeps_scheme())?;
        let (structure, temperature) = (self.structure(), self.temperature.unwrap_or(1.0));
        let (_, soft_max) = structure.distribution(labels.len(), &scores, temperature)?;
        Ok(((structure.score(&scores, &labels) - soft_max) / temperature).exp().min(1.0))
    }
}
