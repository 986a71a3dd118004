//! The budget of oracle passes.

use crate::Result;
use crate::cluster::Communicator;
use crate::solver::Interrupt;

/// The fewest passes that make progress: a pass of steps, and the evaluation of its result.
pub(crate) const PASS_AND_EVALUATION: f64 = 2.0;

/// The share of a small budget that the search for a first step size or κ may use.
const SEARCH_SHARE: f64 = 0.3;

/// The oracle passes that a solver may spend.
#[derive(Clone, Debug)]
pub struct Budget {
    allowed: f64,
    spent: f64,
    /// The rounding error of `spent`, which sums one share of a pass for each oracle call.
    carry: f64,
    pub(super) evaluations: u64,
    pub(crate) interrupt: Option<Interrupt>,
    pub(crate) has_refused: bool,
    /// The size of the batches, if the user has set it.
    pub(crate) batch: Option<usize>,
}

/// Shares of a pass do not add up exactly. This is far below the share of one call.
const ROUNDING: f64 = 1e-11;

pub(super) fn fits(passes: f64, allowed: f64) -> bool {
    passes <= allowed + ROUNDING
}

impl Budget {
    /// A budget of `passes`, which may be infinite.
    pub fn new(passes: f64) -> Self {
        Self {
            allowed: passes,
            spent: 0.0,
            carry: 0.0,
            evaluations: 0,
            interrupt: None,
            has_refused: false,
            batch: None,
        }
    }

    /// Whether `passes` more may be made. After a refusal the run differs from one with a larger
    /// budget, so it is no longer checkpointed.
    pub fn affords(&mut self, passes: f64) -> bool {
        let is_interrupted = self.interrupt.as_ref().is_some_and(Interrupt::is_raised);
        let affords = fits(self.spent + passes, self.allowed) && !is_interrupted;
        self.has_refused |= !affords;
        affords
    }

    /// Spends `passes` if it affords them.
    pub(crate) fn try_spend(&mut self, passes: f64) -> bool {
        self.affords(passes).then(|| self.spend(passes)).is_some()
    }

    /// Runs the `search` for a first step size or κ, and keeps one pass back for learning. Of a
    /// small budget the search still gets `SEARCH_SHARE`.
    pub(crate) fn before_a_pass<R>(&mut self, search: impl FnOnce(&mut Self) -> R) -> R {
        self.leaving(((1.0 - SEARCH_SHARE) * (self.allowed - self.spent)).clamp(0.0, 1.0), search)
    }

    /// Lets `search` spend all but these `passes`.
    pub(crate) fn leaving<R>(&mut self, passes: f64, search: impl FnOnce(&mut Self) -> R) -> R {
        let allowed = self.allowed;
        self.allowed -= passes;
        let result = search(self);
        self.allowed = allowed;
        result
    }

    /// How many of these examples can be visited. Fewer than all count as a refusal.
    pub(crate) fn visits(&mut self, examples: usize) -> usize {
        if self.affords(1.0) {
            return examples;
        }
        let left = (self.allowed - self.spent + ROUNDING / 2.0).min(1.0);
        (left * examples as f64) as usize
    }

    /// Turns each rank's passes over its own examples into passes over all.
    pub(crate) fn pool(&mut self, communicator: Communicator) -> Result<()> {
        if communicator.ranks() > 1 {
            ([self.spent], self.carry) = (communicator.means([self.spent])?, 0.0);
            self.has_refused = communicator.any(self.has_refused)?;
        }
        Ok(())
    }

    /// Records an evaluation of the objective and its gradient.
    pub(crate) fn spend_evaluation(&mut self) {
        self.evaluations += 1;
        self.spend(1.0);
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
