//! Finds the object's box with a convolutional network under the box oracle, trained by prox-linear,
//! and by tuned SGD beside it. The network scores each cell from raw colours, or from the maps that
//! `image_features.py` saved to `FILE`; `localization` is the linear model.
//!
//! `cargo run --release --example deep_localization -- DIR [OUT] [--features FILE]` trains on a folder
//! in the layout of PASCAL VOC. Without `DIR` it generates ovals. The plot and the test pictures go to
//! `OUT`, by default `target/deep_localization`. The baseline is the mean box. The networks and λ were
//! chosen on held-out parts of the training split.

mod shared;

use std::path::Path;

use ndarray::{Array2, Array3, Axis};
use structmin::loss::Hinge;
use structmin::model::{Activation, Network};
use structmin::oracle::Boxes;
use structmin::problem::{Example, Risk};
use structmin::{Error, Result};

use shared::contest::Contest;
use shared::feature_maps::FeatureMaps;
use shared::voc::Sample;
use shared::{command, output, picture, voc};

/// The network sees twice as many rows and columns as there are cells.
const GRID: usize = 16;
const SIDE: usize = 2 * GRID;

/// These give brightness and the two opponent colours a variance near 1.
const GAINS: [f64; 3] = [4.0, 8.0, 8.0];

/// A score for each cell, and a weight of its own for each place of each side.
fn network() -> Result<Network> {
    let edges =
        Network::new(SIDE, SIDE, 3)?.convolution(3, 8)?.max_pool(2)?.activation(Activation::Silu);
    let cells = edges.convolution(3, 8)?.activation(Activation::Silu).convolution(3, 1)?;
    cells.with_output_scale(0.01)?.with_shared_parts(4 * GRID)
}

/// The same on pretrained features.
fn network_on(maps: &FeatureMaps) -> Result<Network> {
    let mixed = Network::new(maps.grid(), maps.grid(), maps.channels())?.convolution(1, 16)?;
    let cells = mixed.activation(Activation::Silu).convolution(3, 1)?;
    cells.with_output_scale(0.01)?.with_shared_parts(4 * maps.grid())
}

/// The picture, shrunk to a square, less its mean colour.
fn example(sample: &Sample) -> Result<Example<Array2<f64>, Boxes>> {
    let (mut sums, mut counts) =
        (Array3::<f64>::zeros((SIDE, SIDE, 3)), Array3::from_elem((SIDE, SIDE, 1), 1e-9));
    for (pixel, &colour) in sample.picture.indexed_iter() {
        let [row, column] = picture::place(&sample.picture, pixel)
            .map(|at| ((at + 1.0) / 2.0 * SIDE as f64) as usize);
        for (channel, value) in picture::opponent(colour).into_iter().enumerate() {
            sums[[row, column, channel]] += GAINS[channel] * value;
        }
        counts[[row, column, 0]] += 1.0;
    }
    let colours = (sums / counts).into_shape_with_order((SIDE * SIDE, 3)).map_err(Error::user)?;
    let centred = &colours - colours.sum_axis(Axis(0)) / (SIDE * SIDE) as f64;
    let input = centred.into_shape_with_order((1, SIDE * SIDE * 3)).map_err(Error::user)?;
    Ok(Example::new(
        input,
        Boxes::new(GRID, GRID)?.with_sides(),
        voc::snap(sample.sides(), (GRID, GRID))?,
    ))
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (train, test, passes, lambda_times_n) = match folder {
        Some(folder) => (voc::read(folder, "train")?, voc::read(folder, "test")?, 150.0, 1.0),
        None => (voc::generate(10, 1)?, voc::generate(10, 2)?, 60.0, 0.1),
    };
    let examples = |samples: &[Sample]| samples.iter().map(example).collect::<Result<Vec<_>>>();
    let (network, grid, [train_examples, examples]) = match FeatureMaps::of_command_line(folder)? {
        Some(maps) => (network_on(&maps)?, maps.grid(), maps.whole_examples([&train, &test])?),
        None => (network()?, GRID, [examples(&train)?, examples(&test)?]),
    };
    let output = output::folder("deep_localization")?;
    let risk =
        Risk::new(network.clone(), train_examples, Hinge, lambda_times_n / train.len() as f64)?;
    let guess = |weights: &[f64]| voc::guess(&network, weights, grid, &test, &examples);
    let iou = |weights: &[f64]| Ok(voc::score(&test, &guess(weights)?).iou);
    let [prox_linear, sgd] =
        Contest { risk, passes, metric: "IoU", test: &iou }.run(&output.join("curves.svg"))?;

    let guesses = guess(&prox_linear)?;
    test.iter().zip(&guesses).try_for_each(|(sample, (guess, _))| sample.draw(guess, &output))?;
    let [learned, sgd, mean] = [guesses, guess(&sgd)?, voc::mean_boxes(&train, &test)?]
        .map(|boxes| voc::score(&test, &boxes));
    println!("Prox-linear: {learned}\nSGD:         {sgd}\nMean box:    {mean}");
    Ok((learned.iou, mean.iou))
}

fn main() -> std::process::ExitCode {
    command::main("IoU", run)
}

#[test]
fn a_network_finds_generated_ovals() {
    let (learned, mean) = run(None).unwrap();
    assert!(learned > mean + 0.1, "{learned} against {mean}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn a_network_does_as_well_as_the_mean_box_on_raccoons() {
    let (learned, mean) = run(Some(&command::data_set("raccoon-voc"))).unwrap();
    assert!(learned > mean, "{learned} against {mean}");
}
