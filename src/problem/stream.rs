//! A population risk, known only through samples.

use super::Example;
use crate::loss::Loss;
use crate::oracle::InferenceOracle;
use crate::oracle::scores::check_own_loss;
use crate::{Result, check};

/// The risk E loss(θ(x), y), as a source of fresh samples. [`Stream`] and [`ExampleStream`] build
/// one from an iterator.
pub trait SampleStream {
    /// x.
    type Input;
    /// y.
    type Truth;

    /// The next sample, or `None` at the end.
    fn next_sample(&mut self) -> Result<Option<(Self::Input, Self::Truth)>>;

    /// Returns the loss, and adds its gradient in `scores` to `gradient`, which arrives as zeros.
    fn loss(&self, truth: &Self::Truth, scores: &[f64], gradient: &mut [f64]) -> Result<f64>;
}

/// Pairs of an input and its truth, all in one output space and under one loss.
#[derive(Clone, Debug)]
pub struct Stream<I, O, L> {
    samples: I,
    oracle: O,
    loss: L,
}

impl<X, I: Iterator<Item = (X, O::Output)>, O: InferenceOracle, L: Loss<O>> Stream<I, O, L> {
    /// The iterator may be endless.
    pub fn new(samples: impl IntoIterator<IntoIter = I>, oracle: O, loss: L) -> Self {
        Self { samples: samples.into_iter(), oracle, loss }
    }
}

impl<X, I: Iterator<Item = (X, O::Output)>, O: InferenceOracle, L: Loss<O>> SampleStream
    for Stream<I, O, L>
{
    type Input = X;
    type Truth = O::Output;

    fn next_sample(&mut self) -> Result<Option<(X, O::Output)>> {
        Ok(self.samples.next())
    }

    fn loss(&self, truth: &O::Output, scores: &[f64], gradient: &mut [f64]) -> Result<f64> {
        check_sample(&self.oracle, &self.loss, truth, scores)?;
        Ok(self.loss.evaluate(&self.oracle, truth, scores, gradient)?.value)
    }
}

/// [`Example`]s under one loss. Each has its own oracle, so their inputs may differ in length.
/// A [`SequenceModel`](crate::model::SequenceModel) scores such inputs.
#[derive(Clone, Debug)]
pub struct ExampleStream<I, L> {
    examples: I,
    loss: L,
}

impl<X, O: InferenceOracle, I: Iterator<Item = Example<X, O>>, L: Loss<O>> ExampleStream<I, L> {
    /// The iterator may be endless.
    pub fn new(examples: impl IntoIterator<IntoIter = I>, loss: L) -> Self {
        Self { examples: examples.into_iter(), loss }
    }
}

impl<X, O: InferenceOracle, I: Iterator<Item = Example<X, O>>, L: Loss<O>> SampleStream
    for ExampleStream<I, L>
{
    type Input = X;
    type Truth = Example<(), O>;

    fn next_sample(&mut self) -> Result<Option<(X, Example<(), O>)>> {
        Ok(self.examples.next().map(Example::take_input))
    }

    fn loss(&self, example: &Example<(), O>, scores: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (oracle, truth) = (example.oracle(), example.truth());
        check_sample(oracle, &self.loss, truth, scores)?;
        let loss = self.loss.evaluate(oracle, truth, &example.total_scores(scores), gradient)?;
        gradient.iter_mut().for_each(|slope| *slope *= example.weight());
        Ok(example.weight() * loss.value)
    }
}

fn check_sample<O: InferenceOracle>(
    oracle: &O,
    loss: &impl Loss<O>,
    truth: &O::Output,
    scores: &[f64],
) -> Result<()> {
    check::length("parts from the model", oracle.num_parts(), scores.len())?;
    oracle.check_output(truth)?;
    if loss.has_margin() { check_own_loss(oracle.task_loss(truth, truth)) } else { Ok(()) }
}
