//! One call of the tree oracle.

use std::cell::Cell;

use super::DependencyTree;
use super::contraction::Contraction;
use super::enumeration::Enumeration;
use super::remainder::Remainder;
use super::rivals::Rivals;
use crate::oracle::{
    ConstrainedMax, Constraint, MaxMarginal, Ranking, Scored, rank_by_max_marginals,
};
use crate::{Error, Result, scratch};

#[derive(Default)]
struct Buffers {
    best: Contraction,
    rivals: Rivals,
    enumeration: Enumeration,
    remainder: Remainder,
    /// The constraints under which `remainder` was last solved. Valid if `is_solved` is set.
    solved: Vec<Constraint>,
}

thread_local! {
    static BUFFERS: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

pub(super) fn rank(
    tree: &DependencyTree,
    arcs: &[f64],
    ranking: &mut Ranking<Vec<usize>>,
) -> Result<()> {
    scratch::with(&BUFFERS, |buffers| {
        let buffers = &mut **buffers.get_or_insert_default();
        let Buffers { best, rivals, enumeration, remainder, .. } = buffers;
        arcs.clone_into(&mut best.rows);
        if !best.solve(tree) {
            return Err(Error::Infeasible);
        }
        let first = scored(tree, arcs, best.heads.clone());
        if ranking.remaining() <= 1 {
            ranking.offer(first.output, first.score);
            return Ok(());
        }
        let (wanted, limit) = (ranking.remaining() - 1, ranking.reach_below(first.score));
        let rivals = rivals.find(tree, best, wanted, limit);
        if !enumeration.run(tree, arcs, best, rivals, (wanted, limit)) {
            remainder.reset(tree, arcs, &best.heads, rivals);
            let search = &mut Search { tree, arcs, buffers, is_solved: false };
            return rank_by_max_marginals(search, ranking);
        }
        let mut score = first.score;
        let others = enumeration.trees().map(|heads| scored(tree, arcs, heads));
        for next in std::iter::once(first).chain(others) {
            // Rounding must not undo the order.
            score = score.min(next.score);
            if !ranking.offer(next.output, score) {
                break;
            }
        }
        Ok(())
    })
}

fn scored(tree: &DependencyTree, arcs: &[f64], heads: Vec<usize>) -> Scored<Vec<usize>> {
    let score = tree.arcs(&heads).fold(0.0, |sum, arc| sum + arcs[arc]);
    Scored::new(heads, score)
}

/// The trees of the remainder, for `rank_by_max_marginals`. A variable is a word, and its value is
/// its head.
struct Search<'a> {
    tree: &'a DependencyTree,
    arcs: &'a [f64],
    buffers: &'a mut Buffers,
    is_solved: bool,
}

impl Search<'_> {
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
        scored(self.tree, self.arcs, heads)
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
        if constraints.is_empty() {
            return Ok(Some(scored(self.tree, self.arcs, self.buffers.best.heads.clone())));
        }
        Ok(self.solve(constraints).then(|| self.remainders_tree()))
    }

    fn runner_up(
        &mut self,
        constraints: &[Constraint],
        best: &Scored<Vec<usize>>,
        floor: f64,
    ) -> Result<Option<MaxMarginal>> {
        if !self.solve(constraints) {
            return Ok(None);
        }
        // Under a tie, the remainder's best tree may differ from `best`, and is then the runner-up.
        let differs = |&(word, head): &(usize, usize)| best.output[word] != head;
        if let Some((word, head)) = self.buffers.remainder.heads().find(differs) {
            let score = self.remainders_tree().score.min(best.score);
            return Ok(Some(MaxMarginal::new(word, head, score)));
        }
        let change = self.buffers.remainder.cheapest_change(best.score - floor);
        Ok(change.map(|(word, head, regret)| MaxMarginal::new(word, head, best.score - regret)))
    }
}
