//! What Catalyst asks of the solver inside it.

use std::sync::Arc;

use crate::Result;
use crate::problem::{Bounds, FiniteSum, Proximal};
use crate::solver::{Budget, Evaluation, Minorant};
use crate::weights::bounds::NO_BOUNDS;
use crate::weights::pattern::Pattern;

/// A solver of Catalyst's subproblems F(w) + (κ/2)‖w − z‖², for problems F of type `P`.
///
/// One value serves a whole run, so it can keep step sizes, dual variables and its generator.
/// Catalyst calls [`warm_up`](Self::warm_up) and [`evaluate`](Self::evaluate) once, with a `solve` between
/// them if it is [asked to](Advice::solves_first). Then it calls
/// [`solve`](Self::solve) again and again, and `evaluate` as often as the solver's
/// [advice](Self::advice) asks. Under Casimir F changes between calls, but never between an
/// `evaluate` and the `solve` that directly follows it.
pub trait InnerSolver<P> {
    /// The length of w, if the problem tells. Otherwise a run needs starting weights.
    fn num_weights(&self, _problem: &P) -> Option<usize> {
        None
    }

    /// The problem as a finite sum, if it is one. It tells where to start, and what can be proved.
    fn finite_sum<'a>(&self, _problem: &'a P) -> Option<&'a dyn FiniteSum> {
        None
    }

    /// The strong convexity λ of F, or 0 if it is not known.
    fn lambda(&self, problem: &P) -> f64;

    /// The λ₁ of F that the solver's planes leave out.
    fn l1(&self, problem: &P) -> f64 {
        self.finite_sum(problem).map_or(0.0, FiniteSum::l1)
    }

    /// The limits on the weights that `solve` keeps. It is started within them.
    fn bounds<'a>(&self, _problem: &'a P) -> &'a Bounds {
        &NO_BOUNDS
    }

    /// Prepares a new run, and may improve its starting `weights`.
    fn warm_up(&mut self, _problem: &P, _weights: &mut [f64], _budget: &mut Budget) -> Result<()> {
        Ok(())
    }

    /// Evaluates F at `weights`. This counts as one pass.
    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation>;

    /// Moves `weights` towards the minimiser of `subproblem`, and charges `budget` for it. It may
    /// return a guess of F at the result, which helps to decide when to evaluate.
    fn solve(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<Option<f64>>;

    /// A positive factor by which the result of `solve` is likely to get better. Catalyst evaluates
    /// and reports the product, but goes on from `weights`.
    fn best_scale(&mut self, _problem: &P, _weights: &[f64]) -> Result<f64> {
        Ok(1.0)
    }

    /// The newest plane that is known to lie below the mean loss. Lower bounds, and the accuracy
    /// of a subproblem, are proved from it.
    fn minorant(&self) -> Option<Minorant<'_>> {
        None
    }

    /// How the solver is best used, as things stand.
    fn advice(&self) -> Advice {
        Advice::default()
    }

    /// Asks for more caution after the objective blew up or stopped falling. Returns false if there is none to add.
    fn back_off(&mut self) -> bool {
        false
    }

    /// The weights that the solver stores, if it adds them as it needs them.
    #[doc(hidden)]
    fn growth(&self) -> Option<Growth<'_>> {
        None
    }
}

/// A pattern of weights that grows, and the values of those that the last `solve` added.
#[derive(Debug)]
pub struct Growth<'a> {
    pub(crate) pattern: &'a Arc<Pattern>,
    pub(crate) added: &'a [f64],
}

/// What an [`InnerSolver`] tells Catalyst about itself. Start from the default.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Advice {
    /// The fewest passes with which `solve` can make progress. The default is 1.
    pub min_passes: f64,
    /// Whether each `solve` must be followed by an `evaluate`, as it is by default. Otherwise F is
    /// evaluated at growing intervals, and when the gap looks closed.
    pub needs_evaluation: bool,
    /// The smallest κ at which one `solve` gets close to the minimiser, if that is known.
    pub kappa: Option<f64>,
    /// Whether a run from zero should `solve` once before it evaluates anything. That `solve` must
    /// keep to any budget, however small. The default is false.
    pub solves_first: bool,
    /// Whether the solver's `evaluate` also gathers what it needs to go on, and should come next.
    /// The default is false.
    pub awaits_evaluation: bool,
    /// Whether F is smooth, and the minorant after each `evaluate` is its tangent. Catalyst can then
    /// extrapolate by the curvature that it meets. The default is false.
    pub has_tangents: bool,
    /// Whether F is never negative, for a problem that is no finite sum. The default is false.
    pub is_non_negative: bool,
    /// Whether the solver goes on from an earlier run, which has evaluated the starting weights.
    pub(crate) is_warm: bool,
}

impl Default for Advice {
    fn default() -> Self {
        Self {
            min_passes: 1.0,
            needs_evaluation: true,
            kappa: None,
            solves_first: false,
            awaits_evaluation: false,
            has_tangents: false,
            is_non_negative: false,
            is_warm: false,
        }
    }
}
