//! A chain's distribution as a Markov chain that runs backwards. This gives the probability of any
//! run of labels. The ordinary marginals cannot, since those of shared transitions are summed over
//! the positions.

mod sparse;

use std::cell::{Cell, RefCell};

use super::lattice::Lattice;
use super::{Chain, marginals};
use crate::weights::kernels::{Features, Rows};
use crate::{Result, check, scratch};
use sparse::SparseFactors;

/// Weights above this are unaffected by the floor of the exponential.
const TRUSTED_WEIGHT: f64 = 1e-80;

/// Maps `(t, label, next)` to the probability of `label` at `t`, given `next` at `t + 1`. The
/// marginal of `next` must not be zero.
type GivenNext<'a> = &'a dyn Fn(usize, usize, usize) -> f64;

#[derive(Default)]
struct Tables {
    /// The shared transitions and μ from which `factors` was computed. Consecutive chains often
    /// share them.
    source: (Vec<f64>, f64),
    factors: Vec<f64>,
    transposed: Vec<f64>,
    /// `factors` and `transposed` in sparse form, if that is faster.
    sparse: Option<[SparseFactors; 2]>,
    /// Each row sums to one.
    forward: Vec<f64>,
    /// The forward weight that flows into each label.
    inflow: Vec<f64>,
    marginals: Vec<f64>,
    ratios: Vec<f64>,
    /// The indices 0, 1, … of all labels, which the gather kernel needs.
    rows: Vec<u32>,
}

thread_local! {
    static TABLES: Cell<Tables> = Cell::default();
}

impl Chain {
    /// Calls `read` with the marginals of the labels at `mu`, and with a [`GivenNext`] function.
    /// Fails if the chain is empty.
    pub(crate) fn with_posterior<R>(
        &self,
        scores: &[f64],
        mu: f64,
        read: impl FnOnce(&[f64], GivenNext) -> R,
    ) -> Result<R> {
        check::positive("mu", mu)?;
        check::at_least_one("the length of the chain", self.len)?;
        Lattice::with(self, scores, None, |lattice| {
            scratch::with(&TABLES, |tables| {
                if tables.fill(lattice, mu).is_none() {
                    return in_log_space(lattice, mu, read);
                }
                let (Tables { factors, forward, inflow, .. }, labels) = (&*tables, lattice.labels);
                Ok(read(&tables.marginals, &|t, label, next| {
                    let factor = factors[lattice.matrix(t).start + label * labels + next];
                    forward[t * labels + label] * factor / inflow[(t + 1) * labels + next]
                }))
            })
        })
    }
}

fn in_log_space<R>(
    lattice: Lattice,
    mu: f64,
    read: impl FnOnce(&[f64], GivenNext) -> R,
) -> Result<R> {
    let (marginals, forward) = marginals::with_log_forward(lattice, mu)?;
    let shares = RefCell::new(vec![0.0; lattice.labels]);
    Ok(read(&marginals, &|t, label, next| {
        let shares = &mut *shares.borrow_mut();
        marginals::write_given_next(lattice, mu, &forward, t, next, shares);
        shares[label]
    }))
}

/// Turns scores into exp((score − max)/μ), unless all are −∞.
fn exponentiate(lattice: Lattice, scores: &mut [f64], mu: f64) -> Option<()> {
    marginals::subtract_max(lattice, scores).map(|_| lattice.kernels.exp(scores, mu))
}

/// `out += Σ vector[row] · matrix[row]`, using the `sparse` form of the matrix if there is one.
/// `rows` lists all row indices.
fn add_product(
    lattice: Lattice,
    vector: &[f64],
    (matrix, sparse): (&[f64], Option<&SparseFactors>),
    rows: &[u32],
    out: &mut [f64],
) {
    if let Some(sparse) = sparse {
        return sparse.add_product(vector, out);
    }
    let features = Features { indices: rows, values: vector };
    let rows = Rows { stride: lattice.labels, features, scales: None, upcoming: &[] };
    lattice.kernels.gather(matrix, rows, out);
}

impl Tables {
    /// `None` where probabilities would lose accuracy, or no sequence is allowed.
    fn fill(&mut self, lattice: Lattice, mu: f64) -> Option<()> {
        self.rows.clear();
        self.rows.extend(0..lattice.labels as u32);
        self.set_factors(lattice, mu)?;
        self.run_forward(lattice, mu)?;
        self.run_backward(lattice);
        Some(())
    }

