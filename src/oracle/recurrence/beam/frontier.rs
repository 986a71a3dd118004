//! The beam itself, which only decides what states to keep.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::oracle::recurrence::Recurrence;
use crate::oracle::recurrence::graph::{Graph, Rule, Sink};
use crate::oracle::recurrence::order::cycle;
use crate::{Error, Result};

/// A beam that finished no output is retried with twice the width, unless it has already stacked
/// this many states.
const MAX_RETRIED: usize = 1 << 18;

/// The size left to derive, and the number of rules applied since that size last fell. Only partial
/// outputs at the same stage compete.
type Stage = (Reverse<usize>, usize);

/// A state that still needs a rule. `below` links such states into a stack.
#[derive(Clone, Copy)]
struct Open<K> {
    state: K,
    below: Option<usize>,
    /// The total size of this state and all below it.
    size: usize,
    depth: usize,
    /// Its ancestor at the last depth that was a power of two, for Brent's cycle detection (1980).
    ancestor: K,
}

struct Frontier<'a, R: Recurrence> {
    recurrence: &'a R,
    scores: &'a [f64],
    stacks: Vec<Open<R::State>>,
    /// The score of each partial output, and the top of its stack.
    stages: BTreeMap<Stage, Vec<(f64, usize)>>,
    is_finished: bool,
    cycle: Option<R::State>,
}

pub(super) fn kept_states<R: Recurrence>(
    graph: &Graph<R>,
    scores: &[f64],
    mut width: usize,
) -> Result<Vec<R::State>> {
    let (recurrence, goal) = (graph.recurrence, graph.recurrence.goal());
    let first =
        Open { state: goal, below: None, size: recurrence.size(goal), depth: 1, ancestor: goal };
    loop {
        let stages = BTreeMap::from([((Reverse(first.size), 0), vec![(0.0, 0)])]);
        let mut frontier = Frontier {
            recurrence,
            scores,
            stacks: vec![first],
            stages,
            is_finished: false,
            cycle: None,
        };
        let (mut kept, mut seen, mut has_pruned) = (Vec::new(), HashSet::default(), false);
        while let Some((stage, mut rivals)) = frontier.stages.pop_first() {
            rivals.sort_by(|a, b| b.0.total_cmp(&a.0));
            seen.clear();
            for (score, top) in rivals {
                let open = frontier.stacks[top];
                if !seen.insert((open.state, open.below)) {
                    continue;
                }
                if seen.len() > width {
                    has_pruned = true;
                    break;
                }
                kept.push(open.state);
                graph.fold(open.state, Expand { frontier: &mut frontier, stage, score, open });
            }
            if let Some(state) = frontier.cycle {
                return Err(cycle(state));
            }
        }
        if frontier.is_finished || !has_pruned {
            return Ok(kept);
        }
        if frontier.stacks.len() > MAX_RETRIED {
            let (what, remedy) =
                ("partial outputs to find a whole one", "forbid less, or widen the beam");
            return Err(Error::Limit { what, limit: MAX_RETRIED, remedy });
        }
        width = width.saturating_mul(2);
    }
}

struct Expand<'a, 'f, R: Recurrence> {
    frontier: &'a mut Frontier<'f, R>,
    stage: Stage,
    score: f64,
    open: Open<R::State>,
}

impl<R: Recurrence> Sink<R> for Expand<'_, '_, R> {
    #[inline]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State>,
        I: Iterator<Item = usize>,
    {
        let Frontier { recurrence, scores, stacks, stages, is_finished, cycle } = self.frontier;
        // A part that does not exist is reported when the kept states are ordered.
        let gain: f64 = rule.parts.map(|part| scores.get(part).copied().unwrap_or(0.0)).sum();
        if gain == f64::NEG_INFINITY {
            return;
        }
        let Open { state, below: mut top, depth, ancestor, .. } = self.open;
        let ancestor = if depth.is_power_of_two() { state } else { ancestor };
        for child in rule.children {
            if child == ancestor {
                *cycle = Some(child);
            }
            let size = top.map_or(0, |top| stacks[top].size).saturating_add(recurrence.size(child));
            let below = top.replace(stacks.len());
            stacks.push(Open { state: child, below, size, depth: depth + 1, ancestor });
        }
        let Some(top) = top else { return *is_finished = true };
        let stage = (Reverse(stacks[top].size), 0).max((self.stage.0, self.stage.1 + 1));
        stages.entry(stage).or_default().push((self.score + gain + rule.loss, top));
    }
}
