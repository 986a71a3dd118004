//! Block-coordinate ascent on the dual of the hinge objective.
//!
//! Each output of an example gives a *plane*: its margin violation, as a linear function of the
//! scores. The example's loss is its highest plane. The terms used here are:
//!
//! - *mixture*: an example's dual variables, a distribution over the planes that are cached for it;
//! - *mass* and *height*: a plane's probability in the mixture, and its value at the scores;
//! - *gap*: the highest plane's height minus the mixture's mean height;
//! - *lead*: how far the oracle's new plane lies above the highest cached one;
//! - *sweep*: one step on each example, with or without oracle calls;
//! - *block*: the part scores of one item, or of one row of shared weights.
//!
//! Let ḡ be the mean slope of the mixtures. The *free* weights are (κz − ḡ)/(λ + κ). The weights
//! are the free ones, soft-thresholded at λ₁/(λ + κ) and clipped to their bounds. Both operations
//! can only lower the dual's curvature, so a step that ignores them still raises the dual.
//!
//! Only the frequent rows have a proximal term, with a κ and a centre z. These *centred* rows and
//! the shared weights are the *coordinates* that the driver sees. The other rows, the *rest*,
//! follow from ḡ alone.
//!
//! On a cluster each rank steps as if its examples were all, and the ranks then add up their
//! slopes. That is CoCoA+ (Ma and others, 2015).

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
