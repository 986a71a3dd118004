//! A plane below the loss, and the lower bound that it proves.

use crate::weights::penalty::{Penalty, soft};
use crate::weights::sweep;

/// A margin over the few roundings in each term, in units of the last place.
const ROUNDING_ULPS: f64 = 16.0;

/// What rounding may have added to a sum of terms whose sizes add up to `size`. Far from the
/// optimum the terms of a bound are huge and cancel, so this is taken off.
pub(crate) fn rounding(size: f64) -> f64 {
    ROUNDING_ULPS * f64::EPSILON * size
}

/// The bound from the tangent at one point alone, for a λ-strongly convex F: F − ‖∇F‖²/(2λ).
pub(crate) fn tangent_bound(cost: f64, gradient_norm: f64, lambda: f64) -> Option<f64> {
    let depth = gradient_norm.powi(2) / (2.0 * lambda);
    (lambda > 0.0).then(|| cost - depth - rounding(cost.abs() + depth))
}

/// A plane `offset` + ⟨`slope`, w⟩ that nowhere lies above F(w) − (λ/2)‖w‖² − λ₁‖w‖₁.
#[derive(Clone, Copy, Debug)]
pub struct Minorant<'a> {
    pub(super) offset: f64,
    pub(crate) slope: &'a [f64],
    /// The offset at which the same slope lies below the unsmoothed hinge.
    pub(super) hinge_offset: Option<f64>,
    /// How far the plane can be raised and still lie below the smoothed loss.
    pub(crate) depth: f64,
    pub(super) is_proved_bound: bool,
}

impl<'a> Minorant<'a> {
    /// The plane with this value at zero and this slope.
    pub fn new(offset: f64, slope: &'a [f64]) -> Self {
        Self { offset, slope, hinge_offset: None, depth: 0.0, is_proved_bound: false }
    }

    /// No plane, but a lower bound on all of F that a method has proved by itself.
    pub(crate) fn proved(bound: f64) -> Self {
        Self { is_proved_bound: true, ..Self::new(bound, &[]) }
    }

    /// The plane below the unsmoothed hinge, if that is known.
    pub(crate) fn for_hinge(self) -> Option<Self> {
        self.hinge_offset.map(|offset| Self { offset, depth: self.offset - offset, ..self })
    }

    /// The lower bound on F. At λ = 0 it takes λ₁ > 0, and a loss that is never negative.
    pub(crate) fn bound(&self, penalty: Penalty) -> f64 {
        if penalty.lambda > 0.0 {
            self.lowest(penalty, 0.0, self.slope)
        } else {
            self.lowest_by_l1(penalty)
        }
    }

    /// The minimum of the plane + the penalty + (κ/2)‖w − `center`‖², where λ + κ is positive.
    pub(crate) fn lowest(&self, penalty: Penalty, kappa: f64, center: &[f64]) -> f64 {
        let Penalty { lambda, l1, bounds } = penalty;
        let (convexity, inverse) = (lambda + kappa, (lambda + kappa).recip());
        let free = |slope: f64, center: f64| soft(kappa * center - slope, l1) * inverse;
        let [sum] = sweep::sums(self.slope, center, |slope, center| {
            [kappa * center * center - convexity * free(slope, center).powi(2)]
        });
        let clipped = bounds.limits().iter().map(|limit| {
            let (slope, center) = (self.slope[limit.index], center[limit.index]);
            let (free, linear_term) = (free(slope, center), kappa * center - slope);
            let clipped = limit.clip(free);
            // The second term is what ‖w‖₁ has beyond its tangent at the free weight.
            let kink = l1 * clipped.abs() - linear_term.clamp(-l1, l1) * clipped;
            convexity * (clipped - free).powi(2) + 2.0 * kink
        });
        let clipped: f64 = clipped.sum();
        self.offset + (sum + clipped) / 2.0 - rounding(self.offset.abs() + sum.abs() + clipped)
    }

    /// Mixes the plane with zero until λ₁ outweighs each slope that would lead to −∞.
    fn lowest_by_l1(&self, Penalty { l1, bounds, .. }: Penalty) -> f64 {
        let (mut steepest, mut start) = (l1, 0);
        let steepest_of = |slopes: &[f64]| slopes.iter().fold(0.0, |most, g| g.abs().max(most));
        for limit in bounds.limits() {
            steepest = steepest.max(steepest_of(&self.slope[start..limit.index]));
            let slope = self.slope[limit.index];
            if (if slope > 0.0 { limit.lower } else { limit.upper }).is_infinite() {
                steepest = steepest.max(slope.abs());
            }
            start = limit.index + 1;
        }
        let share = l1 / steepest.max(steepest_of(&self.slope[start..]));
        let limited = bounds.limits().iter().map(|limit| {
            let corners = [limit.lower, limit.clip(0.0), limit.upper].into_iter();
            let height = |weight: f64| share * self.slope[limit.index] * weight + l1 * weight.abs();
            corners.filter(|corner| corner.is_finite()).map(height).fold(f64::INFINITY, f64::min)
        });
        let limited: f64 = limited.sum();
        share * self.offset + limited - rounding(self.offset.abs() + limited.abs())
    }
}
