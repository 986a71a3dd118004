//! The argmin state that this crate's solvers share.

use std::collections::HashMap;
use std::time::Duration;

use argmin::core::{KV, Problem, State, TerminationReason, TerminationStatus};
use ndarray::Array1;

use super::budget::fits;
use super::limits::Limits;
use crate::solver::control::monitor::Stall;
use crate::solver::control::monitor::has_diverged;
use crate::solver::{Budget, Interrupt, Stop};
use crate::weights::sweep;
use crate::{Error, Result, check};

/// What argmin's `init` and `next_iter` return.
pub(crate) type Iteration = Result<(TrainState, Option<KV>), argmin::core::Error>;

/// A relative gap that is no more than rounding.
const CLOSED_GAP: f64 = 1e-12;

/// The state of a run: weights, objective, lower bound, and when to stop.
///
/// It is configured like argmin's `IterState`, but never copies the weights, and its weights are
/// always ones whose cost was evaluated. Without [`param`](Self::param) a run starts from zero;
/// [`ProxLinear`](crate::solver::ProxLinear) asks the model instead, and [`Stock`](crate::solver::Stock) fails.
/// Without any limit it ends after 100 passes.
///
/// A *pass* is one oracle call for each example. Every call counts: steps, full gradients,
/// evaluations and the search for a step size.
#[derive(Clone, Debug)]
pub struct TrainState {
    pub(crate) param: Option<Array1<f64>>,
    /// `None` while `param` is the best.
    pub(crate) best_param: Option<Array1<f64>>,
    pub(crate) cost: f64,
    pub(crate) best_cost: f64,
    pub(crate) lower_bound: Option<f64>,
    pub(crate) passes: f64,
    pub(crate) limits: Limits,
    /// The passes that the next step may need, with its evaluation.
    pub(crate) next_passes: f64,
    /// Whether the solver holds newer weights that have not been evaluated.
    pub(crate) is_pending: bool,
    /// Whether the limits have changed what the solver did.
    pub(crate) is_shortened: bool,
    pub(crate) iter: u64,
    pub(crate) last_best_iter: u64,
    pub(crate) stall: Stall,
    pub(crate) counts: HashMap<String, u64>,
    pub(crate) time: Option<Duration>,
    pub(crate) status: TerminationStatus,
}

impl TrainState {
    /// Starts from these weights.
    #[must_use]
    pub fn param(self, weights: Array1<f64>) -> Self {
        let weights =
            if weights.is_standard_layout() { weights } else { weights.iter().copied().collect() };
        Self {
            param: Some(weights),
            best_param: None,
            cost: f64::INFINITY,
            best_cost: f64::INFINITY,
            ..self
        }
    }

    /// Stops after this many iterations.
    #[must_use]
    pub fn max_iters(mut self, max_iters: u64) -> Self {
        self.limits.max_iters = Some(max_iters);
        self
    }

    /// Never makes more than this many passes. It is at least 1, the cost of evaluating the start.
    #[must_use]
    pub fn max_passes(mut self, passes: f64) -> Self {
        self.limits.max_passes = Some(passes);
        self
    }

