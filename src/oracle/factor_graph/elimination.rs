//! The order in which variables are eliminated, by the min-fill heuristic.

use std::collections::BTreeSet;

use super::layout::Layout;
use crate::{Error, Result};

/// No table over more variables than this fits in memory, so their fill is not worth counting.
const MAX_DEGREE: usize = 48;

/// A variable, and the later ones that it shares a table with.
pub(super) struct Clique {
    pub variable: usize,
    pub separator: Vec<usize>,
}

/// The edges that eliminating a variable adds, the size of its table, and the variable.
type Priority = (usize, u64, usize);

struct Graph<'a> {
    layout: &'a Layout,
    neighbours: Vec<BTreeSet<usize>>,
}

impl Graph<'_> {
    fn join(&mut self, clique: &[usize]) {
        for &variable in clique {
            self.neighbours[variable].extend(clique.iter().filter(|&&other| other != variable));
        }
    }

    fn priority(&self, variable: usize) -> Priority {
        let around = &self.neighbours[variable];
        if around.len() > MAX_DEGREE {
            return (usize::MAX, u64::MAX, variable);
        }
        let missing_edges =
            |&a: &usize| around.range(..a).filter(|b| !self.neighbours[a].contains(b)).count();
        let size = self.layout.table_size(around.iter().chain([&variable]));
        (around.iter().map(missing_edges).sum(), size as u64, variable)
    }
}

/// The cliques in order of elimination, and the total size of their tables.
pub(super) fn cliques(layout: &Layout, limit: usize) -> Result<(Vec<Clique>, usize)> {
    let count = layout.variables.len();
    let mut graph = Graph { layout, neighbours: vec![BTreeSet::new(); count] };
    for factor in &layout.factors {
        // A variable with one value couples nothing.
        let scope =
            factor.scope.iter().copied().filter(|&variable| layout.cardinality(variable) > 1);
        graph.join(&scope.collect::<Vec<_>>());
    }
    let mut priorities: Vec<Priority> =
        (0..count).map(|variable| graph.priority(variable)).collect();
    let mut queue: BTreeSet<Priority> = priorities.iter().copied().collect();
    let (mut cliques, mut total) = (Vec::new(), 0u64);
    while let Some((fill, size, variable)) = queue.pop_first() {
        total = total.saturating_add(size);
        if total > limit.min(isize::MAX as usize / 16) as u64 {
            return Err(Error::Limit {
                what: "table entries in the junction tree",
                limit,
                remedy: "`decompose` the graph, remove loops, or raise the table limit",
            });
        }
        let separator: Vec<usize> =
            std::mem::take(&mut graph.neighbours[variable]).into_iter().collect();
        for &other in &separator {
            graph.neighbours[other].remove(&variable);
        }
        let mut changed: BTreeSet<usize> = separator.iter().copied().collect();
        if fill > 0 {
            graph.join(&separator);
            // The neighbours of a hub are not updated. Their fill stays too high, which only delays
            // them.
            let around = separator.iter().map(|&other| &graph.neighbours[other]);
            changed.extend(around.filter(|around| around.len() <= MAX_DEGREE).flatten());
        }
        for other in changed {
            queue.remove(&priorities[other]);
            priorities[other] = graph.priority(other);
            queue.insert(priorities[other]);
        }
        cliques.push(Clique { variable, separator });
    }
    Ok((cliques, total as usize))
}
