//! Cuts the object out of a picture: a graph cut whose pair weights are bounded below by zero.
//!
//! `cargo run --release --example segmentation -- DIR [OUT]` trains on the Weizmann horses of
//! Borenstein and Ullman: `DIR/images` and `DIR/masks` hold PNG files, and `train.txt` and
//! `test.txt` their names. Without `DIR` it generates ovals. The test masks go to `OUT`, by default
//! `target/segmentation`. The baseline is the same model without pair terms.

mod shared;

use std::path::Path;

use rayon::prelude::*;
use structmin::Result;
use structmin::loss::L2Smoothing;
use structmin::model::SparseLinear;
use structmin::oracle::GraphCut;

use shared::masks::{self, FEATURES, MeanMask, Sample, example, generate, read};
use shared::picture::Picture;
use shared::training::Task;
use shared::{command, output, picture};

const LAMBDAS: [f64; 2] = [1e-2, 1e-3];
const PASSES: f64 = 30.0;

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
        bounds: masks::bounds()?,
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
        if has_pairs {
            table.casimir_by_projection()?;
        }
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
