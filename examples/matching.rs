//! Matches the landmarks of two views of a house, by learning how to compare them.
//!
//! `cargo run --release --example matching -- DIR` trains on the CMU house sequence. `DIR/frames`
//! holds each frame's points (`.xy`) and shape contexts (`.scf`), and `pairs_train.txt` and
//! `pairs_test.txt` have lines of `gap A B p0 p1 …`: row j of B is shown as its landmark pj. Without
//! `DIR` it generates views. The result is the share of wrong matches where the gap is at least 50.
//! The baseline compares shape contexts by plain distance.

mod shared;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use ndarray::{Array2, Axis, concatenate};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use structmin::loss::L2Smoothing;
use structmin::model::DenseLinear;
use structmin::oracle::Matching;
use structmin::problem::{Bounds, Example};
use structmin::{Error, Result};

use shared::training::Task;
use shared::{command, lines};

const BINS: usize = 60;

/// A landmark's shape context, and then its two standardised coordinates.
const FEATURES: usize = BINS + 2;

const WIDE_GAP: usize = 50;
const LAMBDAS: [f64; 3] = [1.0, 0.1, 0.01];
const PASSES: f64 = 60.0;

/// The gap between two views, and their matching problem.
type Pair = (usize, Example<Array2<f64>, Matching>);

/// Each pair of landmarks is scored by how much they differ in each feature.
fn pair(gap: usize, first: &Array2<f64>, second: &Array2<f64>, shown: &[usize]) -> Result<Pair> {
    let len = shown.len();
    let features = Array2::from_shape_fn((len * len, FEATURES), |(part, feature)| {
        -(second[[shown[part / len], feature]] - first[[part % len, feature]]).powi(2)
    });
    Ok((
        gap,
        Example::new(features, Matching::new(len, len)?, shown.iter().copied().map(Some).collect()),
    ))
}

fn read_matrix(path: &Path, columns: usize) -> Result<Array2<f64>> {
    let rows = lines::read(path, |fields| {
        let row: Option<Vec<f64>> =
            fields.iter().map(|x| x.parse().ok().filter(|x: &f64| x.is_finite())).collect();
        row.filter(|row| row.len() == columns).ok_or(format!("expected {columns} numbers"))
    })?;
    Array2::from_shape_vec((rows.len(), columns), rows.concat()).map_err(Error::user)
}

fn read_frame(folder: &Path, number: usize) -> Result<Array2<f64>> {
    let path = folder.join("frames").join(format!("house{number:03}"));
    let (contexts, points) = (
        read_matrix(&path.with_extension("scf"), BINS)?,
        read_matrix(&path.with_extension("xy"), 2)?,
    );
    let centred = &points - points.sum_axis(Axis(0)) / points.nrows() as f64;
    let scaled = 3.0 * centred / points.std_axis(Axis(0), 0.0).mapv(|spread| spread.max(1e-9));
    concatenate(Axis(1), &[contexts.view(), scaled.view()]).map_err(|_| {
        Error::user(format!("{}: its points and contexts differ in number", path.display()))
    })
}

fn read(folder: &Path, list: &str) -> Result<Vec<Pair>> {
    let mut frames = HashMap::new();
    lines::read(&folder.join(list), |fields| {
        let numbers: Result<Vec<usize>, _> = fields.iter().map(|field| field.parse()).collect();
        let Ok([gap, first, second, shown @ ..]) = numbers.as_deref() else {
            return Err("expected a gap, two frames and a permutation".into());
        };
        for &number in [first, second] {
            if let Entry::Vacant(slot) = frames.entry(number) {
                slot.insert(read_frame(folder, number).map_err(|error| error.to_string())?);
            }
            let len = frames[&number].nrows();
            if len != shown.len() || !(0..len).all(|landmark| shown.contains(&landmark)) {
                return Err(format!(
                    "expected a permutation of the {len} landmarks of frame {number}"
                ));
            }
        }
        pair(*gap, &frames[first], &frames[second], shown).map_err(|error| error.to_string())
    })
}

/// Random landmarks. Between the views, a tenth of their features change a little and the rest a lot.
fn generate(seed: u64) -> Result<Vec<Pair>> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let views = |_| {
        let first = Array2::from_shape_simple_fn((10, FEATURES), || random.random_range(0.0..1.0));
        let second = Array2::from_shape_fn(first.dim(), |(landmark, feature)| {
            first[[landmark, feature]]
                + random.random_range(-1.0..1.0) * if feature % 10 == 0 { 0.3 } else { 3.0 }
        });
        let mut shown = Vec::from_iter(0..10);
        shown.shuffle(&mut random);
        pair(WIDE_GAP, &first, &second, &shown)
    };
    (0..40).map(views).collect()
}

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
