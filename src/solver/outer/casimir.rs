//! Casimir: Catalyst on a smoothed hinge loss.

use argmin::core::{KV, Problem, Solver, TerminationStatus};

use super::options::outer_options;
use crate::problem::{ExampleLosses, Smoothable};
use crate::solver::Budget;
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::smoothing_schedule::SmoothingSchedule;
use crate::solver::proximal::{outer_loop::OuterLoop, stage::Stage};
use crate::solver::run::budget::FIRST_ITERATION;
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{
    Evaluation, InnerSolver, InnerStop, Minorant, NextSubproblem, NoBound, Schedule, Subsolver,
    Svrg, TrainState, WarmStart,
};
use crate::weights::penalty::Penalty;
use crate::weights::sweep;
use crate::{Result, check, scratch};

/// One pass under the smoothing, and one under the hinge in case that does not tell it.
const BOTH_EVALUATIONS: f64 = 2.0;

/// The most items that [`loss_unit`] counts in one example. An image of many pixels would
/// otherwise start at a tiny μ.
const MAX_ITEMS: usize = 32;

/// Casimir: minimises the non-smooth hinge objective by running [`Catalyst`](crate::solver::Catalyst) on
/// smoothed versions of it.
///
/// The cost and the lower bound that it reports are those of the hinge objective itself. Under
/// ℓ₂² smoothing they come free with each full gradient. Under entropy smoothing the cost takes a
/// pass of its own, so it is evaluated at growing intervals and at the end.
///
/// | Constructor | μ | Reaches |
/// |---|---|---|
/// | [`new`](Self::new) | [balanced](Schedule::Balanced) against the progress | the optimum |
/// | [`constant`](Self::constant) | fixed | the optimum, up to the smoothing's excess |
/// | [`plain`](Self::plain) | [as published](Schedule::Published), like all else | the optimum, more slowly |
///
/// # Requirements on the optimization problem
///
/// It implements [`Smoothable`] for the smoothing, as a [`Risk`](crate::problem::Risk) under the
/// [`Hinge`](crate::loss::Hinge) does if its oracle has the capability that the smoothing needs.
/// λ may be 0, and there may be bounds.
///
/// # Reference
///
/// Pillutla, Roulet, Kakade and Harchaoui, *A Smoother Way to Train Structured Prediction Models*,
/// NeurIPS 2018.
#[derive(Clone, Debug)]
pub struct Casimir<S, I = Svrg> {
    pub(crate) smoothing: S,
    pub(crate) first_mu: Option<f64>,
    pub(crate) schedule: SmoothingSchedule,
    pub(crate) inner: I,
    pub(crate) outer: OuterLoop,
    /// Whether the inner solver's planes say nothing of the hinge, so that bounds take a pass.
    pub(crate) lacks_bound: bool,
}

impl<S> Casimir<S> {
    /// Casimir with adaptive smoothing, around [`Svrg`].
    pub fn new(smoothing: S) -> Self {
        Self {
            smoothing,
            first_mu: None,
            schedule: SmoothingSchedule::default(),
            inner: Svrg::new(),
            outer: OuterLoop::default(),
            lacks_bound: false,
        }
    }

    /// Casimir with the smoothing fixed at `mu`, which is positive, around [`Svrg`].
    pub fn constant(smoothing: S, mu: f64) -> Result<Self> {
        Self::new(smoothing).with_schedule(Schedule::Constant).with_mu(mu)
    }

    /// Casimir as published: around [`Svrg::plain`], with the published schedule, and momentum that
    /// is never dropped. The step follows the smoothness L that it meets, and κ is about L/n − λ as
    /// in the theory. The paper's experiments fix both by hand, with κ = λ.
    pub fn plain(smoothing: S) -> Self {
        let mut casimir = Self::new(smoothing).with_inner(Svrg::plain());
        casimir.outer.settings.is_plain = true;
        casimir.with_schedule(Schedule::Published)
    }
}

