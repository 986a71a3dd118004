//! An inner solver and its problem.

use ndarray::Array1;

use crate::Result;
use crate::problem::Bounds;
use crate::solver::{Evaluation, InnerSolver, Minorant, TrainState};
use crate::weights::penalty::Penalty;

/// The inner solver with the problem that it solves in one step.
pub(crate) struct Stage<'a, P> {
    pub inner: &'a mut dyn InnerSolver<P>,
    pub problem: &'a P,
    /// A changed problem that follows, and about how much the change alone moves the value.
    pub next: Option<(&'a P, f64)>,
}

impl<'a, P> Stage<'a, P> {
    pub fn new(inner: &'a mut dyn InnerSolver<P>, problem: &'a P) -> Self {
        Self { inner, problem, next: None }
    }

    pub fn lambda(&self) -> f64 {
        self.inner.lambda(self.problem)
    }

    pub fn bounds(&self) -> &'a Bounds {
        self.inner.bounds(self.problem)
    }

    pub fn penalty(&self) -> Penalty<'a> {
        Penalty { lambda: self.lambda(), l1: self.inner.l1(self.problem), bounds: self.bounds() }
    }

    pub fn evaluate(&mut self, weights: &[f64], state: &mut TrainState) -> Result<Evaluation> {
        state.count_evaluation(true);
        self.inner.evaluate(self.problem, weights)
    }

    /// The inner solver's plane, if it has the length of `weights`.
    pub fn tangent(&self, weights: &Array1<f64>) -> Option<Minorant<'_>> {
        self.inner.minorant().filter(|plane| plane.slope.len() == weights.len())
    }

    /// Moves on to the problem that follows, and returns the shift of the value.
    pub fn advance(&mut self) -> f64 {
        let shift;
        (self.problem, shift) = self.next.take().unwrap_or((self.problem, 0.0));
        shift
    }
}
