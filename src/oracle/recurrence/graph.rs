//! A recurrence as one search sees it: with its truth, and without the rules that are filtered out.

use std::cell::Cell;
use std::ops::Range;

use super::description::{Recurrence, Rules, in_run, sealed::Sealed};
use crate::oracle::scores::MAX_SCORE;
use crate::{Error, Result};

/// A shorter row of rules does not repay the call of a vector kernel.
const SHORTEST_ROW: usize = 4;

type Allows<'a, P> = &'a dyn Fn(&P) -> bool;

pub(super) struct Graph<'a, R: Recurrence> {
    pub recurrence: &'a R,
    pub truth: Option<&'a [R::Piece]>,
    /// The task loss of missing every piece that the truth emits. A search adds it to its result,
    /// and each true piece that an output has subtracts its share again.
    pub all_missing: f64,
    pub filter: Option<Allows<'a, R::Piece>>,
    /// What each piece that passes the filter adds to the score.
    pub bonus: f64,
    pub unusable_loss: Cell<Option<f64>>,
    pub place_in_truth: Cell<usize>,
}

pub(super) struct Rule<P, C, I> {
    /// Its index among its state's rules, counting those that are filtered out.
    pub number: usize,
    pub piece: Option<P>,
    pub loss: f64,
    pub children: C,
    pub parts: I,
}

/// `count` rules with two factors each. `number` and `factors` are those of the first rule.
pub(super) struct Row<K> {
    pub number: usize,
    pub count: usize,
    pub factors: [Factor<K>; 2],
}

#[derive(Clone, Copy)]
pub(super) enum Factor<K> {
    Child(K),
    Part(usize),
}

/// `count` rules that differ only in their piece and their one part, which counts up.
pub(super) struct Choices<C> {
    pub count: usize,
    pub loss: f64,
    pub children: C,
    pub part: usize,
}

/// What a search does with each rule of a state. It is inlined into the recurrence's own loops.
pub(super) trait Sink<R: Recurrence> {
    #[inline(always)]
    fn wants(&self, _number: usize) -> bool {
        true
    }

    /// Announces that the next rule passed to `take` has the default task loss.
    #[inline(always)]
    fn note_emitted(&mut self) {}

    /// Takes a row of rules at once. If it returns `None`, they are passed to `take` one by one.
    #[inline(always)]
    fn take_row(&mut self, _row: Row<R::State>) -> Option<()> {
        None
    }

    /// As `take_row`, for a choice among parts.
    #[inline(always)]
    fn take_choices(
        &mut self,
        _choices: Choices<impl Iterator<Item = R::State> + Clone>,
    ) -> Option<()> {
        None
    }

    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State> + Clone,
        I: Iterator<Item = usize> + Clone;
}

/// Marks the branch that calls it as unlikely.
#[cold]
#[inline(always)]
pub(super) fn rarely() {}

/// A table lookup with a cold failure path. It is `None` for a child that a beam has left out.
#[inline(always)]
pub(super) fn entry<T: Copy>(table: &[T], index: usize) -> Option<T> {
    if index >= table.len() {
        rarely();
        return None;
    }
    Some(table[index])
}

impl<R: Recurrence> Graph<'_, R> {
    #[inline(always)]
    pub fn fold<S: Sink<R>>(&self, state: R::State, sink: S) -> S {
        // The version without a filter makes no calls, so the recurrence's loops keep their values
        // in registers.
        if self.filter.is_some() {
            self.visit::<S, true>(state, sink)
        } else {
            self.visit::<S, false>(state, sink)
        }
    }

    #[inline(always)]
    fn visit<S: Sink<R>, const FILTERS: bool>(&self, state: R::State, sink: S) -> S {
        let mut visitor =
            Visitor::<R, S, FILTERS> { graph: self, truth: self.truth, sink, count: 0, last: None };
        self.recurrence.rules(state, &mut visitor);
        visitor.sink
    }

    pub fn check_losses(&self) -> Result<()> {
        let unusable = |value| Err(Error::NotFinite { what: "the loss of a rule".into(), value });
        self.unusable_loss.get().map_or(Ok(()), unusable)
    }

    /// The default task loss of `piece`. Consecutive pieces are usually close in order, so it first
    /// tries the last position in `truth`.
    #[inline(always)]
    fn loss_of(&self, piece: R::Piece, truth: &[R::Piece]) -> f64 {
        let index = self.place_in_truth.get();
        let is_after = truth.get(index.wrapping_sub(1)).is_none_or(|&before| before < piece);
        let is_before = truth.get(index).is_none_or(|&after| piece < after);
        if is_after && is_before { 1.0 } else { self.look_up(piece, truth) }
    }

    /// The slow path of `loss_of`. It is inlined, because a call would force the recurrence's sums
    /// out of their registers.
    #[inline(always)]
    fn look_up(&self, piece: R::Piece, truth: &[R::Piece]) -> f64 {
        rarely();
        let (index, right) = (self.place_in_truth.get(), 0.0 - R::MISSING_PIECE_LOSS);
        let near = [index, index.wrapping_sub(1)]
            .into_iter()
            .find(|&near| truth.get(near) == Some(&piece));
        // Move past the match, since the next piece probably lies on its other side.
        if let Some(near) = near {
            self.place_in_truth.set(if near == index { index + 1 } else { near });
            return right;
        }
        let (mut low, mut high) = (0, truth.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if truth[middle] < piece { (middle + 1, high) } else { (low, middle) };
        }
        self.place_in_truth.set(low);
        if truth.get(low) == Some(&piece) { right } else { 1.0 }
    }
}

