//! How many examples meet their oracles at the same weights. It never depends on the threads.

use crate::solver::settings::settings;

/// A pass has at least this many batches, so that most calls see what the others have found.
const MIN_BATCHES: usize = 16;

/// That keeps some eight threads busy.
const MAX_SIZE: usize = 32;

/// The fewest steps that a batch is cut to.
const MIN_SIZE: usize = 4;

/// The default for a problem of this many examples.
pub(crate) fn for_examples(examples: usize) -> usize {
    1 << (examples / MIN_BATCHES).clamp(1, MAX_SIZE).ilog2()
}

/// Sizes the batches of one epoch of gradient steps by how far those agree.
pub(crate) struct Agreement {
    /// The most steps of a batch, and whether that is what the user has set.
    most: usize,
    is_fixed: bool,
    /// The sums of one step's effect on itself, and of the square of another's effect on it.
    self_effect: f64,
    cross_squares: f64,
    probes: usize,
}

impl Agreement {
    pub fn new(fixed: Option<usize>, examples: usize) -> Self {
        let most = fixed.unwrap_or(for_examples(examples));
        Self { most, is_fixed: fixed.is_some(), self_effect: 0.0, cross_squares: 0.0, probes: 0 }
    }

    /// Whether this batch, counted from 0, is to be [observed](Self::observe).
    pub fn is_due(&self, batch: usize) -> bool {
        !self.is_fixed && self.most > MIN_SIZE && (batch < 8 || batch.is_multiple_of(4))
    }

    /// Takes in what a step did to its own gradient's gain, and what these `others` added to that.
    pub fn observe(&mut self, self_effect: f64, added: f64, others: usize) {
        self.self_effect += self_effect;
        self.cross_squares += added * added / others as f64;
        self.probes += 1;
    }

    pub fn size(&self) -> usize {
        if self.is_fixed {
            return self.most;
        }
        let cosine = (self.cross_squares * self.probes as f64).sqrt() / self.self_effect;
        // A few probes may all have missed the pairs that agree.
        let fitting = (settings().agreement / cosine).min((MIN_SIZE * self.probes) as f64);
        (fitting as usize).max(MIN_SIZE).min(self.most)
    }
}
