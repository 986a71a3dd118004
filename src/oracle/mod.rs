//! Searches over an output space.
//!
//! An output y is a sparse vector of [`Parts`] Φ(y), and its score is ⟨θ, Φ(y)⟩ for the part
//! scores θ. An oracle knows nothing of features or weights. What it can do decides which
//! losses it supports, at compile time:
//!
//! | Trait | Finds | Supports |
//! |---|---|---|
//! | [`InferenceOracle`] | the best output | hinge |
//! | [`TopKOracle`] | the best outputs in order | ℓ₂² smoothing |
//! | [`ExpOracle`] | the log-partition and marginals | entropy smoothing, log loss |
//!
//! Each search takes an optional `truth`. With it, the search is *loss-augmented*: the task loss
//! ℓ(truth, y) is added to the score of every y.

mod chain;
mod ranking;

pub use chain::Chain;
pub use ranking::Ranking;

use crate::{Parts, Result};

/// The output space of one example, with an exact search for its best output.
pub trait InferenceOracle {
    /// One output: a label sequence, a tree, a box.
    type Output;

    /// The length of the part scores θ.
    fn num_parts(&self) -> usize;

    /// Pushes the parts Φ(`output`) onto `parts`, which arrives empty.
    fn parts(&self, output: &Self::Output, parts: &mut Parts);

    /// The cost of predicting `output` where `truth` is right: zero for the truth, never negative.
    fn task_loss(&self, truth: &Self::Output, output: &Self::Output) -> f64;

    /// The best output and its score, which includes the task loss if `truth` is given.
    fn max(&self, scores: &[f64], truth: Option<&Self::Output>) -> Result<Scored<Self::Output>>;

    /// Fails if `output` is not in this space. A problem asks this once of each truth.
    fn check_output(&self, _output: &Self::Output) -> Result<()> {
        Ok(())
    }
}

/// An oracle that can list outputs from the best down.
pub trait TopKOracle: InferenceOracle {
    /// Offers distinct outputs to `ranking`, best first, until it declines or none is left.
    ///
    /// Any branch of the search that cannot exceed [`Ranking::floor`] may be pruned.
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        ranking: &mut Ranking<Self::Output>,
    ) -> Result<()>;

    /// The `k` best outputs, or all of them if there are fewer.
    fn top_k(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        k: usize,
    ) -> Result<Vec<Scored<Self::Output>>> {
        let mut ranking = Ranking::new(k);
        self.rank(scores, truth, &mut ranking)?;
        Ok(ranking.into_outputs())
    }
}

/// An oracle that can sum over all outputs.
pub trait ExpOracle: InferenceOracle {
    /// Sums over the distribution p(y) ∝ exp(score(y)/`mu`), and writes E\[Φ(y)\] to `marginals`.
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition>;
}

/// Which search a loss makes. Calls are counted by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OracleKind {
    /// [`InferenceOracle::max`]
    Max,
    /// [`TopKOracle::rank`]
    TopK,
    /// [`ExpOracle::marginals`]
    Exp,
    /// Any other, or several.
    Other,
}

/// An output with its score.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scored<Y> {
    /// The output.
    pub output: Y,
    /// ⟨θ, Φ(output)⟩, plus the task loss in a loss-augmented search.
    pub score: f64,
}

impl<Y> Scored<Y> {
    /// Pairs an output with its score.
    pub fn new(output: Y, score: f64) -> Self {
        Self { output, score }
    }
}

/// What an [`ExpOracle`] returns beside the marginals.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Partition {
    /// μ·ln Σ exp(score(y)/μ), which tends to the best score as μ falls.
    pub log_partition: f64,
    /// E\[ℓ(truth, y)\], or zero without a truth.
    pub expected_task_loss: f64,
}

impl Partition {
    /// Collects the two sums.
    pub fn new(log_partition: f64, expected_task_loss: f64) -> Self {
        Self { log_partition, expected_task_loss }
    }
}
