//! Reads handwritten words: a dense linear model on each letter's pixels, under a chain.
//!
//! `cargo run --release --example ocr_chain -- DIR` trains on fold 1 of `DIR/letter.data.gz`, the
//! OCR letters of Kassel and Taskar, and tests on the other folds. Without `DIR` it generates
//! noisy glyphs. The baseline is the same model reading each letter on its own.

mod shared;

use std::path::Path;

use ndarray::Axis;
use structmin::Result;
use structmin::loss::SmoothedHinge;
use structmin::model::DenseLinear;
use structmin::problem::Risk;

use shared::command;
use shared::letters::{FEATURES, LETTERS, Word, generate, read, word};

/// The values of λ·n that are tried on a held-out fifth of the training words.
const PENALTIES: [f64; 4] = [1.0, 3.0, 10.0, 30.0];

fn single_letters(words: &[Word]) -> Result<Vec<Word>> {
    let letters = words.iter().flat_map(|word| word.input().axis_iter(Axis(0)).zip(word.truth()));
    letters.map(|(features, &letter)| word(features.to_vec(), vec![letter])).collect()
}

/// Trains on `train` with this λ·n, and returns the share of right letters in `test`.
fn accuracy(train: &[Word], test: &[Word], penalty: f64) -> Result<f64> {
    let model = DenseLinear::new(FEATURES, LETTERS)?.with_shared_parts(LETTERS * LETTERS)?;
    let lambda = penalty / train.len() as f64;
    let risk = Risk::new(model, train.to_vec(), SmoothedHinge::entropy(1.0)?, lambda)?;
    let trained = risk.train()?;
    let (mut right, mut total) = (0, 0);
    for word in test {
        let guess = trained.predict(word.input(), word.oracle())?;
        right += guess.iter().zip(word.truth()).filter(|(guess, truth)| guess == truth).count();
        total += guess.len();
    }
    Ok(right as f64 / total as f64)
}

fn tuned_accuracy(name: &str, train: &[Word], test: &[Word]) -> Result<f64> {
    // The file is sorted by word, so a fair sample takes every fifth.
    let fifth = |is_held_out| {
        let chosen = train.iter().enumerate().filter(|(index, _)| (index % 5 == 0) == is_held_out);
        chosen.map(|(_, word)| word.clone()).collect::<Vec<_>>()
    };
    let (kept, held_out, mut best) = (fifth(false), fifth(true), (0.0, PENALTIES[0]));
    for penalty in PENALTIES {
        let found = accuracy(&kept, &held_out, penalty)?;
        if found > best.0 {
            best = (found, penalty);
        }
    }
    let result = accuracy(train, test, best.1)?;
    println!("{name}: lambda = {}/n, held out {:.4}, test {result:.4}", best.1, best.0);
    Ok(result)
}

/// The test accuracy of the chain, and of the baseline.
fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let [train, test] = folder.map_or_else(generate, read)?;
    println!("{} training words, {} test words", train.len(), test.len());
    let alone =
        tuned_accuracy("single letters", &single_letters(&train)?, &single_letters(&test)?)?;
    Ok((tuned_accuracy("chain", &train, &test)?, alone))
}

fn main() -> std::process::ExitCode {
    command::main("letter accuracy", run)
}

#[test]
fn the_chain_beats_single_letters_on_generated_words() {
    let (chain, alone) = run(None).unwrap();
    assert!(chain > alone, "{chain} against {alone}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn the_chain_reads_real_letters() {
    let (chain, alone) = run(Some(&command::data_set("ocr-letters"))).unwrap();
    assert!(chain >= 0.788 && chain > alone, "{chain} against {alone}");
}
