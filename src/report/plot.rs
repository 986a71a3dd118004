//! Line plots as SVG.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::file::atomic_file;
use crate::{Error, Result};

const PANEL_SIZE: (u32, u32) = (425, 460);
const FONT: (&str, u32) = ("sans-serif", 16);

/// Okabe and Ito's colours, which stay distinct under colour blindness, and then three more.
const COLORS: [u32; 10] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x999999, 0x882255,
    0x999933,
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Panels side by side, with one legend. Lines of the same name have the same colour.
///
/// ```
/// use structmin::report::{Panel, Plot};
///
/// let squares = Panel::new("x", "x²").with_line("squares", [(0.0, 0.0), (1.0, 1.0), (2.0, 4.0)]);
/// assert!(Plot::new([squares]).to_svg()?.contains("squares"));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plot {
    panels: Vec<Panel>,
}

/// Lines on one pair of axes. Points that an axis cannot show are left out.
#[derive(Clone, Debug)]
pub struct Panel {
    title: Option<String>,
    axes: [PlotAxis; 2],
    lines: Vec<(String, Vec<(f64, f64)>)>,
}

#[derive(Clone, Debug)]
struct PlotAxis {
    title: String,
    is_logarithmic: bool,
}

impl PlotAxis {
    fn place(&self, value: f64) -> f64 {
        if self.is_logarithmic { value.log10() } else { value }
    }

    /// Returns the unit in which `places` are drawn, and their range in that unit. A unit keeps the
    /// ticks of tiny or huge values distinct.
    fn range(&self, places: impl Iterator<Item = f64> + Clone) -> (f64, std::ops::Range<f64>) {
        let low = places.clone().reduce(f64::min).unwrap_or(0.0);
        let high = places.reduce(f64::max).unwrap_or(0.0);
        if self.is_logarithmic {
            return (1.0, low.floor()..high.ceil().max(low.floor() + 1.0));
        }
        let size = high.abs().max(low.abs());
        let unit = if size > 1e-300 { size.log10().floor() } else { 0.0 };
        let unit = 10.0_f64.powf(unit);
        let (low, high) =
            (if (0.0..=high / 2.0).contains(&low) { 0.0 } else { low / unit }, high / unit);
        (unit, low..high + if high - low > 1e-6 { 0.02 * (high - low) } else { 1.0 })
    }

    fn ticks(&self, range: &std::ops::Range<f64>) -> usize {
        if self.is_logarithmic { ((range.end - range.start) as usize + 1).min(8) } else { 7 }
    }

    fn label(&self, unit: f64, place: f64) -> String {
        let place = (place * 1e6).round() / 1e6 + 0.0;
        match self.is_logarithmic {
            true => format!("1e{place}"),
            false if place == 0.0 || (1e-3..=1e4).contains(&unit) => {
                ((place * unit * 1e9).round() / 1e9).to_string()
            }
            false => format!("{place}e{}", unit.log10().round()),
        }
    }
}

impl Panel {
    /// Linear axes with these titles.
    pub fn new(x_title: impl Into<String>, y_title: impl Into<String>) -> Self {
        let axes =
            [x_title.into(), y_title.into()].map(|title| PlotAxis { title, is_logarithmic: false });
        Self { title: None, axes, lines: Vec::new() }
    }

    /// Writes `title` above it.
    #[must_use]
    pub fn with_title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Makes the horizontal axis logarithmic.
    #[must_use]
    pub fn with_log_x(mut self) -> Self {
        self.axes[0].is_logarithmic = true;
        self
    }

    /// Makes the vertical axis logarithmic.
    #[must_use]
    pub fn with_log_y(mut self) -> Self {
        self.axes[1].is_logarithmic = true;
        self
    }

    /// Adds a line through these (x, y).
    #[must_use]
    pub fn with_line(
        mut self,
        name: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.lines.push((name.into(), points.into_iter().collect()));
        self
    }

