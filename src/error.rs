//! The crate's one error type.

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong in this crate.
///
/// argmin's `Executor` returns its own error type. `Error::from` turns that back into the
/// variant that was raised.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting lies outside its range.
    #[error("{name} must be {expected}, but is {}", short(*value))]
    #[non_exhaustive]
    Parameter {
        /// The setting.
        name: &'static str,
        /// The rejected value.
        value: f64,
        /// The allowed range, in words.
        expected: &'static str,
    },
    /// Two sizes that must agree do not.
    #[error("expected {expected} {what}, found {found}")]
    #[non_exhaustive]
    Length {
        /// What was counted.
        what: &'static str,
        /// The size that fits.
        expected: usize,
        /// The size that was given.
        found: usize,
    },
    /// An index points past the end.
    #[error("{what} {index} is out of range: there are {len}")]
    #[non_exhaustive]
    Index {
        /// What was indexed.
        what: &'static str,
        /// The rejected index.
        index: usize,
        /// The number of valid indices.
        len: usize,
    },
    /// A number is NaN, infinite or too large to compute with.
    #[error("{what} is {value:e}, which is not a usable number")]
    #[non_exhaustive]
    NotFinite {
        /// Which number.
        what: String,
        /// Its value.
        value: f64,
    },
    /// Constraints or scores of −∞ rule out every output.
    #[error("every output is forbidden")]
    Infeasible,
    /// An edge of a [graph cut](crate::oracle::GraphCut) favours ends that differ.
    #[error(
        "edge {edge}, between nodes {} and {}, is not submodular: it favours differing labels by {reward}",
        ends.0, ends.1
    )]
    #[non_exhaustive]
    NotSubmodular {
        /// The edge's position, from 0.
        edge: usize,
        /// The nodes that it joins.
        ends: (usize, usize),
        /// The mean score of differing labels, less that of equal ones.
        reward: f64,
    },
    /// Exact inference would need more than it is allowed.
    #[error("the search needs more than {limit} {what}: {remedy}")]
    #[non_exhaustive]
    Limit {
        /// What was counted.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
        /// What would help.
        remedy: &'static str,
    },
    /// An oracle breaks the contract of its trait. See [`Conformance`](crate::oracle::Conformance).
    #[error("the oracle is faulty: {0}")]
    Nonconforming(String),
    /// A model's products are not its derivatives. See
    /// [`check_derivatives`](crate::model::check_derivatives).
    #[error("the model is faulty: {0}")]
    WrongDerivative(String),
    /// A value is not one of its oracle's outputs.
    #[error("invalid output: {0}")]
    InvalidOutput(String),
    /// There is nothing to learn from.
    #[error("there are no examples")]
    NoExamples,
    /// An option has no such value, or options do not go together.
    #[error("{0}")]
    InvalidOptions(String),
    /// Data that was given in memory cannot be used as it is.
    #[error("{0}")]
    InvalidInput(String),
    /// The request is valid, but this oracle, model, solver or build cannot serve it.
    #[error("{0}")]
    Unsupported(String),
    /// A checkpoint was read, but describes no possible run.
    #[error("the saved run is damaged: {what} holds impossible values")]
    #[non_exhaustive]
    DamagedRun {
        /// The part of the run.
        what: String,
    },
    /// The work was refused before it could exhaust the memory.
    #[error("{what} takes about {}, more memory than there is", size(*bytes))]
    #[non_exhaustive]
    OutOfMemory {
        /// The work.
        what: String,
        /// What it would take.
        bytes: usize,
    },
    /// One example failed. [`Error::root`] gives the cause.
    #[error("example {index}: {cause}")]
    #[non_exhaustive]
    Example {
        /// The example's position, from 0.
        index: usize,
        /// What went wrong with it.
        cause: Box<Error>,
    },
    /// One rank of a [cluster](crate::cluster::Cluster::run) failed. Every rank gets this.
    #[error("rank {rank}: {cause}")]
    #[non_exhaustive]
    Rank {
        /// The first that did.
        rank: usize,
        /// Its error's message.
        cause: String,
    },
    /// A run failed after it had reached usable weights. [`Error::root`] gives the cause, and
    /// [`Error::last_good_weights`] the weights.
    #[error("{}", .0.cause)]
    Aborted(Box<Aborted>),
    /// One line of a data file is malformed.
    #[error("{file}:{line}: {cause}")]
    #[non_exhaustive]
    Line {
        /// The file's name.
        file: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// A data or model file cannot be used as a whole.
    #[error("{file}: {cause}")]
    #[non_exhaustive]
    File {
        /// The file's name.
        file: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Reading or writing failed.
    #[error("{file}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The file's name.
        file: String,
        /// The operating system's error.
        cause: std::io::Error,
    },
    /// An error from a user's oracle, model, loss or solver. See [`Error::user`].
    #[error(transparent)]
    User(Box<dyn std::error::Error + Send + Sync>),
    /// A crate that this one uses has failed, such as an encoder or a factorisation.
    #[error("{cause}")]
    #[non_exhaustive]
    Internal {
        /// Its message.
        cause: String,
    },
}

