//! Learns to rank documents, with a hinge that bounds 1 − AP or 1 − NDCG of the whole list.
//!
//! `cargo run --release --example ranking -- DIR` trains on `DIR/train.txt` and tests on
//! `DIR/test.txt`, in LIBSVM form with a `qid`. Without `DIR` it generates queries. The result is the
//! mean average precision over the queries that have a relevant document, for the model that was
//! trained on it. The baseline is a hinge on each pair of a relevant and another document.

mod shared;

use std::path::Path;

use ndarray::{Array2, Axis};
use structmin::loss::Hinge;
use structmin::model::DenseLinear;
use structmin::oracle::{Candidates, InferenceOracle, Retrieval};
use structmin::problem::{Example, Risk};
use structmin::{Error, Result};

use shared::command;
use shared::queries::{self, Query};

const LAMBDAS: [f64; 5] = [1e-1, 3e-2, 1e-2, 3e-3, 1e-3];
const FOLDS: usize = 4;

type Examples<O> = Result<Vec<Example<Array2<f64>, O>>>;

fn whole_list(query: &Query, measure: fn(Vec<bool>) -> Retrieval) -> Examples<Retrieval> {
    let oracle = measure(query.is_relevant.clone());
    Ok(vec![Example::new(query.features.clone(), oracle.clone(), oracle.ideal())])
}

fn pairs(query: &Query) -> Examples<Candidates> {
    let documents =
        |kind| (0..query.is_relevant.len()).filter(move |&d| query.is_relevant[d] == kind);
    let pairs =
        documents(true).flat_map(|better| documents(false).map(move |worse| [better, worse]));
    pairs
        .map(|pair| Ok(Example::new(query.features.select(Axis(0), &pair), Candidates::new(2)?, 0)))
        .collect()
}

fn mean_average_precision(queries: &[&Query], weights: &[f64]) -> Result<f64> {
    let precision = |query: &&Query| {
        let oracle = Retrieval::average_precision(query.is_relevant.clone());
        let order =
            oracle.max(&query.features.dot(&ndarray::aview1(weights)).to_vec(), None)?.output;
        Ok(1.0 - oracle.task_loss(&oracle.ideal(), &order))
    };
    Ok(queries.iter().map(precision).sum::<Result<f64>>()? / queries.len() as f64)
}

/// Chooses λ by cross-validation, and returns the score on `test`.
fn learn<O>(
    name: &str,
    [train, test]: &[Vec<Query>; 2],
    examples: impl Fn(&Query) -> Examples<O>,
) -> Result<f64>
where
    O: InferenceOracle<Output: Send + Sync> + Send + Sync,
{
    let score = |train: &[&Query], test: &[&Query], lambda| {
        let model = DenseLinear::new(train.first().ok_or(Error::NoExamples)?.features.ncols(), 1)?;
        let examples = train.iter().map(|query| examples(query)).collect::<Result<Vec<_>>>()?;
        let risk = Risk::new(model, examples.into_iter().flatten().collect(), Hinge, lambda)?;
        mean_average_precision(test, risk.train()?.weights())
    };
    let mut best = (f64::NEG_INFINITY, LAMBDAS[0]);
    for lambda in LAMBDAS {
        let held_out = |fold| {
            let part =
                |is_held| (0..train.len()).filter(move |index| (index % FOLDS == fold) == is_held);
            let [rest, held] = [false, true]
                .map(|is_held| Vec::from_iter(part(is_held).map(|index| &train[index])));
            score(&rest, &held, lambda)
        };
        let mean = (0..FOLDS).map(held_out).sum::<Result<f64>>()? / FOLDS as f64;
        best = if mean > best.0 { (mean, lambda) } else { best };
    }
    let result = score(&Vec::from_iter(train), &Vec::from_iter(test), best.1)?;
    println!(
        "{name:9} lambda {:.0e}: MAP {:.4} in cross-validation, {result:.4} on the test queries",
        best.1, best.0
    );
    Ok(result)
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let splits = &match folder {
        Some(folder) => queries::read([&folder.join("train.txt"), &folder.join("test.txt")])?,
        None => [queries::generate(24, 1), queries::generate(100, 2)],
    };
    let precision =
        learn("1 - AP", splits, |query| whole_list(query, Retrieval::average_precision))?;
    learn("1 - NDCG", splits, |query| whole_list(query, Retrieval::ndcg))?;
    Ok((precision, learn("pairwise", splits, pairs)?))
}

fn main() -> std::process::ExitCode {
    command::main("MAP", run)
}

#[test]
fn generated_queries_are_ranked() {
    let (precision, pairwise) = run(None).unwrap();
    assert!(precision > 0.9 && precision > pairwise - 0.02, "{precision} against {pairwise}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn web_pages_are_ranked() {
    let (precision, _) = run(Some(&command::data_set("mq2008"))).unwrap();
    assert!(precision >= 0.66, "{precision}");
}
