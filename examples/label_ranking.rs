//! Learns to put labels in order, where the orders are too noisy for any to have a majority.
//!
//! `cargo run --release --example label_ranking -- DIR [--lambda X]` reads `DIR/train.csv` and `DIR/test.csv`. Their
//! columns `A…` are features, and `Lj` is label j's position, from 1. Without `DIR` it generates orders. An order is a
//! matching of labels with positions, which has max but no marginals. The result is the share of wrong positions
//! under the projection loss, which is consistent, and the baseline is the hinge's, which is not.

mod shared;

use std::path::Path;

use ndarray::{Array1, Array2, Axis, concatenate};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use structmin::loss::{Hinge, ProjectionLoss};
use structmin::model::DenseLinear;
use structmin::oracle::{InferenceOracle, Matching, Projection};
use structmin::problem::{Example, Risk};
use structmin::{Certificate, DefaultSolver, Error, Result, Trained};

use shared::command;

const LAMBDAS: [f64; 4] = [1.0, 0.1, 0.01, 0.001];
const FOLDS: usize = 3;

/// The gaps while λ is chosen, and at the end.
const GAPS: [f64; 2] = [0.02, 1e-3];

type Order = Vec<Option<usize>>;
type Ranked = Example<Array2<f64>, Matching>;

/// The features of each row, and its labels' positions.
type Table = (Array2<f64>, Vec<Order>);

/// Gives the order with the fewest wrong positions, and a key by which to sort the labels for Kendall's τ.
type Decoder = fn(&Matching, &[f64]) -> Result<(Order, Vec<f64>)>;

fn best_output(oracle: &Matching, scores: &[f64]) -> Result<(Order, Vec<f64>)> {
    let order = oracle.max(scores, None)?.output;
    Ok((order.clone(), order.into_iter().flatten().map(|position| position as f64).collect()))
}

fn least_risk(oracle: &Matching, scores: &[f64]) -> Result<(Order, Vec<f64>)> {
    let projection = Projection::new(oracle, scores)?;
    let rows = projection.marginals().chunks(scores.len().isqrt());
    let mean_positions =
        rows.map(|row| (0..).zip(row).map(|(position, share)| f64::from(position) * share).sum());
    Ok((projection.least_risk()?.output, mean_positions.collect()))
}

fn read(path: &Path) -> Result<Table> {
    let fault = |line: usize, cause: &dyn std::fmt::Display| {
        Error::user(format!("{}:{line}: {cause}", path.display()))
    };
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::user(format!("{}: {cause}", path.display())))?;
    let mut lines = (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .filter(|line| !line.1.trim().is_empty());
    let names = Vec::from_iter(lines.next().ok_or_else(|| fault(1, &"it is empty"))?.1.split(','));
    let labels = names
        .iter()
        .rev()
        .take_while(|name| name.trim_matches([' ', '"']).starts_with(['L', 'l']))
        .count();
    if labels < 2 {
        return Err(fault(
            1,
            &"the last two or more columns between commas must be named L1, L2 and so on",
        ));
    }
    let (mut features, mut orders) = (Array2::zeros((0, names.len() - labels)), Vec::new());
    for (number, line) in lines {
        let parse = |cell: &str| {
            let refusal = |_| fault(number, &format!("`{cell}` is no number"));
            cell.trim_matches([' ', '"']).parse::<f64>().map_err(refusal)
        };
        let cells = line.split(',').map(parse).collect::<Result<Vec<_>>>()?;
        if cells.len() != names.len() || cells.iter().any(|cell| !cell.is_finite()) {
            return Err(fault(number, &format!("it needs {} finite numbers", names.len())));
        }
        let (values, positions) = cells.split_at(features.ncols());
        let order = Vec::from_iter(
            positions.iter().map(|&cell| (1..=labels).position(|position| position as f64 == cell)),
        );
        Matching::new(labels, labels)?
            .check_output(&order)
            .map_err(|_| fault(number, &"the positions are no order"))?;
        features.push_row(values.into()).map_err(Error::user)?;
        orders.push(order);
    }
    if orders.len() < FOLDS {
        Err(fault(1, &"it has too few rows"))
    } else {
        Ok((features, orders))
    }
}

