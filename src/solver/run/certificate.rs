//! Lower bounds on the optimum.
//!
//! Every bound here comes from a plane that lies below the mean loss: a tangent, or the dual
//! variables' mixture of outputs. The plane plus the regulariser has a minimum in closed form. A
//! mixture of such planes is one too, and its noise cancels, so each new plane is mixed into the
//! best one so far.

use ndarray::Array1;

use crate::problem::Bounds;
use crate::solver::TrainState;
use crate::weights::sweep;
use crate::{Result, check};

/// A margin over the few roundings in each term, in units of the last place.
const ROUNDING_ULPS: f64 = 16.0;

/// These find a plane's share to 10⁻¹², and the bound is flat in it at the top.
const BISECTIONS: usize = 40;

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

/// A plane `offset` + ⟨`slope`, w⟩ that nowhere lies above F(w) − (λ/2)‖w‖².
#[derive(Clone, Copy, Debug)]
pub struct Minorant<'a> {
    pub(super) offset: f64,
    pub(crate) slope: &'a [f64],
    /// The offset at which the same slope lies below the unsmoothed hinge.
    pub(super) hinge_offset: Option<f64>,
}

impl<'a> Minorant<'a> {
    /// The plane with this value at zero and this slope.
    pub fn new(offset: f64, slope: &'a [f64]) -> Self {
        Self { offset, slope, hinge_offset: None }
    }

    pub(crate) fn for_hinge(self) -> Option<Self> {
        Some(Self { offset: self.hinge_offset?, ..self })
    }

    /// The minimum within `bounds` of the plane + (λ/2)‖w‖² + (κ/2)‖w − `center`‖².
    pub(crate) fn lowest(&self, lambda: f64, kappa: f64, center: &[f64], bounds: &Bounds) -> f64 {
        let (convexity, softness) = (lambda + kappa, (lambda + kappa).recip());
        let free = |slope: f64, center: f64| (kappa * center - slope) * softness;
        let [sum] = sweep::sums(self.slope, center, |slope, center| {
            [kappa * center * center - convexity * free(slope, center).powi(2)]
        });
        let clipped = bounds.limits().iter().map(|limit| {
            let free = free(self.slope[limit.index], center[limit.index]);
            convexity * (limit.clip(free) - free).powi(2)
        });
        let clipped: f64 = clipped.sum();
        self.offset + (sum + clipped) / 2.0 - rounding(self.offset.abs() + sum.abs() + clipped)
    }
}

/// The best mixture of the planes seen so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Certificate {
    pub offset: Option<f64>,
    pub slope: Array1<f64>,
}

impl Certificate {
    /// Mixes in `plane`, and raises the state's bound. If an attained value disproves the bound,
    /// rounding has spoilt the mixture, and it starts afresh.
    pub fn add(
        &mut self,
        plane: Option<Minorant>,
        lambda: f64,
        bounds: &Bounds,
        state: &mut TrainState,
    ) -> Result<()> {
        if !state.raise_bound(self.mix(plane, lambda, bounds)?) {
            self.offset = None;
        }
        Ok(())
    }

    fn mix(
        &mut self,
        plane: Option<Minorant>,
        lambda: f64,
        bounds: &Bounds,
    ) -> Result<Option<f64>> {
        let Some(plane) = plane.filter(|plane| lambda > 0.0 && plane.offset.is_finite()) else {
            return Ok(None);
        };
        bounds.check_fit(plane.slope.len())?;
        let offset = if let Some(offset) = self.offset {
            check::length("entries of a slope", self.slope.len(), plane.slope.len())?;
            let share = self.best_share(plane.offset - offset, plane.slope, lambda, bounds);
            let mix = |old: f64, new: f64| (1.0 - share) * old + share * new;
            sweep::update(sweep::slice_mut(&mut self.slope), plane.slope, mix);
            mix(offset, plane.offset)
        } else {
            sweep::copy(&mut self.slope, plane.slope);
            plane.offset
        };
        let slope = sweep::slice(&self.slope);
        let bound = Minorant::new(offset, slope).lowest(lambda, 0.0, slope, bounds);
        self.offset = bound.is_finite().then_some(offset);
        Ok(Some(bound))
    }

    /// The bound is concave in the new plane's share, so bisection on its derivative finds the top.
    fn best_share(&self, offset_change: f64, new: &[f64], lambda: f64, bounds: &Bounds) -> f64 {
        let old = sweep::slice(&self.slope);
        let [along, squared] =
            sweep::sums(old, new, |old, new| [old * (new - old), (new - old) * (new - old)]);
        let derivative = |share: f64| {
            let clipped = bounds.limits().iter().map(|limit| {
                let change = new[limit.index] - old[limit.index];
                let free = -(old[limit.index] + share * change) / lambda;
                change * (limit.clip(free) - free)
            });
            offset_change - (along + share * squared) / lambda + clipped.sum::<f64>()
        };
        if derivative(1.0) >= 0.0 {
            return 1.0;
        }
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..BISECTIONS {
            let middle = (low + high) / 2.0;
            *(if derivative(middle) > 0.0 { &mut low } else { &mut high }) = middle;
        }
        low
    }
}
