//! Monotone alignments of two sequences.

use std::sync::Arc;

use crate::oracle::recurrence::{Recurrence, Rules};
use crate::oracle::scores::{check_size, count_wrong};
use crate::{Error, Result, check};

/// One step of an [`Alignment`], and where it begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Move {
    /// The items of the source that come before it.
    pub source: usize,
    /// The items of the target that come before it.
    pub target: usize,
    /// The index of its step in the alignment's list of steps.
    pub step: usize,
}

impl Move {
    /// The move that takes `step` after so many items of each sequence.
    #[inline]
    pub fn new(source: usize, target: usize, step: usize) -> Self {
        Self { source, target, step }
    }
}

/// All monotone alignments of a source of M items with a target of N. A piece is a [`Move`].
///
/// An alignment is a series of steps, each of which takes some items of both. The parts are
/// (M + 1) × (N + 1) × steps in row-major order, indexed as a move's fields are. Those that would
/// pass an end are unused. The task loss is the number of moves that the truth lacks.
#[derive(Clone, Debug)]
pub struct Alignment {
    lengths: [usize; 2],
    steps: Arc<[[usize; 2]]>,
}

impl Alignment {
    /// With the steps of an edit distance: a pair `[1, 1]`, a deletion `[1, 0]` and an insertion
    /// `[0, 1]`.
    pub fn new(source: usize, target: usize) -> Result<Self> {
        Self::with_steps(source, target, [[1, 1], [1, 0], [0, 1]])
    }

    /// With steps that take these numbers of source and target items, at least one item each.
    pub fn with_steps(
        source: usize,
        target: usize,
        steps: impl Into<Arc<[[usize; 2]]>>,
    ) -> Result<Self> {
        let steps = steps.into();
        check::at_least_one("the number of steps", steps.len())?;
        if steps.contains(&[0, 0]) {
            return Err(Error::InvalidInput("a step of an alignment takes no item".into()));
        }
        let cells = (source as f64 + 1.0) * (target as f64 + 1.0);
        check_size("the number of parts", cells * steps.len() as f64)?;
        Ok(Self { lengths: [source, target], steps })
    }
}

impl Recurrence for Alignment {
    /// The lengths of two prefixes.
    type State = [usize; 2];
    type Piece = Move;

    /// A move can only be missing if a wrong one takes its items.
    const MISSING_PIECE_LOSS: f64 = 0.0;

    fn num_parts(&self) -> usize {
        (self.lengths[0] + 1) * (self.lengths[1] + 1) * self.steps.len()
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        count_wrong(marginals, costs)
    }

    fn goal(&self) -> [usize; 2] {
        self.lengths
    }

    #[inline]
    fn rules(&self, [i, j]: [usize; 2], rules: &mut impl Rules<Self>) {
        if [i, j] == [0, 0] {
            rules.add([], []);
        }
        for (step, &[down, across]) in self.steps.iter().enumerate() {
            if let (Some(source), Some(target)) = (i.checked_sub(down), j.checked_sub(across)) {
                let part = (source * (self.lengths[1] + 1) + target) * self.steps.len() + step;
                rules.emit(Move::new(source, target, step), [[source, target]], [part]);
            }
        }
    }

    fn size(&self, [i, j]: [usize; 2]) -> usize {
        i + j
    }
}
