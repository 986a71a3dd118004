//! SVRG's epochs, each of which moves towards the minimiser of a subproblem.

use super::Svrg;
use super::sampling::Sampling;
use crate::problem::{ExampleLosses, FiniteSum, Proximal};
use crate::solver::control::preconditioner::Preconditioner;
use crate::solver::control::step::{Observation, StepRule};
use crate::solver::primal::lazy::Domain;
use crate::solver::primal::stepper::{StepKind, Stepper};
use crate::solver::run::evaluation::Tangent;
use crate::solver::settings::settings;
use crate::solver::{Advice, Budget, Evaluation, Method, Minorant, Outline};
use crate::weights::sweep;
use crate::{Result, check};

/// An epoch has at least this many steps, or its average would smooth out nothing.
const MIN_EPOCH: usize = 8;

impl Svrg {
    /// A pass of SGD before the first epoch. At zero the full gradient is so large that it would
    /// spoil the first epochs.
    fn sgd_pass(
        &mut self,
        losses: &ExampleLosses,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        self.stepper.restart(weights);
        let descent = StepKind { rule: StepRule::Decaying, averaging: 1, is_truncated: false };
        let (steps, visits) = ((descent, &self.control, &mut 0), budget.visits(losses.len));
        if !self.stepper.pass((losses, self.lambda), steps, (visits, budget), |_, _, _| ())? {
            self.control.observe(Observation::Trouble);
        } else if visits > 0 {
            self.stepper.iterate.write_average(None, Domain::of(losses), weights);
        }
        Ok(())
    }

    /// Lets the rows' factors follow the gradients at the anchor.
    fn adapt(&mut self, losses: &ExampleLosses) -> Result<()> {
        let (sizes, kept) =
            (self.stepper.preconditioner.begin_round(losses), self.tangent.memory.gradients());
        let (Some(mut sizes), Some(kept)) = (sizes, kept) else { return Ok(()) };
        check::length("kept gradients", losses.len, kept.len().min(losses.len))?;
        for index in self.stepper.order.shuffled().into_iter().take(settings().measured_examples) {
            let design = losses.design(index)?;
            kept[index].write(losses, &design, &mut self.stepper.gradient)?;
            sizes.observe(&design, &self.stepper.gradient);
        }
        self.control.observe(Observation::Rescaled(self.stepper.adapt(losses, &mut sizes)?));
        self.sampling.sizes.clear();
        Ok(())
    }

    fn len(&self) -> usize {
        self.shared_len.unwrap_or(self.stepper.order.len())
    }

    pub(super) fn passes_in_epoch(&self) -> usize {
        MIN_EPOCH.div_ceil(self.len().max(1))
    }

    pub(super) fn epoch_steps(&self) -> usize {
        self.passes_in_epoch() * self.len()
    }

    /// Adds each row's `row_kappa` times `center` to the drift.
    fn shift_drift(
        &mut self,
        losses: &ExampleLosses,
        row_kappa: impl Fn(f64) -> f64,
        center: &[f64],
    ) {
        let (rows, drift) =
            (&self.stepper.iterate.rows, sweep::slice_mut(&mut self.tangent.gradient));
        let kappas = Vec::from_iter(rows.factors.iter().map(|&factor| row_kappa(factor)));
        if kappas.iter().any(|&row_kappa| row_kappa != 0.0) {
            let center = self.stepper.preconditioner.basis.rotated(center, losses);
            rows.sweep(losses.storage(), drift, [&center], |drift, [center], group| {
                *drift += kappas[group] * center;
                []
            });
        }
    }
}

/// Takes the mean of the ranks' weights. Only rounding can take that out of the bounds.
fn merge(losses: &ExampleLosses, weights: &mut [f64]) -> Result<()> {
    losses.communicator.mean(weights).map(|()| losses.bounds.clip(weights))
}

