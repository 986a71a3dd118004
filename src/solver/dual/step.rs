//! A change of one example's mixture, and the direction in which that moves the weights.

use super::mixture::Mixture;
use crate::Design;
use crate::weights::patch::Patch;

/// A step ends once it has closed all but this share of its example's gap. The other examples'
/// steps would undo a closer fit.
const REMAINING_GAP: f64 = 0.2;

#[derive(Clone, Debug, Default)]
pub(crate) struct Step {
    /// −Σ gain·slope in the parts. Only the entries within `patches` count.
    pub descent: Vec<f64>,
    /// Where the descent is not zero.
    pub patches: Vec<Patch>,
    /// The growth of the mixture's mean offset.
    pub offset: f64,
    /// Each member's gain in mass.
    gains: Vec<f64>,
}

impl Step {
    /// Improves a mixture whose products are known, and whose members have these `heights`.
    pub fn work_out(
        &mut self,
        design: &Design,
        mixture: &mut Mixture,
        gap: f64,
        heights: &mut [f64],
    ) {
        self.patches.clear();
        self.offset = 0.0;
        if gap <= 0.0 || mixture.len() < 2 {
            return;
        }
        mixture.optimize(heights, REMAINING_GAP * gap, &mut self.gains);
        self.offset = mixture
            .members
            .iter()
            .zip(&self.gains)
            .map(|(own, gain)| gain * own.plane.offset)
            .sum();
        self.descent.resize(self.descent.len().max(design.num_parts()), 0.0);
        mixture.write_descent(&self.gains, design, &mut self.descent);
        let trimmed = mixture.support().iter().filter_map(|own| design.trimmed(own, &self.descent));
        self.patches.extend(trimmed);
    }

    /// Multiplies the descent.
    pub fn scale(&mut self, design: &Design, factor: f64) {
        for patch in &self.patches {
            self.descent[design.parts_of(patch)].iter_mut().for_each(|entry| *entry *= factor);
        }
    }
}
