//! The measurements of `benches/speed` that are made inside one process. Each prints one line of
//! JSON, with a list of seconds for each of the things that it runs in turns.
//!
//! | Arguments | Times |
//! |---|---|
//! | `tag MODEL DATA CRFSUITE_MODEL` | tagging on one thread, beside crfs |
//! | `top-k MODEL DATA` | Viterbi and top-5 on the model's scores |
//! | `threads MODEL DATA` | a full pass and prediction on one and two threads, and the machine's limits |

#[path = "../examples/shared/mod.rs"]
mod shared;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use ndarray::Array2;
use rayon::prelude::*;
use serde_json::{Value, json};
use structmin::data::{Input, Sentence};
use structmin::loss::LogLoss;
use structmin::model::ScoreModel;
use structmin::oracle::{InferenceOracle, TopKOracle};
use structmin::problem::{FiniteSum, PassMemory, Risk};
use structmin::task::{Decoding, Predictor};

use shared::tagged;
use shared::tagged::Tagged;

type Fault = Box<dyn std::error::Error + Send + Sync>;
type Job<'a> = Box<dyn FnMut() -> Result<(), Fault> + Send + 'a>;

/// So many rows of weights fit in the first level of cache.
const CACHED_ROWS: usize = 64;

/// Numbers that fit in no cache, and the side of a matrix that does.
const STREAMED: usize = 1 << 26;
const MATRIX_SIDE: usize = 256;
const PRODUCTS: usize = 128;

/// Runs each job on each number of threads in turns, after a round that is not timed.
fn in_turns(rounds: usize, threads: &[usize], mut jobs: Vec<(&str, Job)>) -> Result<Value, Fault> {
    let pool = |&threads: &usize| rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pools: Vec<_> = threads.iter().map(pool).collect::<Result<_, _>>()?;
    let mut seconds = BTreeMap::<&str, BTreeMap<usize, Vec<f64>>>::new();
    for round in 0..=rounds {
        for (name, job) in &mut jobs {
            for pool in &pools {
                let started = Instant::now();
                pool.install(&mut *job)?;
                let times = seconds.entry(name).or_default().entry(pool.current_num_threads());
                times.or_default().extend((round > 0).then(|| started.elapsed().as_secs_f64()));
            }
        }
    }
    Ok(json!(seconds))
}

fn consume<T, E: Into<Fault>>(result: Result<T, E>) -> Result<(), Fault> {
    black_box(result).map(drop).map_err(Into::into)
}

/// Parses, extracts, tags and writes.
fn tag_text<'a>(model: &'a Predictor, data: &Path) -> Result<Job<'a>, Fault> {
    let (text, mut out) = (Arc::<[u8]>::from(std::fs::read(data)?), Vec::new());
    Ok(Box::new(move || {
        out.clear();
        let input = Input::from_reader("data", Cursor::new(Arc::clone(&text)))?;
        model.predict_all(input, &Decoding::new(), |sentence, prediction| {
            Ok(sentence.write_tagged(&prediction.labels, &mut out)?)
        })
    }))
}

fn tag(model: &Predictor, data: &Path, peer_model: &Path) -> Result<Value, Fault> {
    let (sentences, bytes) = (tagged::read(data)?, std::fs::read(peer_model)?);
    let attributes = |item: Vec<_>| item.into_iter().map(crfs::Attribute::from).collect();
    let sequence = |sentence| tagged::items(sentence).into_iter().map(attributes).collect();
    let sequences: Vec<Vec<Vec<crfs::Attribute>>> = sentences.iter().map(sequence).collect();
    let peer_model = crfs::Model::new(&bytes)?;
    let peer = peer_model.tagger()?;
    let ours = || sentences.iter().try_for_each(|one| consume(model.predict(one)));
    let theirs = || sequences.iter().try_for_each(|one| consume(peer.tag(one)));
    let jobs: Vec<(_, Job)> = vec![
        ("columns", Box::new(ours)),
        ("text", tag_text(model, data)?),
        ("crfs", Box::new(theirs)),
    ];
    in_turns(1, &[1], jobs)
}

/// The model's weights in the numbering of `data`.
fn weights_for(model: &Predictor, data: &Tagged) -> Result<Vec<f64>, Fault> {
    let mut weights = vec![0.0; data.model()?.num_weights()];
    for weight in model.weights() {
        let previous = || Some(data.attributes.len() + data.labels.get(weight.previous?)?);
        let row = weight.attribute.map_or_else(previous, |name| data.attributes.get(name).copied());
        if let Some((row, label)) = row.zip(data.labels.get(weight.label)) {
            weights[row * data.labels.len() + label] = weight.value;
        }
    }
    Ok(weights)
}

