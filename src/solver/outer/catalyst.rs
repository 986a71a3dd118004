//! Catalyst: acceleration by inexact proximal steps.

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use super::options::outer_options;
use super::subsolver::NextTruths;
use crate::Result;
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::run::state::Iteration;
use crate::solver::{InnerStop, Method, NextSubproblem, Subsolver, TrainState, WarmStart};

/// Catalyst: accelerates any [`Method`] on an ill-conditioned problem.
///
/// Step k lets the inner solver, started at z, approximately minimise F(w) + (κ/2)‖w − z‖², and
/// then extrapolates to z = wₖ + β(wₖ − wₖ₋₁). β follows from λ and κ by the paper's
/// recurrence. It drops to zero for a step whenever the momentum has overshot.
///
/// By default κ follows the inner solver's [advice](crate::solver::Advice::kappa), so a
/// well-conditioned problem is hardly extrapolated at all, and this crate's solvers adapt the
/// proximal term to the features. For a solver that gives no advice, κ = λ.
///
/// # Requirements on the optimization problem
///
/// It is convex, and the inner solver can solve it.
///
/// # Reference
///
/// Lin, Mairal and Harchaoui, *Catalyst Acceleration for First-order Convex Optimization: from
/// Theory to Practice*, JMLR 2018.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Catalyst<I> {
    pub(crate) inner: I,
    acceleration: Acceleration,
}

impl<I> Catalyst<I> {
    /// Catalyst around `inner`, with an automatic κ.
    pub fn new(inner: I) -> Self {
        Self { inner, acceleration: Acceleration::default() }
    }

    outer_options!();
}

impl<P, I: Method<P>> Solver<P, TrainState> for Catalyst<I> {
    driven!("Catalyst", |solver| (solver.acceleration, &mut solver.inner), |kappa| [(
        "kappa", kappa
    )]);
}

impl<I: Subsolver> Subsolver for Catalyst<I> {
    fn carry_over(&mut self, next: &NextSubproblem) {
        self.inner.carry_over(next);
    }

    fn follow_truths(&mut self, next: &NextTruths) -> Result<()> {
        self.inner.follow_truths(next)
    }
}
