//! Forward-backward: on scaled probabilities where that is exact, otherwise in log space.
//!
//! Both versions run the backward pass on the marginals themselves, using the probability of a
//! label given the next one. So there is no backward table that could overflow.

use std::cell::Cell;
use std::ops::Range;

use super::forward_backward::{ChainScores, Tables};
use super::lattice::Lattice;
use crate::{Error, Result, scratch};

/// The backward pass in log space skips labels whose marginal is below this.
const NEGLIGIBLE_MARGINAL: f64 = 1e-30;

#[derive(Default)]
struct Buffers {
    forward: Vec<f64>,
    peaks: Vec<f64>,
    terms: Vec<f64>,
}

thread_local! {
    static TABLES: Cell<Tables> = Cell::default();
    static BUFFERS: Cell<Buffers> = Cell::default();
}

/// Writes the marginals and returns μ·ln Z.
pub(super) fn sum(lattice: Lattice, mu: f64, marginals: &mut [f64]) -> Result<f64> {
    let Lattice { len, labels, unary, transitions, per_position, kernels } = lattice;
    let chain = (ChainScores { labels, unary, transitions, per_position }, mu);
    let scaled = |tables: &mut Tables| kernels.forward_backward(chain, tables, marginals);
    if let Some(log_partition) = (len > 0).then(|| scratch::with(&TABLES, scaled)).flatten() {
        return Ok(log_partition);
    }
    marginals.fill(0.0);
    if len == 0 {
        return Ok(0.0);
    }
    let (labels, pairs) = marginals.split_at_mut(unary.len());
    scratch::with(&BUFFERS, |buffers| {
        let log_partition = log_forward(lattice, mu, buffers)?;
        log_backward(lattice, mu, buffers, labels, pairs);
        Ok(log_partition)
    })
}

/// The marginals of the labels, and the table that [`write_given_next`] reads.
pub(super) fn with_log_forward(lattice: Lattice, mu: f64) -> Result<(Vec<f64>, Vec<f64>)> {
    let (mut buffers, mut labels) = (Buffers::default(), vec![0.0; lattice.unary.len()]);
    log_forward(lattice, mu, &mut buffers)?;
    log_backward(lattice, mu, &mut buffers, &mut labels, &mut vec![0.0; lattice.transitions.len()]);
    Ok((labels, buffers.forward))
}

/// Subtracts the maximum from `scores` and returns it, unless all are −∞.
pub(super) fn subtract_max(lattice: Lattice, scores: &mut [f64]) -> Option<f64> {
    let max = lattice.kernels.max(scores);
    (max > f64::NEG_INFINITY).then(|| {
        scores.iter_mut().for_each(|score| *score -= max);
        max
    })
}

/// Scales `weights` to sum to one, and returns the sum they had.
pub(super) fn normalize(weights: &mut [f64]) -> f64 {
    let total = ndarray::aview1(weights).sum();
    let scale = total.recip();
    weights.iter_mut().for_each(|weight| *weight *= scale);
    total
}

/// Writes the log forward weights to `forward`, in units of score and with each row's maximum at 0,
/// and returns μ·ln Z. The last row gets the last position's marginals instead.
fn log_forward(lattice: Lattice, mu: f64, buffers: &mut Buffers) -> Result<f64> {
    let Lattice { len, labels, kernels, .. } = lattice;
    let Buffers { forward, peaks, terms, .. } = buffers;
    lattice.unary.clone_into(forward);
    terms.resize(labels * labels, 0.0);
    let mut shift = subtract_max(lattice, &mut forward[..labels]).ok_or(Error::Infeasible)?;
    for t in 0..len - 1 {
        let (previous, next) = forward[t * labels..(t + 2) * labels].split_at_mut(labels);
        let matrix = &lattice.transitions[lattice.matrix(t)];
        let peaks = scratch::zeroed(peaks, labels);
        kernels.add_max_plus(previous, matrix, peaks);
        // A label that nothing reaches must not compute −∞ − (−∞).
        peaks.iter_mut().for_each(|peak| *peak = peak.max(f64::MIN));
        for ((terms, row), prefix) in
            terms.chunks_exact_mut(labels).zip(matrix.chunks_exact(labels)).zip(&*previous)
        {
            for ((term, transition), peak) in terms.iter_mut().zip(row).zip(&*peaks) {
                *term = (prefix + transition) - peak;
            }
        }
        kernels.exp(terms, mu);
        let (totals, other_rows) = terms.split_at_mut(labels);
        for row in other_rows.chunks_exact(labels) {
            totals.iter_mut().zip(row).for_each(|(total, term)| *total += term);
        }
        for ((score, peak), total) in next.iter_mut().zip(&*peaks).zip(totals) {
            *score += peak + mu * total.ln();
        }
        shift += subtract_max(lattice, next).ok_or(Error::Infeasible)?;
    }
    let last = &mut forward[lattice.row(len - 1)];
    kernels.exp(last, mu);
    Ok(shift + mu * normalize(last).ln())
}

