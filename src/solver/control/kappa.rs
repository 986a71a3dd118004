//! The κ that SVRG advises.

use super::row_steps::RowSteps;
use crate::solver::settings::settings;

/// Rows with small steps lag behind and need more momentum. So κ is advised for a step this
/// much below the typical one: halfway, in logarithm, to the smallest.
fn lag(rows: &RowSteps) -> f64 {
    (rows.smallest_factor() / rows.typical_factor).sqrt().clamp(settings().min_lag, 1.0)
}

/// The κ at which an epoch of this many `steps` gets near its minimiser: η·steps·(λ + κ) = 2.
pub(crate) fn for_svrg(step: f64, rows: &RowSteps, steps: usize, lambda: f64) -> f64 {
    let lagging_step = step * rows.typical_factor * lag(rows);
    (2.0 / (lagging_step * steps as f64) - lambda).max(0.0)
}