/// Formats `value`, with an exponent if it is tiny or huge.
fn short(value: f64) -> String {
    if value == 0.0 || (1e-6..1e15).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}

fn size(bytes: usize) -> String {
    match bytes as f64 / f64::from(1 << 20) {
        mebibytes if mebibytes < 1e4 => format!("{mebibytes:.0} MiB"),
        mebibytes => format!("{:.0} GiB", mebibytes / 1024.0),
    }
}

/// The content of [`Error::Aborted`]. It has no name outside this crate.
pub struct Aborted {
    cause: Error,
    weights: Vec<f64>,
}

impl std::fmt::Debug for Aborted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Aborted").field("cause", &self.cause).finish_non_exhaustive()
    }
}

impl Error {
    /// Wraps your own error, or a message, so that it comes back from a run as it was.
    pub fn user(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::User(error.into())
    }

    /// The error without any [`Error::Example`] or [`Error::Aborted`] around it.
    pub fn root(&self) -> &Self {
        match self {
            Self::Example { cause, .. } => cause.root(),
            Self::Aborted(aborted) => aborted.cause.root(),
            other => other,
        }
    }

    /// The position of the example that failed, if one did.
    pub fn example(&self) -> Option<usize> {
        match self {
            Self::Example { index, .. } => Some(*index),
            Self::Aborted(aborted) => aborted.cause.example(),
            _ => None,
        }
    }

    /// The last weights that a failed run of [`ProxLinear`](crate::solver::ProxLinear) had
    /// accepted.
    pub fn last_good_weights(&self) -> Option<&[f64]> {
        if let Self::Aborted(aborted) = self { Some(&aborted.weights) } else { None }
    }

    pub(crate) fn with_last_good_weights(self, weights: &[f64]) -> Self {
        Self::Aborted(Box::new(Aborted { cause: self, weights: weights.to_vec() }))
    }

    pub(crate) fn in_example(self, index: usize) -> Self {
        match self {
            located @ Self::Example { .. } => located,
            cause => Self::Example { index, cause: Box::new(cause) },
        }
    }

    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::Internal { cause: cause.to_string() }
    }

    pub(crate) fn io(file: impl ToString, cause: std::io::Error) -> Self {
        Self::Io { file: file.to_string(), cause }
    }

    pub(crate) fn file(file: impl ToString, cause: impl ToString) -> Self {
        Self::File { file: file.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn line(file: impl ToString, line: usize, cause: impl ToString) -> Self {
        Self::Line { file: file.to_string(), line, cause: cause.to_string() }
    }
}

impl From<argmin::core::Error> for Error {
    fn from(error: argmin::core::Error) -> Self {
        error.downcast().unwrap_or_else(Self::user)
    }
}
