//! Runs argmin's own solvers under a budget, alone or inside Catalyst.

pub(crate) mod run;

use argmin::core::{CostFunction, Gradient, Problem, Solver, TerminationStatus};
use ndarray::{Array1, Array2, aview_mut1, aview1};
use ndarray_linalg::Norm;

use crate::problem::Proximal;
use crate::solver::run::certificate::{rounding, tangent_bound};
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{
    Advice, Budget, Evaluation, InnerSolver, Minorant, NoBound, Stop, Subsolver, TrainState,
};
use crate::weights::penalty;
use crate::{Result, check};
use run::{BudgetedProblem, Curvature, GradientState, Point, Run, SmoothProblem};

/// Each subproblem costs a pass at its start, which these make up for.
const DEFAULT_ITERATIONS: usize = 10;

/// A subproblem may take a pass at its start, and a line search needs another point.
const START_AND_TRIAL: f64 = 2.0;

/// Adapts argmin's first-order solvers: L-BFGS, steepest descent, nonlinear conjugate gradients and
/// Landweber's iteration, and [with a Hessian](Self::with_hessian) BFGS, DFP and both forms of SR1.
///
/// All of argmin's gradient solvers run on a [`Risk`](crate::problem::Risk) as they are. The adapter adds:
///
/// - as a `Solver`, a [`TrainState`] with its budget of passes, lower bound and tolerance;
/// - as an [`InnerSolver`], a new start on each of Catalyst's subproblems, with the curvature learned so far;
/// - in both, that an error inside a line search comes back as that error.
///
/// Each new point at which the problem is evaluated counts as one pass.
///
/// # Requirements on the optimization problem
///
/// It implements `CostFunction` and `Gradient` on `Array1<f64>`, and the run has starting weights.
#[derive(Clone, Debug)]
pub struct ArgminSolver<S, H = ()> {
    pub(crate) solver: S,
    pub(crate) lambda: f64,
    pub(crate) is_non_negative: bool,
    pub(crate) iterations: usize,
    pub(crate) run: Option<Run<S, H>>,
    /// The point that was evaluated last, until a subproblem has been solved.
    pub(crate) evaluated: Option<Point>,
    /// The tangent there, without the regulariser.
    pub(crate) tangent: Option<(f64, Vec<f64>)>,
}

impl<S> ArgminSolver<S> {
    /// Wraps `solver`.
    pub fn new(solver: S) -> Self {
        Self {
            solver,
            lambda: 0.0,
            is_non_negative: false,
            iterations: DEFAULT_ITERATIONS,
            run: None,
            evaluated: None,
            tangent: None,
        }
    }

    /// Adapts a solver that keeps a matrix of weights × weights: BFGS, DFP or SR1. It starts from the identity.
    pub fn with_hessian(self) -> ArgminSolver<S, Array2<f64>> {
        let Self { solver, lambda, is_non_negative, iterations, .. } = self;
        ArgminSolver {
            solver,
            lambda,
            is_non_negative,
            iterations,
            run: None,
            evaluated: None,
            tangent: None,
        }
    }
}

impl<S, H> ArgminSolver<S, H> {
    /// Declares that the cost is never negative, so that the lower bound is not either.
    #[must_use]
    pub fn non_negative(self) -> Self {
        Self { is_non_negative: true, ..self }
    }

    /// Declares that the problem is strongly convex with this λ, which it cannot say itself.
    /// The lower bound and Catalyst's extrapolation rely on it. The default is 0.
    pub fn with_lambda(self, lambda: f64) -> Result<Self> {
        Ok(Self { lambda: check::non_negative("lambda", lambda)?, ..self })
    }

    /// Sets the iterations spent on each subproblem. The default is 10.
    pub fn with_iterations(self, iterations: usize) -> Result<Self> {
        Ok(Self {
            iterations: check::at_least_one("the number of iterations", iterations)?,
            ..self
        })
    }

    fn bound(&self, point: &Point) -> Option<f64> {
        tangent_bound(point.cost, point.gradient.norm_l2(), self.lambda)
    }
}

