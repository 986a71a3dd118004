//! Grades wine under the absolute error, with surrogates that are consistent for it and that are not.
//!
//! `cargo run --release --example cost_sensitive -- DIR` trains on `DIR/red-train.csv` and
//! `white-train.csv`, the wines of Cortez and others, and tests on the two `-test.csv`. Without `DIR`
//! it generates grades. The result is the quadratic surrogate's mean absolute error, averaged over
//! the files, and the baseline always gives the median grade of the training rows.

mod shared;

use std::io::Cursor;
use std::path::Path;

use rand::{Rng, SeedableRng};
use structmin::calibration::{Calibration, Exactness, NamedLoss, ScoreKind, Surrogate};
use structmin::data::{Input, Reader};
use structmin::task::{Corpus, LossKind, Predictor, TrainOptions};
use structmin::{Error, Result};

use shared::command;

/// Skewed grades from 0 to 4, which follow two noisy measurements.
fn generate(seed: u64) -> Result<Input> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let row = |_| {
        let [sugar, acid, noise]: [f64; 3] = random.random();
        format!("{sugar},{acid},{}\n", (2.0 * sugar + acid + 2.0 * noise * noise).floor())
    };
    Input::from_reader(
        "generated",
        Cursor::new(format!("sugar,acid,grade\n{}", String::from_iter((0..400).map(row)))),
    )
}

fn sorted_grades(input: Input) -> Result<Vec<f64>> {
    let mut grades = Vec::new();
    for row in Reader::labelled(input, None)? {
        for label in row?.labels() {
            grades.push(label.parse::<f64>().map_err(Error::user)?);
        }
    }
    grades.sort_by(f64::total_cmp);
    Ok(grades)
}

/// The errors of the quadratic surrogate and of the median. `open` gives the training split for `true`.
fn compare(name: &str, open: impl Fn(bool) -> Result<Input>) -> Result<(f64, f64)> {
    let plain = Corpus::read(Reader::labelled(open(true)?, None)?)?;
    let (costed, grades) = (plain.clone().with_ordinal_costs()?, plain.num_labels());
    println!(
        "{name}, {grades} grades:\n  {:10} {:>14}  excess error that endless data can leave",
        "loss", "absolute error"
    );
    let widest = (grades - 1) as f64;
    let mut error = f64::NAN;
    for (loss, corpus, surrogate) in [
        (LossKind::Log, &plain, Surrogate::Log),
        (LossKind::Hinge, &costed, Surrogate::Hinge),
        // The named loss is the error over the widest one, so μ is scaled alike.
        (LossKind::Entropy, &costed, Surrogate::Entropy(widest.recip())),
        (LossKind::Quadratic, &costed, Surrogate::Quadratic),
    ] {
        let level =
            Calibration::named(NamedLoss::ordinal(grades)?, ScoreKind::Free, surrogate)?.level()?;
        let result = Predictor::fit(corpus.clone(), &TrainOptions::new().with_loss(loss))?
            .test(open(false)?)?;
        error = result
            .mean_absolute_error
            .ok_or_else(|| Error::user(format!("{name}: a test grade is no number")))?;
        let at_least = if level.kind == Exactness::Exact { "" } else { "at least " };
        println!("  {loss:10} {error:14.4}  {at_least}{:.3}", widest * level.value);
    }
    let (train, test) = (sorted_grades(open(true)?)?, sorted_grades(open(false)?)?);
    let median = train[train.len() / 2];
    let baseline = test.iter().map(|grade| (grade - median).abs()).sum::<f64>() / test.len() as f64;
    println!("  {:10} {baseline:14.4}", "the median");
    Ok((error, baseline))
}

fn wine(folder: &Path, colour: &str) -> Result<(f64, f64)> {
    compare(colour, |is_train| {
        Input::open(
            folder.join(format!("{colour}-{}.csv", if is_train { "train" } else { "test" })),
        )
    })
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let Some(folder) = folder else {
        return compare("generated", |is_train| generate(is_train.into()));
    };
    let (red, white) = (wine(folder, "red")?, wine(folder, "white")?);
    Ok((red.0.midpoint(white.0), red.1.midpoint(white.1)))
}

fn main() -> std::process::ExitCode {
    command::main("mean absolute error", run)
}

#[test]
fn generated_grades_beat_their_median() {
    let (error, median) = run(None).unwrap();
    assert!(error < 0.85 * median, "{error} against {median}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn both_wines_beat_their_median() {
    for colour in ["red", "white"] {
        let (error, median) = wine(&command::data_set("wine-quality"), colour).unwrap();
        assert!(error < median, "{colour}: {error} against {median}");
    }
}
