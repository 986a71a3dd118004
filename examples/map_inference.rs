//! Exact inference in graphical models with loops, by junction tree. Nothing is trained.
//!
//! `cargo run --release --example map_inference -- DIR` solves each `NAME.uai` in `DIR`, and compares
//! with the known optimum in `NAME.map`. Without `DIR` it solves a generated ring, and compares
//! with brute force. The result and the baseline are summed energies, −Σ ln potential.

mod shared;

use std::path::Path;

use rand::{Rng, SeedableRng};
use structmin::oracle::{ExpOracle, FactorGraph, InferenceOracle, TopKOracle};
use structmin::{Error, Parts, Result};

use shared::{command, lines};

struct Model {
    name: String,
    graph: FactorGraph,
    scores: Vec<f64>,
    optimum: Vec<usize>,
}

impl Model {
    fn energy(&self, assignment: &Vec<usize>) -> Result<f64> {
        let mut parts = Parts::new();
        self.graph.check_output(assignment)?;
        self.graph.parts(assignment, &mut parts);
        Ok(-parts.dot(&self.scores)?)
    }
}

/// The numbers of a file, without the word that names the kind of model.
fn numbers(path: &Path) -> Result<Vec<f64>> {
    let number = |field: &&str| {
        let number = field.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
        number.ok_or(format!("`{field}` is not a count or a potential"))
    };
    let is_data = |field: &&&str| !["MARKOV", "BAYES"].contains(field);
    Ok(lines::read(path, |fields| {
        fields.iter().filter(is_data).map(number).collect::<Result<Vec<_>, _>>()
    })?
    .concat())
}

/// UAI's format lists the cardinalities, the scopes and then the tables, each list after its length.
fn parse(mut numbers: &[f64], optimum: &[f64], name: String) -> Result<Model> {
    fn whole(numbers: &[f64]) -> Result<Vec<usize>> {
        let is_whole = numbers.iter().all(|number| number.fract() == 0.0 && *number < 1e9);
        is_whole
            .then(|| numbers.iter().map(|&n| n as usize).collect())
            .ok_or(Error::user("a count is not a whole number below 10^9"))
    }
    fn take<'a>(numbers: &mut &'a [f64], len: usize) -> Result<&'a [f64]> {
        numbers.split_off(..len).ok_or(Error::user("the file ends too early"))
    }
    fn list<'a>(numbers: &mut &'a [f64]) -> Result<&'a [f64]> {
        let len = whole(take(numbers, 1)?)?[0];
        take(numbers, len)
    }
    let cardinalities = whole(list(&mut numbers)?)?;
    let (mut builder, factors) =
        (FactorGraph::builder(cardinalities.clone())?, whole(take(&mut numbers, 1)?)?[0]);
    for _ in 0..factors {
        builder = builder.factor(whole(list(&mut numbers)?)?)?;
    }
    let (graph, mut scores) = (builder.build()?, vec![0.0; cardinalities.iter().sum()]);
    for factor in 0..factors {
        scores.extend(list(&mut numbers)?.iter().map(|potential| potential.ln()));
        if graph.factor_parts(factor).is_none_or(|parts| parts.end != scores.len()) {
            return Err(Error::user(format!(
                "the table of factor {factor} does not fit its scope"
            )));
        }
    }
    if !numbers.is_empty() {
        return Err(Error::user("the file goes on after its last table"));
    }
    Ok(Model { name, graph, scores, optimum: whole(optimum)? })
}

fn read(folder: &Path) -> Result<Vec<Model>> {
    let in_file = |path: &Path, cause: &dyn std::fmt::Display| {
        Error::user(format!("{}: {cause}", path.display()))
    };
    let entries = folder.read_dir().map_err(|cause| in_file(folder, &cause))?;
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "uai"));
    paths.sort();
    if paths.is_empty() {
        return Err(in_file(folder, &"there is no .uai file"));
    }
    let model = |path: &std::path::PathBuf| {
        let (model, optimum) = (numbers(path)?, numbers(&path.with_extension("map"))?);
        parse(&model, &optimum, path.display().to_string()).map_err(|cause| in_file(path, &cause))
    };
    paths.iter().map(model).collect()
}

/// Fourteen binary variables in a ring, with a chord from each to the fifth after it.
fn generate() -> Result<Vec<Model>> {
    const LEN: usize = 14;
    let mut edges = (0..LEN).flat_map(|at| [[at, (at + 1) % LEN], [at, (at + 5) % LEN]]);
    let graph = edges
        .try_fold(FactorGraph::builder([2; LEN])?, |graph, edge| graph.factor(edge))?
        .build()?;
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let scores = (0..graph.num_parts()).map(|_| random.random_range(-1.0..1.0)).collect();
    let mut model = Model { name: "generated ring".into(), graph, scores, optimum: vec![0; LEN] };
    for code in 0..1 << LEN {
        let assignment = (0..LEN).map(|variable| code >> variable & 1).collect();
        if model.energy(&assignment)? < model.energy(&model.optimum)? {
            model.optimum = assignment;
        }
    }
    Ok(vec![model])
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (mut found, mut known) = (0.0, 0.0);
    for model in folder.map_or_else(generate, read)? {
        let Model { name, graph, scores, optimum } = &model;
        let best = graph.top_k(scores, None, 5)?;
        let sum = graph.marginals(scores, None, 1.0, &mut vec![0.0; scores.len()])?.log_partition;
        println!(
            "{name}: {} variables, {} table entries, ln Z = {sum:.6}",
            optimum.len(),
            graph.table_size()
        );
        let energies: Vec<f64> = best.iter().map(|output| -output.score).collect();
        println!("  lowest energies {energies:.6?}, known optimum {:.6}", model.energy(optimum)?);
        (found, known) = (found + model.energy(&best[0].output)?, known + model.energy(optimum)?);
    }
    Ok((found, known))
}

fn main() -> std::process::ExitCode {
    command::main("energy", run)
}

#[test]
fn the_ring_is_solved() {
    let (found, known) = run(None).unwrap();
    assert!((found - known).abs() < 1e-9, "{found} against {known}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn the_published_energies_are_met() {
    let models = read(&command::data_set("uai-mrf")).unwrap();
    let energy =
        |model: &Model| format!("{:.6}", -model.graph.max(&model.scores, None).unwrap().score);
    assert_eq!(Vec::from_iter(models.iter().map(energy)), ["-361.999997", "7.958763"]);
}
