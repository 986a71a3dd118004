//! What a full pass tells about a point.

use std::sync::Arc;

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::minorant::rounding;
use crate::Result;
use crate::file::fields::packed;
use crate::problem::{FiniteSum, LossValue, PassMemory};
use crate::solver::Minorant;
use crate::weights::pattern::Pattern;
use crate::weights::penalty::{self, Penalty};
use crate::weights::sweep;

/// The value of F at a point.
#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// The value that goes with the gradient. It is below the true F if searches were cut short.
    pub(crate) value: f64,
    /// An upper bound on the true F, even if top-K searches were cut short. Under Casimir it is the
    /// hinge objective, which may be unknown.
    pub(crate) objective: Option<f64>,
    /// F with the hinge in place of its smoothing.
    pub(crate) hinge_objective: Option<f64>,
    /// What the smoother adds to F. It is also dF/d(ln μ).
    pub(crate) smoothing_term: Option<f64>,
    /// About how much a change of the problem has moved the value since the last evaluation.
    pub(crate) shift: f64,
    /// The passes that the evaluation took beyond the first.
    pub(crate) further_passes: f64,
    /// The weights that were evaluated, if they are not the given ones.
    pub(crate) weights: Option<(Array1<f64>, Option<Arc<Pattern>>)>,
}

impl Evaluation {
    /// An exact value.
    pub fn new(objective: f64) -> Self {
        Self { value: objective, objective: Some(objective), ..Self::default() }
    }

    /// The objective if it is known, and otherwise the value.
    pub(crate) fn cost(&self) -> f64 {
        self.objective.unwrap_or(self.value)
    }

    /// With a further `l1`·‖`weights`‖₁.
    pub(crate) fn with_l1(self, l1: f64, weights: &[f64]) -> Self {
        self.plus(if l1 > 0.0 { l1 * penalty::norms(weights)[1] } else { 0.0 })
    }

    pub(crate) fn plus(mut self, term: f64) -> Self {
        let known = self.objective.iter_mut().chain(&mut self.hinge_objective);
        known.chain([&mut self.value]).for_each(|value| *value += term);
        self
    }

    /// Makes a full pass without a gradient.
    pub(crate) fn of(problem: &(impl FiniteSum + ?Sized), weights: &[f64]) -> Result<Self> {
        let loss = problem.full_pass(weights, None, &mut PassMemory::default())?;
        Ok(Self::with_penalty(loss, Penalty::of(problem).at(weights)))
    }

    pub(crate) fn with_penalty(loss: LossValue, penalty: f64) -> Self {
        Self {
            value: loss.value + penalty,
            objective: Some(loss.upper_bound + penalty),
            hinge_objective: loss.hinge.map(|hinge| hinge + penalty),
            smoothing_term: loss.mean_violation.map(|violation| loss.value - violation),
            ..Self::default()
        }
    }
}

/// The tangent plane of the mean loss at the point that was evaluated last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tangent {
    #[serde(with = "packed")]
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
    pub fn evaluate(
        &mut self,
        problem: &(impl FiniteSum + ?Sized),
        weights: &[f64],
    ) -> Result<Evaluation> {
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
        Some(Minorant { hinge_offset, ..Minorant::new(offset, sweep::slice(&self.gradient)) })
    }
}
