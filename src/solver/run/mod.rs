//! What every run keeps: its state, budget and limits, and what it has evaluated and proved.

pub(super) mod best_plane;
pub(super) mod budget;
pub(super) mod conjugate;
pub(super) mod evaluation;
pub(super) mod limits;
pub(super) mod memory;
pub(super) mod minorant;
pub(super) mod order;
pub(super) mod pacing;
pub(super) mod plan;
pub(super) mod results;
pub(super) mod start;
pub(super) mod state;
pub(super) mod stop;