    fn draw(&self, area: &Area, names: &[&str]) -> Drawn {
        let [across, up] = &self.axes;
        let place = |points: &[(f64, f64)]| -> Vec<_> {
            let placed = points.iter().map(|&(x, y)| (across.place(x), up.place(y)));
            placed.filter(|(x, y)| x.is_finite() && y.is_finite()).collect()
        };
        let lines: Vec<_> = self.lines.iter().map(|(_, points)| place(points)).collect();
        let (x_unit, x_range) = across.range(lines.iter().flatten().map(|point| point.0));
        let (y_unit, y_range) = up.range(lines.iter().flatten().map(|point| point.1));
        let mut builder = ChartBuilder::on(area);
        builder.margin(16).x_label_area_size(44).y_label_area_size(76);
        if let Some(title) = &self.title {
            builder.caption(title, FONT);
        }
        let mut chart = builder.build_cartesian_2d(x_range.clone(), y_range.clone())?;
        chart
            .configure_mesh()
            .x_labels(across.ticks(&x_range))
            .y_labels(up.ticks(&y_range))
            .max_light_lines(0)
            .x_label_formatter(&|&x| across.label(x_unit, x))
            .y_label_formatter(&|&y| up.label(y_unit, y))
            .label_style(FONT)
            .x_desc(&across.title)
            .y_desc(&up.title)
            .draw()?;
        let is_near = |(a, b): (&(f64, f64), &(f64, f64))| {
            a.0 == b.0 && (a.1 - b.1).abs() < 1e-3 * y_unit * (y_range.end - y_range.start)
        };
        for (place, ((name, _), line)) in self.lines.iter().zip(&lines).enumerate() {
            // A line that later ones cover is drawn wider, so that it shows beside them.
            let covers =
                |other: &&Vec<_>| other.len() == line.len() && line.iter().zip(*other).all(is_near);
            let width = 2 + 3 * lines[place + 1..].iter().filter(covers).take(3).count() as u32;
            let (color, points) =
                (color(names, name), line.iter().map(|(x, y)| (x / x_unit, y / y_unit)));
            let dots = if line.len() == 1 { 3 } else { 0 };
            chart.draw_series(
                LineSeries::new(points, color.filled().stroke_width(width)).point_size(dots),
            )?;
        }
        Ok(())
    }
}

fn color(names: &[&str], name: &str) -> RGBColor {
    let place = names.iter().position(|&other| other == name).unwrap_or(0);
    let [_, red, green, blue] = COLORS[place % COLORS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

impl Plot {
    /// The panels from left to right.
    pub fn new(panels: impl IntoIterator<Item = Panel>) -> Self {
        Self { panels: panels.into_iter().collect() }
    }

    /// The plot as SVG.
    pub fn to_svg(&self) -> Result<String> {
        let (mut names, mut svg) = (Vec::new(), String::new());
        for (name, _) in self.panels.iter().flat_map(|panel| &panel.lines) {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        let longest =
            names.iter().map(|name| name.chars().count().min(80)).max().unwrap_or(0) as u32;
        let size = (PANEL_SIZE.0 * self.panels.len() as u32 + 48 + 8 * longest, PANEL_SIZE.1);
        self.draw(SVGBackend::with_string(&mut svg, size).into_drawing_area(), &names)
            .map_err(Error::internal)?;
        Ok(svg)
    }

    /// Writes the SVG. The file is replaced all at once.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic_file::write(path.as_ref(), self.to_svg()?.as_bytes())
    }

    fn draw(&self, page: Area, names: &[&str]) -> Drawn {
        page.fill(&WHITE)?;
        let mut rest = page.clone();
        for panel in &self.panels {
            let area;
            (area, rest) = rest.split_horizontally(PANEL_SIZE.0);
            panel.draw(&area, names)?;
        }
        for (y, &name) in (30..).step_by(24).zip(names) {
            rest.draw(&PathElement::new([(0, y), (24, y)], color(names, name).stroke_width(3)))?;
            rest.draw(&Text::new(name, (30, y - 6), FONT))?;
        }
        page.present()
    }
}
