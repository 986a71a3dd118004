//! The hinge and its smoothings. Their δφ is convex in f and in q, but not in both together.
//!
//! A witness among a few labels is one among all, if the others get no probability and very low
//! scores. So the searches run on small subsets, and give upper bounds unless a subset is the whole.

mod corners;
mod hinge;
mod newton;
mod smoothed;
mod stationary;
mod subset;

pub(super) use hinge::HingeAnalysis;
pub(super) use smoothed::SmoothedAnalysis;
pub(super) use subset::Margin;
