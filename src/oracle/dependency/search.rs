//! One call of the tree oracle. A variable is a word, and its value is its head.

use std::cell::Cell;

use super::DependencyTree;
use super::contraction::Contraction;
use crate::oracle::{ConstrainedMax, Constraint, MaxMarginal, Scored};
use crate::{Result, scratch};

thread_local! {
    static CONTRACTION: Cell<Contraction> = Cell::default();
}

pub(super) struct Search<'a> {
    tree: &'a DependencyTree,
    arcs: &'a [f64],
    contraction: &'a mut Contraction,
    /// The constraints that the contraction has solved.
    solved: Option<Vec<Constraint>>,
}

impl Search<'_> {
    pub fn with<R>(tree: &DependencyTree, arcs: &[f64], work: impl FnOnce(&mut Search) -> R) -> R {
        scratch::with(&CONTRACTION, |contraction| {
            work(&mut Search { tree, arcs, contraction, solved: None })
        })
    }

    /// The score of the best tree under `constraints`, which the contraction then holds.
    fn solve(&mut self, constraints: &[Constraint]) -> Option<f64> {
        if self.solved.as_deref() != Some(constraints) {
            let (rows, width) = (&mut self.contraction.rows, self.tree.len + 1);
            rows.clear();
            rows.extend_from_slice(self.arcs);
            for rule in constraints {
                let row = &mut rows[rule.variable * width..][..width];
                let banned = (0..).zip(row).filter(|(head, _)| !rule.allows(*head));
                banned.for_each(|(_, score)| *score = f64::NEG_INFINITY);
            }
            self.solved = self.contraction.solve(self.tree).then(|| constraints.to_vec());
        }
        self.solved.as_ref()?;
        Some(self.tree.arcs(&self.contraction.heads).fold(0.0, |sum, arc| sum + self.arcs[arc]))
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
        Ok(self.solve(constraints).map(|score| Scored::new(self.contraction.heads.clone(), score)))
    }

    fn runner_up(
        &mut self,
        constraints: &[Constraint],
        best: &Scored<Vec<usize>>,
        floor: f64,
    ) -> Result<Option<MaxMarginal>> {
        let Some(score) = self.solve(constraints) else { return Ok(None) };
        let heads = &self.contraction.heads;
        // Under a tie, the search may have met the runner-up first.
        if let Some(word) = (0..heads.len()).find(|&word| heads[word] != best.output[word]) {
            return Ok(Some(MaxMarginal::new(word, heads[word], score.min(best.score))));
        }
        let change = self.contraction.cheapest_change(self.tree, best.score - floor);
        Ok(change.map(|(word, head, loss)| MaxMarginal::new(word, head, best.score - loss)))
    }
}
