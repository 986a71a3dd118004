//! Signs, in the values of the objective, that the steps are too long.

use serde::{Deserialize, Serialize};

/// A run is circling if over this many steps it has gained less than this share of its rises.
const CIRCLING_STEPS: u32 = 16;
const CIRCLING_SHARE: f64 = 0.1;

/// Whether `value` is too far above the `lowest` so far to be noise.
pub(super) fn blows_up(value: f64, lowest: f64) -> bool {
    value > lowest + 2.0 * lowest.abs()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Values {
    pub last: f64,
    pub lowest: f64,
    /// Over the current window of steps.
    steps: u32,
    falls: f64,
    rises: f64,
}

impl Values {
    pub fn new(value: f64) -> Self {
        Self { last: value, lowest: value, ..Self::default() }
    }

    /// Takes in the next value, and the part of its change that is not the solver's doing.
    pub fn is_circling(&mut self, value: f64, shift: f64) -> bool {
        let change = value - self.last - shift;
        (self.last, self.lowest) = (value, self.lowest.min(value));
        self.falls += (-change).max(0.0);
        self.rises += change.max(0.0);
        self.steps += 1;
        if self.steps < CIRCLING_STEPS {
            return false;
        }
        let is_circling = self.falls - self.rises < CIRCLING_SHARE * self.rises;
        (self.steps, self.falls, self.rises) = (0, 0.0, 0.0);
        is_circling
    }
}
