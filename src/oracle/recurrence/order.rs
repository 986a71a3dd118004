//! Orders the states so that each follows its children, and gives each a slot in a table.

use foldhash::HashMap;

use super::description::{Coordinates, Recurrence, in_run};
use super::graph::{Graph, Rule, Sink};
use crate::{Error, Result};

/// A search holds up to 40 bytes for each state.
const MAX_STATES: usize = 1 << 28;

/// A state first pushes this many children on the stack. The batch doubles on each later visit.
const FIRST_BATCH: usize = 32;

/// Maps each state to its slot in a table. It is `Copy` so that inner loops can keep it in
/// registers.
pub(super) trait Slots<K>: Copy {
    /// Whether states that are consecutive in the last coordinate have consecutive slots.
    const HAS_ROWS: bool;

    /// The slot of `state`. It is past the end of the table if the state is left out.
    fn of(&self, state: K) -> usize;
}

pub(super) trait Table<K: Coordinates> {
    fn len(&self) -> usize;

    fn slots(&self) -> impl Slots<K>;

    /// The states that the goal needs, children first. Each run is a first state and a count of
    /// states that are consecutive in the last coordinate.
    fn runs(&self) -> &[(K, usize)];
}

/// The number of values of each coordinate.
#[derive(Clone, Copy, Debug)]
struct RowMajor<K>(K);

impl<K: Coordinates> Slots<K> for RowMajor<K> {
    const HAS_ROWS: bool = true;

    #[inline(always)]
    fn of(&self, state: K) -> usize {
        let digits = state.coordinates().iter().zip(self.0.coordinates());
        // The states were checked once, so overflow checks here would only cost time.
        digits.fold(0, |slot: usize, (&digit, &len)| slot.wrapping_mul(len).wrapping_add(digit))
    }
}

impl<K: Coordinates> Slots<K> for &HashMap<K, usize> {
    const HAS_ROWS: bool = false;

    fn of(&self, state: K) -> usize {
        self.get(&state).copied().unwrap_or(usize::MAX / 2)
    }
}

/// A slot for every state up to the last.
#[derive(Clone, Debug)]
pub(super) struct Grid<K> {
    shape: RowMajor<K>,
    len: usize,
    runs: Vec<(K, usize)>,
}

impl<K: Coordinates> Grid<K> {
    pub fn new<R: Recurrence<State = K>>(graph: &Graph<R>) -> Result<Self> {
        let mut last = graph.recurrence.last();
        let len: f64 = last.coordinates().iter().map(|&last| last as f64 + 1.0).product();
        if len > MAX_STATES as f64 {
            let remedy = "use a beam, which needs no table of them";
            return Err(Error::Limit { what: "states", limit: MAX_STATES, remedy });
        }
        last.coordinates_mut().iter_mut().for_each(|last| *last += 1);
        let mut grid = Self { shape: RowMajor(last), len: len as usize, runs: Vec::new() };
        let mut states = post_order(graph, &mut (grid.shape, vec![Mark::New; grid.len]))?;
        if states.are_numbered_upwards {
            states.order.sort_unstable_by_key(|&state| grid.shape.of(state));
        }
        for state in states.order {
            match grid.runs.last_mut() {
                Some((first, count)) if in_run(*first, *count) == state => *count += 1,
                _ => grid.runs.push((state, 1)),
            }
        }
        grid.runs.shrink_to_fit();
        Ok(grid)
    }
}

impl<K: Coordinates> Table<K> for Grid<K> {
    fn len(&self) -> usize {
        self.len
    }

    fn slots(&self) -> impl Slots<K> {
        self.shape
    }

    fn runs(&self) -> &[(K, usize)] {
        &self.runs
    }
}

/// Slots for only the states that one search meets.
pub(super) struct Subset<K> {
    slots: HashMap<K, usize>,
    runs: Vec<(K, usize)>,
}

impl<K: Coordinates> Subset<K> {
    /// The states that the goal needs. If `kept` is given, only states in it are used.
    pub fn new<R: Recurrence<State = K>>(graph: &Graph<R>, kept: Option<Vec<K>>) -> Result<Self> {
        let others = if kept.is_some() { Mark::Done } else { Mark::New };
        let marks = kept.into_iter().flatten().map(|state| (state, Mark::New)).collect();
        let order = post_order(graph, &mut Hashed { marks, others })?.order;
        let slots = order.iter().copied().zip(0..).collect();
        Ok(Self { slots, runs: order.into_iter().map(|state| (state, 1)).collect() })
    }
}

impl<K: Coordinates> Table<K> for Subset<K> {
    fn len(&self) -> usize {
        self.runs.len()
    }

    fn slots(&self) -> impl Slots<K> {
        &self.slots
    }