impl<S, I> Casimir<S, I> {
    /// Starts at this μ, which is positive. By default it is about the task loss of one wrong item.
    pub fn with_mu(self, mu: f64) -> Result<Self> {
        Ok(Self { first_mu: Some(check::positive("mu", mu)?), ..self })
    }

    /// Sets how μ changes.
    #[must_use]
    pub fn with_schedule(mut self, schedule: Schedule) -> Self {
        self.schedule = SmoothingSchedule::new(schedule, 0.0);
        self.outer.settings.kappa_grows = schedule == Schedule::Published;
        self
    }

    outer_options!();

    /// Solves the subproblems with `inner`, such as an [`Svrg`] with another seed.
    pub fn with_inner<J>(self, inner: J) -> Casimir<S, J> {
        let Self { smoothing, first_mu, schedule, outer, lacks_bound, .. } = self;
        Casimir { smoothing, first_mu, schedule, inner, outer, lacks_bound }
    }

    /// Takes in a step. Returns whether its hinge objective is still unknown.
    fn absorb<P>(
        &mut self,
        problem: &P,
        evaluation: Option<Evaluation>,
        state: &mut TrainState,
    ) -> Result<bool>
    where
        P: Smoothable<S>,
        I: InnerSolver<P::Smoothed>,
    {
        let plane = self.inner.minorant().and_then(Minorant::for_hinge);
        self.outer.certificate.add(plane, Penalty::of(problem), state)?;
        let term = evaluation.and_then(|evaluation| evaluation.smoothing_term);
        self.schedule.observe(evaluation.map(|known| known.value), term, state.lower_bound());
        let objective = evaluation.and_then(|evaluation| evaluation.hinge_objective);
        self.outer.reserve = f64::from(objective.is_none()) + f64::from(self.lacks_bound);
        objective.map_or(Ok(()), |objective| self.outer.record(objective, state))?;
        Ok(objective.is_none())
    }

    /// Evaluates the newest iterate under the hinge, in passes of Casimir's own.
    fn evaluate<P>(&mut self, problem: &P, state: &mut TrainState) -> Result<()>
    where
        P: Smoothable<S>,
        I: InnerSolver<P::Smoothed>,
    {
        let (mut tangent, mut objective) = (Tangent::default(), None);
        if self.lacks_bound && state.affords(BOTH_EVALUATIONS) {
            state.count_evaluation(true);
            let smoothed = problem.smoothed(&self.smoothing, self.schedule.mu)?;
            objective = tangent.evaluate(&smoothed, self.outer.latest())?.hinge_objective;
        }
        let mut plane = tangent.minorant().and_then(Minorant::for_hinge);
        if objective.is_none() {
            state.count_evaluation(self.lacks_bound && plane.is_none());
        }
        let objective = match objective {
            Some(objective) => objective,
            None if self.lacks_bound && plane.is_none() => {
                // A subgradient's plane is poor, but there is no other.
                let objective = tangent.evaluate(problem, self.outer.latest())?.objective;
                plane = tangent.minorant();
                objective
            }
            None => Evaluation::of(problem, self.outer.latest())?.objective,
        };
        self.outer.record(objective, state)?;
        self.outer.recover(&mut self.inner, state);
        self.outer.certificate.add(plane, Penalty::of(problem), state)
    }

    fn report<P: Smoothable<S>>(
        &self,
        problem: &mut Problem<P>,
        mut state: TrainState,
    ) -> (TrainState, Option<KV>)
    where
        I: InnerSolver<P::Smoothed>,
    {
        self.outer.plan(self.inner.advice(), &mut state);
        state.report_on(problem, &[("mu", self.schedule.mu), ("kappa", self.outer.kappa)])
    }
}

impl<P: Smoothable<S>, S, I: InnerSolver<P::Smoothed>> Solver<P, TrainState> for Casimir<S, I> {
    fn name(&self) -> &str {
        "Casimir"
    }

