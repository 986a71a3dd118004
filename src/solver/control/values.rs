//! Signs, in the values of the objective, that the steps are too long.

/// A run is circling if over this many steps it has gained less than this share of its rises.
const CIRCLING_STEPS: u32 = 16;
const CIRCLING_SHARE: f64 = 0.1;

/// So is a run without a new lowest value in this many steps. A few examples for which the step is
/// too long can hold it there, unseen by the inner solver's own probes.
const IDLE_STEPS: u32 = 3;

/// Whether `value` is too far above the `lowest` so far to be noise.
pub(crate) fn blows_up(value: f64, lowest: f64) -> bool {
    value > lowest + 2.0 * lowest.abs()
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    pub last: f64,
    pub lowest: f64,
    /// Over the current window of steps.
    pub steps: u32,
    pub falls: f64,
    pub rises: f64,
    /// Steps since the last new lowest value, unless the problem has changed and values do not compare.
    pub idle: Option<u32>,
}

impl Values {
    pub fn new(value: f64) -> Self {
        Self { last: value, lowest: value, idle: Some(0), ..Self::default() }
    }

    /// Takes in the next value, and the part of its change that is not the solver's doing.
    pub fn is_circling(&mut self, value: f64, shift: f64) -> bool {
        let change = value - self.last - shift;
        let count = |idle: u32| if value < self.lowest { 0 } else { idle.saturating_add(1) };
        self.idle = self.idle.filter(|_| shift == 0.0).map(count);
        (self.last, self.lowest) = (value, self.lowest.min(value));
        self.falls += (-change).max(0.0);
        self.rises += change.max(0.0);
        self.steps += 1;
        let is_idle = self.idle == Some(IDLE_STEPS);
        if self.steps < CIRCLING_STEPS && !is_idle {
            return false;
        }
        let is_circling = is_idle || self.falls - self.rises < CIRCLING_SHARE * self.rises;
        (self.steps, self.falls, self.rises) = (0, 0.0, 0.0);
        is_circling
    }
}