impl<P: FiniteSum> Method<P> for Svrg {
    fn outline<'a>(&self, problem: &'a P) -> Outline<'a> {
        Outline::of(problem)
    }

    fn start(&mut self, problem: &P, weights: &mut Vec<f64>, budget: &mut Budget) -> Result<()> {
        let losses = ExampleLosses::of(problem)?;
        check::length("weights", problem.num_weights(), weights.len())?;
        let mut preconditioner = if self.settings.has_row_steps {
            Preconditioner::rotating(&losses)?
        } else {
            Preconditioner::default()
        };
        let losses = preconditioner.basis.losses(problem)?;
        self.stepper = Stepper::new(&losses, self.settings.seed, preconditioner);
        self.sampling = Sampling::default();
        self.shared_len =
            losses.communicator.0.map(|_| losses.total_len() / losses.communicator.ranks());
        self.tangent = Tangent::keeping_gradients(self.settings.gradient_memory);
        self.lambda = problem.lambda();
        let known_step = self.control.fixed().or(self.settings.carried_step);
        let is_cold =
            known_step.is_none() && !self.settings.is_plain && losses.bounds.is_origin(weights);
        self.stepper.preconditioner.basis.rotate(weights, &losses);
        let mut search =
            |budget: &mut _| self.stepper.first_step(&losses, weights, known_step, budget);
        self.control.start_at(if is_cold { budget.before_a_pass(search) } else { search(budget) }?);
        if is_cold {
            if !problem.is_convex() {
                self.stepper.break_ties(&losses, self.control.step(), weights);
            }
            self.sgd_pass(&losses, weights, budget)?;
            self.control.observe(Observation::WarmedUp);
            merge(&losses, weights)?;
        }
        self.control.pool(losses.communicator)?;
        budget.pool(losses.communicator)?;
        self.stepper.preconditioner.basis.rotate_back(weights, &losses);
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        self.stepper.restart(weights);
        self.is_anchor_fresh = true;
        self.tangent.evaluate(problem, weights)
    }

    fn step(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let (problem, center) = (subproblem.problem(), subproblem.center());
        let losses = self.stepper.preconditioner.basis.losses(problem)?;
        self.stepper.check_fit(&losses)?;
        check::saved("SVRG", self.len() <= losses.total_len() && self.sampling.is_sound())?;
        for len in
            [weights.len(), center.len(), self.stepper.iterate.len(), self.tangent.gradient.len()]
        {
            check::length("weights", losses.storage().num_weights(), len)?;
        }
        let has_moved =
            self.settings.is_plain && sweep::slice(&self.stepper.iterate.moving) != weights;
        if has_moved || !self.is_anchor_fresh {
            budget.spend_evaluation();
            self.evaluate(problem, weights)?;
        }
        self.is_anchor_fresh = false;
        self.adapt(&losses)?;
        let (lambda, kappa) = (problem.lambda(), subproblem.kappa());
        let smallest_factor = self.stepper.iterate.rows.smallest_factor();
        // Catalyst's κ = L/n − λ, with each row's own L.
        let of_unit_factor =
            settings().proximal_share / (self.control.step() * self.epoch_steps() as f64);
        let is_by_rows = subproblem.is_flexible && kappa > 0.0;
        let row_kappa = |factor: f64| {
            if is_by_rows { (of_unit_factor / factor - lambda).max(0.0) } else { kappa }
        };
        let convexity = lambda + if subproblem.is_flexible { 0.0 } else { kappa };
        let vectors = [&mut self.stepper.iterate.moving, &mut self.tangent.gradient];
        let [iterate, drift] = vectors.map(sweep::slice_mut);
        // The iterate now starts at the given weights, and `weights` holds the anchor until the
        // epoch ends.
        iterate.swap_with_slice(weights);
        for vector in [iterate, drift, weights] {
            self.stepper.preconditioner.basis.rotate(vector, &losses);
        }
        self.shift_drift(&losses, |factor| -row_kappa(factor), center);
        let probes = self
            .epoch((&losses, weights), (convexity, &|factor| lambda + row_kappa(factor)), budget)?
            .pool(losses.communicator)?;
        self.control.pool(losses.communicator)?;
        budget.pool(losses.communicator)?;
        if losses.communicator.any(self.stepper.runaway.has_happened)? {
            self.control.observe(Observation::Trouble);
        } else {
            let drift = Some(sweep::slice(&self.tangent.gradient));
            self.stepper.iterate.write_average(drift, Domain::of(&losses), weights);
            merge(&losses, weights)?;
        }
        self.stepper.preconditioner.basis.rotate_back(weights, &losses);
        // Restore the tangent. Only plain SVRG reads it before the next evaluation replaces it.
        if self.settings.is_plain {
            self.shift_drift(&losses, row_kappa, center);
        }
        let steps = self.epoch_steps();
        self.control.observe(Observation::Epoch { probes, smallest_factor, convexity, steps });
        Ok(())
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.tangent.minorant().filter(|_| self.is_anchor_fresh || self.settings.is_plain)
    }

    fn advice(&self) -> Advice {
        let rows = &self.stepper.iterate.rows;
        let lag =
            (rows.smallest_factor() / rows.typical_factor).sqrt().clamp(settings().min_lag, 1.0);
        let step = self.control.step() * rows.typical_factor * lag;
        let recomputes = self.tangent.memory.gradients().is_none();
        Advice {
            min_passes: self.passes_in_epoch() as f64 * (1.0 + f64::from(recomputes))
                + f64::from(self.settings.is_plain),
            needs_evaluation: !self.settings.is_plain,
            // An epoch gets near its minimiser at η·steps·(λ + κ) = 2.
            kappa: Some((2.0 / (step * self.epoch_steps() as f64) - self.lambda).max(0.0)),
            has_tangents: !self.settings.is_plain,
            first_value: self.stepper.first_loss,
            ..Advice::default()
        }
    }

    fn back_off(&mut self) -> bool {
        self.control.observe(Observation::Trouble);
        true
    }
}
