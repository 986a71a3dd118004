//! Averaged stochastic gradient descent.

use argmin::core::{KV, Problem, Solver, TerminationStatus};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::stepper::Stepper;
use crate::problem::{ExampleLosses, FiniteSum};
use crate::solver::control::step::{Observation, StepControl, StepRule};
use crate::solver::run::budget::{FIRST_ITERATION, PASS_AND_EVALUATION};
use crate::solver::run::certificate::Certificate;
use crate::solver::run::evaluation::{Tangent, has_lower_bound};
use crate::solver::run::pacing::Pacing;
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{Budget, Evaluation, NextSubproblem, Subsolver, TrainState};
use crate::weights::sweep;
use crate::{Result, check};

/// How [`Sgd`] averages its iterates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Averaging {
    /// All count alike.
    Uniform,
    /// The t-th has weight t, so the poor early ones fade.
    #[default]
    Weighted,
}

/// Stochastic (sub)gradient descent with averaging.
///
/// One iteration is one pass over the examples in random order. The weights reported are the
/// average of all iterates. Evaluating them costs a pass, so that is done at growing intervals
/// and at the end. If the objective blows up, the run goes back to its best weights with a
/// quarter of the step.
///
/// By default the step η is found on a small sample, and each row of a linear model gets a step of
/// its own.
///
/// # Requirements on the optimization problem
///
/// It implements [`FiniteSum`]. It need not be smooth, and may have bounds.
///
/// # Reference
///
/// Lacoste-Julien, Schmidt and Bach, *A simpler approach to obtaining an O(1/t) convergence rate
/// for the projected stochastic subgradient method*, 2012.
#[derive(Clone, Debug, Default)]
pub struct Sgd {
    pub(crate) seed: u64,
    pub(crate) rule: StepRule,
    pub(crate) averaging: Averaging,
    pub(crate) control: StepControl,
    pub(crate) steps_taken: u64,
    pub(crate) stepper: Stepper,
    pub(crate) pacing: Pacing,
    pub(crate) certificate: Certificate,
    pub(crate) tangent: Tangent,
    pub(crate) spare: Array1<f64>,
}

impl Sgd {
    /// SGD with an automatic, decaying step, weighted averaging and seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Gives all weights this η, which is positive, instead of searching for one.
    pub fn with_step(self, step: f64) -> Result<Self> {
        Ok(Self { control: StepControl::new(Some(check::positive("the step", step)?)), ..self })
    }

    /// Sets how the step changes.
    #[must_use]
    pub fn with_step_rule(self, rule: StepRule) -> Self {
        Self { rule, ..self }
    }

    /// Sets how the iterates are averaged.
    #[must_use]
    pub fn with_averaging(self, averaging: Averaging) -> Self {
        Self { averaging, ..self }
    }

    fn only_settings(&self) -> Self {
        let (&Self { seed, rule, averaging, .. }, fixed) = (self, self.control.fixed());
        Self { seed, rule, averaging, control: StepControl::new(fixed), ..Self::default() }
    }

    fn is_automatic(&self) -> bool {
        self.control.fixed().is_none() && self.rule != StepRule::Pegasos
    }

    /// Returns false if the iterate ran away.
    fn pass(&mut self, losses: &ExampleLosses, lambda: f64, budget: &mut Budget) -> Result<bool> {
        let row_step = self.control.row_steps(lambda, losses.len);
        for index in self.stepper.order.shuffled() {
            let decayed = self.rule.at(self.steps_taken as f64, losses.len, lambda);
            self.stepper.iterate.set_steps(|factor| decayed(row_step(factor)));
            self.stepper.sgd_step(losses, index, lambda, budget)?;
            if self.stepper.runaway.has_happened && self.rule != StepRule::Pegasos {
                return Ok(false);
            }
            self.steps_taken += 1;
            self.stepper.iterate.include(match self.averaging {
                Averaging::Uniform => 1.0,
                Averaging::Weighted => self.steps_taken as f64,
            });
        }
        Ok(true)
    }

    fn back_off(&mut self, cause: Observation, state: &mut TrainState) {
        state.return_to_best();
        self.stepper.restart(state.weights());
        self.control.observe(cause);
        (self.steps_taken, self.pacing) = (0, Pacing::default());
    }

    fn evaluate<P: FiniteSum>(
        &mut self,
        problem: &P,
        weights: Array1<f64>,
        state: &mut TrainState,
    ) -> Result<()> {
        state.count_passes(1.0);
        let evaluation = if has_lower_bound(problem) {
            self.tangent.evaluate(problem, sweep::slice(&weights))?
        } else {
            Evaluation::of(problem, sweep::slice(&weights))?
        };
        self.spare = state.advance(weights, evaluation.objective)?;
        self.certificate.add(self.tangent.minorant(), problem.lambda(), problem.bounds(), state)
    }

    fn report(&self, mut state: TrainState, is_pending: bool) -> (TrainState, Option<KV>) {
        state.plan(PASS_AND_EVALUATION, is_pending);
        state.report(
            if self.rule == StepRule::Pegasos { None } else { Some(("step", self.control.step())) }
                .as_slice(),
        )
    }
}

impl<P: FiniteSum> Solver<P, TrainState> for Sgd {
    fn name(&self) -> &str {
        "SGD"
    }

    fn init(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let problem = unwrap_problem(problem)?;
        let losses = ExampleLosses::of(problem)?;
        if self.rule == StepRule::Pegasos {
            check::positive("lambda, for Pegasos steps,", problem.lambda())?;
        }
        let mut start = state.begin(Some(problem.num_weights()))?;
        losses.bounds.clip(sweep::slice_mut(&mut start));
        state.check_tolerance(has_lower_bound(problem))?;
        let stepper = Stepper::new(&losses, self.seed, self.is_automatic())?;
        *self = Self { stepper, ..self.only_settings() };
        let search =
            |budget: &mut _| self.stepper.first_step(&losses, sweep::slice(&start), budget);
        let step = match self.control.fixed() {
            Some(step) => step,
            None if self.rule == StepRule::Pegasos => 0.0,
            None => state.spend(FIRST_ITERATION, search)?,
        };
        self.control.start_at(step);
        self.stepper.restart(sweep::slice(&start));
        self.evaluate(problem, start, &mut state)?;
        Ok(self.report(state, false))
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let problem = unwrap_problem(problem)?;
        let losses = ExampleLosses::of(problem)?;
        state.check_fit(problem.num_weights())?;
        self.stepper.check_fit(&losses)?;
        check::length("weights in the run", problem.num_weights(), self.stepper.iterate.len())?;
        if !state.begin_closing() {
            if !state.spend(0.0, |budget| self.pass(&losses, problem.lambda(), budget))? {
                self.back_off(Observation::RanAway, &mut state);
                return Ok(self.report(state, false));
            }
            if !self.pacing.is_due(None, &mut state) {
                return Ok(self.report(state, true));
            }
        }
        let mut average = std::mem::take(&mut self.spare);
        let entries = sweep::sized(&mut average, problem.num_weights());
        self.stepper.iterate.write_average(None, problem.bounds(), entries);
        self.evaluate(problem, average, &mut state)?;
        if state.has_diverged() && self.rule != StepRule::Pegasos {
            self.back_off(Observation::Trouble, &mut state);
        }
        Ok(self.report(state, false))
    }

    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        state.status()
    }
}

impl Subsolver for Sgd {
    fn carry_over(&mut self, _: &NextSubproblem) {
        *self = self.only_settings().with_seed(self.seed.wrapping_add(1));
    }
}
