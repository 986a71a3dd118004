//! The choices that shape the outer loop.

use serde::{Deserialize, Serialize};

/// Where the inner solver starts on each subproblem. A dual solver keeps its dual variables instead.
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
    /// After this many calls of [`solve`](super::inner::InnerSolver::solve), such as epochs of SVRG. The default is 1.
    Rounds(usize),
    /// Once its proved gap is at most δ·(κ/2)‖w − z‖², as the theory asks, or after 100 rounds.
    /// δ is √q/(2 − √q) with q = λ/(λ + κ), or 1/(k + 1)² at step k if λ = 0. A solver without a
    /// [minorant](super::inner::InnerSolver::minorant) gets one round.
    Accuracy,
}

impl Default for InnerStop {
    fn default() -> Self {
        Self::Rounds(1)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub fixed_kappa: Option<f64>,
    pub warm_start: WarmStart,
    pub inner_stop: InnerStop,
    /// As published: the whole of κ is in the subproblem, and the momentum is never dropped.
    pub is_plain: bool,
    /// At λ = 0, step k takes k times the first κ.
    pub kappa_grows: bool,
}

impl Settings {
    /// Whether the user has left the loop's shape to the solver.
    pub fn are_automatic(&self) -> bool {
        let Self { fixed_kappa, warm_start, inner_stop, is_plain, .. } = *self;
        (fixed_kappa, warm_start, inner_stop, is_plain) == Default::default()
    }

    pub fn unaccelerated() -> Self {
        Self { fixed_kappa: Some(0.0), ..Self::default() }
    }
}
