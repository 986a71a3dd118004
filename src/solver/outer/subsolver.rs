//! Runs a convex solver inside prox-linear or CCCP.

use argmin::core::{Problem, Solver, State, TerminationStatus};

use crate::Result;
use crate::problem::{FiniteSum, Planes};
use crate::solver::TrainState;

/// A solver that [`ProxLinear`](crate::solver::ProxLinear) and [`Cccp`](crate::solver::Cccp) can
/// run on one subproblem after another.
///
/// It must also be an argmin `Solver` on a [`TrainState`], whose `init` starts it afresh. All of
/// this crate's convex solvers are. For one of your own, implement this and
/// [`Method`](crate::solver::Method), and wrap it in [`Catalyst`](crate::solver::Catalyst).
pub trait Subsolver {
    /// Is called after each subproblem. It may keep what it has tuned, should drop what it stored
    /// of the problem, and should visit the examples in another order next time.
    fn carry_over(&mut self, _next: &NextSubproblem) {}

    /// Takes the place of `carry_over` where the next subproblem differs only in some truths.
    #[doc(hidden)]
    fn follow_truths(&mut self, _next: &NextTruths) -> Result<()> {
        self.carry_over(&NextSubproblem { mu_factor: MU_FACTOR_OF_A_ROUND });
        Ok(())
    }
}

/// The factor on the first μ from one round of CCCP to the next. Each round asks for a smaller gap,
/// and starts nearer to its optimum.
const MU_FACTOR_OF_A_ROUND: f64 = 0.7;

/// The next subproblem of CCCP. It has no name outside this crate.
pub struct NextTruths<'a> {
    pub(crate) problem: &'a dyn FiniteSum,
    /// The examples with a new truth.
    pub(crate) changed: &'a [usize],
    /// Pushes the plane that such an example's earlier truth has now.
    pub(crate) earlier_plane: &'a dyn Fn(usize, &mut Planes) -> Result<()>,
}

/// How the next subproblem differs from the last.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NextSubproblem {
    /// The factor on the μ at which a smoothing starts.
    pub mu_factor: f64,
}

/// Runs a borrowed `solver` as an `Executor` would, but with no clock or signal handler.
pub(crate) fn run<P>(
    solver: &mut impl Solver<P, TrainState>,
    problem: &mut Problem<P>,
    state: TrainState,
) -> Result<TrainState> {
    let mut state = solver.init(problem, state)?.0;
    loop {
        if let TerminationStatus::Terminated(reason) = solver.terminate_internal(&state) {
            return Ok(state.terminate_with(reason));
        }
        state = solver.next_iter(problem, state)?.0;
        if state.terminated() {
            return Ok(state);
        }
        state.increment_iter();
    }
}
