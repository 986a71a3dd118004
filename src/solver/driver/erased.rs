//! A method together with its problem, whose type is erased so that the driver is compiled once.

use crate::Result;
use crate::problem::Proximal;
use crate::solver::{Advice, Budget, Evaluation, Method, Minorant, Outline};

/// [`Method`] without the argument for the problem.
pub(super) trait ErasedMethod<'a> {
    fn outline(&self) -> Outline<'a>;
    fn start(&mut self, weights: &mut Vec<f64>, budget: &mut Budget) -> Result<()>;
    fn step(&mut self, term: Proximal<()>, weights: &mut [f64], budget: &mut Budget) -> Result<()>;
    fn evaluate(&mut self, weights: &[f64]) -> Result<Evaluation>;
    fn minorant(&self) -> Option<Minorant<'_>>;
    fn advice(&self) -> Advice;
    fn back_off(&mut self) -> bool;
}

impl<'a, 'b: 'a, P> ErasedMethod<'a> for (&mut dyn Method<P>, &'b P) {
    fn outline(&self) -> Outline<'a> {
        self.0.outline(self.1)
    }

    fn start(&mut self, weights: &mut Vec<f64>, budget: &mut Budget) -> Result<()> {
        self.0.start(self.1, weights, budget)
    }

    fn step(&mut self, term: Proximal<()>, weights: &mut [f64], budget: &mut Budget) -> Result<()> {
        self.0.step(term.on(self.1), weights, budget)
    }

    fn evaluate(&mut self, weights: &[f64]) -> Result<Evaluation> {
        self.0.evaluate(self.1, weights)
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.0.minorant()
    }

    fn advice(&self) -> Advice {
        self.0.advice()
    }

    fn back_off(&mut self) -> bool {
        self.0.back_off()
    }
}
