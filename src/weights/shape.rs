//! The sizes of a matrix of weights.

use crate::{Result, check};

/// The layout of the weights. The shared ones count as further rows, of which the last may be
/// short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub features: usize,
    pub width: usize,
    pub shared: usize,
}

impl Shape {
    pub fn new(features: usize, width: usize, shared: usize) -> Result<Self> {
        check::at_least_one("the width", width)?;
        let weights = features as f64 * width as f64 + shared as f64;
        let fits = weights.max(features as f64) < f64::from(u32::MAX);
        check::parameter("the number of weights", weights, fits, "below 2^32")?;
        Ok(Self { features, width, shared })
    }

    pub fn num_weights(&self) -> usize {
        self.features * self.width + self.shared
    }

    pub fn num_rows(&self) -> usize {
        self.features + self.shared.div_ceil(self.width)
    }
}
