//! Every test for divergence, overshoot and stall. The solvers only decide what to do about them.
//!
//! | Memory | Watches | Detects | Kept by |
//! |---|---|---|---|
//! | [`Runaway`] | each example's loss | overflow, before it comes | the stepper |
//! | [`Trend`] | the value after each outer step | overshoot, divergence and circling | the driver |
//! | [`Stall`] | the best objective and the bound | a run that gets nowhere | the state |

use serde::{Deserialize, Serialize};

use crate::file::fields::counter;
use crate::solver::settings::settings;
use crate::weights::sweep;

/// A loss this many times the first is on its way to overflow.
const RUNAWAY: f64 = 1e20;

/// A run has stalled once this many evaluations, and at least a fifth of all, have brought no
/// progress.
const IDLE_EVALUATIONS: u64 = 50;

/// A relative change that is no more than rounding.
const NO_PROGRESS: f64 = 1e-14;

/// A run that only a tolerance can end has also stalled if its gap has not shrunk to `GAP_SHARE` in
/// this many evaluations, nor in the last half of all.
const CREEPING_EVALUATIONS: u64 = 1000;
const GAP_SHARE: f64 = 0.9;

/// Whether `value` is too far above the `lowest` so far to be noise.
pub(crate) fn has_diverged(value: f64, lowest: f64) -> bool {
    value > lowest + settings().divergence * lowest.abs()
}

/// Whether the proximal step undid part of the extrapolation before it. This also catches momentum
/// that only amplifies the inner solver's noise, which would otherwise never die down.
pub(crate) fn turns_back(center: &[f64], weights: &[f64], previous: &[f64]) -> bool {
    let [product] = sweep::in_ranges(center.len(), |range| {
        let terms = center[range.clone()].iter().zip(&weights[range.clone()]).zip(&previous[range]);
        [terms.map(|((center, weight), previous)| (weight - center) * (center - previous)).sum()]
    });
    product < 0.0
}

/// Detects an example's loss that is about to overflow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Runaway {
    /// The size of the first loss that was not zero.
    pub first_loss: f64,
    pub has_happened: bool,
}

impl Runaway {
    pub fn observe(&mut self, loss: f64) {
        if self.first_loss == 0.0 {
            self.first_loss = loss.abs();
        }
        self.has_happened |= loss > RUNAWAY * (1.0 + self.first_loss);
    }
}

/// The recent values of the objective, one for each outer step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trend {
    pub last: f64,
    pub lowest: f64,
    /// The steps since the last new lowest value. `None` once the problem has changed, since the
    /// values then cannot be compared.
    pub idle: Option<u32>,
}

impl Trend {
    pub fn new(value: f64) -> Self {
        Self { last: value, lowest: value, idle: Some(0) }
    }

    /// Whether `value` has risen. `shift` is the part of the change that came from a change of the
    /// problem, such as a new μ.
    pub fn has_overshot(&self, value: f64, shift: f64) -> bool {
        value > self.last + shift
    }

    pub fn has_diverged(&self, value: f64) -> bool {
        has_diverged(value, self.lowest)
    }

    /// Takes in the next value, and returns whether the run is going in circles.
    pub fn observe(&mut self, value: f64, shift: f64) -> bool {
        let count = |idle: u32| if value < self.lowest { 0 } else { idle.saturating_add(1) };
        self.idle = self.idle.filter(|_| shift == 0.0).map(count);
        (self.last, self.lowest) = (value, self.lowest.min(value));
        self.idle == Some(settings().idle_steps)
    }
}

/// Detects a run that no longer makes progress. Times are counted in evaluations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stall {
    #[serde(deserialize_with = "counter")]
    pub evaluations: u64,
    pub last_progress: u64,
    /// The gap when it last shrank by enough, and when that was.
    pub gap: Option<f64>,
    pub last_shrinking: u64,
}

impl Stall {
    pub fn count_evaluation(&mut self) {
        self.evaluations += 1;
    }

    /// Counts it as progress if a value that should fall has done so.
    pub fn note_fall(&mut self, lowest: f64, value: f64) {
        if lowest - value > NO_PROGRESS * value.abs() {
            self.last_progress = self.evaluations;
        }
    }

    pub fn note_gap(&mut self, gap: f64) {
        if self.gap.is_none_or(|earlier| gap < GAP_SHARE * earlier) {
            (self.gap, self.last_shrinking) = (Some(gap), self.evaluations);
        }
    }

    pub fn is_noisy(&self) -> bool {
        self.evaluations.saturating_sub(self.last_progress) >= settings().noisy_evaluations
    }

    pub fn has_stalled(&self, is_open_ended: bool) -> bool {
        let is_creeping = self.evaluations.saturating_sub(self.last_shrinking)
            >= CREEPING_EVALUATIONS.max(self.evaluations / 2);
        self.evaluations.saturating_sub(self.last_progress)
            >= IDLE_EVALUATIONS.max(self.evaluations / 5)
            || is_open_ended && is_creeping
    }
}
