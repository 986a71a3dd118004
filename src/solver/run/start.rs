//! Where a run starts, and what it can hope to prove.

use ndarray::Array1;

use super::state::TrainState;
use crate::problem::FiniteSum;
use crate::solver::Outline;
use crate::weights::penalty::Penalty;
use crate::weights::sweep;
use crate::{Error, Result, check};

/// Why a run has no lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoBound {
    /// The problem is not convex, or does not [say that it is](FiniteSum::is_convex).
    NotConvex,
    /// λ is 0, or the solver was not [told it](crate::solver::ArgminSolver::with_lambda). A
    /// positive λ₁ does as well, if the loss is never negative.
    ZeroLambda,
    /// The solver has given no finite plane below the loss.
    NoPlane,
}

impl NoBound {
    pub(crate) fn of(problem: &dyn FiniteSum) -> Option<Self> {
        let too_weak = Self::of_penalty(Penalty::of(problem), problem.is_non_negative());
        if problem.is_convex() { too_weak } else { Some(Self::NotConvex) }
    }

    pub(crate) fn of_penalty(penalty: Penalty, is_non_negative: bool) -> Option<Self> {
        let is_enough = penalty.lambda > 0.0 || (penalty.l1 > 0.0 && is_non_negative);
        (!is_enough).then_some(Self::ZeroLambda)
    }
}

impl std::fmt::Display for NoBound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NotConvex => "the problem is not known to be convex",
            Self::ZeroLambda => "lambda is 0",
            Self::NoPlane => "the solver has given no plane below the loss",
        })
    }
}

/// Fails on a cluster. It is for solvers that do not communicate between ranks.
pub(crate) fn check_alone(problem: &dyn FiniteSum) -> Result<()> {
    let cause =
        "this solver does not work on a cluster: use the dual solver, BCFW, SVRG or Casimir";
    problem.share().map_or(Ok(()), |_| Err(Error::Unsupported(cause.into())))
}

impl TrainState {
    /// Checks the settings and hands over the starting weights.
    pub(crate) fn begin(&mut self, num_weights: Option<usize>) -> Result<Array1<f64>> {
        self.limits.check()?;
        let param = self.results.param.take();
        *self = self.only_limits();
        match (param, num_weights) {
            (Some(weights), _) => {
                let expected = num_weights.unwrap_or(weights.len());
                check::length("starting weights", expected, weights.len())?;
                weights
                    .iter()
                    .try_for_each(|&w| check::finite("a starting weight", w).map(drop))?;
                Ok(weights)
            }
            (None, Some(len)) => Ok(sweep::zeros(len)),
            (None, None) => {
                Err(Error::InvalidOptions("this solver needs starting weights: set `param`".into()))
            }
        }
    }

    /// As [`begin`](Self::begin), but also takes the problem's own starting weights, clips the
    /// weights to its bounds, and notes whether a lower bound is possible.
    pub(crate) fn begin_with(&mut self, outline: &Outline) -> Result<Array1<f64>> {
        if let (None, Some(problem)) = (&self.results.param, outline.finite_sum) {
            self.results.param = problem.starting_weights()?.map(Array1::from);
        }
        let mut start = self.begin(outline.num_weights)?;
        outline.bounds_of_start().check_fit(start.len())?;
        outline.bounds_of_start().clip(sweep::slice_mut(&mut start));
        self.results.is_non_negative = outline.is_non_negative;
        let is_convex = outline.finite_sum.is_none_or(FiniteSum::is_convex);
        let too_weak = NoBound::of_penalty(outline.penalty(), outline.is_non_negative)
            .filter(|_| !outline.proves_bounds);
        self.rule_out_bound(if is_convex { too_weak } else { Some(NoBound::NotConvex) })
            .map(|()| start)
    }

    /// Notes the first `cause` that leaves the run without a bound, and refuses a tolerance then.
    pub(crate) fn rule_out_bound(&mut self, cause: Option<NoBound>) -> Result<()> {
        self.results.no_bound = self.results.no_bound.or(cause);
        match self.results.no_bound.filter(|_| self.has_tolerance()) {
            Some(cause) => Err(Error::InvalidOptions(format!(
                "a tolerance needs a lower bound, and that needs a convex problem with lambda > 0: {cause}"
            ))),
            None => Ok(()),
        }
    }
}
