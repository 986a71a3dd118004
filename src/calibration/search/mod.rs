//! Finds the least excess over pairs of labels and over distributions.
//!
//! Fix a pair of a prediction and a best label. The least δφ of any scores that make that
//! prediction is a function of the distribution q alone. Frank-Wolfe steps lower it over the q that
//! *qualify*: those under which the pair's risks differ by at least ε. Each step's tangent also
//! gives a lower bound, and those bounds rule out nearly all pairs before any is solved.

mod frank_wolfe;
mod pairs;
mod polytope;

pub(super) use frank_wolfe::{Descent, ExcessRisk, PairBound, Tangent};
pub(super) use pairs::{PairProblem, PairSearch, Solved, screen};
pub(super) use polytope::{Vertex, cheapest, repair};

/// The index of the largest value, the first among ties.
pub(super) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let larger = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), larger).0
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The mean of `values[top]` and all values above that mean.
///
/// Moving those values to this level gives the nearest point at which `top` is largest, under any
/// separable Bregman divergence.
pub(super) fn pooled_level(values: &[f64], top: usize) -> f64 {
    let mut level = values[top];
    loop {
        let above = values.iter().filter(|&&value| value > level);
        let (sum, count) =
            above.fold((values[top], 1.0), |(sum, count), value| (sum + value, count + 1.0));
        if sum / count <= level || count == 1.0 {
            return level;
        }
        level = sum / count;
    }
}
