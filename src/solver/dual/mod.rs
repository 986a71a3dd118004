//! Solvers that work on the dual of the hinge objective.

pub(super) mod ascent;
mod batch;
mod bcfw;
pub(super) mod cached_ascent;
mod gram;
pub(super) mod mixture;
mod passes;
mod ray;
mod step;
mod visit;
mod working_set;

pub use bcfw::Bcfw;
pub use working_set::WorkingSet;
