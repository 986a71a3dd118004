//! Plots of suboptimality.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Progress, Trace};
use crate::{Error, Result, atomic_file};

const SIZE: (u32, u32) = (1000, 460);
const LEGEND_WIDTH: u32 = 150;
const FONT: (&str, u32) = ("sans-serif", 16);

/// Okabe and Ito's colours, which stay distinct under colour blindness, and then three more.
const COLORS: [u32; 10] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x999999, 0x882255,
    0x999933,
];

/// An SVG plot of runs on one problem: suboptimality against oracle passes, and against seconds.
///
/// Suboptimality is measured from the best lower bound of all the runs, so it is never
/// understated. Without a positive bound it is measured from the lowest objective.
#[derive(Clone, Debug, Default)]
pub struct Convergence {
    runs: Vec<(String, Vec<Progress>)>,
}

type Curve = Vec<(f64, f64)>;

fn color(run: usize) -> RGBColor {
    let [_, red, green, blue] = COLORS[run % COLORS.len()].to_be_bytes();
    RGBColor(red, green, blue)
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
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, SIZE).into_drawing_area())
            .map_err(Error::user)?;
        Ok(svg)
    }

    /// Writes the SVG. The file is replaced all at once.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic_file::write(path.as_ref(), self.to_svg()?.as_bytes())
    }

    fn draw(
        &self,
        page: DrawingArea<SVGBackend, Shift>,
    ) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let points = || self.runs.iter().flat_map(|(_, points)| points);
        let bound = points().filter_map(|point| point.lower_bound).fold(0.0, f64::max);
        let lowest = points().map(|point| point.objective).fold(f64::INFINITY, f64::min);
        let (floor, title) = match bound > 0.0 {
            true => (bound, "objective − best lower bound"),
            false => (lowest, "objective − lowest objective"),
        };
        let curves = |x: fn(&Progress) -> f64| -> Vec<Curve> {
            let curve = |(_, points): &(String, Vec<Progress>)| {
                let pairs =
                    points.iter().map(|point| (x(point), (point.objective - floor).log10()));
                pairs.filter(|(_, y)| y.is_finite()).collect()
            };
            self.runs.iter().map(curve).collect()
        };
        page.fill(&WHITE)?;
        let (panels, legend) = page.split_horizontally(SIZE.0 - LEGEND_WIDTH);
        let (left, right) = panels.split_horizontally((SIZE.0 - LEGEND_WIDTH) / 2);
        let passes = curves(|point| point.passes.unwrap_or(point.iteration as f64));
        draw_panel(&left, &passes, "oracle passes", title)?;
        draw_panel(&right, &curves(|point| point.seconds), "seconds", title)?;
        for (run, (name, _)) in self.runs.iter().enumerate() {
            let y = 30 + 24 * run as i32;
            legend.draw(&PathElement::new([(0, y), (24, y)], color(run).stroke_width(3)))?;
            legend.draw(&Text::new(name.as_str(), (30, y - 6), FONT))?;
        }
        page.present()
    }
}

/// The curves' heights are decimal logarithms.
fn draw_panel(
    area: &DrawingArea<SVGBackend, Shift>,
    curves: &[Curve],
    x_title: &str,
    y_title: &str,
) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
    let points = || curves.iter().flatten();
    let right = points().map(|&(x, _)| x).fold(1e-3, f64::max);
    let bottom = points().map(|&(_, y)| y).reduce(f64::min).unwrap_or(0.0).floor();
    let top = points().map(|&(_, y)| y.ceil()).fold(bottom + 1.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..right * 1.02, bottom..top)?;
    chart
        .configure_mesh()
        .x_labels(7)
        .y_labels(((top - bottom) as usize + 1).min(12))
        .max_light_lines(0)
        .x_label_formatter(&|x| format!("{}", (x * 1e6).round() / 1e6))
        .y_label_formatter(&|y| format!("1e{}", y.round() as i32))
        .label_style(FONT)
        .x_desc(x_title)
        .y_desc(y_title)
        .draw()?;
    for (run, curve) in curves.iter().enumerate() {
        chart.draw_series(LineSeries::new(curve.iter().copied(), color(run).stroke_width(2)))?;
    }
    Ok(())
}
