//! The exact oracle of a recurrence.

use std::sync::Arc;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::derivation::Derivation;
use super::description::Recurrence;
use super::order::Grid;
use super::space::Space;
use super::{inside, viterbi};
use crate::oracle::{ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches, TopKOracle};
use crate::{Error, Parts, Result, check};

/// All derivations of a [`Recurrence`], with max, top-K, marginals and samples.
///
/// Max runs the rules once, and the marginals twice. A further output of top-K runs only those of
/// its own states. A search holds a few numbers for each state and part, and nothing for a rule.
///
/// ```
/// use structmin::oracle::{DynamicProgram, InferenceOracle, SemiMarkov, Span};
///
/// let oracle = DynamicProgram::new(SemiMarkov::new(3, 1, 2)?)?;
/// let truth = oracle.output([Span::new(0..2, 0), Span::new(2..3, 0)])?;
/// let rival = oracle.max(&[0.0; 7], Some(&truth))?;
/// assert_eq!(rival.output.pieces(), [Span::new(0..1, 0), Span::new(1..3, 0)]);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # Reference
///
/// Goodman, *Semiring Parsing*, Computational Linguistics 1999.
#[derive(Clone, Debug)]
pub struct DynamicProgram<R: Recurrence> {
    space: Space<R>,
    grid: Arc<Grid<R::State>>,
}

impl<R: Recurrence> DynamicProgram<R> {
    /// Orders the states. Clones share that order.
    ///
    /// # Errors
    ///
    /// If a state is derived from itself, a rule has a part or a child that does not exist, or
    /// there are more than 2²⁸ states up to the [last](Recurrence::last).
    pub fn new(recurrence: R) -> Result<Self> {
        let space = Space::new(recurrence);
        Ok(Self { grid: Arc::new(Grid::new(&space.graph(None))?), space })
    }

    /// The recurrence.
    pub fn recurrence(&self) -> &R {
        &self.space.recurrence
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

    /// The output that has exactly these pieces, in any order. Fails if no derivation has them, or
    /// if two do, which shows that the recurrence is ambiguous.
    pub fn output(
        &self,
        pieces: impl IntoIterator<Item = R::Piece>,
    ) -> Result<Derivation<R::Piece>> {
        self.space.parse(pieces.into_iter().collect())
    }

    /// Draws `count` independent outputs from p(y) ∝ exp(score(y)/`mu`).
    pub fn sample(
        &self,
        scores: &[f64],
        mu: f64,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Derivation<R::Piece>>> {
        let graph = self.space.checked_graph(scores, None)?;
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        inside::sample(&graph, &*self.grid, (scores, mu), count, random)
    }
}

impl<R: Recurrence> InferenceOracle for DynamicProgram<R> {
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

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp()
    }
}

impl<R: Recurrence> TopKOracle for DynamicProgram<R> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        ranking: &mut Ranking<Self::Output>,
    ) -> Result<()> {
        viterbi::rank(&self.space.checked_graph(scores, truth)?, &*self.grid, scores, ranking)
    }
}

impl<R: Recurrence> ExpOracle for DynamicProgram<R> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Self::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let graph = self.space.checked_graph(scores, truth)?;
        if truth.is_none()
            && graph.filter.is_none()
            && let Some(sum) = self.recurrence().sum(scores, check::positive("mu", mu)?, marginals)
        {
            return (sum > f64::NEG_INFINITY)
                .then(|| Partition::new(sum, 0.0))
                .ok_or(Error::Infeasible);
        }
        inside::marginals(&graph, &*self.grid, (scores, mu), marginals)
    }

    fn sample(
        &self,
        scores: &[f64],
        mu: f64,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Self::Output>> {
        Self::sample(self, scores, mu, count, seed)
    }
}
