//! SVRG's epochs, each of which moves towards the minimiser of a subproblem.

use ndarray::Array1;

use crate::problem::{Bounds, ExampleLosses, FiniteSum, Proximal};
use crate::solver::control::kappa;
use crate::solver::control::step::{Observation, Probes, StepControl};
use crate::solver::primal::stepper::Stepper;
use crate::solver::run::evaluation::Tangent;
use crate::solver::{Advice, Budget, Evaluation, InnerSolver, Minorant};
use crate::weights::kernels::add_scaled;
use crate::weights::sweep;
use crate::{Result, check, scratch};

/// Past this, the anchor's gradients are recomputed at each step instead of kept.
const DEFAULT_GRADIENT_MEMORY: usize = 2 << 30;

/// An epoch has at least this many steps, or its average would smooth out nothing.
const MIN_EPOCH: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub seed: u64,
    pub has_row_steps: bool,
    /// The step that the last subproblem of prox-linear ended with.
    pub carried_step: Option<f64>,
    pub is_plain: bool,
    pub gradient_memory: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let gradient_memory = DEFAULT_GRADIENT_MEMORY;
        Self { seed: 0, has_row_steps: true, carried_step: None, is_plain: false, gradient_memory }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Epochs {
    pub settings: Settings,
    pub control: StepControl,
    pub lambda: f64,
    pub stepper: Stepper,
    pub anchor: Array1<f64>,
    /// Whether no epoch has used the anchor yet.
    pub is_anchor_fresh: bool,
    /// At the anchor. During an epoch its gradient is the drift, with κz taken off.
    pub tangent: Tangent,
}

