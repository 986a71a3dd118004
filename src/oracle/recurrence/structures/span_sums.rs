//! The marginals of a [`SpanTree`](super::SpanTree), for eight spans of one width at once.
//!
//! The recurrence's rules handle one span at a time, in rows too short for vector instructions.
//! Here each table has a row for each width. The entries are log-partitions, so nothing overflows.

use std::cell::Cell;

use fearless_simd::{dispatch, f64x8, prelude::*};

use crate::scratch;
use crate::weights::kernels::{Kernels, exp_vector};

/// Each table has a row for each width, padded for vector loads.
#[derive(Default)]
struct Chart {
    /// The log-partition of a span as one node, and as any number of siblings.
    one: Vec<f64>,
    any: Vec<f64>,
    /// The expected counts of the span in those two roles.
    uses_of_one: Vec<f64>,
    uses_of_any: Vec<f64>,
    /// The score of the span's best split, and the total weight of all splits relative to the best.
    best: Vec<f64>,
    total: Vec<f64>,
    /// For each span, in the order of the parts: its best label's score, and the total weight of
    /// its labels relative to that.
    labels: Vec<[f64; 2]>,
}

thread_local! {
    static CHART: Cell<Chart> = Cell::default();
}

/// Returns μ·ln Z, for at least one word.
pub(super) fn sum(
    len: usize,
    is_binary: bool,
    scores: (&[f64], f64),
    marginals: &mut [f64],
) -> f64 {
    scratch::with(
        &CHART,
        |chart| dispatch!(Kernels::detect().0, simd => chart.sum(simd, (len, is_binary), scores, marginals)),
    )
}

#[inline(always)]
fn load<S: Simd>(simd: S, table: &[f64], index: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &table[index..][..8])
}

/// Folds a row in eight independent lanes, so that no operation waits for the previous one.
#[inline(always)]
fn folded(row: &[f64], first: f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, rest) = row.as_chunks::<8>();
    let lanes = chunks
        .iter()
        .fold([first; 8], |partial, next| std::array::from_fn(|k| join(partial[k], next[k])));
    let [a, b, c, d] = std::array::from_fn(|k| join(lanes[k], lanes[k + 4]));
    rest.iter().copied().fold(join(join(a, c), join(b, d)), &join)
}

impl Chart {
    /// Fills `labels`, and writes each label's relative weight. The best score stays finite even if
    /// all labels are forbidden, so no difference is NaN.
    #[inline(always)]
    fn weigh_labels(&mut self, labels: usize, (scores, mu): (&[f64], f64), weights: &mut [f64]) {
        self.labels.clear();
        for (scores, weights) in scores.chunks_exact(labels).zip(weights.chunks_exact_mut(labels)) {
            let best = folded(scores, f64::MIN, |a, b| if a > b { a } else { b });
            weights.iter_mut().zip(scores).for_each(|(weight, score)| *weight = score - best);
            self.labels.push([best, 0.0]);
        }
        Kernels::detect().exp(weights, mu);
        for (label_sum, weights) in self.labels.iter_mut().zip(weights.chunks_exact(labels)) {
            label_sum[1] = folded(weights, 0.0, |a, b| a + b);
        }
    }

    #[inline(always)]
    fn sum<S: Simd>(
        &mut self,
        simd: S,
        (len, is_binary): (usize, bool),
        (scores, mu): (&[f64], f64),
        marginals: &mut [f64],
    ) -> f64 {
        let (labels, stride) = (scores.len() / (len * (len + 1) / 2), len + 8);
        let (size, scale) = ((len + 1) * stride, mu.recip().min(f64::MAX));
        self.weigh_labels(labels, (scores, mu), marginals);
        let [one, any, best, total, uses_of_one, uses_of_any] = [
            &mut self.one,
            &mut self.any,
            &mut self.best,
            &mut self.total,
            &mut self.uses_of_one,
            &mut self.uses_of_any,
        ]
        .map(|table| scratch::zeroed(table, size));
        one.fill(f64::NEG_INFINITY);
        any.fill(f64::NEG_INFINITY);
        let span = |start: usize, width: usize| start * (2 * len + 1 - start) / 2 + width - 1;
        let halves =
            |start, width, cut| [cut * stride + start, (width - cut) * stride + start + cut];
        let soft = |[best, total]: [f64; 2]| best + mu * total.ln();

        for width in 1..=len {
            for start in (0..=len - width).step_by(8) {
                let (mut top, mut sum) = (f64x8::splat(simd, f64::MIN), f64x8::splat(simd, 0.0));
                for [left, right] in (1..width).map(|cut| halves(start, width, cut)) {
                    top = top.max(load(simd, one, left) + load(simd, any, right));
                }
                for [left, right] in (1..width).map(|cut| halves(start, width, cut)) {
                    sum += exp_vector(
                        simd,
                        load(simd, one, left) + load(simd, any, right) - top,
                        scale,
                    );
                }
                top.store_slice(&mut best[width * stride + start..][..8]);
                sum.store_slice(&mut total[width * stride + start..][..8]);
            }
            for start in 0..=len - width {
                let (index, [label, weight]) =
                    (width * stride + start, self.labels[span(start, width)]);
                let inner = if width > 1 { [best[index], total[index]] } else { [0.0, 1.0] };
                one[index] = soft([inner[0] + label, inner[1] * weight]);
                any[index] = one[index];
                if !is_binary {
                    // The span may also go without a label, which adds no score.
                    let (labelled, plain) = (one[index], soft(inner));
                    let lead = (labelled - plain).abs().min(f64::INFINITY);
                    any[index] = labelled.max(plain) + mu * (-lead * scale).exp().ln_1p();
                    one[index] = if width > 1 { labelled } else { any[index] };
                }
            }
        }

        uses_of_any[len * stride] = 1.0;
        for width in (1..=len).rev() {
            for start in 0..=len - width {
                let (index, part) = (width * stride + start, span(start, width));
                let (label_sum, [one, any]) =
                    (self.labels[part], [uses_of_one[index], uses_of_any[index]]);
                let share =
                    if is_binary { 1.0 } else { (1.0 + (-soft(label_sum) * scale).exp()).recip() };
                let uses = if width > 1 { one + any * share } else { (one + any) * share };
                // A total is at least 1, unless everything is forbidden. From here on, `total`
                // holds the expected count for each unit of weight.
                let unit = uses / label_sum[1].max(1.0);
                marginals[part * labels..][..labels].iter_mut().for_each(|weight| *weight *= unit);
                total[index] = (one + any) / total[index].max(1.0);
            }
            for start in (0..=len - width).step_by(8) {
                let index = width * stride + start;
                let (top, unit) = (load(simd, best, index), load(simd, total, index));
                for [left, right] in (1..width).map(|cut| halves(start, width, cut)) {
                    let split = load(simd, one, left) + load(simd, any, right);
                    let uses = exp_vector(simd, split - top, scale) * unit;
                    (load(simd, uses_of_one, left) + uses)
                        .store_slice(&mut uses_of_one[left..][..8]);
                    (load(simd, uses_of_any, right) + uses)
                        .store_slice(&mut uses_of_any[right..][..8]);
                }
            }
        }
        any[len * stride]
    }
}
