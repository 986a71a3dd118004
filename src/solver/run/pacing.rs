//! When to evaluate, for solvers whose steps do not yield the objective.

use argmin::core::State;

use crate::solver::TrainState;

/// In passes. It leaves room for at least one step after an evaluation.
const MIN_INTERVAL: f64 = 1.5;

/// The interval grows with the passes made, so that evaluations take an ever smaller share.
const GROWTH: f64 = 0.25;

/// Longer intervals would save next to nothing, and hide a stall.
const MAX_INTERVAL: f64 = 25.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Pacing {
    /// In passes.
    pub next_evaluation: f64,
    /// The gap to the lower bound by the solver's latest guess.
    pub guessed_gap: Option<f64>,
    /// The true gap over the guessed one, when last both were known.
    pub correction: Option<f64>,
}

impl Pacing {
    /// Counts a step, whose objective may have been guessed, and says whether to evaluate it.
    pub fn is_due(&mut self, guess: Option<f64>, state: &mut TrainState) -> bool {
        let passes = state.passes();
        let bound = state.lower_bound().map(|bound| bound.max(0.0));
        self.guessed_gap = guess.zip(bound).map(|(guess, bound)| (guess - bound).max(0.0));
        let expected = bound.zip(self.guessed_gap);
        let expected = expected.map(|(bound, gap)| bound + gap * self.correction.unwrap_or(1.0));
        if passes >= self.next_evaluation || expected.is_some_and(|cost| state.would_accept(cost)) {
            // A guess will tell when a tolerance is met, so then only observers need evaluations.
            let is_watched = expected.is_some() && state.has_tolerance();
            let interval = MIN_INTERVAL + if is_watched { passes } else { GROWTH * passes };
            self.next_evaluation = passes + interval.min(MAX_INTERVAL);
            return true;
        }
        let is_last = state.get_iter() + 1 >= state.get_max_iters();
        if is_last {
            state.mark_shortened();
        }
        is_last
    }

    /// Learns from an evaluation.
    pub fn observe(&mut self, state: &TrainState) {
        self.next_evaluation = self.next_evaluation.max(state.passes() + MIN_INTERVAL);
        if let (Some(guessed), Some(bound)) = (self.guessed_gap, state.lower_bound()) {
            let ratio = (state.get_cost() - bound.max(0.0)) / guessed;
            self.correction = ratio.is_normal().then_some(ratio);
        }
    }
}
