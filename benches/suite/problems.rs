//! Each oracle on its real data. No table is scaled.

use std::path::Path;

use ndarray::{Array2, ArrayView2, Axis};
use structmin::loss::Hinge;
use structmin::model::SparseLinear;
use structmin::oracle::{Candidates, FactorGraph, IndependentLabels, InferenceOracle};
use structmin::problem::{Example, Risk};
use structmin::{Error, Result, SparseRows};

use crate::awkward::{FIRST, SECOND, Trouble::*, chains};
use crate::race::{Linear, Race};
use crate::shared::arc_features::ArcFeatures;
use crate::shared::{
    box_features, landmarks, letters, libsvm, lines, masks, tagged, treebank, voc,
};

pub const HALVES: [&str; 2] = [TUNING, HELD_OUT];
const TUNING: &str = "tuning";
const HELD_OUT: &str = "held-out";

type Enter = fn(&Path, &mut Race) -> Result<()>;

pub const PROBLEMS: [(&str, &str, Enter); 20] = [
    ("wnut17", TUNING, |data, race| text(&data.join("wnut17/wnut17train.conll"), usize::MAX, race)),
    ("digits", TUNING, digits),
    ("emotions", TUNING, emotions),
    ("raccoons", TUNING, |data, race| boxes(&data.join("raccoon-voc"), race)),
    ("house", TUNING, house),
    ("trees", TUNING, trees),
    ("uncentred", TUNING, |_, race| race.both_losses(&chains(FIRST, Uncentred)?)),
    ("scaled", TUNING, |_, race| race.both_losses(&chains(FIRST, Scaled)?)),
    ("long", TUNING, |_, race| race.both_losses(&chains(FIRST, Long)?)),
    ("huge", TUNING, |_, race| race.both_losses(&chains(FIRST, Huge)?)),
    ("conll2000", HELD_OUT, |data, race| text(&data.join("conll2000/train.txt"), SENTENCES, race)),
    ("letters", HELD_OUT, letters),
    ("wine", HELD_OUT, wine),
    ("scene", HELD_OUT, scene),
    ("cats", HELD_OUT, |data, race| boxes(&data.join("cats-voc"), race)),
    ("horses", HELD_OUT, horses),
    ("uncentred-2", HELD_OUT, |_, race| race.both_losses(&chains(SECOND, Uncentred)?)),
    ("scaled-2", HELD_OUT, |_, race| race.both_losses(&chains(SECOND, Scaled)?)),
    ("long-2", HELD_OUT, |_, race| race.both_losses(&chains(SECOND, Long)?)),
    ("huge-2", HELD_OUT, |_, race| race.both_losses(&chains(SECOND, Huge)?)),
];

/// The two largest corpora are cut to their first sentences, so that a run takes minutes.
const SENTENCES: usize = 1000;

fn risk<O: InferenceOracle>(
    model: SparseLinear,
    examples: impl Iterator<Item = Result<Example<SparseRows, O>>>,
) -> Result<Linear<O>> {
    Risk::new(model, examples.collect::<Result<_>>()?, Hinge, 0.0)
}

fn sparse(dense: ArrayView2<f64>) -> Result<SparseRows> {
    let mut rows = SparseRows::new();
    for row in dense.rows() {
        rows.push_row(row.iter().copied().enumerate().filter(|entry| entry.1 != 0.0))?;
    }
    Ok(rows)
}

fn made_sparse<O>(example: &Example<Array2<f64>, O>) -> Result<Example<SparseRows, O>>
where
    O: InferenceOracle<Output: Clone> + Clone,
{
    Ok(Example::new(
        sparse(example.input().view())?,
        example.oracle().clone(),
        example.truth().clone(),
    ))
}

/// Each row gets a bias.
fn table<O: InferenceOracle + Clone>(
    mut values: Array2<f64>,
    truths: impl Iterator<Item = O::Output>,
    oracle: O,
    (width, shared): (usize, usize),
) -> Result<Linear<O>> {
    values.push_column(ndarray::Array1::ones(values.nrows()).view()).map_err(Error::user)?;
    let rows = values.axis_chunks_iter(Axis(0), 1).zip(truths);
    let model = SparseLinear::new(values.ncols(), width)?.with_shared_parts(shared)?;
    risk(model, rows.map(|(row, truth)| Ok(Example::new(sparse(row)?, oracle.clone(), truth))))
}