impl Epochs {
    /// At zero the full gradient is so large that it would wreck the first epochs.
    fn sgd_pass(
        &mut self,
        losses: &ExampleLosses,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        self.stepper.restart(weights);
        self.stepper.iterate.set_steps(self.control.row_steps(self.lambda, losses.len));
        for (position, index) in self.stepper.order.shuffled().into_iter().enumerate() {
            self.stepper.sgd_step(losses, index, self.lambda, budget)?;
            if self.stepper.runaway.has_happened {
                self.control.observe(Observation::RanAway);
                return Ok(());
            }
            if position >= losses.len / 2 {
                self.stepper.iterate.include(1.0);
            }
        }
        self.stepper.iterate.write_average(None, losses.bounds, weights);
        Ok(())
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

    fn epoch(
        &mut self,
        losses: &ExampleLosses,
        convexity: f64,
        budget: &mut Budget,
    ) -> Result<Probes> {
        let (steps, passes) = (self.epoch_steps(), self.passes_in_epoch());
        let Self { settings, control, stepper, anchor, tangent, .. } = self;
        let (drift, kept) = (Some(sweep::slice(&tangent.gradient)), tangent.memory.gradients());
        let (mut probes, probe_interval) = (Probes::default(), control.probe_interval(losses.len));
        let (mut other_scores, mut anchor_gradient) = (Vec::new(), Vec::new());
        stepper.iterate.set_steps(control.row_steps(convexity, steps));
        let order: Vec<usize> = (0..passes).flat_map(|_| stepper.order.shuffled()).collect();
        for (position, index) in order.into_iter().enumerate() {
            let design = losses.design(index)?;
            stepper.visit(losses, index, &design, drift, budget)?;
            if stepper.runaway.has_happened {
                break;
            }

            let is_probe = probe_interval.is_some_and(|interval| position % interval == 0);
            if is_probe || kept.is_none() {
                let anchor_scores = scratch::zeroed(&mut other_scores, design.num_parts());
                design.add_scores(sweep::slice(anchor), None, anchor_scores);
            }
            if let Some(kept) = kept {
                check::index("kept gradient", index, kept.len())?;
                kept[index].subtract_from(losses, &mut stepper.gradient)?;
            } else {
                budget.spend((losses.len as f64).recip());
                losses.loss(index, &other_scores, &mut anchor_gradient)?;
                add_scaled(&mut stepper.gradient, -1.0, &anchor_gradient);
            }
            stepper.iterate.descend(&design, &stepper.gradient);
            let probe = is_probe.then(|| {
                let contraction = stepper.gain_over(&other_scores);
                let moved_scores = scratch::zeroed(&mut other_scores, design.num_parts());
                stepper.iterate.add_scores(&design, drift, moved_scores);
                (stepper.gain_over(&other_scores), contraction)
            });
            stepper.iterate.shrink(convexity, drift, losses.bounds);
            if settings.is_plain || position >= steps / 2 {
                stepper.iterate.include(1.0);
            }
            if let Some((noise, contraction)) = probe
                && control.probe(&mut probes, noise, contraction)
            {
                stepper.iterate.set_steps(control.row_steps(convexity, steps));
            }
        }
        Ok(probes)
    }
}

/// Whether `weights` are the nearest to zero that `bounds` allow.
fn is_origin(weights: &[f64], bounds: &Bounds) -> bool {
    let limits = bounds.limits();
    let is_clipped_zero = |(index, &weight): (usize, &f64)| {
        let place = limits.binary_search_by_key(&index, |limit| limit.index);
        place.is_ok_and(|place| limits[place].clip(0.0) == weight)
    };
    weights.iter().enumerate().filter(|&(_, &weight)| weight != 0.0).all(is_clipped_zero)
}

impl<P: FiniteSum> InnerSolver<P> for Epochs {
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
        let losses = ExampleLosses::of(problem)?;
        check::length("weights", problem.num_weights(), weights.len())?;
        self.stepper = Stepper::new(&losses, self.settings.seed, self.settings.has_row_steps)?;
        self.tangent = Tangent::keeping_gradients(self.settings.gradient_memory);
        self.lambda = problem.lambda();
        if let Some(step) = self.control.fixed().or(self.settings.carried_step) {
            self.control.start_at(step);
            return Ok(());
        }
        let is_cold =
            !self.settings.is_plain && is_origin(weights, losses.bounds) && budget.affords(1.0);
        // The pass is set aside first, so that a small budget goes to learning and not to the search.
        let search = |budget: &mut _| self.stepper.first_step(&losses, weights, budget);
        self.control.start_at(budget.reserving(f64::from(is_cold), search)?);
        if is_cold {
            self.sgd_pass(&losses, weights, budget)?;
            self.control.observe(Observation::WarmedUp);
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
        let losses = ExampleLosses::of(problem)?;
        self.stepper.check_fit(&losses)?;
        for len in [weights.len(), center.len(), self.anchor.len(), self.tangent.gradient.len()] {
            check::length("weights", losses.shape.num_weights(), len)?;
        }
        if self.settings.is_plain
            && !(self.is_anchor_fresh && sweep::slice(&self.anchor) == weights)
        {
            budget.spend(1.0);
            self.evaluate(problem, weights)?;
        }
        self.is_anchor_fresh = false;
        let rows = &self.stepper.iterate.rows;
        let share = if subproblem.is_flexible() { kappa::explicit_share(rows) } else { 1.0 };
        let (kappa, smallest_factor) = (subproblem.kappa() * share, rows.smallest_factor());
        let convexity = problem.lambda() + kappa;
        self.shift_drift(-kappa, center);
        self.stepper.restart(weights);
        let probes = self.epoch(&losses, convexity, budget)?;
        if self.stepper.runaway.has_happened {
            self.control.observe(Observation::RanAway);
        } else {
            let drift = Some(sweep::slice(&self.tangent.gradient));
            self.stepper.iterate.write_average(drift, losses.bounds, weights);
        }
        // Otherwise an evaluation replaces the tangent before anyone reads it.
        if self.settings.is_plain {
            self.shift_drift(kappa, center);
        }
        let steps = self.epoch_steps();
        self.control.observe(Observation::Epoch { probes, smallest_factor, convexity, steps });
        Ok(None)
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.tangent.minorant().filter(|_| self.is_anchor_fresh || self.settings.is_plain)
    }

    fn advice(&self) -> Advice {
        let (step, rows) = (self.control.step(), &self.stepper.iterate.rows);
        let recomputes = self.tangent.memory.gradients().is_none();
        Advice {
            min_passes: self.passes_in_epoch() as f64 * (1.0 + f64::from(recomputes))
                + f64::from(self.settings.is_plain),
            needs_evaluation: !self.settings.is_plain,
            kappa: Some(kappa::for_svrg(step, rows, self.epoch_steps(), self.lambda)),
        }
    }

    fn back_off(&mut self) -> bool {
        self.control.observe(Observation::Trouble);
        true
    }
}
