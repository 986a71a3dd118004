//! The one loop of the convex solvers: budget, evaluation, certificate and stop, around a
//! [`Method`].
//!
//! An iteration solves one subproblem. A method on its own is that loop at κ = 0.

pub(super) mod acceleration;
mod erased;
pub(super) mod method;
mod proximal_step;

use argmin::core::Problem;
use ndarray::Array1;

use crate::solver::control::monitor::{Trend, has_diverged};
use crate::solver::control::secants::Secants;
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::memory::{DriverMemory, Pacing};
use crate::solver::run::state::unwrap_problem;
use crate::solver::{Evaluation, Method, TrainState};
use crate::weights::sweep;
use crate::{Error, Result, check};
use acceleration::Acceleration;
use erased::ErasedMethod;

/// Implements argmin's `Solver` by the driver. `$parts` gives the acceleration and the method, and
/// `$report` the further keys for observers.
macro_rules! driven {
    ($name:literal, $($rest:tt)*) => {
        driven!(P, $name, $($rest)*);
    };
    ($problem:ty, $name:literal, |$solver:ident| $parts:expr, |$kappa:pat_param| $report:expr) => {
        fn name(&self) -> &str {
            $name
        }

        fn init(&mut self, problem: &mut Problem<$problem>, state: TrainState) -> Iteration {
            driven!(@iterate self, problem, state, true, |$solver| $parts, |$kappa| $report)
        }

        fn next_iter(&mut self, problem: &mut Problem<$problem>, state: TrainState) -> Iteration {
            driven!(@iterate self, problem, state, false, |$solver| $parts, |$kappa| $report)
        }

        fn terminate(&mut self, state: &TrainState) -> argmin::core::TerminationStatus {
            state.status()
        }
    };
    (@iterate $this:ident, $problem:ident, $state:ident, $is_first:literal, |$solver:ident| $parts:expr, |$kappa:pat_param| $report:expr) => {{
        let ($solver, mut state) = ($this, $state);
        let (acceleration, method): (_, &mut dyn crate::solver::Method<_>) = $parts;
        let $kappa =
            crate::solver::driver::iterate(acceleration, method, $problem, &mut state, $is_first)?;
        Ok(state.report($problem, &$report))
    }};
}

pub(super) use driven;

struct Driver<'a> {
    method: &'a mut dyn ErasedMethod<'a>,
    acceleration: Acceleration,
    state: &'a mut TrainState,
    memory: DriverMemory,
}

/// Makes one iteration, or begins a run. Returns κ.
pub(super) fn iterate<P>(
    acceleration: Acceleration,
    method: &mut dyn Method<P>,
    problem: &Problem<P>,
    state: &mut TrainState,
    is_first: bool,
) -> Result<f64> {
    let method = &mut (method, unwrap_problem(problem)?);
    let memory = state.driver.take().filter(|_| !is_first);
    let is_started = memory.is_some();
    Driver { method, acceleration, state, memory: memory.unwrap_or_default() }
        .run(is_first, is_started)
}

