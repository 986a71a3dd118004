//! Finds the least excess over pairs of labels and over distributions.
//!
//! For one pair, the least excess of any scores that make its prediction is a function of the
//! distribution q alone. Frank-Wolfe steps lower it over the q that qualify, and each of their
//! tangents is also a lower bound. Those bounds rule out nearly all pairs before any is solved.

mod frank_wolfe;
mod pairs;
mod polytope;

pub(super) use frank_wolfe::{Descent, ExcessRisk, PairBound, Tangent};
pub(super) use pairs::{PairProblem, PairSearch, Solved, screen};
pub(super) use polytope::{Vertex, cheapest, repair};

/// The place of the largest value, the first among ties.
pub(super) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let larger = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), larger).0
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The level at which `values[top]` meets the larger ones, if all of those move to their mean.
///
/// That is the nearest point at which `top` is largest, under any Bregman divergence that sums over entries.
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
