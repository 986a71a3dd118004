//! The *rivals*: arcs outside the best tree that the next few trees may use.
//!
//! A tree's *regret* is how far it scores below the best. The levels of the contraction are an
//! optimal dual solution, so the regret is a sum of non-negative terms. Each arc adds its
//! *shortfall*: how far it is below the level of the largest group that it enters. Each arc beyond
//! the first into a merged group adds minus that group's level. Some of these terms give a lower
//! bound on the regret of any tree with a given arc.
//!
//! The bound is exact for a *swap*: an arc that replaces a group's best arc, from a head that does
//! not lie under the group. Each swap gives a different tree. So the K cheapest swaps limit the
//! regret of the K next trees, and an arc with a higher bound can be dropped.

use super::DependencyTree;
use super::contraction::Contraction;

#[derive(Clone, Copy)]
pub(super) struct Rival {
    pub word: usize,
    pub head: usize,
    /// A lower bound on the regret of any tree with this arc.
    bound: f64,
}

#[derive(Default)]
pub(super) struct Rivals {
    arcs: Vec<Rival>,
    /// The regrets of the cheapest swaps, in ascending order.
    swaps: Vec<f64>,
    wanted: usize,
    limit: f64,
    /// A group, a head, and the shortfall of the best arc between them. Large groups come first.
    entries: Vec<(usize, usize, f64)>,
    /// For each group, the least bound of an arc that enters it through another child than the
    /// tree's.
    other_entry: Vec<f64>,
    stack: Vec<(usize, f64)>,
}

impl Rivals {
    /// The rival arcs, sorted by word. With the best tree's arcs, they include all arcs of the
    /// `wanted` next trees whose regret is below `limit`.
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
        // The swaps are collected again below, and the most expensive one must still pass the
        // limit.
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
            // With an arc from a sibling, a tree must enter the parent elsewhere, or enter this
            // group twice.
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

    /// Lists the entries whose shortfall is below the limit. The swaps among them lower the limit
    /// as it goes.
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
                // An arc from outside the parent was already listed for the parent.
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
        // A swap exactly at the limit is made of best arcs, so those must be kept. Other ties can
        // be dropped.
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
