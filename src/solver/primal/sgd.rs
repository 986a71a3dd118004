//! Averaged stochastic gradient descent.

use argmin::core::{KV, Problem, Solver, TerminationStatus};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::lazy::Domain;
use super::stepper::Stepper;
use crate::problem::{ExampleLosses, FiniteSum};
use crate::solver::control::metric::Metric;
use crate::solver::control::row_sizes::MEASURED_EXAMPLES;
use crate::solver::control::step::{Observation, StepControl, StepRule};
use crate::solver::run::budget::{FIRST_ITERATION, PASS_AND_EVALUATION};
use crate::solver::run::certificate::Certificate;
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::pacing::Pacing;
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{Budget, Evaluation, NextSubproblem, NoBound, Subsolver, TrainState};
use crate::weights::penalty::Penalty;
use crate::weights::sweep;
use crate::{Result, check};

/// Stochastic prox-linear weighs the t-th iterate by this power of t. A network's weights wander,
/// so only a short stretch of them may be averaged.
const TRUNCATED_AVERAGING: i32 = 8;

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
/// By default the step η is found on a small sample, and each row of weights gets a step of its
/// own, from its gradients. A run from zero then makes its first pass before it evaluates anything.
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
    /// Whether it stands for [`StochasticProxLinear`](crate::solver::StochasticProxLinear).
    pub(crate) is_truncated: bool,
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
        let (&Self { seed, rule, averaging, is_truncated, .. }, fixed) =
            (self, self.control.fixed());
        Self {
            seed,
            rule,
            averaging,
            is_truncated,
            control: StepControl::new(fixed),
            ..Self::default()
        }
    }

    fn is_automatic(&self) -> bool {
        self.control.fixed().is_none() && self.rule != StepRule::Pegasos
    }

    /// Visits this many examples. Returns false if the iterate ran away.
    fn pass(
        &mut self,
        problem: &impl FiniteSum,
        visits: usize,
        budget: &mut Budget,
    ) -> Result<bool> {
        let (losses, lambda) = (&self.stepper.metric.basis.losses(problem)?, problem.lambda());
        let truncates = self.is_truncated && problem.is_non_negative();
        let row_step = self.control.row_steps(lambda, losses.len);
        let mut sizes = self.stepper.metric.begin_round(losses);
        for (position, index) in self.stepper.order.shuffled().into_iter().take(visits).enumerate()
        {
            let decayed = self.rule.at(self.steps_taken as f64, losses.len, lambda);
            self.stepper.iterate.set_steps(|factor| decayed(row_step(factor)));
            match truncates {
                true => self.stepper.truncated_step(losses, index, lambda, budget)?,
                false => self.stepper.sgd_step(losses, index, lambda, budget)?,
            }
            if self.stepper.runaway.has_happened && self.rule != StepRule::Pegasos {
                return Ok(false);
            }
            if let Some(sizes) = sizes.as_mut().filter(|_| position + MEASURED_EXAMPLES >= visits) {
                sizes.observe(&losses.design(index)?, &self.stepper.gradient);
            }
            self.steps_taken += 1;
            self.stepper.iterate.include(
                losses.storage(),
                match self.averaging {
                    _ if self.is_truncated => (self.steps_taken as f64).powi(TRUNCATED_AVERAGING),
                    Averaging::Uniform => 1.0,
                    Averaging::Weighted => self.steps_taken as f64,
                },
            );
        }
        if let Some(mut sizes) = sizes {
            self.control.observe(Observation::Rescaled(self.stepper.adapt(losses, &mut sizes)?));
        }
        Ok(true)
    }

    fn back_off(&mut self, cause: Observation, state: &mut TrainState) {
        state.return_to_best();
        self.restart(state.weights(), cause);
    }

    fn restart(&mut self, weights: &[f64], cause: Observation) {
        self.stepper.restart(weights);
        self.control.observe(cause);
        (self.steps_taken, self.pacing) = (0, Pacing::default());
    }

    fn evaluate<P: FiniteSum>(
        &mut self,
        problem: &P,
        weights: Array1<f64>,
        state: &mut TrainState,
    ) -> Result<()> {
        let has_bound = NoBound::of(problem).is_none();
        state.count_evaluation(has_bound);
        let evaluation = if has_bound {
            self.tangent.evaluate(problem, sweep::slice(&weights))?
        } else {
            Evaluation::of(problem, sweep::slice(&weights))?
        };
        self.spare = state.advance(weights, evaluation.objective)?;
        self.certificate.add(self.tangent.minorant(), Penalty::of(problem), state)
    }

    fn average(&mut self, losses: &ExampleLosses) -> Array1<f64> {
        let mut average = std::mem::take(&mut self.spare);
        let entries = sweep::sized(&mut average, losses.storage().num_weights());
        self.stepper.iterate.write_average(None, Domain::of(losses), entries);
        average
    }

    fn begin(&mut self, problem: &impl FiniteSum, state: &mut TrainState) -> Result<()> {
        let losses = ExampleLosses::of(problem)?;
        let is_pegasos = self.rule == StepRule::Pegasos;
        if is_pegasos {
            check::positive("lambda, for Pegasos steps,", problem.lambda())?;
        }
        let mut start = state.begin_on(problem)?;
        // A network learns as fast under one step for all its weights, and each step is cheaper.
        let is_network =
            !problem.is_convex() && problem.sparse_steps().is_some() && losses.shape.features == 0;
        let has_row_steps = self.is_automatic() && !is_network;
        let mut metric = if has_row_steps { Metric::aligned(&losses) } else { Metric::default() };
        let losses = metric.basis.losses(problem)?;
        *self = Self { stepper: Stepper::new(&losses, self.seed, metric), ..self.only_settings() };
        let known = self.control.fixed().or(is_pegasos.then_some(0.0));
        // The user's own step may be far too long, and only the start's value would show that.
        let learns_first =
            self.control.fixed().is_none() && state.learns_first(losses.bounds, &start);
        let search =
            |budget: &mut _| self.stepper.first_step(&losses, sweep::slice(&start), known, budget);
        let step = match learns_first {
            true => state.spend(1.0, |budget| budget.before_a_pass(search))?,
            false => state.spend(FIRST_ITERATION, search)?,
        };
        self.control.start_at(step);
        if self.is_truncated && known.is_none() && problem.is_non_negative() {
            self.control.observe(Observation::Truncated);
        }
        if learns_first {
            let has_learned = state.spend(1.0, |budget| {
                let visits = budget.visits(losses.len);
                Ok(visits > 0 && self.pass(problem, visits, budget)?)
            })?;
            if has_learned {
                start = self.average(&losses);
            } else {
                self.restart(sweep::slice(&start), Observation::RanAway);
            }
        }
        self.evaluate(problem, start, state)?;
        self.pacing.observe(state);
        Ok(())
    }

    /// Returns whether the newest weights still lack their evaluation.
    fn iterate(&mut self, problem: &impl FiniteSum, state: &mut TrainState) -> Result<bool> {
        let losses = self.stepper.metric.basis.losses(problem)?;
        state.check_fit(problem.num_weights())?;
        self.stepper.check_fit(&losses)?;
        check::length("weights in the run", problem.num_weights(), self.stepper.iterate.len())?;
        if !state.begin_closing() {
            if !state.spend(0.0, |budget| self.pass(problem, losses.len, budget))? {
                self.back_off(Observation::RanAway, state);
                return Ok(false);
            }
            if !self.pacing.is_due(None, state) {
                return Ok(true);
            }
        }
        let average = self.average(&losses);
        self.evaluate(problem, average, state)?;
        if state.has_diverged() && self.rule != StepRule::Pegasos {
            self.back_off(Observation::Trouble, state);
        }
        Ok(false)
    }

    fn report<P: FiniteSum>(
        &self,
        problem: &mut Problem<P>,
        mut state: TrainState,
        is_pending: bool,
    ) -> (TrainState, Option<KV>) {
        state.plan(PASS_AND_EVALUATION, is_pending);
        let step = (self.rule != StepRule::Pegasos).then_some(("step", self.control.step()));
        state.report_on(problem, step.as_slice())
    }
}

impl<P: FiniteSum> Solver<P, TrainState> for Sgd {
    fn name(&self) -> &str {
        "SGD"
    }

    fn init(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        self.begin(unwrap_problem(problem)?, &mut state)?;
        Ok(self.report(problem, state, false))
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let is_pending = self.iterate(unwrap_problem(problem)?, &mut state)?;
        Ok(self.report(problem, state, is_pending))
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
