//! The working-set dual solver.

use std::marker::PhantomData;

use argmin::core::{KV, Problem, Solver, TerminationStatus};
use ndarray::Array1;

use super::ascent::Ascent;
use super::mixture::Mixture;
use crate::problem::{Bounds, DualBlocks, MaxOnly, Proximal, Terms, TopK};
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::proximal::outer_loop::{OuterLoop, Settings};
use crate::solver::run::state::unwrap_problem;
use crate::solver::{
    Advice, Budget, Evaluation, InnerSolver, Minorant, NextSubproblem, Subsolver, TrainState,
};
use crate::weights::sweep;
use crate::{Error, Result, check};

/// More planes a call save a few calls, but make each pass over the known ones dearer.
const DEFAULT_TOP_K: usize = 5;

/// A plane without mass is dropped after this many oracle calls.
const PATIENCE: u32 = 2;

/// Between two oracle passes, the known planes get at most this many times as much work.
const RECALL_WORK: f64 = 2.0;

/// The fewest and most passes over the known planes in one `solve`, while they are worth it.
const RECALL_PASSES: [usize; 2] = [2, 50];

/// The dense sweeps of one outer step cost about as much as fetching each row this often.
const SWEEP_WORK: f64 = 2.0;

/// The first κ makes a dual step this many times Polyak's.
const FIRST_STEP: f64 = 10.0;

/// κ stays within these multiples of the first.
const KAPPA_RANGE: [f64; 2] = [1e-8, 4.0];

/// Block-coordinate ascent on the dual of the hinge objective, over a few outputs for each example.
/// Inside [`Catalyst`](crate::solver::Catalyst) it is the fastest solver for the hinge.
///
/// An oracle call adds those of the best K outputs that beat all the known ones, so most late
/// calls find one or none. Pairwise steps then move the example's mass between its outputs, by exact
/// line search. Further passes over the known outputs need no oracle. They go on until the gap that
/// they can close is smaller than what the last oracle pass revealed, so an iteration costs one
/// pass or none. The dual variables prove a tight lower bound all along. The objective takes a
/// pass of its own, at growing intervals and when the gap looks closed.
///
/// It advises the κ at which the dual variables and the weights are equally far from zero, so that
/// both have about as many steps to go. Rows of large or frequent features get a larger κ.
///
/// ```
/// # use structmin::{loss::Hinge, model::Identity, oracle::Chain, problem::{Example, Risk}};
/// use argmin::core::{Executor, State};
/// use structmin::solver::{Catalyst, WorkingSet};
///
/// # let example = Example::new((), Chain::new(1, 2)?, vec![0]);
/// # let risk = Risk::new(Identity::new(6), vec![example], Hinge, 0.1)?;
/// let executor = Executor::new(risk, Catalyst::new(WorkingSet::new()));
/// let state = executor.configure(|state| state.tolerance(1e-6)).run()?.state;
/// assert!(state.lower_bound().unwrap() >= (1.0 - 1e-6) * state.get_best_cost());
/// # Ok::<(), argmin::core::Error>(())
/// ```
///
/// # Requirements on the optimization problem
///
/// It implements [`DualBlocks`], as a [`Risk`](crate::problem::Risk) under the hinge does. It is
/// convex, and may have bounds. Without Catalyst, λ is positive and starting weights are only the
/// first candidate for the best.
///
/// # Reference
///
/// Osokin, Alayrac, Lukasewitz, Dokania and Lacoste-Julien, *Minding the Gaps for Block Frank-Wolfe
/// Optimization of Structured SVMs*, ICML 2016, for the pairwise steps and the cache of outputs.
#[derive(Clone, Debug)]
pub struct WorkingSet<S = TopK> {
    pub(crate) seed: u64,
    pub(crate) top_k: usize,
    pub(crate) search: PhantomData<fn() -> S>,
    pub(crate) ascent: Ascent,
    /// ḡ and the mean offset: the mixtures' mean plane.
    pub(crate) slope: Array1<f64>,
    pub(crate) offset: f64,
    pub(crate) kappa: f64,
    pub(crate) first_kappa: f64,
    /// The work that the known planes may still get before the next oracle pass, in blocks of parts.
    pub(crate) credit: f64,
    /// The mean lead of the last oracle pass's planes over the ones known before.
    pub(crate) novelty: f64,
    pub(crate) outer: OuterLoop,
}

