//! Gives each photograph its set of labels: independently, and with a factor on every pair of labels.
//!
//! `cargo run --release --example multilabel -- DIR` trains on `DIR/train.svm.gz` and tests on
//! `DIR/test.svm.gz`, in multilabel LIBSVM form, such as the scenes of Boutell, Luo, Shen and Brown.
//! Without `DIR` it generates rows with 30 labels. That is too many for an exact search over all pairs,
//! so the model is then trained on the linear relaxation. The result is the pairwise model's Hamming
//! loss, and the baseline gives no label at all.

mod shared;

use std::path::Path;

use ndarray::{Array2, Axis};
use rand::{Rng, SeedableRng};
use structmin::loss::{EntropySmoothing, Hinge, L2Smoothing};
use structmin::model::DenseLinear;
use structmin::oracle::{DualDecomposition, ExpOracle, FactorGraph, IndependentLabels, TopKOracle};
use structmin::problem::{Bounds, Example, Risk};
use structmin::{Error, Result};

use shared::libsvm::{Row, read};
use shared::training::{Metric, Task};
use shared::{command, libsvm};

const LAMBDAS: [f64; 3] = [3e-3, 1e-3, 3e-4];
const PASSES: f64 = 60.0;

/// At most this many training rows serve as landmarks for the features.
const LANDMARKS: usize = 400;

/// A junction tree with more entries is slower than the relaxation.
const EXACT_ENTRIES: usize = 1 << 16;

/// The relaxed problem is solved to this gap, at one λ, since its search is slow.
const RELAXED_LAMBDA: f64 = 0.02;
const RELAXED_GAP: f64 = 0.01;

/// Each row has 6 neighbouring labels of 30, and a noisy value for where they lie.
fn generate(seed: u64) -> Vec<Row> {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let row = |_| {
        let first = random.random_range(0..=24);
        let values = [("place".into(), f64::from(first) + random.random_range(-1.5..1.5))].into();
        Row { values, labels: (first..first + 6).map(|label| label.to_string()).collect() }
    };
    (0..40).map(row).collect()
}

/// For the training rows and the test rows: a bias, and a Gaussian of the distance to each landmark.
fn features(splits: [&[Row]; 2]) -> [Array2<f64>; 2] {
    let raw = libsvm::dense(splits);
    let spread = raw[0].std_axis(Axis(0), 0.0).mapv(|spread| spread.max(1e-12));
    let scaled = raw.map(|rows| rows / &spread / (spread.len().max(1) as f64).sqrt());
    let chosen: Vec<usize> =
        (0..scaled[0].nrows()).step_by(scaled[0].nrows().div_ceil(LANDMARKS)).collect();
    let landmarks = scaled[0].select(Axis(0), &chosen);
    let lengths = |rows: &Array2<f64>| rows.map_axis(Axis(1), |row| row.dot(&row));
    scaled.map(|rows| {
        let (products, of_rows, of_landmarks) =
            (rows.dot(&landmarks.t()), lengths(&rows), lengths(&landmarks));
        Array2::from_shape_fn((rows.nrows(), chosen.len() + 1), |(i, j)| {
            match of_landmarks.get(j) {
                Some(of_landmark) => (2.0 * products[[i, j]] - of_rows[i] - of_landmark).exp(),
                None => 1.0,
            }
        })
    })
}

fn agreement<T: PartialEq>(truth: &[T], guess: &[T]) -> (f64, f64) {
    (truth.iter().zip(guess).filter(|(a, b)| a == b).count() as f64, truth.len() as f64)
}

fn labelled_rows<T: From<bool>>(
    features: &Array2<f64>,
    truths: &[Vec<bool>],
) -> impl Iterator<Item = (Array2<f64>, Vec<T>)> {
    let rows = features.axis_chunks_iter(Axis(0), 1).map(|row| row.to_owned());
    rows.zip(truths.iter().map(|labels| labels.iter().map(|&is_on| T::from(is_on)).collect()))
}

