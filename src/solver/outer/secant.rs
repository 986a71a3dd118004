//! Acceleration by a quadratic model over the last few steps.

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use crate::problem::FiniteSum;
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::run::state::Iteration;
use crate::solver::{Method, NextSubproblem, Subsolver, TrainState};

/// Above this many weights the features are mostly rare ones, where momentum does as well with less
/// memory.
const MAX_WEIGHTS: usize = 1 << 20;

/// Whether the secant method suits this smooth problem better than Catalyst does.
pub(crate) fn suits_secant(problem: &dyn FiniteSum) -> bool {
    problem.l1() == 0.0
        && problem.bounds().limits().is_empty()
        && problem.num_weights() <= MAX_WEIGHTS
}

/// A secant method around a [`Method`] for smooth problems, such as [`Svrg`](crate::solver::Svrg).
///
/// Each step of the method starts at the minimiser of a quadratic model over the last three, which
/// is measured from gradients that are known anyway. That usually takes fewer passes than
/// [`Catalyst`](crate::solver::Catalyst)'s momentum, but needs seven more copies of the weights.
///
/// # Requirements on the optimization problem
///
/// It is convex, and the method [has tangents](crate::solver::Advice::has_tangents). If it has
/// none, or there are bounds or λ₁, no such model holds, and Catalyst runs in its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Secant<I> {
    inner: I,
}

impl<I> Secant<I> {
    /// The secant method around `inner`.
    pub fn new(inner: I) -> Self {
        Self { inner }
    }
}

impl<P, I: Method<P>> Solver<P, TrainState> for Secant<I> {
    driven!(
        "Secant",
        |solver| (Acceleration { has_secants: true, ..Acceleration::default() }, &mut solver.inner),
        |_| []
    );
}

impl<I: Subsolver> Subsolver for Secant<I> {
    fn carry_over(&mut self, next: &NextSubproblem) {
        self.inner.carry_over(next);
    }
}
