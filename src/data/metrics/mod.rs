//! Scores predictions against the truth.

pub(super) mod chunks;
pub(super) mod scores;
pub(super) mod tags;
