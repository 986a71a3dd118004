//! The κ that each inner solver advises.

use super::row_steps::RowSteps;

/// A few rows with tiny steps must not raise κ for all the others by more than the inverse of this.
const MIN_LAG: f64 = 0.01;

/// The dual solver's first κ makes a dual step this many times Polyak's, if its first pass is not averaged.
const FIRST_DUAL_STEP: f64 = 10.0;

/// Its κ stays within these multiples of the first, so that one odd ratio cannot run away with it.
const DUAL_RANGE: [f64; 2] = [1e-12, 20.0];

/// A new κ makes all products of planes stale. So it moves only when the ratio of the norms has left
/// this range, and then by a large factor.
const BALANCED: std::ops::Range<f64> = 0.4..2.5;
const DUAL_CHANGE: f64 = 2.0;

/// The fall of κ where it only delays the minimiser of the known planes.
const RELEASE: f64 = 0.25;

/// Rows with small steps lag behind and need more momentum. So κ is advised for a step this
/// much below the typical one: halfway, in logarithm, to the smallest.
fn lag(rows: &RowSteps) -> f64 {
    (rows.smallest_factor() / rows.typical_factor).sqrt().clamp(MIN_LAG, 1.0)
}

/// The κ at which an epoch of this many `steps` gets near its minimiser: η·steps·(λ + κ) = 2.
pub(crate) fn for_svrg(step: f64, rows: &RowSteps, steps: usize, lambda: f64) -> f64 {
    let lagging_step = step * rows.typical_factor * lag(rows);
    (2.0 / (lagging_step * steps as f64) - lambda).max(0.0)
}

/// The κ at which the dual variables and the weights are equally far from zero.
#[derive(Clone, Debug, Default)]
pub(crate) struct DualKappa {
    pub first: f64,
    pub current: f64,
}

impl DualKappa {
    /// From the mean loss of a few examples, and the mean square of their slopes over n.
    pub fn new(loss: f64, square: f64, fallback: f64) -> Self {
        let kappa = square / loss / FIRST_DUAL_STEP;
        let first = if kappa.is_normal() { kappa } else { fallback };
        Self { first, current: first }
    }

    /// Starts from Polyak's own step, since an average of longer ones is noisy.
    pub fn shorten_first_steps(&mut self) {
        self.current = self.first * FIRST_DUAL_STEP;
    }

    pub fn release(&mut self) {
        self.current = (RELEASE * self.current).max(DUAL_RANGE[0] * self.first);
    }

    /// `dual_norm` is Σ‖ḡᵢ‖²/(λ + κ), and `primal_norm` is κ‖w‖².
    pub fn balance(&mut self, dual_norm: f64, primal_norm: f64) {
        let ratio = dual_norm / primal_norm;
        // Where all margins are met the ratio is 0, and only a smaller κ lets the weights shrink.
        if ratio.is_finite() && !BALANCED.contains(&ratio) {
            let [lowest, highest] = DUAL_RANGE.map(|multiple| multiple * self.first);
            let change = if ratio > 1.0 { DUAL_CHANGE } else { DUAL_CHANGE.recip() };
            self.current = (self.current * change).clamp(lowest, highest);
        }
    }
}
