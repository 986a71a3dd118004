//! A multiple of the task loss.

use super::with_copy;
use crate::oracle::{
    Dynamic, Exactness, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Scored,
    Searches, SlackOracle, TopKOracle,
};
use crate::{Parts, Result, check};

/// An oracle with its task loss multiplied by a constant, such as one over a sequence's length.
/// It has every search that the oracle has.
#[derive(Clone, Debug)]
pub struct ScaledLoss<O> {
    oracle: O,
    factor: f64,
}

impl<O: InferenceOracle> ScaledLoss<O> {
    /// Fails unless `factor` is positive and finite.
    pub fn new(oracle: O, factor: f64) -> Result<Self> {
        Ok(Self { oracle, factor: check::positive("the factor on the task loss", factor)? })
    }

    /// Uses θ + cℓ = c·(θ/c + ℓ). `search` gets θ/c and c. Without a truth, c is 1.
    fn divided<R>(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        search: impl FnOnce(&[f64], f64) -> Result<R>,
    ) -> Result<R> {
        if truth.is_none() {
            return search(scores, 1.0);
        }
        with_copy(self, scores, |divided| {
            divided.iter_mut().for_each(|score| *score /= self.factor);
            search(divided, self.factor)
        })
    }

    fn rank_by(
        &self,
        oracle: &impl TopKOracle<Output = O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        self.divided(scores, truth, |scores, c| {
            ranking.take_rescored(c, 0.0, |inner| oracle.rank(scores, truth, inner))
        })
    }

    fn marginals_by(
        &self,
        oracle: &impl ExpOracle<Output = O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.divided(scores, truth, |scores, c| {
            let sum = oracle.marginals(scores, truth, mu / c, marginals)?;
            Ok(Partition::new(c * sum.log_partition, c * sum.expected_task_loss))
        })
    }

    fn mean_square_by(
        &self,
        oracle: &impl MomentOracle<Output = O::Output>,
        scores: &[f64],
        truth: &O::Output,
        gradient: &mut [f64],
    ) -> Result<f64> {
        self.divided(scores, Some(truth), |scores, c| {
            let mut inner_gradient = vec![0.0; gradient.len()];
            let square = oracle.mean_square(scores, truth, &mut inner_gradient)?;
            gradient.iter_mut().zip(inner_gradient).for_each(|(slope, inner)| *slope += c * inner);
            Ok(c * c * square)
        })
    }
}

impl<O: InferenceOracle> InferenceOracle for ScaledLoss<O> {
    type Output = O::Output;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn parts(&self, output: &O::Output, parts: &mut Parts) {
        self.oracle.parts(output, parts);
    }

    fn task_loss(&self, truth: &O::Output, output: &O::Output) -> f64 {
        self.factor * self.oracle.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&O::Output>) -> Result<Scored<O::Output>> {
        self.divided(scores, truth, |scores, c| {
            Ok(self.oracle.max(scores, truth)?.rescored(c, 0.0))
        })
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let constant = self.oracle.split_loss(marginals, costs)?;
        costs.iter_mut().for_each(|cost| *cost *= self.factor);
        Some(self.factor * constant)
    }

    fn check_output(&self, output: &O::Output) -> Result<()> {
        self.oracle.check_output(output)
    }

    fn check_truth(&self, truth: &O::Output) -> Result<()> {
        self.oracle.check_truth(truth)
    }

    fn exactness(&self) -> Exactness {
        self.oracle.exactness()
    }

    fn searches() -> Searches<Self> {
        Searches::<Self> {
            mean_square: Some(|wrapper, scores, truth, gradient| {
                wrapper.mean_square_by(&Dynamic(&wrapper.oracle), scores, truth, gradient)
            }),
            ..wrapped_searches!()
        }
        .needing::<O>()
    }
}

impl<O: TopKOracle> TopKOracle for ScaledLoss<O> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        self.rank_by(&self.oracle, scores, truth, ranking)
    }
}

impl<O: ExpOracle> ExpOracle for ScaledLoss<O> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.marginals_by(&self.oracle, scores, truth, mu, marginals)
    }

    fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<O::Output>> {
        self.oracle.sample(scores, mu, count, seed)
    }
}

impl<O: SlackOracle> SlackOracle for ScaledLoss<O> {
    fn max_rescaled(&self, scores: &[f64], truth: &O::Output) -> Result<Scored<O::Output>> {
        Ok(self.oracle.max_rescaled(scores, truth)?.rescored(self.factor, 0.0))
    }
}

impl<O: MomentOracle> MomentOracle for ScaledLoss<O> {
    fn mean_square(&self, scores: &[f64], truth: &O::Output, gradient: &mut [f64]) -> Result<f64> {
        self.mean_square_by(&self.oracle, scores, truth, gradient)
    }
}
