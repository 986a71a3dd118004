//! Trees of labelled brackets.

use super::span::{Span, label_of};
use crate::oracle::recurrence::{Recurrence, Rules};
use crate::oracle::scores::check_size;
use crate::{Result, check};

/// The kinds of state: a span holds two or more siblings, exactly one node, or any number. `ANY`
/// states are indexed by their end first, so that the splits of a span form a row of rules.
const SEVERAL: usize = 0;
const ONE: usize = 1;
const ANY: usize = 2;

/// All sets of labelled brackets over `len` words of which no two cross or cover the same words,
/// searched by CKY. A piece is a [`Span`]. Give a chain of unary nodes one joint label.
///
/// The parts are a row of labels for each span, with the spans by their start and then by their
/// end: 0..1, 0..2, and so on up to 0..`len`, then 1..2. The task loss is the number of spans whose
/// label is wrong, missing or spurious. A search takes O(n³ + n²·L) time.
///
/// # Reference
///
/// Stern, Andreas and Klein, *A Minimal Span-Based Neural Constituency Parser*, ACL 2017.
#[derive(Clone, Debug)]
pub struct SpanTree {
    len: usize,
    labels: usize,
    is_binary: bool,
}

impl SpanTree {
    /// Trees and forests in which a node has any number of children.
    pub fn new(len: usize, labels: usize) -> Result<Self> {
        check::at_least_one("the number of labels", labels)?;
        check_size("length² · labels", (len as f64 + 1.0).powi(2) * labels as f64)?;
        Ok(Self { len, labels, is_binary: false })
    }

    /// Keeps only the binary trees, in which each word has a label too.
    #[must_use]
    pub fn binary(self) -> Self {
        Self { is_binary: true, ..self }
    }
}

impl Recurrence for SpanTree {
    /// One end of a span, its kind, and its other end.
    type State = [usize; 3];
    type Piece = Span;

    fn num_parts(&self) -> usize {
        self.len * (self.len + 1) / 2 * self.labels
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        for (span, costs) in marginals.chunks(self.labels).zip(costs.chunks_mut(self.labels)) {
            let absent = 1.0 - span.iter().sum::<f64>();
            costs.iter_mut().zip(span).for_each(|(cost, right)| *cost = absent - right);
        }
        Some(marginals.iter().sum())
    }

    fn sum(&self, scores: &[f64], mu: f64, marginals: &mut [f64]) -> Option<f64> {
        let fits =
            scores.len() == self.num_parts() && marginals.len() == scores.len() && self.len > 0;
        fits.then(|| super::span_sums::sum(self.len, self.is_binary, (scores, mu), marginals))
    }

    fn goal(&self) -> [usize; 3] {
        [self.len, ANY, 0]
    }

    fn last(&self) -> [usize; 3] {
        [self.len, ANY, self.len]
    }

    #[inline]
    fn rules(&self, [one, kind, other]: [usize; 3], rules: &mut impl Rules<Self>) {
        let (&Self { len, labels, is_binary }, start, end) = (self, one.min(other), one.max(other));
        let (truth, words) = (rules.truth().unwrap_or_default(), end - start);
        let inner = (words > 1).then_some([start, SEVERAL, end]);
        match kind {
            // The first sibling splits off, so that each tree has one derivation.
            SEVERAL => {
                rules.add_row(words - 1, [[start, ONE, start + 1], [end, ANY, start + 1]], [])
            }
            // The goal charges for every true span as if it were missed. A correct span subtracts
            // that charge.
            ONE => {
                let first = (start * (2 * len + 1 - start) / 2 + words - 1) * labels;
                let span = |part: usize| Span::new(start..end, part - first);
                if words == 1 && !is_binary {
                    rules.add([], []);
                }
                match label_of(truth, start..end) {
                    None => rules.push_choices(span, 1.0, inner, first..first + labels),
                    Some(right) => (first..first + labels).for_each(|part| {
                        rules.push(
                            Some(span(part)),
                            -f64::from(part - first == right),
                            inner,
                            [part],
                        );
                    }),
                }
            }
            _ => {
                let missed = if words == len { truth.len() as f64 } else { 0.0 };
                if inner.is_some() && !is_binary {
                    rules.push(None, missed, inner, []);
                }
                rules.push(None, missed, (words > 0).then_some([start, ONE, end]), []);
            }
        }
    }

    fn size(&self, [one, _, other]: [usize; 3]) -> usize {
        one.abs_diff(other)
    }
}
