//! The argmin state that this crate's solvers share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use argmin::core::{KV, Problem, State, TerminationReason, TerminationStatus};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::limits::Limits;
use super::memory::DriverMemory;
use crate::file::fields::{amount, counter, packed};
use crate::problem::{Doubt, FiniteSum};
use crate::solver::control::monitor::Stall;
use crate::solver::{Interrupt, NoBound, Stop};
use crate::weights::pattern::Pattern;
use crate::{Error, Result, check};

/// argmin's own names for its function counts.
pub(super) const COST_COUNT: &str = "cost_count";
pub(super) const GRADIENT_COUNT: &str = "gradient_count";

/// What argmin's `init` and `next_iter` return.
pub(crate) type Iteration = Result<(TrainState, Option<KV>), argmin::core::Error>;

/// The state of a run: weights, objective, lower bound, and when to stop.
///
/// It is configured like argmin's `IterState`, but never copies the weights, and its weights are
/// always ones whose cost was evaluated. Without [`param`](Self::param) a run starts from the
/// problem's [own weights](crate::problem::FiniteSum::starting_weights), or else from zero;
/// [`ArgminSolver`](crate::solver::ArgminSolver) fails.
/// Without any limit it ends after 100 passes.
///
/// A *pass* is one oracle call for each example. Every call counts: steps, full gradients,
/// evaluations and the search for a step size. Among argmin's function counts, `cost_count` is the
/// evaluations of the whole objective, and `gradient_count` the passes that gave gradients or
/// planes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainState {
    #[serde(skip)]
    pub(crate) limits: Limits,
    pub(crate) results: Results,
    pub(crate) plan: Plan,
    pub(crate) stall: Stall,
    pub(crate) executor: ExecutorRecord,
    /// The driver's memory. It is set between the iterations of a solver that uses the driver.
    pub(crate) driver: Option<DriverMemory>,
}

/// What the run has found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Results {
    #[serde(with = "packed::optional")]
    pub param: Option<Array1<f64>>,
    /// `None` while `param` is the best.
    #[serde(with = "packed::optional")]
    pub best_param: Option<Array1<f64>>,
    pub cost: f64,
    pub best_cost: f64,
    pub last_best_iter: u64,
    /// The bound as the planes prove it. It is not raised to 0, so that progress below 0 still
    /// counts.
    pub lower_bound: Option<f64>,
    pub is_non_negative: bool,
    pub no_bound: Option<NoBound>,
    pub doubt: Option<Doubt>,
    #[serde(deserialize_with = "amount")]
    pub passes: f64,
    /// The layouts of `param` and of the best weights, if those leave out zeros.
    pub pattern: Option<Arc<Pattern>>,
    pub best_pattern: Option<Arc<Pattern>>,
}

/// The solver's notes for its next iteration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// The passes that the next step may need, with its evaluation.
    pub next_passes: f64,
    /// The further passes that the step makes if the budget allows.
    pub spare_passes: f64,
    /// Whether the solver holds newer weights that have not been evaluated.
    pub is_pending: bool,
    /// Whether the limits have changed what the solver did.
    pub is_shortened: bool,
}

/// What argmin's `Executor` keeps in a state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExecutorRecord {
    #[serde(deserialize_with = "counter")]
    pub iter: u64,
    pub counts: HashMap<String, u64>,
    pub time: Option<Duration>,
    pub status: TerminationStatus,
}

impl TrainState {
    /// Starts from these weights.
    #[must_use]
    pub fn param(mut self, weights: Array1<f64>) -> Self {
        let weights =
            if weights.is_standard_layout() { weights } else { weights.iter().copied().collect() };
        (self.results.param, self.results.best_param) = (Some(weights), None);
        (self.results.cost, self.results.best_cost) = (f64::INFINITY, f64::INFINITY);
        self
    }

    /// Stops after this many iterations.
    #[must_use]
    pub fn max_iters(mut self, max_iters: u64) -> Self {
        self.limits.max_iters = Some(max_iters);
        self
    }

