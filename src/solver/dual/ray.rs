//! The objective along the ray t·w, as far as the cached planes know it.
//!
//! Where the data is nearly separable, the optimum is tiny beside the loss of one missed margin.
//! The dual's weights then miss many margins by a hair, long after its bound is tight, and slightly
//! longer weights are far better.

use crate::Result;
use crate::problem::ExampleLosses;
use crate::solver::run::best_plane::BISECTIONS;
use crate::solver::settings::settings;

#[derive(Default)]
pub(crate) struct Ray {
    /// Each plane's height at t = 0, and its rise with t.
    lines: Vec<(f64, f64)>,
    /// Where each example's lines end.
    ends: Vec<usize>,
}

impl Ray {
    /// Adds an example, by the heights of its planes at t = 0 and t = 1.
    pub fn push(&mut self, heights: impl Iterator<Item = (f64, f64)>) {
        self.lines.extend(heights.map(|(offset, height)| (offset, height - offset)));
        self.ends.push(self.lines.len());
    }

    /// The t that minimises the mean of each example's highest line, plus the penalty, whose terms
    /// grow as t² and as t.
    pub fn lowest(&self, [square, linear]: [f64; 2], losses: &ExampleLosses) -> Result<f64> {
        let derivative = |t: f64| {
            let (mut start, mut sum) = (0, 0.0);
            for &end in &self.ends {
                // The truth's plane is zero, whether it is cached or not.
                let (mut height, mut slope) = (0.0, 0.0);
                for &(offset, rise) in &self.lines[std::mem::replace(&mut start, end)..end] {
                    if offset + t * rise > height {
                        (height, slope) = (offset + t * rise, rise);
                    }
                }
                sum += slope;
            }
            losses
                .communicator
                .means([sum / losses.len as f64])
                .map(|[mean]| mean + 2.0 * t * square + linear)
        };
        let [mut low, mut high] = [1.0, settings().longest_scale];
        if derivative(low)? >= 0.0 {
            return Ok(low);
        }
        for _ in 0..BISECTIONS {
            let middle = (low + high) / 2.0;
            *(if derivative(middle)? < 0.0 { &mut low } else { &mut high }) = middle;
        }
        // Just short of a margin the loss is steep.
        Ok(high)
    }
}
