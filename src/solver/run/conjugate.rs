//! The lower bound that a plane proves together with a regulariser's conjugate.
//!
//! For any y, the plane ⟨y, w⟩ − R*(y) lies below R. So the bound holds whatever the proximal map does:
//! that only finds a good y.

use super::minorant::{Minorant, rounding};
use crate::problem::{FiniteSum, Regularizer};
use crate::weights::penalty::Penalty;
use crate::weights::sweep;
use crate::{Error, Result, check};

/// A slope is shortened by between 2^this and all of its length.
const LEAST_EXPONENT: f64 = -48.0;

/// They find that exponent to about 0.01.
const BISECTIONS: usize = 12;

/// A conjugate is wrong if it misses its definition by this share of the terms.
const TOLERANCE: f64 = 1e-6;

/// A lower bound on `problem` + R, where `plane` lies below the problem's mean loss. R is finite at `weights`.
pub(crate) fn bound(
    plane: Minorant,
    problem: &dyn FiniteSum,
    regularizer: &dyn Regularizer,
    weights: &[f64],
) -> Result<f64> {
    check::length("entries of a slope", weights.len(), plane.slope.len())?;
    let lambda = problem.lambda();
    let mut slope = Vec::from_iter(plane.slope.iter().map(|entry| -entry));
    if lambda > 0.0 {
        // The best y is R's slope at the minimiser of the plane, the λ term and R together.
        let free = Vec::from_iter(slope.iter().map(|entry| entry / lambda));
        slope.clone_from(&free);
        regularizer.prox(lambda.recip(), &mut slope);
        sweep::update(&mut slope, &free, |nearest, free| lambda * (free - nearest));
    }
    let (share, conjugate) = shorten(regularizer, &mut slope);
    check_definition(regularizer, (&slope, conjugate), weights)?;
    let height = if lambda > 0.0 {
        sweep::update(&mut slope, plane.slope, |of_regularizer, of_loss| of_regularizer + of_loss);
        Minorant::new(plane.offset, &slope).bound(Penalty::of(problem))
    } else {
        // The slopes must cancel. A loss that is never negative also lies above any share of its plane.
        share * plane.offset - rounding(plane.offset.abs())
    };
    Ok(height - conjugate - rounding(conjugate.abs()))
}

/// Scales `slope` by about the largest share, up to 1, at which the conjugate is finite. Returns both.
fn shorten(regularizer: &dyn Regularizer, slope: &mut [f64]) -> (f64, f64) {
    let full = slope.to_vec();
    let mut conjugate_at = |share: f64| {
        sweep::update(slope, &full, |_, entry| share * entry);
        (share, regularizer.conjugate(slope))
    };
    if let finite @ (_, ..f64::INFINITY) = conjugate_at(1.0) {
        return finite;
    }
    let (mut outside, mut inside) = (LEAST_EXPONENT, 0.0);
    for _ in 0..BISECTIONS {
        let middle = (outside + inside) / 2.0;
        let is_inside = conjugate_at(1.0 - middle.exp2()).1.is_finite();
        *(if is_inside { &mut inside } else { &mut outside }) = middle;
    }
    conjugate_at(1.0 - inside.exp2())
}

/// A conjugate that is too low would prove a false bound. The present weights can show that it is.
fn check_definition(
    regularizer: &dyn Regularizer,
    (slope, conjugate): (&[f64], f64),
    weights: &[f64],
) -> Result<()> {
    let [rise, size] = sweep::sums(slope, weights, |y, w| [y * w, (y * w).abs()]);
    let value = regularizer.value(weights);
    if conjugate >= rise - value - TOLERANCE * (size + value.abs()) {
        return Ok(());
    }
    Err(Error::InvalidInput(format!(
        "the regulariser's conjugate is {conjugate:e} at a slope where its value shows it to be at least {:e}",
        rise - value
    )))
}
