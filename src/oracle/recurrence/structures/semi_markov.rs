//! Labelled segments.

use super::span::Span;
use crate::oracle::recurrence::{Recurrence, Rules};
use crate::oracle::scores::check_size;
use crate::{Result, check};

/// The two kinds of state: `FIRST` fixes the label of a suffix's first segment, and `BEFORE` the
/// label before it.
const FIRST: usize = 0;
const BEFORE: usize = 1;

/// All ways to cut `len` items into labelled segments, scored by each segment and each pair of
/// neighbouring labels. A piece is a [`Span`].
///
/// For T items, L labels and segments of up to K items, the part scores are in row-major order:
///
/// | Parts | Index | Meaning |
/// |---|---|---|
/// | T × K × L | `[t][k][a]` | the `k + 1` items from `t` on have label `a`. Those past the end are unused |
/// | then L × L | `[a][b]` | label `a` followed by `b`, anywhere |
///
/// The task loss is the number of items in wrong segments. A search takes O(T·L·(K + L)) time.
///
/// # Reference
///
/// Sarawagi and Cohen, *Semi-Markov Conditional Random Fields for Information Extraction*, NIPS
/// 2004.
#[derive(Clone, Debug)]
pub struct SemiMarkov {
    len: usize,
    labels: usize,
    longest: usize,
}

impl SemiMarkov {
    /// Segments of 1 to `longest` items, with at least one label.
    pub fn new(len: usize, labels: usize, longest: usize) -> Result<Self> {
        check::at_least_one("the number of labels", labels)?;
        check::at_least_one("the longest segment", longest)?;
        let rows = len as f64 * longest as f64 + labels as f64;
        check_size("the number of parts", rows * labels as f64)?;
        Ok(Self { len, labels, longest })
    }
}

impl Recurrence for SemiMarkov {
    /// The length of a suffix, the kind of state, and the fixed label.
    type State = [usize; 3];
    type Piece = Span;

    fn num_parts(&self) -> usize {
        (self.len * self.longest + self.labels) * self.labels
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let segments = marginals[..self.len * self.longest * self.labels].iter().zip(costs);
        for (part, (marginal, cost)) in segments.enumerate() {
            *cost = (part / self.labels % self.longest + 1) as f64 * (1.0 - marginal);
        }
        Some(0.0)
    }

    fn goal(&self) -> [usize; 3] {
        [self.len, BEFORE, self.labels - 1]
    }

    #[inline]
    fn rules(&self, [left, given, label]: [usize; 3], rules: &mut impl Rules<Self>) {
        let (&Self { len, labels, longest }, start) = (self, self.len - left);
        if left == 0 {
            rules.add([], []);
        } else if given == FIRST {
            // Only one true segment can start here.
            let truth = rules.truth().unwrap_or_default();
            let right = truth.get(truth.partition_point(|span| span.start < start)).copied();
            for extra in 0..longest.min(left) {
                let span = Span::new(start..start + extra + 1, label);
                let loss = if Some(span) == right { 0.0 } else { extra as f64 + 1.0 };
                let part = (start * longest + extra) * labels + label;
                rules.push(Some(span), loss, [[len - span.end, BEFORE, label]], [part]);
            }
        } else if start == 0 {
            (0..labels).for_each(|first| rules.add([[left, FIRST, first]], []));
        } else {
            rules.add_row(labels, [[left, FIRST, 0]], [(len * longest + label) * labels]);
        }
    }
}
