//! Label sequences with a memory of two.

use crate::oracle::recurrence::{Recurrence, Rules};
use crate::oracle::scores::{check_size, count_wrong};
use crate::{Result, check};

/// All sequences of `len` labels, scored by each label, pair and triple of neighbours. A piece is
/// `(position, label)`.
///
/// The parts are those of a [`Chain`](crate::oracle::Chain) with shared transitions, and then
/// L × L × L triples `[a][b][c]` in row-major order. The task loss is the number of wrong labels.
/// A search takes O(T·L³) time.
#[derive(Clone, Debug)]
pub struct SecondOrderChain {
    len: usize,
    labels: usize,
}

impl SecondOrderChain {
    /// A chain of `len` positions and at least one label.
    pub fn new(len: usize, labels: usize) -> Result<Self> {
        check::at_least_one("the number of labels", labels)?;
        check_size("length · labels³", (len as f64 + 2.0) * (labels as f64).powi(3))?;
        Ok(Self { len, labels })
    }
}

impl Recurrence for SecondOrderChain {
    /// The length of a prefix, and the two labels after it, the further one first. Past the end
    /// they are 0.
    type State = [usize; 3];
    type Piece = (usize, usize);

    fn num_parts(&self) -> usize {
        (self.len + self.labels + self.labels * self.labels) * self.labels
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        count_wrong(&marginals[..self.len * self.labels], costs)
    }

    fn goal(&self) -> [usize; 3] {
        [self.len, 0, 0]
    }

    fn last(&self) -> [usize; 3] {
        [self.len, self.labels - 1, self.labels - 1]
    }

    #[inline]
    fn rules(&self, [end, c, b]: [usize; 3], rules: &mut impl Rules<Self>) {
        let Self { len, labels } = *self;
        let Some(t) = end.checked_sub(1) else { return rules.add([], []) };
        let right = rules.truth().and_then(|truth| truth.get(t)).map(|piece| piece.1);
        for a in 0..labels {
            let (piece, loss, before) = (Some((t, a)), f64::from(Some(a) != right), [[t, b, a]]);
            let (unary, pair) = (t * labels + a, (len + a) * labels + b);
            let triple = (len + labels + a * labels + b) * labels + c;
            match len - end {
                0 => rules.push(piece, loss, before, [unary]),
                1 => rules.push(piece, loss, before, [unary, pair]),
                _ => rules.push(piece, loss, before, [unary, pair, triple]),
            }
        }
    }
}
