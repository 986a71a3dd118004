//! Solves one hinge risk at several values of λ.

use argmin::core::Problem;

use crate::loss::Hinge;
use crate::model::ScoreModel;
use crate::oracle::InferenceOracle;
use crate::problem::{DualBlocks, Risk};
use crate::solver::outer::subsolver;
use crate::solver::{Catalyst, TrainState, WorkingSet};
use crate::{Result, argmin::core::State};

/// The dual solver along a path of λ. Each run goes on from the outputs and dual variables of the
/// one before, so the path costs little more than its last run. Go from large λ to small.
///
/// ```
/// use structmin::solver::{LambdaPath, Stop, WorkingSet};
/// # use structmin::{loss::Hinge, model::Identity, oracle::Chain, problem::{Example, Risk}};
///
/// # let example = Example::new((), Chain::new(1, 2)?, vec![0]);
/// # let risk = Risk::new(Identity::new(6), vec![example], Hinge, 0.1)?;
/// let mut path = LambdaPath::new(risk, WorkingSet::new());
/// for lambda in [1.0, 0.1, 0.01] {
///     let state = path.solve(lambda, |state| state.tolerance(0.01))?;
///     assert_eq!(state.stop(), Some(Stop::Converged));
/// }
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Debug)]
pub struct LambdaPath<M: ScoreModel, O: InferenceOracle, S> {
    risk: Risk<M, O, Hinge>,
    solver: Catalyst<WorkingSet<S>>,
}

impl<M: ScoreModel, O: InferenceOracle, S> LambdaPath<M, O, S>
where
    Risk<M, O, Hinge>: DualBlocks<S>,
{
    /// A path on `risk`, whose own λ is not used.
    pub fn new(risk: Risk<M, O, Hinge>, mut solver: WorkingSet<S>) -> Self {
        solver.ascent = solver.ascent.fresh();
        Self { risk, solver: Catalyst::new(solver) }
    }

    /// Minimises the risk at a positive `lambda`, under the limits that `configure` sets.
    pub fn solve(
        &mut self,
        lambda: f64,
        configure: impl FnOnce(TrainState) -> TrainState,
    ) -> Result<TrainState> {
        let risk = self.risk.clone().with_lambda(crate::check::positive("lambda", lambda)?)?;
        let result =
            subsolver::run(&mut self.solver, &mut Problem::new(risk), configure(TrainState::new()));
        let ascent = &mut self.solver.inner.ascent;
        match result {
            Ok(_) => ascent.warm(),
            Err(_) => *ascent = ascent.fresh(),
        }
        result
    }
}
