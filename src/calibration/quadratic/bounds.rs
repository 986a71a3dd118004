//! The bounds that need no search.

use super::QuadraticAnalysis;
use crate::calibration::QuadraticBounds;
use crate::calibration::rounding::ROUNDING;
use crate::calibration::search::{Descent, PairProblem};
use crate::calibration::setting::Pair;
use crate::{Result, parallel};

/// The terms of the bounds that do not depend on ε.
#[derive(Clone, Copy)]
pub(super) struct BoundTerms {
    is_free_pseudometric: bool,
    /// The largest squared distance between rows of the loss.
    row_spread: f64,
}

fn largest(len: usize, of: impl Fn(usize, usize) -> f64) -> f64 {
    (0..len).flat_map(|a| (0..a).map(move |b| (a, b))).map(|(a, b)| of(a, b)).fold(0.0, f64::max)
}

impl QuadraticAnalysis {
    /// The factor on ε² in Theorem 7.
    pub(super) fn theorem7(&self) -> Option<f64> {
        let spread = largest(self.rows.nrows(), |a, b| self.squared_distance(a, b));
        (self.contains_loss && self.setting.max_eps() > 0.0).then(|| self.scale() / spread)
    }

    pub(super) fn cheap_bounds(&self, eps: f64) -> Result<QuadraticBounds> {
        let (setting, square) = (&self.setting, eps * eps);
        let distance = |best, prediction| {
            setting.regrets(Pair { best, prediction, reach: 0.0 }).map(|x| x * x).sum()
        };
        let constants = self.constants.get_or_init(|| BoundTerms {
            is_free_pseudometric: setting.space.is_free() && setting.loss.is_pseudometric(),
            row_spread: largest(self.rows.nrows(), distance),
        });
        let of_pair = |&pair: &Pair| {
            let ((tangent, slope), surpluses) =
                (self.first_tangent(pair, eps), setting.surpluses(pair, eps));
            Descent::from_tangent(tangent, &slope, &surpluses)
                .map(|descent| descent.certificate.bound())
        };
        let of_pairs = parallel::try_map(setting.pairs_reaching(eps), of_pair)?;
        let any_subspace = of_pairs.into_iter().fold(f64::INFINITY, f64::min);
        let has_theorem8 =
            constants.is_free_pseudometric && eps <= setting.max_loss * (1.0 + ROUNDING);
        Ok(QuadraticBounds {
            theorem7: self.theorem7().map(|factor| factor * square),
            any_subspace: if eps > 0.0 { any_subspace } else { 0.0 },
            theorem8: has_theorem8.then(|| self.scale() * square),
            ciliberto: if eps > 0.0 { square / constants.row_spread } else { 0.0 },
        })
    }
}
