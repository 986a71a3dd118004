//! Block-coordinate Frank-Wolfe.

use argmin::core::{Problem, Solver, TerminationStatus};
use ndarray::{Array1, aview1};

use super::ascent::Ascent;
use super::visit::search_of;
use crate::problem::{DualBlocks, ExampleLosses, MaxOnly};
use crate::solver::control::batch_size;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::budget::PASS_AND_EVALUATION;
use crate::solver::run::certificate::Certificate;
use crate::solver::run::pacing::Pacing;
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{Budget, Evaluation, Minorant, NextSubproblem, Subsolver, TrainState};
use crate::weights::penalty::Penalty;
use crate::weights::{kernels, sweep};
use crate::{Result, check};

/// The paper weighs the t-th iterate by t. Forgetting faster converges a little sooner.
const AVERAGING_POWER: i32 = 4;

/// A step has only its newest plane to go by, so it suffers sooner from a stale one than the working set's.
const MAX_BATCH: usize = 4;

/// Block-coordinate Frank-Wolfe on the dual of the hinge objective, with weighted averaging.
///
/// One iteration is one pass in random order. Each step moves one example's dual variables towards
/// the best output, by exact line search, so there is no step size. Only the example's expected
/// parts are stored. The weights reported are the average of all iterates with the t-th weighted
/// by t⁴, evaluated at growing intervals and at the end.
///
/// The dual variables start at the truth. Starting weights other than zero are only the first
/// candidate for the best. A run from zero makes its first pass before it evaluates anything.
///
/// # Requirements on the optimization problem
///
/// It implements [`DualBlocks`], as a [`Risk`](crate::problem::Risk) under the hinge does with any
/// oracle. It is convex, and λ is positive.
///
/// # Reference
///
/// Lacoste-Julien, Jaggi, Schmidt and Pletscher, *Block-Coordinate Frank-Wolfe Optimization for
/// Structural SVMs*, ICML 2013.
#[derive(Clone, Debug, Default)]
pub struct Bcfw {
    pub(crate) seed: u64,
    pub(crate) ascent: Ascent,
    /// −ḡ/λ. It is projected only during a pass.
    pub(crate) iterate: Vec<f64>,
    /// The weighted sum of the iterates is this + `total_weight` · `iterate`.
    pub(crate) settled_sum: Array1<f64>,
    pub(crate) total_weight: f64,
    pub(crate) offset_sum: f64,
    pub(crate) steps_taken: u64,
    pub(crate) certificate: Certificate,
    pub(crate) pacing: Pacing,
    pub(crate) spare: Array1<f64>,
}

impl Bcfw {
    /// BCFW with seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Visits this many examples, and returns a guess of the objective.
    fn pass(
        &mut self,
        problem: &impl DualBlocks<MaxOnly>,
        visits: usize,
        budget: &mut Budget,
    ) -> Result<f64> {
        let (losses, ascent) = (ExampleLosses::of(problem)?, &mut self.ascent);
        let (weights, share) = (&mut self.iterate, (losses.len as f64).recip());
        let (mut offset, mut loss) = (ascent.mean_offset(), 0.0);
        ascent.project(&losses, weights);
        let order = &ascent.order.shuffled()[..visits];
        let (search, size) = (
            search_of(problem, 1),
            budget.batch.unwrap_or(batch_size::for_examples(losses.len).min(MAX_BATCH)),
        );
        ascent.pass(
            (&losses, &*search),
            (order, size),
            weights,
            &mut |ascent, (index, visit), _| {
                let design = losses.design(index)?;
                budget.spend(share);
                // Earlier iterates must not change with this one.
                ascent.step.scale(&design, -self.total_weight);
                ascent.add_step(&design, sweep::slice_mut(&mut self.settled_sum));
                ascent.mixtures[index].collapse();
                offset += share * ascent.step.offset;
                loss += share * visit.loss;
                self.steps_taken += 1;
                let weight = (self.steps_taken as f64).powi(AVERAGING_POWER);
                self.total_weight += weight;
                self.offset_sum += weight * offset;
                Ok(())
            },
        )?;
        let guess = loss + Penalty::of(problem).at(weights);
        ascent.release(&losses, weights);
        Ok(guess)
    }

