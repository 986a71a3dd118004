//! Notices a run that no longer gets anywhere.

/// A run has stalled once this many evaluations, and a fifth of all, brought no progress.
const IDLE_EVALUATIONS: u64 = 50;

/// A relative change that is no more than rounding.
const NO_PROGRESS: f64 = 1e-14;

/// A run that only a tolerance can end has also stalled once this many evaluations, and half of
/// all, did not shrink its gap to this share.
const CREEPING_EVALUATIONS: u64 = 1000;
const GAP_SHARE: f64 = 0.9;

#[derive(Clone, Debug, Default)]
pub(crate) struct Stall {
    pub evaluations: u64,
    pub last_progress: u64,
    /// The gap when it last shrank by enough, and when that was.
    pub gap: Option<f64>,
    pub last_shrinking: u64,
}

impl Stall {
    pub fn count_evaluation(&mut self) {
        self.evaluations += 1;
    }

    /// Counts it as progress if a value that should fall has done so.
    pub fn note_fall(&mut self, lowest: f64, value: f64) {
        if lowest - value > NO_PROGRESS * value.abs() {
            self.last_progress = self.evaluations;
        }
    }

    pub fn note_gap(&mut self, gap: f64) {
        if self.gap.is_none_or(|earlier| gap < GAP_SHARE * earlier) {
            (self.gap, self.last_shrinking) = (Some(gap), self.evaluations);
        }
    }

    pub fn has_stalled(&self, is_open_ended: bool) -> bool {
        let is_creeping = self.evaluations - self.last_shrinking
            >= CREEPING_EVALUATIONS.max(self.evaluations / 2);
        self.evaluations - self.last_progress >= IDLE_EVALUATIONS.max(self.evaluations / 5)
            || is_open_ended && is_creeping
    }
}
