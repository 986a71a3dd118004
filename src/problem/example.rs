//! One training example.

use crate::model::ScoreModel;
use crate::oracle::InferenceOracle;
use crate::{Result, check};

/// One training example: the model's input, its output space and the right output.
#[derive(Clone, Debug)]
pub struct Example<X, O: InferenceOracle> {
    input: X,
    oracle: O,
    truth: O::Output,
    weight: f64,
}

impl<X, O: InferenceOracle> Example<X, O> {
    /// An example of weight 1.
    pub fn new(input: X, oracle: O, truth: O::Output) -> Self {
        Self { input, oracle, truth, weight: 1.0 }
    }

    /// Multiplies the example's loss by `weight`, which is finite and not negative. The risk
    /// still divides by the number of examples.
    pub fn with_weight(self, weight: f64) -> Result<Self> {
        Ok(Self { weight: check::non_negative("an example's weight", weight)?, ..self })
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
        Ok(self.oracle.max(&scores, None)?.output)
    }
}