/// Five labels, sorted by a linear score with much noise.
fn generate(seed: u64) -> Table {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    let features = Array2::from_shape_simple_fn((400, 3), || random.random_range(-1.0..1.0));
    let order = |row: ndarray::ArrayView1<f64>| {
        let keys = Array1::from_shape_fn(5, |label| {
            row[label % 3] * (label as f64 - 2.0) + random.random_range(-2.0..2.0)
        });
        keys.iter().map(|key| Some(keys.iter().filter(|other| *other < key).count())).collect()
    };
    let orders = features.rows().into_iter().map(order).collect();
    (features, orders)
}

/// The features are standardised as in `train`, and get a bias.
fn examples((features, orders): &Table, train: &Table) -> Result<Vec<Ranked>> {
    if (features.ncols(), orders[0].len()) != (train.0.ncols(), train.1[0].len()) {
        return Err(Error::user("the two files have other columns"));
    }
    let spreads =
        train.0.std_axis(Axis(0), 0.0).mapv(|spread| if spread > 0.0 { spread } else { 1.0 });
    let scaled = (features - train.0.mean_axis(Axis(0)).unwrap_or_default()) / spreads;
    let rows = concatenate![Axis(1), scaled, Array2::ones((orders.len(), 1))];
    let example = |(row, order): (ndarray::ArrayView1<f64>, &Order)| {
        Ok(Example::new(
            row.insert_axis(Axis(0)).to_owned(),
            Matching::new(order.len(), order.len())?,
            order.clone(),
        ))
    };
    rows.rows().into_iter().zip(orders).map(example).collect()
}

/// Each pair of a label and a position has weights of its own.
fn model(examples: &[Ranked]) -> Result<DenseLinear> {
    DenseLinear::new(examples[0].input().ncols(), examples[0].oracle().num_parts())
}

fn fit(
    train: &[Ranked],
    loss: impl DefaultSolver<Matching>,
    lambda: f64,
    gap: f64,
) -> Result<Trained<DenseLinear>> {
    let risk = Risk::new(model(train)?, train.to_vec(), loss, lambda)?;
    risk.train_with(|state| state.tolerance(gap))
}

/// The share of wrong positions, and Kendall's τ.
fn score(test: &[Ranked], trained: &Trained<DenseLinear>, decode: Decoder) -> Result<[f64; 2]> {
    let mut sums = [0.0; 2];
    for example in test {
        let (oracle, truth) = (example.oracle(), example.truth());
        let scores = trained.scores(example.input())?;
        let ((order, keys), len) = (decode(oracle, &scores)?, truth.len());
        let pairs = (0..len).flat_map(|a| (0..a).map(move |b| (a, b)));
        let agreeing = pairs.filter(|&(a, b)| (keys[a] < keys[b]) == (truth[a] < truth[b])).count();
        sums[0] += oracle.task_loss(truth, &order) / len as f64;
        sums[1] += 4.0 * agreeing as f64 / (len * (len - 1)) as f64 - 1.0;
    }
    Ok(sums.map(|sum| sum / test.len() as f64))
}

