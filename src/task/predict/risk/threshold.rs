//! The probability above which a chunk raises the F1 of a corpus: half the F1 that can be attained.

use super::candidates::LEAST_PROBABILITY;
use crate::{Result, check};

/// The threshold of a model that is always right.
pub(crate) const HIGHEST: f64 = 0.5;

/// This many extra chunks count as found, so that a sample with hardly any chunks does not push the
/// threshold to zero.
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

/// Iterates to the threshold that equals half the F1 that it gives, on a sample with this many true
/// `chunks`. It starts from `f1`, the F1 of the best outputs. `decode` returns the F1 at a
/// threshold and a second value, whose last instance is passed on.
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
