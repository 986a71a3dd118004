//! Lazy top-K Viterbi.
//!
//! Every path but the best differs from an earlier one by a *deviation*: it shares a suffix, takes
//! another label just before it, and goes on with the best prefix. Viterbi's table gives the exact
//! score of each deviation, so only paths that are asked for are ever built. Each path has one
//! entry in a queue, for the best of its deviations that is still open.

use std::cell::Cell;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::lattice::Lattice;
use super::viterbi::{self, predecessor};
use crate::oracle::Ranking;
use crate::oracle::scores::best_and_lead;
use crate::{Result, scratch};

#[derive(Default)]
struct Search {
    prefixes: Vec<f64>,
    arrivals: Arrivals,
    /// Zeros around one −∞. Adding the right slice of it masks out any one label.
    mask: Vec<f64>,
    /// For each path and position, its *regret*: the score lost by the best deviation there.
    regrets: Vec<f64>,
    /// For each path, the position where it deviates from its parent. The best path has the length.
    branch_points: Vec<usize>,
    /// For each path but the first, the scores of the labels not yet tried at its branch point.
    untried: Vec<f64>,
    queue: BinaryHeap<Deviation>,
}

thread_local! {
    static SEARCH: Cell<Option<Box<Search>>> = const { Cell::new(None) };
}

/// Ordered for a max-heap: by score, with ties going to the earliest path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Deviation {
    /// The score's bits, arranged to sort as `f64::total_cmp` does.
    score: i64,
    /// The rank, in this search, of the path whose suffix it shares.
    parent: std::cmp::Reverse<usize>,
    position: usize,
}

/// A cache of columns of the transition matrix. Each is copied on first use, to make it contiguous.
#[derive(Default)]
struct Arrivals {
    /// A column of zeros for the last position, which has no next label, and then the cached
    /// columns.
    scores: Vec<f64>,
    /// Where each column starts in `scores`, or 0 if it is not cached yet.
    starts: Vec<usize>,
}

impl Arrivals {
    fn clear(&mut self, lattice: &Lattice) {
        scratch::zeroed(&mut self.scores, lattice.labels);
        self.starts.clear();
        self.starts
            .resize(if lattice.per_position { lattice.unary.len() } else { lattice.labels }, 0);
    }

    /// The transition scores from each label at `t` to `path[t + 1]`.
    #[inline(always)]
    fn of(&mut self, lattice: &Lattice, path: &[usize], t: usize) -> &[f64] {
        let Some(&next) = path.get(t + 1) else { return &self.scores[..lattice.labels] };
        let start = &mut self.starts[usize::from(lattice.per_position) * t * lattice.labels + next];
        if *start == 0 {
            *start = self.scores.len();
            let column = &lattice.transitions[lattice.matrix(t)][next..];
            self.scores.extend((0..lattice.labels).map(|from| column[from * lattice.labels]));
        }
        &self.scores[*start..][..lattice.labels]
    }
}

pub(super) fn rank(lattice: Lattice, ranking: &mut Ranking<Vec<usize>>) -> Result<()> {
    scratch::with(&SEARCH, |search| {
        let search = search.get_or_insert_default();
        let (best, first) =
            (viterbi::fill(lattice, &mut search.prefixes)?, ranking.outputs().len());
        if !ranking.offer(best.output, best.score) {
            return Ok(());
        }
        search.clear(&lattice);
        let mut changed = 0..lattice.len;
        loop {
            let paths = &ranking.outputs()[first..];
            let (newest, floor) = (paths.len() - 1, ranking.floor());
            search.update_regrets(&lattice, &paths[newest].output, changed);
            search.queue_next(lattice.len, newest, paths[newest].score, None, floor);
            let Some(Deviation { parent: std::cmp::Reverse(parent), position, .. }) =
                search.queue.pop()
            else {
                return Ok(());
            };
            let score = paths[parent].score - search.regrets[parent * lattice.len + position];
            if ranking.remaining() > 1 {
                search.queue_next(lattice.len, parent, paths[parent].score, Some(position), floor);
            }
            let mut path = paths[parent].output.clone();
            changed = search.deviate(&lattice, parent, position, &mut path);
            if !ranking.offer(path, score) {
                return Ok(());
            }
        }
    })
}

