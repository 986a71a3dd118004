//! Reads handwritten words with a convolutional network under a chain, trained by prox-linear from
//! random weights, and by tuned SGD beside it.
//!
//! `cargo run --release --example deep_ocr -- DIR [OUT]` trains on fold 1 of `DIR/letter.data.gz`, the
//! OCR letters of Kassel and Taskar, and tests on the other folds. Without `DIR` it generates noisy
//! glyphs. The plot and the network go to `OUT`, by default `target/deep_ocr`. The baseline is the
//! linear chain. The network, λ and the budget were chosen on a held-out fifth of the training words.

mod shared;

use std::path::Path;

use ndarray::{Array2, s};
use rayon::prelude::*;
use structmin::Result;
use structmin::loss::Hinge;
use structmin::model::{Activation, DenseLinear, Network, ScoreModel};
use structmin::oracle::Chain;
use structmin::problem::{Example, Risk};

use shared::contest::Contest;
use shared::letters::{FEATURES, LETTERS, PIXELS, Word};
use shared::{command, letters, output};

const LAMBDA_TIMES_N: f64 = 10.0;
const PASSES: f64 = 150.0;

fn network() -> Result<Network> {
    let features =
        Network::new(16, 8, 1)?.convolution(5, 16)?.max_pool(2)?.activation(Activation::Silu);
    features
        .dense(64)?
        .activation(Activation::Silu)
        .dense(LETTERS)?
        .with_shared_parts(LETTERS * LETTERS)
}

/// Without the bias, and with a mean near 0 and a variance near 1.
fn standardised(words: &[Word]) -> Vec<Word> {
    let pixels = |word: &Word| word.input().slice(s![.., ..PIXELS]).mapv(|ink| 2.0 * ink - 0.5);
    words
        .iter()
        .map(|word| Example::new(pixels(word), word.oracle().clone(), word.truth().clone()))
        .collect()
}

fn risk<M: ScoreModel<Input = Array2<f64>>>(
    model: M,
    train: Vec<Word>,
) -> Result<Risk<M, Chain, Hinge>> {
    let lambda = LAMBDA_TIMES_N / train.len() as f64;
    Risk::new(model, train, Hinge, lambda)
}

fn accuracy(
    model: &(impl ScoreModel<Input = Array2<f64>> + Sync),
    weights: &[f64],
    test: &[Word],
) -> Result<f64> {
    let right = |word: &Word| {
        Ok(word.predict(model, weights)?.iter().zip(word.truth()).filter(|(a, b)| a == b).count())
    };
    let letters: usize = test.iter().map(|word| word.truth().len()).sum();
    Ok(test.par_iter().map(right).sum::<Result<usize>>()? as f64 / letters as f64)
}

fn linear_accuracy(train: Vec<Word>, test: &[Word]) -> Result<f64> {
    let model = DenseLinear::new(FEATURES, LETTERS)?.with_shared_parts(LETTERS * LETTERS)?;
    let trained = risk(model, train)?.train_with(|state| state.tolerance(0.01))?;
    accuracy(trained.model(), trained.weights(), test)
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let [train, test] = folder.map_or_else(letters::generate, letters::read)?;
    // The generated glyphs are noise, in which a convolution would find nothing.
    let flat = || {
        Network::new(1, 1, PIXELS)?
            .dense(32)?
            .activation(Activation::Tanh)
            .dense(LETTERS)?
            .with_shared_parts(LETTERS * LETTERS)
    };
    let (network, output) =
        (if folder.is_some() { network() } else { flat() }?, output::folder("deep_ocr")?);
    println!(
        "{} training words, {} test words, {} weights",
        train.len(),
        test.len(),
        network.num_weights()
    );
    let words = standardised(&test);
    let test_accuracy = |weights: &[f64]| accuracy(&network, weights, &words);
    let contest = Contest {
        risk: risk(network.clone(), standardised(&train))?,
        passes: PASSES,
        metric: "accuracy",
        test: &test_accuracy,
    };
    let [weights, _] = contest.run(&output.join("curves.svg"))?;
    network.save(output.join("network"), &weights)?;
    Ok((test_accuracy(&weights)?, linear_accuracy(train, &test)?))
}

fn main() -> std::process::ExitCode {
    command::main("letter accuracy", run)
}

#[test]
fn a_network_reads_generated_words() {
    let (deep, linear) = run(None).unwrap();
    // A point is nine letters of the 900.
    assert!(deep >= 0.79 && linear >= 0.85, "{deep} against {linear}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn twenty_stochastic_passes_read_real_letters() {
    let [train, test] =
        letters::read(&command::data_set("ocr-letters")).unwrap().map(|words| standardised(&words));
    let solver = structmin::solver::StochasticProxLinear::new();
    let executor = argmin::core::Executor::new(risk(network().unwrap(), train).unwrap(), solver);
    let weights = executor
        .configure(|state| state.max_passes(20.0))
        .run()
        .unwrap()
        .state
        .into_best_param()
        .unwrap();
    let accuracy = accuracy(&network().unwrap(), &weights.to_vec(), &test).unwrap();
    assert!(accuracy >= 0.9, "{accuracy}");
}
