//! A finite sum plus a regulariser of the user's choice.

use std::sync::Arc;

use super::{FiniteSum, Risk};
use crate::loss::Loss;
use crate::model::ScoreModel;
use crate::oracle::InferenceOracle;
use crate::{Error, Result};

/// A convex penalty R(w) on the weights. It is +∞ where weights are forbidden, and is bounded below.
///
/// The proximal map trains, and the conjugate proves the lower bound.
///
/// ```
/// use structmin::problem::Regularizer;
///
/// /// Keeps every weight within ±1.
/// struct UnitCube;
///
/// impl Regularizer for UnitCube {
///     fn value(&self, weights: &[f64]) -> f64 {
///         if weights.iter().all(|weight| weight.abs() <= 1.0) { 0.0 } else { f64::INFINITY }
///     }
///     fn prox(&self, _step: f64, weights: &mut [f64]) {
///         weights.iter_mut().for_each(|weight| *weight = weight.clamp(-1.0, 1.0));
///     }
///     fn conjugate(&self, slope: &[f64]) -> f64 {
///         slope.iter().map(|entry| entry.abs()).sum()
///     }
/// }
/// ```
pub trait Regularizer: Send + Sync {
    /// R(`weights`). It must be finite at what [`prox`](Self::prox) gives, so allow for its rounding.
    fn value(&self, weights: &[f64]) -> f64;

    /// Replaces `weights` by the v that minimises `step`·R(v) + ½‖v − `weights`‖².
    fn prox(&self, step: f64, weights: &mut [f64]);

    /// The highest ⟨`slope`, w⟩ − R(w) over all w, which may be +∞. For a norm it is 0 within the unit ball of the dual
    /// norm, and +∞ outside. A value that is too high only loosens the bound.
    fn conjugate(&self, slope: &[f64]) -> f64;

    /// Fails unless it applies to so many weights.
    fn check_fit(&self, _num_weights: usize) -> Result<()> {
        Ok(())
    }
}

/// F(w) + R(w), for a finite sum F and a [`Regularizer`] R. [`Admm`](crate::solver::Admm) minimises it.
///
/// It is no finite sum itself, so no other solver can take it and overlook R.
#[derive(Clone)]
pub struct Regularized<P> {
    problem: P,
    regularizer: Arc<dyn Regularizer>,
    /// That of R, or less. It is −R*(0).
    least_value: f64,
}

impl<P: FiniteSum> Regularized<P> {
    /// Fails if `regularizer` does not fit the weights, or if `problem` has λ₁ or bounds: only one
    /// proximal map can have the last word on a weight, so they must be part of R.
    pub fn new(problem: P, regularizer: impl Regularizer + 'static) -> Result<Self> {
        regularizer.check_fit(problem.num_weights())?;
        if problem.l1() > 0.0 || !problem.bounds().limits().is_empty() {
            return Err(Error::InvalidOptions(
                "a regulariser cannot be added to an l1 term or bounds: make them part of it"
                    .into(),
            ));
        }
        let least_value = -regularizer.conjugate(&vec![0.0; problem.num_weights()]);
        Ok(Self { problem, regularizer: Arc::new(regularizer), least_value })
    }
}

impl<P> Regularized<P> {
    /// F. A [`CheckpointFile`](crate::solver::CheckpointFile) for it cannot see R, so describe R in its tag.
    pub fn problem(&self) -> &P {
        &self.problem
    }

    pub(crate) fn regularizer(&self) -> &dyn Regularizer {
        &*self.regularizer
    }

    pub(crate) fn is_regularizer_non_negative(&self) -> bool {
        self.least_value >= 0.0
    }

    /// The same R on another form of F.
    pub(crate) fn map<Q>(self, change: impl FnOnce(P) -> Q) -> Regularized<Q> {
        let Self { problem, regularizer, least_value } = self;
        Regularized { problem: change(problem), regularizer, least_value }
    }
}

impl<P: std::fmt::Debug> std::fmt::Debug for Regularized<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Regularized").field("problem", &self.problem).finish_non_exhaustive()
    }
}

impl<M: ScoreModel, O: InferenceOracle, L: Loss<O> + Clone> Risk<M, O, L>
where
    Self: Sync,
{
    /// The same problem plus `regularizer`, as [`Regularized::new`] makes it.
    pub fn with_regularizer(
        &self,
        regularizer: impl Regularizer + 'static,
    ) -> Result<Regularized<Self>> {
        Regularized::new(self.clone(), regularizer)
    }
}
