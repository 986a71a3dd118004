//! A stream model for inputs of any length.

use super::StreamModel;
use crate::{Result, check};

/// Scores each item of an input by one [`StreamModel`], so that inputs may differ in length.
///
/// An input of T items has the scores of each in turn, followed by any [shared parts](Self::with_shared_parts). That is
/// the layout of a [`Chain`](crate::oracle::Chain). Around a [`KernelModel`](super::KernelModel), the kernel compares items.
/// Train it on an [`ExampleStream`](crate::problem::ExampleStream), where each sample has its own oracle.
#[derive(Clone, Debug)]
pub struct SequenceModel<M> {
    items: M,
    shared: Vec<f64>,
    /// The item model at W = 0.
    zero: M,
}

impl<M: StreamModel<Input: Clone>> SequenceModel<M> {
    /// W = 0, with the scores that `model` gives one item.
    pub fn new(mut model: M) -> Self {
        model.scale(0.0);
        Self { items: model.clone(), shared: Vec::new(), zero: model }
    }

    /// Appends `count` parts whose scores are weights of their own, such as transitions.
    #[must_use]
    pub fn with_shared_parts(self, count: usize) -> Self {
        Self { shared: vec![0.0; count], ..self }
    }

    /// The coefficients of the items, and those of the shared parts.
    fn split<'a>(&self, coefficients: &'a [f64], items: usize) -> Result<(&'a [f64], &'a [f64])> {
        let of_items = items * self.items.num_parts();
        check::length("coefficients", of_items + self.shared.len(), coefficients.len())?;
        Ok(coefficients.split_at(of_items))
    }
}

impl<M: StreamModel<Input: Clone>> StreamModel for SequenceModel<M> {
    type Input = Vec<M::Input>;

    /// For an input of one item.
    fn num_parts(&self) -> usize {
        self.items.num_parts() + self.shared.len()
    }

    fn scores(&self, input: &Self::Input) -> Result<Vec<f64>> {
        let mut scores = Vec::new();
        for item in input {
            scores.extend(self.items.scores(item)?);
        }
        scores.extend(&self.shared);
        Ok(scores)
    }

    /// The sum over the items, plus 1 if there are shared parts.
    fn squared_length(&self, input: &Self::Input) -> Result<f64> {
        let of_items = input.iter().map(|item| self.items.squared_length(item));
        Ok(of_items.sum::<Result<f64>>()? + f64::from(!self.shared.is_empty()))
    }

    /// The items' steps are not orthogonal, so each is measured against the sum of those before it.
    fn squared_step(&self, coefficients: &[f64], input: &Self::Input) -> Result<f64> {
        let (of_items, of_shared) = self.split(coefficients, input.len())?;
        let (mut sum, mut square) = (self.zero.clone(), dot(of_shared, of_shared));
        for (coefficients, item) in of_items.chunks(self.items.num_parts()).zip(input) {
            square += 2.0 * dot(coefficients, &sum.scores(item)?);
            square += self.items.squared_step(coefficients, item)?;
            sum.add(coefficients, item.clone())?;
        }
        Ok(square)
    }

    fn add(&mut self, coefficients: &[f64], input: Self::Input) -> Result<()> {
        let (of_items, of_shared) = self.split(coefficients, input.len())?;
        for (coefficients, item) in of_items.chunks(self.items.num_parts()).zip(input) {
            // Under the hinge most items are right, and a kernel model need not keep them.
            if coefficients.iter().any(|&coefficient| coefficient != 0.0) {
                self.items.add(coefficients, item)?;
            }
        }
        self.shared.iter_mut().zip(of_shared).for_each(|(weight, change)| *weight += change);
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.items.scale(factor);
        self.shared.iter_mut().for_each(|weight| *weight *= factor);
    }

    fn add_model(&mut self, factor: f64, later: &Self) -> Result<()> {
        check::length("shared parts", self.shared.len(), later.shared.len())?;
        self.items.add_model(factor, &later.items)?;
        let pairs = self.shared.iter_mut().zip(&later.shared);
        pairs.for_each(|(weight, other)| *weight += factor * other);
        Ok(())
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
