//! What SGD and SVRG share: the iterate, the order of the examples, and one oracle call.

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::lazy::{Domain, LazyIterate};
use crate::problem::ExampleLosses;
use crate::solver::Budget;
use crate::solver::control::first_step::{self, StepTrial, TRIAL_EXAMPLES};
use crate::solver::control::monitor::Runaway;
use crate::solver::control::preconditioner::Preconditioner;
use crate::solver::control::row_sizes::RowSizes;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::control::step::{StepControl, StepRule};
use crate::solver::run::order::Order;
use crate::solver::settings::settings;
use crate::weights::bounds::NO_BOUNDS;
use crate::weights::kernels::add_scaled;
use crate::weights::sweep;
use crate::{Design, Error, Result, check, scratch};

/// The kind of steps in a [pass](Stepper::pass).
#[derive(Clone, Copy)]
pub(super) struct StepKind {
    pub rule: StepRule,
    /// The t-th iterate is weighed by this power of t.
    pub averaging: i32,
    pub is_truncated: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stepper {
    pub iterate: LazyIterate,
    pub preconditioner: Preconditioner,
    pub order: Order,
    pub runaway: Runaway,
    /// The mean loss of the examples on which the first step was tried.
    pub first_loss: Option<f64>,
    #[serde(skip)]
    pub scores: Vec<f64>,
    #[serde(skip)]
    pub moved_scores: Vec<f64>,
    #[serde(skip)]
    pub gradient: Vec<f64>,
}

impl Stepper {
    pub fn new(losses: &ExampleLosses, seed: u64, preconditioner: Preconditioner) -> Self {
        Self {
            iterate: LazyIterate::new(RowSteps::uniform(losses), losses.shape.width),
            order: Order::new(losses.len, seed),
            preconditioner,
            ..Self::default()
        }
    }

    /// Sets the rows' factors from `sizes`. Returns the ratio by which that lengthens a step.
    pub fn adapt(&mut self, losses: &ExampleLosses, sizes: &mut RowSizes) -> Result<f64> {
        let rows = self.preconditioner.row_steps(losses, sizes)?;
        let [old, new] =
            [&self.iterate.rows, &rows].map(|rows| sizes.mean_square(|row| rows.factor(row)));
        if rows != self.iterate.rows {
            self.iterate.regroup(rows, Domain::of(losses));
        }
        Ok(Some(new / old).filter(|ratio| ratio.is_normal()).unwrap_or(1.0))
    }

    /// Fails if it was made for another problem.
    pub fn check_fit(&self, losses: &ExampleLosses) -> Result<()> {
        check::length("examples in the run", losses.len, self.order.len())?;
        check::length("weights in a row", losses.shape.width, self.iterate.width)?;
        check::saved("the iterate", self.iterate.is_consistent())?;
        self.iterate.rows.check_fit(losses.shape)
    }

    pub fn restart(&mut self, start: &[f64]) {
        self.iterate.restart(start);
        self.runaway.has_happened = false;
    }

    /// One oracle call at the current iterate. It fills `scores` and `gradient`, and returns the
    /// loss.
    pub fn visit(
        &mut self,
        losses: &ExampleLosses,
        index: usize,
        design: &Design,
        drift: Option<&[f64]>,
        budget: &mut Budget,
    ) -> Result<f64> {
        let scores = scratch::zeroed(&mut self.scores, design.num_parts());
        self.iterate.add_scores(design, drift, losses.l1, scores);
        budget.spend((losses.len as f64).recip());
        let loss = losses.loss(index, &self.scores, &mut self.gradient)?.value;
        self.runaway.observe(loss);
        Ok(loss)
    }

    /// Takes SGD steps on examples in random order, and adds each iterate to the average. `observe`
    /// sees each gradient. Returns false if a loss was about to overflow.
    pub fn pass(
        &mut self,
        (losses, lambda): (&ExampleLosses, f64),
        (descent, control, steps_taken): (StepKind, &StepControl, &mut u64),
        (visits, budget): (usize, &mut Budget),
        mut observe: impl FnMut(usize, &Design, &[f64]),
    ) -> Result<bool> {
        let row_step = control.row_steps(lambda, losses.len);
        for (position, index) in self.order.shuffled().into_iter().take(visits).enumerate() {
            let decayed = descent.rule.at(*steps_taken as f64, losses.len, lambda);
            self.iterate.set_steps(|factor| decayed(row_step(factor)));
            let design = losses.design(index)?;
            let loss = self.visit(losses, index, &design, None, budget)?;
            if descent.is_truncated {
                self.truncated_step(losses, &design, loss, lambda);
            } else {
                self.iterate.descend(&design, &self.gradient);
                self.iterate.shrink(|_| lambda, None, Domain::of(losses));
            }
            if self.runaway.has_happened && descent.rule != StepRule::Pegasos {
                return Ok(false);
            }
            observe(position, &design, &self.gradient);
            *steps_taken += 1;
            self.iterate.include(losses.storage(), (*steps_taken as f64).powi(descent.averaging));
        }
        Ok(true)
    }