    /// Stops once objective − lower bound ≤ `tolerance` · objective. The run fails at its start
    /// if there is no bound, which takes a convex problem with λ > 0.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.limits.tolerance = Some(tolerance);
        self
    }

    /// Stops once the objective is at most `target_cost`.
    #[must_use]
    pub fn target_cost(mut self, target_cost: f64) -> Self {
        self.limits.target_cost = Some(target_cost);
        self
    }

    /// Stops soon after `interrupt` is raised, with the newest weights evaluated.
    #[must_use]
    pub fn interrupted_by(mut self, interrupt: &Interrupt) -> Self {
        self.limits.interrupt = Some(interrupt.clone());
        self
    }

    /// The passes made so far.
    pub fn passes(&self) -> f64 {
        self.passes
    }

    /// The best proved lower bound on the optimum.
    pub fn lower_bound(&self) -> Option<f64> {
        self.lower_bound
    }

    /// Why the run ended, if it has.
    pub fn stop(&self) -> Option<Stop> {
        let reason = self.get_termination_reason()?;
        let known = Stop::ALL.into_iter().find(|stop| stop.reason() == *reason);
        let has_met_target = *reason == TerminationReason::TargetCostReached;
        Some(known.unwrap_or(if has_met_target { Stop::Converged } else { Stop::Other }))
    }

    /// The best weights, without a copy.
    pub fn into_best_param(self) -> Option<Array1<f64>> {
        self.best_param.or(self.param)
    }

    /// Checks the settings and hands over the starting weights.
    pub(crate) fn begin(&mut self, num_weights: Option<usize>) -> Result<Array1<f64>> {
        self.limits.check()?;
        let param = self.param.take();
        *self = self.only_limits();
        match (param, num_weights) {
            (Some(weights), _) => {
                check::length(
                    "starting weights",
                    num_weights.unwrap_or(weights.len()),
                    weights.len(),
                )?;
                weights
                    .iter()
                    .try_for_each(|&weight| check::finite("a starting weight", weight).map(drop))?;
                Ok(weights)
            }
            (None, Some(len)) => Ok(sweep::zeros(len)),
            (None, None) => {
                Err(Error::Unsupported("this solver needs starting weights: set `param`".into()))
            }
        }
    }

    /// Fails unless it has weights of this length, as a state from another run may not.
    pub(crate) fn check_fit(&self, num_weights: usize) -> Result<()> {
        check::length("weights in the state", num_weights, self.weights().len())?;
        check::length("best weights in the state", num_weights, self.best_weights().len())
    }

    /// Refuses a tolerance that could never be met.
    pub(crate) fn check_tolerance(&self, has_bound: bool) -> Result<()> {
        if self.has_tolerance() && !has_bound {
            return Err(Error::Unsupported(
                "a tolerance needs a lower bound, and that needs a convex problem with lambda > 0"
                    .into(),
            ));
        }
        Ok(())
    }

    pub(crate) fn has_tolerance(&self) -> bool {
        self.limits.tolerance.is_some()
    }

    pub(crate) fn only_limits(&self) -> Self {
        Self { limits: self.limits.clone(), ..Self::new() }
    }

    /// This saved state, to be continued under the limits of `other`.
    pub(crate) fn resume_under(self, other: &Self) -> Result<Self> {
        let state = Self { limits: other.limits.clone(), ..self };
        state.limits.check()?;
        state.check_tolerance(state.lower_bound.is_some())?;
        Ok(state)
    }

    /// Lets `work` spend all that is left but `reserve` passes.
    pub(crate) fn spend<R>(
        &mut self,
        reserve: f64,
        work: impl FnOnce(&mut Budget) -> Result<R>,
    ) -> Result<R> {
        let mut budget = Budget::new(self.limits.passes() - self.passes - reserve);
        budget.interrupt = self.limits.interrupt.clone();
        let result = work(&mut budget);
        self.passes += budget.spent();
        self.is_shortened |= budget.has_refused;
        result
    }

    /// Lets `work` make a run of its own, of up to `passes`, that leaves `reserve` passes of this one.
    pub(crate) fn delegate(
        &mut self,
        passes: f64,
        reserve: f64,
        work: impl FnOnce(Self) -> Result<Self>,
    ) -> Result<Self> {
        let left = self.limits.passes() - self.passes - reserve;
        let (is_cut, mut inner) = (!fits(passes, left), Self::new().max_passes(passes.min(left)));
        inner.limits.interrupt = self.limits.interrupt.clone();
        let inner = work(inner)?;
        self.passes += inner.passes;
        let has_felt_limit = inner.is_shortened || inner.stop() == Some(Stop::Passes);
        self.is_shortened |=
            (is_cut && has_felt_limit) || self.obstacle(0.0) == Some(Stop::Interrupted);
        Ok(inner)
    }

    pub(crate) fn count_passes(&mut self, passes: f64) {
        self.passes += passes;
    }

    /// As [`Budget::affords`].
    pub(crate) fn affords(&mut self, passes: f64) -> bool {
        let affords = self.obstacle(passes).is_none();
        self.is_shortened |= !affords;
        affords
    }

    fn obstacle(&self, passes: f64) -> Option<Stop> {
        if self.limits.interrupt.as_ref().is_some_and(Interrupt::is_raised) {
            return Some(Stop::Interrupted);
        }
        (!fits(passes, self.limits.passes() - self.passes)).then_some(Stop::Passes)
    }

    /// Notes what the next step needs, and whether the last one still lacks its evaluation.
    pub(crate) fn plan(&mut self, next_passes: f64, is_pending: bool) {
        (self.next_passes, self.is_pending) = (next_passes, is_pending);
    }

    /// Whether this iteration must only evaluate the last step, because no other can follow.
    pub(crate) fn begin_closing(&mut self) -> bool {
        self.is_pending && !self.affords(self.next_passes)
    }

    pub(super) fn mark_shortened(&mut self) {
        self.is_shortened = true;
    }

    pub(crate) fn is_shortened(&self) -> bool {
        self.is_shortened
    }

    /// Whether this may be the last state that the limits have not shaped.
    pub(crate) fn is_ending(&self) -> bool {
        self.obstacle(self.next_passes).is_some()
            || self.iter + 1 >= self.get_max_iters()
            || self.would_accept(self.best_cost)
            || self.status().terminated()
    }

    /// The current weights.
    pub(crate) fn weights(&self) -> &[f64] {
        self.param.as_ref().map_or(&[], sweep::slice)
    }

    pub(crate) fn best_weights(&self) -> &[f64] {
        self.get_best_param().map_or(&[], sweep::slice)
    }

    /// Moves to evaluated weights, and returns a buffer that is no longer needed, perhaps empty.
    pub(crate) fn advance(&mut self, weights: Array1<f64>, cost: f64) -> Result<Array1<f64>> {
        self.cost = check::finite("the objective", cost)?;
        self.stall.count_evaluation();
        let previous = self.param.replace(weights);
        let spare = if cost < self.best_cost {
            self.stall.note_fall(self.best_cost, cost);
            self.lower_bound = self
                .lower_bound
                .filter(|&bound| !disproves(cost, bound))
                .map(|bound| bound.min(cost));
            (self.best_cost, self.last_best_iter, self.best_param) = (cost, self.iter, None);
            previous
        } else if self.best_param.is_none() {
            self.best_param = previous;
            None
        } else {
            previous
        };
        Ok(spare.unwrap_or_default())
    }

    pub(crate) fn has_diverged(&self) -> bool {
        has_diverged(self.cost, self.best_cost)
    }

    pub(crate) fn return_to_best(&mut self) {
        self.param = self.best_param.take().or(self.param.take());
        self.cost = self.best_cost;
    }

    /// Returns false, and ignores the bound, if it lies above an attained value.
    pub(crate) fn raise_bound(&mut self, bound: Option<f64>) -> bool {
        let Some(bound) = bound.filter(|bound| bound.is_finite()) else { return true };
        if disproves(self.best_cost, bound) {
            return false;
        }
        let known = self.lower_bound.unwrap_or(f64::NEG_INFINITY);
        let raised = bound.max(known).min(self.best_cost);
        self.stall.note_fall(-known, -bound);
        self.stall.note_gap(self.best_cost - raised);
        self.lower_bound = Some(raised);
        true
    }

    fn closes_gap(&self, cost: f64) -> bool {
        let tolerance = self.limits.tolerance.unwrap_or(0.0).max(CLOSED_GAP);
        self.lower_bound.is_some_and(|bound| cost - bound <= tolerance * cost.abs())
    }

    /// Whether weights of this cost would end the run.
    pub(super) fn would_accept(&self, cost: f64) -> bool {
        self.closes_gap(cost) || cost <= self.get_target_cost()
    }

    /// Whether to stop before the next iteration.
    pub(crate) fn status(&self) -> TerminationStatus {
        self.status_needing(self.next_passes)
    }

    /// The same, for an iteration that can do with `passes`.
    pub(crate) fn status_needing(&self, passes: f64) -> TerminationStatus {
        let stop = match self.obstacle(passes) {
            _ if self.closes_gap(self.best_cost) => Some(Stop::Converged),
            _ if self.is_pending => None,
            None if self.stall.has_stalled(self.limits.is_open_ended()) => Some(Stop::Stalled),
            obstacle => obstacle,
        };
        stop.map_or(TerminationStatus::NotTerminated, |stop| {
            TerminationStatus::Terminated(stop.reason())
        })
    }

    /// Ends an iteration, with what observers are told.
    pub(crate) fn report(self, settings: &[(&'static str, f64)]) -> (Self, Option<KV>) {
        let mut kv = KV::new();
        let bound = self.lower_bound.map(|bound| ("lower_bound", bound));
        for &(key, value) in [("passes", self.passes), ("objective", self.best_cost)]
            .iter()
            .chain(&bound)
            .chain(settings)
        {
            kv.insert(key, value.into());
        }
        (self, Some(kv))
    }
}

impl State for TrainState {
    type Param = Array1<f64>;
    type Float = f64;

    fn new() -> Self {
        Self {
            param: None,
            best_param: None,
            cost: f64::INFINITY,
            best_cost: f64::INFINITY,
            lower_bound: None,
            passes: 0.0,
            limits: Limits::default(),
            next_passes: 0.0,
            is_pending: false,
            is_shortened: false,
            iter: 0,
            last_best_iter: 0,
            stall: Stall::default(),
            counts: HashMap::new(),
            time: Some(Duration::ZERO),
            status: TerminationStatus::NotTerminated,
        }
    }

    /// The best weights are tracked as they are evaluated, so nothing is left to do.
    fn update(&mut self) {}

    fn get_param(&self) -> Option<&Array1<f64>> {
        self.param.as_ref()
    }

    fn get_best_param(&self) -> Option<&Array1<f64>> {
        self.best_param.as_ref().or(self.param.as_ref())
    }

    fn get_max_iters(&self) -> u64 {
        self.limits.max_iters.unwrap_or(u64::MAX)
    }

    fn increment_iter(&mut self) {
        self.iter += 1;
    }

    fn get_iter(&self) -> u64 {
        self.iter
    }

    fn get_cost(&self) -> f64 {
        self.cost
    }

    fn get_best_cost(&self) -> f64 {
        self.best_cost
    }

    fn get_target_cost(&self) -> f64 {
        self.limits.target_cost.unwrap_or(f64::NEG_INFINITY)
    }

    fn func_counts<O>(&mut self, problem: &Problem<O>) {
        self.counts.extend(problem.counts.iter().map(|(&name, &count)| (name.to_owned(), count)));
    }

    fn get_func_counts(&self) -> &HashMap<String, u64> {
        &self.counts
    }

    fn time(&mut self, time: Option<Duration>) -> &mut Self {
        self.time = time;
        self
    }

    fn get_time(&self) -> Option<Duration> {
        self.time
    }

    fn get_last_best_iter(&self) -> u64 {
        self.last_best_iter
    }

    fn is_best(&self) -> bool {
        self.last_best_iter == self.iter
    }

    fn terminate_with(self, reason: TerminationReason) -> Self {
        Self { status: TerminationStatus::Terminated(reason), ..self }
    }

    fn get_termination_status(&self) -> &TerminationStatus {
        &self.status
    }

    fn get_termination_reason(&self) -> Option<&TerminationReason> {
        match &self.status {
            TerminationStatus::Terminated(reason) => Some(reason),
            TerminationStatus::NotTerminated => None,
        }
    }
}

/// Whether `bound` lies above `cost` by more than a sum of many terms is rounded.
fn disproves(cost: f64, bound: f64) -> bool {
    bound - cost > 1e-10 * cost.abs()
}

/// The problem inside argmin's wrapper.
pub(crate) fn unwrap_problem<P>(problem: &Problem<P>) -> Result<&P> {
    problem
        .problem
        .as_ref()
        .ok_or_else(|| Error::Unsupported("the problem was taken from its executor".into()))
}
