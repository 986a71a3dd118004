//! A task loss that is a sum over parts.

use super::{parts_of, with_copy};
use crate::oracle::{
    Exactness, ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches, TopKOracle,
};
use crate::{Parts, Result, check};

/// An oracle with its task loss replaced by a sum over parts. It keeps max, top-K and marginals.
///
/// Given a truth, `costs` writes each part's cost into a slice of zeros. The loss of y is then
/// ⟨costs, Φ(y) − Φ(truth)⟩, and must not be negative. So to charge 1 for missing a true part, give
/// that part the cost −1.
///
/// ```
/// use structmin::oracle::{IndependentLabels, InferenceOracle, PartLoss};
///
/// // A missed label costs three times as much as a spurious one.
/// let oracle = PartLoss::new(IndependentLabels::new(2), |truth: &Vec<bool>, costs: &mut [f64]| {
///     (0..2).for_each(|label| costs[label] = if truth[label] { -3.0 } else { 1.0 });
/// });
/// assert_eq!(oracle.task_loss(&vec![true, false], &vec![false, true]), 4.0);
/// ```
#[derive(Clone)]
pub struct PartLoss<O, F> {
    oracle: O,
    costs: F,
}

impl<O: InferenceOracle, F: Fn(&O::Output, &mut [f64])> PartLoss<O, F> {
    /// The outputs of `oracle` under the loss that `costs` gives.
    pub fn new(oracle: O, costs: F) -> Self {
        Self { oracle, costs }
    }

    /// Each part's cost, and the total cost of the truth's parts. Without a truth the list is
    /// empty.
    fn costs(&self, truth: Option<&O::Output>) -> Result<(Vec<f64>, f64)> {
        let Some(truth) = truth else { return Ok((Vec::new(), 0.0)) };
        self.oracle.check_output(truth)?;
        let mut costs = vec![0.0; self.oracle.num_parts()];
        (self.costs)(truth, &mut costs);
        costs.iter().try_for_each(|&cost| check::finite("the cost of a part", cost).map(drop))?;
        let truth_cost = parts_of(&self.oracle, truth).dot(&costs)?;
        Ok((costs, truth_cost))
    }

    /// `search` gets the scores with the costs added, the costs, and what to add to its results.
    fn augmented<R>(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        search: impl FnOnce(&[f64], &[f64], f64) -> Result<R>,
    ) -> Result<R> {
        let (costs, truth_cost) = self.costs(truth)?;
        with_copy(self, scores, |scores| {
            scores.iter_mut().zip(&costs).for_each(|(score, cost)| *score += cost);
            search(scores, &costs, -truth_cost)
        })
    }

    fn rank_by(
        &self,
        oracle: &impl TopKOracle<Output = O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        self.augmented(scores, truth, |scores, _, shift| {
            ranking.take_rescored(1.0, shift, |inner| oracle.rank(scores, None, inner))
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
        self.augmented(scores, truth, |scores, costs, shift| {
            let sum = oracle.marginals(scores, None, mu, marginals)?;
            let loss: f64 = costs.iter().zip(&*marginals).map(|(cost, mean)| cost * mean).sum();
            Ok(Partition::new(sum.log_partition + shift, loss + shift))
        })
    }
}

impl<O: InferenceOracle, F: Fn(&O::Output, &mut [f64])> InferenceOracle for PartLoss<O, F> {
    type Output = O::Output;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn parts(&self, output: &O::Output, parts: &mut Parts) {
        self.oracle.parts(output, parts);
    }

    fn task_loss(&self, truth: &O::Output, output: &O::Output) -> f64 {
        let loss = |(costs, truth_cost): (Vec<f64>, f64)| {
            Ok(parts_of(self, output).dot(&costs)? - truth_cost)
        };
        self.costs(Some(truth)).and_then(loss).unwrap_or(f64::NAN)
    }

    fn max(&self, scores: &[f64], truth: Option<&O::Output>) -> Result<Scored<O::Output>> {
        self.augmented(scores, truth, |scores, _, shift| {
            Ok(self.oracle.max(scores, None)?.rescored(1.0, shift))
        })
    }

    fn check_output(&self, output: &O::Output) -> Result<()> {
        self.oracle.check_output(output)
    }

    fn exactness(&self) -> Exactness {
        self.oracle.exactness()
    }

    fn searches() -> Searches<Self> {
        wrapped_searches!().needing::<O>()
    }
}

impl<O: TopKOracle, F: Fn(&O::Output, &mut [f64])> TopKOracle for PartLoss<O, F> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        self.rank_by(&self.oracle, scores, truth, ranking)
    }
}

impl<O: ExpOracle, F: Fn(&O::Output, &mut [f64])> ExpOracle for PartLoss<O, F> {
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

impl<O: std::fmt::Debug, F> std::fmt::Debug for PartLoss<O, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PartLoss").field("oracle", &self.oracle).finish_non_exhaustive()
    }
}
