//! How Casimir's μ falls.
//!
//! A large μ allows long steps but moves the optimum. So μ is lowered only while the term that the
//! smoothing adds is large compared with the progress that the solver can still be expected to
//! make.

use serde::{Deserialize, Serialize};

use super::momentum::root_q;
use crate::file::fields::counter;
use crate::solver::settings::settings;

/// The factor on μ for a smoothing that does not report its term. It halves μ about every ten
/// steps.
const FIXED_FALL: f64 = 0.93;

/// Below this share of the first μ, the smoothing is lost in rounding.
const MIN_SHARE: f64 = 1e-12;

/// How [`Casimir`](crate::solver::Casimir) changes μ from step to step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Schedule {
    /// μ falls whenever the smoothing is what limits progress.
    #[default]
    Balanced,
    /// μ stays as it is.
    Constant,
    /// μₖ = μ(1 − √q/2)^(k/2) with q = λ/(λ + κ). At λ = 0, μₖ = μ/k and κₖ = kκ.
    Published,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SmoothingSchedule {
    pub kind: Schedule,
    pub first_mu: f64,
    pub mu: f64,
    pub least_mu: f64,
    #[serde(deserialize_with = "counter")]
    pub steps: u64,
    /// The value that the next evaluation would have if the solver stood still.
    pub expected_value: Option<f64>,
    /// A running mean of the change in value that one step brings.
    pub progress: Option<f64>,
    pub smoothing_term: Option<f64>,
}

impl SmoothingSchedule {
    pub fn new(kind: Schedule, first_mu: f64) -> Self {
        Self { kind, first_mu, mu: first_mu, least_mu: first_mu, ..Self::default() }
    }

    /// Records the smoothed objective after a step, and the `term` that the smoothing adds to it.
    pub fn observe(&mut self, value: f64, term: Option<f64>) {
        self.smoothing_term = term;
        if let Some(expected) = self.expected_value.replace(value) {
            let change = (expected - value).abs();
            self.progress = Some(self.progress.map_or(change, |mean| (mean + change) / 2.0));
        }
    }

    /// Moves to the next μ, and returns about how much that changes the smoothed objective.
    pub fn advance(&mut self, lambda: f64, kappa: f64, lower_bound: Option<f64>) -> f64 {
        // The lower bound may show that the remaining gap is almost all due to the smoothing.
        let known = self.expected_value.zip(self.smoothing_term).zip(lower_bound);
        let is_solved = known.is_some_and(|((value, term), bound)| {
            value - term - bound < settings().mu_balance * term.abs()
        });
        self.steps += 1;
        let steps = self.steps as f64;
        let published = (1.0 - root_q(lambda, kappa) / 2.0).sqrt();
        let fall = match self.kind {
            _ if self.mu < MIN_SHARE * self.first_mu => 1.0,
            Schedule::Constant => 1.0,
            Schedule::Published if lambda > 0.0 => published,
            Schedule::Published => steps / (steps + 1.0),
            Schedule::Balanced if is_solved => {
                self.least_mu = self.least_mu.min(settings().fastest_fall * self.mu);
                settings().fastest_fall
            }
            Schedule::Balanced => {
                self.least_mu *= published.min((-settings().decay_power / steps).exp());
                self.balanced_fall().max(self.least_mu / self.mu).min(1.0)
            }
        };
        self.mu *= fall;
        let shift = self.smoothing_term.unwrap_or(0.0) * fall.ln();
        self.expected_value = self.expected_value.map(|value| value + shift);
        shift
    }

    fn balanced_fall(&self) -> f64 {
        match (self.progress, self.smoothing_term) {
            (_, None) => FIXED_FALL,
            // If the run converges as 1/k, the progress still to come is k times that of the last
            // step.
            (Some(progress), Some(term)) if term != 0.0 => {
                (settings().mu_balance * progress * self.steps as f64 / term.abs())
                    .powf(settings().mu_gain)
                    .max(settings().fastest_fall)
            }
            _ => 1.0,
        }
    }
}
