//! SVRG's epochs, each of which moves towards the minimiser of a subproblem.

use ndarray::Array1;

use super::sampling::Sampling;
use crate::problem::{Bounds, ExampleLosses, FiniteSum, Proximal, Shards};
use crate::solver::control::kappa;
use crate::solver::control::metric::Metric;
use crate::solver::control::row_sizes::MEASURED_EXAMPLES;
use crate::solver::control::step::{Observation, StepControl, StepRule};
use crate::solver::primal::lazy::Domain;
use crate::solver::primal::stepper::Stepper;
use crate::solver::run::evaluation::Tangent;
use crate::solver::{Advice, Budget, Evaluation, InnerSolver, Minorant};
use crate::weights::sweep;
use crate::{Result, check};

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
    pub sampling: Sampling,
    pub anchor: Array1<f64>,
    /// Whether no epoch has used the anchor yet.
    pub is_anchor_fresh: bool,
    /// At the anchor. During an epoch its gradient is the drift, with κz taken off.
    pub tangent: Tangent,
    /// On a cluster, the mean number of a rank's examples. Each takes that many steps from the same
    /// start, and the epoch's result is the mean of theirs.
    pub shared_len: Option<usize>,
    /// For the steps of a batch.
    pub shards: Shards,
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
        let row_step = self.control.row_steps(self.lambda, losses.len);
        let visits = budget.visits(losses.len);
        for (position, index) in self.stepper.order.shuffled().into_iter().take(visits).enumerate()
        {
            let decayed = StepRule::Decaying.at(position as f64, losses.len, self.lambda);
            self.stepper.iterate.set_steps(|factor| decayed(row_step(factor)));
            self.stepper.sgd_step(losses, index, self.lambda, budget)?;
            if self.stepper.runaway.has_happened {
                self.control.observe(Observation::RanAway);
                return Ok(());
            }
            self.stepper.iterate.include(losses.storage(), position as f64 + 1.0);
        }
        if visits > 0 {
            self.stepper.iterate.write_average(None, Domain::of(losses), weights);
        }
        Ok(())
    }

    /// Lets the rows' factors follow the gradients at the anchor.
    fn adapt(&mut self, losses: &ExampleLosses) -> Result<()> {
        let (sizes, kept) =
            (self.stepper.metric.begin_round(losses), self.tangent.memory.gradients());
        let (Some(mut sizes), Some(kept)) = (sizes, kept) else { return Ok(()) };
        check::length("kept gradients", losses.len, kept.len().min(losses.len))?;
        for index in self.stepper.order.shuffled().into_iter().take(MEASURED_EXAMPLES) {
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

    fn shift_drift(&mut self, factor: f64, center: &[f64]) {
        if factor != 0.0 {
            let drift = sweep::slice_mut(&mut self.tangent.gradient);
            sweep::update(drift, center, |drift, center| drift + factor * center);
        }
    }
}

/// Takes the mean of the ranks' weights. Only rounding can take that out of the bounds.
fn merge(losses: &ExampleLosses, weights: &mut [f64]) -> Result<()> {
    losses.team.mean(weights).map(|()| losses.bounds.clip(weights))
}

impl<P: FiniteSum> InnerSolver<P> for Epochs {
    fn num_weights(&self, problem: &P) -> Option<usize> {
        Some(problem.num_weights())
    }

    fn finite_sum<'a>(&self, problem: &'a P) -> Option<&'a dyn FiniteSum> {
        Some(problem)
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
        let mut metric = if self.settings.has_row_steps {
            Metric::rotating(&losses)?
        } else {
            Metric::default()
        };
        let losses = metric.basis.losses(problem)?;
        self.stepper = Stepper::new(&losses, self.settings.seed, metric);
        self.sampling = Sampling::default();
        self.shared_len = losses.team.0.map(|_| losses.total_len() / losses.team.ranks());
        self.tangent = Tangent::keeping_gradients(self.settings.gradient_memory);
        self.lambda = problem.lambda();
        let known_step = self.control.fixed().or(self.settings.carried_step);
        let is_cold =
            known_step.is_none() && !self.settings.is_plain && losses.bounds.is_origin(weights);
        self.stepper.metric.basis.turn(weights, &losses);
        let mut search =
            |budget: &mut _| self.stepper.first_step(&losses, weights, known_step, budget);
        self.control.start_at(if is_cold { budget.before_a_pass(search) } else { search(budget) }?);
        if is_cold {
            self.sgd_pass(&losses, weights, budget)?;
            self.control.observe(Observation::WarmedUp);
            merge(&losses, weights)?;
        }
        self.control.pool(losses.team)?;
        budget.pool(losses.team)?;
        self.stepper.metric.basis.turn_back(weights, &losses);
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
        let losses = self.stepper.metric.basis.losses(problem)?;
        self.stepper.check_fit(&losses)?;
        for len in [weights.len(), center.len(), self.anchor.len(), self.tangent.gradient.len()] {
            check::length("weights", losses.storage().num_weights(), len)?;
        }
        if self.settings.is_plain
            && !(self.is_anchor_fresh && sweep::slice(&self.anchor) == weights)
        {
            budget.spend_evaluation();
            self.evaluate(problem, weights)?;
        }
        self.is_anchor_fresh = false;
        self.adapt(&losses)?;
        // An epoch stops short of the minimiser, which holds it near its start as the advised κ would.
        let kappa = if subproblem.is_flexible() { 0.0 } else { subproblem.kappa() };
        let smallest_factor = self.stepper.iterate.rows.smallest_factor();
        let convexity = problem.lambda() + kappa;
        self.shift_drift(-kappa, center);
        let (anchor, drift) =
            (sweep::slice_mut(&mut self.anchor), sweep::slice_mut(&mut self.tangent.gradient));
        for vector in [anchor, drift, weights] {
            self.stepper.metric.basis.turn(vector, &losses);
        }
        self.stepper.restart(weights);
        let probes = self.epoch(&losses, convexity, budget)?.pool(losses.team)?;
        self.control.pool(losses.team)?;
        budget.pool(losses.team)?;
        if losses.team.any(self.stepper.runaway.has_happened)? {
            self.control.observe(Observation::RanAway);
        } else {
            let drift = Some(sweep::slice(&self.tangent.gradient));
            self.stepper.iterate.write_average(drift, Domain::of(&losses), weights);
            merge(&losses, weights)?;
        }
        self.stepper.metric.basis.turn_back(weights, &losses);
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
            has_tangents: !self.settings.is_plain,
            ..Advice::default()
        }
    }

    fn back_off(&mut self) -> bool {
        self.control.observe(Observation::Trouble);
        true
    }
}
