//! A recurrence whose rules are data.

use foldhash::HashMap;

use super::description::{Recurrence, Rules};
use crate::{Result, check};

/// A [`Recurrence`] whose rules are listed at run time, for example from Python.
///
/// States and pieces are numbers, and the goal is state 0. The task loss counts wrong pieces and
/// missing ones. It [splits](Recurrence::split_loss) if each piece has a part that only its rules
/// have.
///
/// Rules without a piece run on vector instructions if each has one child and one part, and both
/// count up from rule to rule.
///
/// ```
/// use structmin::oracle::{DynamicProgram, InferenceOracle, RuleTable};
///
/// // One of two pieces, each with a part of its own.
/// let mut table = RuleTable::new(2, 1)?;
/// table.push(0, Some(7), &[], &[0])?;
/// table.push(0, Some(8), &[], &[1])?;
/// assert_eq!(DynamicProgram::new(table)?.max(&[0.0, 1.0], None)?.output.pieces(), [8]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RuleTable {
    entries: Vec<Vec<Entry>>,
    /// The children and parts of each `Entry::Other`.
    lists: Vec<usize>,
    /// How often the rules have each part.
    uses: Vec<usize>,
    /// For each piece, the number of its rules and the parts that they all have.
    pieces: HashMap<usize, (usize, Vec<usize>)>,
}

#[derive(Clone, Copy, Debug)]
enum Entry {
    Row {
        child: usize,
        part: usize,
        count: usize,
    },
    Step {
        piece: usize,
        child: usize,
        part: usize,
    },
    /// Any other rule. `bounds` has the start of its children in `lists`, the start of its parts,
    /// and their end.
    Other {
        piece: Option<usize>,
        bounds: [usize; 3],
    },
}

impl RuleTable {
    /// At least one state, none of which has a rule yet.
    pub fn new(num_parts: usize, num_states: usize) -> Result<Self> {
        check::at_least_one("the number of states", num_states)?;
        check::memory(num_parts.saturating_add(num_states), 3)?;
        let (entries, uses) = (vec![Vec::new(); num_states], vec![0; num_parts]);
        Ok(Self { entries, lists: Vec::new(), uses, pieces: HashMap::default() })
    }

    /// Adds a rule that derives `state` from `children`. Fails for a state or a part that does not
    /// exist.
    pub fn push(
        &mut self,
        state: usize,
        piece: Option<usize>,
        children: &[usize],
        parts: &[usize],
    ) -> Result<()> {
        let mut states = children.iter().chain([&state]);
        states.try_for_each(|&state| check::index("state", state, self.entries.len()))?;
        parts.iter().try_for_each(|&part| check::index("part", part, self.uses.len()))?;
        parts.iter().for_each(|&part| self.uses[part] += 1);
        if let Some(piece) = piece {
            let (rules, common) = self.pieces.entry(piece).or_insert_with(|| (0, parts.to_vec()));
            *rules += 1;
            common.retain(|part| parts.contains(part));
        }
        let entries = &mut self.entries[state];
        match (piece, children, parts, entries.last_mut()) {
            (None, &[next_child], &[next_part], Some(Entry::Row { child, part, count }))
                if (next_child, next_part) == (*child + *count, *part + *count) =>
            {
                *count += 1;
            }
            (None, &[child], &[part], _) => entries.push(Entry::Row { child, part, count: 1 }),
            (Some(piece), &[child], &[part], _) => entries.push(Entry::Step { piece, child, part }),
            _ => {
                let first = self.lists.len();
                self.lists.extend(children.iter().chain(parts));
                let bounds = [first, first + children.len(), self.lists.len()];
                entries.push(Entry::Other { piece, bounds });
            }
        }
        Ok(())
    }
}

impl Recurrence for RuleTable {
    type State = usize;
    type Piece = usize;

    fn num_parts(&self) -> usize {
        self.uses.len()
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let unique_part = |(rules, common): &(usize, Vec<usize>)| {
            common.iter().copied().find(|&part| self.uses[part] == *rules)
        };
        let mut parts = self.pieces.values().map(unique_part).collect::<Option<Vec<usize>>>()?;
        // The order of a hash map would round the sum differently from run to run.
        parts.sort_unstable();
        parts.iter().for_each(|&part| costs[part] = 1.0 - 2.0 * marginals[part]);
        Some(parts.iter().map(|&part| marginals[part]).sum())
    }

    fn goal(&self) -> usize {
        0
    }

    fn last(&self) -> usize {
        self.entries.len() - 1
    }

    #[inline]
    fn rules(&self, state: usize, rules: &mut impl Rules<Self>) {
        for entry in self.entries.get(state).into_iter().flatten() {
            match *entry {
                Entry::Row { child, part, count } => rules.add_row(count, [child], [part]),
                Entry::Step { piece, child, part } => rules.emit(piece, [child], [part]),
                Entry::Other { piece, bounds: [first, middle, end] } => {
                    let [children, parts] =
                        [first..middle, middle..end].map(|range| self.lists[range].iter().copied());
                    match piece {
                        Some(piece) => rules.emit(piece, children, parts),
                        None => rules.add(children, parts),
                    }
                }
            }
        }
    }
}
