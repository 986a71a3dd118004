//! The best tree by Chu-Liu-Edmonds, and the cheapest change to it.
//!
//! A *group* is a word or a contracted cycle. Each group takes its best incoming arc, whose score
//! is the group's *level*. Groups that then form a cycle merge into a parent group. An arc into the
//! parent is scored by what it gains over the arc that it would replace.
//!
//! With a single root, a group takes an arc from the root only if it has no other. That is the
//! limit of an ever larger penalty on those arcs, and loses no digits.

use std::mem::replace;

use super::DependencyTree;
use crate::weights::kernels::Kernels;

const NONE: usize = usize::MAX;

#[derive(Default)]
pub(super) struct Contraction {
    /// For each group, the best score of an arc into it from each head.
    pub rows: Vec<f64>,
    pub heads: Vec<usize>,
    width: usize,
    /// A parent comes after its children.
    pub groups: Vec<Group>,
    /// The largest group of each word.
    outermost: Vec<usize>,
    path: Vec<usize>,
    /// Whether the head of a column lies under the word of a row.
    is_below: Vec<bool>,
}

#[derive(Clone, Copy)]
pub(super) struct Group {
    /// The head and the score of its best arc.
    pub best_head: usize,
    pub level: f64,
    /// The head of the tree's arc into it.
    head: usize,
    pub parent: usize,
    /// The child through which the tree enters it.
    pub entered_child: usize,
    first_child: usize,
    next_sibling: usize,
    is_rooted: bool,
    is_on_path: bool,
}

const NEW_GROUP: Group = Group {
    best_head: NONE,
    level: 0.0,
    head: NONE,
    parent: NONE,
    entered_child: NONE,
    first_child: NONE,
    next_sibling: NONE,
    is_rooted: false,
    is_on_path: false,
};

impl Contraction {
    #[inline]
    pub fn row(&self, group: usize) -> &[f64] {
        &self.rows[group * self.width..][..self.width]
    }

    /// The score lost if an arc from `head` enters the parent through `group`, instead of through
    /// the best child for that head.
    #[inline]
    pub fn detour(&self, group: usize, head: usize) -> f64 {
        let Group { level, parent, .. } = self.groups[group];
        self.row(parent)[head] - (self.row(group)[head] - level)
    }

    /// Whether the tree's arc into the parent of `group` ends in `group`.
    #[inline]
    pub fn is_entered(&self, group: usize) -> bool {
        self.groups
            .get(self.groups[group].parent)
            .is_some_and(|parent| parent.entered_child == group)
    }

    /// The parent of `group`, if it exists and has an allowed arc from `head`, which then lies
    /// outside it.
    #[inline]
    pub fn parent_entered_from(&self, group: usize, head: usize) -> Option<usize> {
        let parent = self.groups[group].parent;
        (parent != NONE && self.row(parent)[head] != f64::NEG_INFINITY).then_some(parent)
    }

    #[inline]
    pub fn children(&self, group: usize) -> impl Iterator<Item = usize> {
        let known = |child| Some(child).filter(|&child| child != NONE);
        let first = known(self.groups[group].first_child);
        std::iter::successors(first, move |&child| known(self.groups[child].next_sibling))
    }

    /// Which heads lie under `group` in the tree, after [`Self::mark_descendants`].
    #[inline]
    pub fn below(&self, mut group: usize) -> &[bool] {
        while group >= self.heads.len() {
            group = self.groups[group].entered_child;
        }
        &self.is_below[group * self.width..][..self.width]
    }

    /// Finds the best `heads` for the words' `rows`. Returns false if there is no tree.
    pub fn solve(&mut self, tree: &DependencyTree) -> bool {
        self.width = tree.len + 1;
        self.groups.clear();
        self.groups.resize(tree.len, NEW_GROUP);
        self.outermost.clear();
        self.outermost.extend(0..tree.len);
        self.path.clear();
        if !(0..tree.len).all(|word| self.connect(word, tree.has_one_root)) {
            return false;
        }
        for group in (0..self.groups.len()).rev() {
            let parent = self.groups[group].parent;
            if let Some(&Group { head, entered_child: NONE, .. }) = self.groups.get(parent)
                && self.detour(group, head) == 0.0
            {
                (self.groups[parent].entered_child, self.groups[group].head) = (group, head);
            }
        }
        self.heads.clear();
        self.heads.extend(self.groups[..tree.len].iter().map(|word| word.head));
        !tree.has_one_root || self.heads.iter().filter(|&&head| head == 0).count() <= 1
    }

