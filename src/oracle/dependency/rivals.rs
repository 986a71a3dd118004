//! The arcs outside the best tree that the next few trees may use.
//!
//! The levels of the contraction solve the dual. So what a tree loses against the best is a sum of
//! terms that are not negative: for each arc, what it falls short of the level of the largest group
//! that it enters; and for each further arc into a merged group, that group's level, negated. Some
//! of these terms bound what any tree with a given arc loses.
//!
//! The bound is exact for a *swap*: an arc that enters a group in place of the group's best arc,
//! from a head that does not lie under it. Each swap makes a tree of its own. So the K cheapest
//! swaps give a limit, and an arc with a higher bound is of no use.

use super::DependencyTree;
use super::contraction::Contraction;

#[derive(Clone, Copy)]
pub(super) struct Rival {
    pub word: usize,
    pub head: usize,
    /// No tree with this arc loses less.
    bound: f64,
}

#[derive(Default)]
pub(super) struct Rivals {
    arcs: Vec<Rival>,
    /// The losses of the cheapest swaps, in rising order.
    swaps: Vec<f64>,
    wanted: usize,
    limit: f64,
    /// A group, a head, and what the best arc between them falls short. Large groups come first.
    entries: Vec<(usize, usize, f64)>,
    /// For each group, the least bound of an arc that enters it through another child than the tree's.
    other_entry: Vec<f64>,
    stack: Vec<(usize, f64)>,
}

impl Rivals {
    /// The arcs, by word, with which the best tree's own make the `wanted` next trees, as far as
    /// those lose less than `limit`.
    pub fn find(
        &mut self,
        tree: &DependencyTree,
        best: &mut Contraction,
        wanted: usize,
        limit: f64,
    ) -> &[Rival] {
        best.mark_descendants();
        (self.wanted, self.limit) = (wanted, limit.min(f64::MAX));
        self.scan(tree, best);
        // Following the entries meets those swaps again, the dearest too.
        if self.swaps.len() == wanted {
            self.limit = self.limit.next_up();
        }
        self.swaps.clear();
        self.arcs.clear();
        self.other_entry.clear();
        self.other_entry.resize(best.groups.len(), f64::INFINITY);
        for entry in 0..self.entries.len() {
            let (index, head, shortfall) = self.entries[entry];
            let (group, is_entered) = (&best.groups[index], best.is_entered(index));
            // If a sibling feeds this group, a tree enters their parent elsewhere, or this group twice.
            let entry_cost = match is_entered {
                false => 0.0,
                true if index < tree.len => self.other_entry[group.parent],
                true => self.other_entry[group.parent].min(-group.level),
            };
            if entry_cost + shortfall <= self.limit {
                self.follow(best, index, head, entry_cost + shortfall, is_entered);
            }
        }
        self.arcs.retain(|arc| arc.bound <= self.limit);
        self.arcs.sort_unstable_by_key(|arc| (arc.word, arc.head));
        &self.arcs
    }

    /// Lists the entries that fall short by less than the limit, which their swaps lower on the way.
    fn scan(&mut self, tree: &DependencyTree, best: &Contraction) {
        self.swaps.clear();
        self.entries.clear();
        for (index, group) in best.groups.iter().enumerate().rev() {
            if best.heads.get(index) != Some(&group.best_head) {
                self.entries.push((index, group.best_head, 0.0));
            }
            let first = usize::from(tree.has_one_root);
            for (head, score) in (first..).zip(&best.row(index)[first..]) {
                let shortfall = group.level - score;
                // An arc from outside the parent was met there.
                if shortfall < self.limit
                    && head != group.best_head
                    && best.parent_entered_from(index, head).is_none()
                {
                    self.entries.push((index, head, shortfall));
                    if !best.is_entered(index) && !best.below(index)[head] {
                        self.record_swap(shortfall);
                    }
                }
            }
        }
    }

    /// Keeps the arcs from `head` to the words of `top` that are within the limit.
    fn follow(
        &mut self,
        best: &Contraction,
        top: usize,
        head: usize,
        bound: f64,
        is_entered: bool,
    ) {
        // A swap at the very limit needs best arcs, which lose nothing more. Other ties are of no use.
        let keeps_ties = head == best.groups[top].best_head;
        let is_within = |bound: f64, limit: f64| bound < limit || (keeps_ties && bound == limit);
        let mut next = Some((top, bound));
        while let Some((group, bound)) = next {
            if let Some(&tree_head) = best.heads.get(group) {
                if head != tree_head && is_within(bound, self.limit) {
                    self.arcs.push(Rival { word: group, head, bound });
                    if !is_entered && !best.below(top)[head] {
                        self.record_swap(bound);
                    }
                }
            } else {
                for child in best.children(group) {
                    let bound = bound + best.detour(child, head);
                    if is_within(bound, self.limit) {
                        self.stack.push((child, bound));
                        if child != best.groups[group].entered_child {
                            self.other_entry[group] = self.other_entry[group].min(bound);
                        }
                    }
                }
            }
            next = self.stack.pop();
        }
    }

    fn record_swap(&mut self, regret: f64) {
        self.swaps.insert(self.swaps.partition_point(|&cheaper| cheaper <= regret), regret);
        self.swaps.truncate(self.wanted);
        if self.swaps.len() == self.wanted {
            self.limit = self.swaps[self.wanted - 1];
        }
    }
}
