//! Matches the landmarks of two views of a house, by learning how to compare them.
//!
//! `cargo run --release --example matching -- DIR` trains on the CMU house sequence. `DIR/frames`
//! holds each frame's points (`.xy`) and shape contexts (`.scf`), and `pairs_train.txt` and
//! `pairs_test.txt` have lines of `gap A B p0 p1 …`: row j of B is shown as its landmark pj. Without
//! `DIR` it generates views. The result is the share of wrong matches where the gap is at least 50.
//! The baseline compares shape contexts by plain distance.

mod shared;

use std::path::Path;

use structmin::loss::L2Smoothing;
use structmin::model::DenseLinear;
use structmin::oracle::Matching;
use structmin::problem::Bounds;
use structmin::{Error, Result};

use shared::command;
use shared::landmarks::{BINS, FEATURES, WIDE_GAP, generate, read};
use shared::training::Task;

const LAMBDAS: [f64; 3] = [1.0, 0.1, 0.01];
const PASSES: f64 = 60.0;

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (train, test) = match folder {
        Some(folder) => (read(folder, "pairs_train.txt")?, read(folder, "pairs_test.txt")?),
        None => (generate(1)?, generate(2)?),
    };
    let with_gaps = |gaps: std::ops::RangeInclusive<usize>| -> Vec<_> {
        test.iter().filter(|(gap, _)| gaps.contains(gap)).map(|(_, pair)| pair.clone()).collect()
    };
    let wide = with_gaps(WIDE_GAP..=usize::MAX);
    if wide.is_empty() {
        return Err(Error::user(format!("no test pair has a gap of {WIDE_GAP} or more")));
    }
    let task: Task<_, Matching> = Task {
        model: DenseLinear::new(FEATURES, 1)?,
        bounds: Bounds::new(),
        metric: |truth, guess| {
            (truth.iter().zip(guess).filter(|(a, b)| a == b).count() as f64, truth.len() as f64)
        },
    };
    println!("The scores are the share of right matches.");
    let table = task.certify(train.into_iter().map(|(_, pair)| pair).collect(), &wide, &LAMBDAS)?;
    table.casimir_by_projection()?;
    let (right, learned) = table.casimir("l2", L2Smoothing::default().with_top_k(5)?, PASSES)?;

    let plain: Vec<f64> = (0..FEATURES).map(|feature| f64::from(feature < BINS)).collect();
    for gap in std::collections::BTreeSet::from_iter(test.iter().map(|(gap, _)| *gap)) {
        let pairs = with_gaps(gap..=gap);
        let [learned, plain] =
            [1.0 - task.score(&pairs, &learned)?, 1.0 - task.score(&pairs, &plain)?];
        println!("Gap {gap:2}: {learned:.3} wrong, and {plain:.3} without learning.");
    }
    Ok((1.0 - right, 1.0 - task.score(&wide, &plain)?))
}

fn main() -> std::process::ExitCode {
    command::main("matching error", run)
}

#[test]
fn learning_halves_the_error_on_generated_views() {
    let (learned, plain) = run(None).unwrap();
    assert!(learned <= plain / 2.0, "{learned} against {plain}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn learning_halves_the_error_on_the_house() {
    let (learned, plain) = run(Some(&command::data_set("cmu-house"))).unwrap();
    assert!(learned <= plain / 2.0, "{learned} against {plain}");
}
