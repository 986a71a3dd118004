//! A convex function below the calibration function.

use std::sync::Arc;

use super::Point;

/// A convex lower bound that is known as a formula.
pub(super) type Floor = Arc<dyn Fn(f64) -> f64 + Send + Sync>;

/// Ȟ: convex, never decreasing, and nowhere above H. Theorem 2 turns it into a bound on risk.
///
/// The convex hull of sampled points would not be a lower bound, since its chords pass above a
/// convex curve. But H never decreases, so this is the hull of the samples with each moved right to
/// the next ε. Where a formula gives a higher lower bound on H, that is used instead.
#[derive(Clone)]
pub struct Envelope {
    corners: Vec<(f64, f64)>,
    floor: Floor,
    max_eps: f64,
}

impl Envelope {
    pub(super) fn new(curve: &[Point], max_eps: f64, floor: Floor) -> Self {
        let finite = curve.iter().filter(|point| point.lower_bound.is_finite());
        let mut samples: Vec<_> =
            finite.map(|point| (point.eps.min(max_eps), point.lower_bound)).collect();
        samples.extend([(0.0, 0.0), (max_eps, 0.0)]);
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut corners, mut height) = (vec![(0.0, 0.0)], 0.0_f64);
        for step in samples.windows(2) {
            height = height.max(step[0].1);
            let (x, y) = (step[1].0, height);
            if x == step[0].0 {
                continue;
            }
            while let [.., (x0, y0), (x1, y1)] = corners[..]
                && (y1 - y0) * (x - x0) >= (y - y0) * (x1 - x0)
            {
                corners.pop();
            }
            corners.push((x, y));
        }
        Self { corners, floor, max_eps }
    }

    /// Ȟ(`eps`). It is +∞ beyond the largest excess that there can be.
    pub fn at(&self, eps: f64) -> f64 {
        if eps > self.max_eps * (1.0 + super::rounding::ROUNDING) {
            return f64::INFINITY;
        }
        let eps = eps.clamp(0.0, self.max_eps);
        let next = self.corners.partition_point(|corner| corner.0 < eps);
        let Some(((x0, y0), (x1, y1))) =
            next.checked_sub(1).map(|last| (self.corners[last], self.corners[next]))
        else {
            return 0.0;
        };
        (y0 + (y1 - y0) * (eps - x0) / (x1 - x0)).max((self.floor)(eps))
    }

    /// Theorem 2 in reverse: the most excess task risk that a predictor can have whose excess
    /// surrogate risk is `excess`.
    ///
    /// Both are population risks, measured from the best of *all* maps from inputs into the score
    /// space. A solver's gap on a training set is not such an excess.
    pub fn task_risk_bound(&self, excess: f64) -> f64 {
        let (mut low, mut high) = (0.0_f64, self.max_eps);
        if excess <= 0.0 && self.at(1e-12 * high) > 0.0 {
            return 0.0;
        }
        for _ in 0..200 {
            let middle = low.midpoint(high);
            *if self.at(middle) > excess.max(0.0) && !excess.is_nan() {
                &mut high
            } else {
                &mut low
            } = middle;
        }
        high
    }
}

impl std::fmt::Debug for Envelope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Envelope").field("corners", &self.corners).finish_non_exhaustive()
    }
}
