//! A structure of your own: find the one stretch of a noisy signal in which an event happened.
//!
//! `InferenceOracle` alone gives the hinge loss. `TopKOracle` adds ℓ₂² smoothing, and so Casimir.
//!
//! Run it with `cargo run --release --example custom_oracle`.

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::argmin::core::{Executor, State};
use structmin::loss::{Hinge, L2Smoothing};
use structmin::model::DenseLinear;
use structmin::ndarray::Array2;
use structmin::oracle::{InferenceOracle, Ranking, Scored, TopKOracle};
use structmin::problem::{Example, Risk};
use structmin::solver::Casimir;
use structmin::{Parts, Result};

/// The non-empty spans of `len` positions. Each position has two parts: the span covers it, and
/// the span starts at it.
struct Spans {
    len: usize,
}

type Span = Range<usize>;

impl InferenceOracle for Spans {
    type Output = Span;

    fn num_parts(&self) -> usize {
        2 * self.len
    }

    fn parts(&self, span: &Span, parts: &mut Parts) {
        parts.extend(span.clone().map(|position| (2 * position, 1.0)));
        parts.push(2 * span.start + 1, 1.0);
    }

    /// One minus the overlap. It need not be a sum over parts.
    fn task_loss(&self, truth: &Span, span: &Span) -> f64 {
        let shared = (truth.start.max(span.start)..truth.end.min(span.end)).len();
        1.0 - shared as f64 / (truth.len() + span.len() - shared) as f64
    }

    fn max(&self, scores: &[f64], truth: Option<&Span>) -> Result<Scored<Span>> {
        Ranking::best(|best| self.rank(scores, truth, best))
    }
}

impl TopKOracle for Spans {
    fn rank(&self, scores: &[f64], truth: Option<&Span>, best: &mut Ranking<Span>) -> Result<()> {
        let mut spans = Vec::new();
        for start in 0..self.len {
            let mut score = scores[2 * start + 1];
            for end in start + 1..=self.len {
                score += scores[2 * (end - 1)];
                let loss = truth.map_or(0.0, |truth| self.task_loss(truth, &(start..end)));
                spans.push((start..end, score + loss));
            }
        }
        spans.sort_by(|a, b| b.1.total_cmp(&a.1));
        spans.into_iter().all(|(span, score)| best.offer(span, score));
        Ok(())
    }
}

const LEN: usize = 24;

/// Noise, with a step up during the event. A position's features are a bias, the signal there
/// and the signal just before.
fn generate(count: usize, seed: u64) -> Vec<Example<Array2<f64>, Spans>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let example = |_| {
        let start = random.random_range(0..LEN - 8);
        let event = start..start + random.random_range(3..=8);
        let level = |t| f64::from(event.contains(&t)) + random.random_range(-1.0..1.0);
        let signal: Vec<f64> = (0..LEN).map(level).collect();
        let features = |(t, column): (usize, usize)| {
            [1.0, signal[t], if t > 0 { signal[t - 1] } else { 0.0 }][column]
        };
        Example::new(Array2::from_shape_fn((LEN, 3), features), Spans { len: LEN }, event)
    };
    (0..count).map(example).collect()
}

/// The mean overlap with the true event on new signals.
fn overlap(model: &DenseLinear, weights: &[f64]) -> Result<f64> {
    let test = generate(500, 2);
    let overlaps = test.iter().map(|example| {
        Ok(1.0 - example.oracle().task_loss(example.truth(), &example.predict(model, weights)?))
    });
    Ok(overlaps.sum::<Result<f64>>()? / test.len() as f64)
}

fn train(model: &DenseLinear) -> Result<Vec<f64>> {
    let risk = Risk::new(model.clone(), generate(300, 1), Hinge, 0.01)?;
    let state = Executor::new(risk, Casimir::new(L2Smoothing::default())).run()?.state;
    println!("hinge objective {:.4} after {:.0} passes", state.get_best_cost(), state.passes());
    Ok(state.into_best_param().unwrap_or_default().to_vec())
}

fn main() -> Result<()> {
    let model = DenseLinear::new(3, 2)?;
    let weights = train(&model)?;
    println!("overlap with the event: {:.3}", overlap(&model, &weights)?);
    println!("without training:       {:.3}", overlap(&model, &[0.0; 6])?);
    Ok(())
}

#[test]
fn the_oracle_keeps_its_contract() -> Result<()> {
    let spans = (0..6).flat_map(|start| (start + 1..=6).map(move |end| start..end));
    structmin::oracle::Conformance::new(&Spans { len: 6 }).with_top_k().with_outputs(spans).check()
}

#[test]
fn training_finds_the_event() -> Result<()> {
    let model = DenseLinear::new(3, 2)?;
    assert!(overlap(&model, &train(&model)?)? > 0.6);
    Ok(())
}
