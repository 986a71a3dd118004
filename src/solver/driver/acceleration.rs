//! The choices that shape the sequence of subproblems.

use serde::{Deserialize, Serialize};

/// Where the inner solver starts on each subproblem. A dual solver keeps its dual variables
/// instead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum WarmStart {
    /// At the proximal centre z. This is the most stable.
    #[default]
    ProxCenter,
    /// At the previous iterate.
    PreviousIterate,
    /// At the previous iterate, plus κ/(κ + λ) times the centre's last move.
    Extrapolated,
}

/// When the inner solver leaves a subproblem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InnerStop {
    /// After this many [steps](crate::solver::Method::step), such as epochs of SVRG. The default
    /// is 1.
    Rounds(usize),
    /// Once its proved gap is at most δ·(κ/2)‖w − z‖², as the theory asks, or after 100 rounds.
    /// δ is √q/(2 − √q) with q = λ/(λ + κ), or 1/(k + 1)² at step k if λ = 0. A solver without a
    /// [minorant](crate::solver::Method::minorant) gets one round.
    Accuracy,
}

impl Default for InnerStop {
    fn default() -> Self {
        Self::Rounds(1)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Acceleration {
    pub fixed_kappa: Option<f64>,
    pub warm_start: WarmStart,
    pub inner_stop: InnerStop,
    /// As published: κ is the same for all weights, and the momentum is never dropped.
    pub is_plain: bool,
    /// At λ = 0, step k takes k times the first κ.
    pub kappa_grows: bool,
    /// Whether a secant model takes the place of the momentum, where it can.
    #[serde(skip)]
    pub has_secants: bool,
}

impl Acceleration {
    /// No acceleration: κ = 0.
    pub fn none() -> Self {
        Self { fixed_kappa: Some(0.0), ..Self::default() }
    }

    pub fn keeps_last_center(&self) -> bool {
        self.warm_start == WarmStart::Extrapolated
    }
}
