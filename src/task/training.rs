//! The record of a training run.

use serde::{Deserialize, Serialize};

use super::{Choice, LossKind, SolverKind};
use crate::problem::OracleCalls;
use crate::solver::Stop;

/// How a model was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Training {
    /// The number of sequences or rows, n.
    pub examples: usize,
    /// The number of examples behind the model that it continued, if any.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier_examples: usize,
    /// The number of weights in the objective, zeros included.
    pub weights: usize,
    /// The loss.
    pub loss: LossKind,
    /// μ of the loss, if it is a smoothed hinge.
    pub mu: Option<f64>,
    /// The solver that ran.
    pub solver: SolverKind,
    /// λ.
    pub lambda: f64,
    /// λ₁.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub l1: f64,
    /// The objective at the model's weights.
    pub objective: f64,
    /// A proved lower bound on the optimum, if λ or λ₁ is positive.
    pub lower_bound: Option<f64>,
    /// Whether an inexact search may have understated the objective. Its gap to the bound is then not proved.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub is_in_doubt: bool,
    /// All oracle calls, with those of any trials, divided by n.
    pub oracle_passes: f64,
    /// The calls by kind.
    pub oracle_calls: OracleCalls,
    /// Why the run ended.
    pub stop: Stop,
    /// How the model did on the dev set, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dev: Option<DevResult>,
    /// How λ, the loss and the temperature were chosen, unless nothing was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    /// How the two decoders did on held-out examples, if they were compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decoders: Option<DecoderScores>,
    /// What its user should know about the model, a sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The program whose model this was, if it was imported. The other fields then say nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported_from: Option<String>,
}

fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How a model did on the held-out data of its training.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DevResult {
    /// The field of a [`TestResult`](super::TestResult) that chose the weights.
    pub metric: String,
    /// Its value for them, under the decoder that the model keeps.
    pub score: f64,
    /// The temperature that was fitted there.
    #[serde(flatten)]
    pub confidence: TemperatureFit,
}

/// How each [`Decoder`](super::Decoder) did on the dev set, or else on a trial's held-out examples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DecoderScores {
    /// The field of a [`TestResult`](super::TestResult) that the scores are.
    pub metric: String,
    /// The number of examples that were scored.
    pub held_out: usize,
    /// The score of the best outputs.
    pub best: f64,
    /// That of the outputs with the least risk.
    pub risk: f64,
    /// That of the difference between the two.
    pub standard_error: f64,
    /// The metric that training went by, if that is another one and the least risk did worse by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worse_by: Option<String>,
}

/// A fitted temperature, with the expected calibration error of the predicted labels: the mean
/// distance between their confidence and their accuracy, over 15 equal bins of confidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TemperatureFit {
    /// What the scores are divided by.
    pub temperature: f64,
    /// The error at the temperature that the model had, or at 1.
    pub calibration_error_before: f64,
    /// The error at the fitted one, on the same data.
    pub calibration_error_after: f64,
}

impl Training {
    /// The F1 of the weights on the dev set, or else of the chosen trial.
    pub(super) fn held_out_f1(&self) -> Option<f64> {
        let on_dev = self.dev.as_ref().filter(|dev| dev.metric == "f1").map(|dev| dev.score);
        on_dev.or_else(|| {
            let choice =
                self.choice.as_ref().filter(|choice| choice.metric.as_deref() == Some("f1"))?;
            let mut trials = choice.trials.iter();
            Some(trials.find(|trial| (trial.loss, trial.lambda) == (self.loss, self.lambda))?.score)
        })
    }

    /// For weights that are only being tried out.
    pub(super) fn blank() -> Self {
        Self {
            examples: 0,
            earlier_examples: 0,
            weights: 0,
            loss: LossKind::Hinge,
            mu: None,
            solver: SolverKind::Auto,
            lambda: 0.0,
            l1: 0.0,
            objective: 0.0,
            lower_bound: None,
            is_in_doubt: false,
            oracle_passes: 0.0,
            oracle_calls: OracleCalls::default(),
            stop: Stop::Interrupted,
            dev: None,
            choice: None,
            decoders: None,
            warnings: Vec::new(),
            imported_from: None,
        }
    }
}
