//! How a run spends its passes, and whether it may go on.

use argmin::core::{State, TerminationStatus};
use ndarray::Array1;

use super::budget::{Budget, fits};
use super::state::{COST_COUNT, GRADIENT_COUNT, TrainState};
use super::stop::Stop;
use crate::Result;
use crate::interrupt::Interrupt;
use crate::problem::Bounds;
use crate::weights::sweep;

impl TrainState {
    /// Lets `work` spend all that is left but `reserve` passes.
    pub(crate) fn spend<R>(
        &mut self,
        reserve: f64,
        work: impl FnOnce(&mut Budget) -> Result<R>,
    ) -> Result<R> {
        let mut budget = Budget::new(self.limits.passes() - self.results.passes - reserve);
        (budget.interrupt, budget.batch) = (self.limits.interrupt.clone(), self.limits.batch);
        let result = work(&mut budget);
        self.count(COST_COUNT, budget.evaluations);
        self.count_gradients(budget.spent());
        self.plan.is_shortened |= budget.has_refused;
        result
    }

    /// Lets `work` make an inner run of up to `passes`, and charges it to this run. At least
    /// `reserve` passes are kept back.
    pub(crate) fn delegate(
        &mut self,
        passes: f64,
        reserve: f64,
        work: impl FnOnce(Self) -> Result<Self>,
    ) -> Result<Self> {
        let left = self.limits.passes() - self.results.passes - reserve;
        let (is_cut, mut inner) = (!fits(passes, left), Self::new().max_passes(passes.min(left)));
        (inner.limits.interrupt, inner.limits.batch) =
            (self.limits.interrupt.clone(), self.limits.batch);
        let inner = work(inner)?;
        self.results.passes += inner.results.passes;
        self.note_doubt(inner.doubt());
        inner.executor.counts.iter().for_each(|(name, &count)| self.count(name, count));
        let has_hit_limit = inner.plan.is_shortened || inner.stop() == Some(Stop::Passes);
        self.plan.is_shortened |=
            (is_cut && has_hit_limit) || self.limit_reached(0.0) == Some(Stop::Interrupted);
        Ok(inner)
    }

    /// Counts a pass that evaluates the objective.
    pub(crate) fn count_evaluation(&mut self, has_gradient: bool) {
        self.count(COST_COUNT, 1);
        self.count_gradients(f64::from(has_gradient));
        self.results.passes += f64::from(!has_gradient);
    }

    /// Charges passes that gave neither the objective nor a gradient.
    pub(crate) fn count_searches(&mut self, passes: f64) {
        self.results.passes += passes;
    }

    fn count_gradients(&mut self, passes: f64) {
        let before = self.results.passes.round();
        self.results.passes += passes;
        self.count(GRADIENT_COUNT, (self.results.passes.round() - before) as u64);
    }

    fn count(&mut self, name: &str, more: u64) {
        let count = self.executor.counts.entry(name.into()).or_default();
        *count = count.saturating_add(more);
    }

    /// Whether a run from `start` should step before it evaluates. Zero weights are useless as a
    /// model, but often have a lower objective than early weights, and would then be kept as the
    /// best.
    pub(crate) fn learns_first(&mut self, bounds: &Bounds, start: &Array1<f64>) -> bool {
        self.get_max_iters() > 0
            && bounds.is_origin(sweep::slice(start))
            && self.affords(1.0 + f64::from(f32::EPSILON))
    }

    /// As [`Budget::affords`].
    pub(crate) fn affords(&mut self, passes: f64) -> bool {
        let affords = self.limit_reached(passes).is_none();
        self.plan.is_shortened |= !affords;
        affords
    }

    fn limit_reached(&self, passes: f64) -> Option<Stop> {
        if self.limits.interrupt.as_ref().is_some_and(Interrupt::is_raised) {
            return Some(Stop::Interrupted);
        }
        (!fits(passes, self.limits.passes() - self.results.passes)).then_some(Stop::Passes)
    }

    /// Notes what the next step needs, with its evaluation.
    pub(crate) fn plan(&mut self, next_passes: f64) {
        self.plan.next_passes = next_passes;
    }

    /// Whether this iteration must only evaluate the last step, because no other can follow.
    pub(crate) fn begin_closing(&mut self) -> bool {
        self.plan.is_pending && !self.affords(self.plan.next_passes)
    }

    pub(super) fn mark_shortened(&mut self) {
        self.plan.is_shortened = true;
    }

    pub(crate) fn is_shortened(&self) -> bool {
        self.plan.is_shortened
    }

    /// Whether this may be the last iteration that the limits do not cut short, and so must be
    /// saved.
    pub(crate) fn is_ending(&self) -> bool {
        self.limit_reached(self.plan.next_passes + self.plan.spare_passes).is_some()
            || self.executor.iter + 1 >= self.get_max_iters()
            || self.would_accept(self.results.best_cost, self.lower_bound())
            || self.status().terminated()
    }

    /// Whether to stop before the next iteration.
    pub(crate) fn status(&self) -> TerminationStatus {
        self.status_needing(self.plan.next_passes)
    }

    /// The same, for an iteration that can do with `passes`.
    pub(crate) fn status_needing(&self, passes: f64) -> TerminationStatus {
        let stop = match self.limit_reached(passes) {
            _ if self.closes_gap(self.results.best_cost, self.lower_bound()) => {
                Some(Stop::Converged)
            }
            _ if self.plan.is_pending => None,
            None if self.stall.has_stalled(self.limits.is_open_ended()) => Some(Stop::Stalled),
            limit_reached => limit_reached,
        };
        stop.map_or(TerminationStatus::NotTerminated, |stop| {
            TerminationStatus::Terminated(stop.reason())
        })
    }
}
