//! Finds a first step size, from a few dozen oracle calls.
//!
//! Polyak's step, loss/‖gradient‖², adapts to the scale of the data, and suits a loss whose minimum
//! is zero. It is tried on the same examples, and if it fails there, a line search takes over.
//! Comparing short runs of SGD would not work: near zero every step raises the hinge loss at first,
//! so the smallest step would win.

use std::ops::Range;

use crate::Result;
use crate::solver::settings::settings;

/// The examples on which a solver tries out its first step, κ or μ. Later steps correct a
/// rough guess, so a few are enough.
pub(crate) const TRIAL_EXAMPLES: usize = 16;

/// A step is accepted if the loss falls by this share of what its gradient predicts. Above the
/// range the loss is still nearly linear, so the step is too short. Below it the step overshoots.
const ACCEPTED_SHARE: Range<f64> = 0.05..0.9;

/// A step that is too short grows by this factor, and one that is too long shrinks within the
/// range.
const GROWTH: f64 = 4.0;
const SHRINKAGE: [f64; 2] = [1e-3, 0.25];

/// Sums over the examples of a trial.
#[derive(Default)]
pub(crate) struct StepTrial {
    /// What the step would gain if the loss were linear.
    pub promise: f64,
    pub gain: f64,
}

/// Searches for a step size, starting at `polyak`. `try_step` returns `None` if the budget is
/// spent.
pub(crate) fn find(
    polyak: f64,
    mut try_step: impl FnMut(f64) -> Result<Option<StepTrial>>,
) -> Result<f64> {
    let guess = if polyak.is_normal() { polyak } else { 1.0 };
    let (mut step, mut first_share) = (guess, None);
    for _ in 0..settings().step_trials {
        let Some(trial) = try_step(step)? else { return Ok(step) };
        let share = trial.gain / trial.promise;
        if ACCEPTED_SHARE.contains(&share) || trial.promise == 0.0 || share.is_nan() {
            return Ok(step);
        }
        // At a kink the share is the same however small the step, so shrinking does not help. Fall
        // back on the guess, unless that raised the loss by more than it was predicted to lower it.
        let was_mild = *first_share.get_or_insert(share) > -1.0;
        if was_mild && share < ACCEPTED_SHARE.start && step < guess / settings().kink_shrinkage {
            return Ok(guess);
        }
        let to_parabola_minimum = 0.5 / (1.0 - share);
        step *= match share >= ACCEPTED_SHARE.end {
            true => GROWTH,
            false => to_parabola_minimum.clamp(SHRINKAGE[0], SHRINKAGE[1]),
        };
    }
    // No step is short enough at a tie, where every direction leads uphill for some example.
    Ok(step.max(guess))
}
