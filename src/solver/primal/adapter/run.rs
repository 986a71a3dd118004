//! Drives one of argmin's solvers an iteration at a time, and charges each point that it evaluates.

use std::sync::{Mutex, MutexGuard, PoisonError};

use argmin::core::{CostFunction, Gradient, Hessian, IterState, Problem, Solver, State};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::file::fields::packed;
use crate::solver::Budget;
use crate::{Error, Result, check};

pub(crate) type GradientState<H = ()> = IterState<Array1<f64>, Array1<f64>, (), H, (), f64>;

/// A solver and its temporaries hold about this many matrices.
const MATRICES: usize = 8;

/// What a solver's state holds of the Hessian: nothing, or a matrix. It appears only in trait
/// bounds.
pub trait Curvature: Clone {
    /// The state in which a solver starts on this many weights.
    fn first_state(weights: usize) -> Result<GradientState<Self>>;
}

impl Curvature for () {
    fn first_state(_: usize) -> Result<GradientState> {
        Ok(GradientState::new())
    }
}

impl Curvature for Array2<f64> {
    fn first_state(weights: usize) -> Result<GradientState<Self>> {
        check::memory(weights, weights.saturating_mul(MATRICES))?;
        Ok(GradientState::new().hessian(Self::eye(weights)).inv_hessian(Self::eye(weights)))
    }
}

/// `CostFunction + Gradient` on weights, as one object.
pub(super) trait SmoothProblem: Sync {
    fn at(&self, weights: Array1<f64>) -> Result<EvaluatedPoint>;
}

impl<P> SmoothProblem for P
where
    P: CostFunction<Param = Array1<f64>, Output = f64>
        + Gradient<Param = Array1<f64>, Gradient = Array1<f64>>
        + Sync,
{
    fn at(&self, weights: Array1<f64>) -> Result<EvaluatedPoint> {
        let cost = check::finite("the objective", self.cost(&weights)?)?;
        let gradient = self.gradient(&weights)?;
        check::length("gradient entries", weights.len(), gradient.len())?;
        Ok(EvaluatedPoint { weights, cost, gradient })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EvaluatedPoint {
    #[serde(with = "packed")]
    pub weights: Array1<f64>,
    pub cost: f64,
    #[serde(with = "packed")]
    pub gradient: Array1<f64>,
}

impl EvaluatedPoint {
    pub fn is_sound(&self) -> bool {
        self.weights.len() == self.gradient.len()
    }
}

/// The problem as the solver in an [`ArgminSolver`](super::ArgminSolver) sees it. It appears only
/// in trait bounds.
pub struct BudgetedProblem<'a> {
    problem: &'a dyn SmoothProblem,
    evaluations: &'a Mutex<Evaluations<'a>>,
}

/// What must outlive a line search, which drops the problem and its errors when it fails.
struct Evaluations<'a> {
    budget: &'a mut Budget,
    last: &'a mut EvaluatedPoint,
    failure: Option<Error>,
}

impl<'a> BudgetedProblem<'a> {
    fn visit(
        &self,
        weights: &Array1<f64>,
    ) -> Result<MutexGuard<'a, Evaluations<'a>>, argmin::core::Error> {
        let mut evaluations = self.evaluations.lock().unwrap_or_else(PoisonError::into_inner);
        if evaluations.last.weights != weights {
            // A solver that has converged to the last digit proposes 0/0.
            if !evaluations.budget.affords(1.0) || weights.iter().any(|weight| !weight.is_finite())
            {
                return Err(argmin::core::Error::msg("no further point can be evaluated"));
            }
            evaluations.budget.spend_evaluation();
            match self.problem.at(weights.clone()) {
                Ok(point) => *evaluations.last = point,
                Err(error) => {
                    evaluations.failure = Some(error);
                    return Err(argmin::core::Error::msg("the problem failed"));
                }
            }
        }
        Ok(evaluations)
    }
}

impl CostFunction for BudgetedProblem<'_> {
    type Param = Array1<f64>;
    type Output = f64;

    fn cost(&self, weights: &Array1<f64>) -> Result<f64, argmin::core::Error> {
        Ok(self.visit(weights)?.last.cost)
    }
}

impl Gradient for BudgetedProblem<'_> {
    type Param = Array1<f64>;
    type Gradient = Array1<f64>;

    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, argmin::core::Error> {
        Ok(self.visit(weights)?.last.gradient.clone())
    }
}

/// argmin's SR1 with a trust region names this trait, but takes its first Hessian from the state.
impl Hessian for BudgetedProblem<'_> {
    type Param = Array1<f64>;
    type Hessian = Array2<f64>;

    fn hessian(&self, _: &Array1<f64>) -> Result<Array2<f64>, argmin::core::Error> {
        Err(Error::Unsupported("the problem has no Hessian: use a first-order solver".into())
            .into())
    }
}

/// One run of argmin's solver.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ArgminRun<S, H> {
    pub solver: S,
    /// `None` once the solver has ended.
    pub state: Option<GradientState<H>>,
    pub is_started: bool,
    pub last: EvaluatedPoint,
}

impl<H: Curvature, S: for<'a> Solver<BudgetedProblem<'a>, GradientState<H>>> ArgminRun<S, H> {
    pub(super) fn new(solver: S, start: EvaluatedPoint) -> Result<Self> {
        let state = H::first_state(start.weights.len())?.param(start.weights.clone());
        Ok(Self { solver, state: Some(state), is_started: false, last: start })
    }

    /// Restarts at `start` on a similar problem, and keeps the curvature that it has learned.
    pub(super) fn moved_to(self, start: EvaluatedPoint) -> Result<Self> {
        let mut run = Self::new(self.solver, start)?;
        if let (Some(new), Some(old)) = (&mut run.state, self.state) {
            (new.iter, new.hessian, new.inv_hessian) = (old.iter, old.hessian, old.inv_hessian);
        }
        Ok(run)
    }

    /// Makes one iteration, and leaves its result, or the last point it tried, in `last`.
    pub(super) fn iterate(
        &mut self,
        problem: &dyn SmoothProblem,
        budget: &mut Budget,
    ) -> Result<()> {
        let Some(mut state) = self.state.take() else { return Ok(()) };
        check::saved("a point", self.last.is_sound() && state.iter < u64::MAX / 2)?;
        if self.is_started {
            // argmin's L-BFGS panics if the state has no gradient. `last` is at the state's
            // weights.
            state.grad.get_or_insert_with(|| self.last.gradient.clone());
        }
        let evaluations = Mutex::new(Evaluations { budget, last: &mut self.last, failure: None });
        let borrow = || BudgetedProblem { problem, evaluations: &evaluations };
        let result = (|| {
            if !std::mem::replace(&mut self.is_started, true) {
                state = self.solver.init(&mut Problem::new(borrow()), state)?.0;
            }
            if state.terminated() || self.solver.terminate(&state).terminated() {
                return Ok(None);
            }
            state = self.solver.next_iter(&mut Problem::new(borrow()), state)?.0;
            state.increment_iter();
            if let Some(weights) = state.get_param() {
                drop(borrow().visit(weights)?);
            }
            Ok::<_, argmin::core::Error>((!state.terminated()).then_some(state))
        })();
        let mut evaluations = evaluations.lock().unwrap_or_else(PoisonError::into_inner);
        match (evaluations.failure.take(), result) {
            (Some(failure), _) => return Err(failure),
            (None, Ok(state)) => self.state = state,
            (None, Err(error)) if !evaluations.budget.has_refused => return Err(error.into()),
            (None, Err(_)) => {}
        }
        Ok(())
    }
}
