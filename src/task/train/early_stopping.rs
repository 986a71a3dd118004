//! Keeps the weights that do best on a dev set, and stops a run that no longer improves there.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use argmin::core::observers::Observe;
use argmin::core::{Error as ArgminError, KV, State};

use crate::solver::{Attachment, Interrupt, Saved, TrainState, v1};
use crate::task::TrainOptions;
use crate::task::prepare::weights::Trained;
use crate::weights::sweep;
use crate::{Error, Result, check};

/// The weights that did best so far.
#[derive(Debug, Default)]
pub(super) struct BestOnDev {
    pub weights: Vec<f64>,
    pub objective: f64,
    score: Option<f64>,
    /// Evaluations since the score last rose.
    idle: usize,
    /// The objective of the weights that were scored last.
    last_seen: Option<f64>,
}

#[derive(Debug)]
pub(super) struct EarlyStopping {
    best: Mutex<BestOnDev>,
    num_weights: usize,
    may_grow: bool,
    patience: usize,
    /// Raised when the patience runs out.
    pub interrupt: Interrupt,
}

impl EarlyStopping {
    pub fn new(num_weights: usize, may_grow: bool, options: &TrainOptions) -> Arc<Self> {
        let (patience, interrupt) = (options.patience(), options.interrupt.child());
        Arc::new(Self { best: Mutex::default(), num_weights, may_grow, patience, interrupt })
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
        let BestOnDev { ref weights, objective, score, idle, last_seen } = *self.best();
        let saved =
            v1::BestOnDev { weights: Saved::save(weights), objective, score, idle, last_seen };
        rmp_serde::to_vec_named(&saved).map_err(Error::internal)
    }

    fn unpack(&self, bytes: &[u8]) -> Result<()> {
        let v1::BestOnDev { weights, objective, score, idle, last_seen } =
            rmp_serde::from_slice(bytes).map_err(Error::internal)?;
        let (weights, idle): (Vec<f64>, _) = (weights.restore()?, idle.restore()?);
        // A pattern stores fewer.
        let expected =
            if self.may_grow { weights.len().min(self.num_weights) } else { self.num_weights };
        check::length("weights that did best on the dev set", expected, weights.len())?;
        *self.best() = BestOnDev { weights, objective, score, idle, last_seen };
        self.stop_if_given_up();
        Ok(())
    }
}

/// Scores a solver's weights. More is better.
pub(super) type DevScorer = Box<dyn Fn(Trained) -> Result<f64>>;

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
        let score = Some(self.1(Trained {
            values: sweep::slice(weights),
            pattern: state.results.pattern.as_deref(),
        })?);
        best.idle = if score > best.score { 0 } else { best.idle + 1 };
        if score >= best.score {
            (best.weights, best.objective, best.score) = (weights.to_vec(), objective, score);
        }
        drop(best);
        self.0.stop_if_given_up();
        Ok(())
    }
}
