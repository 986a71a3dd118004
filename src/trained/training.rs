//! The solver that suits each loss.

use argmin::core::{Executor, Solver, State};

use super::{Certificate, Estimate, Trained};
use crate::loss::{
    Hinge, LatentHinge, LogLoss, Loss, MarginalLikelihood, OnAnyOracle, ProjectionLoss, Quadratic,
    SlackHinge, SmoothedHinge,
};
use crate::model::ScoreModel;
use crate::oracle::{InferenceOracle, Partial, SlackOracle};
use crate::problem::{FiniteSum, Regularized, Risk};
use crate::solver::{
    Admm, Catalyst, Cccp, Secant, Stop, Svrg, TrainState, WorkingSet, suits_secant,
};
use crate::{Error, Result, check};

const TOLERANCE: f64 = 1e-3;
const MAX_PASSES: f64 = 500.0;

/// A loss for which [`Risk::train`] knows a solver. The default suits a smooth one, so for a smooth loss
/// of your own an empty `impl` will do.
#[diagnostic::on_unimplemented(
    message = "`train` knows no solver for the loss `{Self}` over the oracle `{O}`",
    note = "for a smooth loss of your own, add an empty `impl DefaultSolver`; or choose a solver, and run it with argmin's `Executor`"
)]
pub trait DefaultSolver<O: InferenceOracle<Output: Send + Sync> + Send + Sync>:
    Loss<O> + Clone + Sync
{
    /// What its scores estimate, if anything. [`Trained::least_risk`] needs that.
    const ESTIMATE: Option<Estimate> = None;

    /// Runs the solver from `start`.
    fn solve<M>(risk: Risk<M, O, Self>, start: TrainState) -> Result<TrainState>
    where
        M: ScoreModel<Input: Send + Sync> + Send + Sync,
    {
        match suits_secant(&risk) {
            true => run(risk, Secant::new(Svrg::new()), start),
            false => run(risk, Catalyst::new(Svrg::new()), start),
        }
    }

    /// The same with a regulariser.
    fn solve_regularized<M>(
        problem: Regularized<Risk<M, O, Self>>,
        start: TrainState,
    ) -> Result<TrainState>
    where
        M: ScoreModel<Input: Send + Sync> + Send + Sync,
    {
        run(problem, Admm::new(Svrg::new()), start)
    }
}

fn default_limits(can_prove: bool) -> TrainState {
    match can_prove {
        true => TrainState::new().tolerance(TOLERANCE).max_passes(MAX_PASSES),
        false => TrainState::new(),
    }
}

fn run<P>(risk: P, solver: impl Solver<P, TrainState>, start: TrainState) -> Result<TrainState> {
    Ok(Executor::new(risk, solver).configure(|_| start).ctrlc(false).run()?.state)
}

/// Solves by this dual `$method`, on this form of the risk.
macro_rules! solved_by {
    (|$risk:ident| $problem:expr, $method:expr) => {
        fn solve<M>($risk: Risk<M, O, Self>, start: TrainState) -> Result<TrainState>
        where
            M: ScoreModel<Input: Send + Sync> + Send + Sync,
        {
            run($problem, Catalyst::new($method), start)
        }

        fn solve_regularized<M>(
            problem: Regularized<Risk<M, O, Self>>,
            start: TrainState,
        ) -> Result<TrainState>
        where
            M: ScoreModel<Input: Send + Sync> + Send + Sync,
        {
            run(problem.map(|$risk| $problem), Admm::new($method), start)
        }
    };
}

impl<O: InferenceOracle<Output: Send + Sync> + Send + Sync> DefaultSolver<O> for Hinge {
    solved_by!(|risk| risk.with_loss(OnAnyOracle(Hinge)), WorkingSet::new());
}

impl<O: InferenceOracle<Output: Send + Sync> + Send + Sync> DefaultSolver<O> for ProjectionLoss {
    const ESTIMATE: Option<Estimate> = Some(Estimate::Projection);

    solved_by!(|risk| risk, WorkingSet::max_only());
}

