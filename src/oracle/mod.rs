//! Searches over an output space.
//!
//! An output y is a sparse vector of [`Parts`] Φ(y), and its score is ⟨θ, Φ(y)⟩ for the part
//! scores θ. An oracle knows nothing of features or weights. What it can do decides which
//! losses it supports, at compile time:
//!
//! | Trait | Finds | Supports |
//! |---|---|---|
//! | [`InferenceOracle`] | the best output | hinge, projection loss and smoothing |
//! | [`TopKOracle`] | the best outputs in order | ℓ₂² smoothing |
//! | [`ExpOracle`] | the log-partition and marginals | entropy smoothing, log loss |
//! | [`SlackOracle`] | the worst margin, times its task loss | slack rescaling |
//! | [`MomentOracle`] | the mean square of all scores | the quadratic surrogate |
//!
//! Each search takes an optional `truth`. With it, the search is *loss-augmented*: the task loss
//! ℓ(truth, y) is added to the score of every y.
//!
//! | Oracle | Outputs | Max and top-K | Exp |
//! |---|---|---|---|
//! | [`Candidates`] | classes, or any short list | yes | yes |
//! | [`IndependentLabels`] | sets of labels | yes | yes |
//! | [`LabelSets`] | the same, under F1 or Jaccard | max | |
//! | [`Chain`] | label sequences | yes | yes |
//! | [`FactorGraph`] | labels on trees, and on graphs with few loops | yes | yes |
//! | [`DependencyTree`] | a head for each word | yes | yes |
//! | [`GraphCut`] | binary labels on any graph, such as masks | yes | |
//! | [`Matching`] | one-to-one pairings | yes | |
//! | [`Boxes`] | boxes on a grid | yes | |
//! | [`Retrieval`] | orders of documents | max | |
//! | [`DynamicProgram`] | those of a [`Recurrence`]: [`SemiMarkov`], [`SpanTree`], [`ProjectiveTree`], [`Alignment`], [`SecondOrderChain`], [`EdgeChain`] or your own | yes | yes |
//!
//! All of these are exact, and break ties in a fixed order. A score of −∞ forbids its part. NaN, +∞
//! and magnitudes above 10²⁵⁰ are errors.
//!
//! [`Product`], [`Union`], [`Constrained`], [`PartLoss`], [`ScaledLoss`], [`ExactMatch`],
//! [`Labelled`], [`Partial`] and [`Listed`] make oracles from others. [`Beam`] and
//! [`DualDecomposition`] are [not exact](Exactness), and say so.
//!
//! [`Distribution`] turns scores into probabilities, for an oracle that has marginals.
//! [`Projection`] turns them into mean parts, for any oracle. Both can find the [`Decision`] with
//! the least expected task loss.
//!
//! For a space of your own, a [`Recurrence`] gives every search at once. Otherwise,
//! [`rank_by_max_marginals`] gives top-K from a constrained max, and
//! [`BranchAndBound`] gives max and top-K from a bound. [`Conformance`] tests the result.

mod bmmf;
mod boxes;
mod branch_and_bound;
mod candidates;
mod chain;
mod combine;
mod conformance;
mod cut;
mod decision;
mod dependency;
mod distribution;
mod erased;
mod factor_graph;
mod independent;
mod label_sets;
mod matching;
mod pointers;
mod projection;
mod ranking;
mod recurrence;
mod retrieval;
mod sampling;
pub(crate) mod scores;
mod searches;
mod shortlist;

pub use bmmf::{ConstrainedMax, Constraint, MaxMarginal, rank_by_max_marginals};
pub use boxes::{Boxes, Rect};
pub use branch_and_bound::{BoundedSpace, BranchAndBound};
pub use candidates::Candidates;
pub use chain::Chain;
pub use combine::{
    Constrained, Either, ExactMatch, Labelled, Listed, PartLoss, Partial, Product, ScaledLoss,
    Union,
};
pub use conformance::Conformance;
pub use cut::GraphCut;
pub use decision::{Decision, Decoder};
pub use dependency::DependencyTree;
pub use distribution::Distribution;
pub use erased::{AnyOracle, AnyOutput};
pub use factor_graph::{DualDecomposition, FactorGraph, FactorGraphBuilder, LocalPolytope};
pub use independent::IndependentLabels;
pub use label_sets::LabelSets;
pub use matching::Matching;
pub use projection::Projection;
pub use ranking::Ranking;
pub use recurrence::{
    Alignment, Beam, Coordinates, Derivation, DynamicProgram, EdgeChain, Move, ProjectiveTree,
    Recurrence, RuleTable, Rules, SecondOrderChain, SemiMarkov, Span, SpanTree,
};
pub use retrieval::Retrieval;
pub use searches::Searches;

