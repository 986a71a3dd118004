//! The size of a batch: the examples whose oracles are called at the same weights. It never depends
//! on the number of threads.

use crate::solver::settings::settings;

/// A pass has at least this many batches, so that most oracle calls see recent weights.
const MIN_BATCHES: usize = 16;

/// The largest default batch. It keeps about eight threads busy.
const MAX_SIZE: usize = 32;

/// Agreeing steps never shrink a batch below this size.
const MIN_SIZE: usize = 4;

/// The default for a problem of this many examples.
pub(crate) fn for_examples(examples: usize) -> usize {
    1 << (examples / MIN_BATCHES).clamp(1, MAX_SIZE).ilog2()
}

/// Sizes the batches of one epoch of SVRG. Steps that point the same way add up and overshoot, so
/// the more they agree, the smaller the batch.
pub(crate) struct Agreement {
    /// The largest size, and whether the user has fixed it.
    most: usize,
    is_fixed: bool,
    /// The sum over the probes of a step's effect on its own example's loss.
    self_effect: f64,
    /// The sum over the probes of the squared effect of another step on that loss.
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

    /// Records by how much a step lowered its own example's linearised loss, and what the batch's
    /// `others` steps `added` to that.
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
