//! Stochastic variance-reduced gradient descent.

use argmin::core::{KV, Problem, Solver, TerminationStatus};
use ndarray::Array1;

use super::stepper::{Stepper, step_limit};
use crate::problem::{Bounds, FiniteSum, Proximal, Terms};
use crate::solver::control::first_step;
use crate::solver::proximal::outer_loop::{OuterLoop, Settings};
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::state::unwrap_problem;
use crate::solver::{
    Advice, Budget, Evaluation, InnerSolver, Minorant, NextSubproblem, Subsolver, TrainState,
};
use crate::weights::sweep;
use crate::{Result, check, scratch};

/// Past this, the anchor's gradients are recomputed at each step instead of kept.
const DEFAULT_GRADIENT_MEMORY: usize = 2 << 30;

/// The step is steered towards this [noise ratio](Probes::noise_ratio). At 1, steps stop contracting.
const NOISE_TARGET: f64 = 0.6;

/// An epoch with fewer probes than this moves the step only part of the way.
const TRUSTED_PROBES: f64 = 64.0;

/// An epoch has at least this many steps, or its average would smooth out nothing.
const MIN_EPOCH: usize = 8;

/// Past this ratio the step is halved at once, without waiting for the epoch's end.
const UNSTABLE_NOISE: f64 = 2.0;

/// One epoch stops short of the minimiser, which holds it near its start as a proximal term would.
/// So only this share of the κ that it advised is added to the subproblem.
const EXPLICIT_SHARE: f64 = 0.05;

/// SVRG: stochastic steps whose noise is cancelled by a full gradient.
///
/// One iteration is an epoch of n steps (at least 8) w ← w − η(∇fᵢ(w) − ∇fᵢ(w̃) + ∇f(w̃) + λw), and then a full
/// pass at the average of the epoch's second half, which becomes the next anchor w̃ and gives the
/// objective. So it costs two passes, and converges linearly on a smooth, strongly convex problem.
///
/// By default a run from zero begins with one pass of SGD, each row of a linear model gets a step
/// of its own, and η follows the curvature that the steps meet. If the objective blows up, the run
/// goes back to its best weights with a quarter of the step.
///
/// # Requirements on the optimization problem
///
/// It implements [`FiniteSum`] and is smooth. It may have bounds.
///
/// # Reference
///
/// Johnson and Zhang, *Accelerating Stochastic Gradient Descent using Predictive Variance
/// Reduction*, NeurIPS 2013.
#[derive(Clone, Debug)]
pub struct Svrg {
    pub(crate) seed: u64,
    pub(crate) fixed_step: Option<f64>,
    pub(crate) has_row_steps: bool,
    /// The step that the last subproblem of prox-linear ended with.
    pub(crate) carried_step: Option<f64>,
    pub(crate) is_plain: bool,
    pub(crate) gradient_memory: usize,
    pub(crate) lambda: f64,
    pub(crate) step: f64,
    pub(crate) noise_target: f64,
    pub(crate) stepper: Stepper,
    pub(crate) anchor: Array1<f64>,
    /// Whether no epoch has used the anchor yet.
    pub(crate) is_anchor_fresh: bool,
    /// At the anchor. During an epoch its gradient is the drift, with κz taken off.
    pub(crate) tangent: Tangent,
    pub(crate) outer: OuterLoop,
}

impl Default for Svrg {
    fn default() -> Self {
        Self {
            seed: 0,
            fixed_step: None,
            has_row_steps: true,
            carried_step: None,
            is_plain: false,
            gradient_memory: DEFAULT_GRADIENT_MEMORY,
            lambda: 0.0,
            step: 0.0,
            noise_target: 0.0,
            stepper: Stepper::default(),
            anchor: Array1::default(0),
            is_anchor_fresh: false,
            tangent: Tangent::default(),
            outer: OuterLoop::default(),
        }
    }
}

/// Two sums over sampled steps δ. A step moves the squared distance to the anchor by
/// noise − 2·contraction, so their ratio says how near the step is to instability.
#[derive(Default)]
struct Probes {
    /// η‖δ‖²
    noise: f64,
    /// ⟨δ, w − w̃⟩
    contraction: f64,
    count: usize,
}

impl Probes {
    /// ηL/2 on a quadratic of curvature L.
    fn noise_ratio(&self) -> f64 {
        if self.noise > 0.0 { self.noise / (2.0 * self.contraction).max(0.0) } else { 0.0 }
    }
}

impl Svrg {
    /// SVRG with an automatic step and seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// SVRG as published: one step for all weights, no SGD pass first, the anchor at the start of
    /// each epoch, and the average of the whole epoch.
    pub fn plain() -> Self {
        Self { is_plain: true, has_row_steps: false, ..Self::default() }
    }

