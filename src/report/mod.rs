//! Watches a run: an argmin observer, traces, and with the feature `plot`, SVG plots.

#[cfg(feature = "plot")]
mod convergence;
#[cfg(feature = "plot")]
mod plot;
mod progress;
mod trace;

#[cfg(feature = "plot")]
pub use convergence::Convergence;
#[cfg(feature = "plot")]
pub use plot::{Panel, Plot};
pub use progress::{OnProgress, Progress};
pub use trace::Trace;
