//! Finds each word's head, with a first-order model over single-rooted trees. The tags are given.
//!
//! `cargo run --release --example dependency_parsing -- DIR` trains on a treebank of Universal
//! Dependencies: the files in `DIR` whose names hold `train.conllu` and `test.conllu`. Without `DIR`
//! it generates sentences. The result is the unlabelled attachment score, punctuation included. The
//! baseline hangs every word from the next.

mod shared;

use std::path::Path;

use structmin::Result;
use structmin::loss::{EntropySmoothing, L2Smoothing};
use structmin::model::SparseLinear;
use structmin::oracle::DependencyTree;
use structmin::problem::Bounds;

use shared::arc_features::ArcFeatures;
use shared::training::Task;
use shared::{command, treebank};

/// λ·n. Cross-validation would take minutes.
const PENALTY: f64 = 100.0;
const PASSES: f64 = 15.0;

fn attachment(truth: &[usize], guess: &[usize]) -> (f64, f64) {
    (truth.iter().zip(guess).filter(|(a, b)| a == b).count() as f64, truth.len() as f64)
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (train, test) = match folder {
        Some(folder) => (treebank::read(folder, "train")?, treebank::read(folder, "test")?),
        None => (treebank::generate(1), treebank::generate(2)),
    };
    let features = ArcFeatures::new(&train);
    println!("{} training sentences, {} features", train.len(), features.len());
    let task: Task<_, DependencyTree> = Task {
        model: SparseLinear::new(features.len(), 1)?,
        bounds: Bounds::new(),
        metric: |truth, guess| attachment(truth, guess),
    };
    let test_examples = features.examples(&test)?;
    let table =
        task.certify(features.examples(&train)?, &test_examples, &[PENALTY / train.len() as f64])?;
    table.casimir("entropy", EntropySmoothing, PASSES)?;
    let (score, _) = table.casimir("l2", L2Smoothing::default().with_top_k(5)?, PASSES)?;

    let truth: Vec<usize> = test.iter().flat_map(|sentence| sentence.heads.clone()).collect();
    let next_words: Vec<usize> =
        test.iter().flat_map(|sentence| (2..=sentence.heads.len()).chain([0])).collect();
    let (right, words) = attachment(&truth, &next_words);
    Ok((score, right / words))
}

fn main() -> std::process::ExitCode {
    command::main("attachment score", run)
}

#[test]
fn a_generated_grammar_is_learned() {
    let (score, next_word) = run(None).unwrap();
    assert!(score > 0.95 && next_word < 0.6, "{score} against {next_word}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn english_is_parsed() {
    let (score, _) = run(Some(&command::data_set("ud-ewt"))).unwrap();
    assert!(score >= 0.82, "{score}");
}