    /// Takes one step size for all weights. By default each row of a linear model gets its own, by
    /// the size and frequency of its feature.
    #[must_use]
    pub fn without_row_steps(self) -> Self {
        Self { has_row_steps: false, ..self }
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Uses this step, which is positive, for all weights and all epochs, with no SGD pass first.
    /// It shrinks only if the run diverges.
    pub fn with_step(self, step: f64) -> Result<Self> {
        Ok(Self {
            fixed_step: Some(check::positive("the step", step)?),
            has_row_steps: false,
            ..self
        })
    }

    /// Keeps the examples' gradients at the anchor only if they fit in `bytes` (default 2 GiB).
    /// Otherwise each step recomputes one, and an iteration costs three passes.
    #[must_use]
    pub fn with_gradient_memory(self, bytes: usize) -> Self {
        Self { gradient_memory: bytes, ..self }
    }

    fn set_steps(&mut self, convexity: f64, examples: usize) {
        let limit =
            if self.fixed_step.is_some() { f64::INFINITY } else { step_limit(convexity, examples) };
        self.stepper.iterate.set_steps(|factor| (self.step * factor).min(limit));
    }

    /// At zero the full gradient is so large that it would wreck the first epochs.
    fn sgd_pass(
        &mut self,
        terms: &Terms,
        lambda: f64,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        self.stepper.restart(weights);
        self.set_steps(lambda, terms.len);
        for (position, index) in self.stepper.order.shuffled().into_iter().enumerate() {
            self.stepper.sgd_step(terms, index, lambda, budget)?;
            if self.stepper.runaway.has_happened {
                self.step /= 4.0;
                return Ok(());
            }
            if position >= terms.len / 2 {
                self.stepper.iterate.include(1.0);
            }
        }
        self.stepper.iterate.write_average(None, terms.bounds, weights);
        Ok(())
    }

    /// Rows with small steps lag behind and need more momentum. So κ is advised for a step this
    /// much below the typical one: halfway, in logarithm, to the smallest.
    fn lag(&self) -> f64 {
        let iterate = &self.stepper.iterate;
        (iterate.smallest_factor() / iterate.typical_factor()).sqrt().clamp(0.01, 1.0)
    }

    fn passes_in_epoch(&self) -> usize {
        MIN_EPOCH.div_ceil(self.stepper.order.len().max(1))
    }

    fn epoch_steps(&self) -> usize {
        self.passes_in_epoch() * self.stepper.order.len()
    }

    fn shift_drift(&mut self, factor: f64, center: &[f64]) {
        if factor != 0.0 {
            let drift = sweep::slice_mut(&mut self.tangent.gradient);
            sweep::update(drift, center, |drift, center| drift + factor * center);
        }
    }

    fn epoch(&mut self, terms: &Terms, convexity: f64, budget: &mut Budget) -> Result<Probes> {
        let probe_interval = (terms.len / 512).clamp(1, 8);
        let (mut probes, mut other_scores, mut anchor_gradient) =
            (Probes::default(), Vec::new(), Vec::new());
        let (steps, passes) = (self.epoch_steps(), self.passes_in_epoch());
        self.set_steps(convexity, steps);
        let order: Vec<usize> = (0..passes).flat_map(|_| self.stepper.order.shuffled()).collect();
        for (position, index) in order.into_iter().enumerate() {
            let (stepper, drift) = (&mut self.stepper, Some(sweep::slice(&self.tangent.gradient)));
            let design = terms.design(index)?;
            stepper.visit(terms, index, &design, drift, budget)?;
            if stepper.runaway.has_happened {
                break;
            }

            let is_probe = self.fixed_step.is_none() && position % probe_interval == 0;
            if is_probe || self.tangent.memory.gradients().is_none() {
                design.add_scores(
                    sweep::slice(&self.anchor),
                    None,
                    scratch::zeroed(&mut other_scores, design.num_parts()),
                );
            }
            if let Some(kept) = self.tangent.memory.gradients() {
                check::length("kept gradients", terms.len, kept.len().min(terms.len))?;
                kept[index].subtract_from(terms, &mut stepper.gradient)?;
            } else {
                budget.spend((terms.len as f64).recip());
                terms.loss(index, &other_scores, &mut anchor_gradient)?;
                stepper
                    .gradient
                    .iter_mut()
                    .zip(&anchor_gradient)
                    .for_each(|(entry, anchor)| *entry -= anchor);
            }
            stepper.iterate.descend(&design, &stepper.gradient);
            if is_probe {
                probes.contraction += stepper.gain_over(&other_scores);
                stepper.iterate.add_scores(
                    &design,
                    drift,
                    scratch::zeroed(&mut other_scores, design.num_parts()),
                );
                probes.noise += stepper.gain_over(&other_scores);
                probes.count += 1;
            }
            stepper.iterate.shrink(convexity, drift, terms.bounds);
            if self.is_plain || position >= steps / 2 {
                stepper.iterate.include(1.0);
            }
            if is_probe && probes.count >= 8 && probes.noise_ratio() > UNSTABLE_NOISE {
                self.step /= 2.0;
                self.set_steps(convexity, steps);
                probes = Probes::default();
            }
        }
        Ok(probes)
    }
}

impl<P: FiniteSum> InnerSolver<P> for Svrg {
    fn num_weights(&self, problem: &P) -> Option<usize> {
        Some(problem.num_weights())
    }

    fn lambda(&self, problem: &P) -> f64 {
        problem.lambda()
    }

