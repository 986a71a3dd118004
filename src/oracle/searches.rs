//! An oracle's searches, for a program that chooses its loss at run time.

use super::{
    Exactness, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Scored, TopKOracle,
};
use crate::{Error, Parts, Result};

type Output<O> = <O as InferenceOracle>::Output;
type Rank<O> = fn(&O, &[f64], Option<&Output<O>>, &mut Ranking<Output<O>>) -> Result<()>;
pub(super) type Marginals<O> =
    fn(&O, &[f64], Option<&Output<O>>, f64, &mut [f64]) -> Result<Partition>;
type Sample<O> = fn(&O, &[f64], f64, usize, u64) -> Result<Vec<Output<O>>>;
type MeanSquare<O> = fn(&O, &[f64], &Output<O>, &mut [f64]) -> Result<f64>;

/// The searches beside max that an oracle offers to [`minimize`](crate::task::minimize), in
/// [`InferenceOracle::searches`].
pub struct Searches<O: InferenceOracle> {
    pub(super) rank: Option<Rank<O>>,
    pub(super) marginals: Option<Marginals<O>>,
    /// Without it, samples come from the marginals.
    pub(super) sample: Option<Sample<O>>,
    pub(super) mean_square: Option<MeanSquare<O>>,
}

impl<O: InferenceOracle> Searches<O> {
    /// No search but max.
    pub fn max_only() -> Self {
        Self { rank: None, marginals: None, sample: None, mean_square: None }
    }

    /// Adds top-K.
    #[must_use]
    pub fn with_top_k(self) -> Self
    where
        O: TopKOracle,
    {
        Self { rank: Some(O::rank), ..self }
    }

    /// Adds the log-partition and the marginals.
    #[must_use]
    pub fn with_exp(self) -> Self
    where
        O: ExpOracle,
    {
        Self { marginals: Some(O::marginals), sample: Some(O::sample), ..self }
    }

    /// Adds the mean square.
    #[must_use]
    pub fn with_moments(self) -> Self
    where
        O: MomentOracle,
    {
        Self { mean_square: Some(O::mean_square), ..self }
    }

    pub(crate) fn has_top_k(&self) -> bool {
        self.rank.is_some()
    }

    /// Keeps only the searches that `Member` also offers.
    pub(super) fn needing<Member: InferenceOracle>(self) -> Self {
        let member = Member::searches();
        Self {
            rank: member.rank.and(self.rank),
            marginals: member.marginals.and(self.marginals),
            sample: member.marginals.and(self.sample),
            mean_square: member.mean_square.and(self.mean_square),
        }
    }
}

impl<O: InferenceOracle> std::fmt::Debug for Searches<O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Searches")
            .field("top_k", &self.rank.is_some())
            .field("exp", &self.marginals.is_some())
            .field("moments", &self.mean_square.is_some())
            .finish()
    }
}

/// Implements every search for an oracle. A search fails unless the oracle
/// [offers](InferenceOracle::searches) it.
pub(crate) struct Dynamic<'a, O>(pub &'a O);

fn lacks(search: &str, user: &str) -> Error {
    Error::Unsupported(format!("the oracle's `searches` list no {search}, which {user}"))
}

impl<O: InferenceOracle> InferenceOracle for Dynamic<'_, O> {
    type Output = O::Output;

    fn num_parts(&self) -> usize {
        self.0.num_parts()
    }

    fn parts(&self, output: &O::Output, parts: &mut Parts) {
        self.0.parts(output, parts);
    }

    fn task_loss(&self, truth: &O::Output, output: &O::Output) -> f64 {
        self.0.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&O::Output>) -> Result<Scored<O::Output>> {
        self.0.max(scores, truth)
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.0.split_loss(marginals, costs)
    }

    fn project(&self, scores: &[f64], marginals: &mut [f64]) -> bool {
        self.0.project(scores, marginals)
    }

    fn check_output(&self, output: &O::Output) -> Result<()> {
        self.0.check_output(output)
    }

    fn check_truth(&self, truth: &O::Output) -> Result<()> {
        self.0.check_truth(truth)
    }

    fn exactness(&self) -> Exactness {
        self.0.exactness()
    }
}

impl<O: InferenceOracle> TopKOracle for Dynamic<'_, O> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        let rank = O::searches().rank.ok_or_else(|| lacks("top-K", "l2 smoothing needs"))?;
        rank(self.0, scores, truth, ranking)
    }
}

impl<O: InferenceOracle> ExpOracle for Dynamic<'_, O> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let missing = || lacks("marginals", "the log loss and entropy smoothing need");
        O::searches().marginals.ok_or_else(missing)?(self.0, scores, truth, mu, marginals)
    }

    fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<O::Output>> {
        match O::searches().sample {
            Some(sample) => sample(self.0, scores, mu, count, seed),
            None => super::sampling::by_parts(self, (scores, mu), count, seed),
        }
    }
}

impl<O: InferenceOracle> MomentOracle for Dynamic<'_, O> {
    fn mean_square(&self, scores: &[f64], truth: &O::Output, gradient: &mut [f64]) -> Result<f64> {
        let missing = || lacks("moments", "the quadratic loss needs");
        O::searches().mean_square.ok_or_else(missing)?(self.0, scores, truth, gradient)
    }
}
