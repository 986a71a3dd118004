//! Viterbi's forward pass for many labels. It skips labels that cannot be the best predecessor of
//! any other.
//!
//! A label is skipped if its prefix score plus its best transition beats no entry of the next row.
//! Rounding is monotone, so the table is bit for bit the same as without pruning.

use std::cell::Cell;

use super::lattice::Lattice;
use crate::scratch;

/// With fewer labels, a full step stays in the registers and is quicker.
const MIN_LABELS: usize = 48;

/// Finding the maximum of each transition row costs one full step, which shorter chains do not
/// repay.
const MIN_LEN: usize = 3;

thread_local! {
    static ROWS: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

pub(super) fn is_worthwhile(lattice: &Lattice) -> bool {
    lattice.labels >= MIN_LABELS && lattice.len >= MIN_LEN && !lattice.per_position
}

/// Turns `prefixes`, which holds the unary scores, into the table of best prefix scores.
pub(super) fn forward(lattice: &Lattice, prefixes: &mut [f64]) {
    let Lattice { labels, transitions, kernels, .. } = *lattice;
    let row = |label: usize| &transitions[label * labels..][..labels];
    scratch::with(&ROWS, |rows| {
        let (row_maxima, best) = scratch::zeroed(rows, 2 * labels).split_at_mut(labels);
        row_maxima.iter_mut().enumerate().for_each(|(label, top)| *top = kernels.max(row(label)));
        for t in 0..lattice.len - 1 {
            let (previous, next) = prefixes[t * labels..][..2 * labels].split_at_mut(labels);
            let leader = kernels.position(previous, kernels.max(previous));
            best.fill(f64::NEG_INFINITY);
            let mut floor = kernels.raise(best, previous[leader], row(leader));
            let bounds = previous.iter().zip(&*row_maxima).map(|(prefix, top)| prefix + top);
            if 2 * bounds.clone().filter(|&bound| bound > floor).count() > labels {
                kernels.add_max_plus(previous, transitions, next);
                continue;
            }
            for (label, bound) in bounds.enumerate() {
                if bound > floor && label != leader {
                    floor = kernels.raise(best, previous[label], row(label));
                }
            }
            next.iter_mut().zip(&*best).for_each(|(unary, best)| *unary += best);
        }
    });
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::weights::kernels::Kernels;

    #[test]
    fn the_table_is_that_of_the_plain_recurrence() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(3);
        for round in 0..120 {
            let (len, labels) = (random.random_range(2..7), random.random_range(5..70));
            // From no label skipped to all but one, with ties and forbidden parts.
            let (spread, forbidden) =
                ([0.3, 3.0, 30.0, 300.0][round % 4], [0.0, 0.002, 0.3][round % 3]);
            let mut draw = |count: usize, size: f64| -> Vec<f64> {
                let score = |_| match random.random_range(-size..size) {
                    _ if random.random_bool(forbidden) => f64::NEG_INFINITY,
                    score if round % 5 == 0 => score.round(),
                    score => score,
                };
                (0..count).map(score).collect()
            };
            let (unary, transitions) = (&draw(len * labels, spread), &draw(labels * labels, 1.0));
            let (mut table, mut expected) = (unary.clone(), unary.clone());
            for state in labels..len * labels {
                let previous = &expected[state / labels * labels - labels..];
                let way =
                    |from: usize| previous[from] + transitions[from * labels + state % labels];
                expected[state] += (0..labels).map(way).fold(f64::NEG_INFINITY, f64::max);
            }
            let kernels = Kernels::detect();
            forward(
                &Lattice { len, labels, per_position: false, unary, transitions, kernels },
                &mut table,
            );
            assert_eq!(table, expected, "round {round}");
        }
    }
}
