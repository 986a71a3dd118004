//! How Casimir's μ falls.
//!
//! A large μ allows long steps but moves the optimum. So μ is lowered only while the smoother's
//! own term is large beside the progress that the solver can still be expected to make.

use serde::{Deserialize, Serialize};

use super::first_step::TRIAL_EXAMPLES;
use super::momentum::root_q;
use crate::problem::Terms;
use crate::solver::{Budget, Evaluation};
use crate::{Result, scratch};

/// μ rests where the smoother's term is this share of the expected progress.
const BALANCE: f64 = 0.1;

/// μ moves by this power of the imbalance, and keeps at least `FASTEST_FALL` of itself.
const GAIN: f64 = 0.1;
const FASTEST_FALL: f64 = 0.85;

/// Smaller μ, shorter steps and less progress would feed each other until the run froze. So without
/// a proof, μ never gets ahead of both the published rate and this power of 1/k.
const DECAY_POWER: f64 = 0.8;

/// After a rest, μ may fall by at most this factor ahead of those rates.
const MAX_CATCH_UP: f64 = 10.0;

/// For a smoothing that does not report its term.
const BLIND_FALL: f64 = 0.93;

/// Below this share of the first μ, the smoothing is lost in rounding.
const MIN_SHARE: f64 = 1e-12;

/// The most items that [`loss_unit`] counts in one example.
const MAX_ITEMS: usize = 32;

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

#[derive(Clone, Debug, Default)]
pub(crate) struct SmoothingSchedule {
    pub kind: Schedule,
    pub first_mu: f64,
    pub mu: f64,
    pub least_mu: f64,
    pub steps: u64,
    /// The value that the next evaluation would have if the solver stood still.
    pub expected_value: Option<f64>,
    /// A running mean of the change in value that one step brings.
    pub progress: Option<f64>,
    pub smoothing_term: Option<f64>,
    /// Whether the lower bound shows that little but the smoothing is left of the gap.
    pub is_solved: bool,
}

impl SmoothingSchedule {
    pub fn new(kind: Schedule, first_mu: f64) -> Self {
        Self { kind, first_mu, mu: first_mu, least_mu: first_mu, ..Self::default() }
    }

    pub fn kind(&self) -> Schedule {
        self.kind
    }

    pub fn first_mu(&self) -> f64 {
        self.first_mu
    }

    pub fn mu(&self) -> f64 {
        self.mu
    }

    pub fn observe(&mut self, evaluation: Option<Evaluation>, lower_bound: Option<f64>) {
        self.is_solved = false;
        let Some(evaluation) = evaluation else {
            self.smoothing_term = None;
            return;
        };
        if let Some(expected) = self.expected_value.replace(evaluation.value) {
            let change = (expected - evaluation.value).abs();
            self.progress = Some(self.progress.map_or(change, |mean| (mean + change) / 2.0));
        }
        self.smoothing_term = evaluation.smoothing_term;
        if let (Some(term), Some(bound)) = (evaluation.smoothing_term, lower_bound) {
            self.is_solved = evaluation.value - term - bound < BALANCE * term;
        }
    }

    /// Moves to the next μ, and returns about how much that changes the smoothed objective.
    pub fn advance(&mut self, lambda: f64, kappa: f64) -> f64 {
        self.steps += 1;
        let steps = self.steps as f64;
        let published = (1.0 - root_q(lambda, kappa) / 2.0).sqrt();
        let fall = match self.kind {
            _ if self.mu < MIN_SHARE * self.first_mu => 1.0,
            Schedule::Constant => 1.0,
            Schedule::Published if lambda > 0.0 => published,
            Schedule::Published => steps / (steps + 1.0),
            Schedule::Balanced if self.is_solved => {
                self.least_mu = self.least_mu.min(FASTEST_FALL * self.mu);
                FASTEST_FALL
            }
            Schedule::Balanced => {
                let least = self.least_mu * published.min((-DECAY_POWER / steps).exp());
                self.least_mu = least.max(self.mu / MAX_CATCH_UP);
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
            (_, None) => BLIND_FALL,
            // At a rate of 1/k, what is left is k times the last step's progress.
            (Some(progress), Some(term)) if term > 0.0 => {
                (BALANCE * progress * self.steps as f64 / term).powf(GAIN).max(FASTEST_FALL)
            }
            _ => 1.0,
        }
    }
}

/// About the task loss of one wrong item: the hinge at zero scores, over the items that it blames.
pub(crate) fn loss_unit(terms: &Terms, budget: &mut Budget) -> Result<f64> {
    let (mut loss, mut items, mut scores, mut gradient) = (0.0, 0, Vec::new(), Vec::new());
    let (share, mut weights) = ((terms.len as f64).recip(), vec![0.0; terms.shape.num_weights()]);
    terms.bounds.clip(&mut weights);
    for index in (0..terms.len).step_by(terms.len.div_ceil(TRIAL_EXAMPLES)) {
        if !budget.affords(share) {
            break;
        }
        let design = terms.design(index)?;
        design.add_scores(&weights, None, scratch::zeroed(&mut scores, design.num_parts()));
        budget.spend(share);
        loss += terms.loss(index, &scores, &mut gradient)?.value;
        let blamed =
            design.nonzero_blocks(&gradient).filter(|&(block, _)| block < design.num_items());
        items += blamed.count().clamp(1, MAX_ITEMS);
    }
    Ok(if loss > 0.0 { loss / items as f64 } else { 1.0 })
}
