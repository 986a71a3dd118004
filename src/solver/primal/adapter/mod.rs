//! Runs argmin's own solvers under a budget, alone or inside Catalyst.

pub(crate) mod run;

use argmin::core::{CostFunction, Gradient, Problem, Solver, TerminationStatus};
use ndarray::{Array1, Array2, aview_mut1, aview1};
use serde::{Deserialize, Serialize};

use crate::file::fields::amount;
use crate::problem::Proximal;
use crate::solver::run::minorant::{rounding, tangent_bound};
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{
    Advice, Budget, Evaluation, Method, Minorant, NoBound, Outline, Stop, Subsolver, TrainState,
};
use crate::weights::bounds::NO_BOUNDS;
use crate::weights::penalty::Penalty;
use crate::{Result, check};
use run::{ArgminRun, BudgetedProblem, Curvature, EvaluatedPoint, GradientState, SmoothProblem};

/// The iterations on each subproblem. They must outweigh the extra pass at its start.
const DEFAULT_ITERATIONS: usize = 10;

/// A subproblem may take a pass at its start, and a line search needs another point.
const START_AND_TRIAL: f64 = 2.0;

/// Adapts argmin's first-order solvers: L-BFGS, steepest descent, nonlinear conjugate gradients and
/// Landweber's iteration, and [with a Hessian](Self::with_hessian) BFGS, DFP and both forms of SR1.
///
/// All of argmin's gradient solvers run on a [`Risk`](crate::problem::Risk) as they are. The
/// adapter adds:
///
/// - as a `Solver`, a [`TrainState`] with its budget of passes, lower bound and tolerance;
/// - as a [`Method`], a new start on each of Catalyst's subproblems, with the curvature learned so far;
/// - in both, that an error inside a line search comes back as that error.
///
/// Each new point at which the problem is evaluated counts as one pass.
///
/// # Requirements on the optimization problem
///
/// It implements `CostFunction` and `Gradient` on `Array1<f64>`, and the run has starting weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArgminSolver<S, H = ()> {
    pub(crate) solver: S,
    #[serde(deserialize_with = "amount")]
    pub(crate) lambda: f64,
    #[serde(deserialize_with = "amount")]
    pub(crate) l1: f64,
    pub(crate) is_non_negative: bool,
    pub(crate) iterations: usize,
    pub(crate) run: Option<ArgminRun<S, H>>,
    /// The point that was evaluated last, until a subproblem has been solved.
    pub(crate) evaluated: Option<EvaluatedPoint>,
    /// The tangent there, without the regulariser.
    pub(crate) tangent: Option<(f64, Vec<f64>)>,
}

impl<S> ArgminSolver<S> {
    /// Wraps `solver`.
    pub fn new(solver: S) -> Self {
        Self {
            solver,
            lambda: 0.0,
            l1: 0.0,
            is_non_negative: false,
            iterations: DEFAULT_ITERATIONS,
            run: None,
            evaluated: None,
            tangent: None,
        }
    }

