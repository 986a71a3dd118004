//! Sums over all trees: the determinant of the Laplacian, and its gradient.
//!
//! Words are eliminated one by one, as in the method of Grassmann, Taksar and Heyman. The weight of
//! an arc from an eliminated word is divided among that word's heads, and the pivot is the sum of
//! what is left in its row. Nothing is subtracted, so no digits cancel even if one cycle outweighs
//! all trees, and the same code can run on logarithms.
//!
//! With a single root, the root's arcs count as infinitely small: they are left out of every pivot
//! but the last.

use std::cell::Cell;

use super::DependencyTree;
use crate::oracle::scores::soft_max;
use crate::weights::kernels::{EXP_FLOOR, Kernels};
use crate::{Error, Result, scratch};

/// `exp` raises tiny weights to its floor. The resulting error is below rounding while ln Z stays
/// above this.
const LEAST_LINEAR_LOG: f64 = EXP_FLOOR + 45.0;

/// A logarithm below this has too few digits after the decimal point. μ is then raised, which
/// changes the result by about one part in 10¹².
const LEAST_USABLE_LOG: f64 = -1e13;

#[derive(Default)]
struct Buffers {
    /// Rows and columns are swapped as words are eliminated, from the last index down.
    weights: Vec<f64>,
    slopes: Vec<f64>,
    word_at: Vec<usize>,
    pivots: Vec<f64>,
    first_weights: Vec<f64>,
    flows: Vec<f64>,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

/// Arithmetic on non-negative numbers, which are encoded either as themselves or as logarithms.
trait Scale {
    const ZERO: f64;
    fn add(a: f64, b: f64) -> f64;
    fn times(a: f64, b: f64) -> f64;
    fn over(a: f64, b: f64) -> f64;
    fn encoded(linear: f64) -> f64;
    fn linear(encoded: f64) -> f64;
    fn ln(encoded: f64) -> f64;
}

struct Linear;

impl Scale for Linear {
    const ZERO: f64 = 0.0;
    fn add(a: f64, b: f64) -> f64 {
        a + b
    }
    fn times(a: f64, b: f64) -> f64 {
        a * b
    }
    fn over(a: f64, b: f64) -> f64 {
        a / b
    }
    fn encoded(linear: f64) -> f64 {
        linear
    }
    fn linear(encoded: f64) -> f64 {
        encoded
    }
    fn ln(encoded: f64) -> f64 {
        encoded.ln()
    }
}

struct Logarithmic;

impl Scale for Logarithmic {
    const ZERO: f64 = f64::NEG_INFINITY;
    fn add(a: f64, b: f64) -> f64 {
        let (high, low) = if a > b { (a, b) } else { (b, a) };
        if low - high > -37.0 { high + (low - high).exp().ln_1p() } else { high }
    }
    fn times(a: f64, b: f64) -> f64 {
        a + b
    }
    fn over(a: f64, b: f64) -> f64 {
        a - b
    }
    fn encoded(linear: f64) -> f64 {
        linear.ln()
    }
    fn linear(encoded: f64) -> f64 {
        encoded.exp()
    }
    fn ln(encoded: f64) -> f64 {
        encoded
    }
}

/// Returns μ·ln Z, and writes the probability of each arc.
pub(super) fn sum(
    tree: &DependencyTree,
    arcs: &[f64],
    mu: f64,
    marginals: &mut [f64],
) -> Result<f64> {
    let width = tree.len + 1;
    scratch::with(&BUFFERS, |buffers| {
        buffers.first_weights.clear();
        buffers.first_weights.extend_from_slice(arcs);
        let shift: f64 = buffers.first_weights.chunks_mut(width).map(|row| soft_max(row, mu)).sum();
        if let Some(log_sum) = buffers.eliminate::<Linear>(tree, LEAST_LINEAR_LOG) {
            buffers.differentiate::<Linear>(tree, marginals);
            return Ok(shift + mu * log_sum);
        }
        if shift == f64::NEG_INFINITY {
            return Err(Error::Infeasible);
        }
        let mut mu = mu;
        loop {
            let shift = buffers.take_logarithms(arcs, width, mu);
            let log_sum =
                buffers.eliminate::<Logarithmic>(tree, f64::MIN).ok_or(Error::Infeasible)?;
            if log_sum >= LEAST_USABLE_LOG {
                buffers.differentiate::<Logarithmic>(tree, marginals);
                return Ok(shift + mu * log_sum);
            }
            mu *= 2.0 * log_sum / LEAST_USABLE_LOG;
        }
    })
}

impl DependencyTree {
    /// The first column that counts in the pivot of the word at this index.
    fn first_in_pivot(&self, index: usize) -> usize {
        usize::from(self.has_one_root && index > 0)
    }
}

impl Buffers {
    /// Sets `first_weights` to (score − the word's best score)/μ, and returns the sum of the best
    /// scores.
    fn take_logarithms(&mut self, arcs: &[f64], width: usize, mu: f64) -> f64 {
        self.first_weights.clear();
        let shift_row = |row: &[f64]| {
            let best = Kernels::detect().max(row);
            // An allowed arc must not overflow into a forbidden one.
            let log = |&score: &f64| {
                if score.is_finite() { ((score - best) / mu).max(-1e280) } else { score }
            };
            self.first_weights.extend(row.iter().map(log));
            best
        };
        arcs.chunks(width).map(shift_row).sum()
    }

