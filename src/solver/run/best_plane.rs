//! Lower bounds on the optimum.
//!
//! Every bound here comes from a plane that lies below the mean loss: a tangent, or the dual
//! variables' mixture of outputs. The plane plus the regulariser has a minimum in closed form. A
//! mixture of such planes is one too, and its noise cancels, so each new plane is mixed into the
//! best one so far.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::minorant::Minorant;
use crate::file::fields::packed;
use crate::weights::penalty::{Penalty, soft};
use crate::weights::sweep;
use crate::{Result, check};

/// Enough to find a share to within 10⁻¹².
pub(crate) const BISECTIONS: usize = 40;

/// The best mixture of the planes seen so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BestPlane {
    pub offset: Option<f64>,
    #[serde(with = "packed")]
    pub slope: Array1<f64>,
}

impl BestPlane {
    /// Mixes in `plane` with the share that gives the highest bound, and returns that bound.
    pub fn mix(&mut self, plane: Minorant, penalty: Penalty) -> Result<f64> {
        penalty.bounds.check_fit(plane.slope.len())?;
        let offset = if let Some(offset) = self.offset {
            check::length("entries of a slope", self.slope.len(), plane.slope.len())?;
            let old = Minorant::new(offset, sweep::slice(&self.slope));
            let share = if penalty.lambda > 0.0 {
                best_share(old, plane, penalty)
            } else {
                best_share_by_l1(old, plane, penalty)
            };
            let mix = |old: f64, new: f64| (1.0 - share) * old + share * new;
            sweep::update(sweep::slice_mut(&mut self.slope), plane.slope, mix);
            mix(offset, plane.offset)
        } else {
            sweep::copy(&mut self.slope, plane.slope);
            plane.offset
        };
        let bound = Minorant::new(offset, sweep::slice(&self.slope)).bound(penalty);
        self.offset = bound.is_finite().then_some(offset);
        Ok(bound)
    }
}

/// The old slope and its change wherever some mixture of the planes is steeper than λ₁.
fn steep_entries(old: Minorant, new: Minorant, l1: f64) -> Vec<(f64, f64)> {
    let pairs = old.slope.iter().zip(new.slope);
    let steep = pairs.filter(|(old, new)| old.abs() > l1 || new.abs() > l1);
    steep.map(|(&old, &new)| (old, new - old)).collect()
}

/// The new plane's share that gives the highest bound, which is concave in it.
fn best_share(old: Minorant, new: Minorant, Penalty { lambda, l1, bounds }: Penalty) -> f64 {
    let ([along, squared], steep) = if l1 > 0.0 {
        ([0.0; 2], steep_entries(old, new, l1))
    } else {
        let terms = |old: f64, new: f64| [old * (new - old), (new - old) * (new - old)];
        (sweep::sums(old.slope, new.slope, terms), Vec::new())
    };
    top(|share| {
        let steep = steep.iter().map(|(old, change)| change * soft(old + share * change, l1));
        let clipped = bounds.limits().iter().map(|limit| {
            let change = new.slope[limit.index] - old.slope[limit.index];
            let free = -soft(old.slope[limit.index] + share * change, l1) / lambda;
            change * (limit.clip(free) - free)
        });
        new.offset - old.offset - (along + share * squared + steep.sum::<f64>()) / lambda
            + clipped.sum::<f64>()
    })
}

/// The same at λ = 0, where the bound is the offset over the steepest slope. That bound also has
/// only one peak.
fn best_share_by_l1(old: Minorant, new: Minorant, penalty: Penalty) -> f64 {
    if !penalty.bounds.limits().is_empty() {
        return f64::from(new.bound(penalty) >= old.bound(penalty));
    }
    let l1 = penalty.l1;
    let (steep, rise) = (steep_entries(old, new, l1), new.offset - old.offset);
    top(|share| {
        let (mut steepest, mut growth) = (l1, 0.0);
        for &(old, change) in &steep {
            let slope = old + share * change;
            if slope.abs() > steepest {
                (steepest, growth) = (slope.abs(), change * slope.signum());
            }
        }
        rise * steepest - (old.offset + share * rise).max(0.0) * growth
    })
}

/// Where in [0, 1] a function with one peak and this `derivative` is highest.
fn top(derivative: impl Fn(f64) -> f64) -> f64 {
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
