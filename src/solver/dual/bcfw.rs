//! Block-coordinate Frank-Wolfe.

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use super::WorkingSet;
use crate::problem::{DualBlocks, MaxOnly};
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::run::state::Iteration;
use crate::solver::{NextSubproblem, Subsolver, TrainState};

/// Block-coordinate Frank-Wolfe on the dual of the hinge objective, with weighted averaging.
///
/// One iteration is one pass in random order. Each step moves one example's dual variables towards
/// the best output, by exact line search, so there is no step size. Only the example's expected
/// parts are stored. The weights reported are an average of the iterates, sampled several times a
/// pass, with the t-th weighted by t⁴. They are evaluated at growing intervals and at the end.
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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bcfw(WorkingSet<MaxOnly>);

impl Default for Bcfw {
    fn default() -> Self {
        let mut method = WorkingSet::max_only();
        method.ascent.is_frank_wolfe = true;
        Self(method)
    }
}

impl Bcfw {
    /// BCFW with seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self(self.0.with_seed(seed))
    }
}

impl<P: DualBlocks<MaxOnly>> Solver<P, TrainState> for Bcfw {
    driven!("BCFW", |solver| (Acceleration::none(), &mut solver.0), |_| []);
}

impl Subsolver for Bcfw {
    fn carry_over(&mut self, next: &NextSubproblem) {
        self.0.carry_over(next);
    }
}
