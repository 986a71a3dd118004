//! Adds held-out data to a corpus.

use std::sync::Arc;

use super::layout;
use crate::Result;
use crate::data::{Input, InputSpec, Reader, Sentence};
use crate::task::predict::dev::DevSet;
use crate::task::{Corpus, TaskKind};

impl Corpus {
    /// Adds held-out data in the same form. Training then keeps the weights that do best on it, stops
    /// [once they no longer improve](crate::task::TrainOptions::with_patience), and fits the temperature of
    /// the confidences. The score is the mean cost, the Hamming loss or chunk F1 where one applies,
    /// and otherwise accuracy. Its oracle calls are not charged to the budget.
    pub fn with_dev(self, input: Input) -> Result<Self> {
        let wanted = InputSpec {
            layout: &self.layout,
            labels: &self.labels,
            needs_labels: true,
            has_sets: self.kind == TaskKind::Multilabel,
            is_raw: false,
        };
        let dev = DevSet::read(Reader::matching(input, wanted, &self.extraction)?, &self.labels)?;
        Ok(Self { dev: Some(Arc::new(dev)), ..self })
    }

    /// As [`with_dev`](Self::with_dev), for [labelled](Sentence::with_labels) sentences in memory.
    pub fn with_dev_sentences(self, sentences: impl IntoIterator<Item = Sentence>) -> Result<Self> {
        let sentences = Vec::from_iter(sentences.into_iter().map(Sentence::without_pins));
        for (position, sentence) in sentences.iter().enumerate().filter(|(_, one)| !one.is_empty())
        {
            layout::of(sentence, self.kind, &self.extraction)
                .and_then(|found| layout::check_same(&self.layout, &found))
                .map_err(|cause| cause.in_example(position))?;
        }
        let dev = DevSet::new(None, sentences)?;
        Ok(Self { dev: Some(Arc::new(dev)), ..self })
    }
}