/// Chooses λ by cross-validation on `train` unless it is given, and scores `test`.
fn learn<L: DefaultSolver<Matching> + Copy>(
    name: &str,
    (loss, decode): (L, Decoder),
    [train, test]: &[Vec<Ranked>; 2],
    lambda: Option<f64>,
) -> Result<[f64; 2]> {
    let held_out_loss = |lambda: f64| {
        let of_fold = |fold| {
            let part = |is_held| {
                Vec::from_iter(
                    (0..)
                        .zip(train)
                        .filter(|(index, _)| (index % FOLDS == fold) == is_held)
                        .map(|(_, example)| example.clone()),
                )
            };
            Ok(score(&part(true), &fit(&part(false), loss, lambda, GAPS[0])?, decode)?[0])
        };
        let losses = (0..FOLDS).into_par_iter().map(of_fold).collect::<Result<Vec<f64>>>()?;
        Ok((losses.iter().sum::<f64>(), lambda))
    };
    let trials = LAMBDAS
        .into_iter()
        .filter(|_| lambda.is_none())
        .map(held_out_loss)
        .collect::<Result<Vec<_>>>()?;
    let lambda = lambda.unwrap_or_else(|| {
        trials.iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(LAMBDAS[0], |best| best.1)
    });
    let trained = fit(train, loss, lambda, GAPS[1])?;
    let Certificate { objective, lower_bound, passes, .. } = *trained.certificate();
    let (bound, [wrong, tau]) = (lower_bound.unwrap_or(0.0), score(test, &trained, decode)?);
    println!(
        "{name} at lambda {lambda}: the optimum lies in [{bound:.6}, {objective:.6}] after {passes:.0} passes."
    );
    println!("  Hamming loss {wrong:.3}, Kendall's tau {tau:.3}");
    Ok([wrong, tau])
}

fn splits(folder: Option<&Path>) -> Result<[Vec<Ranked>; 2]> {
    let (train, test) = match folder {
        Some(folder) => (read(&folder.join("train.csv"))?, read(&folder.join("test.csv"))?),
        None => (generate(1), generate(2)),
    };
    Ok([examples(&train, &train)?, examples(&test, &train)?])
}

/// The scores of the projection loss, and of the hinge.
fn run(folder: Option<&Path>) -> Result<[[f64; 2]; 2]> {
    let lambda = command::option("--lambda")?.map(|text| text.to_string_lossy().parse());
    let (lambda, splits) =
        (lambda.transpose().map_err(|_| Error::user("--lambda needs a number"))?, splits(folder)?);
    Ok([
        learn("The projection loss", (ProjectionLoss::default(), least_risk), &splits, lambda)?,
        learn("The hinge", (Hinge, best_output), &splits, lambda)?,
    ])
}

fn main() -> std::process::ExitCode {
    command::main_with_more("Hamming loss", |folder| {
        run(folder)
            .map(|[[wrong, tau], [baseline, _]]| (wrong, baseline, vec![("kendall_tau", tau)]))
    })
}

#[test]
fn the_projection_loss_beats_the_hinge_on_generated_orders() {
    let [projection, hinge] = run(None).unwrap();
    assert!(
        projection[0] < hinge[0] && projection[1] > hinge[1],
        "{projection:?} against {hinge:?}"
    );
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn it_orders_noisy_genes() {
    let [[wrong, tau], _] = run(Some(&command::data_set("label-ranking/diau"))).unwrap();
    assert!(wrong <= 0.74 && tau >= 0.19, "{wrong} {tau}");
}

/// The objectives are where L-BFGS ended in a separate program, with projections to 10⁻⁶.
#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn its_gaps_hold_the_known_optima() {
    for (name, optimum) in [
        ("diau", 2.750466),
        ("dtt", 1.429174),
        ("vowel", 3.415489),
        ("vehicle", 0.466640),
        ("glass", 0.639429),
    ] {
        let [train, _] = splits(Some(&command::data_set("label-ranking").join(name))).unwrap();
        let trained = fit(&train, ProjectionLoss::default(), 0.01, GAPS[1]).unwrap();
        let (bound, objective) =
            (trained.certificate().lower_bound.unwrap(), trained.certificate().objective);
        assert!(
            bound <= optimum + 1e-5 && optimum <= objective + 1e-5 && objective <= 1.0011 * bound,
            "{name}: {bound} {objective}"
        );
    }
}
