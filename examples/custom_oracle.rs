//! A structure of your own: find the one stretch of a noisy signal in which an event happened.
//!
//! `InferenceOracle` alone gives the hinge loss. With `TopKOracle`, each search gives the solver several outputs.
//!
//! Run it with `cargo run --release --example custom_oracle`.

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;
use structmin::oracle::{Ranking, Searches, TopKOracle};
use structmin::prelude::*;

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

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k()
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
fn overlap(trained: &Trained<DenseLinear>) -> Result<f64> {
    let (test, spans) = (generate(500, 2), Spans { len: LEN });
    let overlaps = test.iter().map(|example| {
        Ok(1.0 - spans.task_loss(example.truth(), &trained.predict(example.input(), &spans)?))
    });
    Ok(overlaps.sum::<Result<f64>>()? / test.len() as f64)
}

fn train() -> Result<Trained<DenseLinear>> {
    Risk::new(DenseLinear::new(3, 2)?, generate(300, 1), Hinge, 0.01)?.train()
}

fn main() -> Result<()> {
    let trained = train()?;
    println!("{:?}", trained.certificate());
    println!("overlap with the event: {:.3}", overlap(&trained)?);
    Ok(())
}

#[test]
fn the_oracle_keeps_its_contract() -> Result<()> {
    let spans = (0..6).flat_map(|start| (start + 1..=6).map(move |end| start..end));
    Conformance::new(&Spans { len: 6 }).with_top_k().with_outputs(spans).check()
}

#[test]
fn training_finds_the_event() -> Result<()> {
    assert!(overlap(&train()?)? > 0.6);
    Ok(())
}
