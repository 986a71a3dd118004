//! The probability above which a chunk raises the F1 of a corpus: half the F1 that can be attained.

use super::candidates::LEAST_PROBABILITY;
use crate::{Result, check};

/// That of a model which is always right.
pub(crate) const HIGHEST: f64 = 0.5;

/// So many chunks count as found, so that a sample with hardly any does not ask for every guess.
const PRIOR_CHUNKS: f64 = 2.0;

/// F1 is flat around its best threshold, so the search ends at a step below this share of it.
const TOLERANCE: f64 = 0.1;
const MAX_ROUNDS: usize = 4;

pub(crate) fn check(threshold: f64) -> Result<f64> {
    let is_valid = (LEAST_PROBABILITY..=1.0).contains(&threshold);
    check::parameter("the threshold", threshold, is_valid, "between 0.01 and 1")
}

pub(crate) fn of_f1(f1: f64) -> f64 {
    (f1 / 2.0).clamp(LEAST_PROBABILITY, HIGHEST)
}

/// The threshold that is half the F1 which it gives, on a sample with so many `chunks`. It starts
/// from the `f1` of the best outputs. `decode` gives the F1 at a threshold, and what else is wanted of the last.
pub(crate) fn fit<T>(
    chunks: f64,
    f1: f64,
    mut decode: impl FnMut(f64) -> Result<(f64, T)>,
) -> Result<(f64, T)> {
    let of_sample = |f1: f64| of_f1((chunks * f1 + PRIOR_CHUNKS) / (chunks + PRIOR_CHUNKS));
    let (mut threshold, mut rounds) = (of_sample(f1), 1);
    loop {
        let (f1, outcome) = decode(threshold)?;
        if (of_sample(f1) - threshold).abs() <= TOLERANCE * threshold || rounds == MAX_ROUNDS {
            return Ok((threshold, outcome));
        }
        (threshold, rounds) = (of_sample(f1), rounds + 1);
    }
}
