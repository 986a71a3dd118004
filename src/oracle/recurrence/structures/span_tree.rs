//! Trees of labelled brackets.

use super::span::{Span, label_of};
use crate::oracle::recurrence::{Recurrence, Rules};
use crate::oracle::scores::check_size;
use crate::{Result, check};

/// A span is two or more siblings, exactly one, or any number.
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
    /// A span's length, its start, and what it is made of.
    type State = [usize; 3];
    type Piece = Span;

    fn num_parts(&self) -> usize {
        self.len * (self.len + 1) / 2 * self.labels
    }

    fn goal(&self) -> [usize; 3] {
        [self.len, 0, ANY]
    }

    fn last(&self) -> [usize; 3] {
        [self.len, self.len.saturating_sub(1), ANY]
    }

    #[inline]
    fn rules(&self, [words, start, kind]: [usize; 3], rules: &mut impl Rules<Self>) {
        let (&Self { len, labels, is_binary }, end) = (self, start + words);
        let truth = rules.truth().unwrap_or_default();
        let inner = (words > 1).then_some([words, start, SEVERAL]);
        match kind {
            // The first sibling splits off, so that each tree has one derivation.
            SEVERAL => {
                let rest = if is_binary { ONE } else { ANY };
                for first in 1..words {
                    rules.add([[first, start, ONE], [words - first, start + first, rest]], []);
                }
            }
            // The goal counts every true span as missed, and a right one takes that back.
            ONE => {
                let right = label_of(truth, start..end);
                let row = start * (2 * len + 1 - start) / 2 + words - 1;
                if words == 1 && !is_binary {
                    rules.add([], []);
                }
                for label in 0..labels {
                    let loss = right.map_or(1.0, |right| if right == label { -1.0 } else { 0.0 });
                    let span = Span::new(start..end, label);
                    rules.push(Some(span), loss, inner, [row * labels + label]);
                }
            }
            _ => {
                let missed = if words == len { truth.len() as f64 } else { 0.0 };
                if inner.is_some() && !is_binary {
                    rules.push(None, missed, inner, []);
                }
                rules.push(None, missed, (words > 0).then_some([words, start, ONE]), []);
            }
        }
    }
}