impl<O: SlackOracle<Output: Send + Sync> + Send + Sync> DefaultSolver<O> for SlackHinge {
    solved_by!(|risk| risk, WorkingSet::max_only());
}

impl<O, T> DefaultSolver<Partial<O, T>> for LatentHinge
where
    O: InferenceOracle<Output: Clone + Send + Sync> + Send + Sync,
    T: InferenceOracle<Output = O::Output> + Send + Sync,
{
    fn solve<M>(risk: Risk<M, Partial<O, T>, Self>, start: TrainState) -> Result<TrainState>
    where
        M: ScoreModel<Input: Send + Sync> + Send + Sync,
    {
        run(risk, Cccp::new(Catalyst::new(WorkingSet::max_only())), start)
    }
}

macro_rules! smooth {
    ($($loss:ty $([$parameter:ident])? => $estimate:expr),+) => {$(
        impl<O, $($parameter)?> DefaultSolver<O> for $loss
        where
            O: InferenceOracle<Output: Send + Sync> + Send + Sync,
            Self: Loss<O> + Clone + Sync,
        {
            const ESTIMATE: Option<Estimate> = $estimate;
        }
    )+};
}

smooth!(
    LogLoss => Some(Estimate::Distribution),
    MarginalLikelihood => Some(Estimate::Distribution),
    SmoothedHinge<S> [S] => None,
    Quadratic => None
);

impl<M, O, L> Risk<M, O, L>
where
    M: ScoreModel<Input: Send + Sync> + Clone + Send + Sync,
    O: InferenceOracle<Output: Send + Sync> + Send + Sync,
    L: DefaultSolver<O>,
{
    /// Minimises it with the solver that suits its loss, until it is proved to be within 0.1% of its optimum, or for
    /// 500 passes. Where nothing can be proved, it takes at most 100.
    pub fn train(&self) -> Result<Trained<M>> {
        self.train_with(|state| state)
    }

    /// The same under other limits, such as `|state| state.tolerance(0.01).max_passes(50.0)`.
    pub fn train_with(&self, limits: impl FnOnce(TrainState) -> TrainState) -> Result<Trained<M>> {
        let can_prove = self.is_convex() && (self.lambda() > 0.0 || self.l1() > 0.0);
        self.trained(L::solve(self.clone(), limits(default_limits(can_prove)))?)
    }

    /// The model that a solver of your choice has found for this risk, from the `state` that argmin's `Executor` returns.
    pub fn trained(&self, state: TrainState) -> Result<Trained<M>> {
        let certificate = Certificate {
            objective: state.get_best_cost(),
            lower_bound: state.proving_bound(),
            passes: state.passes(),
            stop: state.stop().unwrap_or(Stop::Other),
        };
        let weights = state.into_best_param().filter(|_| certificate.objective.is_finite());
        let too_soon =
            || Error::Unsupported("training ended before it had evaluated any weights".into());
        let weights = weights.ok_or_else(too_soon)?.to_vec();
        check::weights(self.model().num_weights(), &weights)?;
        Ok(Trained {
            model: self.model().clone(),
            weights,
            certificate,
            estimate: L::ESTIMATE,
            note: None,
        })
    }
}

impl<M, O, L> Regularized<Risk<M, O, L>>
where
    M: ScoreModel<Input: Send + Sync> + Clone + Send + Sync,
    O: InferenceOracle<Output: Send + Sync> + Send + Sync,
    L: DefaultSolver<O>,
{
    /// As [`Risk::train`], by [`Admm`] around the method that suits the loss. The risk must be convex.
    pub fn train(&self) -> Result<Trained<M>> {
        self.train_with(|state| state)
    }

    /// As [`Risk::train_with`].
    pub fn train_with(&self, limits: impl FnOnce(TrainState) -> TrainState) -> Result<Trained<M>> {
        let risk = self.problem();
        let start = limits(default_limits(risk.lambda() > 0.0 || risk.is_non_negative()));
        risk.trained(L::solve_regularized(self.clone(), start)?)
    }
}
