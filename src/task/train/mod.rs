//! Options, and the run that they ask for.

pub(super) mod conflicts;
pub(super) mod defaults;
pub(super) mod early_stopping;
pub(super) mod fit;
pub(super) mod identity;
pub(super) mod lambda_search;
mod least_squares;
pub(super) mod objective;
pub(super) mod options;
mod patterns;
pub(super) mod solvers;
