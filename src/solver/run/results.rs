//! Takes evaluated weights and lower bounds into a run's results.

use std::sync::Arc;

use argmin::core::State;
use ndarray::Array1;

use super::best_plane::BestPlane;
use super::minorant::Minorant;
use super::start::NoBound;
use super::state::TrainState;
use crate::solver::control::monitor::has_diverged;
use crate::weights::pattern::Pattern;
use crate::weights::penalty::Penalty;
use crate::weights::sweep;
use crate::{Result, check};

/// A relative gap that is no more than rounding.
const CLOSED_GAP: f64 = 1e-12;

/// A sum of many terms is rounded by less than this share.
const SUM_ROUNDING: f64 = 1e-10;

/// The most that cancellation may add to a bound, as a share of the objective.
const CANCELLATION: f64 = 1e-6;

impl TrainState {
    /// The current weights.
    pub(crate) fn weights(&self) -> &[f64] {
        self.results.param.as_ref().map_or(&[], sweep::slice)
    }

    pub(crate) fn best_weights(&self) -> &[f64] {
        self.get_best_param().map_or(&[], sweep::slice)
    }

    /// Moves to evaluated weights, and returns a buffer that is no longer needed, perhaps empty.
    pub(crate) fn advance(&mut self, weights: Array1<f64>, cost: f64) -> Result<Array1<f64>> {
        self.advance_to((weights, None), cost)
    }

    /// The same for weights that may have a pattern of their own.
    pub(crate) fn advance_to(
        &mut self,
        (weights, pattern): (Array1<f64>, Option<Arc<Pattern>>),
        cost: f64,
    ) -> Result<Array1<f64>> {
        let results = &mut self.results;
        results.cost = check::finite("the objective", cost)?;
        self.stall.count_evaluation();
        let previous = results.param.replace(weights);
        results.pattern = pattern;
        let spare = if cost < results.best_cost {
            results.best_pattern = results.pattern.clone();
            self.stall.note_fall(results.best_cost, cost);
            let standing = results.lower_bound.filter(|&bound| !disproves(cost, bound));
            results.lower_bound = standing.map(|bound| bound.min(cost));
            (results.best_cost, results.best_param) = (cost, None);
            results.last_best_iter = self.executor.iter;
            previous
        } else if results.best_param.is_none() {
            results.best_param = previous;
            None
        } else {
            previous
        };
        Ok(spare.unwrap_or_default())
    }

    pub(crate) fn has_diverged(&self) -> bool {
        has_diverged(self.results.cost, self.results.best_cost)
    }

    pub(crate) fn return_to_best(&mut self) {
        self.results.param = self.results.best_param.take().or(self.results.param.take());
        self.results.cost = self.results.best_cost;
    }

    /// Mixes `plane` into `best`, and raises the lower bound. If the new bound lies above an
    /// objective that was attained, rounding has spoilt `best`, so it is dropped.
    pub(crate) fn add_plane(
        &mut self,
        best: &mut BestPlane,
        plane: Option<Minorant>,
        penalty: Penalty,
    ) -> Result<()> {
        if let Some(Minorant { offset, is_proved_bound: true, .. }) = plane {
            self.raise_bound(Some(offset));
            return Ok(());
        }
        let can_bound = NoBound::of_penalty(penalty, self.results.is_non_negative).is_none();
        let plane = plane.filter(|plane| can_bound && plane.offset.is_finite());
        if !self.raise_bound(plane.map(|plane| best.mix(plane, penalty)).transpose()?) {
            best.offset = None;
        }
        Ok(())
    }

    /// Returns false, and ignores the bound, if it lies above an attained value.
    pub(crate) fn raise_bound(&mut self, bound: Option<f64>) -> bool {
        let Some(bound) = bound.filter(|bound| bound.is_finite()) else { return true };
        // A tiny optimum is the difference of far larger terms, whose rounding can lift the bound
        // above the objective. The bound is then set that same distance below the objective.
        let (cost, excess) = (self.results.best_cost, bound - self.results.best_cost);
        let is_rounding = disproves(cost, bound) && excess <= CANCELLATION * cost.abs();
        let bound = if is_rounding { cost - excess } else { bound };
        if disproves(cost, bound) {
            return false;
        }
        let known = self.results.lower_bound.unwrap_or(f64::NEG_INFINITY);
        let raised = bound.max(known).min(self.results.best_cost);
        self.stall.note_fall(-known, -bound);
        self.stall.note_gap(self.results.best_cost - raised);
        self.results.lower_bound = Some(raised);
        true
    }

    pub(super) fn closes_gap(&self, cost: f64, bound: Option<f64>) -> bool {
        let tolerance = self.limits.tolerance.unwrap_or(0.0).max(CLOSED_GAP);
        bound.is_some_and(|bound| cost - bound <= tolerance * cost.abs())
    }

    /// Whether this cost and bound would end the run.
    pub(super) fn would_accept(&self, cost: f64, bound: Option<f64>) -> bool {
        self.closes_gap(cost, bound) || cost <= self.get_target_cost()
    }
}

/// Whether `bound` lies above `cost` by more than rounding.
fn disproves(cost: f64, bound: f64) -> bool {
    bound - cost > SUM_ROUNDING * cost.abs()
}
