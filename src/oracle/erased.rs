//! One type for all oracles.

use std::any::Any;
use std::sync::Arc;

use super::{
    Complexity, Exactness, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Scored,
    Searches, TopKOracle, sampling,
};
use crate::{Error, Parts, Result};

/// An output of an [`AnyOracle`]. Clones share it.
#[derive(Clone, Debug)]
pub struct AnyOutput(Arc<dyn Any + Send + Sync>);

impl AnyOutput {
    /// Hides the type of `output`. One that is already hidden stays as it is.
    pub fn new<Y: Send + Sync + 'static>(output: Y) -> Self {
        let hidden = (&output as &dyn Any).downcast_ref::<Self>().cloned();
        hidden.unwrap_or_else(|| Self(Arc::new(output)))
    }

    /// The output in its own type. Fails if it has another.
    pub fn get<Y: 'static>(&self) -> Result<&Y> {
        let output = self.0.downcast_ref().or((self as &dyn Any).downcast_ref());
        output.ok_or_else(|| Error::InvalidOutput("it comes from another kind of oracle".into()))
    }
}

/// Any oracle, for a program that chooses one at run time. It implements every search, but a search
/// fails unless the wrapped oracle [offers](InferenceOracle::searches) it. Clones share the wrapped
/// oracle.
///
/// ```
/// use structmin::oracle::{AnyOracle, Candidates, InferenceOracle, Matching};
///
/// let oracles = [AnyOracle::new(Candidates::new(2)?), AnyOracle::new(Matching::new(1, 2)?)];
/// assert_eq!(oracles[0].max(&[0.0, 1.0], None)?.output.get::<usize>()?, &1);
/// assert!(oracles[0].has_marginals() && !oracles[1].has_marginals());
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone)]
pub struct AnyOracle {
    inner: Arc<dyn Complete>,
    has_top_k: bool,
    has_marginals: bool,
    guard: Option<Arc<dyn Fn() -> Result<()> + Send + Sync>>,
}

impl AnyOracle {
    /// Wraps `oracle`, with the searches that its type offers.
    pub fn new<O>(oracle: O) -> Self
    where
        O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static,
    {
        Self::with_searches(oracle, O::searches())
    }

    /// Wraps `oracle` with these `searches`, in place of those that its type offers.
    pub fn with_searches<O>(oracle: O, searches: Searches<O>) -> Self
    where
        O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static,
    {
        let (has_top_k, has_marginals) = (searches.rank.is_some(), searches.marginals.is_some());
        Self { inner: Arc::new(Hidden { oracle, searches }), has_top_k, has_marginals, guard: None }
    }

    /// Calls `guard` before each search, and fails if that does. This can end a run within a pass.
    #[must_use]
    pub fn guarded(self, guard: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self { guard: Some(Arc::new(guard)), ..self }
    }

    /// Whether it can find more outputs than the best.
    pub fn has_top_k(&self) -> bool {
        self.has_top_k
    }

    /// Whether it can sum over its outputs.
    pub fn has_marginals(&self) -> bool {
        self.has_marginals
    }

    fn searching(&self) -> Result<&dyn Complete> {
        self.guard.as_ref().map_or(Ok(()), |guard| guard()).map(|()| &*self.inner)
    }
}

impl std::fmt::Debug for AnyOracle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AnyOracle").field("parts", &self.num_parts()).finish_non_exhaustive()
    }
}

type Truth<'a> = Option<&'a AnyOutput>;

impl InferenceOracle for AnyOracle {
    type Output = AnyOutput;

    fn num_parts(&self) -> usize {
        self.inner.num_parts()
    }

    fn parts(&self, output: &AnyOutput, parts: &mut Parts) {
        self.inner.parts(output, parts);
    }

    fn task_loss(&self, truth: &AnyOutput, output: &AnyOutput) -> f64 {
        self.inner.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Truth) -> Result<Scored<AnyOutput>> {
        self.searching()?.max(scores, truth)
    }

    fn check_output(&self, output: &AnyOutput) -> Result<()> {
        self.inner.check_output(output)
    }

    fn check_truth(&self, truth: &AnyOutput) -> Result<()> {
        self.inner.check_truth(truth)
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.inner.split_loss(marginals, costs)
    }

    fn project(&self, scores: &[f64], marginals: &mut [f64]) -> bool {
        self.inner.project(scores, marginals)
    }

    fn exactness(&self) -> Exactness {
        self.inner.exactness()
    }

