//! Keeps the weights that do best on a dev set, and stops a run that no longer improves there.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use argmin::core::observers::Observe;
use argmin::core::{Error as ArgminError, KV, State};
use serde::{Deserialize, Serialize};

use crate::file::fields::{counter, packed};
use crate::file::message_pack;
use crate::solver::{Attachment, Interrupt, TrainState};
use crate::task::TrainOptions;
use crate::task::prepare::weights::SolverWeights;
use crate::weights::pattern::Pattern;
use crate::weights::sweep;
use crate::{Error, Result, check};

/// The weights that did best so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct BestOnDev {
    #[serde(with = "packed")]
    pub weights: Vec<f64>,
    pub pattern: Option<Arc<Pattern>>,
    pub objective: f64,
    score: Option<f64>,
    /// Evaluations since the score last rose.
    #[serde(deserialize_with = "counter")]
    idle: usize,
    /// The objective of the weights that were scored last.
    last_seen: Option<f64>,
}

#[derive(Debug)]
pub(super) struct EarlyStopping {
    best: Mutex<BestOnDev>,
    num_weights: usize,
    patience: usize,
    /// Raised when the patience runs out.
    pub interrupt: Interrupt,
}

impl EarlyStopping {
    pub fn new(num_weights: usize, options: &TrainOptions) -> Arc<Self> {
        let (patience, interrupt) = (options.patience(), options.interrupt.child());
        Arc::new(Self { best: Mutex::default(), num_weights, patience, interrupt })
    }

    pub fn best(&self) -> MutexGuard<'_, BestOnDev> {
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

impl Attachment for EarlyStopping {
    fn pack(&self) -> Result<Vec<u8>> {
        rmp_serde::to_vec_named(&*self.best()).map_err(Error::internal)
    }

    fn unpack(&self, mut bytes: &[u8]) -> Result<()> {
        let best: BestOnDev = message_pack::read(&mut bytes).map_err(Error::internal)?;
        let len = best.pattern.as_ref().map_or(self.num_weights, |pattern| pattern.num_weights());
        check::length("weights that did best on the dev set", len, best.weights.len())?;
        *self.best() = best;
        self.stop_if_given_up();
        Ok(())
    }
}

/// Scores a solver's weights on the dev set. More is better.
pub(super) type DevScorer = Box<dyn Fn(SolverWeights) -> Result<f64>>;

/// Scores the weights after each evaluation.
pub(super) struct DevObserver(pub Arc<EarlyStopping>, pub DevScorer);

impl Observe<TrainState> for DevObserver {
    fn observe_init(&mut self, _: &str, state: &TrainState, kv: &KV) -> Result<(), ArgminError> {
        self.observe_iter(state, kv)
    }

    fn observe_iter(&mut self, state: &TrainState, _: &KV) -> Result<(), ArgminError> {
        let (mut best, objective) = (self.0.best(), state.get_cost());
        let Some(weights) =
            state.get_param().filter(|_| best.last_seen.replace(objective) != Some(objective))
        else {
            return Ok(());
        };
        let score = Some(self.1(SolverWeights {
            values: sweep::slice(weights),
            pattern: state.results.pattern.as_deref(),
        })?);
        best.idle = if score > best.score { 0 } else { best.idle + 1 };
        if score >= best.score {
            (best.weights, best.objective, best.score) = (weights.to_vec(), objective, score);
            best.pattern = state.results.pattern.clone();
        }
        drop(best);
        self.0.stop_if_given_up();
        Ok(())
    }
}
