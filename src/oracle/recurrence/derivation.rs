//! An output of a recurrence, and the walk from the goal down that builds it.

use super::description::{Recurrence, in_run};
use super::graph::{Factor, Graph, Row, Rule, Sink};
use crate::{Error, Result};

/// Rules that share a child can double a derivation at every level.
const MAX_RULES: usize = 1 << 26;

/// An output of a [`Recurrence`]. Two are equal if their pieces are.
///
/// Make a truth with [`DynamicProgram::output`](super::DynamicProgram::output).
#[derive(Clone)]
pub struct Derivation<P> {
    pub(super) pieces: Vec<P>,
    pub(super) parts: Vec<usize>,
    /// The number of each rule, parents first.
    pub(super) choices: Vec<usize>,
    /// How many of the pieces have the default task loss.
    pub(super) emitted: usize,
}

impl<P> Derivation<P> {
    /// The pieces in ascending order.
    pub fn pieces(&self) -> &[P] {
        &self.pieces
    }
}

impl<P: PartialEq> PartialEq for Derivation<P> {
    fn eq(&self, other: &Self) -> bool {
        self.pieces == other.pieces
    }
}

impl<P: Eq> Eq for Derivation<P> {}

impl<P: std::fmt::Debug> std::fmt::Debug for Derivation<P> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.pieces.fmt(f)
    }
}

pub(super) fn ambiguity(pieces: &[impl std::fmt::Debug]) -> Error {
    Error::Nonconforming(format!(
        "the recurrence is ambiguous: two derivations have the pieces {pieces:?}"
    ))
}

fn foreign() -> Error {
    Error::InvalidOutput("it is no derivation of this recurrence, or has a forbidden piece".into())
}

impl<R: Recurrence> Graph<'_, R> {
    /// Builds a derivation from the goal down, and returns it with its task loss. `choose` gets the
    /// number of rules chosen so far and a state, and returns the number of that state's rule.
    pub fn derive(
        &self,
        mut choose: impl FnMut(usize, R::State) -> Option<usize>,
    ) -> Result<(Derivation<R::Piece>, f64)> {
        let mut walk = Walk {
            derivation: Derivation {
                pieces: Vec::new(),
                parts: Vec::new(),
                choices: Vec::new(),
                emitted: 0,
            },
            open: vec![self.recurrence.goal()],
            loss: self.all_missing,
        };
        while let Some(state) = walk.open.pop() {
            let position = walk.derivation.choices.len();
            if position == MAX_RULES {
                let remedy = "give the recurrence fewer children";
                return Err(Error::Limit { what: "rules in one output", limit: MAX_RULES, remedy });
            }
            let number = choose(position, state).ok_or_else(foreign)?;
            self.fold(state, Pick { number, walk: &mut walk });
            if walk.derivation.choices.len() == position {
                return self.check_losses().and(Err(foreign()));
            }
        }
        walk.derivation.pieces.sort_unstable();
        Ok((walk.derivation, walk.loss))
    }

    /// Follows the rules of `output`, passes each state to `visit`, and returns the task loss.
    /// Fails unless those rules give the same output in this graph.
    pub fn replay(
        &self,
        output: &Derivation<R::Piece>,
        mut visit: impl FnMut(R::State),
    ) -> Result<f64> {
        let (replayed, loss) = self.derive(|position, state| {
            visit(state);
            output.choices.get(position).copied()
        })?;
        if replayed.pieces == output.pieces && replayed.parts == output.parts {
            Ok(loss)
        } else {
            Err(foreign())
        }
    }
}

struct Walk<R: Recurrence> {
    derivation: Derivation<R::Piece>,
    open: Vec<R::State>,
    loss: f64,
}

struct Pick<'a, R: Recurrence> {
    number: usize,
    walk: &'a mut Walk<R>,
}

impl<R: Recurrence> Sink<R> for Pick<'_, R> {
    #[inline(always)]
    fn wants(&self, number: usize) -> bool {
        number == self.number
    }

    #[inline(always)]
    fn note_emitted(&mut self) {
        self.walk.derivation.emitted += 1;
    }

    #[inline(always)]
    fn take_row(&mut self, row: Row<R::State>) -> Option<()> {
        if let Some(k) = self.number.checked_sub(row.number).filter(|&k| k < row.count) {
            self.walk.derivation.choices.push(self.number);
            for factor in row.factors {
                match factor {
                    Factor::Child(child) => self.walk.open.push(in_run(child, k)),
                    Factor::Part(part) => self.walk.derivation.parts.push(part.wrapping_add(k)),
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State>,
        I: Iterator<Item = usize>,
    {
        let Walk { derivation, open, loss } = self.walk;
        derivation.choices.push(rule.number);
        derivation.pieces.extend(rule.piece);
        derivation.parts.extend(rule.parts);
        open.extend(rule.children);
        *loss += rule.loss;
    }
}
