//! From the calibration function to a number of samples.

use serde::Serialize;

use super::Envelope;
use crate::{Result, check};

/// What the sample size assumes of the features ψ(x), or of their kernel, and of the distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Assumptions {
    feature_bound: f64,
    q_max: f64,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self { feature_bound: 1.0, q_max: 1.0 }
    }
}

impl Assumptions {
    /// R = Qmax = 1, the most favourable case.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets R: no ‖ψ(x)‖ exceeds it.
    pub fn with_feature_bound(self, bound: f64) -> Result<Self> {
        Ok(Self { feature_bound: check::positive("the bound on the features", bound)?, ..self })
    }

    /// Sets Qmax: each label's probability is linear in ψ(x), and the norms of those maps sum to at
    /// most this.
    pub fn with_q_max(self, q_max: f64) -> Result<Self> {
        Ok(Self { q_max: check::positive("Qmax", q_max)?, ..self })
    }
}

/// The properties of a basis F on which the constants depend.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spectrum {
    pub rank: f64,
    /// The extreme singular values that are not zero, over √k.
    pub largest: f64,
    pub smallest: f64,
}

/// The constants of [`ProjectedSgd`](crate::solver::ProjectedSgd) on the quadratic surrogate, and
/// what they guarantee.
///
/// The guarantees are about expected population risk, with a fresh sample at each step, and hold
/// only under the [`Assumptions`]. They are worst cases: real runs are often hundreds of times
/// better.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Constants {
    /// D, a bound on the norm of the best weights.
    pub radius: f64,
    /// M, a bound on the norm of a sample's gradient within that radius.
    pub gradient_bound: f64,
    /// κ of the basis.
    pub condition_number: f64,
}

impl Constants {
    /// `coefficients` is a bound on ‖F⁺L(:, y)‖ that replaces the paper's.
    pub(super) fn new(
        spectrum: Spectrum,
        max_loss: f64,
        coefficients: Option<f64>,
        given: Assumptions,
    ) -> Self {
        let Spectrum { rank, largest, smallest } = spectrum;
        let radius = given.q_max * coefficients.unwrap_or(rank.sqrt() * max_loss / smallest);
        let stretch = largest * given.feature_bound;
        Self {
            radius,
            gradient_bound: stretch * (stretch * radius + max_loss),
            condition_number: largest / smallest,
        }
    }

    /// The step 2D/(M√N) for N `samples`.
    pub fn step(&self, samples: f64) -> f64 {
        2.0 * self.radius / (self.gradient_bound * samples.sqrt())
    }

    /// Theorem 5: after N `samples`, the expected excess surrogate risk is at most 2DM/√N.
    pub fn surrogate_risk_bound(&self, samples: f64) -> f64 {
        2.0 * self.radius * self.gradient_bound / samples.sqrt()
    }

    /// Theorem 6: after more than N* = 4D²M²/Ȟ(ε)² samples, the expected excess task risk is below
    /// `eps`. It is +∞ where Ȟ is zero, and 0 beyond the largest excess.
    pub fn sample_size(&self, envelope: &Envelope, eps: f64) -> f64 {
        let height = envelope.at(eps);
        if height > 0.0 { (self.surrogate_risk_bound(1.0) / height).powi(2) } else { f64::INFINITY }
    }
}
