//! The record of how a loss and λ were chosen.

use serde::{Deserialize, Serialize};

use super::LossKind;

/// How training chose what its options left open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// What was chosen and why, in one line.
    pub reason: String,
    /// The field of a [`TestResult`](super::TestResult) that the trials were scored by, if there were any.
    pub metric: Option<String>,
    /// The number of examples that each trial was scored on, while it trained on the others.
    pub held_out: usize,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
    /// Whether the chosen trial clearly beat the best constant prediction on the held-out examples.
    pub beats_constant: Option<bool>,
    /// The oracle calls of all trials, divided by n.
    pub oracle_passes: f64,
}

/// One loss and λ, trained to a loose tolerance and scored on held-out examples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The loss.
    pub loss: LossKind,
    /// λ for the full corpus. The trial trains on a subset, with the same λ·n.
    pub lambda: f64,
    /// The value of the metric.
    pub score: f64,
    /// The mean log loss of the true labels at the best temperature, where the choice needed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_loss: Option<f64>,
}
