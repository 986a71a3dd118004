//! When to evaluate, for solvers whose steps do not yield the objective.

use argmin::core::State;

use super::memory::Pacing;
use super::state::TrainState;

/// The fewest passes between evaluations. It leaves room for at least one step.
const MIN_INTERVAL: f64 = 1.5;

/// The interval grows with the passes made, so that evaluations take an ever smaller share.
const GROWTH: f64 = 0.25;

/// Longer intervals would save next to nothing, and hide a stall.
const MAX_INTERVAL: f64 = 25.0;

/// A quiet run is evaluated in its first so many passes only if its gap looks closed.
const QUIET_PASSES: f64 = 20.0;

impl Pacing {
    /// Whether to evaluate the last step. `guess` holds the method's estimates of its objective and
    /// lower bound.
    pub fn is_due(&mut self, guess: Option<[f64; 2]>, state: &mut TrainState) -> bool {
        let (passes, known) = (state.passes(), state.lower_bound().unwrap_or(0.0).max(0.0));
        let guess = guess.map(|[objective, bound]| [objective, bound.max(known)]);
        self.guessed_gap = guess.map(|[objective, bound]| (objective - bound).max(0.0));
        let expected = guess.zip(self.guessed_gap);
        let expected =
            expected.map(|([_, bound], gap)| [bound + gap * self.correction.unwrap_or(1.0), bound]);
        let is_quiet = state.limits.is_quiet && guess.is_some() && passes < QUIET_PASSES;
        let is_time = passes >= self.next_evaluation && !is_quiet;
        if is_time || expected.is_some_and(|[cost, bound]| state.would_accept(cost, Some(bound))) {
            // The guess shows when the tolerance is met. Only observers then need evaluations, so
            // they can be rarer.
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

    /// After an evaluation, compares the guessed gap with the true one.
    pub fn observe(&mut self, state: &TrainState) {
        self.next_evaluation = self.next_evaluation.max(state.passes() + MIN_INTERVAL);
        if let (Some(guessed), Some(bound)) = (self.guessed_gap, state.lower_bound()) {
            let ratio = (state.get_cost() - bound.max(0.0)) / guessed;
            self.correction = ratio.is_normal().then_some(ratio);
        }
    }
}
