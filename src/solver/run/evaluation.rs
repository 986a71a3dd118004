//! What a full pass tells about a point.

use ndarray::Array1;

use super::minorant::rounding;
use crate::Result;
use crate::problem::{FiniteSum, LossValue, PassMemory};
use crate::solver::Minorant;
use crate::weights::penalty::Penalty;
use crate::weights::sweep;

/// The value of F at a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Evaluation {
    /// F as its gradient sees it.
    pub(crate) value: f64,
    /// At least the true F, also where top-K searches were cut short.
    pub(crate) objective: f64,
    /// F with the hinge in place of its smoothing.
    pub(crate) hinge_objective: Option<f64>,
    /// What the smoother adds to F. It is also dF/d(ln μ).
    pub(crate) smoothing_term: Option<f64>,
}

impl Evaluation {
    /// An exact value.
    pub fn new(objective: f64) -> Self {
        Self { value: objective, objective, hinge_objective: None, smoothing_term: None }
    }

    /// Makes a full pass without a gradient.
    pub(crate) fn of(problem: &impl FiniteSum, weights: &[f64]) -> Result<Self> {
        let loss = problem.full_pass(weights, None, &mut PassMemory::default())?;
        Ok(Self::with_penalty(loss, Penalty::of(problem).at(weights)))
    }

    pub(crate) fn with_penalty(loss: LossValue, penalty: f64) -> Self {
        Self {
            value: loss.value + penalty,
            objective: loss.upper_bound + penalty,
            hinge_objective: loss.hinge.map(|hinge| hinge + penalty),
            smoothing_term: loss.mean_violation.map(|violation| loss.value - violation),
        }
    }
}

/// The tangent plane of the mean loss at the point that was evaluated last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tangent {
    pub gradient: Array1<f64>,
    pub memory: PassMemory,
    /// `None` unless the problem is convex.
    pub offset: Option<f64>,
    pub smoothing_term: Option<f64>,
}

impl Tangent {
    pub fn keeping_gradients(bytes: usize) -> Self {
        Self { memory: PassMemory::keeping_gradients(bytes), ..Self::default() }
    }

    /// Makes a full pass.
    pub fn evaluate(&mut self, problem: &impl FiniteSum, weights: &[f64]) -> Result<Evaluation> {
        let gradient = sweep::sized(&mut self.gradient, weights.len());
        let loss = problem.full_pass(weights, Some(gradient), &mut self.memory)?;
        let terms = |w: f64, slope: f64| [w * w, w.abs(), w * slope, (w * slope).abs()];
        let [squared_norm, l1_norm, rise, size] = sweep::sums(weights, gradient, terms);
        let penalty = Penalty::of(problem).of_norms([squared_norm, l1_norm]);
        let evaluation = Evaluation::with_penalty(loss, penalty);
        self.offset =
            problem.is_convex().then_some(loss.value - rise - rounding(loss.value.abs() + size));
        self.smoothing_term = evaluation.smoothing_term;
        Ok(evaluation)
    }

    pub fn minorant(&self) -> Option<Minorant<'_>> {
        let offset = self.offset?;
        let hinge_offset = self.smoothing_term.map(|term| offset - term);
        Some(Minorant { offset, slope: sweep::slice(&self.gradient), hinge_offset })
    }
}