    fn set_factors(&mut self, lattice: Lattice, mu: f64) -> Option<()> {
        let (Lattice { labels, transitions, per_position, .. }, (known, known_mu)) =
            (lattice, &mut self.source);
        let is_equal = |all, (old, new): (&f64, &f64)| all & (old == new);
        if !per_position
            && (known.len(), *known_mu) == (transitions.len(), mu)
            && known.iter().zip(transitions).fold(true, is_equal)
        {
            return Some(());
        }
        known.clear();
        transitions.clone_into(&mut self.factors);
        self.transposed.clear();
        for matrix in self.factors.chunks_exact_mut(labels * labels) {
            exponentiate(lattice, matrix, mu)?;
            for column in 0..labels {
                self.transposed.extend(matrix[column..].iter().step_by(labels));
            }
        }
        self.sparse = None;
        if !per_position {
            self.sparse = SparseFactors::common_factor(transitions, &self.factors, labels, mu).map(
                |common_factor| {
                    [&self.transposed, &self.factors]
                        .map(|columns| SparseFactors::new(columns, labels, common_factor))
                },
            );
            known.extend_from_slice(transitions);
            *known_mu = mu;
        }
        Some(())
    }

    fn run_forward(&mut self, lattice: Lattice, mu: f64) -> Option<()> {
        let Self { factors, sparse, forward, inflow, rows, .. } = self;
        lattice.unary.clone_into(forward);
        scratch::zeroed(inflow, forward.len());
        for row in forward.chunks_exact_mut(lattice.labels) {
            marginals::subtract_max(lattice, row)?;
        }
        lattice.kernels.exp(forward, mu);
        for t in 0..lattice.len {
            let (earlier, row) = forward[..lattice.row(t).end].split_at_mut(lattice.row(t).start);
            if let Some(step) = t.checked_sub(1) {
                let matrix = (&factors[lattice.matrix(step)], sparse.as_ref().map(|pair| &pair[0]));
                let inflow = &mut inflow[lattice.row(t)];
                add_product(lattice, &earlier[lattice.row(step)], matrix, rows, inflow);
                row.iter_mut().zip(inflow).for_each(|(weight, inflow)| *weight *= *inflow);
            }
            let is_inaccurate =
                |any, &weight: &f64| any | ((weight > 0.0) & (weight < TRUSTED_WEIGHT));
            if row.iter().fold(false, is_inaccurate) || marginals::normalize(row) == 0.0 {
                return None;
            }
        }
        Some(())
    }

    fn run_backward(&mut self, lattice: Lattice) {
        let Self { transposed, sparse, forward, inflow, marginals, ratios, rows, .. } = self;
        let (marginals, last) = (scratch::zeroed(marginals, forward.len()), lattice.len - 1);
        marginals[lattice.row(last)].copy_from_slice(&forward[lattice.row(last)]);
        for t in (0..last).rev() {
            let (row, later) = marginals[lattice.row(t).start..].split_at_mut(lattice.labels);
            // Where nothing flows in, the marginal is zero too.
            let ratio = |(marginal, inflow): (&f64, &f64)| marginal / inflow.max(f64::MIN_POSITIVE);
            ratios.clear();
            ratios.extend(later.iter().zip(&inflow[lattice.row(t + 1)]).map(ratio));
            let matrix = (&transposed[lattice.matrix(t)], sparse.as_ref().map(|pair| &pair[1]));
            add_product(lattice, ratios, matrix, rows, row);
            row.iter_mut().zip(&forward[lattice.row(t)]).for_each(|(sum, weight)| *sum *= weight);
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn sparse_transitions_give_the_sums_over_all_paths() {
        let (labels, mu) = (260, 0.1);
        let score = |part: usize| match part < 2 * labels || part % 7 == 3 {
            true => (part as f64).sin(),
            false => 0.0,
        };
        let scores = Vec::from_iter((0..(2 + labels) * labels).map(score));
        let weight = |a: usize, b: usize| {
            ((scores[a] + scores[labels + b] + scores[(2 + a) * labels + b]) / mu).exp()
        };
        let ending_in = |b: usize| (0..labels).map(|a| weight(a, b)).sum::<f64>();
        let total: f64 = (0..labels).map(ending_in).sum();
        let compare = |marginals: &[f64], given_next: GivenNext| {
            for label in 0..labels {
                let starting: f64 = (0..labels).map(|b| weight(label, b)).sum();
                assert_abs_diff_eq!(marginals[label], starting / total, epsilon = 1e-10);
                assert_abs_diff_eq!(
                    marginals[labels + label],
                    ending_in(label) / total,
                    epsilon = 1e-10
                );
                assert_abs_diff_eq!(
                    given_next(0, label, 5),
                    weight(label, 5) / ending_in(5),
                    epsilon = 1e-10
                );
            }
        };
        Chain::new(2, labels).unwrap().with_posterior(&scores, mu, compare).unwrap();
        assert!(TABLES.take().sparse.is_some());
    }
}