    fn init(&mut self, wrapped: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let problem = unwrap_problem(wrapped)?;
        let start = state.begin_storing(problem, problem.num_weights())?;
        if !state.affords(BOTH_EVALUATIONS) {
            let mut tangent = Tangent::default();
            let objective = tangent.evaluate(problem, sweep::slice(&start))?.objective;
            state.count_evaluation(true);
            state.advance(start, objective)?;
            self.outer = OuterLoop::new(self.outer.settings.clone());
            let plane = tangent.minorant();
            self.outer.certificate.add(plane, Penalty::of(problem), &mut state)?;
            state.plan(f64::INFINITY, false);
            return Ok(state.report_on(wrapped, &[]));
        }
        let mu = match self.first_mu {
            Some(mu) => mu,
            None => state
                .spend(FIRST_ITERATION, |budget| loss_unit(&ExampleLosses::of(problem)?, budget))?,
        };
        self.schedule = SmoothingSchedule::new(self.schedule.kind, mu);
        // Whether the hinge needs a pass of its own is not known yet.
        self.outer.reserve = 1.0;
        let smoothed = problem.smoothed(&self.smoothing, mu)?;
        let stage = &mut Stage::new(&mut self.inner, &smoothed);
        let evaluation = self.outer.begin(stage, start, &mut state)?;
        let has_plane = self.inner.minorant().and_then(Minorant::for_hinge).is_some();
        self.lacks_bound = NoBound::of(problem).is_none() && !has_plane;
        if self.absorb(problem, Some(evaluation), &mut state)? {
            self.evaluate(problem, &mut state)?;
        }
        state.rule_out_bound(state.why_no_bound())?;
        Ok(self.report(wrapped, state))
    }

    fn next_iter(&mut self, wrapped: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let problem = unwrap_problem(wrapped)?;
        let is_due = self.outer.begin_iteration(&mut state)? || {
            let mu = self.schedule.mu;
            let current = problem.smoothed(&self.smoothing, mu)?;
            let shift = self.schedule.advance(problem.lambda(), self.outer.kappa);
            let next = problem.smoothed(&self.smoothing, self.schedule.mu)?;
            let next = (self.schedule.mu != mu).then_some((&next, shift));
            let stage = &mut Stage { inner: &mut self.inner, problem: &current, next };
            let evaluation = self.outer.step(stage, &mut state)?.evaluation;
            self.absorb(problem, evaluation, &mut state)?
                && self.outer.pacing.is_due(None, &mut state)
        };
        if is_due {
            self.evaluate(problem, &mut state)?;
        }
        Ok(self.report(wrapped, state))
    }

    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        state.status()
    }
}

impl<S, I: Subsolver> Subsolver for Casimir<S, I> {
    fn carry_over(&mut self, next: &NextSubproblem) {
        let last_mu = self.first_mu.unwrap_or(self.schedule.first_mu);
        self.first_mu = Some(last_mu * next.mu_factor).filter(|mu| mu.is_normal());
        self.inner.carry_over(next);
        self.outer = OuterLoop::new(self.outer.settings.clone());
    }
}

/// About the task loss of one wrong item: the hinge at zero scores, over the items that it blames.
fn loss_unit(losses: &ExampleLosses, budget: &mut Budget) -> Result<f64> {
    let (mut loss, mut items, mut scores, mut gradient) = (0.0, 0, Vec::new(), Vec::new());
    let (share, mut weights) =
        ((losses.len as f64).recip(), vec![0.0; losses.storage().num_weights()]);
    losses.bounds.clip(&mut weights);
    for index in (0..losses.len).step_by(losses.len.div_ceil(TRIAL_EXAMPLES)) {
        if !budget.affords(share) {
            break;
        }
        let design = losses.design(index)?;
        design.add_scores(&weights, None, scratch::zeroed(&mut scores, design.num_parts()));
        budget.spend(share);
        loss += losses.loss(index, &scores, &mut gradient)?.value;
        let blamed =
            design.nonzero_blocks(&gradient).filter(|&(block, _)| block < design.num_items());
        items += blamed.count().clamp(1, MAX_ITEMS);
    }
    budget.pool(losses.team)?;
    let [loss, items] = losses.team.sums([loss, items as f64])?;
    Ok(if loss > 0.0 { loss / items } else { 1.0 })
}
