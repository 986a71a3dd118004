//! An observer that calls a closure.

use std::time::Instant;

use argmin::core::observers::Observe;
use argmin::core::{Error, KV, State};

/// Where a run stands after an iteration.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The iterations done; 0 after the solver's start.
    pub iteration: u64,
    /// The time since the observer was made.
    pub seconds: f64,
    /// The oracle passes so far, if the solver counts them.
    pub passes: Option<f64>,
    /// The best objective so far.
    pub objective: f64,
    /// The best proved lower bound.
    pub lower_bound: Option<f64>,
    /// The current smoothing, if the solver sets it.
    pub mu: Option<f64>,
    /// The current κ of Catalyst.
    pub kappa: Option<f64>,
    /// The current step of SGD or SVRG.
    pub step: Option<f64>,
    /// γ of the last step of prox-linear.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gamma: Option<f64>,
    /// The prox-gradient norm of that step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prox_gradient: Option<f64>,
}

/// An observer that hands each iteration's [`Progress`] to a closure. It works with any solver.
#[derive(Clone, Debug)]
pub struct OnProgress<F> {
    report: F,
    started: Instant,
}

impl<F: FnMut(&Progress)> OnProgress<F> {
    /// Calls `report` after the solver's start and after each iteration.
    pub fn new(report: F) -> Self {
        Self { report, started: Instant::now() }
    }

    fn observe(&mut self, iteration: u64, objective: f64, kv: &KV) -> Result<(), Error> {
        let get = |key| kv.get(key).and_then(|value| value.get_float());
        (self.report)(&Progress {
            iteration,
            seconds: self.started.elapsed().as_secs_f64(),
            passes: get("passes"),
            objective,
            lower_bound: get("lower_bound"),
            mu: get("mu"),
            kappa: get("kappa"),
            step: get("step"),
            gamma: get("gamma"),
            prox_gradient: get("prox_gradient"),
        });
        Ok(())
    }
}

impl<F: FnMut(&Progress), I: State<Float = f64>> Observe<I> for OnProgress<F> {
    fn observe_init(&mut self, _name: &str, state: &I, kv: &KV) -> Result<(), Error> {
        self.observe(0, state.get_best_cost(), kv)
    }

    fn observe_iter(&mut self, state: &I, kv: &KV) -> Result<(), Error> {
        self.observe(state.get_iter() + 1, state.get_best_cost(), kv)
    }
}