    fn bounds<'a>(&self, problem: &'a P) -> &'a Bounds {
        problem.bounds()
    }

    fn warm_up(&mut self, problem: &P, weights: &mut [f64], budget: &mut Budget) -> Result<()> {
        let terms = Terms::of(problem)?;
        check::length("weights", problem.num_weights(), weights.len())?;
        self.stepper = Stepper::new(&terms, self.seed, self.has_row_steps)?;
        self.tangent = Tangent::keeping_gradients(self.gradient_memory);
        (self.lambda, self.noise_target) = (problem.lambda(), NOISE_TARGET);
        if let Some(step) = self.fixed_step.or(self.carried_step) {
            self.step = step;
            return Ok(());
        }
        let mut origin = weights.iter().enumerate().filter(|&(_, &weight)| weight != 0.0);
        let limits = terms.bounds.limits();
        let is_clipped_zero = |(index, &weight): (usize, &f64)| {
            limits
                .binary_search_by_key(&index, |limit| limit.index)
                .is_ok_and(|found| limits[found].clip(0.0) == weight)
        };
        let is_cold = !self.is_plain && origin.all(is_clipped_zero) && budget.affords(1.0);
        // Set aside first, so that a small budget goes to learning and not to the search.
        let reserved = f64::from(is_cold);
        budget.spend(reserved);
        self.step = first_step::find(&mut self.stepper, &terms, weights, budget)?;
        budget.spend(-reserved);
        if is_cold {
            self.sgd_pass(&terms, problem.lambda(), weights, budget)?;
            self.step /= 2.0;
        }
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        sweep::copy(&mut self.anchor, weights);
        self.is_anchor_fresh = true;
        self.tangent.evaluate(problem, weights)
    }

    fn solve(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<Option<f64>> {
        let (problem, center) = (subproblem.problem(), subproblem.center());
        let terms = Terms::of(problem)?;
        self.stepper.check_fit(&terms)?;
        for len in [weights.len(), center.len(), self.anchor.len(), self.tangent.gradient.len()] {
            check::length("weights", terms.shape.num_weights(), len)?;
        }
        if self.is_plain && !(self.is_anchor_fresh && sweep::slice(&self.anchor) == weights) {
            budget.spend(1.0);
            self.evaluate(problem, weights)?;
        }
        self.is_anchor_fresh = false;
        let kappa = subproblem.kappa()
            * if subproblem.is_flexible() { EXPLICIT_SHARE * self.lag() } else { 1.0 };
        let convexity = problem.lambda() + kappa;
        self.shift_drift(-kappa, center);
        self.stepper.restart(weights);
        let probes = self.epoch(&terms, convexity, budget)?;
        if self.stepper.runaway.has_happened {
            self.step /= 4.0;
        } else {
            let drift = Some(sweep::slice(&self.tangent.gradient));
            self.stepper.iterate.write_average(drift, terms.bounds, weights);
        }
        // Otherwise an evaluation replaces the tangent before anyone reads it.
        if self.is_plain {
            self.shift_drift(kappa, center);
        }
        // Once every row is at its limit, a larger step would change nothing.
        let is_limited = self.step * self.stepper.iterate.smallest_factor()
            > step_limit(convexity, self.epoch_steps());
        if probes.count > 0 && (!is_limited || probes.noise_ratio() > self.noise_target) {
            let ratio = probes.noise_ratio();
            // A few probes say little, but a sign of instability is heeded sooner.
            let trust = (probes.count as f64 / TRUSTED_PROBES)
                .clamp(if ratio > 1.0 { 0.5 } else { 0.0 }, 1.0);
            self.step *= (self.noise_target / ratio).sqrt().clamp(0.25, 2.0).powf(trust);
        }
        Ok(None)
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.tangent.minorant().filter(|_| self.is_anchor_fresh || self.is_plain)
    }

    fn advice(&self) -> Advice {
        let step = self.step * self.stepper.iterate.typical_factor() * self.lag();
        let reach = 2.0 / (step * self.epoch_steps() as f64);
        let recomputes = self.tangent.memory.gradients().is_none();
        Advice {
            min_passes: self.passes_in_epoch() as f64 * (1.0 + f64::from(recomputes))
                + f64::from(self.is_plain),
            needs_evaluation: !self.is_plain,
            kappa: Some((reach - self.lambda).max(0.0)),
        }
    }

    fn back_off(&mut self) -> bool {
        self.step /= 4.0;
        self.noise_target = (0.75 * self.noise_target).max(NOISE_TARGET / 4.0);
        true
    }
}

impl<P: FiniteSum> Solver<P, TrainState> for Svrg {
    run_alone!("SVRG", |solver| [("step", solver.step)]);
}

impl Subsolver for Svrg {
    fn carry_over(&mut self, _: &NextSubproblem) {
        let Self { seed, fixed_step, has_row_steps, is_plain, gradient_memory, step, .. } = *self;
        let (seed, carried_step) = (seed.wrapping_add(1), step.is_normal().then_some(step));
        *self = Self {
            seed,
            fixed_step,
            carried_step,
            has_row_steps,
            is_plain,
            gradient_memory,
            ..Self::default()
        };
    }
}
