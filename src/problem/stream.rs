//! A population risk, known only through samples.

use crate::loss::Loss;
use crate::oracle::InferenceOracle;
use crate::oracle::scores::check_own_loss;
use crate::{Result, check};

/// The risk E loss(θ(x), y), as a source of fresh samples. [`Stream`] builds one from an iterator.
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
        check::length("parts from the model", self.oracle.num_parts(), scores.len())?;
        self.oracle.check_output(truth)?;
        if self.loss.has_margin() {
            check_own_loss(self.oracle.task_loss(truth, truth))?;
        }
        Ok(self.loss.evaluate(&self.oracle, truth, scores, gradient)?.value)
    }
}
