//! Catalyst: acceleration by inexact proximal steps.

use argmin::core::{Problem, Solver, TerminationStatus};

use super::options::outer_options;
use crate::Result;
use crate::solver::proximal::{outer_loop::OuterLoop, stage::Stage, subsolver::NextTruths};
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{InnerSolver, InnerStop, NextSubproblem, Subsolver, TrainState, WarmStart};

/// Catalyst: accelerates any [`InnerSolver`] on an ill-conditioned problem.
///
/// Step k lets the inner solver, started at z, approximately minimise F(w) + (κ/2)‖w − z‖², and
/// then extrapolates to z = wₖ + β(wₖ − wₖ₋₁). β follows from λ and κ by the paper's
/// recurrence. It drops to zero for a step whenever the momentum has overshot.
///
/// Around a solver that [has tangents](crate::solver::Advice::has_tangents), and with no setting,
/// bound or λ₁, z instead minimises a quadratic model over the last three steps, up to 2²⁰ weights.
///
/// By default κ follows the inner solver's [advice](crate::solver::Advice::kappa), so a well-conditioned
/// problem is hardly extrapolated at all, and this crate's solvers adapt the proximal term to the
/// features. For a solver that gives no advice, κ = λ.
///
/// # Requirements on the optimization problem
///
/// It is convex, and the inner solver can solve it.
///
/// # Reference
///
/// Lin, Mairal and Harchaoui, *Catalyst Acceleration for First-order Convex Optimization: from
/// Theory to Practice*, JMLR 2018.
#[derive(Clone, Debug)]
pub struct Catalyst<I> {
    pub(crate) inner: I,
    pub(crate) outer: OuterLoop,
}

impl<I> Catalyst<I> {
    /// Catalyst around `inner`, with an automatic κ.
    pub fn new(inner: I) -> Self {
        Self { inner, outer: OuterLoop::default() }
    }

    outer_options!();
}

impl<P, I: InnerSolver<P>> Solver<P, TrainState> for Catalyst<I> {
    fn name(&self) -> &str {
        "Catalyst"
    }

    fn init(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let stage = &mut Stage::new(&mut self.inner, unwrap_problem(problem)?);
        self.outer.begin_fixed(stage, &mut state)?;
        Ok(state.report(problem, &[("kappa", self.outer.kappa)]))
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let stage = &mut Stage::new(&mut self.inner, unwrap_problem(problem)?);
        self.outer.iterate_fixed(stage, &mut state)?;
        Ok(state.report(problem, &[("kappa", self.outer.kappa)]))
    }

    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        state.status()
    }
}

impl<I: Subsolver> Subsolver for Catalyst<I> {
    fn carry_over(&mut self, next: &NextSubproblem) {
        self.inner.carry_over(next);
        self.outer = OuterLoop::new(self.outer.settings.clone());
    }

    fn follow_truths(&mut self, next: &NextTruths) -> Result<()> {
        self.inner.follow_truths(next)
    }
}
