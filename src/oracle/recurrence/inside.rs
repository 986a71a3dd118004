//! Sums over all derivations: inside, outside and samples.

use std::cell::Cell;

use rand::Rng;

use super::derivation::Derivation;
use super::description::{Coordinates, Recurrence};
use super::graph::{Graph, Rule, Sink};
use super::order::{Table, in_run};
use super::weight::{self, Weight};
use crate::oracle::Partition;
use crate::{Error, Result, check, scratch};

/// A state that is used less often than this passes nothing down.
const NEGLIGIBLE: f64 = 1e-150;

/// A product is normalised after this many factors.
const FACTORS: usize = 64;

const CACHED_LOSSES: usize = 64;

thread_local! {
    static TABLES: Cell<Tables> = Cell::default();
    static USES: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

#[derive(Default)]
struct Tables {
    parts: Vec<Weight>,
    inside: Vec<Weight>,
    /// The same before they were normalised, which may round a huge exponent.
    sums: Vec<Weight>,
}

/// Task losses take few values, so their weights are remembered.
struct Losses {
    scale: f64,
    known: [Cell<(f64, Weight)>; CACHED_LOSSES],
}

impl Losses {
    #[inline(always)]
    fn weight(&self, loss: f64) -> Weight {
        if loss == 0.0 {
            return Weight::ONE;
        }
        let known = &self.known[(loss.to_bits() >> 49) as usize % CACHED_LOSSES];
        if known.get().0 != loss {
            known.set((loss, Weight::of(loss, self.scale)));
        }
        known.get().1
    }
}

struct Products<'a, T> {
    table: &'a T,
    parts: &'a [Weight],
    inside: &'a [Weight],
    losses: &'a Losses,
}

impl<T> Products<'_, T> {
    /// The weight of all derivations that begin with `rule`.
    #[inline(always)]
    fn of<K: Coordinates, P>(
        &self,
        rule: &Rule<P, impl Iterator<Item = K> + Clone, impl Iterator<Item = usize> + Clone>,
    ) -> Option<Weight>
    where
        T: Table<K>,
    {
        let (mut product, mut factors) = (self.losses.weight(rule.loss), 0usize);
        let mut multiply = |factor: &Weight| {
            (product, factors) = (product.times(*factor), factors + 1);
            if factors.is_multiple_of(FACTORS) {
                product = product.normalized();
            }
        };
        for part in rule.parts.clone() {
            multiply(self.parts.get(part)?);
        }
        for child in rule.children.clone() {
            multiply(self.inside.get(self.table.slot(child))?);
        }
        Some(product)
    }
}

/// Gives `then` the inside weights, each state's sum, and the log-partition.
fn with_inside<R: Recurrence, T: Table<R::State>, V>(
    (graph, table): (&Graph<R>, &T),
    (scores, mu): (&[f64], f64),
    buffer: &mut [f64],
    then: impl FnOnce(&Products<T>, &[Weight], f64, &mut [f64]) -> Result<V>,
) -> Result<V> {
    let scale = weight::scale(check::positive("mu", mu)?);
    let losses = &Losses { scale, known: std::array::from_fn(|_| Cell::new((0.0, Weight::ONE))) };
    scratch::with(&TABLES, |Tables { parts, inside, sums }| {
        Weight::of_all(scores, scale, buffer, parts);
        inside.resize(table.len(), Weight::ONE);
        sums.resize(table.len(), Weight::ONE);
        for &(first, count) in table.runs() {
            for offset in 0..count {
                let state = in_run(first, offset);
                let products = Products { table, parts, inside, losses };
                let sum = graph.fold(state, Inside { products, sum: Weight::EMPTY_SUM }).sum;
                (sums[table.slot(state)], inside[table.slot(state)]) = (sum, sum.normalized());
            }
        }
        graph.check_losses()?;
        let total = inside.get(table.slot(graph.recurrence.goal()));
        let total = total.filter(|total| total.mantissa > 0.0).ok_or(Error::Infeasible)?;
        then(&Products { table, parts, inside, losses }, sums, total.score(scale), buffer)
    })
}

