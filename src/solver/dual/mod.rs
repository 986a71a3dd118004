//! Solvers that work on the dual of the hinge objective.

mod ascent;
mod bcfw;
mod gram;
mod mixture;
mod working_set;

pub use bcfw::Bcfw;
pub use working_set::WorkingSet;