    /// Follows best arcs up from `word`, merging cycles, until it meets the root.
    fn connect(&mut self, word: usize, has_one_root: bool) -> bool {
        let (kernels, mut group) = (Kernels::detect(), self.outermost[word]);
        while !self.groups[group].is_rooted {
            if self.groups[group].is_on_path {
                group = self.merge_from(group);
            }
            let row = self.row(group);
            let best = kernels.max(&row[1..]);
            let takes_root = best == f64::NEG_INFINITY || (!has_one_root && row[0] >= best);
            let head = if takes_root { 0 } else { 1 + kernels.position(&row[1..], best) };
            if row[head] == f64::NEG_INFINITY {
                return false;
            }
            let (level, chosen) = (row[head], &mut self.groups[group]);
            *chosen = Group { best_head: head, level, head, is_on_path: true, ..*chosen };
            self.path.push(group);
            match head.checked_sub(1) {
                Some(word) => group = self.outermost[word],
                None => break,
            }
        }
        self.path.drain(..).for_each(|group| self.groups[group].is_rooted = true);
        true
    }

    /// Merges the path from `first` on into a new group.
    fn merge_from(&mut self, first: usize) -> usize {
        let (merged, width) = (self.groups.len(), self.width);
        self.groups.push(NEW_GROUP);
        self.rows.resize((merged + 1) * width, f64::NEG_INFINITY);
        let (earlier, row) = self.rows.split_at_mut(merged * width);
        while let Some(child) = self.path.pop() {
            self.groups[child].parent = merged;
            self.groups[child].next_sibling = replace(&mut self.groups[merged].first_child, child);
            let level = self.groups[child].level;
            for (best, score) in row.iter_mut().zip(&earlier[child * width..]) {
                *best = if score - level > *best { score - level } else { *best };
            }
            if child == first {
                break;
            }
        }
        for (group, score) in self.outermost.iter_mut().zip(&mut row[1..]) {
            if self.groups[*group].parent == merged {
                (*group, *score) = (merged, f64::NEG_INFINITY);
            }
        }
        merged
    }

    /// An arc (word, head) of the second-best tree, and how far that tree scores below the best, if
    /// that is less than `limit`.
    ///
    /// That tree enters one group by another arc, from a head that does not lie under the group.
    pub fn cheapest_change(
        &mut self,
        tree: &DependencyTree,
        mut limit: f64,
    ) -> Option<(usize, usize, f64)> {
        self.mark_descendants();
        let mut found = None;
        for (index, group) in self.groups.iter().enumerate() {
            if let Some(parent) = self.groups.get(group.parent) {
                if parent.entered_child == index {
                    continue;
                }
                // The same head may enter the parent elsewhere. The parent's row does not show
                // that.
                let regret = self.detour(index, parent.head);
                if regret < limit {
                    (found, limit) = (Some((index, parent.head)), regret);
                }
            }
            let is_below = self.below(index);
            for (head, score) in
                self.row(index).iter().enumerate().skip(usize::from(tree.has_one_root))
            {
                if group.level - score < limit && head != group.head && !is_below[head] {
                    (found, limit) = (Some((index, head)), group.level - score);
                }
            }
        }
        let (mut group, head) = found?;
        while let Some(child) = self.children(group).find(|&child| self.detour(child, head) == 0.0)
        {
            group = child;
        }
        Some((group, head, limit))
    }

    pub fn mark_descendants(&mut self) {
        self.is_below.clear();
        self.is_below.resize(self.heads.len() * self.width, false);
        for start in 1..self.width {
            let mut node = start;
            while let Some(word) = node.checked_sub(1) {
                self.is_below[word * self.width + start] = true;
                node = self.heads[word];
            }
        }
    }
}
