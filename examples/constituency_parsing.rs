//! Finds the phrases of a sentence by CKY. The model scores each span and label on its own, with no
//! grammar. The part-of-speech tags are given.
//!
//! `cargo run --release --example constituency_parsing -- DIR` trains on `DIR/train.txt` and tests on
//! `DIR/test.txt`, which have a bracketed tree on each line. Without `DIR` it generates them. The result
//! is labelled bracket F1, without the root and the tags. The baseline branches to the right, with
//! the commonest label throughout.

mod shared;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use structmin::Result;
use structmin::model::SparseLinear;
use structmin::oracle::{DynamicProgram, Span, SpanTree};
use structmin::problem::Example;

use shared::brackets::{self, Bracket, Tree};
use shared::numbering::Numbering;
use shared::training::fit_and_predict;
use shared::{command, overlap};

/// A span's label is its whole chain of nodes. Only the most frequent chains are learned.
const LABELS: usize = 24;

/// λ·n.
const PENALTY: f64 = 30.0;

fn frequent_labels(train: &[Tree]) -> Vec<&Vec<String>> {
    let mut counts = BTreeMap::new();
    train
        .iter()
        .flat_map(|tree| &tree.brackets)
        .for_each(|bracket| *counts.entry(&bracket.1).or_insert(0) += 1);
    let mut labels = Vec::from_iter(counts.keys().copied());
    labels.sort_by_key(|label| std::cmp::Reverse(counts[label]));
    labels.truncate(LABELS);
    labels
}

/// One for each node.
fn nodes(brackets: &[Bracket]) -> Vec<(Range<usize>, String)> {
    brackets
        .iter()
        .flat_map(|(span, chain)| chain.iter().map(|label| (span.clone(), label.clone())))
        .collect()
}

fn run(folder: Option<&Path>) -> Result<(f64, f64)> {
    let (train, test) = match folder {
        Some(folder) => {
            (brackets::read(&folder.join("train.txt"))?, brackets::read(&folder.join("test.txt"))?)
        }
        None => (brackets::generate(60, 1), brackets::generate(30, 2)),
    };
    let labels = frequent_labels(&train);
    let keys = train
        .iter()
        .flat_map(|tree| tree.brackets.iter().flat_map(|bracket| tree.keys(bracket.0.clone())));
    let features = Numbering::new(keys, 2);
    println!("{} training sentences, {} features", train.len(), features.len());

    let example = |tree: &Tree| {
        let oracle = DynamicProgram::new(SpanTree::new(tree.len(), labels.len())?)?;
        // A rare chain is learned as the longest frequent one that it begins with.
        let piece = |(span, chain): &Bracket| {
            let place = |len| labels.iter().position(|label| label[..] == chain[..len]);
            Some(Span::new(span.clone(), (1..=chain.len()).rev().find_map(place)?))
        };
        let truth = oracle.output(tree.brackets.iter().filter_map(piece))?;
        Ok(Example::new(features.rows(tree.spans().map(|span| tree.keys(span)))?, oracle, truth))
    };
    let [examples, tests] =
        [&train, &test].map(|trees| trees.par_iter().map(example).collect::<Result<_>>());
    let model = SparseLinear::new(features.len(), labels.len())?;
    let parsed = fit_and_predict("trees", model, examples?, tests?, PENALTY)?;

    let f1 = |guess: &dyn Fn(usize) -> Vec<Bracket>| {
        overlap::f1(
            (0..test.len()).map(|index| (nodes(&test[index].brackets), nodes(&guess(index)))),
        )
    };
    let bracket = |span: &Span| (span.start..span.end, labels[span.label].clone());
    let rightwards =
        |len: usize| (1..len).map(|start| bracket(&Span::new(start - 1..len, 0))).collect();
    Ok((
        f1(&|index| parsed[index].pieces().iter().map(bracket).collect()),
        f1(&|index| rightwards(test[index].len())),
    ))
}

fn main() -> std::process::ExitCode {
    command::main("bracket F1", run)
}

#[test]
fn a_generated_grammar_is_learned() {
    let (f1, rightwards) = run(None).unwrap();
    assert!(f1 > 0.95 && rightwards < 0.5, "{f1} against {rightwards}");
}

#[test]
#[ignore = "needs the data sets: set STRUCTMIN_DATA"]
fn english_articles_are_parsed() {
    let (f1, _) = run(Some(&command::data_set("craft-const"))).unwrap();
    assert!(f1 >= 0.72, "{f1}");
}
