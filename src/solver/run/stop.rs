//! Why a run ends.

use argmin::core::TerminationReason;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The gap to the lower bound is within the tolerance, or the target cost was reached.
    Converged,
    /// Another iteration would exceed the budget of oracle passes.
    Passes,
    /// The limit on iterations was reached.
    Iterations,
    /// Neither the objective nor the bound improves any more.
    Stalled,
    /// The executor's timeout passed.
    Timeout,
    /// The run was interrupted.
    Interrupted,
    /// The score on the dev set no longer improved.
    Dev,
    /// A solver from outside this crate gave a reason of its own, which argmin's state holds.
    Other,
    /// It would have converged, but its objective is [in doubt](crate::solver::TrainState::doubt).
    Unproved,
}

impl Stop {
    pub(super) const ALL: [Self; 7] = [
        Self::Unproved,
        Self::Converged,
        Self::Passes,
        Self::Iterations,
        Self::Stalled,
        Self::Timeout,
        Self::Interrupted,
    ];

    pub(crate) fn reason(self) -> TerminationReason {
        match self {
            Self::Converged => TerminationReason::SolverConverged,
            Self::Iterations => TerminationReason::MaxItersReached,
            Self::Timeout => TerminationReason::Timeout,
            Self::Interrupted => TerminationReason::Interrupt,
            Self::Passes | Self::Stalled | Self::Dev | Self::Other | Self::Unproved => {
                TerminationReason::SolverExit(self.to_string())
            }
        }
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::Passes => "used its budget of passes",
            Self::Iterations => "reached the limit on iterations",
            Self::Stalled => "stalled",
            Self::Unproved => "met its goal by an inexact search, which proves nothing",
            Self::Timeout => "ran out of time",
            Self::Dev => "stopped when the dev set no longer improved",
            Self::Other => "stopped for a reason of its own",
            Self::Interrupted => "was interrupted",
        })
    }
}
