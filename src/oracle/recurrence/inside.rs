//! Sums over all derivations: inside, outside and samples.
//!
//! One table holds the weight of each part, and then the inside weight of each state. A second
//! table with the same layout holds their expected counts, called *uses*.

use std::cell::Cell;

use rand::Rng;

use super::derivation::Derivation;
use super::description::{Recurrence, in_run};
use super::extended_float::{self, ExtendedFloat, LossWeights};
use super::graph::{Choices, Factor, Graph, NO_LOSS, Row, Rule, Sink, entry};
use super::order::{Slots, Table};
use super::rule_rows::padded;
use crate::oracle::Partition;
use crate::weights::kernels::Kernels;
use crate::{Error, Result, check, scratch};

/// The outside pass skips a state whose expected count is below this.
const NEGLIGIBLE: f64 = 1e-150;

/// A product is normalised after this many factors.
const FACTORS: usize = 64;

thread_local! {
    static WEIGHTS: Cell<Vec<[f64; 2]>> = const { Cell::new(Vec::new()) };
    /// Each state's weight before it was normalised, which may round a huge exponent.
    static SUMS: Cell<Vec<ExtendedFloat>> = const { Cell::new(Vec::new()) };
    static USES: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
struct Products<'a, T> {
    slots: T,
    num_parts: usize,
    kernels: Kernels,
    weights: &'a [[f64; 2]],
    losses: &'a LossWeights,
}

impl<T> Products<'_, T> {
    #[inline(always)]
    fn table_index<K>(&self, state: K) -> usize
    where
        T: Slots<K>,
    {
        self.num_parts.wrapping_add(self.slots.of(state))
    }

    /// Where the lists of a row start, if the kernels can read them.
    #[inline(always)]
    fn starts<K: Copy>(&self, row: &Row<K>) -> Option<[usize; 2]>
    where
        T: Slots<K>,
    {
        let start = |factor| match factor {
            Factor::Child(child) => self.table_index(child),
            Factor::Part(part) => part,
        };
        T::HAS_ROWS.then(|| [start(row.factors[0]), start(row.factors[1])])
    }

    /// The weight of all derivations that begin with a rule.
    #[inline(always)]
    fn of<K>(
        &self,
        loss: f64,
        children: impl Iterator<Item = K>,
        parts: impl Iterator<Item = usize>,
    ) -> Option<ExtendedFloat>
    where
        T: Slots<K>,
    {
        let (mut product, mut factors) = (self.losses.of(loss), 0usize);
        let mut multiply = |factor: [f64; 2]| {
            (product, factors) = (product.times(factor.into()), factors + 1);
            if factors.is_multiple_of(FACTORS) {
                product = product.normalized();
            }
        };
        for part in parts {
            multiply(entry(self.weights, part)?);
        }
        for child in children {
            multiply(entry(self.weights, self.table_index(child))?);
        }
        Some(product)
    }
}

/// Runs the inside pass, and calls `then` with the weights, each state's sum and the log-partition.
fn with_inside<R: Recurrence, T: Slots<R::State>, V>(
    (graph, table, slots): (&Graph<R>, &impl Table<R::State>, T),
    (scores, mu): (&[f64], f64),
    then: impl FnOnce(Products<T>, &[ExtendedFloat], f64) -> Result<V>,
) -> Result<V> {
    let (scale, kernels) = (extended_float::scale(check::positive("mu", mu)?), Kernels::detect());
    let (losses, num_parts) = (&LossWeights::new(scale), scores.len());
    scratch::with(&WEIGHTS, |weights| {
        scratch::with(&SUMS, |sums| {
            // The padding lets a row at the end of the table be read in full vectors.
            weights.resize(num_parts + table.len() + padded(1), ExtendedFloat::ONE.into());
            sums.resize(table.len(), ExtendedFloat::ONE);
            let (weights, sums) = (&mut weights[..], &mut sums[..]);
            kernels.write_weights(scores, scale, weights);
            for &(first, count) in table.runs() {
                for offset in 0..count {
                    let state = in_run(first, offset);
                    let products = Products { slots, num_parts, kernels, weights, losses };
                    let sum =
                        graph.fold(state, Inside { products, sum: ExtendedFloat::EMPTY_SUM }).sum;
                    let slot = slots.of(state);
                    (sums[slot], weights[num_parts + slot]) = (sum, sum.normalized().into());
                }
            }
            graph.check_losses()?;
            let total = sums.get(slots.of(graph.recurrence.goal())).map(|sum| sum.normalized());
            let total = total.filter(|total| total.mantissa > 0.0).ok_or(Error::Infeasible)?;
            then(Products { slots, num_parts, kernels, weights, losses }, sums, total.score(scale))
        })
    })
}

