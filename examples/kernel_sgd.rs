//! Classifies with a Gaussian kernel: projected averaged SGD on the quadratic surrogate.
//!
//! `cargo run --release --example kernel_sgd -- DIR` trains on `DIR/train.svm` and tests on
//! `DIR/test.svm`, such as the digits of Alpaydin and Kaynak. Without `DIR` it generates rings. The
//! baseline is the same solver on explicit features, the values themselves.

mod shared;

use std::path::Path;

use argmin::core::Executor;
use ndarray::Axis;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use structmin::loss::Quadratic;
use structmin::model::{FeatureModel, KernelModel, RbfKernel, StreamModel};
use structmin::oracle::{Candidates, InferenceOracle};
use structmin::problem::Stream;
use structmin::solver::ProjectedSgd;
use structmin::{Error, Result};

use shared::libsvm::Row;
use shared::{command, libsvm};

/// γ, in units of the inverse mean squared distance.
const GAMMAS: [f64; 4] = [1.0, 2.0, 4.0, 8.0];
const DRAWS_PER_ROW: usize = 6;

type Sample = (Vec<f64>, usize);

/// Trains on draws from `train`, and returns the accuracy on `test`. No input is longer than `length`.
fn accuracy<M>(model: M, length: f64, train: &[Sample], test: &[Sample]) -> Result<f64>
where
    M: StreamModel<Input = Vec<f64>> + Sync,
{
    let (labels, mut random) = (model.num_parts(), Xoshiro256PlusPlus::seed_from_u64(1));
    let classes = Candidates::new(labels)?;
    let draws = std::iter::repeat_with(|| train[random.random_range(0..train.len())].clone());
    // The theory's step is for the worst case. This one fits the longest input in one go.
    let (step, radius) = (labels as f64 / length.powi(2), 1e3);
    let solver = ProjectedSgd::new(model, radius, step, (DRAWS_PER_ROW * train.len()) as u64)?;
    let state = Executor::new(Stream::new(draws, classes.clone(), Quadratic), solver).run()?.state;
    let model = state.param.ok_or(Error::NoExamples)?;
    let is_right = |(input, truth): &Sample| {
        Ok(usize::from(classes.max(&model.scores(input)?, None)?.output == *truth))
    };
    Ok(test.par_iter().map(is_right).sum::<Result<usize>>()? as f64 / test.len() as f64)
}

/// Three rings around one centre.
fn generate(seed: u64) -> Vec<Row> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let row = |index: u32| {
        let radius = f64::from(index % 3) + random.random_range(0.2..0.8);
        let (sine, cosine) = random.random_range(0.0..std::f64::consts::TAU).sin_cos();
        let values = [("x".into(), radius * cosine), ("y".into(), radius * sine)].into();
        Row { values, labels: vec![(index % 3).to_string()] }
    };
    (0..200).map(row).collect()
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let splits = match folder {
        Some(folder) => {
            [libsvm::read(&folder.join("train.svm"))?, libsvm::read(&folder.join("test.svm"))?]
        }
        None => [generate(1), generate(2)],
    };
    let mut labels: Vec<&Vec<String>> = splits[0].iter().map(|row| &row.labels).collect();
    labels.sort();
    labels.dedup();
    let values = libsvm::dense([&splits[0], &splits[1]]);
    // Centred, with a mean squared distance of 1, and with a constant for the linear model.
    let mean = values[0].sum_axis(Axis(0)) / values[0].nrows() as f64;
    let spread = (2.0 * values[0].var_axis(Axis(0), 0.0).sum()).sqrt().max(1e-12);
    let [train, test] = [0, 1].map(|split| -> Vec<Sample> {
        let inputs = values[split]
            .rows()
            .into_iter()
            .map(|row| ((&row - &mean) / spread).into_iter().chain([0.5]).collect());
        inputs
            .zip(
                splits[split]
                    .iter()
                    .map(|row| labels.binary_search(&&row.labels).unwrap_or(usize::MAX)),
            )
            .collect()
    });

    let kernel = |gamma| KernelModel::new(RbfKernel::new(gamma)?, labels.len());
    let (fitted, held_out) = train.split_at(train.len() * 2 / 3);
    let mut best = (f64::NEG_INFINITY, 1.0);
    for gamma in GAMMAS {
        let score = accuracy(kernel(gamma)?, 1.0, fitted, held_out)?;
        println!("gamma {gamma} gets {score:.4} of the held-out training rows right");
        if score > best.0 {
            best = (score, gamma);
        }
    }
    let longest = train
        .iter()
        .map(|(input, _)| input.iter().map(|x| x * x).sum::<f64>().sqrt())
        .fold(0.0, f64::max);
    let linear =
        accuracy(FeatureModel::new(train[0].0.len(), labels.len())?, longest, &train, &test)?;
    Ok((accuracy(kernel(best.1)?, 1.0, &train, &test)?, linear))
}

fn main() -> std::process::ExitCode {
    command::main("accuracy", run)
}

#[test]
fn a_kernel_tells_rings_apart() {
    let (kernel, linear) = run(None).unwrap();
    assert!(kernel >= 0.95 && linear < 0.6, "{kernel} against {linear}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn digits_are_read() {
    let (kernel, linear) = run(Some(&command::data_set("digits"))).unwrap();
    assert!(kernel >= 0.95 && kernel > linear, "{kernel} against {linear}");
}
