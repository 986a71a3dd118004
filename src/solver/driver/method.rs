//! What the driver asks of the method inside it.

use std::borrow::Cow;

use crate::Result;
use crate::problem::{Bounds, FiniteSum, Proximal};
use crate::solver::{Budget, Evaluation, Minorant};
use crate::weights::bounds::NO_BOUNDS;
use crate::weights::penalty::Penalty;

/// A way to take steps on F(w) + (κ/2)‖w − z‖², for problems F of type `P`. Wrap it in
/// [`Catalyst`](crate::solver::Catalyst) to get a solver with a budget, a certificate and
/// checkpoints.
///
/// One value serves a whole run, so it can keep step sizes, dual variables and its generator. It is
/// [started](Self::start), and then asked to [evaluate](Self::evaluate) and to [step](Self::step)
/// in turn, or as its [advice](Self::advice) says. `examples/own_method.rs` has one.
pub trait Method<P> {
    /// The size, regulariser and bounds of `problem`. For a finite sum, return [`Outline::of`].
    fn outline<'a>(&self, problem: &'a P) -> Outline<'a>;

    /// Called before [`start`](Self::start) if the method's iterates and planes must be in the
    /// problem's own coordinates, as a regulariser's proximal map needs. A method that never
    /// changes coordinates can ignore it.
    fn keep_coordinates(&mut self) {}

    /// Prepares a new run, and may improve its starting `weights`.
    fn start(&mut self, _problem: &P, _weights: &mut Vec<f64>, _budget: &mut Budget) -> Result<()> {
        Ok(())
    }

    /// Moves `weights` towards the minimiser of `subproblem`, and charges `budget` for it.
    fn step(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()>;

    /// Evaluates F at `weights`. This counts as one pass.
    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation>;

    /// The newest plane that is known to lie below the mean loss. Lower bounds are proved from it.
    fn minorant(&self) -> Option<Minorant<'_>> {
        None
    }

    /// How the driver should use the method now. It is asked again after each call.
    fn advice(&self) -> Advice {
        Advice::default()
    }

    /// Asks for shorter steps, after the objective blew up or stopped falling. Returns false if the
    /// method cannot shorten them.
    fn back_off(&mut self) -> bool {
        false
    }
}

/// A problem's size, regulariser and bounds.
#[derive(Clone)]
pub struct Outline<'a> {
    pub(crate) finite_sum: Option<&'a dyn FiniteSum>,
    pub(crate) num_weights: Option<usize>,
    pub(crate) lambda: f64,
    pub(crate) l1: f64,
    pub(crate) bounds: Cow<'a, Bounds>,
    pub(crate) is_non_negative: bool,
    /// Whether the method proves lower bounds by itself, even without λ or λ₁.
    pub(crate) proves_bounds: bool,
}

impl<'a> Outline<'a> {
    /// The outline of a finite sum. The method must keep the weights within its bounds.
    pub fn of(problem: &'a dyn FiniteSum) -> Self {
        Self {
            finite_sum: Some(problem),
            num_weights: Some(problem.num_weights()),
            lambda: problem.lambda(),
            l1: problem.l1(),
            bounds: Cow::Borrowed(problem.bounds()),
            is_non_negative: problem.is_non_negative(),
            proves_bounds: false,
        }
    }

    /// The outline of a problem that is not a finite sum. `lambda` is its strong convexity, or 0. A
    /// run on it needs starting weights.
    pub fn with_lambda(lambda: f64) -> Self {
        let bounds = Cow::default();
        Self {
            finite_sum: None,
            num_weights: None,
            lambda,
            l1: 0.0,
            bounds,
            is_non_negative: false,
            proves_bounds: false,
        }
    }

    /// The bounds on the starting weights. `self.bounds` are in the method's coordinates, which may
    /// differ.
    pub(crate) fn bounds_of_start(&self) -> &Bounds {
        let problem = self.finite_sum.filter(|sum| Some(sum.num_weights()) == self.num_weights);
        problem.map_or(&NO_BOUNDS, FiniteSum::bounds)
    }

    pub(crate) fn penalty(&self) -> Penalty<'_> {
        Penalty { lambda: self.lambda, l1: self.l1, bounds: &self.bounds }
    }
}

/// What a [`Method`] tells the driver about itself. Start from the default.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Advice {
    /// The fewest passes with which a step can make progress. The default is 1.
    pub min_passes: f64,
    /// Whether each step must be evaluated, as by default. Otherwise that is done at growing
    /// intervals.
    pub needs_evaluation: bool,
    /// The smallest κ at which one step gets close to the minimiser, if that is known.
    pub kappa: Option<f64>,
    /// Whether F is smooth, and the minorant after each evaluation is its tangent, as
    /// [`Secant`](crate::solver::Secant) needs. The default is false.
    pub has_tangents: bool,
    /// The passes beyond `min_passes` that a step makes if the budget allows.
    pub(crate) spare_passes: f64,
    /// The passes needed to find the objective.
    pub(crate) evaluation_passes: f64,
    /// Whether a run from zero should step before it evaluates. That step must be able to stop at
    /// any budget.
    pub(crate) learns_first: bool,
    /// Whether the method continues an earlier run. With `learns_first`, it then steps first from
    /// any weights.
    pub(crate) is_warm: bool,
    /// Whether the method needs an evaluation before its next step.
    pub(crate) awaits_evaluation: bool,
    /// Estimates of the objective and the lower bound that an evaluation would find.
    pub(crate) guess: Option<[f64; 2]>,
    /// Whether the last step was too inexact to extrapolate from.
    pub(crate) is_rough: bool,
    /// An estimate of the objective at the start, from a few examples.
    pub(crate) first_value: Option<f64>,
}

impl Default for Advice {
    fn default() -> Self {
        Self {
            min_passes: 1.0,
            needs_evaluation: true,
            kappa: None,
            has_tangents: false,
            spare_passes: 0.0,
            evaluation_passes: 1.0,
            learns_first: false,
            is_warm: false,
            awaits_evaluation: false,
            guess: None,
            is_rough: false,
            first_value: None,
        }
    }
}