/// Expects the last row of `forward` to hold the last position's marginals.
fn log_backward(
    lattice: Lattice,
    mu: f64,
    buffers: &mut Buffers,
    marginals: &mut [f64],
    pairs: &mut [f64],
) {
    let Lattice { len, labels, .. } = lattice;
    let Buffers { forward, terms, .. } = buffers;
    let given_next = &mut terms[..labels];
    marginals[lattice.row(len - 1)].copy_from_slice(&forward[lattice.row(len - 1)]);
    for t in (0..len - 1).rev() {
        let (row, next_row) = marginals[t * labels..(t + 2) * labels].split_at_mut(labels);
        let pairs = &mut pairs[lattice.matrix(t)];
        for (next, &next_marginal) in
            next_row.iter().enumerate().filter(|&(_, &p)| p > NEGLIGIBLE_MARGINAL)
        {
            write_given_next(lattice, mu, forward, t, next, given_next);
            for (from, probability) in given_next.iter().enumerate() {
                row[from] += next_marginal * probability;
                pairs[from * labels + next] += next_marginal * probability;
            }
        }
    }
}

/// Writes the distribution of the label at `t`, given the label `next` at `t + 1`, whose marginal
/// must not be zero.
pub(super) fn write_given_next(
    lattice: Lattice,
    mu: f64,
    forward: &[f64],
    t: usize,
    next: usize,
    out: &mut [f64],
) {
    let matrix = &lattice.transitions[lattice.matrix(t)];
    for (from, (score, prefix)) in out.iter_mut().zip(&forward[lattice.row(t)]).enumerate() {
        *score = prefix + matrix[from * lattice.labels + next];
    }
    subtract_max(lattice, out);
    lattice.kernels.exp(out, mu);
    normalize(out);
}

/// See [`Chain::window_probabilities`](super::Chain::window_probabilities).
pub(super) fn of_windows(
    lattice: Lattice,
    mu: f64,
    marginals: &[f64],
    windows: impl Iterator<Item = Range<usize>>,
    fits: impl Fn(usize, usize, usize) -> bool,
) -> Result<Vec<f64>> {
    let (mut buffers, mut given_next) = (Buffers::default(), vec![0.0; lattice.labels]);
    log_forward(lattice, mu, &mut buffers)?;
    let probability = |(index, window): (usize, Range<usize>)| {
        let counted = |t: usize, masses: &[f64]| -> Vec<(usize, f64)> {
            let likely =
                masses.iter().copied().enumerate().filter(|&(_, mass)| mass > NEGLIGIBLE_MARGINAL);
            likely.filter(|&(label, _)| fits(index, t, label)).collect()
        };
        let mut kept = counted(window.end - 1, &marginals[lattice.row(window.end - 1)]);
        for t in (window.start..window.end - 1).rev() {
            let mut masses = vec![0.0; lattice.labels];
            for (next, mass) in kept {
                write_given_next(lattice, mu, &buffers.forward, t, next, &mut given_next);
                masses.iter_mut().zip(&given_next).for_each(|(sum, share)| *sum += mass * share);
            }
            kept = counted(t, &masses);
        }
        kept.iter().fold(0.0, |sum, (_, mass)| sum + mass)
    };
    Ok(windows.enumerate().map(probability).collect())
}
