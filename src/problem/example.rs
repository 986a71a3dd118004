//! One training example.

use std::borrow::Cow;

use crate::model::{FeatureMatrix, ScoreModel};
use crate::oracle::{InferenceOracle, Partial};
use crate::{Result, check};

/// One training example: the model's input, its output space and the right output.
#[derive(Clone, Debug)]
pub struct Example<X, O: InferenceOracle> {
    input: X,
    oracle: O,
    truth: O::Output,
    weight: f64,
    /// Empty if there are none.
    base_scores: Vec<f64>,
    /// Whether the truth is merely one of a set.
    pub(crate) is_partial: bool,
}

impl<X, O: InferenceOracle> Example<X, O> {
    /// An example of weight 1.
    pub fn new(input: X, oracle: O, truth: O::Output) -> Self {
        Self { input, oracle, truth, weight: 1.0, base_scores: Vec::new(), is_partial: false }
    }

    /// An example for each row of `features`, as a classifier has them. Fails unless there is a
    /// truth for each.
    pub fn for_rows(
        features: &impl FeatureMatrix<Input = X>,
        oracle: &O,
        truths: impl IntoIterator<Item = O::Output>,
    ) -> Result<Vec<Self>>
    where
        O: Clone,
    {
        let (inputs, truths) = (features.to_row_inputs()?, Vec::from_iter(truths));
        check::length("truths, one for each row", inputs.len(), truths.len())?;
        let pairs = inputs.into_iter().zip(truths);
        Ok(pairs.map(|(input, truth)| Self::new(input, oracle.clone(), truth)).collect())
    }

    /// Multiplies the example's loss by `weight`, which is finite and not negative. The risk
    /// still divides by the number of examples.
    pub fn with_weight(self, weight: f64) -> Result<Self> {
        Ok(Self { weight: check::non_negative("an example's weight", weight)?, ..self })
    }

    /// Adds these finite scores, one for each part, to the model's. With an earlier model's scores
    /// here, training learns a correction to it, and the regulariser keeps that small.
    pub fn with_base_scores(self, base_scores: Vec<f64>) -> Result<Self> {
        check::length("base scores", self.oracle.num_parts(), base_scores.len())?;
        base_scores.iter().try_for_each(|&score| check::finite("a base score", score).map(drop))?;
        Ok(Self { base_scores, ..self })
    }

    pub(super) fn base_scores(&self) -> &[f64] {
        &self.base_scores
    }

    /// The model's `scores` with the base scores added.
    pub(crate) fn total_scores<'a>(&self, scores: &'a [f64]) -> Cow<'a, [f64]> {
        if self.base_scores.is_empty() {
            return scores.into();
        }
        scores.iter().zip(&self.base_scores).map(|(score, base)| score + base).collect()
    }

    /// The same example with another input.
    pub(super) fn with_input<Y>(&self, input: Y) -> Example<Y, O>
    where
        O: InferenceOracle<Output: Clone> + Clone,
    {
        let (oracle, truth, base_scores) =
            (self.oracle.clone(), self.truth.clone(), self.base_scores.clone());
        Example {
            input,
            oracle,
            truth,
            weight: self.weight,
            base_scores,
            is_partial: self.is_partial,
        }
    }

    pub(super) fn take_input(self) -> (X, Example<(), O>) {
        let Self { input, oracle, truth, weight, base_scores, is_partial } = self;
        (input, Example { input: (), oracle, truth, weight, base_scores, is_partial })
    }

    /// What the model sees.
    pub fn input(&self) -> &X {
        &self.input
    }

    /// The output space.
    pub fn oracle(&self) -> &O {
        &self.oracle
    }

    /// The right output.
    pub fn truth(&self) -> &O::Output {
        &self.truth
    }

    /// The factor on its loss.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The best output under `model` with these `weights`.
    pub fn predict<M: ScoreModel<Input = X>>(
        &self,
        model: &M,
        weights: &[f64],
    ) -> Result<O::Output> {
        let mut scores = vec![0.0; model.num_parts(&self.input)?];
        check::length("parts from the model", self.oracle.num_parts(), scores.len())?;
        model.scores(weights, &self.input, &mut scores)?;
        Ok(self.oracle.max(&self.total_scores(&scores), None)?.output)
    }
}

impl<X, O: InferenceOracle, T: InferenceOracle<Output = O::Output>> Example<X, Partial<O, T>> {
    /// An example of weight 1 with a set of truths. Fails if that is empty.
    ///
    /// Its [`truth`](Self::truth) is merely one of them. Only the latent losses use them all.
    pub fn partial(input: X, oracle: Partial<O, T>) -> Result<Self> {
        let any = oracle.truths().max(&vec![0.0; oracle.num_parts()], None)?.output;
        Ok(Self { is_partial: true, ..Self::new(input, oracle, any) })
    }
}
