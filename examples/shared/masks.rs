//! Pictures with masks, and the features of their pixels and edges for a graph cut.

use std::path::Path;

use ndarray::Array2;
use rand::SeedableRng;
use structmin::oracle::GraphCut;
use structmin::problem::{Bounds, Example};
use structmin::{Result, SparseRows};

use super::cues::{blur, colour_odds, gradient};
use super::lines;
use super::picture::{self, Picture, opponent, place};

/// The side of the grid on which the mean mask is kept.
const PRIOR_SIDE: usize = 16;

/// The features of edges come first, and then those of pixels.
const EDGE_FEATURES: usize = 3;
pub const FEATURES: usize = EDGE_FEATURES + 12;

/// The loss counts wrong pixels in this unit, and the features are scaled alike.
const PIXEL: f64 = 1e-3;

pub struct Sample {
    pub name: String,
    pub picture: Picture,
    pub mask: Array2<bool>,
}

pub fn read(folder: &Path, list: &str) -> Result<Vec<Sample>> {
    let sample = |name: String| {
        let path = |kind: &str| folder.join(kind).join(format!("{name}.png"));
        let (picture, mask) = (picture::read(&path("images"))?, picture::read(&path("masks"))?);
        if picture.dim() != mask.dim() {
            return Err(picture::in_file(&path("masks"), "the mask and its image differ in size"));
        }
        Ok(Sample { name, picture, mask: mask.mapv(|colour| colour[0] > 0.0) })
    };
    lines::read(&folder.join(list), |fields| Ok(fields.join(" ")))?
        .into_iter()
        .map(sample)
        .collect()
}

pub fn generate(seed: u64) -> Vec<Sample> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let sample = |index| {
        let (picture, mask) = picture::generate(20, &mut random);
        Sample { name: format!("oval{index}"), picture, mask }
    };
    (0..24).map(sample).collect()
}

/// The share of training masks that cover each place.
pub struct MeanMask(Array2<f64>);

impl MeanMask {
    fn cell(picture: &Picture, pixel: (usize, usize)) -> [usize; 2] {
        place(picture, pixel).map(|at| ((at + 1.0) / 2.0 * PRIOR_SIDE as f64) as usize)
    }

    pub fn of(samples: &[Sample]) -> Self {
        let shape = (PRIOR_SIDE, PRIOR_SIDE);
        let (mut covered, mut all) = (Array2::from_elem(shape, 1.0), Array2::from_elem(shape, 2.0));
        for Sample { picture, mask, .. } in samples {
            for (pixel, &is_object) in mask.indexed_iter() {
                covered[Self::cell(picture, pixel)] += f64::from(is_object);
                all[Self::cell(picture, pixel)] += 1.0;
            }
        }
        Self(covered / all)
    }

    pub fn over(&self, picture: &Picture) -> Array2<f64> {
        blur(&Array2::from_shape_fn(picture.dim(), |pixel| self.0[Self::cell(picture, pixel)]), 1)
    }
}

pub fn example(
    sample: &Sample,
    mean_mask: &MeanMask,
    has_pairs: bool,
) -> Result<Example<SparseRows, GraphCut>> {
    let (picture, prior) = (&sample.picture, mean_mask.over(&sample.picture));
    let prior_odds = prior.mapv(|chance| (chance / (1.0 - chance)).ln().max(-5.0));
    // The colours where horses tend to be are a first model of this horse, which is then refined.
    let first_odds = colour_odds(picture, &prior);
    let chance =
        |odds: &Array2<f64>| (2.0 * odds + &prior_odds).mapv(|odds| 1.0 / (1.0 + (-odds).exp()));
    let refined_odds = colour_odds(picture, &chance(&colour_odds(picture, &chance(&first_odds))));
    let texture = blur(&gradient(picture).mapv(|[down, right]| down.hypot(right)), 1);

    let mut rows = SparseRows::new();
    for (pixel, &colour) in picture.indexed_iter() {
        let [light, red, yellow] = opponent(colour);
        let (first, refined) = (first_odds[pixel], refined_odds[pixel]);
        let features: [f64; FEATURES - EDGE_FEATURES] = [
            1.0,
            prior[pixel],
            prior_odds[pixel] / 2.0,
            first,
            first.abs(),
            refined / 2.0,
            refined * place(picture, pixel)[0] / 2.0,
            2.0 * light - 1.0,
            (4.0 * light - 2.0).abs(),
            5.0 * red,
            5.0 * yellow,
            5.0 * texture[pixel],
        ];
        rows.push_row((EDGE_FEATURES..).zip(features.map(|value| PIXEL * value)))?;
    }
    let (height, width) = picture.dim();
    let graph =
        if has_pairs { GraphCut::grid(height, width) } else { GraphCut::new(height * width, []) }?;
    let contrast = |(from, to): (usize, usize)| {
        let [a, b] = [from, to].map(|node| picture[[node / width, node % width]]);
        (0..3).map(|channel| (a[channel] - b[channel]).powi(2)).sum::<f64>()
    };
    let typical =
        1e-9 + graph.edges().map(contrast).sum::<f64>() / graph.edges().len().max(1) as f64;
    for edge in graph.edges() {
        let likeness = |scale: f64| PIXEL * (-contrast(edge) / (scale * typical)).exp();
        rows.push_row([(0, PIXEL), (1, likeness(2.0)), (2, likeness(0.25))])?;
    }
    Ok(Example::new(
        rows,
        graph.with_error_costs(PIXEL, PIXEL)?,
        sample.mask.iter().copied().collect(),
    ))
}

/// A cut is exact only while no edge has a negative weight.
pub fn bounds() -> Result<Bounds> {
    Bounds::new().with_limit(0..EDGE_FEATURES, 0.0, f64::INFINITY)
}
