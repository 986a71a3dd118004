//! The best derivations.
//!
//! Viterbi gives each state's best score. Any derivation then follows an earlier one up to some
//! state, takes a worse rule there, and is best from there on. So each output leads to the next
//! worse rule at its own turn, and to the second best at every later state (Lawler, 1972).

use std::cell::Cell;

use super::derivation::{Derivation, ambiguity};
use super::description::Recurrence;
use super::graph::{Graph, Rule, Sink};
use super::order::{Table, in_run};
use crate::oracle::Ranking;
use crate::oracle::shortlist::Shortlist;
use crate::{Error, Result, scratch};

thread_local! {
    static BEST: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// The output that follows `parent` up to `position`, and takes the rule `number` there.
#[derive(Clone, Copy)]
struct Turn {
    parent: usize,
    position: usize,
    number: usize,
}

pub(super) fn rank<R: Recurrence>(
    graph: &Graph<R>,
    table: &impl Table<R::State>,
    scores: &[f64],
    ranking: &mut Ranking<Derivation<R::Piece>>,
) -> Result<()> {
    scratch::with(&BEST, |best| {
        best.resize(table.len(), f64::NEG_INFINITY);
        for &(first, count) in table.runs() {
            for offset in 0..count {
                let state = in_run(first, offset);
                let sink = Best { sums: Sums { table, best, scores }, score: f64::NEG_INFINITY };
                best[table.slot(state)] = graph.fold(state, sink).score;
            }
        }
        graph.check_losses()?;
        match best.get(table.slot(graph.recurrence.goal())) {
            Some(&score) if score > f64::NEG_INFINITY => {
                enumerate(graph, &Sums { table, best, scores }, score, ranking)
            }
            _ => Err(Error::Infeasible),
        }
    })
}

fn enumerate<R: Recurrence, T: Table<R::State>>(
    graph: &Graph<R>,
    sums: &Sums<T>,
    best_score: f64,
    ranking: &mut Ranking<Derivation<R::Piece>>,
) -> Result<()> {
    let (mut leads, mut rules) = (Shortlist::<Turn>::default(), Vec::new());
    let mut next = Some((best_score, None::<Turn>));
    while let Some((score, turn)) = next.filter(|_| ranking.remaining() > 0) {
        let (own, wants_more) = (ranking.outputs().len(), ranking.remaining() > 1);
        leads.follow(ranking);
        let (derivation, _) = graph.derive(|position, state| {
            if let Some(turn) = turn.filter(|turn| position < turn.position) {
                return ranking.outputs()[turn.parent].output.choices.get(position).copied();
            }
            rules.clear();
            graph.fold(state, List { sums, rules: &mut rules });
            let chosen = match turn.filter(|turn| position == turn.position) {
                Some(turn) => *rules.iter().find(|rule| rule.1 == turn.number)?,
                None => best_after(&rules, (f64::INFINITY, 0))?,
            };
            if wants_more && let Some((worse, number)) = best_after(&rules, chosen) {
                leads.push(score - (chosen.0 - worse), Turn { parent: own, position, number });
            }
            Some(chosen.1)
        })?;
        if ranking.outputs().iter().any(|earlier| earlier.output == derivation) {
            return Err(ambiguity(&derivation.pieces));
        }
        let goes_on = ranking.offer(derivation, score);
        next = leads.pop().filter(|_| goes_on).map(|(score, turn)| (score, Some(turn)));
    }
    Ok(())
}

/// Rules rank by their score, and then by their number.
fn best_after(rules: &[(f64, usize)], (score, number): (f64, usize)) -> Option<(f64, usize)> {
    let mut best = (f64::NEG_INFINITY, 0);
    for &rule in rules {
        if rule.0 > best.0 && (rule.0 < score || rule.0 == score && rule.1 > number) {
            best = rule;
        }
    }
    (best.0 > f64::NEG_INFINITY).then_some(best)
}

struct Sums<'a, T> {
    table: &'a T,
    best: &'a [f64],
    scores: &'a [f64],
}

impl<T> Sums<'_, T> {
    /// The score of the best derivation that begins with `rule`.
    #[inline(always)]
    fn of<K: super::Coordinates, P>(
        &self,
        rule: Rule<P, impl Iterator<Item = K>, impl Iterator<Item = usize>>,
    ) -> Option<f64>
    where
        T: Table<K>,
    {
        // The compiler drops an addition to −0, so a rule without a loss pays for none.
        let mut sum = if rule.loss == 0.0 { -0.0 } else { rule.loss };
        for part in rule.parts {
            sum += self.scores.get(part)?;
        }
        for child in rule.children {
            sum += self.best.get(self.table.slot(child))?;
        }
        Some(sum)
    }
}

struct Best<'a, T> {
    sums: Sums<'a, T>,
    score: f64,
}

impl<R: Recurrence, T: Table<R::State>> Sink<R> for Best<'_, T> {
    #[inline(always)]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State>,
        I: Iterator<Item = usize>,
    {
        if let Some(score) = self.sums.of(rule) {
            self.score = if score > self.score { score } else { self.score };
        }
    }
}

struct List<'a, T> {
    sums: &'a Sums<'a, T>,
    rules: &'a mut Vec<(f64, usize)>,
}

impl<R: Recurrence, T: Table<R::State>> Sink<R> for List<'_, T> {
    #[inline(always)]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State>,
        I: Iterator<Item = usize>,
    {
        let number = rule.number;
        if let Some(score) = self.sums.of(rule) {
            self.rules.push((score, number));
        }
    }
}