    /// Never makes more than this many passes. It is at least 1, the cost of evaluating the result.
    #[must_use]
    pub fn max_passes(mut self, passes: f64) -> Self {
        self.limits.max_passes = Some(passes);
        self
    }

    /// Stops once objective − lower bound ≤ `tolerance` · objective. The run fails at its start
    /// if there is no bound, which takes a convex problem with λ > 0 or λ₁ > 0.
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

    /// Calls the oracles of this many examples at the same weights, on all threads, before it
    /// steps. It is at least 1, and is for the dual solver, BCFW and SVRG. By default it follows
    /// from the data and is at most 32, which suits up to about 8 threads. Larger batches take more
    /// passes.
    #[must_use]
    pub fn batch(mut self, examples: usize) -> Self {
        self.limits.batch = Some(examples);
        self
    }

    /// The passes made so far.
    pub fn passes(&self) -> f64 {
        self.results.passes
    }

    /// The best proved lower bound on the optimum. It is at least 0 if the loss
    /// [cannot be negative](crate::problem::FiniteSum::is_non_negative).
    pub fn lower_bound(&self) -> Option<f64> {
        let Results { lower_bound, is_non_negative, best_cost, .. } = self.results;
        lower_bound.map(|bound| if is_non_negative { bound.max(best_cost.min(0.0)) } else { bound })
    }

    /// Why the objective may be higher than reported, if it may.
    pub fn doubt(&self) -> Option<Doubt> {
        self.results.doubt
    }

    /// The most that the best weights' objective can lie above the optimum. It takes a
    /// [lower bound](Self::lower_bound), and an objective that is not [in doubt](Self::doubt).
    pub fn proved_gap(&self) -> Option<f64> {
        self.proving_bound().map(|bound| self.results.best_cost - bound)
    }

    /// The lower bound, if the gap to it is proved.
    pub(crate) fn proving_bound(&self) -> Option<f64> {
        self.lower_bound().filter(|_| self.doubt().is_none())
    }

    pub(crate) fn note_doubt(&mut self, doubt: Option<Doubt>) {
        self.results.doubt = doubt.or(self.results.doubt);
    }

    /// Why there is no [lower bound](Self::lower_bound), if there is none.
    pub fn why_no_bound(&self) -> Option<NoBound> {
        self.lower_bound().is_none().then(|| self.results.no_bound.unwrap_or(NoBound::NoPlane))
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
        self.results.best_param.or(self.results.param)
    }

    /// Fails unless it has weights of this length, as a state from another run may not.
    pub(crate) fn check_fit(&self, num_weights: usize) -> Result<()> {
        check::length("weights in the state", num_weights, self.weights().len())?;
        check::length("best weights in the state", num_weights, self.best_weights().len())
    }

    pub(crate) fn has_tolerance(&self) -> bool {
        self.limits.tolerance.is_some()
    }

    pub(crate) fn only_limits(&self) -> Self {
        Self { limits: self.limits.clone(), ..Self::new() }
    }

    /// This saved state, to be continued under the limits of `other`.
    pub(crate) fn resume_under(self, other: &Self) -> Result<Self> {
        let mut state = Self { limits: other.limits.clone(), ..self };
        // The executor's clock starts again, if it runs at all.
        state.executor.time = other.executor.time;
        state.limits.check()?;
        state.rule_out_bound(state.why_no_bound().filter(|_| state.has_tolerance()))?;
        Ok(state)
    }

