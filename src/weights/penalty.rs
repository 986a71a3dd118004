//! The regulariser (λ/2)‖w‖² + λ₁‖w‖₁, within bounds.

use super::bounds::Bounds;
use super::sweep;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Penalty<'a> {
    pub lambda: f64,
    pub l1: f64,
    pub bounds: &'a Bounds,
}

impl Penalty<'_> {
    /// Its two terms, given ‖w‖² and ‖w‖₁. One with a factor of 0 is 0, even if its norm has
    /// overflowed.
    pub fn terms(&self, [squared_norm, l1_norm]: [f64; 2]) -> [f64; 2] {
        let term = |factor: f64, norm: f64| if factor > 0.0 { factor * norm } else { 0.0 };
        [term(self.lambda / 2.0, squared_norm), term(self.l1, l1_norm)]
    }

    pub fn of_norms(&self, norms: [f64; 2]) -> f64 {
        self.terms(norms).iter().sum()
    }

    pub fn at(&self, weights: &[f64]) -> f64 {
        self.of_norms(norms(weights))
    }

    /// The shortest subgradient of the loss plus the penalty along one weight, given the loss's
    /// `slope`.
    pub fn subgradient(&self, weight: f64, slope: f64) -> f64 {
        match weight {
            0.0 => soft(slope, self.l1),
            _ => slope + self.lambda * weight + self.l1.copysign(weight),
        }
    }
}

/// ‖w‖² and ‖w‖₁.
pub(crate) fn norms(weights: &[f64]) -> [f64; 2] {
    sweep::sums(weights, weights, |w, _| [w * w, w.abs()])
}

/// Soft thresholding, the proximal map of `threshold`·|w|. What lies within the threshold becomes
/// exactly 0.
#[inline(always)]
pub(crate) fn soft(value: f64, threshold: f64) -> f64 {
    let above = if value < -threshold { -threshold } else { value };
    value - if above > threshold { threshold } else { above }
}
