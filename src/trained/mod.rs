//! The short way from a risk to a model that predicts, and can be saved.

mod file;
mod training;

pub use training::DefaultSolver;

use serde::{Deserialize, Serialize};

use crate::model::{ScoreModel, check_no_nan};
use crate::oracle::{
    Decision, Distribution, Dynamic, InferenceOracle, Projection, Scored, TopKOracle,
};
use crate::solver::Stop;
#[cfg(feature = "tasks")]
use crate::task::{LossKind, Training};
use crate::{Error, Result, check, parallel};

/// A model with its weights, from [`Risk::train`](crate::problem::Risk::train).
///
/// It predicts from an input and the oracle of that input's outputs.
///
/// ```
/// use structmin::prelude::*;
///
/// let example = Example::new(array![[1.0, 0.0], [0.0, 1.0]], Chain::new(2, 2)?, vec![0, 1]);
/// let model = DenseLinear::new(2, 2)?.with_shared_parts(4)?;
/// let trained = Risk::new(model, vec![example], Hinge, 0.1)?.train()?;
/// assert_eq!(trained.predict(&array![[0.0, 1.0]], &Chain::new(1, 2)?)?, [1]);
/// assert!(trained.certificate().gap().unwrap() < 1e-3);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Trained<M> {
    model: M,
    weights: Vec<f64>,
    certificate: Certificate,
    estimate: Option<Estimate>,
    note: Option<String>,
}

/// How a loss's scores estimate the distribution of the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Estimate {
    /// As a [`Distribution`].
    Distribution,
    /// By their [`Projection`].
    Projection,
}

/// How good the weights are known to be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Certificate {
    /// The objective at the weights.
    pub objective: f64,
    /// No weights have a lower objective. There is none unless the problem is convex and its oracles can prove it.
    pub lower_bound: Option<f64>,
    /// The [passes](crate::solver::TrainState) of the oracle over the examples.
    pub passes: f64,
    /// Why training ended.
    pub stop: Stop,
}

impl Certificate {
    /// The most that the objective can lie above the optimum.
    pub fn gap(&self) -> Option<f64> {
        self.lower_bound.map(|bound| self.objective - bound)
    }
}

impl<M: ScoreModel> Trained<M> {
    /// From what [`minimize`](crate::task::minimize) returns. Fails unless the weights fit the model and are finite.
    #[cfg(feature = "tasks")]
    pub fn new(model: M, weights: Vec<f64>, training: &Training) -> Result<Self> {
        check::weights(model.num_weights(), &weights)?;
        let Training { objective, oracle_passes: passes, stop, .. } = *training;
        let lower_bound = training.lower_bound.filter(|_| !training.is_in_doubt);
        let certificate = Certificate { objective, lower_bound, passes, stop };
        let estimate = match training.loss {
            LossKind::Log => Some(Estimate::Distribution),
            LossKind::Projection => Some(Estimate::Projection),
            _ => None,
        };
        Ok(Self { model, weights, certificate, estimate, note: None })
    }

    /// Stores a text of your own, which is saved with the model and changes no prediction.
    #[must_use]
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    /// What [`with_note`](Self::with_note) stored.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// The model.
    pub fn model(&self) -> &M {
        &self.model
    }

    /// The weights.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// What training has proved.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// The part scores of `input`.
    pub fn scores(&self, input: &M::Input) -> Result<Vec<f64>> {
        let mut scores = vec![0.0; self.model.num_parts(input)?];
        self.model.scores(&self.weights, input, &mut scores)?;
        check_no_nan(&scores).map(|()| scores)
    }

    fn scores_for(&self, input: &M::Input, oracle: &impl InferenceOracle) -> Result<Vec<f64>> {
        check::length("parts from the model", oracle.num_parts(), self.model.num_parts(input)?)?;
        self.scores(input)
    }

    /// The output with the highest score. After the projection loss it is the one with the [least risk](Self::least_risk),
    /// as that loss intends.
    pub fn predict<O: InferenceOracle>(&self, input: &M::Input, oracle: &O) -> Result<O::Output> {
        match self.estimate {
            Some(Estimate::Projection) => Ok(self.least_risk(input, oracle)?.output),
            _ => Ok(oracle.max(&self.scores_for(input, oracle)?, None)?.output),
        }
    }

    /// The same for each of `inputs`, on all threads. An error names the first input that has one.
    pub fn predict_all<O: InferenceOracle<Output: Send>>(
        &self,
        inputs: &[M::Input],
        oracle_of: impl Fn(&M::Input) -> Result<O> + Sync,
    ) -> Result<Vec<O::Output>>
    where
        M: ScoreModel<Input: Sync> + Sync,
    {
        parallel::try_map(inputs.iter().enumerate(), |(index, input)| {
            let output = oracle_of(input).and_then(|oracle| self.predict(input, &oracle));
            output.map_err(|error| error.in_example(index))
        })
    }

    /// The `n` outputs with the highest scores, or all if there are fewer.
    pub fn n_best<O: TopKOracle>(
        &self,
        input: &M::Input,
        oracle: &O,
        n: usize,
    ) -> Result<Vec<Scored<O::Output>>> {
        oracle.top_k(&self.scores_for(input, oracle)?, None, n)
    }

    /// The output with the least expected task loss.
    ///
    /// # Errors
    ///
    /// Unless the log loss or the projection loss has trained the weights. After the log loss, the oracle must
    /// [list](InferenceOracle::searches) its marginals.
    pub fn least_risk<O: InferenceOracle>(
        &self,
        input: &M::Input,
        oracle: &O,
    ) -> Result<Decision<O::Output>> {
        let scores = self.scores_for(input, oracle)?;
        match self.estimate {
            Some(Estimate::Distribution) => {
                Distribution::new(&Dynamic(oracle), &scores)?.least_risk()
            }
            Some(Estimate::Projection) => Projection::new(oracle, &scores)?.least_risk(),
            None => Err(Error::Unsupported(
                "these scores estimate no risk: train with `LogLoss` or `ProjectionLoss`".into(),
            )),
        }
    }
}