pub(super) fn marginals<R: Recurrence>(
    graph: &Graph<R>,
    table: &impl Table<R::State>,
    (scores, mu): (&[f64], f64),
    marginals: &mut [f64],
) -> Result<Partition> {
    check::length("marginals", scores.len(), marginals.len())?;
    with_inside((graph, table), (scores, mu), marginals, |products, sums, total, marginals| {
        marginals.fill(0.0);
        scratch::with(&USES, |uses| {
            let (uses, mut loss) = (scratch::zeroed(uses, table.len()), 0.0);
            uses[table.slot(graph.recurrence.goal())] = 1.0;
            for &(first, count) in table.runs().iter().rev() {
                for offset in (0..count).rev() {
                    let state = in_run(first, offset);
                    let (used, sum) = (uses[table.slot(state)], sums[table.slot(state)]);
                    if used > NEGLIGIBLE {
                        let unit = Weight { mantissa: used / sum.mantissa, ..sum };
                        let products = Products { ..*products };
                        loss = graph
                            .fold(state, Outside { products, unit, uses, marginals, loss })
                            .loss;
                    }
                }
            }
            Ok(Partition::new(total, loss))
        })
    })
}

pub(super) fn sample<R: Recurrence>(
    graph: &Graph<R>,
    table: &impl Table<R::State>,
    (scores, mu): (&[f64], f64),
    count: usize,
    random: &mut impl Rng,
) -> Result<Vec<Derivation<R::Piece>>> {
    let buffer = &mut vec![0.0; scores.len()];
    with_inside((graph, table), (scores, mu), buffer, |products, sums, _, _| {
        let mut choose = |_, state| {
            let Weight { mantissa, exponent } = *sums.get(table.slot(state))?;
            let left = mantissa * random.random::<f64>();
            graph.fold(state, Draw { products, exponent, left, chosen: None }).chosen
        };
        (0..count).map(|_| Ok(graph.derive(&mut choose)?.0)).collect()
    })
}

struct Inside<'a, T> {
    products: Products<'a, T>,
    sum: Weight,
}

impl<R: Recurrence, T: Table<R::State>> Sink<R> for Inside<'_, T> {
    #[inline(always)]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State> + Clone,
        I: Iterator<Item = usize> + Clone,
    {
        if let Some(weight) = self.products.of(&rule) {
            self.sum.add(weight);
        }
    }
}

/// Shares a state's expected uses among its rules.
struct Outside<'a, T> {
    products: Products<'a, T>,
    /// The uses for each unit of weight, and the exponent of that unit.
    unit: Weight,
    uses: &'a mut [f64],
    marginals: &'a mut [f64],
    loss: f64,
}

impl<R: Recurrence, T: Table<R::State>> Sink<R> for Outside<'_, T> {
    #[inline(always)]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State> + Clone,
        I: Iterator<Item = usize> + Clone,
    {
        let Some(weight) = self.products.of(&rule) else { return };
        let share = self.unit.mantissa * weight.at(self.unit.exponent);
        rule.parts.for_each(|part| self.marginals[part] += share);
        rule.children.for_each(|child| self.uses[self.products.table.slot(child)] += share);
        if rule.loss != 0.0 {
            self.loss += share * rule.loss;
        }
    }
}

/// Picks the rule at which the weights have used up what is `left`.
struct Draw<'a, T> {
    products: &'a Products<'a, T>,
    exponent: f64,
    left: f64,
    chosen: Option<usize>,
}

impl<R: Recurrence, T: Table<R::State>> Sink<R> for Draw<'_, T> {
    fn wants(&self, _number: usize) -> bool {
        self.left >= 0.0
    }

    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State> + Clone,
        I: Iterator<Item = usize> + Clone,
    {
        if let Some(weight) = self.products.of(&rule).filter(|weight| weight.mantissa > 0.0) {
            (self.left, self.chosen) = (self.left - weight.at(self.exponent), Some(rule.number));
        }
    }
}
