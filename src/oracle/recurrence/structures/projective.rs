//! Dependency trees without crossing arcs.

use crate::Result;
use crate::oracle::recurrence::{Recurrence, Rules};
use crate::oracle::scores::{check_size, count_wrong};

/// The kinds of span in Eisner's algorithm. `HEAD_*` is a complete span, with its head at the named
/// end. `FACING` is two adjacent complete spans with their heads at the outer ends. `ARC_FROM_*`
/// adds an arc between those two heads.
const FACING: usize = 0;
const ARC_FROM_LEFT: usize = 1;
const ARC_FROM_RIGHT: usize = 2;
const HEAD_LEFT: usize = 3;
const HEAD_RIGHT: usize = 4;

/// The dependency trees over `len` words in which no arcs cross, searched in O(n³) time.
///
/// A piece is `(word, head)`. Words count from 1, and 0 is the root. The parts and the task loss
/// are those of [`DependencyTree`](crate::oracle::DependencyTree), so one model serves both.
///
/// # Reference
///
/// Eisner, *Three New Probabilistic Models for Dependency Parsing: An Exploration*, COLING 1996.
#[derive(Clone, Debug)]
pub struct ProjectiveTree {
    len: usize,
    has_one_root: bool,
}

impl ProjectiveTree {
    /// The trees in which exactly one word hangs from the root.
    pub fn new(len: usize) -> Result<Self> {
        check_size("the squared length", (len as f64 + 1.0).powi(2))?;
        Ok(Self { len, has_one_root: true })
    }

    /// Lets any number of words hang from the root.
    #[must_use]
    pub fn with_several_roots(self) -> Self {
        Self { has_one_root: false, ..self }
    }
}

impl Recurrence for ProjectiveTree {
    /// The distance between a span's ends, its left end, and its kind.
    type State = [usize; 3];
    type Piece = (usize, usize);

    /// A word that lacks its head has a wrong one.
    const MISSING_PIECE_LOSS: f64 = 0.0;

    fn num_parts(&self) -> usize {
        self.len * (self.len + 1)
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        count_wrong(marginals, costs)
    }

    fn goal(&self) -> [usize; 3] {
        [self.len, 0, HEAD_LEFT]
    }

    fn last(&self) -> [usize; 3] {
        [self.len, self.len, HEAD_RIGHT]
    }

    #[inline]
    fn rules(&self, [width, left, kind]: [usize; 3], rules: &mut impl Rules<Self>) {
        let halves =
            |cut: usize, first, second| [[cut, left, first], [width - cut, left + cut, second]];
        match kind {
            _ if width == 0 => rules.add([], []),
            FACING => {
                for cut in 0..if left == 0 && self.has_one_root { 1 } else { width } {
                    let right = [width - cut - 1, left + cut + 1, HEAD_RIGHT];
                    rules.add([[cut, left, HEAD_LEFT], right], []);
                }
            }
            HEAD_LEFT => {
                (1..width + 1).for_each(|cut| rules.add(halves(cut, ARC_FROM_LEFT, HEAD_LEFT), []));
            }
            HEAD_RIGHT => {
                (0..width).for_each(|cut| rules.add(halves(cut, HEAD_RIGHT, ARC_FROM_RIGHT), []));
            }
            _ => {
                let right = left + width;
                let (word, head) =
                    if kind == ARC_FROM_LEFT { (right, left) } else { (left, right) };
                let part = (word - 1) * (self.len + 1) + head;
                rules.emit((word, head), [[width, left, FACING]], [part]);
            }
        }
    }
}