    /// One step of stochastic prox-linear: the exact proximal step on max(0, loss + ⟨gradient, ·⟩).
    /// It is a step of SGD, cut short where that model reaches zero.
    fn truncated_step(&mut self, losses: &ExampleLosses, design: &Design, loss: f64, lambda: f64) {
        self.iterate.shrink(|_| lambda, None, Domain { bounds: &NO_BOUNDS, ..Domain::of(losses) });
        if design.nonzero_blocks(&self.gradient).next().is_some() {
            self.iterate.steps.iter_mut().for_each(|step| *step /= 1.0 + *step * lambda);
            let before = loss - self.gain_so_far(design, losses.l1);
            self.iterate.descend(design, &self.gradient);
            let after = loss - self.gain_so_far(design, losses.l1);
            if after < 0.0 {
                let excess = if before > 0.0 { after / (before - after) } else { -1.0 };
                self.iterate.steps.iter_mut().for_each(|step| *step *= excess);
                self.iterate.descend(design, &self.gradient);
            }
        }
        losses.bounds.clip(sweep::slice_mut(&mut self.iterate.moving));
    }

    /// By how much the linear model of the last visit has fallen since.
    fn gain_so_far(&mut self, design: &Design, l1: f64) -> f64 {
        self.iterate.add_scores(
            design,
            None,
            l1,
            scratch::zeroed(&mut self.moved_scores, design.num_parts()),
        );
        self.gain_over(&self.moved_scores)
    }

    /// Looks at a few examples at `start`, and sets the rows' factors if they adapt. Then searches
    /// for a first step, unless one is `known`.
    pub fn first_step(
        &mut self,
        losses: &ExampleLosses,
        start: &[f64],
        known: Option<f64>,
        budget: &mut Budget,
    ) -> Result<f64> {
        self.restart(start);
        let adapts = self.preconditioner.rounds.is_some();
        if let Some(step) = known.filter(|_| !adapts) {
            return Ok(step);
        }
        let (mut sample, mut sizes, mut loss) = (Vec::new(), RowSizes::new(losses.shape), 0.0);
        for index in self.order.shuffled().into_iter().take(TRIAL_EXAMPLES) {
            if !budget.affords((losses.len as f64).recip()) {
                break;
            }
            let design = losses.design(index)?;
            loss += self.visit(losses, index, &design, None, budget)?.abs();
            sizes.observe(&design, &self.gradient);
            sample.push(index);
        }
        if adapts {
            self.adapt(losses, &mut sizes)?;
        }
        let [loss_of_all, tried] = losses.communicator.sums([loss, sample.len() as f64])?;
        self.first_loss = Some(loss_of_all / tried);
        let polyak =
            loss / sample.len() as f64 / sizes.mean_square(|row| self.iterate.rows.factor(row));
        known.map_or_else(
            || first_step::find(polyak, |step| self.try_step(losses, &sample, step, budget)),
            Ok,
        )
    }

    /// Perturbs the weights by a small share of a `step`. If hidden variables are symmetric, zero
    /// is a saddle point that no gradient leaves.
    pub fn break_ties(&mut self, losses: &ExampleLosses, step: f64, weights: &mut [f64]) {
        let size = settings().perturbation * (step * self.first_loss.unwrap_or(0.0)).sqrt();
        if losses.pattern.is_none() && losses.l1 == 0.0 && size.is_finite() {
            for (row, weights) in weights.chunks_mut(losses.shape.width).enumerate() {
                let size = size * self.iterate.rows.factor(row).sqrt();
                weights.iter_mut().for_each(|weight| {
                    *weight += size * self.order.generator.random_range(-1.0..1.0)
                });
            }
            losses.bounds.clip(weights);
        }
    }

    /// Takes and undoes a step on each of a few examples, if the budget allows. Each takes two
    /// oracle calls.
    fn try_step(
        &mut self,
        losses: &ExampleLosses,
        sample: &[usize],
        step: f64,
        budget: &mut Budget,
    ) -> Result<Option<StepTrial>> {
        let (examples, call) = (sample.len(), (losses.len as f64).recip());
        if !budget.affords(2.0 * examples as f64 * call) {
            return Ok(None);
        }
        let (mut trial, mut moved_scores) = (StepTrial::default(), Vec::new());
        self.iterate.set_steps(|factor| step * factor);
        for &index in sample {
            let design = losses.design(index)?;
            let before = self.visit(losses, index, &design, None, budget)?;
            let changes = scratch::zeroed(&mut moved_scores, design.num_parts());
            self.iterate.add_step_scores(&design, &self.gradient, losses.bounds, changes);
            trial.promise -= self.gradient.iter().zip(changes).map(|(g, x)| g * *x).sum::<f64>();
            add_scaled(&mut moved_scores, 1.0, &self.scores);
            budget.spend(call);
            trial.gain += match losses.loss(index, &moved_scores, &mut self.gradient) {
                Err(error) if matches!(error.root(), Error::NotFinite { .. }) => f64::NEG_INFINITY,
                after => before - after?.value,
            };
        }
        Ok(Some(trial))
    }

    /// ⟨gradient, scores − `other`⟩
    pub fn gain_over(&self, other: &[f64]) -> f64 {
        let terms = self.gradient.iter().zip(&self.scores).zip(other);
        terms.map(|((g, score), other)| g * (score - other)).sum()
    }
}
