//! The account of oracle passes.

use crate::solver::Interrupt;

/// The least that moves a run on: a pass of steps, and the evaluation of its result.
pub(crate) const PASS_AND_EVALUATION: f64 = 2.0;

/// That, after the evaluation of the start. A search for a first setting must leave this much.
pub(crate) const FIRST_ITERATION: f64 = 1.0 + PASS_AND_EVALUATION;

/// The oracle passes that a solver may spend.
#[derive(Clone, Debug)]
pub struct Budget {
    allowed: f64,
    spent: f64,
    /// The rounding error of `spent`, which sums one share of a pass for each oracle call.
    carry: f64,
    pub(crate) interrupt: Option<Interrupt>,
    pub(crate) has_refused: bool,
}

/// Shares of a pass do not add up exactly. This is far below the share of one call.
const ROUNDING: f64 = 1e-11;

pub(super) fn fits(passes: f64, allowed: f64) -> bool {
    passes <= allowed + ROUNDING
}

impl Budget {
    /// A budget of `passes`, which may be infinite.
    pub fn new(passes: f64) -> Self {
        Self { allowed: passes, spent: 0.0, carry: 0.0, interrupt: None, has_refused: false }
    }

    /// Whether `passes` more may be made. After a refusal the run differs from one with a larger
    /// budget, so it is no longer checkpointed.
    pub fn affords(&mut self, passes: f64) -> bool {
        let is_interrupted = self.interrupt.as_ref().is_some_and(Interrupt::is_raised);
        let affords = fits(self.spent + passes, self.allowed) && !is_interrupted;
        self.has_refused |= !affords;
        affords
    }

    /// Lets `work` spend all but `passes` of what is left.
    pub(crate) fn reserving<R>(&mut self, passes: f64, work: impl FnOnce(&mut Self) -> R) -> R {
        let allowed = self.allowed;
        self.allowed -= passes;
        let result = work(self);
        self.allowed = allowed;
        result
    }

    /// Records that `passes` were made.
    pub fn spend(&mut self, passes: f64) {
        let corrected = passes - self.carry;
        let total = self.spent + corrected;
        (self.carry, self.spent) = ((total - self.spent) - corrected, total);
    }

    /// The passes made so far.
    pub fn spent(&self) -> f64 {
        self.spent
    }
}
