//! Catalyst's extrapolation weights.

use serde::{Deserialize, Serialize};

use crate::weights::sweep;

/// √q for q = λ/(λ + κ), the rate of Catalyst's outer loop. It is 0 at λ = 0.
pub(crate) fn root_q(lambda: f64, kappa: f64) -> f64 {
    if lambda > 0.0 { (lambda / (lambda + kappa)).sqrt() } else { 0.0 }
}

/// The recurrence for β, which allows κ to change from step to step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Momentum {
    /// α of the last step, or `None` before the first.
    pub alpha: Option<f64>,
}

impl Momentum {
    /// β after a step with `kappa`, where the next will use `next_kappa`.
    pub fn next_beta(&mut self, lambda: f64, kappa: f64, next_kappa: f64) -> f64 {
        let (convexity, next_convexity) = (lambda + kappa, lambda + next_kappa);
        if kappa == 0.0 || next_kappa == 0.0 {
            self.alpha = None;
            return 0.0;
        }
        // At λ = 0 the paper starts from the root of α² = 1 − α.
        let first = if lambda > 0.0 { root_q(lambda, kappa) } else { (5f64.sqrt() - 1.0) / 2.0 };
        let previous = self.alpha.unwrap_or(first);
        let carried = previous * previous * convexity;
        // The positive root of α²·next_convexity = (1 − α)·carried + α·λ.
        let slope = carried - lambda;
        let alpha =
            2.0 * carried / (slope + (slope * slope + 4.0 * next_convexity * carried).sqrt());
        self.alpha = Some(alpha);
        let beta = previous * (1.0 - previous) * convexity / (carried + alpha * next_convexity);
        // The recurrence assumes that κ never falls. When it does, β could pass 1.
        let root = root_q(lambda, next_kappa);
        beta.min((1.0 - root) / (1.0 + root))
    }
}

/// z = w + β(w − previous)
pub(crate) fn extrapolate(center: &mut [f64], weights: &[f64], previous: &[f64], beta: f64) {
    sweep::in_chunks(center, sweep::CHUNK, |start, center| {
        let entries = center.iter_mut().zip(&weights[start..]).zip(&previous[start..]);
        for ((center, weight), previous) in entries {
            *center = weight + beta * (weight - previous);
        }
        []
    });
}
