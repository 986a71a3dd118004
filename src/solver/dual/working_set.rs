//! The working-set dual solver.

use std::marker::PhantomData;
use std::sync::Arc;

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use super::ascent::{Ascent, DualProblem};
use crate::problem::{DualBlocks, ExampleLosses, MaxOnly, Planes, Proximal, TopK};
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::outer::subsolver::NextTruths;
use crate::solver::run::state::Iteration;
use crate::solver::settings::settings;
use crate::solver::{
    Advice, Budget, Evaluation, Method, Minorant, NextSubproblem, Outline, Subsolver, TrainState,
};
use crate::weights::pattern::Pattern;
use crate::{Result, check};

/// Block-coordinate ascent on the dual of the hinge objective, over a few outputs for each example.
/// Inside [`Catalyst`](crate::solver::Catalyst) it is the default for the hinge.
///
/// A visit to an example computes its scores once, caches the outputs that score higher than all
/// cached ones, moves mass between the outputs by exact line search, and updates the weights once.
/// A [cheap](crate::oracle::Complexity) oracle may be called again after a trial step on the scores
/// alone.
///
/// Between passes of the oracle, the solver sweeps over the cached outputs. It stops once their gap
/// is small compared with what the oracle's last outputs added to it. A costly oracle is then
/// called at fixed weights, which gives the objective too. The dual variables prove a tight lower
/// bound throughout.
///
/// Under Catalyst the frequent features get a proximal term, whose κ adapts to keep the primal and
/// dual distances to the optimum similar. Correlated features are decorrelated by a rotation. The
/// steps on many weights are in single precision until the gap is small; the objective and the
/// bound never are.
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkingSet<S = TopK> {
    top_k: Option<usize>,
    pub(crate) ascent: Ascent,
    #[serde(skip)]
    search: PhantomData<fn() -> S>,
}

impl<S, P: DualBlocks<S>> Solver<P, TrainState> for WorkingSet<S> {
    driven!("Working set", |solver| (Acceleration::none(), solver), |_| []);
}

impl<S> WorkingSet<S> {
    fn on<R>(
        &mut self,
        problem: &impl DualBlocks<S>,
        work: impl FnOnce(&mut Ascent, DualProblem) -> Result<R>,
    ) -> Result<R> {
        let oracle =
            &|index, scores: &[f64], planes: &mut Planes| problem.planes(index, scores, planes);
        let has_shared = || ExampleLosses::of(problem).is_ok_and(|losses| losses.shape.shared > 0);
        let mut policy = match problem.is_cheap() {
            _ if self.ascent.is_frank_wolfe => settings().frank_wolfe,
            true if has_shared() => settings().sequences,
            true => settings().rows,
            false => settings().costly,
        };
        policy.planes = check::at_least_one("top-k", self.top_k.unwrap_or(policy.planes))?;
        // A trial step might leave the bounds.
        if !problem.bounds().limits().is_empty() {
            policy.calls = policy.calls.min(1);
        }
        work(&mut self.ascent, DualProblem { problem, oracle, policy })
    }
}

impl<S, P: DualBlocks<S>> Method<P> for WorkingSet<S> {
    fn outline<'a>(&self, problem: &'a P) -> Outline<'a> {
        self.ascent.outline(problem)
    }

    fn keep_coordinates(&mut self) {
        self.ascent.keeps_coordinates = true;
    }

    fn start(&mut self, problem: &P, weights: &mut Vec<f64>, budget: &mut Budget) -> Result<()> {
        self.on(problem, |ascent, dual| ascent.start(dual, weights, budget))
    }

    fn step(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let term = subproblem.on(&());
        self.on(subproblem.problem(), |ascent, dual| ascent.step(dual, term, weights, budget))
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        self.on(problem, |ascent, dual| ascent.evaluate(dual, weights))
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.ascent.minorant()
    }

    fn advice(&self) -> Advice {
        self.ascent.advice()
    }
}

impl Default for WorkingSet {
    fn default() -> Self {
        Self::with_cap(None)
    }
}

impl WorkingSet {
    /// The solver for a top-K oracle, with seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the cap on new outputs from one oracle call, which is at least 1. The default is 5, or
    /// 1 on a chain of few labels.
    pub fn with_top_k(mut self, top_k: usize) -> Result<Self> {
        self.top_k = Some(check::at_least_one("top-k", top_k)?);
        Ok(self)
    }
}

impl WorkingSet<MaxOnly> {
    /// The solver for an oracle that finds only the best output, with seed 0.
    pub fn max_only() -> Self {
        Self::with_cap(Some(1))
    }
}

impl<S> WorkingSet<S> {
    fn with_cap(top_k: Option<usize>) -> Self {
        Self { top_k, ascent: Ascent::default(), search: PhantomData }
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.ascent.seed = seed;
        self
    }

    /// Starts from weights that `pattern` lays out, and gives each result a pattern without its
    /// zeros.
    pub(crate) fn compact(mut self, pattern: Pattern) -> Self {
        self.ascent.pattern = Some(Arc::new(pattern));
        self
    }
}

impl<S> Subsolver for WorkingSet<S> {
    fn carry_over(&mut self, _: &NextSubproblem) {
        self.ascent = self.ascent.fresh();
        self.ascent.seed = self.ascent.seed.wrapping_add(1);
    }

    fn follow_truths(&mut self, next: &NextTruths) -> Result<()> {
        self.ascent.follow_truths(next)
    }
}