    /// Raises the bound by the dual point that has these free weights.
    fn certify(
        certificate: &mut Certificate,
        problem: &impl DualBlocks<MaxOnly>,
        (offset, weights): (f64, &[f64]),
        state: &mut TrainState,
    ) -> Result<()> {
        let slope = &aview1(weights) * -problem.lambda();
        let plane = Minorant::new(offset, sweep::slice(&slope));
        certificate.add(Some(plane), Penalty::of(problem), state)
    }

    fn evaluate(
        &mut self,
        problem: &impl DualBlocks<MaxOnly>,
        weights: Array1<f64>,
        state: &mut TrainState,
    ) -> Result<()> {
        state.count_evaluation(false);
        let objective = Evaluation::of(problem, sweep::slice(&weights))?.objective;
        self.spare = state.advance(weights, objective)?;
        Ok(())
    }

    fn evaluate_average(
        &mut self,
        problem: &impl DualBlocks<MaxOnly>,
        state: &mut TrainState,
    ) -> Result<()> {
        let (mut average, share) = (std::mem::take(&mut self.spare), self.total_weight.recip());
        sweep::copy(&mut average, &self.iterate);
        average.scaled_add(share, &self.settled_sum);
        Self::certify(
            &mut self.certificate,
            problem,
            (share * self.offset_sum, sweep::slice(&average)),
            state,
        )?;
        self.ascent.write_projection(&ExampleLosses::of(problem)?, sweep::slice_mut(&mut average));
        self.evaluate(problem, average, state)?;
        self.pacing.observe(state);
        Ok(())
    }

    fn begin(&mut self, problem: &impl DualBlocks<MaxOnly>, state: &mut TrainState) -> Result<()> {
        let lambda = check::positive("lambda, for BCFW,", problem.lambda())?;
        let mut ascent =
            Ascent::new(problem, RowSteps::uniform(&ExampleLosses::of(problem)?), self.seed)?;
        let start = state.begin_on(problem)?;
        ascent.set_convexities(std::iter::repeat_n(lambda, ascent.rows.factors.len()));
        let (iterate, settled_sum) = (kernels::zeros(start.len()), sweep::zeros(start.len()));
        *self = Self { seed: self.seed, ascent, iterate, settled_sum, ..Self::default() };
        Self::certify(&mut self.certificate, problem, (0.0, &self.iterate), state)?;
        if state.learns_first(problem.bounds(), &start) {
            state.spend(1.0, |budget| {
                self.pass(problem, budget.visits(problem.num_examples()), budget)
            })?;
        }
        match self.steps_taken {
            0 => self.evaluate(problem, start, state),
            _ => self.evaluate_average(problem, state),
        }
    }

    /// Returns whether the newest weights still lack their evaluation.
    fn iterate(
        &mut self,
        problem: &impl DualBlocks<MaxOnly>,
        state: &mut TrainState,
    ) -> Result<bool> {
        state.check_fit(problem.num_weights())?;
        self.ascent.check_fit(&ExampleLosses::of(problem)?)?;
        for len in [self.iterate.len(), self.settled_sum.len()] {
            check::length("weights in the run", problem.num_weights(), len)?;
        }
        self.ascent
            .set_convexities(std::iter::repeat_n(problem.lambda(), self.ascent.rows.factors.len()));
        let is_due = state.begin_closing() || {
            let guess =
                state.spend(0.0, |budget| self.pass(problem, problem.num_examples(), budget))?;
            let latest = (self.ascent.mean_offset(), &self.iterate[..]);
            Self::certify(&mut self.certificate, problem, latest, state)?;
            self.pacing.is_due(Some(guess), state)
        };
        if is_due {
            self.evaluate_average(problem, state)?;
        }
        Ok(!is_due)
    }
}

impl<P: DualBlocks<MaxOnly>> Solver<P, TrainState> for Bcfw {
    fn name(&self) -> &str {
        "BCFW"
    }

    fn init(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        self.begin(unwrap_problem(problem)?, &mut state)?;
        state.plan(PASS_AND_EVALUATION, false);
        Ok(state.report_on(problem, &[]))
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let is_pending = self.iterate(unwrap_problem(problem)?, &mut state)?;
        state.plan(PASS_AND_EVALUATION, is_pending);
        Ok(state.report_on(problem, &[]))
    }

    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        state.status()
    }
}

impl Subsolver for Bcfw {
    fn carry_over(&mut self, _: &NextSubproblem) {
        *self = Self::new().with_seed(self.seed.wrapping_add(1));
    }
}
