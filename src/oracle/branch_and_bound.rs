//! Max and top-K from an upper bound: best-first branch and bound.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::{Ranking, Scored};
use crate::{Error, Result, check};

/// An output space that splits into sets with bounded scores. [`BranchAndBound`] searches it.
///
/// ```
/// use std::ops::Range;
/// use structmin::oracle::{BoundedSpace, BranchAndBound};
///
/// /// The whole numbers below a billion, scored by how near they are to a target.
/// struct Near(f64);
///
/// impl BoundedSpace for Near {
///     type Set = Range<u32>;
///     type Output = u32;
///     fn all(&self) -> Range<u32> { 0..1_000_000_000 }
///     fn bound(&self, set: &Range<u32>) -> f64 {
///         -(self.0 - self.0.clamp(set.start.into(), (set.end - 1).into())).abs()
///     }
///     fn single(&self, set: &Range<u32>) -> Option<u32> { (set.len() == 1).then_some(set.start) }
///     fn split(&self, set: Range<u32>, pieces: &mut Vec<Range<u32>>) {
///         let middle = set.start.midpoint(set.end);
///         pieces.extend([set.start..middle, middle..set.end]);
///     }
/// }
///
/// assert_eq!(BranchAndBound::new().max(&Near(1234.4))?.output, 1234);
/// # Ok::<(), structmin::Error>(())
/// ```
pub trait BoundedSpace {
    /// A set of outputs.
    type Set;
    /// One output.
    type Output;

    /// The set of all outputs.
    fn all(&self) -> Self::Set;

    /// An upper bound on the scores in `set`, which must be exact for a set of one output. It is
    /// finite, or −∞ if the set holds no allowed output.
    fn bound(&self, set: &Self::Set) -> f64;

    /// The output of a set that holds just one.
    fn single(&self, set: &Self::Set) -> Option<Self::Output>;

    /// Pushes smaller sets that hold each output of `set` exactly once.
    fn split(&self, set: Self::Set, pieces: &mut Vec<Self::Set>);
}

/// Best-first branch and bound over a [`BoundedSpace`].
///
/// It always splits the set with the highest bound, so single outputs come up from the best down.
/// Among ties it takes the newest set, and so dives to an output instead of sweeping a plateau.
#[derive(Clone, Copy, Debug)]
pub struct BranchAndBound {
    node_budget: usize,
}

impl Default for BranchAndBound {
    fn default() -> Self {
        Self { node_budget: 10_000_000 }
    }
}

struct Node<S> {
    bound: f64,
    serial: usize,
    set: S,
}

impl<S> Ord for Node<S> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.bound.total_cmp(&other.bound).then(self.serial.cmp(&other.serial))
    }
}

impl<S> PartialOrd for Node<S> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<S> PartialEq for Node<S> {
    fn eq(&self, other: &Self) -> bool {
        self.serial == other.serial
    }
}

impl<S> Eq for Node<S> {}

impl BranchAndBound {
    /// A search with a budget of ten million nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a search fail with [`Error::Limit`] once it has bounded more than `nodes` sets.
    pub fn with_node_budget(self, nodes: usize) -> Result<Self> {
        Ok(Self { node_budget: check::at_least_one("the node budget", nodes)? })
    }

    /// The best output.
    pub fn max<S: BoundedSpace + ?Sized>(&self, space: &S) -> Result<Scored<S::Output>> {
        Ranking::best(|ranking| self.rank(space, ranking))
    }

    /// Offers the outputs of `space` to `ranking`, from the best down. Fails with
    /// [`Error::Infeasible`] if there is none.
    pub fn rank<S: BoundedSpace + ?Sized>(
        &self,
        space: &S,
        ranking: &mut Ranking<S::Output>,
    ) -> Result<()> {
        let (mut open, mut pieces) = (BinaryHeap::new(), vec![space.all()]);
        let (mut serial, mut ceiling, mut floor) = (0, f64::INFINITY, ranking.floor());
        loop {
            for set in pieces.drain(..) {
                serial += 1;
                let bound = space.bound(&set);
                if bound != f64::NEG_INFINITY {
                    check::finite("the bound of a set", bound)?;
                }
                if bound > floor {
                    // The ceiling keeps the bounds in order despite rounding. Adding zero turns −0
                    // into 0.
                    open.push(Node { bound: bound.min(ceiling) + 0.0, serial, set });
                }
            }
            if serial > self.node_budget {
                return Err(Error::Limit {
                    what: "nodes of branch and bound",
                    limit: self.node_budget,
                    remedy: "tighten the bound, or raise the node budget",
                });
            }
            let Some(Node { bound, set, .. }) = open.pop().filter(|node| node.bound > floor) else {
                return if ranking.outputs().is_empty() { Err(Error::Infeasible) } else { Ok(()) };
            };
            ceiling = bound;
            match space.single(&set) {
                Some(output) => {
                    if !ranking.offer(output, bound) {
                        return Ok(());
                    }
                    floor = ranking.floor();
                }
                None => space.split(set, &mut pieces),
            }
        }
    }
}
