//! The part of a run's state that belongs to the driver.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::best_plane::BestPlane;
use crate::file::fields::{counter, packed};
use crate::solver::control::momentum::Momentum;
use crate::solver::control::monitor::Trend;
use crate::solver::control::secants::Secants;

/// What the driver keeps between iterations. Its vectors are in the method's coordinates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DriverMemory {
    #[serde(deserialize_with = "counter")]
    pub steps: u64,
    pub kappa: f64,
    pub momentum: Momentum,
    /// The secant model. If it is set, it replaces the momentum.
    pub secants: Option<Secants>,
    #[serde(with = "packed")]
    pub iterate: Array1<f64>,
    /// Whether the method has evaluated the iterate. Under Casimir the objective may still be
    /// unknown.
    pub is_evaluated: bool,
    /// z, and the one before it if the warm start needs that.
    #[serde(with = "packed")]
    pub center: Array1<f64>,
    #[serde(with = "packed")]
    pub previous_center: Array1<f64>,
    #[serde(skip)]
    pub spare: Array1<f64>,
    pub trend: Trend,
    /// The plane that proves the lower bound.
    pub certificate: BestPlane,
    pub pacing: Pacing,
}

/// What the driver remembers in order to decide when to evaluate next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pacing {
    /// The number of passes at which the next evaluation is due.
    pub next_evaluation: f64,
    /// The gap to the lower bound by the solver's latest guess.
    pub guessed_gap: Option<f64>,
    /// The true gap over the guessed one, when last both were known.
    pub correction: Option<f64>,
}
