//! The marginals of a [`SpanTree`](super::SpanTree), for all spans of one width at once.
//!
//! Its rules take one span at a time, and short rows leave vector instructions little to do. Here the
//! tables have a row for each width and hold soft maxima, so nothing overflows.

use std::cell::Cell;

use crate::scratch;
use crate::weights::kernels::Kernels;

/// A table for each kind of state in the rules.
#[derive(Default)]
struct Chart {
    /// The soft maxima of a span as one node, and as any number of siblings.
    one: Vec<f64>,
    any: Vec<f64>,
    /// How often it is used so.
    uses_of_one: Vec<f64>,
    uses_of_any: Vec<f64>,
    /// For each span in the order of the parts: the soft maximum of its labels, and their weight relative to the best.
    labels: Vec<[f64; 2]>,
    /// For one width: a row of weights for each split, and each span's best split and total weight.
    splits: Vec<f64>,
    best: Vec<f64>,
    totals: Vec<f64>,
}

thread_local! {
    static CHART: Cell<Chart> = Cell::default();
}

/// Unlike `f64::max`, it is one instruction.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

impl Chart {
    /// The best is finite even where all is forbidden, so that no difference is NaN.
    fn weigh_splits(&mut self, len: usize, width: usize, mu: f64) {
        let Self { one, any, splits, best, totals, .. } = self;
        let count = len - width + 1;
        splits.resize((width - 1) * count, 0.0);
        scratch::zeroed(best, count).fill(f64::MIN);
        for (cut, row) in (1..).zip(splits.chunks_exact_mut(count)) {
            let halves = one[cut * len..].iter().zip(&any[(width - cut) * len + cut..]);
            for ((split, best), (left, right)) in row.iter_mut().zip(&mut *best).zip(halves) {
                *split = left + right;
                *best = larger(*best, *split);
            }
        }
        for row in splits.chunks_exact_mut(count) {
            row.iter_mut().zip(&*best).for_each(|(split, best)| *split -= best);
        }
        Kernels::detect().exp(splits, mu);
        let totals = scratch::zeroed(totals, count);
        for row in splits.chunks_exact(count) {
            totals.iter_mut().zip(row).for_each(|(total, weight)| *total += weight);
        }
    }

    /// Shares out the uses for each unit of weight, which have taken the place of `best`.
    fn pass_down(&mut self, len: usize, width: usize) {
        let Self { uses_of_one, uses_of_any, splits, best: units, .. } = self;
        for (cut, row) in (1..).zip(splits.chunks_exact(len - width + 1)) {
            let halves = uses_of_one[cut * len..]
                .iter_mut()
                .zip(&mut uses_of_any[(width - cut) * len + cut..]);
            for ((weight, unit), (left, right)) in row.iter().zip(&*units).zip(halves) {
                *left += weight * unit;
                *right += weight * unit;
            }
        }
    }
}

/// Returns μ·ln Z, for at least one word.
pub(super) fn sum(
    len: usize,
    is_binary: bool,
    (scores, mu): (&[f64], f64),
    marginals: &mut [f64],
) -> f64 {
    let labels = scores.len() / (len * (len + 1) / 2);
    let span = |start: usize, width: usize| start * (2 * len + 1 - start) / 2 + width - 1;
    // Where a span may go without a label, that has the score 0.
    let or_none = |labelled: f64| match is_binary {
        true => labelled,
        false => larger(labelled, 0.0) + mu * (-labelled.abs() / mu).exp().ln_1p(),
    };
    scratch::with(&CHART, |chart| {
        chart.labels.clear();
        for (scores, weights) in scores.chunks_exact(labels).zip(marginals.chunks_exact_mut(labels))
        {
            let best = larger(Kernels::detect().max(scores), f64::MIN);
            weights.iter_mut().zip(scores).for_each(|(weight, score)| *weight = score - best);
            chart.labels.push([best, 0.0]);
        }
        Kernels::detect().exp(marginals, mu);
        for (own, weights) in chart.labels.iter_mut().zip(marginals.chunks_exact(labels)) {
            let total: f64 = weights.iter().sum();
            *own = [own[0] + mu * total.ln(), total];
        }
        for table in
            [&mut chart.one, &mut chart.any, &mut chart.uses_of_one, &mut chart.uses_of_any]
        {
            scratch::zeroed(table, (len + 1) * len);
        }
        for width in 1..=len {
            chart.weigh_splits(len, width, mu);
            for start in 0..=len - width {
                let (place, labelled) = (width * len + start, chart.labels[span(start, width)][0]);
                let inner =
                    if width > 1 { chart.best[start] + mu * chart.totals[start].ln() } else { 0.0 };
                chart.any[place] = inner + or_none(labelled);
                chart.one[place] = if width > 1 { inner + labelled } else { chart.any[place] };
            }
        }
        chart.uses_of_any[len * len] = 1.0;
        for width in (1..=len).rev() {
            chart.weigh_splits(len, width, mu);
            for start in 0..=len - width {
                let (place, part) = (width * len + start, span(start, width));
                let ([labelled, total], [one, any]) =
                    (chart.labels[part], [chart.uses_of_one[place], chart.uses_of_any[place]]);
                let share = if is_binary { 1.0 } else { (1.0 + (-labelled / mu).exp()).recip() };
                let uses = if width > 1 { one + any * share } else { (one + any) * share };
                // A total is at least 1, unless all is forbidden.
                let unit = uses / larger(total, 1.0);
                marginals[part * labels..][..labels].iter_mut().for_each(|weight| *weight *= unit);
                chart.best[start] = (one + any) / larger(chart.totals[start], 1.0);
            }
            chart.pass_down(len, width);
        }
        chart.any[len * len]
    })
}
