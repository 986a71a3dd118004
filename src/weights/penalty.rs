//! The regulariser (λ/2)‖w‖².

use super::sweep;

/// Its value, given ‖w‖². At λ = 0 it is 0, even if that has overflowed.
pub(crate) fn of_squared_norm(lambda: f64, squared_norm: f64) -> f64 {
    if lambda > 0.0 { lambda / 2.0 * squared_norm } else { 0.0 }
}

pub(crate) fn of(lambda: f64, weights: &[f64]) -> f64 {
    of_squared_norm(lambda, sweep::sums(weights, weights, |w, _| [w * w])[0])
}
