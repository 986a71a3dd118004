//! Block-coordinate ascent on the dual of the hinge objective.
//!
//! With ḡ the mean slope of the examples' mixtures, the *free* weights are (κz − ḡ)/(λ + κ). The weights are
//! those, thresholded at λ₁/(λ + κ) and clipped. Both can only lower the dual's curvature, so a step that
//! ignores them still goes uphill.
//!
//! Only the frequent rows have a κ and a centre z. They and the shared weights
//! are the *coordinates* that the driver sees. The rest is minimised out, and follows from ḡ alone.
//!
//! On a cluster each rank steps as if its examples were all, and the ranks then add up their slopes. That is
//! CoCoA+ (Ma and others, 2015).

mod ascent;
mod bcfw;
mod evaluation;
mod geometry;
mod gram;
mod iterate;
mod mixture;
mod path;
mod ray;
mod search;
mod start;
mod step;
mod subproblem;
mod sweep;
mod working_set;

pub use bcfw::Bcfw;
pub use path::LambdaPath;
pub use working_set::WorkingSet;
