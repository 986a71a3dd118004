//! A chain's distribution as a Markov chain that runs backwards. That gives the probability of any
//! run of labels, where the marginals of shared transitions are only sums over the positions.

use std::cell::{Cell, RefCell};

use super::lattice::Lattice;
use super::{Chain, marginals};
use crate::weights::kernels::{Features, Rows};
use crate::{Result, check, scratch};

/// Weights above this are unaffected by the floor of the exponential.
const TRUSTED_WEIGHT: f64 = 1e-80;

/// A label this unlikely passes back less than rounding loses.
const NEGLIGIBLE_MARGINAL: f64 = 1e-17;

/// The probability of a label at a position, given the next label, whose marginal is not zero.
type GivenNext<'a> = &'a dyn Fn(usize, usize, usize) -> f64;

#[derive(Default)]
struct Tables {
    /// The shared transitions and μ that the factors are of, since many chains have the same.
    source: (Vec<f64>, f64),
    factors: Vec<f64>,
    transposed: Vec<f64>,
    /// Each row sums to one.
    forward: Vec<f64>,
    /// The forward weight that flows into each label.
    inflow: Vec<f64>,
    marginals: Vec<f64>,
    terms: Terms,
}

/// The entries of a vector that count.
#[derive(Default)]
struct Terms(Vec<u32>, Vec<f64>);

thread_local! {
    static TABLES: Cell<Tables> = Cell::default();
}

impl Chain {
    /// Hands `read` the marginals of the labels at `mu`, and a function of a position, a label there and
    /// the next label, which gives the probability of the one given the other. The chain is not empty.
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

impl Terms {
    /// `out += Σ value · matrix[row]` over the `entries`.
    fn add_product(
        &mut self,
        lattice: Lattice,
        entries: impl Iterator<Item = (usize, f64)>,
        matrix: &[f64],
        out: &mut [f64],
    ) {
        let Self(indices, values) = self;
        indices.clear();
        values.clear();
        for (row, value) in entries {
            indices.push(row as u32);
            values.push(value);
        }
        let features = Features { indices, values };
        let rows = Rows { stride: lattice.labels, features, scales: None, upcoming: &[] };
        lattice.kernels.gather(matrix, rows, out);
    }
}

impl Tables {
    /// `None` where probabilities would lose accuracy, or no sequence is allowed.
    fn fill(&mut self, lattice: Lattice, mu: f64) -> Option<()> {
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
        if !per_position {
            known.extend_from_slice(transitions);
            *known_mu = mu;
        }
        Some(())
    }

    fn run_forward(&mut self, lattice: Lattice, mu: f64) -> Option<()> {
        let Self { factors, forward, inflow, terms, .. } = self;
        lattice.unary.clone_into(forward);
        scratch::zeroed(inflow, forward.len());
        for row in forward.chunks_exact_mut(lattice.labels) {
            marginals::subtract_max(lattice, row)?;
        }
        lattice.kernels.exp(forward, mu);
        for t in 0..lattice.len {
            let (earlier, row) = forward[..lattice.row(t).end].split_at_mut(lattice.row(t).start);
            if let Some(step) = t.checked_sub(1) {
                let weights = earlier[lattice.row(step)].iter().copied().enumerate();
                let inflow = &mut inflow[lattice.row(t)];
                terms.add_product(lattice, weights, &factors[lattice.matrix(step)], inflow);
                row.iter_mut().zip(inflow).for_each(|(weight, inflow)| *weight *= *inflow);
            }
            let is_doubtful = |any, &own: &f64| any | ((own > 0.0) & (own < TRUSTED_WEIGHT));
            if row.iter().fold(false, is_doubtful) || marginals::normalize(row) == 0.0 {
                return None;
            }
        }
        Some(())
    }

    fn run_backward(&mut self, lattice: Lattice) {
        let Self { transposed, forward, inflow, marginals, terms, .. } = self;
        let (marginals, last) = (scratch::zeroed(marginals, forward.len()), lattice.len - 1);
        marginals[lattice.row(last)].copy_from_slice(&forward[lattice.row(last)]);
        for t in (0..last).rev() {
            let (row, later) = marginals[lattice.row(t).start..].split_at_mut(lattice.labels);
            let ratios = later.iter().zip(&inflow[lattice.row(t + 1)]).enumerate();
            let ratios = ratios
                .filter(|(_, (marginal, _))| **marginal > NEGLIGIBLE_MARGINAL)
                .map(|(next, (marginal, inflow))| (next, marginal / inflow));
            terms.add_product(lattice, ratios, &transposed[lattice.matrix(t)], row);
            row.iter_mut().zip(&forward[lattice.row(t)]).for_each(|(sum, weight)| *sum *= weight);
        }
    }
}