pub(crate) use projection::Nearest;
pub(crate) use searches::Dynamic;

use crate::{Parts, Result};

/// The output space of one example, with a search for its best output.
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

    /// Fails if `output` is not in this space.
    fn check_output(&self, _output: &Self::Output) -> Result<()> {
        Ok(())
    }

    /// Fails if `truth` cannot be a true output. A problem calls this once for each example. By
    /// default any valid output can be true.
    fn check_truth(&self, truth: &Self::Output) -> Result<()> {
        self.check_output(truth)
    }

    /// Writes the task loss as a linear function of the output's parts, where that is possible, as
    /// for the Hamming loss. The loss is then said to *split*, and the output with the
    /// [least risk](Decision) takes one call of max. The default returns `None`: the loss does not
    /// split.
    ///
    /// For truths whose mean parts are `marginals`, the expected task loss of an output must be the
    /// returned constant plus ⟨`costs`, Φ(output)⟩. `costs` arrives as zeros, and both have one
    /// entry for each part.
    fn split_loss(&self, _marginals: &[f64], _costs: &mut [f64]) -> Option<f64> {
        None
    }

    /// A fast path for the Euclidean [projection](Projection) of `scores` onto the convex hull of
    /// all Φ(y). It writes the result to `marginals` and returns true. The default returns false,
    /// and the projection is then found by calls of max. Both slices have one entry for each part.
    fn project(&self, _scores: &[f64], _marginals: &mut [f64]) -> bool {
        false
    }

    /// Whether the searches may miss outputs. By default they do not.
    fn exactness(&self) -> Exactness {
        Exactness::Exact
    }

    /// How expensive a search is. Unless it is cheap, the dual solver tries to save calls.
    fn complexity(&self) -> Complexity {
        Complexity::High
    }

    /// The searches beside max that [`minimize`](crate::task::minimize) may use. That function
    /// picks its loss at run time, so it cannot rely on trait bounds. By default there are none.
    fn searches() -> Searches<Self>
    where
        Self: Sized,
    {
        Searches::max_only()
    }
}

/// Φ(`output`) as a new sparse vector.
pub(crate) fn parts_of<O: InferenceOracle + ?Sized>(oracle: &O, output: &O::Output) -> Parts {
    let mut parts = Parts::new();
    oracle.parts(output, &mut parts);
    parts
}

/// Φ(`output`) as a dense vector.
pub(crate) fn dense_parts<O: InferenceOracle>(oracle: &O, output: &O::Output) -> Result<Vec<f64>> {
    let mut dense = vec![0.0; oracle.num_parts()];
    parts_of(oracle, output).add_to(&mut dense, 1.0).map(|()| dense)
}

/// How far an oracle's searches can be trusted, from the most to the least.
///
/// Even an inexact oracle must return the true score of each output that it finds, and an exact sum
/// over some subset of the outputs. Lower bounds on the objective then still hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Exactness {
    /// No search misses an output.
    Exact,
    /// A search may miss outputs, but `max` gives an [upper bound](Scored::with_upper_bound). The
    /// hinge objective is computed from those bounds, so its gap is proved.
    Bounded,
    /// A search may miss outputs. The objective is then too low by an unknown amount, so no gap is
    /// proved.
    Approximate,
}

/// How expensive an oracle's search is. It affects the dual solver's strategy, but not the optimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Complexity {
    /// A search costs much more than computing the part scores, as for a graph cut or a parser.
    High,
    /// A search costs about as much as computing the part scores, as for a chain.
    Low,
    /// Each part is an independent binary choice, and the task loss counts the wrong ones.
    Separable,
}