impl Driver<'_> {
    fn run(mut self, is_first: bool, is_started: bool) -> Result<f64> {
        if is_started {
            self.iterate()?;
        } else if is_first {
            let start = self.state.begin_with(&self.method.outline())?;
            self.start(start)?;
        } else {
            // A state without the driver's memory, as from an older checkpoint, still has its
            // weights, passes and bound.
            self.start(self.state.weights().to_vec().into())?;
        }
        let (advice, Self { method, state, memory, .. }) = (self.method.advice(), self);
        state.note_doubt(method.outline().finite_sum.and_then(|problem| problem.doubt()));
        state.plan.spare_passes = advice.spare_passes;
        state.plan.next_passes = advice.min_passes + advice.evaluation_passes;
        Ok(state.driver.insert(memory).kappa)
    }

    fn start(&mut self, start: Array1<f64>) -> Result<()> {
        let (outline, len) = (self.method.outline(), start.len());
        check::length("starting weights", outline.num_weights.unwrap_or(len), len)?;
        let reserve = self.method.advice().evaluation_passes;
        if reserve > 1.0 && !self.state.affords(reserve) {
            self.restart_at(start);
            return self.evaluate_plainly();
        }
        let is_cold = self.state.learns_first(outline.bounds_of_start(), &start);
        let mut weights = start.into_raw_vec_and_offset().0;
        self.state.spend(reserve, |budget| self.method.start(&mut weights, budget))?;
        self.restart_at(weights.into());
        let advice = self.method.advice();
        if advice.learns_first && (is_cold || advice.is_warm) {
            let weights = self.solve()?.0;
            self.restart_at(weights);
            // Nobody reads the state of a quiet run before its end.
            while self.state.limits.is_quiet && !self.is_due() && self.affords_a_step() {
                self.proximal_step()?;
            }
        }
        let mut evaluation = self.evaluate()?;
        let has_diverged_from = |value| has_diverged(evaluation.value, value);
        if is_cold
            && advice.first_value.is_some_and(has_diverged_from)
            && self.state.affords(reserve)
        {
            evaluation = self.compare_with_origin(evaluation, len)?;
        }
        self.memory.trend = Trend::new(evaluation.value);
        self.restart_secants();
        self.record(evaluation)?;
        self.ensure_evaluated()?;
        self.state.rule_out_bound(self.state.why_no_bound())
    }

    /// Restarts from zero, after the first steps seem to have diverged. If the objective at zero
    /// confirms that, the method shortens its steps.
    fn compare_with_origin(&mut self, learned: Evaluation, len: usize) -> Result<Evaluation> {
        let (mut origin, outline) = (sweep::zeros(len), self.method.outline());
        outline.bounds.clip(sweep::slice_mut(&mut origin));
        self.restart_at(origin);
        let evaluation = self.evaluate()?;
        if has_diverged(learned.value, evaluation.value) {
            self.method.back_off();
        }
        Ok(evaluation)
    }

    fn iterate(&mut self) -> Result<()> {
        let DriverMemory { iterate, center, previous_center, secants, .. } = &self.memory;
        let last_center = Some(previous_center).filter(|_| self.acceleration.keeps_last_center());
        let vectors = secants.iter().flat_map(Secants::vectors).chain(last_center).chain([center]);
        for vector in vectors {
            check::length("weights in the run", iterate.len(), vector.len())?;
        }
        self.method.outline().bounds.check_fit(iterate.len())?;
        let is_closing = self.state.begin_closing();
        if !is_closing {
            self.proximal_step()?;
        }
        if self.state.plan.is_pending && (is_closing || self.is_due()) {
            self.ensure_evaluated()?;
            self.recover()?;
        }
        Ok(())
    }

    fn affords_a_step(&mut self) -> bool {
        let advice = self.method.advice();
        self.state.affords(advice.min_passes + advice.evaluation_passes)
    }

    fn is_due(&mut self) -> bool {
        let advice = self.method.advice();
        advice.awaits_evaluation || self.memory.pacing.is_due(advice.guess, self.state)
    }

    /// Lets the method evaluate the iterate.
    fn evaluate(&mut self) -> Result<Evaluation> {
        self.state.count_evaluation(true);
        self.memory.is_evaluated = true;
        let evaluation = self.method.evaluate(sweep::slice(&self.memory.iterate))?;
        self.state.count_searches(evaluation.further_passes);
        Ok(evaluation)
    }

    /// Hands the iterate to the state if its objective is known, and raises the lower bound by the
    /// method's plane.
    fn record(&mut self, evaluation: Evaluation) -> Result<()> {
        self.state.plan.is_pending = evaluation.objective.is_none();
        if let Some(objective) = evaluation.objective {
            let (weights, pattern) = evaluation.weights.unwrap_or_else(|| {
                sweep::copy(&mut self.memory.spare, sweep::slice(&self.memory.iterate));
                (std::mem::take(&mut self.memory.spare), None)
            });
            let spare = self.state.advance_to((weights, pattern), objective)?;
            if spare.len() == self.memory.iterate.len() {
                self.memory.spare = spare;
            }
        }
        self.certify()
    }

    fn certify(&mut self) -> Result<()> {
        let (outline, plane) = (self.method.outline(), self.method.minorant());
        self.state.add_plane(&mut self.memory.certificate, plane, outline.penalty())
    }

    /// Finds the objective of the iterate, unless it is known.
    fn ensure_evaluated(&mut self) -> Result<()> {
        // If the method needs more than one pass, the driver's plain evaluation is cheaper.
        if !self.memory.is_evaluated && self.method.advice().evaluation_passes <= 1.0 {
            let evaluation = self.evaluate()?;
            self.record(evaluation)?;
        }
        if self.state.plan.is_pending {
            self.evaluate_plainly()?;
        }
        self.memory.pacing.observe(self.state);
        Ok(())
    }

    /// Evaluates the iterate without the method. The plane of a subgradient gives a weak bound, so
    /// it is computed only if the method has no plane.
    fn evaluate_plainly(&mut self) -> Result<()> {
        let (outline, mut tangent) = (self.method.outline(), Tangent::default());
        let problem = outline.finite_sum.ok_or_else(|| Error::internal("no objective is known"))?;
        let weights = sweep::slice(&self.memory.iterate);
        let needs_plane = self.method.minorant().is_none() && self.state.results.no_bound.is_none();
        self.state.count_evaluation(needs_plane);
        let evaluation = match needs_plane {
            true => tangent.evaluate(problem, weights)?,
            false => Evaluation::of(problem, weights)?,
        };
        self.record(evaluation.with_l1(outline.l1 - problem.l1(), weights))?;
        self.state.add_plane(&mut self.memory.certificate, tangent.minorant(), outline.penalty())
    }

    /// Returns to the best weights if the run has diverged. This is for methods whose steps are not
    /// each evaluated.
    fn recover(&mut self) -> Result<()> {
        let is_watched = self.evaluates();
        if self.state.has_diverged() && !is_watched && self.method.back_off() {
            self.state.return_to_best();
            check::length("weights", self.memory.iterate.len(), self.state.weights().len())?;
            self.restart_at(self.state.weights().to_vec().into());
            self.memory.pacing = Pacing::default();
        }
        Ok(())
    }
}
