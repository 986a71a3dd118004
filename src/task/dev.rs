//! Held-out data that picks the weights, stops the run, and chooses λ.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use argmin::core::observers::Observe;
use argmin::core::{KV, State};
use serde::{Deserialize, Serialize};

use super::{Corpus, Decoding, Predictor, TemperatureFit};
use crate::data::{Input, Reader, Sentence};
use crate::solver::{Attachment, Interrupt, TrainState};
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

/// The weights that did best so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Best {
    #[serde(with = "crate::packed")]
    pub weights: Vec<f64>,
    pub objective: f64,
    score: Option<f64>,
    /// Evaluations since the score last rose.
    idle: usize,
    /// The objective of the weights that were judged last.
    last_seen: Option<f64>,
}

#[derive(Debug)]
pub(super) struct Watch {
    best: Mutex<Best>,
    patience: usize,
    /// Raised when the patience runs out.
    pub interrupt: Interrupt,
}

impl Watch {
    pub fn new(patience: usize, outer: &Interrupt) -> Arc<Self> {
        Arc::new(Self { best: Mutex::default(), patience, interrupt: outer.child() })
    }

    pub fn best(&self) -> MutexGuard<'_, Best> {
        self.best.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_given_up(&self) -> bool {
        self.best().idle >= self.patience
    }

    fn stop_if_given_up(&self) {
        if self.has_given_up() {
            self.interrupt.raise();
        }
    }
}

impl Attachment for Watch {
    fn pack(&self) -> Result<Vec<u8>> {
        rmp_serde::to_vec_named(&*self.best()).map_err(Error::user)
    }

    fn unpack(&self, bytes: &[u8]) -> Result<()> {
        *self.best() = rmp_serde::from_slice(bytes).map_err(Error::user)?;
        self.stop_if_given_up();
        Ok(())
    }
}

/// Scores a solver's weights. More is better.
pub(super) type Judge = Box<dyn Fn(&[f64]) -> Result<f64>>;

/// Judges each newly evaluated weights.
pub(super) struct Watcher(pub Arc<Watch>, pub Judge);

impl Observe<TrainState> for Watcher {
    fn observe_init(
        &mut self,
        _: &str,
        state: &TrainState,
        kv: &KV,
    ) -> Result<(), argmin::core::Error> {
        self.observe_iter(state, kv)
    }

    fn observe_iter(&mut self, state: &TrainState, _: &KV) -> Result<(), argmin::core::Error> {
        let (mut best, objective) = (self.0.best(), state.get_cost());
        let Some(weights) =
            state.get_param().filter(|_| best.last_seen.replace(objective) != Some(objective))
        else {
            return Ok(());
        };
        let score = Some(self.1(crate::sweep::slice(weights))?);
        best.idle = if score > best.score { 0 } else { best.idle + 1 };
        if score >= best.score {
            (best.weights, best.objective, best.score) = (weights.to_vec(), objective, score);
        }
        drop(best);
        self.0.stop_if_given_up();
        Ok(())
    }
}
