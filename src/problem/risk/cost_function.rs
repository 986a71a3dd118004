//! A risk as argmin's own solvers take it.

use std::sync::{Mutex, PoisonError};

use argmin::core::{CostFunction, Gradient};
use ndarray::Array1;

use super::Risk;
use crate::loss::Loss;
use crate::model::ScoreModel;
use crate::oracle::{Exactness, InferenceOracle};
use crate::problem::{FiniteSum, PassMemory};
use crate::weights::penalty::Penalty;
use crate::weights::sweep;
use crate::{Error, Result, check};

/// The weights that were evaluated last. argmin asks for the cost and the gradient apart, and one
/// pass gives both.
#[derive(Default)]
pub(super) struct LastPoint {
    cost: Option<f64>,
    weights: Vec<f64>,
    gradient: Vec<f64>,
    memory: PassMemory,
}

impl LastPoint {
    /// Returns the cost at `weights`, which takes a pass only if they are new.
    fn move_to(&mut self, problem: &dyn FiniteSum, weights: &Array1<f64>) -> Result<f64> {
        if let Some(cost) = self.cost.filter(|_| weights.iter().eq(&self.weights)) {
            return Ok(cost);
        }
        self.weights.clear();
        self.weights.extend(weights);
        problem.bounds().check_within(&self.weights)?;
        self.gradient.resize(weights.len(), 0.0);
        let loss = problem.full_pass(&self.weights, Some(&mut self.gradient), &mut self.memory)?;
        if let Some(doubt) = problem.doubt().filter(|_| loss.has_missed_truth) {
            let cause = format!("a cost function must be exact, and {doubt}");
            return Err(Error::Nonconforming(cause));
        }
        let penalty = Penalty::of(problem);
        sweep::update(&mut self.gradient, &self.weights, |slope, weight| {
            penalty.subgradient(weight, slope)
        });
        let cost = check::finite("the objective", loss.value + penalty.at(&self.weights))?;
        Ok(*self.cost.insert(cost))
    }
}

/// The cost at `weights`, and the gradient if it is wanted. It is not generic, so that it is
/// compiled once.
fn evaluate(
    (problem, exactness): (&dyn FiniteSum, Exactness),
    last: &Mutex<LastPoint>,
    weights: &Array1<f64>,
    wants_gradient: bool,
) -> Result<(f64, Vec<f64>)> {
    if exactness != Exactness::Exact {
        return Err(Error::Unsupported(
            "a cost function must be exact, and this oracle is not: use a solver for finite sums"
                .into(),
        ));
    }
    // The lock is not held during the pass: rayon may steal another call onto this thread.
    let slot = || last.lock().unwrap_or_else(PoisonError::into_inner);
    let mut point = std::mem::take(&mut *slot());
    let cost = point.move_to(problem, weights)?;
    let gradient = if wants_gradient { point.gradient.clone() } else { Vec::new() };
    *slot() = point;
    Ok((cost, gradient))
}

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> CostFunction for Risk<M, O, L>
where
    Self: Sync,
{
    type Param = Array1<f64>;
    type Output = f64;

    fn cost(&self, weights: &Array1<f64>) -> Result<f64, argmin::core::Error> {
        Ok(evaluate((self, self.exactness), &self.last_point, weights, false)?.0)
    }
}

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O>> Gradient for Risk<M, O, L>
where
    Self: Sync,
{
    type Param = Array1<f64>;
    type Gradient = Array1<f64>;

    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, argmin::core::Error> {
        Ok(evaluate((self, self.exactness), &self.last_point, weights, true)?.1.into())
    }
}
