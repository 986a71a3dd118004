//! Plots of suboptimality.

use std::path::Path;

use super::{Panel, Plot, Progress, Trace};
use crate::Result;

/// An SVG plot of runs on one problem: suboptimality against oracle passes, and against seconds.
///
/// Suboptimality is measured from the best lower bound of all the runs, so it is never
/// understated. Without a positive bound it is measured from the lowest objective.
#[derive(Clone, Debug, Default)]
pub struct Convergence {
    runs: Vec<(String, Vec<Progress>)>,
}

impl Convergence {
    /// No runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a run under this name.
    pub fn add(&mut self, name: impl Into<String>, trace: &Trace) {
        let mut points = trace.points();
        let last = points.last().copied();
        // Between evaluations the best objective is only repeated.
        points.dedup_by(|next, kept| next.objective == kept.objective);
        points.extend(last);
        self.runs.push((name.into(), points));
    }

    /// The plot as SVG.
    pub fn to_svg(&self) -> Result<String> {
        self.plot().to_svg()
    }

    /// Writes the SVG. The file is replaced all at once.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.plot().save(path)
    }

    fn plot(&self) -> Plot {
        let points = || self.runs.iter().flat_map(|(_, points)| points);
        let bound = points().filter_map(|point| point.lower_bound).fold(0.0, f64::max);
        let lowest = points().map(|point| point.objective).fold(f64::INFINITY, f64::min);
        let (floor, title) = match bound > 0.0 {
            true => (bound, "objective − best lower bound"),
            false => (lowest, "objective − lowest objective"),
        };
        let panel = |x_title, x: fn(&Progress) -> f64| {
            self.runs.iter().fold(
                Panel::new(x_title, title).with_log_y(),
                |panel, (name, points)| {
                    panel.with_line(
                        name,
                        points.iter().map(|point| (x(point), point.objective - floor)),
                    )
                },
            )
        };
        let passes = panel("oracle passes", |point| point.passes.unwrap_or(point.iteration as f64));
        Plot::new([passes, panel("seconds", |point| point.seconds)])
    }
}