impl Search {
    fn clear(&mut self, lattice: &Lattice) {
        self.arrivals.clear(lattice);
        scratch::zeroed(&mut self.mask, 2 * lattice.labels)[lattice.labels] = f64::NEG_INFINITY;
        scratch::zeroed(&mut self.regrets, lattice.len);
        self.branch_points.clear();
        self.branch_points.push(lattice.len);
        self.untried.clear();
        self.queue.clear();
    }

    /// Finds the regrets of the newest path where it differs from its parent.
    fn update_regrets(&mut self, lattice: &Lattice, path: &[usize], changed: Range<usize>) {
        let (labels, start) = (lattice.labels, self.regrets.len() - lattice.len);
        for t in changed {
            let prefix = &self.prefixes[lattice.row(t)];
            let arrival = self.arrivals.of(lattice, path, t);
            let mask = &self.mask[labels - path[t]..][..labels];
            let runner_up = lattice.kernels.max_of_sums([prefix, arrival, mask]);
            self.regrets[start + t] = ((prefix[path[t]] + arrival[path[t]]) - runner_up).max(0.0);
        }
    }

    /// Queues a path's best deviation after the one at `last`, in the order of regret and position.
    fn queue_next(&mut self, len: usize, path: usize, score: f64, last: Option<usize>, floor: f64) {
        // Regrets are not negative, so their bit patterns sort as they do, and compare without a
        // branch.
        let regrets = &self.regrets[path * len..][..len.min(self.branch_points[path] + 1)];
        let key = |t: usize| u128::from(regrets[t].abs().to_bits()) << 64 | t as u128;
        let least = last.map_or(0, |last| key(last) + 1);
        let distance = (0..regrets.len()).map(|t| key(t).wrapping_sub(least)).min();
        let Some(best) = distance.and_then(|distance| distance.checked_add(least)) else { return };
        let position = best as u64 as usize;
        let score = score - regrets[position];
        if score > floor {
            let bits = score.to_bits() as i64;
            let score = bits ^ ((bits >> 63) & i64::MAX);
            self.queue.push(Deviation { score, parent: std::cmp::Reverse(path), position });
        }
    }

    /// Turns the parent's `path` into its deviation at `position`. Returns the positions before it
    /// whose regrets are no longer the parent's.
    fn deviate(
        &mut self,
        lattice: &Lattice,
        parent: usize,
        position: usize,
        path: &mut [usize],
    ) -> Range<usize> {
        let (len, labels, start) = (lattice.len, lattice.labels, self.untried.len());
        if position == self.branch_points[parent] {
            self.untried.extend_from_within((parent - 1) * labels..parent * labels);
        } else {
            let ways = self.prefixes[lattice.row(position)].iter();
            let ways = ways.zip(self.arrivals.of(lattice, path, position));
            self.untried.extend(ways.map(|(prefix, arrival)| prefix + arrival));
        }
        let untried = &mut self.untried[start..];
        untried[path[position]] = f64::NEG_INFINITY;
        let regret;
        (path[position], regret) = best_and_lead(untried);
        self.branch_points.push(position);
        self.regrets.extend_from_within(parent * len..(parent + 1) * len);
        self.regrets[(self.branch_points.len() - 1) * len + position] = regret;

        // Before its branch point the parent follows best prefixes, so once the paths meet they
        // stay together.
        for t in (0..position).rev() {
            let label = predecessor(lattice, &self.prefixes, t, path[t + 1]);
            if std::mem::replace(&mut path[t], label) == label {
                return t..position;
            }
        }
        0..position
    }
}
