//! Averaged stochastic gradient descent.

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use super::lazy::Domain;
use super::stepper::{StepKind, Stepper};
use crate::file::fields::counter;
use crate::problem::{ExampleLosses, FiniteSum, Proximal};
use crate::solver::control::preconditioner::Preconditioner;
use crate::solver::control::step::{Observation, StepControl, StepRule};
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::run::budget::PASS_AND_EVALUATION;
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::start::check_alone;
use crate::solver::run::state::Iteration;
use crate::solver::settings::settings;
use crate::solver::{
    Advice, Budget, Evaluation, Method, Minorant, NextSubproblem, NoBound, Outline, Subsolver,
    TrainState,
};
use crate::{Design, Result, check};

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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sgd(pub(super) SgdMethod);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SgdMethod {
    seed: u64,
    rule: StepRule,
    averaging: Averaging,
    /// Whether it stands for [`StochasticProxLinear`](crate::solver::StochasticProxLinear).
    pub is_truncated: bool,
    control: StepControl,
    /// The steps since the last restart. At 0, the next pass restarts from the weights that it is
    /// given.
    #[serde(deserialize_with = "counter")]
    steps_taken: u64,
    stepper: Stepper,
    /// It is not saved, since the driver has mixed in its plane by then.
    #[serde(skip)]
    tangent: Tangent,
}

impl Sgd {
    /// SGD with an automatic, decaying step, weighted averaging and seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self(SgdMethod { seed, ..self.0 })
    }

    /// Gives all weights this η, which is positive, instead of searching for one.
    pub fn with_step(self, step: f64) -> Result<Self> {
        Ok(Self(SgdMethod {
            control: StepControl::new(Some(check::positive("the step", step)?)),
            ..self.0
        }))
    }

    /// Sets how the step changes.
    #[must_use]
    pub fn with_step_rule(self, rule: StepRule) -> Self {
        Self(SgdMethod { rule, ..self.0 })
    }

    /// Sets how the iterates are averaged.
    #[must_use]
    pub fn with_averaging(self, averaging: Averaging) -> Self {
        Self(SgdMethod { averaging, ..self.0 })
    }
}

impl SgdMethod {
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

    /// Steps on `visits` examples. Returns false if a loss was about to overflow.
    fn pass(
        &mut self,
        problem: &impl FiniteSum,
        visits: usize,
        budget: &mut Budget,
    ) -> Result<bool> {
        let (losses, lambda) =
            (&self.stepper.preconditioner.basis.losses(problem)?, problem.lambda());
        let averaging = match self.averaging {
            _ if self.is_truncated => TRUNCATED_AVERAGING,
            Averaging::Uniform => 0,
            Averaging::Weighted => 1,
        };
        let is_truncated = self.is_truncated && problem.is_non_negative();
        let descent = StepKind { rule: self.rule, averaging, is_truncated };
        let mut sizes = self.stepper.preconditioner.begin_round(losses);
        let observe = |position, design: &Design, gradient: &[f64]| {
            let is_late = position + settings().measured_examples >= visits;
            sizes.iter_mut().filter(|_| is_late).for_each(|sizes| sizes.observe(design, gradient));
        };
        let steps = (descent, &self.control, &mut self.steps_taken);
        if !self.stepper.pass((losses, lambda), steps, (visits, budget), observe)? {
            return Ok(false);
        }
        if let Some(mut sizes) = sizes {
            self.control.observe(Observation::Rescaled(self.stepper.adapt(losses, &mut sizes)?));
        }
        Ok(true)
    }
}

impl<P: FiniteSum> Method<P> for SgdMethod {
    fn outline<'a>(&self, problem: &'a P) -> Outline<'a> {
        Outline::of(problem)
    }

    fn start(&mut self, problem: &P, weights: &mut Vec<f64>, budget: &mut Budget) -> Result<()> {
        check_alone(problem)?;
        let (losses, is_pegasos) = (ExampleLosses::of(problem)?, self.rule == StepRule::Pegasos);
        if is_pegasos {
            check::positive("lambda, for Pegasos steps,", problem.lambda())?;
        }
        // A network learns as fast under one step for all its weights, and each step is cheaper.
        let is_network =
            !problem.is_convex() && problem.sparse_steps().is_some() && losses.shape.features == 0;
        let has_row_steps = self.is_automatic() && !is_network;
        let mut preconditioner = if has_row_steps {
            Preconditioner::aligned(&losses)
        } else {
            Preconditioner::default()
        };
        let losses = preconditioner.basis.losses(problem)?;
        *self = Self {
            stepper: Stepper::new(&losses, self.seed, preconditioner),
            ..self.only_settings()
        };
        let known = self.control.fixed().or(is_pegasos.then_some(0.0));
        let search = |budget: &mut _| self.stepper.first_step(&losses, weights, known, budget);
        let step = match losses.bounds.is_origin(weights) {
            true => budget.before_a_pass(search)?,
            false => budget.leaving(PASS_AND_EVALUATION, search)?,
        };
        self.control.start_at(step);
        if self.is_truncated && known.is_none() && problem.is_non_negative() {
            self.control.observe(Observation::Truncated);
        }
        Ok(())
    }

    /// If a loss is about to overflow, `weights` stay as they are.
    fn step(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let losses = self.stepper.preconditioner.basis.losses(subproblem.problem())?;
        self.stepper.check_fit(&losses)?;
        if self.steps_taken == 0 {
            self.stepper.restart(weights);
        }
        for len in [weights.len(), self.stepper.iterate.len()] {
            check::length("weights in the run", subproblem.problem().num_weights(), len)?;
        }
        // The plane was of the last weights, and is mixed in only once.
        self.tangent.offset = None;
        let visits = budget.visits(losses.len);
        if !self.pass(subproblem.problem(), visits, budget)? {
            self.control.observe(Observation::Trouble);
            self.steps_taken = 0;
        } else if visits > 0 {
            self.stepper.iterate.write_average(None, Domain::of(&losses), weights);
        }
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        match NoBound::of(problem) {
            None => self.tangent.evaluate(problem, weights),
            Some(_) => Evaluation::of(problem, weights),
        }
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.tangent.minorant()
    }

    fn advice(&self) -> Advice {
        // The user's own step may be far too long, and only the start's value would show that.
        let (learns_first, first_value) = (self.control.fixed().is_none(), self.stepper.first_loss);
        Advice { needs_evaluation: false, learns_first, first_value, ..Advice::default() }
    }

    fn back_off(&mut self) -> bool {
        if self.rule != StepRule::Pegasos {
            self.control.observe(Observation::Trouble);
            self.steps_taken = 0;
        }
        self.rule != StepRule::Pegasos
    }
}

impl<P: FiniteSum> Solver<P, TrainState> for Sgd {
    driven!("SGD", |sgd| (Acceleration::none(), &mut sgd.0), |_| {
        Vec::from_iter((sgd.0.rule != StepRule::Pegasos).then_some(("step", sgd.0.control.step())))
    });
}

impl Subsolver for Sgd {
    fn carry_over(&mut self, _: &NextSubproblem) {
        *self = Self(self.0.only_settings()).with_seed(self.0.seed.wrapping_add(1));
    }
}
