//! Features for the cells that a box covers, and for where its sides lie.

use ndarray::{Array2, Axis};
use structmin::oracle::Boxes;
use structmin::problem::Example;
use structmin::{Result, SparseRows};

use super::cues::{blur, colour_odds, gradient};
use super::picture::{Picture, opponent, place};
use super::voc::{Sample, snap};

/// Every picture is cut into this many rows and columns of cells.
pub const GRID: usize = 20;

const CUES: usize = 10;
const CELL_FEATURES: usize = 1 + CUES;

/// Each side has two features of its own for its place, and all share the rest.
const PLACE_FEATURES: usize = 4 * 2;
pub const FEATURES: usize = CELL_FEATURES + PLACE_FEATURES + CUES;

/// Maps of what may tell the object from its background, each averaged over the cells and centred.
fn cues(picture: &Picture) -> [Array2<f64>; CUES] {
    let (colours, slopes) = (picture.mapv(opponent), gradient(picture));
    let light = colours.mapv(|colour| colour[0]);
    let edges = slopes.mapv(|[down, right]| down.hypot(right));
    let near_centre = |reach: f64| {
        let distance = |pixel| place(picture, pixel).iter().map(|at| at.powi(4)).sum::<f64>();
        Array2::from_shape_fn(picture.dim(), |pixel| (-distance(pixel) / reach).exp())
    };
    let [across, along] = [0, 1].map(|axis| blur(&slopes.mapv(|slope| slope[axis].abs()), 3));
    let bands = (blur(&light, 2) - blur(&light, 8)).abs();
    let maps = [
        colour_odds(picture, &near_centre(0.1)),
        colour_odds(picture, &near_centre(0.8)),
        edges.mapv(|edge| 3.0 * edge.sqrt()),
        blur(&bands, 3) * 20.0,
        (&across - &along).abs() / (&across + &along + 0.01) * 4.0,
        colours.mapv(|[light, red, yellow]| 3.0 * red.hypot(yellow) / (light + 0.2)),
        colours.mapv(|[_, red, _]| 20.0 * red.min(0.0)),
        colours.mapv(|[_, _, yellow]| 10.0 * yellow.min(0.0)),
        light.mapv(|light| 3.0 * light),
        light.mapv(|light| 6.0 * (light - 0.5).abs()),
    ];
    maps.map(|map| {
        let (mut sums, mut counts) =
            (Array2::<f64>::zeros((GRID, GRID)), Array2::from_elem((GRID, GRID), 1e-9));
        let mean = map.sum() / map.len() as f64;
        for (pixel, value) in map.indexed_iter() {
            let cell = place(picture, pixel).map(|at| ((at + 1.0) / 2.0 * GRID as f64) as usize);
            sums[cell] += value - mean;
            counts[cell] += 1.0;
        }
        sums / counts
    })
}

pub fn example(sample: &Sample) -> Result<Example<SparseRows, Boxes>> {
    let (cues, mut rows, share) = (cues(&sample.picture), SparseRows::new(), 1.0 / GRID as f64);
    for cell in ndarray::indices((GRID, GRID)) {
        let values = cues.iter().map(|cue| 2.0 * cue[cell]).chain([1.0]);
        rows.push_row(values.map(|value| value * share * share).enumerate())?;
    }
    for side in 0..4 {
        // Each cue's mean along the rows or columns, from this side inwards.
        let profiles = cues.each_ref().map(|cue| {
            let mut profile = (cue.sum_axis(Axis(1 - side / 2)) * share).to_vec();
            if side % 2 == 1 {
                profile.reverse();
            }
            profile
        });
        for line in 0..GRID {
            let depth = if side % 2 == 1 { GRID - 1 - line } else { line };
            let step = |profile: &Vec<f64>| {
                let at = |offset: isize| profile[depth.saturating_add_signed(offset).min(GRID - 1)];
                (at(0) + at(1) - at(-1) - at(-2)) / 8.0
            };
            let (inset, column) = (depth as f64 * share, CELL_FEATURES + 2 * side);
            let steps = (CELL_FEATURES + PLACE_FEATURES..).zip(profiles.iter().map(step));
            rows.push_row(steps.chain([(column, 2.0 * inset), (column + 1, 4.0 * inset * inset)]))?;
        }
    }
    Ok(Example::new(
        rows,
        Boxes::new(GRID, GRID)?.with_sides(),
        snap(sample.sides(), (GRID, GRID))?,
    ))
}
