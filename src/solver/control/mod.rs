//! The decisions about a step, a preconditioner, μ or γ, and the monitor that detects trouble.

pub(super) mod batch_size;
pub(super) mod first_step;
pub(super) mod gamma;
pub(super) mod momentum;
pub(super) mod monitor;
pub(super) mod preconditioner;
pub(super) mod row_sizes;
pub(super) mod row_steps;
pub(super) mod secants;
pub(super) mod smoothing_schedule;
pub(super) mod step;