/// Prints the table of one model, and returns its Hamming loss under ℓ₂² smoothing.
fn fit<O, T>(
    model: DenseLinear,
    oracle: O,
    metric: Metric<Vec<T>>,
    features: &[Array2<f64>; 2],
    truths: &[Vec<Vec<bool>>; 2],
) -> Result<f64>
where
    O: TopKOracle<Output = Vec<T>> + ExpOracle + Clone + Send + Sync,
    T: From<bool> + Clone + Send + Sync,
{
    let [train, test] = [0, 1].map(|split| {
        let rows = labelled_rows(&features[split], &truths[split]);
        Vec::from_iter(rows.map(|(row, labels)| Example::new(row, oracle.clone(), labels)))
    });
    let task = Task { model, bounds: Bounds::new(), metric };
    let table = task.certify(train, &test, &LAMBDAS)?;
    table.casimir("entropy", EntropySmoothing, PASSES)?;
    Ok(1.0 - table.casimir("l2", L2Smoothing::default(), PASSES)?.0)
}

/// Trains on the relaxation, whose gap can be proved, and predicts whole assignments.
fn fit_relaxed(
    model: DenseLinear,
    graph: DualDecomposition,
    features: &[Array2<f64>; 2],
    truths: &[Vec<Vec<bool>>; 2],
) -> Result<f64> {
    let [train, test] =
        [0, 1].map(|split| labelled_rows::<usize>(&features[split], &truths[split]));
    let relax = |(row, labels): (_, Vec<_>)| {
        Ok(Example::new(row, graph.relaxed(), graph.relaxed().point(&labels)?))
    };
    let risk = Risk::new(model, train.map(relax).collect::<Result<_>>()?, Hinge, RELAXED_LAMBDA)?;
    let trained = risk.train_with(|state| state.tolerance(RELAXED_GAP).max_passes(200.0))?;
    let certificate = trained.certificate();
    let (objective, gap) = (certificate.objective, certificate.gap().unwrap_or(f64::INFINITY));
    println!(
        "  The relaxed objective is {objective:.4} after {:.0} passes, with a proved gap of {:.2}%.",
        certificate.passes,
        100.0 * gap / objective
    );
    let mut right = 0.0;
    for (row, labels) in test {
        let (agreeing, all) = agreement(&labels, &trained.predict(&row, &graph)?);
        right += agreeing / all / truths[1].len() as f64;
    }
    Ok(1.0 - right)
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (train, test) = match folder {
        Some(folder) => (read(&folder.join("train.svm.gz"))?, read(&folder.join("test.svm.gz"))?),
        None => (generate(1), generate(2)),
    };
    let mut names: Vec<&String> = train.iter().chain(&test).flat_map(|row| &row.labels).collect();
    names.sort();
    names.dedup();
    let are_on = |row: &Row| names.iter().map(|name| row.labels.contains(name)).collect();
    let truths: [Vec<Vec<bool>>; 2] = [&train, &test].map(|rows| rows.iter().map(are_on).collect());
    let (features, labels) = (features([&train, &test]), names.len());
    let columns = features[0].ncols();

    println!("Independent labels (the scores are the share of right labels):");
    let model = DenseLinear::new(columns, labels)?;
    let independent =
        fit(model, IndependentLabels::new(labels), |a, b| agreement(a, b), &features, &truths)?;

    println!("A factor on every pair of labels:");
    let mut pairs = (0..labels).flat_map(|a| (0..a).map(move |b| [b, a]));
    let graph =
        pairs.try_fold(FactorGraph::builder(vec![2; labels])?, |graph, pair| graph.factor(pair))?;
    let model =
        DenseLinear::new(columns, 2 * labels)?.with_shared_parts(2 * labels * (labels - 1))?;
    let pairwise = match graph.clone().with_table_limit(EXACT_ENTRIES).build() {
        Err(Error::Limit { .. }) => fit_relaxed(model, graph.decompose()?, &features, &truths)?,
        exact => fit(model, exact?, |a, b| agreement(a, b), &features, &truths)?,
    };

    println!("Hamming loss: {independent:.4} independent, {pairwise:.4} pairwise.");
    let given = truths[1].iter().flatten().filter(|&&is_on| is_on).count();
    Ok((pairwise, given as f64 / (test.len() * labels) as f64))
}

fn main() -> std::process::ExitCode {
    command::main("Hamming loss", run)
}

#[test]
fn generated_labels_are_learned() {
    let (pairwise, none) = run(None).unwrap();
    assert!(pairwise < none / 2.0, "{pairwise} against {none}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn scenes_are_labelled() {
    let (pairwise, none) = run(Some(&command::data_set("scene"))).unwrap();
    assert!(pairwise <= 0.11 && (none - 0.181).abs() < 5e-4, "{pairwise} against {none}");
}