pub(super) fn marginals<R: Recurrence>(
    graph: &Graph<R>,
    table: &impl Table<R::State>,
    (scores, mu): (&[f64], f64),
    marginals: &mut [f64],
) -> Result<Partition> {
    check::length("marginals", scores.len(), marginals.len())?;
    let slots = table.slots();
    with_inside((graph, table, slots), (scores, mu), |products, sums, total| {
        scratch::with(&USES, |uses| {
            let (uses, mut loss) = (scratch::zeroed(uses, products.weights.len()), 0.0);
            uses[products.table_index(graph.recurrence.goal())] = 1.0;
            for &(first, count) in table.runs().iter().rev() {
                for offset in (0..count).rev() {
                    let state = in_run(first, offset);
                    let (used, sum) = (uses[products.table_index(state)], sums[slots.of(state)]);
                    if used > NEGLIGIBLE {
                        let unit = ExtendedFloat { mantissa: used / sum.mantissa, ..sum };
                        loss +=
                            graph.fold(state, Outside { products, unit, uses, loss: NO_LOSS }).loss;
                    }
                }
            }
            marginals.copy_from_slice(&uses[..scores.len()]);
            Ok(Partition::new(total + graph.all_missing, loss + graph.all_missing))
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
    let slots = table.slots();
    with_inside((graph, table, slots), (scores, mu), |products, sums, _| {
        let mut choose = |_, state| {
            let ExtendedFloat { mantissa, exponent } = *sums.get(slots.of(state))?;
            let left = mantissa * random.random::<f64>();
            graph.fold(state, Draw { products, exponent, left, chosen: None }).chosen
        };
        (0..count).map(|_| Ok(graph.derive(&mut choose)?.0)).collect()
    })
}

struct Inside<'a, T> {
    products: Products<'a, T>,
    sum: ExtendedFloat,
}

impl<R: Recurrence, T: Slots<R::State>> Sink<R> for Inside<'_, T> {
    #[inline(always)]
    fn take_row(&mut self, row: Row<R::State>) -> Option<()> {
        let Products { kernels, weights, .. } = self.products;
        self.sum.add(kernels.sum_of_row(row.count, (weights, self.products.starts(&row)?)).into());
        Some(())
    }

    #[inline(always)]
    fn take_choices(
        &mut self,
        choices: Choices<impl Iterator<Item = R::State> + Clone>,
    ) -> Option<()> {
        let Products { kernels, weights, .. } = self.products;
        let shared = self.products.of(choices.loss, choices.children, std::iter::empty())?;
        let sum = shared.times(kernels.sum_of_row(choices.count, (weights, [choices.part])).into());
        // Huge exponents are rounded. Those rules go one by one, so that the outside pass rounds
        // them alike.
        (shared.is_exact() && sum.is_exact()).then(|| self.sum.add(sum))
    }

    #[inline(always)]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State>,
        I: Iterator<Item = usize>,
    {
        if let Some(weight) = self.products.of(rule.loss, rule.children, rule.parts) {
            self.sum.add(weight);
        }
    }
}

/// The outside pass: divides a state's expected count among its rules.
struct Outside<'a, T> {
    products: Products<'a, T>,
    /// The mantissa is the state's expected count over the mantissa of its weight. The exponent is
    /// that of its weight.
    unit: ExtendedFloat,
    uses: &'a mut [f64],
    loss: f64,
}

impl<T> Outside<'_, T> {
    #[inline(always)]
    fn pass_down<K>(&mut self, share: f64, loss: f64, children: impl Iterator<Item = K>)
    where
        T: Slots<K>,
    {
        children.for_each(|child| self.uses[self.products.table_index(child)] += share);
        if loss.to_bits() != NO_LOSS.to_bits() {
            self.loss += share * loss;
        }
    }
}

impl<R: Recurrence, T: Slots<R::State>> Sink<R> for Outside<'_, T> {
    #[inline(always)]
    fn take_row(&mut self, row: Row<R::State>) -> Option<()> {
        let Products { kernels, weights, .. } = self.products;
        kernels.share_row(
            row.count,
            (weights, self.products.starts(&row)?),
            self.unit.into(),
            self.uses,
        );
        Some(())
    }

    #[inline(always)]
    fn take_choices(
        &mut self,
        choices: Choices<impl Iterator<Item = R::State> + Clone>,
    ) -> Option<()> {
        let Products { kernels, weights, .. } = self.products;
        let shared =
            self.products.of(choices.loss, choices.children.clone(), std::iter::empty())?;
        let exponent = Some(self.unit.exponent - shared.exponent)
            .filter(|_| shared.is_exact() && self.unit.is_exact())?;
        let unit = [self.unit.mantissa * shared.mantissa, exponent];
        let share = kernels.share_row(choices.count, (weights, [choices.part]), unit, self.uses);
        self.pass_down(share, choices.loss, choices.children);
        Some(())
    }

    #[inline(always)]
    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State> + Clone,
        I: Iterator<Item = usize> + Clone,
    {
        let Some(weight) = self.products.of(rule.loss, rule.children.clone(), rule.parts.clone())
        else {
            return;
        };
        let share = self.unit.mantissa * weight.at(self.unit.exponent);
        rule.parts.for_each(|part| self.uses[part] += share);
        self.pass_down(share, rule.loss, rule.children);
    }
}

/// Samples a rule, by subtracting each rule's weight from the random number `left` until that is
/// negative.
struct Draw<'a, T> {
    products: Products<'a, T>,
    exponent: f64,
    left: f64,
    chosen: Option<usize>,
}

impl<R: Recurrence, T: Slots<R::State>> Sink<R> for Draw<'_, T> {
    fn wants(&self, _number: usize) -> bool {
        self.left >= 0.0
    }

    fn take<C, I>(&mut self, rule: Rule<R::Piece, C, I>)
    where
        C: Iterator<Item = R::State>,
        I: Iterator<Item = usize>,
    {
        let weight = self.products.of(rule.loss, rule.children, rule.parts);
        if let Some(weight) = weight.filter(|weight| weight.mantissa > 0.0) {
            (self.left, self.chosen) = (self.left - weight.at(self.exponent), Some(rule.number));
        }
    }
}
