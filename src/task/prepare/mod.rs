//! Rewrites a corpus for the solvers, and their weights for a predictor.

pub(super) mod class_weights;
pub(super) mod inheritance;
pub(super) mod preprocessing;
pub(super) mod scaling;
pub(super) mod twins;
pub(super) mod weights;
