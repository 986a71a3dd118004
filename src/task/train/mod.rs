//! Options, and the run that they ask for.

pub(super) mod conflicts;
pub(super) mod decoders;
mod defaults;
mod diagnosis;
pub(super) mod early_stopping;
mod eval_metric;
pub(super) mod fit;
pub(super) mod folds;
mod held_out;
pub(super) mod identity;
pub(super) mod lambda_search;
mod least_squares;
pub(super) mod minimize;
pub(super) mod objective;
pub(super) mod options;
mod partial;
mod patterns;
mod resumption;
mod scorer;
mod search;
mod selection;
pub(super) mod solvers;
mod split;
mod task_oracle;
mod trials;