struct Visitor<'a, R: Recurrence, S, const FILTERS: bool> {
    graph: &'a Graph<'a, R>,
    truth: Option<&'a [R::Piece]>,
    sink: S,
    count: usize,
    /// The last piece and its loss. An inner loop often emits the same piece many times.
    last: Option<(R::Piece, f64)>,
}

/// Adding −0 changes no number, so the compiler removes the addition for a rule without a loss.
pub(super) const NO_LOSS: f64 = -0.0;

impl<R: Recurrence, S: Sink<R>, const FILTERS: bool> Visitor<'_, R, S, FILTERS> {
    #[inline(always)]
    fn pass_on(
        &mut self,
        piece: Option<R::Piece>,
        loss: impl FnOnce(&mut Self) -> f64,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    ) {
        let (number, mut bonus) = (self.count, NO_LOSS);
        self.count = number.wrapping_add(1);
        if !self.sink.wants(number) {
            return;
        }
        if FILTERS && let (Some(filter), Some(piece)) = (self.graph.filter, piece) {
            if !filter(&piece) {
                return;
            }
            bonus = self.graph.bonus;
        }
        let (loss, children, parts) = (loss(self) + bonus, children.into_iter(), parts.into_iter());
        self.sink.take(Rule { number, piece, loss, children, parts });
    }
}

impl<R: Recurrence, S, const FILTERS: bool> Sealed for Visitor<'_, R, S, FILTERS> {}

impl<R: Recurrence, S: Sink<R>, const FILTERS: bool> Rules<R> for Visitor<'_, R, S, FILTERS> {
    #[inline(always)]
    fn add(
        &mut self,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    ) {
        self.pass_on(None, |_| NO_LOSS, children, parts);
    }

    #[inline(always)]
    fn add_row<const C: usize, const P: usize>(
        &mut self,
        count: usize,
        children: [R::State; C],
        parts: [usize; P],
    ) {
        let factors = match (&parts[..], &children[..]) {
            (&[a, b], []) => Some([Factor::Part(a), Factor::Part(b)]),
            (&[a], &[b]) => Some([Factor::Part(a), Factor::Child(b)]),
            ([], &[a, b]) => Some([Factor::Child(a), Factor::Child(b)]),
            _ => None,
        };
        let row = factors.filter(|_| count >= SHORTEST_ROW).map(|factors| Row {
            number: self.count,
            count,
            factors,
        });
        if let Some(row) = row
            && self.sink.take_row(row).is_some()
        {
            self.count = self.count.wrapping_add(count);
            return;
        }
        for k in 0..count {
            let parts = parts.iter().map(|part| part.wrapping_add(k));
            self.add(children.iter().map(|&child| in_run(child, k)), parts);
        }
    }

    #[inline(always)]
    fn push_choices(
        &mut self,
        piece: impl Fn(usize) -> R::Piece,
        loss: f64,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: Range<usize>,
    ) {
        let (loss, children) =
            (if self.truth.is_some() { loss } else { 0.0 }, children.into_iter());
        let choices =
            Choices { count: parts.len(), loss, children: children.clone(), part: parts.start };
        if !FILTERS
            && parts.len() >= SHORTEST_ROW
            && loss.abs() <= MAX_SCORE
            && self.sink.take_choices(choices).is_some()
        {
            self.count = self.count.wrapping_add(parts.len());
            return;
        }
        for part in parts {
            self.push(Some(piece(part)), loss, children.clone(), [part]);
        }
    }

    #[inline(always)]
    fn emit(
        &mut self,
        piece: R::Piece,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    ) {
        let loss = |visitor: &mut Self| match (visitor.truth, visitor.last) {
            (_, Some((last, loss))) if last == piece => loss,
            (Some(truth), _) => visitor.last.insert((piece, visitor.graph.loss_of(piece, truth))).1,
            (None, _) => 0.0,
        };
        if self.sink.wants(self.count) {
            self.sink.note_emitted();
        }
        self.pass_on(Some(piece), loss, children, parts);
    }

    #[inline(always)]
    fn push(
        &mut self,
        piece: Option<R::Piece>,
        loss: f64,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    ) {
        let loss = if self.truth.is_some() { loss } else { 0.0 };
        if loss.abs() <= MAX_SCORE {
            self.pass_on(piece, |_| loss, children, parts);
        } else {
            rarely();
            self.graph.unusable_loss.set(Some(loss));
        }
    }

    #[inline(always)]
    fn truth<'a>(&self) -> Option<&'a [R::Piece]>
    where
        Self: 'a,
    {
        self.truth
    }
}
