//! Finds the object's box in a picture, by branch and bound under the loss 1 − IoU.
//!
//! `cargo run --release --example localization -- DIR [OUT]` trains on a folder in the layout of
//! PASCAL VOC, with the splits `train` and `test`. Without `DIR` it generates ovals. The test
//! pictures go to `OUT`, by default `target/localization`, with the truth in green and the guess in
//! red. The baseline is the mean box of the training pictures.

mod shared;

use std::path::Path;

use rayon::prelude::*;
use structmin::Result;
use structmin::loss::L2Smoothing;
use structmin::model::SparseLinear;
use structmin::oracle::Boxes;
use structmin::problem::Bounds;

use shared::box_features::{FEATURES, GRID, example};
use shared::training::Task;
use shared::{command, output, voc};

const LAMBDAS: [f64; 3] = [3e-2, 1e-2, 3e-3];
const PASSES: f64 = 40.0;

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (train, test) = match folder {
        Some(folder) => (voc::read(folder, "train")?, voc::read(folder, "test")?),
        None => (voc::generate(16, 1)?, voc::generate(16, 2)?),
    };
    let output = output::folder("localization")?;
    let [train_examples, examples] =
        [&train, &test].map(|samples| samples.par_iter().map(example).collect::<Result<Vec<_>>>());
    let task: Task<_, Boxes> = Task {
        model: SparseLinear::new(FEATURES, 1)?,
        bounds: Bounds::new(),
        metric: |truth, guess| (truth.iou(guess), 1.0),
    };
    println!(
        "On the training pictures, the mean box has {}.",
        voc::score(&train, &voc::mean_boxes(&train, &train)?)
    );
    println!("The scores are IoU on the grid of {GRID} × {GRID} cells.");
    let examples = examples?;
    let table = task.certify(train_examples?, &examples, &LAMBDAS)?;
    let (_, weights) = table.casimir("l2", L2Smoothing::default().with_top_k(10)?, PASSES)?;

    let guesses = voc::guess(&task.model, &weights, GRID, &test, &examples)?;
    test.iter().zip(&guesses).try_for_each(|(sample, (guess, _))| sample.draw(guess, &output))?;
    let (learned, mean) =
        (voc::score(&test, &guesses), voc::score(&test, &voc::mean_boxes(&train, &test)?));
    println!("Learned:  {learned}\nMean box: {mean}\nThe pictures are in {}.", output.display());
    Ok((learned.iou, mean.iou))
}

fn main() -> std::process::ExitCode {
    command::main("IoU", run)
}

#[test]
fn generated_ovals_are_found() {
    let (learned, mean) = run(None).unwrap();
    assert!(learned > mean + 0.1, "{learned} against {mean}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn raccoons_are_found() {
    let (learned, mean) = run(Some(&command::data_set("raccoon-voc"))).unwrap();
    assert!(learned > mean, "{learned} against {mean}");
}

#[test]
fn loose_annotations_are_read() {
    let corners = |[a, b, c, d]: [&str; 4]| {
        format!("<bndbox><ymax>{d}</ymax><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax></bndbox>")
    };
    let object = |content: String| {
        voc::parse(&format!("<annotation><object>{content}</object></annotation>"), (10, 20))
    };
    let with_part =
        object(format!("<part>{}</part>{}", corners(["1"; 4]), corners(["3.5", "0", "99", "7"])));
    assert_eq!(
        with_part.unwrap(),
        [vec![structmin::oracle::Rect::new(0..7, 3..20).unwrap()], vec![]]
    );
    assert_eq!(object(corners(["3"; 4]) + "<difficult>1</difficult>").unwrap()[1][0].area(), 1.0);
    assert!(object(corners(["1", "nan", "2", "2"])).unwrap_err().contains("ymin"));
    assert!(object(corners(["5", "1", "2", "2"])).unwrap_err().contains("ends before"));
}

#[test]
fn average_precision_follows_the_ranking() {
    let samples = voc::generate(4, 1).unwrap();
    let miss = structmin::oracle::Rect::new(0..1, 0..1).unwrap();
    let guesses =
        [(samples[0].objects[0], 4.0), (miss, 3.0), (samples[2].objects[0], 2.0), (miss, 1.0)];
    let scores = voc::score(&samples, &guesses);
    // Precision is 1 up to a recall of 1/4, and 2/3 up to 1/2.
    assert_eq!(scores.corloc, 0.5);
    assert!((scores.average_precision - (3.0 + 3.0 * 2.0 / 3.0) / 11.0).abs() < 1e-12);
}
