//! The hinge and its smoothings. Their δφ is convex in f and in q, but not in both together.
//!
//! A witness on a subset of the labels extends to all labels, if the others get no probability and
//! very low scores. So the searches run on small subsets. They give upper bounds on H, unless the
//! subset holds every label.

mod corners;
mod hinge;
mod newton;
mod smoothed;
mod stationary;
mod subset;

pub(super) use hinge::HingeAnalysis;
pub(super) use smoothed::SmoothedAnalysis;
pub(super) use subset::Margin;
