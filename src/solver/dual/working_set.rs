//! The working-set dual solver.

use std::sync::Arc;

use super::cached_ascent::CachedAscent;
use super::mixture::Mixture;
use crate::problem::{DualBlocks, MaxOnly, TopK};
use crate::solver::proximal::outer_loop::OuterLoop;
use crate::solver::proximal::standalone::standalone;
use crate::solver::proximal::subsolver::NextTruths;
use crate::solver::{NextSubproblem, Subsolver};
use crate::weights::pattern::Pattern;
use crate::{Result, check};

/// More planes a call save a few calls, but make each pass over the known ones dearer.
const DEFAULT_TOP_K: usize = 5;

/// Block-coordinate ascent on the dual of the hinge objective, over a few outputs for each example.
/// Inside [`Catalyst`](crate::solver::Catalyst) it is the default for the hinge.
///
/// An oracle call adds those of the best K outputs that beat all the known ones, so most late
/// calls find one or none. Pairwise steps then move the example's mass between its outputs, by exact
/// line search. Further passes over the known outputs need no oracle. They go on until the gap that
/// they can close is small beside what the last oracle pass revealed. The next pass of the oracle
/// holds the weights still, so it runs on all threads and gives the objective too. An iteration thus
/// costs one pass or none. The dual variables prove a tight lower bound all along.
///
/// It advises the κ at which the dual variables and the weights are equally far from zero, so that
/// both have about as many steps to go. Correlated features are rotated apart, and rows with large
/// or frequent slopes get a larger κ.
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
    pub(crate) method: CachedAscent<S>,
    pub(crate) outer: OuterLoop,
}

standalone!(WorkingSet<S>, "Working set", DualBlocks<S>, |_| []);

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
    pub fn with_top_k(mut self, top_k: usize) -> Result<Self> {
        self.method.top_k = check::at_least_one("top-k", top_k)?;
        Ok(self)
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
        Self { method: CachedAscent::new(top_k), outer: OuterLoop::default() }
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.method.seed = seed;
        self
    }

    /// Stores only the weights of `pattern`, and adds those that it moves. The weights of the run
    /// are then laid out by [`TrainState`](crate::solver::TrainState)'s pattern. There may be no bounds.
    pub(crate) fn growing(mut self, pattern: Pattern) -> Self {
        self.method.ascent.pattern = Some(Arc::new(pattern));
        self
    }

    pub(crate) fn pattern(&self) -> Option<&Arc<Pattern>> {
        self.method.ascent.pattern.as_ref()
    }

    /// Lets the next run go on from the dual variables, on a problem of `len` examples in which the
    /// present ones have these `places`.
    pub(crate) fn warm(mut self, places: &[usize], len: usize) -> Self {
        let CachedAscent { ascent, slope, kappa, metric, .. } = &mut self.method;
        let (share, old) = (places.len() as f64 / len as f64, std::mem::take(&mut ascent.mixtures));
        ascent.mixtures.resize(len, Mixture::new());
        places.iter().zip(old).for_each(|(&place, mixture)| ascent.mixtures[place] = mixture);
        ascent.order.len = len;
        slope.iter_mut().for_each(|entry| *entry *= share);
        (kappa.first, kappa.current) = (share * kappa.first, share * kappa.current);
        if places.len() < len {
            // The rows' factors must take in the new examples' features.
            (metric.basis.features, metric.usage, metric.rounds) = (None, None, Some(1));
            self.method.stepping_passes = self.method.stepping_passes.max(1);
            self.method.cache_budget = 0.0;
        }
        self.method.offset *= share;
        self.method.is_warm = true;
        self
    }
}

impl<S> Subsolver for WorkingSet<S> {
    fn carry_over(&mut self, _: &NextSubproblem) {
        *self = Self::with_cap(self.method.top_k).with_seed(self.method.seed.wrapping_add(1));
    }

    fn follow_truths(&mut self, next: &NextTruths) -> Result<()> {
        self.method.follow_truths(next)
    }
}
