//! The exact step on one example's masses, given the heights of its planes.

use super::mixture::Mixture;

/// Σ mass·height
pub(super) fn mean(masses: &[f64], heights: &[f64]) -> f64 {
    masses.iter().zip(heights).map(|(mass, height)| mass * height).sum()
}

impl Mixture {
    /// Raises the dual until the example's gap is within `target`. The products must be known.
    pub fn optimize(&self, masses: &mut [f64], heights: &mut [f64], target: f64) {
        match &self.gram {
            Some(gram) if self.is_additive => {
                for (member, (mass, height)) in masses.iter_mut().zip(heights).enumerate() {
                    let curvature =
                        (gram.first() + self.curvature) * self.slope(member)[0].value.powi(2);
                    if *height != 0.0 {
                        *mass = (*mass + *height / curvature).clamp(0.0, 1.0);
                    }
                }
            }
            _ => self.move_pairwise(masses, heights, target),
        }
    }

    /// Each step moves mass to the highest plane, from the one whose exact line search gains most.
    fn move_pairwise(&self, masses: &mut [f64], heights: &mut [f64], target: f64) {
        let len = masses.len();
        for _ in 0..2 * len - 3 {
            let top = (1..len).fold(0, |top, k| if heights[k] > heights[top] { k } else { top });
            if heights[top] - mean(masses, heights) <= target {
                break;
            }
            let (mut from, mut amount, mut best_rise) = (top, 0.0, 0.0);
            for (k, &mass) in masses.iter().enumerate().filter(|pair| *pair.1 > 0.0) {
                let lead = heights[top] - heights[k];
                let distance =
                    self.product(top, top) + self.product(k, k) - 2.0 * self.product(top, k);
                let moved = if lead >= distance * mass { mass } else { lead / distance };
                let rise = moved * (lead - moved * distance / 2.0);
                if lead > 0.0 && rise > best_rise {
                    (from, amount, best_rise) = (k, moved, rise);
                }
            }
            masses[top] += amount;
            masses[from] -= amount;
            for (k, height) in heights.iter_mut().enumerate() {
                *height -= amount * (self.product(k, top) - self.product(k, from));
            }
        }
    }
}