    fn runs(&self) -> &[(K, usize)] {
        &self.runs
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    /// It is on the path from the goal.
    Open,
    Done,
}

trait VisitMarks<K> {
    /// `None` for a state past the last.
    fn get(&self, state: K) -> Option<Mark>;
    fn set(&mut self, state: K, mark: Mark);
}

impl<K: Coordinates> VisitMarks<K> for (RowMajor<K>, Vec<Mark>) {
    #[inline(always)]
    fn get(&self, state: K) -> Option<Mark> {
        let mut digits = state.coordinates().iter().zip(self.0.0.coordinates());
        digits.all(|(digit, len)| digit < len).then(|| self.1[self.0.of(state)])
    }

    fn set(&mut self, state: K, mark: Mark) {
        self.1[self.0.of(state)] = mark;
    }
}

struct Hashed<K> {
    marks: HashMap<K, Mark>,
    others: Mark,
}

impl<K: Coordinates> VisitMarks<K> for Hashed<K> {
    fn get(&self, state: K) -> Option<Mark> {
        Some(self.marks.get(&state).copied().unwrap_or(self.others))
    }

    fn set(&mut self, state: K, mark: Mark) {
        self.marks.insert(state, mark);
    }
}

enum Fault<K> {
    Cycle,
    PastLast(K),
    Part(usize),
}

pub(super) fn cycle(state: impl Coordinates) -> Error {
    Error::Nonconforming(format!("the recurrence has a cycle through state {state:?}"))
}

struct Ordered<K> {
    order: Vec<K>,
    /// Whether every child comes before its parent in row-major order.
    are_numbered_upwards: bool,
}

/// A depth-first search that also checks every rule. On the stack, `Some(0)` marks a new state,
/// `Some(n)` an open state that may push n more children, and `None` one that has pushed them all.
fn post_order<R: Recurrence>(
    graph: &Graph<R>,
    marks: &mut impl VisitMarks<R::State>,
) -> Result<Ordered<R::State>> {
    let (goal, num_parts) = (graph.recurrence.goal(), graph.recurrence.num_parts());
    let describe = |state: R::State, fault| match fault {
        Fault::Cycle => cycle(state),
        Fault::PastLast(child) => Error::Nonconforming(format!(
            "state {child:?}, met at {state:?}, lies past the last state {:?}: implement `Recurrence::last`",
            graph.recurrence.last()
        )),
        Fault::Part(part) => Error::Nonconforming(format!(
            "a rule of state {state:?} has part {part}, but there are {num_parts}"
        )),
    };
    marks.get(goal).ok_or_else(|| describe(goal, Fault::PastLast(goal)))?;
    let mut states = Ordered { order: Vec::new(), are_numbered_upwards: true };
    let mut stack = vec![(goal, Some(0))];
    while let Some((state, batch)) = stack.pop() {
        let batch = match batch {
            None => {
                marks.set(state, Mark::Done);
                states.order.push(state);
                continue;
            }
            Some(0) if marks.get(state) == Some(Mark::Done) => continue,
            Some(batch) => batch.max(FIRST_BATCH),
        };
        marks.set(state, Mark::Open);
        let index = stack.len();
        stack.push((state, None));
        let (limit, stack) = (index + batch, &mut stack);
        let children =
            Children { state, marks, stack, limit, num_parts, is_above: true, fault: None };
        let Children { is_above, fault, .. } = graph.fold(state, children);
        if let Some(fault) = fault {
            return Err(describe(state, fault));
        }
        states.are_numbered_upwards &= is_above;
        if stack.len() > limit {
            stack[index].1 = Some(2 * batch);
        }
    }
    Ok(states)
}

struct Children<'a, K, M> {
    state: K,
    marks: &'a M,
    stack: &'a mut Vec<(K, Option<usize>)>,
    limit: usize,
    num_parts: usize,
    is_above: bool,
    fault: Option<Fault<K>>,
}

impl<R: Recurrence, M: VisitMarks<R::State>> Sink<R> for Children<'_, R::State, M> {
    #[inline(always)]
    fn take<C, I>(&mut self, mut rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State>,
        I: Iterator<Item = usize>,
    {
        if let Some(part) = rule.parts.find(|&part| part >= self.num_parts) {
            self.fault = Some(Fault::Part(part));
        }
        for child in rule.children {
            self.is_above &= child.coordinates() < self.state.coordinates();
            match self.marks.get(child) {
                None => self.fault = Some(Fault::PastLast(child)),
                Some(Mark::Open) => self.fault = Some(Fault::Cycle),
                Some(Mark::New) if self.stack.len() <= self.limit => {
                    self.stack.push((child, Some(0)));
                }
                Some(_) => {}
            }
        }
    }
}