    fn complexity(&self) -> Complexity {
        self.inner.complexity()
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp().with_moments()
    }
}

impl TopKOracle for AnyOracle {
    fn rank(&self, scores: &[f64], truth: Truth, ranking: &mut Ranking<AnyOutput>) -> Result<()> {
        self.searching()?.rank(scores, truth, ranking)
    }
}

impl ExpOracle for AnyOracle {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Truth,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.searching()?.marginals(scores, truth, mu, marginals)
    }

    fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<AnyOutput>> {
        self.searching()?.sample(scores, mu, count, seed)
    }
}

impl MomentOracle for AnyOracle {
    fn mean_square(&self, scores: &[f64], truth: &AnyOutput, gradient: &mut [f64]) -> Result<f64> {
        self.searching()?.mean_square(scores, truth, gradient)
    }
}

trait Complete: TopKOracle<Output = AnyOutput> + ExpOracle + MomentOracle + Send + Sync {}

impl<O: InferenceOracle<Output: Send + Sync + 'static> + Send + Sync> Complete for Hidden<O> {}

/// An oracle whose outputs hide their type.
struct Hidden<O: InferenceOracle> {
    oracle: O,
    searches: Searches<O>,
}

fn typed<Y: 'static>(truth: Truth<'_>) -> Result<Option<&Y>> {
    truth.map(AnyOutput::get).transpose()
}

fn lacks(search: &str, user: &str) -> Error {
    Error::Unsupported(format!("this oracle has no {search}, which {user}"))
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> InferenceOracle for Hidden<O> {
    type Output = AnyOutput;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn parts(&self, output: &AnyOutput, parts: &mut Parts) {
        output.get().into_iter().for_each(|output| self.oracle.parts(output, parts));
    }

    fn task_loss(&self, truth: &AnyOutput, output: &AnyOutput) -> f64 {
        let both = truth.get().ok().zip(output.get().ok());
        both.map_or(f64::NAN, |(truth, output)| self.oracle.task_loss(truth, output))
    }

    fn max(&self, scores: &[f64], truth: Truth) -> Result<Scored<AnyOutput>> {
        Ok(self.oracle.max(scores, typed(truth)?)?.map(AnyOutput::new))
    }

    fn check_output(&self, output: &AnyOutput) -> Result<()> {
        self.oracle.check_output(output.get()?)
    }

    fn check_truth(&self, truth: &AnyOutput) -> Result<()> {
        self.oracle.check_truth(truth.get()?)
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.oracle.split_loss(marginals, costs)
    }

    fn project(&self, scores: &[f64], marginals: &mut [f64]) -> bool {
        self.oracle.project(scores, marginals)
    }

    fn exactness(&self) -> Exactness {
        self.oracle.exactness()
    }

    fn complexity(&self) -> Complexity {
        self.oracle.complexity()
    }
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> TopKOracle for Hidden<O> {
    fn rank(&self, scores: &[f64], truth: Truth, ranking: &mut Ranking<AnyOutput>) -> Result<()> {
        let search = |typed_ranking: &mut Ranking<O::Output>| match self.searches.rank {
            Some(rank) => rank(&self.oracle, scores, typed(truth)?, typed_ranking),
            None if typed_ranking.remaining() > 1 => {
                Err(lacks("top-K search", "l2 smoothing needs"))
            }
            None => {
                typed_ranking.offer_sorted([self.oracle.max(scores, typed(truth)?)?]);
                Ok(())
            }
        };
        ranking.take_mapped(search, AnyOutput::new)
    }
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> ExpOracle for Hidden<O> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Truth,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let missing = || lacks("marginals", "the log loss and entropy smoothing need");
        self.searches.marginals.ok_or_else(missing)?(
            &self.oracle,
            scores,
            typed(truth)?,
            mu,
            marginals,
        )
    }

    fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<AnyOutput>> {
        let Some(sample) = self.searches.sample else {
            return sampling::by_parts(self, (scores, mu), count, seed);
        };
        Ok(sample(&self.oracle, scores, mu, count, seed)?.into_iter().map(AnyOutput::new).collect())
    }
}

impl<O: InferenceOracle<Output: Send + Sync + 'static>> MomentOracle for Hidden<O> {
    fn mean_square(&self, scores: &[f64], truth: &AnyOutput, gradient: &mut [f64]) -> Result<f64> {
        let missing = || lacks("moments", "the quadratic loss needs");
        self.searches.mean_square.ok_or_else(missing)?(&self.oracle, scores, truth.get()?, gradient)
    }
}
