//! Finds the object's box in a picture, by branch and bound under the loss 1 − IoU.
//!
//! `cargo run --release --example localization -- DIR [OUT] [--features FILE]` trains on a folder in
//! the layout of PASCAL VOC, with the splits `train` and `test`. The features are cues of colour and
//! edges, or the maps of a pretrained network that `image_features.py` saved to `FILE`. Without `DIR`
//! it generates ovals. The test pictures go to `OUT`, by default `target/localization`, with the
//! truth in green and the guess in red. The baseline is the mean box of the training pictures.

mod shared;

use std::path::Path;

use rayon::prelude::*;
use structmin::Result;
use structmin::loss::L2Smoothing;
use structmin::model::{ScoreModel, SparseLinear};
use structmin::oracle::{Boxes, Rect};
use structmin::problem::{Bounds, Example};

use shared::box_features::{FEATURES, GRID, example};
use shared::feature_maps::FeatureMaps;
use shared::training::Task;
use shared::voc::{Sample, Scores};
use shared::{command, output, voc};

const LAMBDAS: [f64; 3] = [3e-2, 1e-2, 3e-3];
const LAMBDAS_ON_MAPS: [f64; 3] = [1e-1, 3e-2, 1e-2];
const PASSES: f64 = 40.0;

/// As in Pillutla et al. (2018).
const TOP_K: usize = 10;

/// Prints the table of the solvers, and returns the boxes that Casimir's model finds in `test`.
fn find<M>(
    model: M,
    grid: usize,
    lambdas: &[f64],
    [train_examples, examples]: [Vec<Example<M::Input, Boxes>>; 2],
    test: &[Sample],
) -> Result<Vec<(Rect, f64)>>
where
    M: ScoreModel<Input: Clone + Send + Sync> + Clone + Send + Sync,
{
    println!("The scores are IoU on the grid of {grid} × {grid} cells.");
    let task: Task<_, Boxes> =
        Task { model, bounds: Bounds::new(), metric: |truth, guess| (truth.iou(guess), 1.0) };
    let table = task.certify(train_examples, &examples, lambdas)?;
    let (_, weights) = table.casimir("l2", L2Smoothing::default().with_top_k(TOP_K)?, PASSES)?;
    voc::guess(&task.model, &weights, grid, test, &examples)
}

/// The scores of the learned boxes, and of the mean box.
fn compare(
    [train, test]: [&[Sample]; 2],
    maps: Option<FeatureMaps>,
    output: &Path,
) -> Result<[Scores; 2]> {
    println!(
        "On the training pictures, the mean box has {}.",
        voc::score(train, &voc::mean_boxes(train, train)?)
    );
    let guesses = if let Some(maps) = maps {
        find(
            maps.linear_model()?,
            maps.grid(),
            &LAMBDAS_ON_MAPS,
            maps.examples([train, test])?,
            test,
        )?
    } else {
        let examples = |samples: &[Sample]| samples.par_iter().map(example).collect::<Result<_>>();
        find(
            SparseLinear::new(FEATURES, 1)?,
            GRID,
            &LAMBDAS,
            [examples(train)?, examples(test)?],
            test,
        )?
    };
    test.iter().zip(&guesses).try_for_each(|(sample, (guess, _))| sample.draw(guess, output))?;
    let (learned, mean) =
        (voc::score(test, &guesses), voc::score(test, &voc::mean_boxes(train, test)?));
    println!("Learned:  {learned}\nMean box: {mean}\nThe pictures are in {}.", output.display());
    Ok([learned, mean])
}

fn run(folder: Option<&Path>) -> Result<[Scores; 2]> {
    let (train, test) = match folder {
        Some(folder) => (voc::read(folder, "train")?, voc::read(folder, "test")?),
        None => (voc::generate(16, 1)?, voc::generate(16, 2)?),
    };
    compare(
        [&train, &test],
        FeatureMaps::of_command_line(folder)?,
        &output::folder("localization")?,
    )
}

fn main() -> std::process::ExitCode {
    command::main_with_more("IoU", |folder| {
        run(folder).map(|[learned, mean]| (learned.iou, mean.iou, vec![("corloc", learned.corloc)]))
    })
}

#[test]
fn generated_ovals_are_found() {
    let [learned, mean] = run(None).unwrap();
    assert!(learned.iou > mean.iou + 0.1, "{learned} against {mean}");
}

#[test]
fn a_file_of_generated_feature_maps_shows_the_ovals() {
    let (folder, [train, test]) =
        (tempfile::tempdir().unwrap(), [1, 2].map(|seed| voc::generate(16, seed).unwrap()));
    let path = folder.path().join("maps");
    shared::feature_maps::save_generated(&path, [&train, &test]);
    let maps = FeatureMaps::read(&path, [16, 16]).unwrap();
    let [learned, mean] = compare([&train, &test], Some(maps), folder.path()).unwrap();
    assert!(
        learned.iou > 0.7 && learned.corloc > 0.9 && mean.iou < 0.6,
        "{learned} against {mean}"
    );

    let refusal = |sizes| FeatureMaps::read(&path, sizes).err().unwrap().to_string();
    assert!(refusal([16, 15]).contains("[32, 8, 8, 4], but must be 31 pictures"));
    let mut bytes = std::fs::read(&path).unwrap();
    bytes.truncate(bytes.len() - 4);
    std::fs::write(&path, &bytes).unwrap();
    assert!(refusal([16, 16]).contains("maps"));
    std::fs::write(&path, [&bytes[..], &f32::NAN.to_ne_bytes()].concat()).unwrap();
    assert!(refusal([16, 16]).contains("(31, 7, 7, 3) is NaN"));
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn raccoons_are_found() {
    let [learned, mean] = run(Some(&command::data_set("raccoon-voc"))).unwrap();
    assert!(learned.iou > mean.iou, "{learned} against {mean}");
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
