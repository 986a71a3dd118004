//! Range checks on a caller's input. Each one rejects NaN.

use crate::{Error, Result};

pub(crate) fn parameter(
    name: &'static str,
    value: f64,
    valid: bool,
    expected: &'static str,
) -> Result<f64> {
    if valid { Ok(value) } else { Err(Error::Parameter { name, value, expected }) }
}

pub(crate) fn positive(name: &'static str, value: f64) -> Result<f64> {
    parameter(name, value, value > 0.0 && value.is_finite(), "positive and finite")
}

pub(crate) fn non_negative(name: &'static str, value: f64) -> Result<f64> {
    parameter(name, value, value >= 0.0 && value.is_finite(), "finite and not negative")
}

pub(crate) fn at_least_one(name: &'static str, count: usize) -> Result<usize> {
    parameter(name, count as f64, count > 0, "at least 1").map(|_| count)
}

pub(crate) fn length(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Length { what, expected, found }) }
}

pub(crate) fn index(what: &'static str, index: usize, len: usize) -> Result<()> {
    if index < len { Ok(()) } else { Err(Error::Index { what, index, len }) }
}

pub(crate) fn finite(what: &str, value: f64) -> Result<f64> {
    if value.is_finite() {
        Ok(value)
    } else {
        Err(Error::NotFinite { what: what.to_owned(), value })
    }
}

/// A model's weights, as they are saved: `expected` many, and finite.
pub(crate) fn weights(expected: usize, weights: &[f64]) -> Result<()> {
    length("weights", expected, weights.len())?;
    weights.iter().try_for_each(|&weight| finite("a weight", weight).map(drop))
}

/// Fails unless a part of a saved run `is_sound`.
pub(crate) fn saved(what: &str, is_sound: bool) -> Result<()> {
    if is_sound { Ok(()) } else { Err(Error::DamagedRun { what: what.into() }) }
}

/// Fails now, and not in mid-run, if so many vectors of weights do not fit.
pub(crate) fn memory(weights: usize, vectors: usize) -> Result<()> {
    let bytes = weights.saturating_mul(vectors).saturating_mul(size_of::<f64>());
    crate::memory::ensure(bytes, || format!("holding {weights} weights"))
}
