//! Dependency trees.

mod contraction;
mod enumeration;
mod matrix_tree;
mod remainder;
mod rivals;
mod search;

use std::cell::Cell;

use super::scores::{check_scores, check_size, count_wrong, hamming};
use super::{ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches, TopKOracle};
use crate::{Error, Parts, Result, check, scratch};

thread_local! {
    static ARCS: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// All dependency trees over `len` words, scored by their arcs. Arcs may cross.
///
/// An output gives each word's head as CoNLL files do: words count from 1, and 0 is the root. The
/// parts are a `len × (len + 1)` matrix in row-major order, with a row for each word and a column
/// for each head. A score of −∞ forbids an arc, and that of a word under itself is never used. The
/// task loss is the number of wrong heads.
///
/// Max (Chu-Liu-Edmonds) and each further output of top-K take O(n²) time. Top-K searches only the
/// words whose heads may change among the K best trees. It uses branch and bound if those are few,
/// and [`rank_by_max_marginals`](super::rank_by_max_marginals) otherwise. Marginals come from the
/// matrix-tree theorem in O(n³). Nothing overflows at any μ, and a marginal's error is about
/// 10⁻¹⁶·score/μ.
///
/// ```
/// use structmin::oracle::{DependencyTree, InferenceOracle};
///
/// let scores = [5.0, 0.0, 0.0, /* second word */ 5.0, 1.0, 0.0];
/// let tree = DependencyTree::new(2)?;
/// assert_eq!(tree.max(&scores, None)?.output, [0, 1]);
/// assert_eq!(tree.with_several_roots().max(&scores, None)?.output, [0, 0]);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # References
///
/// Camerini, Fratta and Maffioli, *The K Best Spanning Arborescences of a Network*, 1980. Koo,
/// Globerson, Carreras and Collins, *Structured Prediction Models via the Matrix-Tree Theorem*,
/// 2007.
#[derive(Clone, Debug)]
pub struct DependencyTree {
    len: usize,
    has_one_root: bool,
}

impl DependencyTree {
    /// The trees in which exactly one word hangs from the root.
    pub fn new(len: usize) -> Result<Self> {
        check_size("the squared length", 2.0 * (len as f64 + 1.0).powi(2))?;
        Ok(Self { len, has_one_root: true })
    }

    /// Lets any number of words hang from the root.
    #[must_use]
    pub fn with_several_roots(self) -> Self {
        Self { has_one_root: false, ..self }
    }

    fn arcs<'a>(&self, heads: &'a [usize]) -> impl Iterator<Item = usize> + use<'a> {
        let width = self.len + 1;
        heads.iter().enumerate().map(move |(word, head)| word * width + head)
    }

    fn check_heads(&self, heads: &[usize]) -> Result<()> {
        check::length("heads", self.len, heads.len())?;
        heads.iter().try_for_each(|&head| check::index("head", head, self.len + 1))
    }

    /// Runs `search` on the scores with the task loss added, and self-loops forbidden.
    fn with_arcs<R>(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        search: impl FnOnce(&[f64]) -> Result<R>,
    ) -> Result<R> {
        check_scores(self.num_parts(), scores)?;
        scratch::with(&ARCS, |arcs| {
            let error_cost = f64::from(truth.is_some());
            arcs.clear();
            arcs.extend(scores.iter().map(|score| score + error_cost));
            if let Some(truth) = truth {
                self.check_heads(truth)?;
                self.arcs(truth).for_each(|arc| arcs[arc] = scores[arc]);
            }
            arcs.iter_mut().skip(1).step_by(self.len + 2).for_each(|arc| *arc = f64::NEG_INFINITY);
            search(arcs)
        })
    }
}

impl InferenceOracle for DependencyTree {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.len * (self.len + 1)
    }

    fn parts(&self, output: &Vec<usize>, parts: &mut Parts) {
        parts.extend(self.arcs(output).map(|arc| (arc, 1.0)));
    }

    fn task_loss(&self, truth: &Vec<usize>, output: &Vec<usize>) -> f64 {
        hamming(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        count_wrong(marginals, costs)
    }

    fn check_output(&self, heads: &Vec<usize>) -> Result<()> {
        self.check_heads(heads)?;
        let reaches_root = |word| {
            (0..self.len).try_fold(word, |word: usize, _| heads[word].checked_sub(1)).is_none()
        };
        if let Some(word) = (0..self.len).find(|&word| !reaches_root(word)) {
            let word = word + 1;
            return Err(Error::InvalidOutput(format!("the heads above word {word} form a cycle")));
        }
        let roots = heads.iter().filter(|&&head| head == 0).count();
        if self.has_one_root && roots > 1 {
            return Err(Error::InvalidOutput(format!("{roots} words hang from the root, not one")));
        }
        Ok(())
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp()
    }
}

impl TopKOracle for DependencyTree {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        ranking: &mut Ranking<Vec<usize>>,
    ) -> Result<()> {
        self.with_arcs(scores, truth, |arcs| search::rank(self, arcs, ranking))
    }
}

impl ExpOracle for DependencyTree {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        check::positive("mu", mu)?;
        check::length("marginals", self.num_parts(), marginals.len())?;
        let log_partition =
            self.with_arcs(scores, truth, |arcs| matrix_tree::sum(self, arcs, mu, marginals))?;
        let expected = |truth: &Vec<usize>| self.arcs(truth).map(|arc| 1.0 - marginals[arc]).sum();
        Ok(Partition::new(log_partition, truth.map_or(0.0, expected)))
    }
}
