//! The next few trees by branch and bound, for the case of few rival arcs.
//!
//! It includes or excludes each arc, starting with those that enter the largest groups. It adds up
//! the terms of the regret that [`rivals`](super::rivals) describes, so it needs no further
//! contraction. But it may detect a cycle only after many choices, so it gives up after
//! `MAX_STEPS`.

use std::cmp::Reverse;

use super::DependencyTree;
use super::contraction::Contraction;
use super::rivals::Rival;

/// A bit set of the arcs under consideration.
type Arcs = u64;

/// Stands for the arcs that have no rival. Every tree has them.
const SETTLED: Arcs = 1 << (Arcs::BITS - 1);

const MAX_STEPS: usize = 4096;

#[derive(Clone, Copy)]
struct Arc {
    word: usize,
    head: usize,
    /// The largest group that it enters, and how far its score is below that group's level.
    group: usize,
    shortfall: f64,
}

#[derive(Default)]
pub(super) struct Enumeration {
    arcs: Vec<Arc>,
    /// For each group, the arcs that enter it.
    entering: Vec<Arcs>,
    /// The arcs from the root, if a tree may have only one.
    from_root: Arcs,
    best: Arcs,
    /// A word whose head is not chosen yet has 0.
    heads: Vec<usize>,
    /// The best trees so far, as (regret, arcs), in ascending order of regret.
    found: Vec<(f64, Arcs)>,
    wanted: usize,
    limit: f64,
    steps: usize,
}

impl Enumeration {
    /// Finds up to `wanted` trees after the best, with regrets below `limit`. Returns false if it
    /// gave up.
    pub fn run(
        &mut self,
        tree: &DependencyTree,
        scores: &[f64],
        best: &Contraction,
        rivals: &[Rival],
        (wanted, limit): (usize, f64),
    ) -> bool {
        let by_word = || rivals.chunk_by(|a, b| a.word == b.word);
        if rivals.len() + by_word().count() >= Arcs::BITS as usize {
            return false;
        }
        let arc = |word: usize, head: usize| {
            let (mut group, mut score) = (word, scores[word * (tree.len + 1) + head]);
            while let Some(parent) = best.parent_entered_from(group, head) {
                (group, score) = (parent, score - best.groups[group].level);
            }
            Arc { word, head, group, shortfall: best.groups[group].level - score }
        };
        self.heads.clone_from(&best.heads);
        self.arcs.clear();
        for word_rivals in by_word() {
            let word = word_rivals[0].word;
            self.arcs.push(arc(word, std::mem::take(&mut self.heads[word])));
            self.arcs.extend(word_rivals.iter().map(|rival| arc(word, rival.head)));
        }
        self.arcs.sort_unstable_by_key(|arc| (Reverse(arc.group), arc.shortfall != 0.0));
        self.index_arcs(tree, best);
        self.found.clear();
        (self.wanted, self.limit, self.steps) = (wanted, limit, 0);
        self.branch(best, 0, SETTLED, 0.0);
        self.steps < MAX_STEPS
    }

    /// The heads of each tree that was found, from the best down.
    pub fn trees(&self) -> impl Iterator<Item = Vec<usize>> {
        self.found.iter().map(|&(_, mut taken)| {
            let mut heads = self.heads.clone();
            while let Some(arc) = self.arcs.get(taken.trailing_zeros() as usize) {
                heads[arc.word] = arc.head;
                taken &= taken - 1;
            }
            heads
        })
    }

    fn index_arcs(&mut self, tree: &DependencyTree, best: &Contraction) {
        self.entering.clear();
        self.entering.resize(best.groups.len(), 0);
        (self.from_root, self.best) = (0, SETTLED);
        for (index, arc) in self.arcs.iter().enumerate() {
            let mut group = arc.word;
            while group <= arc.group {
                self.entering[group] |= 1 << index;
                group = best.groups[group].parent;
            }
            self.from_root |= Arcs::from(tree.has_one_root && arc.head == 0) << index;
            self.best |= Arcs::from(arc.head == best.heads[arc.word]) << index;
        }
        // The best tree enters each group once.
        for arcs in self.entering.iter_mut().chain([&mut self.from_root]) {
            *arcs |= if *arcs & self.best == 0 { SETTLED } else { 0 };
        }
    }

    /// Decides on the arcs from `index` on. The arcs `taken` so far cost `regret`.
    fn branch(&mut self, best: &Contraction, index: usize, taken: Arcs, regret: f64) {
        if regret >= self.limit || self.steps >= MAX_STEPS {
            return;
        }
        self.steps += 1;
        let Some(&Arc { word, group, .. }) = self.arcs.get(index) else {
            return self.record(taken, regret);
        };
        // The more promising branch goes first, so that the limit falls early.
        let is_needed = taken & self.entering[group] == 0;
        if is_needed {
            self.take(best, index, taken, regret);
        }
        let possible = taken | Arcs::MAX << (index + 1);
        if possible & self.entering[group] != 0 && possible & self.entering[word] != 0 {
            self.branch(best, index + 1, taken, regret);
        }
        if !is_needed {
            self.take(best, index, taken, regret);
        }
    }

    fn take(&mut self, best: &Contraction, index: usize, taken: Arcs, mut regret: f64) {
        let Arc { word, head, group: largest, shortfall } = self.arcs[index];
        let is_second_root = self.from_root >> index & 1 == 1 && taken & self.from_root != 0;
        if taken & self.entering[word] != 0 || is_second_root {
            return;
        }
        regret += shortfall;
        let mut group = best.groups[word].parent;
        while group <= largest {
            regret -=
                if taken & self.entering[group] == 0 { 0.0 } else { best.groups[group].level };
            group = best.groups[group].parent;
        }
        let mut above =
            std::iter::successors(head.checked_sub(1), |&up| self.heads[up].checked_sub(1));
        if regret < self.limit && above.all(|up| up != word) {
            self.heads[word] = head;
            self.branch(best, index + 1, taken | 1 << index, regret);
            self.heads[word] = 0;
        }
    }

    fn record(&mut self, tree: Arcs, regret: f64) {
        if tree != self.best {
            self.found
                .insert(self.found.partition_point(|other| other.0 <= regret), (regret, tree));
            self.found.truncate(self.wanted);
            if self.found.len() == self.wanted {
                self.limit = self.found[self.wanted - 1].0;
            }
        }
    }
}
