//! What SGD and SVRG share: the iterate, the order of the examples, and one oracle call.

use super::lazy::LazyIterate;
use crate::problem::Terms;
use crate::solver::Budget;
use crate::solver::control::monitor::Runaway;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::order::Order;
use crate::{Design, Result, check, scratch};

/// With a step above this many 1/(ρn), an epoch forgets its start, and only the noise grows.
const MAX_STEP_TIMES_CONVEXITY: f64 = 4.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Stepper {
    pub iterate: LazyIterate,
    pub order: Order,
    pub runaway: Runaway,
    pub scores: Vec<f64>,
    pub gradient: Vec<f64>,
}

/// The largest useful step for a problem of `examples` terms with this strong convexity.
pub(super) fn step_limit(convexity: f64, examples: usize) -> f64 {
    MAX_STEP_TIMES_CONVEXITY / (convexity * examples as f64)
}

impl Stepper {
    pub fn new(terms: &Terms, seed: u64, per_row: bool) -> Result<Self> {
        let rows = if per_row { RowSteps::from_features(terms)? } else { RowSteps::uniform(terms) };
        Ok(Self {
            iterate: LazyIterate::new(rows, terms.shape.width),
            order: Order::new(terms.len, seed),
            ..Self::default()
        })
    }

    /// Fails if it was made for another problem.
    pub fn check_fit(&self, terms: &Terms) -> Result<()> {
        check::length("examples in the run", terms.len, self.order.len())?;
        check::length("weights in a row", terms.shape.width, self.iterate.width)?;
        self.iterate.rows.check_fit(terms.shape)
    }

    pub fn restart(&mut self, start: &[f64]) {
        self.iterate.restart(start);
        self.runaway.has_happened = false;
    }

    /// One oracle call at the current iterate. It fills `scores` and `gradient`, and returns the loss.
    pub fn visit(
        &mut self,
        terms: &Terms,
        index: usize,
        design: &Design,
        drift: Option<&[f64]>,
        budget: &mut Budget,
    ) -> Result<f64> {
        self.iterate.add_scores(
            design,
            drift,
            scratch::zeroed(&mut self.scores, design.num_parts()),
        );
        budget.spend((terms.len as f64).recip());
        let loss = terms.loss(index, &self.scores, &mut self.gradient)?.value;
        self.runaway.observe(loss);
        Ok(loss)
    }

    /// One step of SGD. Returns the example's loss before it.
    pub fn sgd_step(
        &mut self,
        terms: &Terms,
        index: usize,
        lambda: f64,
        budget: &mut Budget,
    ) -> Result<f64> {
        let design = terms.design(index)?;
        let loss = self.visit(terms, index, &design, None, budget)?;
        self.iterate.descend(&design, &self.gradient);
        self.iterate.shrink(lambda, None, terms.bounds);
        Ok(loss)
    }

    /// ⟨gradient, scores − `other`⟩
    pub fn gain_over(&self, other: &[f64]) -> f64 {
        self.gradient
            .iter()
            .zip(&self.scores)
            .zip(other)
            .map(|((g, score), other)| g * (score - other))
            .sum()
    }
}