/// The values, and whether each row has each of the labels 0, 1 and so on.
fn labelled(path: &Path, labels: usize) -> Result<(Array2<f64>, Vec<Vec<bool>>)> {
    let rows = libsvm::read(path)?;
    let are_on =
        |row: &libsvm::Row| (0..labels).map(|k| row.labels.contains(&k.to_string())).collect();
    let [values, _] = libsvm::dense([&rows, &[]]);
    Ok((values, rows.iter().map(are_on).collect()))
}

fn text(path: &Path, sentences: usize, race: &mut Race) -> Result<()> {
    let all = tagged::read(path)?;
    let text = tagged::Tagged::new(&all[..sentences.min(all.len())], |row| row)?;
    race.both_losses(&Risk::new(text.model()?, text.examples, Hinge, 0.0)?)
}

fn letters(data: &Path, race: &mut Race) -> Result<()> {
    use letters::{FEATURES, LETTERS};
    let [words, _] = letters::read(&data.join("ocr-letters"))?;
    let model = SparseLinear::new(FEATURES, LETTERS)?.with_shared_parts(LETTERS * LETTERS)?;
    race.both_losses(&risk(model, words.iter().map(made_sparse))?)
}

fn digits(data: &Path, race: &mut Race) -> Result<()> {
    let (values, labels) = labelled(&data.join("digits/train.svm"), 10)?;
    let classes = labels.iter().map(|labels| labels.iter().take_while(|&&is_on| !is_on).count());
    race.both_losses(&table(values, classes, Candidates::new(10)?, (10, 0))?)
}

/// The grades 3 to 9, which cost their distance.
fn wine(data: &Path, race: &mut Race) -> Result<()> {
    let rows = lines::read(&data.join("wine-quality/white-train.csv"), |fields| {
        Ok(Vec::from_iter(fields[0].split(';').map_while(|cell| cell.parse::<f64>().ok())))
    })?;
    let all = Array2::from_shape_vec((rows.len() - 1, 12), rows.concat()).map_err(Error::user)?;
    let (values, grades) = all.view().split_at(Axis(1), 11);
    let costs = Array2::from_shape_fn((7, 7), |(a, b)| a.abs_diff(b) as f64);
    let classes = grades.iter().map(|grade| (grade - 3.0) as usize);
    race.both_losses(&table(
        values.to_owned(),
        classes,
        Candidates::new(7)?.with_costs(costs)?,
        (7, 0),
    )?)
}

fn emotions(data: &Path, race: &mut Race) -> Result<()> {
    let (values, labels) = labelled(&data.join("emotions/train.svm.gz"), 6)?;
    race.both_losses(&table(values, labels.into_iter(), IndependentLabels::new(6), (6, 0))?)
}

/// With a factor on each of the 15 pairs of labels.
fn scene(data: &Path, race: &mut Race) -> Result<()> {
    let (values, labels) = labelled(&data.join("scene/train.svm.gz"), 6)?;
    let mut pairs = (0..6).flat_map(|a| (0..a).map(move |b| [b, a]));
    let graph =
        pairs.try_fold(FactorGraph::builder(vec![2; 6])?, |graph, pair| graph.factor(pair))?;
    let truths = labels.into_iter().map(|labels| labels.into_iter().map(usize::from).collect());
    race.both_losses(&table(values, truths, graph.build()?, (2 * 6, 4 * 15))?)
}

fn boxes(folder: &Path, race: &mut Race) -> Result<()> {
    let model = SparseLinear::new(box_features::FEATURES, 1)?;
    race.hinge(&risk(model, voc::read(folder, "train")?.iter().map(box_features::example))?)
}

fn house(data: &Path, race: &mut Race) -> Result<()> {
    let pairs = landmarks::read(&data.join("cmu-house"), "pairs_train.txt")?;
    let model = SparseLinear::new(landmarks::FEATURES, 1)?;
    race.hinge(&risk(model, pairs.iter().map(|(_, pair)| made_sparse(pair)))?)
}

fn horses(data: &Path, race: &mut Race) -> Result<()> {
    let samples = masks::read(&data.join("weizmann-horses"), "train.txt")?;
    let mean_mask = masks::MeanMask::of(&samples);
    let examples = samples.iter().map(|sample| masks::example(sample, &mean_mask, true));
    race.hinge(
        &risk(SparseLinear::new(masks::FEATURES, 1)?, examples)?.with_bounds(masks::bounds()?)?,
    )
}

fn trees(data: &Path, race: &mut Race) -> Result<()> {
    let mut sentences = treebank::read(&data.join("ud-ewt"), "train")?;
    sentences.truncate(SENTENCES);
    let features = ArcFeatures::new(&sentences);
    let model = SparseLinear::new(features.len(), 1)?;
    race.both_losses(&Risk::new(model, features.examples(&sentences)?, Hinge, 0.0)?)
}
