//! Why an objective may be too low.

/// Why the objective that a run reports may lie below the true one. No gap is then proved, and the
/// run never ends as [converged](crate::solver::Stop::Converged). Its lower bound still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    /// An oracle [says](crate::oracle::InferenceOracle::exactness) that it may miss outputs.
    Approximate,
    /// An oracle that claims to be exact is not: the truth, or an output that it gave earlier,
    /// scored higher than its result.
    #[non_exhaustive]
    Beaten {
        /// The first example on which that happened, from 0.
        example: usize,
    },
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Approximate => f.write_str("the search is approximate"),
            Self::Beaten { example } => {
                write!(f, "the search of example {example} is not exact: a known output beat it")
            }
        }
    }
}
