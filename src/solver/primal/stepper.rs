//! What SGD and SVRG share: the iterate, the order of the examples, and one oracle call.

use super::lazy::LazyIterate;
use crate::problem::ExampleLosses;
use crate::solver::Budget;
use crate::solver::control::first_step::{self, TRIAL_EXAMPLES, Trial};
use crate::solver::control::monitor::Runaway;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::order::Order;
use crate::weights::kernels::add_scaled;
use crate::{Design, Error, Result, check, scratch};

#[derive(Clone, Debug, Default)]
pub(crate) struct Stepper {
    pub iterate: LazyIterate,
    pub order: Order,
    pub runaway: Runaway,
    pub scores: Vec<f64>,
    pub gradient: Vec<f64>,
}

impl Stepper {
    pub fn new(losses: &ExampleLosses, seed: u64, per_row: bool) -> Result<Self> {
        let rows =
            if per_row { RowSteps::from_features(losses)? } else { RowSteps::uniform(losses) };
        Ok(Self {
            iterate: LazyIterate::new(rows, losses.shape.width),
            order: Order::new(losses.len, seed),
            ..Self::default()
        })
    }

    /// Fails if it was made for another problem.
    pub fn check_fit(&self, losses: &ExampleLosses) -> Result<()> {
        check::length("examples in the run", losses.len, self.order.len())?;
        check::length("weights in a row", losses.shape.width, self.iterate.width)?;
        self.iterate.rows.check_fit(losses.shape)
    }

    pub fn restart(&mut self, start: &[f64]) {
        self.iterate.restart(start);
        self.runaway.has_happened = false;
    }

    /// One oracle call at the current iterate. It fills `scores` and `gradient`, and returns the loss.
    pub fn visit(
        &mut self,
        losses: &ExampleLosses,
        index: usize,
        design: &Design,
        drift: Option<&[f64]>,
        budget: &mut Budget,
    ) -> Result<f64> {
        let scores = scratch::zeroed(&mut self.scores, design.num_parts());
        self.iterate.add_scores(design, drift, scores);
        budget.spend((losses.len as f64).recip());
        let loss = losses.loss(index, &self.scores, &mut self.gradient)?.value;
        self.runaway.observe(loss);
        Ok(loss)
    }

    /// One step of SGD. Returns the example's loss before it.
    pub fn sgd_step(
        &mut self,
        losses: &ExampleLosses,
        index: usize,
        lambda: f64,
        budget: &mut Budget,
    ) -> Result<f64> {
        let design = losses.design(index)?;
        let loss = self.visit(losses, index, &design, None, budget)?;
        self.iterate.descend(&design, &self.gradient);
        self.iterate.shrink(lambda, None, losses.bounds);
        Ok(loss)
    }

    /// Searches for a first step at `start`, on a few examples.
    pub fn first_step(
        &mut self,
        losses: &ExampleLosses,
        start: &[f64],
        budget: &mut Budget,
    ) -> Result<f64> {
        let mut sample = self.order.shuffled();
        sample.truncate(TRIAL_EXAMPLES);
        self.restart(start);
        first_step::find(|step, measures_gain| {
            self.try_step(losses, &sample, step, measures_gain, budget)
        })
    }

    /// Takes and undoes a step on each of a few examples, if the budget allows. Measuring the gain
    /// takes a second oracle call.
    fn try_step(
        &mut self,
        losses: &ExampleLosses,
        sample: &[usize],
        step: f64,
        measures_gain: bool,
        budget: &mut Budget,
    ) -> Result<Option<Trial>> {
        let (examples, call) = (sample.len(), (losses.len as f64).recip());
        if !budget.affords(examples as f64 * call * if measures_gain { 2.0 } else { 1.0 }) {
            return Ok(None);
        }
        let (mut trial, mut moved_scores) = (Trial::default(), Vec::new());
        self.iterate.set_steps(|factor| step * factor);
        for &index in sample {
            let design = losses.design(index)?;
            let before = self.visit(losses, index, &design, None, budget)?;
            let changes = scratch::zeroed(&mut moved_scores, design.num_parts());
            self.iterate.add_step_scores(&design, &self.gradient, losses.bounds, changes);
            trial.loss += before.abs();
            trial.promise -= self.gradient.iter().zip(changes).map(|(g, x)| g * *x).sum::<f64>();
            if measures_gain {
                add_scaled(&mut moved_scores, 1.0, &self.scores);
                budget.spend(call);
                trial.gain += match losses.loss(index, &moved_scores, &mut self.gradient) {
                    Err(error) if matches!(error.root(), Error::NotFinite { .. }) => {
                        f64::NEG_INFINITY
                    }
                    after => before - after?.value,
                };
            }
        }
        Ok(Some(trial))
    }

    /// ⟨gradient, scores − `other`⟩
    pub fn gain_over(&self, other: &[f64]) -> f64 {
        let terms = self.gradient.iter().zip(&self.scores).zip(other);
        terms.map(|((g, score), other)| g * (score - other)).sum()
    }
}
