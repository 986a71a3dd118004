//! Label sequences whose transition scores depend on the position.

use crate::oracle::recurrence::{Recurrence, Rules};
use crate::oracle::scores::check_size;
use crate::{Result, check};

/// The two kinds of state: `FIRST` fixes the first label of a suffix, and `BEFORE` the label before
/// it.
const FIRST: usize = 0;
const BEFORE: usize = 1;

/// All sequences of `len` labels, scored by each position with its label and the one before. A
/// piece is `(position, label)`.
///
/// The parts are T × L × L in row-major order: `[t][a][b]` is the label `b` at `t` after the label
/// `a`. The first position has only `a` = 0. The task loss is the number of wrong labels. A search
/// takes O(T·L²) time.
#[derive(Clone, Debug)]
pub struct EdgeChain {
    len: usize,
    labels: usize,
}

impl EdgeChain {
    /// A chain of `len` positions and at least one label.
    pub fn new(len: usize, labels: usize) -> Result<Self> {
        check::at_least_one("the number of labels", labels)?;
        check_size("length · labels²", (len as f64 + 1.0) * (labels as f64).powi(2))?;
        Ok(Self { len, labels })
    }
}

impl Recurrence for EdgeChain {
    /// The length of a suffix, the kind of state, and the fixed label.
    type State = [usize; 3];
    type Piece = (usize, usize);

    const MISSING_PIECE_LOSS: f64 = 0.0;

    fn num_parts(&self) -> usize {
        self.len * self.labels * self.labels
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let (labels, pairs) = (self.labels, self.labels * self.labels);
        for (marginals, costs) in marginals.chunks(pairs).zip(costs.chunks_mut(pairs)) {
            for label in 0..labels {
                let share: f64 = marginals[label..].iter().step_by(labels).sum();
                costs[label..].iter_mut().step_by(labels).for_each(|cost| *cost = 1.0 - share);
            }
        }
        Some(0.0)
    }

    fn goal(&self) -> [usize; 3] {
        [self.len, BEFORE, 0]
    }

    fn last(&self) -> [usize; 3] {
        [self.len, BEFORE, self.labels - 1]
    }

    #[inline]
    fn rules(&self, [left, given, label]: [usize; 3], rules: &mut impl Rules<Self>) {
        let (labels, position) = (self.labels, self.len - left);
        match (left, given) {
            (0, _) => rules.add([], []),
            (_, FIRST) => rules.emit((position, label), [[left - 1, BEFORE, label]], []),
            _ => rules.add_row(labels, [[left, FIRST, 0]], [(position * labels + label) * labels]),
        }
    }
}
