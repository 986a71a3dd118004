//! The small problem that is left when only the best tree's arcs and their rivals count.
//!
//! A word is *open* if its arc has a rival. Any other word keeps its head, and so stands for the
//! first open word above it, or for the root. Several arcs may then join the same two open words.

use std::ops::Range;

use super::DependencyTree;
use super::contraction::Contraction;
use super::rivals::Rival;
use crate::oracle::Constraint;

const CLOSED: usize = usize::MAX;

#[derive(Clone, Copy)]
struct HeadChoice {
    head: usize,
    /// The open word that `head` stands for, counted from 1.
    column: usize,
    score: f64,
    is_allowed: bool,
}

#[derive(Default)]
pub(super) struct Remainder {
    /// The open words, each with its range of `choices`.
    open: Vec<(usize, Range<usize>)>,
    choices: Vec<HeadChoice>,
    /// For the root and each word: its column, or `CLOSED`.
    columns: Vec<usize>,
    has_one_root: bool,
    contraction: Contraction,
    /// For each entry of the contraction's rows, the choice that gave it.
    sources: Vec<usize>,
}

impl Remainder {
    pub fn reset(
        &mut self,
        tree: &DependencyTree,
        arcs: &[f64],
        heads: &[usize],
        rivals: &[Rival],
    ) {
        let by_word = || rivals.chunk_by(|a, b| a.word == b.word);
        self.columns.clear();
        self.columns.resize(tree.len + 1, CLOSED);
        self.columns[0] = 0;
        (1..)
            .zip(by_word())
            .for_each(|(column, word_rivals)| self.columns[word_rivals[0].word + 1] = column);
        self.open.clear();
        self.choices.clear();
        // If the word under the root is closed, no arc from the root is a rival. Column 0 then
        // stands for closed words, which may take any number of children.
        self.has_one_root = tree.has_one_root && rivals.iter().any(|arc| heads[arc.word] == 0);
        for word_rivals in by_word() {
            let (word, start) = (word_rivals[0].word, self.choices.len());
            for head in std::iter::once(heads[word]).chain(word_rivals.iter().map(|arc| arc.head)) {
                let mut above = head;
                while self.columns[above] == CLOSED {
                    above = heads[above - 1];
                }
                if above != word + 1 {
                    let (column, score) = (self.columns[above], arcs[word * (tree.len + 1) + head]);
                    self.choices.push(HeadChoice { head, column, score, is_allowed: true });
                }
            }
            self.open.push((word, start..self.choices.len()));
        }
    }

    fn shape(&self) -> DependencyTree {
        DependencyTree { len: self.open.len(), has_one_root: self.has_one_root }
    }

    /// Finds the best tree under `constraints` on open words. Returns false if there is none.
    pub fn solve(&mut self, constraints: &[Constraint]) -> bool {
        self.choices.iter_mut().for_each(|choice| choice.is_allowed = true);
        for constraint in constraints {
            let range = self.open[self.columns[constraint.variable + 1] - 1].1.clone();
            self.choices[range]
                .iter_mut()
                .for_each(|choice| choice.is_allowed &= constraint.allows(choice.head));
        }
        let (shape, rows) = (self.shape(), &mut self.contraction.rows);
        let width = shape.len + 1;
        rows.clear();
        rows.resize(shape.len * width, f64::NEG_INFINITY);
        self.sources.resize(rows.len(), 0);
        for (row, (_, range)) in self.open.iter().enumerate() {
            for (index, choice) in range.clone().zip(&self.choices[range.clone()]) {
                let entry = row * width + choice.column;
                if choice.is_allowed && choice.score > rows[entry] {
                    (rows[entry], self.sources[entry]) = (choice.score, index);
                }
            }
        }
        self.contraction.solve(&shape)
    }

    fn choice(&self, row: usize, column: usize) -> &HeadChoice {
        &self.choices[self.sources[row * (self.open.len() + 1) + column]]
    }

    /// Each open word and its head in the tree that was found.
    pub fn heads(&self) -> impl Iterator<Item = (usize, usize)> {
        let columns = self.contraction.heads.iter().enumerate();
        columns.map(|(row, &column)| (self.open[row].0, self.choice(row, column).head))
    }

    /// An arc (word, head) of the second-best tree, and how far that tree scores below the best, if
    /// that is less than `limit`.
    pub fn cheapest_change(&mut self, mut limit: f64) -> Option<(usize, usize, f64)> {
        let mut found = None;
        // The contraction sees only the best of the arcs that join two open words.
        for (row, &column) in self.contraction.heads.iter().enumerate() {
            let ((word, range), taken) = (&self.open[row], self.choice(row, column));
            for other in &self.choices[range.clone()] {
                let regret = taken.score - other.score;
                if other.is_allowed
                    & (other.column == column)
                    & (other.head != taken.head)
                    & (regret < limit)
                {
                    (found, limit) = (Some((*word, other.head, regret)), regret);
                }
            }
        }
        let change = self.contraction.cheapest_change(&self.shape(), limit);
        change
            .map(|(row, column, regret)| (self.open[row].0, self.choice(row, column).head, regret))
            .or(found)
    }
}