    /// Returns ln Z, or `None` if it falls below `least_log`. For the backward pass, an eliminated
    /// word keeps its row, divided by its pivot, and its column.
    fn eliminate<S: Scale>(&mut self, tree: &DependencyTree, least_log: f64) -> Option<f64> {
        let Self { weights, word_at, pivots, first_weights, .. } = self;
        let (width, mut log_sum) = (tree.len + 1, 0.0);
        weights.clone_from(first_weights);
        word_at.clear();
        word_at.extend(0..tree.len);
        pivots.resize(tree.len, 0.0);
        for last in (0..tree.len).rev() {
            let pivot_of = |index: usize| {
                let heads = &weights[index * width..][tree.first_in_pivot(last)..last + 2];
                (index, heads.iter().fold(S::ZERO, |sum, &weight| S::add(sum, weight)))
            };
            // A word that can only hang from the root has to wait until the end.
            let (index, pivot) = (0..=last).rev().map(pivot_of).find(|(_, sum)| *sum > S::ZERO)?;
            if index != last {
                word_at.swap(index, last);
                (0..width).for_each(|head| weights.swap(index * width + head, last * width + head));
                weights.chunks_exact_mut(width).for_each(|row| row.swap(index + 1, last + 1));
            }
            (pivots[last], log_sum) = (pivot, log_sum + S::ln(pivot));
            if log_sum < least_log {
                return None;
            }
            let (others, rest) = weights.split_at_mut(last * width);
            let shares = &mut rest[..=last];
            shares.iter_mut().for_each(|weight| *weight = S::over(*weight, pivot));
            for (index, row) in others.chunks_exact_mut(width).enumerate() {
                let through = row[last + 1];
                for (weight, &share) in row.iter_mut().zip(&*shares) {
                    *weight = S::add(*weight, S::times(through, share));
                }
                row[index + 1] = S::ZERO;
            }
        }
        Some(log_sum)
    }

    /// Runs the eliminations in reverse to get the derivative of ln Z in each weight, and from that
    /// the marginals.
    fn differentiate<S: Scale>(&mut self, tree: &DependencyTree, marginals: &mut [f64]) {
        let Self { weights, slopes, word_at, pivots, first_weights, flows } = self;
        let width = tree.len + 1;
        slopes.clear();
        slopes.resize(weights.len(), S::ZERO);
        for last in 0..tree.len {
            let shares = &weights[last * width..][..=last];
            let (others, rest) = slopes.split_at_mut(last * width);
            flows.clear();
            flows.resize(last + 1, S::ZERO);
            for (row, weights) in others.chunks_exact_mut(width).zip(weights.chunks_exact(width)) {
                let mut slope_through = S::ZERO;
                for ((&slope, &share), flow) in row.iter().zip(shares).zip(flows.iter_mut()) {
                    slope_through = S::add(slope_through, S::times(slope, share));
                    *flow = S::add(*flow, S::times(slope, weights[last + 1]));
                }
                row[last + 1] = slope_through;
            }
            // The one subtraction is between expected counts, which are at most the length.
            let passing = |(&flow, &share)| S::linear(S::times(flow, share));
            let children: f64 = flows.iter().zip(shares).map(passing).sum();
            for (head, (slope, &flow)) in rest.iter_mut().zip(&*flows).enumerate() {
                let is_in_pivot = head >= tree.first_in_pivot(last);
                let pivot_term = if is_in_pivot { 1.0 - children } else { 0.0 };
                *slope = S::over(offset::<S>(flow, pivot_term), pivots[last]);
            }
        }
        for (row, &word) in slopes.chunks_exact(width).zip(&*word_at) {
            let heads = std::iter::once(0).chain(word_at.iter().map(|word| word + 1));
            for (&slope, arc) in row.iter().zip(heads.map(|head| word * width + head)) {
                marginals[arc] = S::linear(S::times(slope, first_weights[arc]));
            }
            // Large logarithms leave a rounding error that is mostly common to a word's arcs, so
            // normalising removes it.
            let word_marginals = &mut marginals[word * width..][..width];
            let total: f64 = word_marginals.iter().sum();
            word_marginals.iter_mut().for_each(|marginal| *marginal /= total);
        }
    }
}

/// Adds a `linear` number of either sign to an `encoded` one, and clips the sum at zero.
fn offset<S: Scale>(encoded: f64, linear: f64) -> f64 {
    let sum = S::linear(encoded) + linear;
    if linear == 0.0 || sum == f64::INFINITY { encoded } else { S::encoded(sum.max(0.0)) }
}