impl<P, S, H: Curvature> InnerSolver<P> for ArgminSolver<S, H>
where
    P: CostFunction<Param = Array1<f64>, Output = f64>
        + Gradient<Param = Array1<f64>, Gradient = Array1<f64>>
        + Sync,
    S: Clone + for<'a> Solver<BudgetedProblem<'a>, GradientState<H>>,
{
    fn lambda(&self, _problem: &P) -> f64 {
        self.lambda
    }

    fn warm_up(&mut self, _: &P, _: &mut [f64], _: &mut Budget) -> Result<()> {
        self.run = None;
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        let point = problem.at(aview1(weights).to_owned())?;
        let Point { weights, cost, gradient } = self.evaluated.insert(point);
        let slope = &*gradient - self.lambda * &*weights;
        let penalty = penalty::of_squared_norm(self.lambda, weights.dot(weights));
        let size = cost.abs() + 3.0 * penalty + slope.abs().dot(&weights.abs());
        let offset = *cost - penalty - slope.dot(weights) - rounding(size);
        self.tangent = Some((offset, slope.to_vec()));
        Ok(Evaluation::new(*cost))
    }

    fn solve(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<Option<f64>> {
        check::length("weights", subproblem.center().len(), weights.len())?;
        let start = match self.evaluated.take().filter(|point| point.weights == aview1(weights)) {
            Some(Point { weights, cost, gradient }) => {
                let (offset, kappa) = (&weights - &aview1(subproblem.center()), subproblem.kappa());
                Point {
                    weights,
                    cost: cost + kappa / 2.0 * offset.dot(&offset),
                    gradient: gradient + kappa * offset,
                }
            }
            None => {
                budget.spend_evaluation();
                subproblem.at(aview1(weights).to_owned())?
            }
        };
        let mut run = match self.run.take() {
            Some(run) if run.last.weights.len() == weights.len() => run.moved_to(start),
            _ => Run::new(self.solver.clone(), start),
        }?;
        let mut best_cost = run.last.cost;
        for _ in 0..self.iterations {
            if run.state.is_none() {
                break;
            }
            run.iterate(&subproblem, budget)?;
            if run.last.cost < best_cost {
                best_cost = run.last.cost;
                aview_mut1(weights).assign(&run.last.weights);
            }
        }
        self.run = run.state.is_some().then_some(run);
        Ok(None)
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.tangent.as_ref().map(|(offset, slope)| Minorant::new(*offset, slope))
    }

    fn advice(&self) -> Advice {
        Advice {
            min_passes: START_AND_TRIAL,
            // A proximal term would only hold back a solver that finds the curvature itself.
            kappa: Some(0.0),
            has_tangents: true,
            is_non_negative: self.is_non_negative,
            ..Advice::default()
        }
    }
}

impl<P, S, H: Curvature> Solver<P, TrainState> for ArgminSolver<S, H>
where
    P: CostFunction<Param = Array1<f64>, Output = f64>
        + Gradient<Param = Array1<f64>, Gradient = Array1<f64>>
        + Sync,
    S: Clone + for<'a> Solver<BudgetedProblem<'a>, GradientState<H>>,
{
    fn name(&self) -> &str {
        self.solver.name()
    }

    fn init(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        let start = state.begin(None)?;
        state.results.is_non_negative = self.is_non_negative;
        state.rule_out_bound((self.lambda == 0.0).then_some(NoBound::ZeroLambda))?;
        let start = unwrap_problem(problem)?.at(start)?;
        state.count_evaluation(true);
        state.advance(start.weights.clone(), start.cost)?;
        state.raise_bound(self.bound(&start));
        self.run = Some(Run::new(self.solver.clone(), start)?);
        state.plan(1.0, false);
        Ok(state.report(problem, &[]))
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        if let Some(mut run) = self.run.take() {
            state.spend(0.0, |budget| {
                // One iteration is short, and only a whole one can be checkpointed.
                budget.interrupt = None;
                run.iterate(unwrap_problem(problem)?, budget)
            })?;
            state.advance(run.last.weights.iter().copied().collect(), run.last.cost)?;
            state.raise_bound(self.bound(&run.last));
            self.run = run.state.is_some().then_some(run);
        }
        Ok(state.report(problem, &[]))
    }

    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        match state.status() {
            TerminationStatus::NotTerminated if self.run.is_none() => {
                TerminationStatus::Terminated(Stop::Stalled.reason())
            }
            status => status,
        }
    }
}

/// Leave its λ at 0: that of the subproblems changes.
impl<S, H> Subsolver for ArgminSolver<S, H> {}
