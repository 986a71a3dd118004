//! A recurrence as one search sees it: with its truth, and without the rules that are filtered out.

use std::cell::Cell;

use super::description::{Recurrence, Rules, sealed::Sealed};
use crate::oracle::scores::MAX_SCORE;
use crate::{Error, Result};

type Allows<'a, P> = &'a dyn Fn(&P) -> bool;

pub(super) struct Graph<'a, R: Recurrence> {
    pub recurrence: &'a R,
    pub truth: Option<&'a [R::Piece]>,
    pub filter: Option<Allows<'a, R::Piece>>,
    /// What each piece adds to the score.
    pub bonus: f64,
    pub unusable_loss: Cell<Option<f64>>,
}

pub(super) struct Rule<P, C, I> {
    /// Its place among its state's rules, filtered or not.
    pub number: usize,
    pub piece: Option<P>,
    pub loss: f64,
    pub children: C,
    pub parts: I,
}

/// What a search does with each rule of a state. It is inlined into the recurrence's own loops.
pub(super) trait Sink<R: Recurrence> {
    #[inline(always)]
    fn wants(&self, _number: usize) -> bool {
        true
    }

    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State> + Clone,
        I: Iterator<Item = usize> + Clone;
}

impl<R: Recurrence> Graph<'_, R> {
    #[inline(always)]
    pub fn fold<S: Sink<R>>(&self, state: R::State, sink: S) -> S {
        let Self { truth, filter, bonus, ref unusable_loss, .. } = *self;
        let mut visitor =
            Visitor { truth, filter, bonus, unusable_loss, sink, count: 0, last_piece: None };
        self.recurrence.rules(state, &mut visitor);
        visitor.sink
    }

    pub fn check_losses(&self) -> Result<()> {
        let unusable = |value| Err(Error::NotFinite { what: "the loss of a rule".into(), value });
        self.unusable_loss.get().map_or(Ok(()), unusable)
    }
}

struct Visitor<'a, R: Recurrence, S> {
    truth: Option<&'a [R::Piece]>,
    filter: Option<Allows<'a, R::Piece>>,
    bonus: f64,
    unusable_loss: &'a Cell<Option<f64>>,
    sink: S,
    count: usize,
    /// With its loss. An inner loop often emits one piece again and again.
    last_piece: Option<(R::Piece, f64)>,
}

impl<R: Recurrence, S> Sealed for Visitor<'_, R, S> {}

impl<R: Recurrence, S: Sink<R>> Rules<R> for Visitor<'_, R, S> {
    #[inline(always)]
    fn emit(
        &mut self,
        piece: R::Piece,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    ) {
        let loss = match (self.truth, self.last_piece) {
            (Some(_), Some((last, loss))) if last == piece => loss,
            (Some(truth), _) if self.sink.wants(self.count) => {
                self.last_piece.insert((piece, loss_of(piece, truth))).1
            }
            _ => 0.0,
        };
        self.push(Some(piece), loss, children, parts);
    }

    #[inline(always)]
    fn push(
        &mut self,
        piece: Option<R::Piece>,
        loss: f64,
        children: impl IntoIterator<Item = R::State, IntoIter: Clone>,
        parts: impl IntoIterator<Item = usize, IntoIter: Clone>,
    ) {
        let number = self.count;
        self.count += 1;
        if !self.sink.wants(number) {
            return;
        }
        if let (Some(filter), Some(piece)) = (self.filter, piece)
            && !filter(&piece)
        {
            return;
        }
        let loss = match (self.truth, piece) {
            (Some(_), _) if loss.abs() <= MAX_SCORE => loss,
            (Some(_), _) => return self.unusable_loss.set(Some(loss)),
            (None, Some(_)) => self.bonus,
            (None, None) => 0.0,
        };
        let (children, parts) = (children.into_iter(), parts.into_iter());
        self.sink.take(Rule { number, piece, loss, children, parts });
    }

    #[inline(always)]
    fn truth<'a>(&self) -> Option<&'a [R::Piece]>
    where
        Self: 'a,
    {
        self.truth
    }
}

fn loss_of<P: Ord>(piece: P, truth: &[P]) -> f64 {
    f64::from(truth.binary_search(&piece).is_err())
}
