//! Runs a convex solver inside prox-linear.

use argmin::core::{Problem, Solver, State, TerminationStatus};

use crate::Result;
use crate::solver::TrainState;

/// A solver that [`ProxLinear`](crate::solver::outer::prox_linear::ProxLinear) can run on one subproblem after another.
///
/// It must also be an argmin `Solver` on a [`TrainState`], whose `init` starts it afresh. All of
/// this crate's convex solvers are. For one of your own, implement this and
/// [`InnerSolver`](crate::solver::InnerSolver), and wrap it in [`Catalyst`](crate::solver::Catalyst).
pub trait Subsolver {
    /// Is called after each subproblem. It may keep what it has tuned, should drop what it stored
    /// of the problem, and should visit the examples in another order next time.
    fn carry_over(&mut self, _next: &NextSubproblem) {}
}

/// How the next subproblem differs from the last.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct NextSubproblem {
    /// The factor on the μ at which a smoothing starts.
    pub mu_factor: f64,
}

/// As an `Executor` would, but on a borrowed solver, and with no clock or signal handler.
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