/// An oracle that can list outputs from the best down.
#[diagnostic::on_unimplemented(
    message = "the oracle `{Self}` has no top-K search",
    note = "with max alone, use `WorkingSet::max_only()` or `ProjectionSmoothing`; or implement `TopKOracle`"
)]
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
#[diagnostic::on_unimplemented(
    message = "the oracle `{Self}` has no marginals",
    note = "with max alone, use `ProjectionLoss` or `Hinge`; or implement `ExpOracle`"
)]
pub trait ExpOracle: InferenceOracle {
    /// Sums over the distribution p(y) ∝ exp(score(y)/`mu`), and writes E\[Φ(y)\] to `marginals`.
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition>;

    /// Draws `count` independent outputs from that distribution, without a task loss.
    ///
    /// The default draws one part after another from its conditional marginal, at one or two calls
    /// of `marginals` for each. It fails unless the binary parts identify an output.
    fn sample(
        &self,
        scores: &[f64],
        mu: f64,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Self::Output>> {
        sampling::by_parts(self, (scores, mu), count, seed)
    }
}

/// An oracle that can search under slack rescaling, where the task loss multiplies the margin.
#[diagnostic::on_unimplemented(
    message = "the oracle `{Self}` has no search for slack rescaling",
    note = "use `Hinge`, or implement `SlackOracle`"
)]
pub trait SlackOracle: InferenceOracle {
    /// The output y with the highest ℓ(`truth`, y)·(1 + score(y) − score(`truth`)), and that value.
    fn max_rescaled(&self, scores: &[f64], truth: &Self::Output) -> Result<Scored<Self::Output>>;
}

/// An oracle that can average a square over all outputs, without listing them.
///
/// Let the rows of F be the parts of the k outputs, and L(:, y) their task losses. The mean square
/// needs only the moments FᵀF/k and FᵀL(:, y)/k, which are small where k is not.
#[diagnostic::on_unimplemented(
    message = "the oracle `{Self}` has no moments, which the quadratic loss needs",
    note = "`ProjectionLoss` is consistent too, and needs only max; or implement `MomentOracle`"
)]
pub trait MomentOracle: InferenceOracle {
    /// Returns ‖F·`scores` + L(:, `truth`)‖²/(2k), and adds its gradient to `gradient`.
    ///
    /// An oracle may first add one constant to all k scores, chosen to minimise the result, since
    /// that changes no prediction. It must do so if its parts cannot express a constant score.
    fn mean_square(
        &self,
        scores: &[f64],
        truth: &Self::Output,
        gradient: &mut [f64],
    ) -> Result<f64>;
}

/// The kind of search that a loss makes. Oracle calls are counted by kind.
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
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Scored<Y> {
    /// The output.
    pub output: Y,
    /// ⟨θ, Φ(output)⟩, plus the task loss in a loss-augmented search.
    pub score: f64,
    /// The upper bound minus the score. It is zero for an exact search.
    pub(crate) slack: f64,
}

impl<Y> Scored<Y> {
    /// Pairs an output with its score.
    pub fn new(output: Y, score: f64) -> Self {
        Self { output, score, slack: 0.0 }
    }

    /// Says that no output scores above `bound`, as the max of a [bounded](Exactness::Bounded)
    /// oracle does.
    #[must_use]
    pub fn with_upper_bound(self, bound: f64) -> Self {
        let slack = bound - self.score;
        Self { slack: if slack < 0.0 { 0.0 } else { slack }, ..self }
    }

    /// The bound that was given, or else the score.
    pub fn upper_bound(&self) -> f64 {
        self.score + self.slack
    }

    /// The same score and bound, with the output in another form.
    pub fn map<Z>(self, change: impl FnOnce(Y) -> Z) -> Scored<Z> {
        Scored { output: change(self.output), score: self.score, slack: self.slack }
    }

    fn rescored(self, factor: f64, shift: f64) -> Self {
        Self { score: factor * self.score + shift, slack: factor * self.slack, ..self }
    }
}

impl<Y: std::fmt::Debug> std::fmt::Debug for Scored<Y> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Scored");
        fields.field("output", &self.output).field("score", &self.score);
        if self.slack != 0.0 {
            fields.field("upper_bound", &self.upper_bound());
        }
        fields.finish()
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
    /// Makes the result from its two fields.
    pub fn new(log_partition: f64, expected_task_loss: f64) -> Self {
        Self { log_partition, expected_task_loss }
    }
}