impl Default for WorkingSet {
    fn default() -> Self {
        Self::with_cap(DEFAULT_TOP_K)
    }
}

impl WorkingSet {
    /// The solver for a top-K oracle, with seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the cap on new outputs from one oracle call, which is at least 1. The default is 5.
    pub fn with_top_k(self, top_k: usize) -> Result<Self> {
        Ok(Self { top_k: check::at_least_one("top-k", top_k)?, ..self })
    }
}

impl WorkingSet<MaxOnly> {
    /// The solver for an oracle that finds only the best output, with seed 0.
    pub fn max_only() -> Self {
        Self::with_cap(1)
    }
}

impl<S> WorkingSet<S> {
    fn with_cap(top_k: usize) -> Self {
        Self {
            seed: 0,
            top_k,
            search: PhantomData,
            ascent: Ascent::default(),
            slope: Array1::default(0),
            offset: 0.0,
            kappa: 0.0,
            first_kappa: 0.0,
            credit: 0.0,
            novelty: 0.0,
            outer: OuterLoop::default(),
        }
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    fn find_first_kappa(
        &mut self,
        problem: &impl DualBlocks<S>,
        terms: &Terms,
        weights: &[f64],
        budget: &mut Budget,
    ) -> Result<f64> {
        let (ascent, share) = (&mut self.ascent, (terms.len as f64).recip());
        let typical = ascent.rows.typical_factor;
        ascent.set_convexities(
            ascent.rows.factors.clone().into_iter().map(|factor| typical / factor),
        );
        let (mut loss, mut squares) = (0.0, 0.0);
        for index in ascent.order.shuffled().into_iter().take(TRIAL_EXAMPLES) {
            if !budget.affords(share) {
                break;
            }
            let design = terms.design(index)?;
            budget.spend(share);
            let visit = ascent.ask(problem, &design, index, weights, 1)?;
            ascent.fill_products(&design, index);
            let (offset, square) = ascent.mixtures[index].newest();
            loss += visit.loss.max(offset);
            squares += square;
            ascent.mixtures[index] = Mixture::new();
        }
        let kappa = squares / loss / FIRST_STEP;
        Ok(if kappa.is_normal() { kappa } else { problem.lambda().max(share) })
    }

    /// Visits every example with an oracle call. Returns the mean loss that it met.
    fn oracle_pass(
        &mut self,
        problem: &impl DualBlocks<S>,
        terms: &Terms,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<f64> {
        let (share, mut loss) = ((terms.len as f64).recip(), 0.0);
        (self.credit, self.novelty) = (0.0, 0.0);
        let order = self.ascent.order.shuffled();
        for (position, &index) in order.iter().enumerate() {
            self.ascent.look_ahead(terms, &order[position..]);
            let design = terms.design(index)?;
            self.ascent.mixtures[index].drop_idle(PATIENCE);
            budget.spend(share);
            let visit = self.ascent.ask(problem, &design, index, weights, self.top_k)?;
            self.ascent.step(terms, &design, index, visit, weights);
            loss += share * visit.loss;
            self.novelty += share * visit.novelty;
            self.credit += RECALL_WORK * design.num_parts().div_ceil(terms.shape.width) as f64;
        }
        Ok(loss)
    }

    /// Passes over the known planes, for at least as long as the outer step's dense sweeps take.
    fn recall_passes(&mut self, terms: &Terms, weights: &mut [f64]) -> Result<()> {
        let sweep_work =
            SWEEP_WORK * terms.shape.num_rows() as f64 / self.ascent.rows.rows_per_item.max(1.0);
        let mut work = 0.0;
        for pass in 1..=RECALL_PASSES[1] {
            let mut gap = 0.0;
            let mut order = self.ascent.order.shuffled();
            order.retain(|&index| self.ascent.mixtures[index].len() > 1);
            for (position, &index) in order.iter().enumerate() {
                self.ascent.look_ahead(terms, &order[position..]);
                let design = terms.design(index)?;
                let visit = self.ascent.recall(&design, index, weights)?;
                self.ascent.step(terms, &design, index, visit, weights);
                gap += visit.gap;
                work += self.ascent.mixtures[index].support().len() as f64;
            }
            // Even passing over an example takes a little.
            work += terms.len as f64 / 32.0;
            if gap <= self.novelty * terms.len as f64 {
                self.credit = 0.0;
                return Ok(());
            }
            if pass >= RECALL_PASSES[0] && work >= sweep_work {
                break;
            }
        }
        self.credit -= work + sweep_work;
        Ok(())
    }

    /// `primal_norm` is κ‖w‖². A new κ makes all products stale, so it moves only in large steps.
    fn balance_kappa(&mut self, primal_norm: f64) {
        let ratio = self.ascent.dual_norm() / primal_norm;
        if ratio.is_normal() && !(0.4..2.5).contains(&ratio) {
            let [lowest, highest] = KAPPA_RANGE.map(|multiple| multiple * self.first_kappa);
            self.kappa = (self.kappa * if ratio > 1.0 { 2.0 } else { 0.5 }).clamp(lowest, highest);
        }
    }
}

impl<S, P: DualBlocks<S>> InnerSolver<P> for WorkingSet<S> {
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
        self.ascent = Ascent::new(problem, RowSteps::from_features(&terms)?, self.seed)?;
        (self.slope, self.offset, self.credit) = (sweep::zeros(weights.len()), 0.0, 0.0);
        self.first_kappa = self.find_first_kappa(problem, &terms, weights, budget)?;
        self.kappa = self.first_kappa;
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        Evaluation::of(problem, weights)
    }

    fn solve(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<Option<f64>> {
        let (problem, kappa, center) =
            (subproblem.problem(), subproblem.kappa(), subproblem.center());
        let (terms, lambda) = (Terms::of(problem)?, problem.lambda());
        self.ascent.check_fit(&terms)?;
        for len in [weights.len(), center.len(), self.slope.len()] {
            check::length("weights", terms.shape.num_weights(), len)?;
        }
        if lambda + kappa == 0.0 {
            return Err(Error::Unsupported(
                "at lambda = 0 the dual solver needs Catalyst around it, with kappa > 0".into(),
            ));
        }
        let rows = &self.ascent.rows;
        let relative = |factor: &f64| {
            if subproblem.is_flexible() { rows.typical_factor / factor } else { 1.0 }
        };
        let kappas: Vec<f64> = rows.factors.iter().map(|factor| kappa * relative(factor)).collect();
        let softness: Vec<f64> = kappas.iter().map(|kappa| (lambda + kappa).recip()).collect();
        let width = terms.shape.width;
        rows.sweep(width, weights, [sweep::slice(&self.slope), center], |w, [g, z], group| {
            *w = (kappas[group] * z - g) * softness[group];
            []
        });
        self.ascent.set_convexities(kappas.iter().map(|kappa| lambda + kappa));
        self.ascent.clip(terms.bounds, weights);

        let loss = (self.credit <= 0.0)
            .then(|| self.oracle_pass(problem, &terms, weights, budget))
            .transpose()?;
        self.recall_passes(&terms, weights)?;

        self.ascent.unclip(terms.bounds, weights);
        let slope = sweep::slice_mut(&mut self.slope);
        let [mut norm, mut primal_norm] =
            self.ascent.rows.sweep(width, slope, [weights, center], |g, [w, z], group| {
                *g = kappas[group] * z - (lambda + kappas[group]) * w;
                [w * w, kappas[group] * w * w]
            });
        for limit in terms.bounds.limits() {
            let (free, clipped) = (weights[limit.index], limit.clip(weights[limit.index]));
            let group = usize::from(self.ascent.rows.group_of_row[limit.index / width]);
            weights[limit.index] = clipped;
            norm -= free * free - clipped * clipped;
            primal_norm -= kappas[group] * (free * free - clipped * clipped);
        }
        self.offset = self.ascent.mean_offset();
        self.balance_kappa(primal_norm);
        Ok(loss.map(|loss| loss + lambda / 2.0 * norm))
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        Some(Minorant::new(self.offset, sweep::slice(&self.slope)))
    }

    fn advice(&self) -> Advice {
        Advice { min_passes: 1.0, needs_evaluation: false, kappa: Some(self.kappa) }
    }
}

impl<S, P: DualBlocks<S>> Solver<P, TrainState> for WorkingSet<S> {
    run_alone!("Working set", |_solver| []);
}

impl<S> Subsolver for WorkingSet<S> {
    fn carry_over(&mut self, _: &NextSubproblem) {
        *self = Self::with_cap(self.top_k).with_seed(self.seed.wrapping_add(1));
    }
}
