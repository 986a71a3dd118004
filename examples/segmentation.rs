//! Cuts the object out of a picture: a graph cut whose pair weights are bounded below by zero.
//!
//! `cargo run --release --example segmentation -- DIR [OUT]` trains on the Weizmann horses of
//! Borenstein and Ullman: `DIR/images` and `DIR/masks` hold PNG files, and `train.txt` and
//! `test.txt` their names. Without `DIR` it generates ovals. The test masks go to `OUT`, by default
//! `target/segmentation`. The baseline is the same model without pair terms.

mod shared;

use std::path::Path;

use ndarray::Array2;
use rand::SeedableRng;
use rayon::prelude::*;
use structmin::loss::L2Smoothing;
use structmin::model::SparseLinear;
use structmin::oracle::GraphCut;
use structmin::problem::{Bounds, Example};
use structmin::{Result, SparseRows};

use shared::cues::{blur, colour_odds, gradient};
use shared::picture::{Picture, opponent, place};
use shared::training::Task;
use shared::{command, lines, output, picture};

/// The side of the grid on which the mean mask is kept.
const PRIOR_SIDE: usize = 16;

/// The features of edges come first, and then those of pixels.
const EDGE_FEATURES: usize = 3;
const FEATURES: usize = EDGE_FEATURES + 12;

/// The loss counts wrong pixels in this unit, and the features are scaled alike.
const PIXEL: f64 = 1e-3;

const LAMBDAS: [f64; 2] = [1e-2, 1e-3];
const PASSES: f64 = 30.0;

struct Sample {
    name: String,
    picture: Picture,
    mask: Array2<bool>,
}

fn read(folder: &Path, list: &str) -> Result<Vec<Sample>> {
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

fn generate(seed: u64) -> Vec<Sample> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let sample = |index| {
        let (picture, mask) = picture::generate(20, &mut random);
        Sample { name: format!("oval{index}"), picture, mask }
    };
    (0..24).map(sample).collect()
}

/// The share of training masks that cover each place.
struct MeanMask(Array2<f64>);

impl MeanMask {
    fn cell(picture: &Picture, pixel: (usize, usize)) -> [usize; 2] {
        place(picture, pixel).map(|at| ((at + 1.0) / 2.0 * PRIOR_SIDE as f64) as usize)
    }

    fn of(samples: &[Sample]) -> Self {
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

    fn over(&self, picture: &Picture) -> Array2<f64> {
        blur(&Array2::from_shape_fn(picture.dim(), |pixel| self.0[Self::cell(picture, pixel)]), 1)
    }
}

fn example(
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

fn overlap(truth: &[bool], guess: &[bool]) -> f64 {
    let count = |join: fn(bool, bool) -> bool| {
        truth.iter().zip(guess).filter(|(a, b)| join(**a, **b)).count()
    };
    count(|a, b| a && b) as f64 / count(|a, b| a || b).max(1) as f64
}

/// The mean IoU on the test pictures with pair terms, and without.
fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (train, test) = match folder {
        Some(folder) => (read(folder, "train.txt")?, read(folder, "test.txt")?),
        None => (generate(1), generate(2)),
    };
    let (mean_mask, output) = (MeanMask::of(&train), output::folder("segmentation")?);
    let by_mean_mask = test.iter().map(|Sample { picture, mask, .. }| {
        let guess: Vec<bool> = mean_mask.over(picture).iter().map(|&chance| chance > 0.5).collect();
        overlap(&Vec::from_iter(mask.iter().copied()), &guess)
    });
    println!("The mean mask has IoU {:.4}.", by_mean_mask.sum::<f64>() / test.len() as f64);

    let task: Task<_, GraphCut> = Task {
        model: SparseLinear::new(FEATURES, 1)?,
        bounds: Bounds::new().with_limit(0..EDGE_FEATURES, 0.0, f64::INFINITY)?,
        metric: |truth, guess| (overlap(truth, guess), 1.0),
    };
    let fit = |has_pairs| -> Result<(f64, Vec<Vec<bool>>)> {
        println!("{} pair terms:", if has_pairs { "With" } else { "Without" });
        let examples = |samples: &[Sample]| {
            samples
                .par_iter()
                .map(|sample| example(sample, &mean_mask, has_pairs))
                .collect::<Result<Vec<_>>>()
        };
        let test = examples(&test)?;
        let table = task.certify(examples(&train)?, &test, &LAMBDAS)?;
        // Thousands of masks are nearly the best, so a call draws as many as it may.
        let (score, weights) =
            table.casimir("l2", L2Smoothing::default().with_top_k(5)?, PASSES)?;
        Ok((
            score,
            test.iter()
                .map(|example| example.predict(&task.model, &weights))
                .collect::<Result<_>>()?,
        ))
    };
    let ((alone, _), (score, masks)) = (fit(false)?, fit(true)?);
    for (Sample { name, picture, .. }, mask) in test.iter().zip(masks) {
        let white = |(row, column)| [f64::from(mask[row * picture.ncols() + column]); 3];
        let file = Path::new(name).file_name().unwrap_or_default().to_string_lossy() + ".png";
        picture::write_png(&output.join(&*file), &Picture::from_shape_fn(picture.dim(), white))?;
    }
    println!("The masks are in {}.", output.display());
    Ok((score, alone))
}

fn main() -> std::process::ExitCode {
    command::main("IoU", run)
}

#[test]
fn pair_terms_help_on_generated_ovals() {
    let (cut, alone) = run(None).unwrap();
    assert!(cut > alone, "{cut} against {alone}");
    let written = picture::read(Path::new("target/segmentation/oval0.png")).unwrap();
    let [written, truth] = [written.mapv(|colour| colour[0] > 0.5), generate(2).remove(0).mask];
    assert!(overlap(truth.as_slice().unwrap(), written.as_slice().unwrap()) > 0.7);
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn pair_terms_help_on_horses() {
    let (cut, alone) = run(Some(&command::data_set("weizmann-horses"))).unwrap();
    assert!(cut >= 0.6 && cut > alone, "{cut} against {alone}");
}
