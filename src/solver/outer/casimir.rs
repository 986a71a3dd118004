//! Casimir: Catalyst on a smoothed hinge loss.

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use super::options::outer_options;
use crate::problem::{ExampleLosses, FiniteSum, Proximal, Smoothable};
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::smoothing_schedule::SmoothingSchedule;
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::state::Iteration;
use crate::solver::{
    Advice, Budget, Evaluation, InnerStop, Method, Minorant, NextSubproblem, Outline, Schedule,
    Subsolver, Svrg, TrainState, WarmStart,
};
use crate::{Result, check, scratch};

/// The most items that [`loss_unit`] counts in one example. An image of many pixels would
/// otherwise start at a tiny μ.
const MAX_ITEMS: usize = 32;

/// Casimir: minimises the non-smooth hinge objective by running
/// [`Catalyst`](crate::solver::Catalyst) on smoothed versions of it.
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Casimir<S, I = Svrg> {
    acceleration: Acceleration,
    method: Smoothed<S, I>,
}

/// Applies a method for smooth problems to the hinge, by smoothing it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Smoothed<S, I> {
    smoothing: S,
    first_mu: Option<f64>,
    schedule: SmoothingSchedule,
    inner: I,
    /// What the last change of μ did to the value.
    shift: f64,
    /// Whether the last evaluation also gave the objective of the unsmoothed hinge.
    knows_hinge: bool,
    /// The tangent from a further pass. That is needed if the inner method's evaluation does not
    /// say what the smoothing adds.
    #[serde(skip)]
    tangent: Tangent,
    needs_tangent: bool,
}

impl<S, I> Smoothed<S, I> {
    fn new(smoothing: S, first_mu: Option<f64>, schedule: SmoothingSchedule, inner: I) -> Self {
        let tangent = Tangent::default();
        Self {
            smoothing,
            first_mu,
            schedule,
            inner,
            shift: 0.0,
            knows_hinge: false,
            tangent,
            needs_tangent: false,
        }
    }
}

impl<S> Casimir<S> {
    /// Casimir with adaptive smoothing, around [`Svrg`].
    pub fn new(smoothing: S) -> Self {
        let method = Smoothed::new(smoothing, None, SmoothingSchedule::default(), Svrg::new());
        Self { acceleration: Acceleration::default(), method }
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
        casimir.acceleration.is_plain = true;
        casimir.with_schedule(Schedule::Published)
    }
}

impl<S, I> Casimir<S, I> {
    /// Starts at this μ, which is positive. By default it is about the task loss of one wrong item.
    pub fn with_mu(mut self, mu: f64) -> Result<Self> {
        self.method.first_mu = Some(check::positive("mu", mu)?);
        Ok(self)
    }

    /// Sets how μ changes.
    #[must_use]
    pub fn with_schedule(mut self, schedule: Schedule) -> Self {
        self.method.schedule = SmoothingSchedule::new(schedule, 0.0);
        self.acceleration.kappa_grows = schedule == Schedule::Published;
        self
    }

    outer_options!();

    /// Solves the subproblems with `inner`, such as an [`Svrg`] with another seed.
    pub fn with_inner<J>(self, inner: J) -> Casimir<S, J> {
        let Smoothed { smoothing, first_mu, schedule, .. } = self.method;
        Casimir {
            acceleration: self.acceleration,
            method: Smoothed::new(smoothing, first_mu, schedule, inner),
        }
    }
}

impl<P: Smoothable<S>, S, I: Method<P::Smoothed>> Method<P> for Smoothed<S, I> {
    /// The inner method may add an ℓ₁ term itself, as OWL-QN does.
    fn outline<'a>(&self, problem: &'a P) -> Outline<'a> {
        let inner_l1 = problem
            .smoothed(&self.smoothing, 1.0)
            .map_or(0.0, |smoothed| self.inner.outline(&smoothed).l1);
        Outline { l1: problem.l1().max(inner_l1), ..Outline::of(problem) }
    }

    fn start(&mut self, problem: &P, weights: &mut Vec<f64>, budget: &mut Budget) -> Result<()> {
        let mu = match self.first_mu {
            Some(mu) => mu,
            None => {
                budget.leaving(1.0, |budget| loss_unit(&ExampleLosses::of(problem)?, budget))?
            }
        };
        let smoothed = problem.smoothed(&self.smoothing, mu)?;
        self.schedule = SmoothingSchedule::new(self.schedule.kind, mu);
        (self.shift, self.knows_hinge, self.tangent) = (0.0, false, Tangent::default());
        // The pass for the tangent is left out if the budget is too small for it.
        self.needs_tangent =
            self.inner.outline(&smoothed).finite_sum.is_none() && budget.affords(1.0);
        self.inner.start(&smoothed, weights, budget)
    }

    fn step(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let smoothed = subproblem.problem().smoothed(&self.smoothing, self.schedule.mu)?;
        self.tangent.offset = None;
        self.inner.step(subproblem.on(&smoothed), weights, budget)?;
        if subproblem.is_new {
            self.shift += self.schedule.advance(
                smoothed.lambda(),
                subproblem.kappa(),
                subproblem.lower_bound,
            );
        }
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        let smoothed = problem.smoothed(&self.smoothing, self.schedule.mu)?;
        let mut evaluation = self.inner.evaluate(&smoothed, weights)?;
        if self.needs_tangent {
            let of_tangent = self.tangent.evaluate(&smoothed, weights)?;
            evaluation = Evaluation {
                further_passes: 1.0,
                ..of_tangent.with_l1(self.outline(problem).l1 - problem.l1(), weights)
            };
        }
        self.schedule.observe(evaluation.value, evaluation.smoothing_term);
        self.knows_hinge = evaluation.hinge_objective.is_some();
        Ok(Evaluation {
            objective: evaluation.hinge_objective,
            shift: std::mem::take(&mut self.shift),
            ..evaluation
        })
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.tangent.minorant().or(self.inner.minorant()).and_then(Minorant::for_hinge)
    }

    fn advice(&self) -> Advice {
        let evaluation_passes = 1.0 + f64::from(self.needs_tangent) + f64::from(!self.knows_hinge);
        Advice { evaluation_passes, ..self.inner.advice() }
    }

    fn back_off(&mut self) -> bool {
        self.inner.back_off()
    }
}

impl<P: Smoothable<S>, S, I: Method<P::Smoothed>> Solver<P, TrainState> for Casimir<S, I> {
    driven!("Casimir", |solver| (solver.acceleration, &mut solver.method), |kappa| {
        [("mu", solver.method.schedule.mu), ("kappa", kappa)]
    });
}

impl<S, I: Subsolver> Subsolver for Casimir<S, I> {
    fn carry_over(&mut self, next: &NextSubproblem) {
        let method = &mut self.method;
        let last_mu = method.first_mu.unwrap_or(method.schedule.first_mu);
        (method.first_mu, method.knows_hinge) =
            (Some(last_mu * next.mu_factor).filter(|mu| mu.is_normal()), false);
        method.inner.carry_over(next);
    }
}

/// Estimates the task loss of one wrong item: the hinge at zero weights, divided by the number of
/// items with a gradient.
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
    budget.pool(losses.communicator)?;
    let [loss, items] = losses.communicator.sums([loss, items as f64])?;
    Ok(if loss > 0.0 { loss / items } else { 1.0 })
}
