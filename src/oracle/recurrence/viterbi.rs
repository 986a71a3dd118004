//! The best derivations.
//!
//! Viterbi gives each state's best score. Every other derivation follows an earlier one up to a
//! *deviation*, where it takes a worse rule, and takes best rules after that. So each output yields
//! these candidates: the next worse rule at its own deviation, and the second-best rule at each
//! later state (Lawler, 1972).

use std::cell::Cell;

use super::derivation::{Derivation, ambiguity};
use super::description::{Coordinates, Recurrence, in_run};
use super::graph::{Choices, Factor, Graph, Row, Rule, Sink, entry};
use super::order::{Slots, Table};
use super::rule_rows::padded;
use crate::oracle::Ranking;
use crate::oracle::shortlist::Shortlist;
use crate::weights::kernels::Kernels;
use crate::{Error, Result, scratch};

thread_local! {
    static BEST: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// The output that follows `parent` up to `position`, and takes the rule `number` there.
#[derive(Clone, Copy)]
struct Deviation {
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
        best.resize(table.len() + padded(1), f64::NEG_INFINITY);
        let (best, slots, kernels) = (&mut best[..], table.slots(), Kernels::detect());
        for &(first, count) in table.runs() {
            for offset in 0..count {
                let state = in_run(first, offset);
                let sink =
                    Best { kernels, sums: Sums { slots, best, scores }, score: f64::NEG_INFINITY };
                best[slots.of(state)] = graph.fold(state, sink).score;
            }
        }
        graph.check_losses()?;
        match best.get(slots.of(graph.recurrence.goal())) {
            Some(&score) if score > f64::NEG_INFINITY => {
                enumerate(graph, &Sums { slots, best, scores }, score + graph.all_missing, ranking)
            }
            _ => Err(Error::Infeasible),
        }
    })
}

fn enumerate<R: Recurrence, T: Slots<R::State>>(
    graph: &Graph<R>,
    sums: &Sums<T>,
    best_score: f64,
    ranking: &mut Ranking<Derivation<R::Piece>>,
) -> Result<()> {
    let (mut shortlist, mut rules) = (Shortlist::<Deviation>::default(), Vec::new());
    let mut next = Some((best_score, None::<Deviation>));
    while let Some((score, deviation)) = next.filter(|_| ranking.remaining() > 0) {
        let (rank, wants_more) = (ranking.outputs().len(), ranking.remaining() > 1);
        shortlist.follow(ranking);
        let (derivation, _) = graph.derive(|position, state| {
            if let Some(deviation) = deviation.filter(|deviation| position < deviation.position) {
                return ranking.outputs()[deviation.parent].output.choices.get(position).copied();
            }
            rules.clear();
            graph.fold(state, List { sums, rules: &mut rules });
            let chosen = match deviation.filter(|deviation| position == deviation.position) {
                Some(deviation) => *rules.iter().find(|rule| rule.1 == deviation.number)?,
                None => best_after(&rules, (f64::INFINITY, 0))?,
            };
            if wants_more && let Some((worse, number)) = best_after(&rules, chosen) {
                shortlist
                    .push(score - (chosen.0 - worse), Deviation { parent: rank, position, number });
            }
            Some(chosen.1)
        })?;
        if ranking.outputs().iter().any(|earlier| earlier.output == derivation) {
            return Err(ambiguity(&derivation.pieces));
        }
        let is_wanted = ranking.offer(derivation, score);
        next = shortlist
            .pop()
            .filter(|_| is_wanted)
            .map(|(score, deviation)| (score, Some(deviation)));
    }
    Ok(())
}

/// The best rule that ranks after the given one. Rules rank by score, and then by number.
fn best_after(rules: &[(f64, usize)], (score, number): (f64, usize)) -> Option<(f64, usize)> {
    let mut best = (f64::NEG_INFINITY, 0);
    for &rule in rules {
        let is_after = (rule.0 < score) | (rule.0 == score) & (rule.1 > number);
        best = std::hint::select_unpredictable(is_after & (rule.0 > best.0), rule, best);
    }
    (best.0 > f64::NEG_INFINITY).then_some(best)
}

struct Sums<'a, T> {
    slots: T,
    best: &'a [f64],
    scores: &'a [f64],
}

impl<T> Sums<'_, T> {
    /// The scores from a row's factor on, if the table reaches that far.
    #[inline(always)]
    fn list<K>(&self, factor: Factor<K>, len: usize) -> Option<&[f64]>
    where
        T: Slots<K>,
    {
        let rest = match factor {
            Factor::Child(child) => self.best.get(T::HAS_ROWS.then(|| self.slots.of(child))?..),
            Factor::Part(part) => self.scores.get(part..),
        };
        rest?.get(..len)
    }

    /// The score of the best derivation that begins with `rule`.
    #[inline(always)]
    fn of<K: Coordinates, P>(
        &self,
        rule: Rule<P, impl Iterator<Item = K>, impl Iterator<Item = usize>>,
    ) -> Option<f64>
    where
        T: Slots<K>,
    {
        let mut sum = rule.loss;
        for part in rule.parts {
            sum += entry(self.scores, part)?;
        }
        for child in rule.children {
            sum += entry(self.best, self.slots.of(child))?;
        }
        Some(sum)
    }
}

struct Best<'a, T> {
    kernels: Kernels,
    sums: Sums<'a, T>,
    score: f64,
}

impl<R: Recurrence, T: Slots<R::State>> Sink<R> for Best<'_, T> {
    #[inline(always)]
    fn take_row(&mut self, Row { count, factors: [a, b], .. }: Row<R::State>) -> Option<()> {
        let lists = [self.sums.list(a, padded(count))?, self.sums.list(b, padded(count))?];
        let score = self.kernels.best_of_row(count, lists);
        self.score = if score > self.score { score } else { self.score };
        Some(())
    }

    #[inline(always)]
    fn take_choices(
        &mut self,
        choices: Choices<impl Iterator<Item = R::State> + Clone>,
    ) -> Option<()> {
        let parts = self.sums.list(Factor::Part(choices.part), padded(choices.count))?;
        // This sums in the same order as `Sums::of`, so that both round alike.
        let loss = choices.loss + self.kernels.best_of_row(choices.count, [parts]);
        Sink::<R>::take(
            self,
            Rule {
                number: 0,
                piece: None::<R::Piece>,
                loss,
                children: choices.children,
                parts: std::iter::empty(),
            },
        );
        Some(())
    }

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

impl<R: Recurrence, T: Slots<R::State>> Sink<R> for List<'_, T> {
    #[inline(always)]
    fn take_row(&mut self, Row { number, count, factors: [a, b] }: Row<R::State>) -> Option<()> {
        let pairs = self.sums.list(a, count)?.iter().zip(self.sums.list(b, count)?);
        self.rules.extend(pairs.map(|(a, b)| a + b).zip(number..));
        Some(())
    }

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
