//! The approximate oracle of a recurrence.

mod frontier;

use super::derivation::Derivation;
use super::description::Recurrence;
use super::graph::Graph;
use super::order::Subset;
use super::space::Space;
use super::{inside, viterbi};
use crate::oracle::{
    Exactness, ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches, TopKOracle,
};
use crate::{Parts, Result, check};

/// Beam search over a [`Recurrence`] that has too many states to visit. It is
/// [approximate](Exactness::Approximate).
///
/// Partial outputs grow from the goal down, one rule at a time. Among those with the same
/// [size](Recurrence::size) left to derive, the best `width` are kept. Max, top-K and marginals are
/// then exact over all outputs that use only the kept states, and the truth's states if a truth is
/// given. If every partial output meets a dead end, the width is doubled, up to a
/// [limit](crate::Error::Limit).
///
/// It suits sequences. It knows nothing of the scores still to come, so it does badly where most
/// of them lie in the last rules, as in trees.
///
/// ```
/// use structmin::oracle::{Beam, InferenceOracle, SecondOrderChain};
///
/// let beam = Beam::new(SecondOrderChain::new(2, 2)?, 1)?;
/// let mut scores = vec![0.0; beam.num_parts()];
/// (scores[0], scores[3]) = (1.0, 1.0);
/// assert_eq!(beam.max(&scores, None)?.output.pieces(), [(0, 0), (1, 1)]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Beam<R: Recurrence> {
    space: Space<R>,
    width: usize,
}

impl<R: Recurrence> Beam<R> {
    /// A beam of `width` partial outputs, at least one. A faulty rule is reported only when a
    /// search meets it.
    pub fn new(recurrence: R, width: usize) -> Result<Self> {
        let width = check::at_least_one("the width of a beam", width)?;
        Ok(Self { space: Space::new(recurrence), width })
    }

    /// Keeps only the outputs whose every piece is allowed.
    #[must_use]
    pub fn allowing(mut self, allows: impl Fn(&R::Piece) -> bool + Send + Sync + 'static) -> Self
    where
        R::Piece: 'static,
    {
        self.space.restrict(allows);
        self
    }

    /// As [`DynamicProgram::output`](super::DynamicProgram::output). It visits only the states that
    /// these pieces lead to.
    pub fn output(
        &self,
        pieces: impl IntoIterator<Item = R::Piece>,
    ) -> Result<Derivation<R::Piece>> {
        self.space.parse(pieces.into_iter().collect())
    }

    fn prune<'a>(
        &'a self,
        scores: &[f64],
        truth: Option<&'a Derivation<R::Piece>>,
    ) -> Result<(Graph<'a, R>, Subset<R::State>)> {
        let graph = self.space.checked_graph(scores, truth)?;
        let mut kept = frontier::kept_states(&graph, scores, self.width)?;
        if let Some(truth) = truth {
            self.space.replay(&graph, truth, |state| kept.push(state))?;
        }
        let table = Subset::new(&graph, Some(kept))?;
        Ok((graph, table))
    }
}

impl<R: Recurrence> InferenceOracle for Beam<R> {
    type Output = Derivation<R::Piece>;

    fn num_parts(&self) -> usize {
        self.space.recurrence.num_parts()
    }

    fn parts(&self, output: &Self::Output, parts: &mut Parts) {
        parts.extend(output.parts.iter().map(|&part| (part, 1.0)));
    }

    fn task_loss(&self, truth: &Self::Output, output: &Self::Output) -> f64 {
        self.space.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Self::Output>) -> Result<Scored<Self::Output>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.space.recurrence.split_loss(marginals, costs)
    }

    fn check_output(&self, output: &Self::Output) -> Result<()> {
        self.space.check_output(output)
    }

    fn exactness(&self) -> Exactness {
        Exactness::Approximate
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp()
    }
}

impl<R: Recurrence> TopKOracle for Beam<R> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        ranking: &mut Ranking<Self::Output>,
    ) -> Result<()> {
        let (graph, table) = self.prune(scores, truth)?;
        viterbi::rank(&graph, &table, scores, ranking)
    }
}

impl<R: Recurrence> ExpOracle for Beam<R> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let (graph, table) = self.prune(scores, truth)?;
        inside::marginals(&graph, &table, (scores, mu), marginals)
    }
}