/// Loss-augmented calls on scores that were just computed, as in training.
fn top_k(model: &Predictor, data: &Path) -> Result<Value, Fault> {
    let data = Tagged::new(&tagged::read(data)?, |row| row)?;
    let (linear, weights) = (data.model()?, weights_for(model, &data)?);
    let pass = |count: usize| {
        let mut seconds = 0.0;
        for example in &data.examples {
            let (chain, truth) = (example.oracle(), Some(example.truth()));
            let mut scores = vec![0.0; chain.num_parts()];
            linear.scores(&weights, example.input(), &mut scores)?;
            let started = Instant::now();
            match count {
                1 => drop(black_box(chain.max(&scores, truth)?)),
                _ => drop(black_box(chain.top_k(&scores, truth, count)?)),
            }
            seconds += started.elapsed().as_secs_f64();
        }
        Ok::<_, Fault>(seconds)
    };
    let rounds = (0..21).map(|_| Ok((pass(1)?, pass(5)?)));
    let (viterbi, top): (Vec<_>, Vec<_>) = rounds.collect::<Result<_, Fault>>()?;
    Ok(json!({"viterbi": {"1": viterbi}, "top-5": {"1": top}}))
}

/// The value and the gradient of the log loss.
fn full_pass(data: Tagged, weights: &[f64]) -> Result<Job<'_>, Fault> {
    let risk = Risk::new(data.model()?, data.examples, LogLoss, 0.0)?;
    let (mut gradient, mut memory) =
        (vec![0.0; weights.len()], [(); 2].map(|()| PassMemory::default()));
    Ok(Box::new(move || {
        let memory = &mut memory[rayon::current_num_threads() - 1];
        black_box(risk.full_pass(weights, Some(&mut gradient), memory)?);
        Ok(())
    }))
}

fn threads(model: &Predictor, path: &Path) -> Result<Value, Fault> {
    let sentences = tagged::read(path)?;
    let (data, cached) =
        (Tagged::new(&sentences, |row| row)?, Tagged::new(&sentences, |row| row % CACHED_ROWS)?);
    let (weights, labels) = (weights_for(model, &data)?, data.labels.len());
    // Small, so that they stay in forward-backward's usual range when rows are shared.
    let small: Vec<f64> = weights.iter().map(|weight| weight / 10.0).collect();
    let tokens: usize = sentences.iter().map(Sentence::len).sum();
    let features: usize = sentences.iter().flat_map(tagged::items).map(|item| item.len()).sum();

    let (numbers, matrix) = (vec![1u64; STREAMED], Array2::<f64>::ones((MATRIX_SIDE, MATRIX_SIDE)));
    let stream = || {
        let sums = black_box(&numbers).par_chunks(1 << 16).map(|chunk| chunk.iter().sum::<u64>());
        black_box(sums.sum::<u64>());
        Ok(())
    };
    let multiply = || {
        (0..PRODUCTS).into_par_iter().for_each(|_| drop(black_box(matrix.dot(&matrix))));
        Ok(())
    };
    let jobs: Vec<(_, Job)> = vec![
        ("pass", full_pass(data, &weights)?),
        ("cached pass", full_pass(cached, &small)?),
        ("prediction", tag_text(model, path)?),
        ("stream", Box::new(stream)),
        ("multiply", Box::new(multiply)),
    ];
    let mut result = in_turns(11, &[1, 2], jobs)?;
    result["work"] = json!({
        // A row is added for the scores and again for the gradient; the lattice takes three products.
        "pass flops": 2 * features * labels + 6 * tokens * labels * labels,
        // The weights and the features twice; the gradient and each example's, written and read.
        "pass bytes": 8 * (4 * weights.len() + 2 * tokens * labels) + 2 * 4 * features,
        "stream bytes": 8 * STREAMED,
        "multiply flops": 2 * MATRIX_SIDE.pow(3) * PRODUCTS,
    });
    Ok(result)
}

fn main() -> Result<(), Fault> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let result = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["tag", model, data, peer] => tag(&Predictor::load(model)?, data.as_ref(), peer.as_ref()),
        ["top-k", model, data] => top_k(&Predictor::load(model)?, data.as_ref()),
        ["threads", model, data] => threads(&Predictor::load(model)?, data.as_ref()),
        // A plain `cargo bench` has nothing to do here.
        _ => return Ok(()),
    };
    println!("{}", result?);
    Ok(())
}
