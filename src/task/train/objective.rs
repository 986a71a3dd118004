//! A risk with its oracle and loss hidden, so that each solver is compiled once and not for every pair.

use argmin::core::{CostFunction, Error as ArgminError, Gradient};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::loss::{EntropySmoothing, Hinge, L2Smoothing, Loss, LossValue};
use crate::model::SparseLinear;
use crate::oracle::{ExpOracle, MomentOracle, TopKOracle};
use crate::problem::{
    Bounds, DualBlocks, FiniteSum, MaxOnly, PassMemory, Planes, Risk, Smoothable, SparseSteps, TopK,
};

/// An oracle that serves every loss.
pub(super) trait TaskOracle:
    TopKOracle<Output: Send + Sync> + ExpOracle + MomentOracle + Send + Sync + 'static
{
}

impl<O> TaskOracle for O where
    O: TopKOracle<Output: Send + Sync> + ExpOracle + MomentOracle + Send + Sync + 'static
{
}

pub(super) type HingeRisk<O> = Risk<SparseLinear, O, Hinge>;

/// Checkpoints hold the names of its variants.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Smoother {
    L2(L2Smoothing),
    Entropy,
}

/// argmin's own two traits cannot be trait objects.
pub(super) trait AnyRisk: FiniteSum {
    fn cost(&self, weights: &Array1<f64>) -> Result<f64, ArgminError>;
    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, ArgminError>;
}

impl<O: TaskOracle, L: Loss<O> + Sync> AnyRisk for Risk<SparseLinear, O, L> {
    fn cost(&self, weights: &Array1<f64>) -> Result<f64, ArgminError> {
        CostFunction::cost(self, weights)
    }

    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, ArgminError> {
        Gradient::gradient(self, weights)
    }
}

pub(super) trait AnyHinge: FiniteSum + DualBlocks<MaxOnly> + DualBlocks<TopK> {
    fn smoothed_by(&self, smoother: &Smoother, mu: f64) -> Result<Box<dyn AnyRisk>>;
}

impl<O: TaskOracle> AnyHinge for HingeRisk<O> {
    fn smoothed_by(&self, smoother: &Smoother, mu: f64) -> Result<Box<dyn AnyRisk>> {
        Ok(match smoother {
            Smoother::L2(l2) => Box::new(self.smoothed(l2, mu)?),
            Smoother::Entropy => Box::new(self.smoothed(&EntropySmoothing, mu)?),
        })
    }
}

pub(super) struct Objective<R: ?Sized>(pub Box<R>);

impl<R: FiniteSum + ?Sized> FiniteSum for Objective<R> {
    fn num_examples(&self) -> usize {
        self.0.num_examples()
    }

    fn num_weights(&self) -> usize {
        self.0.num_weights()
    }

    fn lambda(&self) -> f64 {
        self.0.lambda()
    }

    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.0.example(index, weights, gradient)
    }

    fn is_convex(&self) -> bool {
        self.0.is_convex()
    }

    fn is_non_negative(&self) -> bool {
        self.0.is_non_negative()
    }

    fn starting_weights(&self) -> Result<Option<Vec<f64>>> {
        self.0.starting_weights()
    }

    fn bounds(&self) -> &Bounds {
        self.0.bounds()
    }

    fn full_pass(
        &self,
        weights: &[f64],
        gradient: Option<&mut [f64]>,
        memory: &mut PassMemory,
    ) -> Result<LossValue> {
        self.0.full_pass(weights, gradient, memory)
    }

    fn sparse_steps(&self) -> Option<&dyn SparseSteps> {
        self.0.sparse_steps()
    }
}

impl CostFunction for Objective<dyn AnyRisk> {
    type Param = Array1<f64>;
    type Output = f64;

    fn cost(&self, weights: &Array1<f64>) -> Result<f64, ArgminError> {
        self.0.cost(weights)
    }
}

impl Gradient for Objective<dyn AnyRisk> {
    type Param = Array1<f64>;
    type Gradient = Array1<f64>;

    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, ArgminError> {
        self.0.gradient(weights)
    }
}

impl<S, R: DualBlocks<S> + ?Sized> DualBlocks<S> for Objective<R> {
    fn planes(&self, index: usize, scores: &[f64], planes: &mut Planes) -> Result<()> {
        self.0.planes(index, scores, planes)
    }
}

impl Smoothable<Smoother> for Objective<dyn AnyHinge> {
    type Smoothed = Objective<dyn AnyRisk>;

    fn smoothed(&self, smoother: &Smoother, mu: f64) -> Result<Self::Smoothed> {
        self.0.smoothed_by(smoother, mu).map(Objective)
    }
}