    /// As [`report`](Self::report), and takes note of the problem's doubt.
    pub(crate) fn report_on(
        mut self,
        problem: &mut Problem<impl FiniteSum>,
        settings: &[(&'static str, f64)],
    ) -> (Self, Option<KV>) {
        self.note_doubt(problem.problem.as_ref().and_then(FiniteSum::doubt));
        self.report(problem, settings)
    }

    /// Ends an iteration, with what observers are told.
    pub(crate) fn report<P>(
        self,
        problem: &mut Problem<P>,
        settings: &[(&'static str, f64)],
    ) -> (Self, Option<KV>) {
        for name in [COST_COUNT, GRADIENT_COUNT] {
            problem.counts.insert(name, self.executor.counts.get(name).copied().unwrap_or(0));
        }
        let mut kv = KV::new();
        if let Some(doubt) = self.doubt() {
            kv.insert("doubt", doubt.to_string().into());
        }
        // A bound is reported only if the gap to it is proved, since observers would read it as
        // one.
        let bound = self.proving_bound().map(|bound| ("lower_bound", bound));
        for &(key, value) in
            [("passes", self.results.passes), ("objective", self.results.best_cost)]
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
        let (time, status) = (Some(Duration::ZERO), TerminationStatus::NotTerminated);
        Self {
            limits: Limits::default(),
            results: Results {
                cost: f64::INFINITY,
                best_cost: f64::INFINITY,
                ..Results::default()
            },
            plan: Plan::default(),
            stall: Stall::default(),
            driver: None,
            executor: ExecutorRecord { iter: 0, counts: HashMap::new(), time, status },
        }
    }

    /// The best weights are tracked as they are evaluated, so nothing is left to do.
    fn update(&mut self) {}

    fn get_param(&self) -> Option<&Array1<f64>> {
        self.results.param.as_ref()
    }

    fn get_best_param(&self) -> Option<&Array1<f64>> {
        self.results.best_param.as_ref().or(self.results.param.as_ref())
    }

    fn get_max_iters(&self) -> u64 {
        self.limits.max_iters.unwrap_or(u64::MAX)
    }

    fn increment_iter(&mut self) {
        self.executor.iter += 1;
    }

    fn get_iter(&self) -> u64 {
        self.executor.iter
    }

    fn get_cost(&self) -> f64 {
        self.results.cost
    }

    fn get_best_cost(&self) -> f64 {
        self.results.best_cost
    }

    fn get_target_cost(&self) -> f64 {
        self.limits.target_cost.unwrap_or(f64::NEG_INFINITY)
    }

    fn func_counts<O>(&mut self, problem: &Problem<O>) {
        self.executor
            .counts
            .extend(problem.counts.iter().map(|(&name, &count)| (name.to_owned(), count)));
    }

    fn get_func_counts(&self) -> &HashMap<String, u64> {
        &self.executor.counts
    }

    fn time(&mut self, time: Option<Duration>) -> &mut Self {
        self.executor.time = time;
        self
    }

    fn get_time(&self) -> Option<Duration> {
        self.executor.time
    }

    fn get_last_best_iter(&self) -> u64 {
        self.results.last_best_iter
    }

    fn is_best(&self) -> bool {
        self.results.last_best_iter == self.executor.iter
    }

    fn terminate_with(mut self, reason: TerminationReason) -> Self {
        use TerminationReason::{SolverConverged, TargetCostReached};
        let is_unproved =
            self.doubt().is_some() && matches!(reason, SolverConverged | TargetCostReached);
        let reason = if is_unproved { Stop::Unproved.reason() } else { reason };
        (self.executor.status, self.driver) = (TerminationStatus::Terminated(reason), None);
        self
    }

    fn get_termination_status(&self) -> &TerminationStatus {
        &self.executor.status
    }

    fn get_termination_reason(&self) -> Option<&TerminationReason> {
        match &self.executor.status {
            TerminationStatus::Terminated(reason) => Some(reason),
            TerminationStatus::NotTerminated => None,
        }
    }
}

/// The problem inside argmin's wrapper.
pub(crate) fn unwrap_problem<P>(problem: &Problem<P>) -> Result<&P> {
    problem
        .problem
        .as_ref()
        .ok_or_else(|| Error::Unsupported("the problem was taken from its executor".into()))
}