    /// Adapts a solver that keeps a matrix of weights × weights: BFGS, DFP or SR1. It starts from
    /// the identity.
    pub fn with_hessian(self) -> ArgminSolver<S, Array2<f64>> {
        let Self { solver, lambda, l1, is_non_negative, iterations, .. } = self;
        ArgminSolver {
            solver,
            lambda,
            l1,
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

    /// Declares that the problem is strongly convex with this λ, which argmin's traits cannot
    /// express. The lower bound and Catalyst's extrapolation rely on it. The default is 0.
    pub fn with_lambda(self, lambda: f64) -> Result<Self> {
        Ok(Self { lambda: check::non_negative("lambda", lambda)?, ..self })
    }

    /// Declares that the solver itself adds `l1`·‖w‖₁ to the problem, as L-BFGS does
    /// `with_l1_regularization`. The objective and the lower bound then include it, so the
    /// problem's cost must not.
    pub fn with_l1(self, l1: f64) -> Result<Self> {
        Ok(Self { l1: check::non_negative("l1", l1)?, ..self })
    }

    /// Sets the iterations spent on each subproblem. The default is 10.
    pub fn with_iterations(self, iterations: usize) -> Result<Self> {
        Ok(Self {
            iterations: check::at_least_one("the number of iterations", iterations)?,
            ..self
        })
    }

    fn penalty(&self) -> Penalty<'static> {
        Penalty { lambda: self.lambda, l1: self.l1, bounds: &NO_BOUNDS }
    }

    /// The problem's cost, and what the solver adds to it.
    fn objective(&self, point: &EvaluatedPoint) -> f64 {
        point.cost
            + Penalty { lambda: 0.0, ..self.penalty() }
                .of_norms([0.0, point.weights.iter().map(|weight| weight.abs()).sum()])
    }

    /// The offset and the slope of the tangent to the loss.
    fn tangent_at(
        &self,
        EvaluatedPoint { weights, cost, gradient }: &EvaluatedPoint,
    ) -> (f64, Vec<f64>) {
        let slope = gradient - self.lambda * weights;
        let penalty = self.penalty().of_norms([weights.dot(weights), 0.0]);
        let size = cost.abs() + 3.0 * penalty + slope.abs().dot(&weights.abs());
        (cost - penalty - slope.dot(weights) - rounding(size), slope.to_vec())
    }

    fn bound(&self, point: &EvaluatedPoint) -> Option<f64> {
        if self.l1 == 0.0 {
            return tangent_bound(
                point.cost,
                point.gradient.dot(&point.gradient).sqrt(),
                self.lambda,
            );
        }
        let (offset, slope) = self.tangent_at(point);
        let can_bound = NoBound::of_penalty(self.penalty(), self.is_non_negative).is_none();
        can_bound.then(|| Minorant::new(offset, &slope).bound(self.penalty()))
    }
}

impl<P, S, H: Curvature> Method<P> for ArgminSolver<S, H>
where
    P: CostFunction<Param = Array1<f64>, Output = f64>
        + Gradient<Param = Array1<f64>, Gradient = Array1<f64>>
        + Sync,
    S: Clone + for<'a> Solver<BudgetedProblem<'a>, GradientState<H>>,
{
    fn outline<'a>(&self, _: &'a P) -> Outline<'a> {
        Outline {
            l1: self.l1,
            is_non_negative: self.is_non_negative,
            ..Outline::with_lambda(self.lambda)
        }
    }

    fn start(&mut self, _: &P, _: &mut Vec<f64>, _: &mut Budget) -> Result<()> {
        self.run = None;
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        let point = problem.at(aview1(weights).to_owned())?;
        let objective = self.objective(&point);
        (self.tangent, self.evaluated) = (Some(self.tangent_at(&point)), Some(point));
        Ok(Evaluation::new(objective))
    }

    fn step(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        check::length("weights", subproblem.center().len(), weights.len())?;
        let start = match self
            .evaluated
            .take()
            .filter(|point| point.weights == aview1(weights) && point.is_sound())
        {
            Some(EvaluatedPoint { weights, cost, gradient }) => {
                let (offset, kappa) = (&weights - &aview1(subproblem.center()), subproblem.kappa());
                EvaluatedPoint {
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
            // OWL-QN would carry a gradient of the last subproblem along.
            Some(run) if run.last.weights.len() == weights.len() && self.l1 == 0.0 => {
                run.moved_to(start)
            }
            _ => ArgminRun::new(self.solver.clone(), start),
        }?;
        let mut best_cost = self.objective(&run.last);
        for _ in 0..self.iterations {
            if run.state.is_none() {
                break;
            }
            run.iterate(&subproblem, budget)?;
            let cost = self.objective(&run.last);
            if cost < best_cost {
                best_cost = cost;
                aview_mut1(weights).assign(&run.last.weights);
            }
        }
        self.run = run.state.is_some().then_some(run);
        Ok(())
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
        state.rule_out_bound(NoBound::of_penalty(self.penalty(), self.is_non_negative))?;
        let start = unwrap_problem(problem)?.at(start)?;
        state.count_evaluation(true);
        state.advance(start.weights.clone(), self.objective(&start))?;
        state.raise_bound(self.bound(&start));
        self.run = Some(ArgminRun::new(self.solver.clone(), start)?);
        state.plan(1.0);
        Ok(state.report(problem, &[]))
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        if let Some(mut run) = self.run.take() {
            state.spend(0.0, |budget| {
                // Do not interrupt an iteration: it is short, and only a complete one can be
                // checkpointed.
                budget.interrupt = None;
                run.iterate(unwrap_problem(problem)?, budget)
            })?;
            state.advance(run.last.weights.iter().copied().collect(), self.objective(&run.last))?;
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

/// Leave the adapter's λ at 0, since the subproblems' λ changes from one to the next.
impl<S, H> Subsolver for ArgminSolver<S, H> {}
