//! Rewrites a corpus for the solvers, and their weights for a predictor.

mod blocks;
pub(super) mod class_weights;
mod columns;
pub(super) mod duplicates;
pub(super) mod inheritance;
mod new_labels;
mod outliers;
pub(super) mod pieces;
pub(super) mod preprocessing;
pub(super) mod scaling;
pub(super) mod weights;
