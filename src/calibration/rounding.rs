//! Tells a risk from rounding error.

/// Risks that differ by less than this share of the largest loss are the same.
pub(super) const ROUNDING: f64 = 1e-9;

/// `risk`, or 0 if it is only rounding.
pub(super) fn above_rounding(risk: f64, max_loss: f64) -> f64 {
    if risk > ROUNDING * max_loss { risk } else { 0.0 }
}
