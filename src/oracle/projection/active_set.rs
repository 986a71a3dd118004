//! The active set of Wolfe's method. It finds the weights on the simplex that maximise Σ
//! weight·gain − ½‖Σ weight·step‖² over a few outputs.

use crate::{Parts, Result};

/// Weights are rounded to multiples of this. Parts that all outputs share then have exact means,
/// and no sign is lost to rounding.
const WEIGHT_GRID: f64 = 1.0 / (1u64 << 44) as f64;

/// The least squared pivot of the Cholesky factor, relative to its diagonal entry. An output in the
/// span of the others then replaces one of them, instead of making the system singular.
const RIDGE: f64 = 1e-13;

struct Member<Y> {
    output: Y,
    /// Its parts minus the first output's.
    step: Vec<(usize, f64)>,
    gain: f64,
    weight: f64,
    /// Its row of the Gram matrix of the steps, up to the diagonal.
    products: Vec<f64>,
    /// Its row of the Cholesky factor of the Gram matrix, with `lift` added to every entry.
    factor: Vec<f64>,
}

pub(super) struct ActiveSet<Y> {
    members: Vec<Member<Y>>,
    /// A constant added to the Gram matrix to make it positive definite. On the simplex it does not
    /// move the optimum.
    lift: f64,
    /// Scratch space with an entry for each part. It is all zero between calls.
    dense: Vec<f64>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl<Y> ActiveSet<Y> {
    pub fn new(first: Y, num_parts: usize) -> Self {
        let first = Member {
            output: first,
            step: Vec::new(),
            gain: 0.0,
            weight: 1.0,
            products: vec![0.0],
            factor: Vec::new(),
        };
        Self { members: vec![first], lift: 0.0, dense: vec![0.0; num_parts] }
    }

    /// Σ weight·gain, and ‖Σ weight·step‖².
    fn terms(&self) -> [f64; 2] {
        self.members.iter().fold([0.0; 2], |[gain, square], member| {
            let earlier: f64 = member
                .products
                .iter()
                .zip(&self.members)
                .map(|(product, other)| product * other.weight)
                .sum();
            let itself = member.weight * member.products[member.products.len() - 1];
            [gain + member.weight * member.gain, square + member.weight * (2.0 * earlier - itself)]
        })
    }

    pub fn value(&self) -> f64 {
        let [gain, square] = self.terms();
        gain - square / 2.0
    }

    /// Returns the derivative of the value in the direction of `output`. The output joins the set
    /// if that exceeds `rounding` times its size.
    pub fn offer(&mut self, output: Y, parts: &Parts, gain: f64, rounding: f64) -> Result<f64> {
        parts.add_to(&mut self.dense, 1.0)?;
        let product = |member: &Member<Y>| {
            member.step.iter().map(|&(part, value)| value * self.dense[part]).sum()
        };
        let mut products: Vec<f64> = self.members.iter().map(product).collect();
        let taken = parts.iter().map(|(part, _)| (part, std::mem::take(&mut self.dense[part])));
        let step = Vec::from_iter(taken.filter(|entry| entry.1 != 0.0));
        let square: f64 = step.iter().map(|(_, value)| value * value).sum();
        let [mean_gain, mean_square] = self.terms();
        let overlap: f64 = products
            .iter()
            .zip(&self.members)
            .map(|(product, member)| product * member.weight)
            .sum();
        let lead = (gain - overlap) - (mean_gain - mean_square);
        if lead > rounding * (square + gain.abs()) {
            if self.lift == 0.0 {
                self.lift = if square > 0.0 { square } else { 1.0 };
                self.members[0].factor = vec![self.lift.sqrt()];
            }
            products.push(square);
            let mut factor = self.forward(products.iter().map(|product| product + self.lift));
            let diagonal = square + self.lift;
            factor.push((diagonal - dot(&factor, &factor)).max(RIDGE * diagonal).sqrt());
            self.members.push(Member { output, step, gain, weight: 0.0, products, factor });
            self.solve();
        }
        Ok(lead)
    }

    /// Forward substitution: L⁻¹·`values`, for the Cholesky factor L.
    fn forward(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut solved = Vec::with_capacity(self.members.len() + 1);
        for (member, value) in self.members.iter().zip(values) {
            solved.push((value - dot(&member.factor, &solved)) / member.factor[solved.len()]);
        }
        solved
    }

    /// Moves towards the best weights that sum to 1, and drops each output whose weight reaches
    /// zero on the way.
    fn solve(&mut self) {
        loop {
            let ones = self.forward(std::iter::repeat(1.0));
            let mut best = self.forward(self.members.iter().map(|member| member.gain));
            let level = (1.0 - dot(&ones, &best)) / dot(&ones, &ones);
            best.iter_mut().zip(&ones).for_each(|(best, one)| *best += level * one);
            for (index, member) in self.members.iter().enumerate().rev() {
                best[index] /= member.factor[index];
                let (earlier, solved) = best.split_at_mut(index);
                earlier
                    .iter_mut()
                    .zip(&member.factor)
                    .for_each(|(best, entry)| *best -= solved[0] * entry);
            }
            let falling =
                self.members.iter().zip(&best).enumerate().filter(|(_, (_, best))| **best <= 0.0);
            let reaches = falling.map(|(index, (member, best))| {
                (index, member.weight / (member.weight - best).max(f64::MIN_POSITIVE))
            });
            let blocked = reaches.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| best.len() > 1);
            let share = blocked.map_or(1.0, |(_, reach)| reach);
            self.members.iter_mut().zip(best).for_each(|(member, best)| {
                member.weight = (member.weight + share * (best - member.weight)).max(0.0)
            });
            match blocked {
                Some((index, _)) => self.remove(index),
                None => return self.round_weights(),
            }
        }
    }

    fn round_weights(&mut self) {
        self.members
            .iter_mut()
            .for_each(|member| member.weight = (member.weight / WEIGHT_GRID).round() * WEIGHT_GRID);
        let rest = 1.0 - self.members.iter().map(|member| member.weight).sum::<f64>();
        self.members
            .iter_mut()
            .max_by(|a, b| a.weight.total_cmp(&b.weight))
            .into_iter()
            .for_each(|member| member.weight += rest);
    }

    /// Drops a member, and restores the triangular factor by Givens rotations.
    fn remove(&mut self, index: usize) {
        self.members.remove(index);
        for row in index..self.members.len() {
            let (a, b) = (self.members[row].factor[row], self.members[row].factor[row + 1]);
            let (cos, sin) = (a / a.hypot(b), b / a.hypot(b));
            for Member { factor, .. } in &mut self.members[row..] {
                (factor[row], factor[row + 1]) = (
                    cos * factor[row] + sin * factor[row + 1],
                    cos * factor[row + 1] - sin * factor[row],
                );
            }
            self.members[row].factor.pop();
            self.members[row].products.remove(index);
        }
    }

    /// Adds Σ weight·step.
    pub fn add_mean(&self, sums: &mut [f64]) {
        for member in &self.members {
            member.step.iter().for_each(|&(part, value)| sums[part] += member.weight * value);
        }
    }

    pub fn into_mixture(self) -> Vec<(Y, f64)> {
        self.members.into_iter().map(|member| (member.output, member.weight)).collect()
    }
}
