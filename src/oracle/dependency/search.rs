//! One call of the tree oracle. A variable is a word, and its value is its head.

use std::cell::Cell;

use super::DependencyTree;
use super::contraction::Contraction;
use super::remainder::Remainder;
use super::rivals::Rivals;
use crate::oracle::{ConstrainedMax, Constraint, MaxMarginal, Scored};
use crate::{Result, scratch};

#[derive(Default)]
struct Buffers {
    best: Contraction,
    rivals: Rivals,
    remainder: Remainder,
    /// The constraints under which the remainder holds a tree, if `is_solved`.
    solved: Vec<Constraint>,
}

thread_local! {
    static BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

/// It serves only `rank_by_max_marginals`, which asks for the best tree and then for its
/// runner-up. From there on, it knows only the trees that may be among the `wanted` best.
pub(super) struct Search<'a> {
    tree: &'a DependencyTree,
    arcs: &'a [f64],
    wanted: usize,
    buffers: &'a mut Buffers,
    is_solved: bool,
}

impl Search<'_> {
    pub fn with<R>(
        tree: &DependencyTree,
        arcs: &[f64],
        wanted: usize,
        work: impl FnOnce(&mut Search) -> R,
    ) -> R {
        scratch::with(&BUFFERS, |buffers| {
            let buffers = buffers.get_or_insert_default();
            work(&mut Search { tree, arcs, wanted, buffers, is_solved: false })
        })
    }

    /// Makes the remainder hold the best tree under `constraints`, and says whether there is one.
    fn solve(&mut self, constraints: &[Constraint]) -> bool {
        let Buffers { remainder, solved, .. } = self.buffers;
        if !self.is_solved || solved != constraints {
            self.is_solved = remainder.solve(constraints);
            constraints.clone_into(solved);
        }
        self.is_solved
    }

    fn remainders_tree(&self) -> Scored<Vec<usize>> {
        let mut heads = self.buffers.best.heads.clone();
        self.buffers.remainder.heads().for_each(|(word, head)| heads[word] = head);
        self.scored(heads)
    }

    fn scored(&self, heads: Vec<usize>) -> Scored<Vec<usize>> {
        let score = self.tree.arcs(&heads).fold(0.0, |sum, arc| sum + self.arcs[arc]);
        Scored::new(heads, score)
    }
}

impl ConstrainedMax for Search<'_> {
    type Output = Vec<usize>;

    fn num_variables(&self) -> usize {
        self.tree.len
    }

    fn value(&self, heads: &Vec<usize>, word: usize) -> usize {
        heads[word]
    }

    fn max(&mut self, constraints: &[Constraint]) -> Result<Option<Scored<Vec<usize>>>> {
        if !constraints.is_empty() {
            return Ok(self.solve(constraints).then(|| self.remainders_tree()));
        }
        let best = &mut self.buffers.best;
        self.arcs.clone_into(&mut best.rows);
        Ok(best.solve(self.tree).then(|| self.scored(self.buffers.best.heads.clone())))
    }

    fn runner_up(
        &mut self,
        constraints: &[Constraint],
        best: &Scored<Vec<usize>>,
        floor: f64,
    ) -> Result<Option<MaxMarginal>> {
        let limit = best.score - floor;
        if constraints.is_empty() {
            let Buffers { best, rivals, remainder, .. } = self.buffers;
            let rivals = rivals.find(self.tree, best, self.wanted - 1, limit);
            remainder.reset(self.tree, self.arcs, &best.heads, rivals);
        }
        if !self.solve(constraints) {
            return Ok(None);
        }
        // Under a tie, the search may have met the runner-up first.
        let differs = |&(word, head): &(usize, usize)| best.output[word] != head;
        if let Some((word, head)) = self.buffers.remainder.heads().find(differs) {
            let score = self.remainders_tree().score.min(best.score);
            return Ok(Some(MaxMarginal::new(word, head, score)));
        }
        let change = self.buffers.remainder.cheapest_change(limit);
        Ok(change.map(|(word, head, loss)| MaxMarginal::new(word, head, best.score - loss)))
    }
}
