//! The objective along the ray t·w, according to the cached planes.
//!
//! On nearly separable data, the optimum is tiny compared with the loss of one missed margin. The
//! dual solver's weights then narrowly miss many margins, long after its bound is tight, and
//! slightly longer weights are far better.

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
        // Take the upper end, since the loss is steep just short of a margin.
        Ok(high)
    }
}
