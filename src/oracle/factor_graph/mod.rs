//! Factor graphs: trees, forests, and loops by junction tree.

mod best_assignments;
mod builder;
mod elimination;
mod junction_tree;
mod layout;
mod messages;
mod relaxation;

pub use builder::FactorGraphBuilder;
pub use relaxation::{DualDecomposition, LocalPolytope};

use std::ops::Range;
use std::sync::Arc;

use super::scores::{check_scores, hamming};
use super::{ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches, TopKOracle};
use crate::{Parts, Result, check};
use junction_tree::JunctionTree;
use layout::Layout;
use messages::Messages;

/// All assignments of discrete variables, scored by each value and by factors over several.
///
/// The parts are the values of each variable, followed by the table of each factor in the order
/// that they were added. In a table the last variable changes fastest. A score of −∞ forbids its
/// part. The task loss is the number of wrong variables.
///
/// Inference is exact on any graph, in time and memory that are linear in the
/// [tables of its junction tree](Self::table_size). On a tree or forest those are the factors' own.
/// A further output of top-K costs a scan of the variables. Clones share the graph.
///
/// ```
/// use structmin::oracle::{FactorGraph, InferenceOracle};
///
/// // Three binary variables in a loop. One table serves all pairs, and rewards differing.
/// let graph = FactorGraph::builder([2, 2, 2])?.factor([0, 1])?;
/// let graph = graph.tied_factor([1, 2], 0)?.tied_factor([2, 0], 0)?.build()?;
/// let scores = [0.0, 0.5, 0.0, 0.2, 0.0, -0.1, /* table */ 0.0, 1.0, 1.0, 0.0];
/// assert_eq!(graph.max(&scores, None)?.output, [1, 1, 0]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FactorGraph {
    layout: Arc<Layout>,
    tree: Arc<JunctionTree>,
}

impl FactorGraph {
    /// Starts a graph whose variables have these numbers of values, each at least 1.
    pub fn builder(cardinalities: impl IntoIterator<Item = usize>) -> Result<FactorGraphBuilder> {
        FactorGraphBuilder::new(cardinalities)
    }

    /// The entries in all tables of the junction tree, which one call works through.
    pub fn table_size(&self) -> usize {
        self.tree.table_size
    }

    /// The parts of a variable's values, if there is such a variable.
    pub fn variable_parts(&self, variable: usize) -> Option<Range<usize>> {
        self.layout.variables.get(variable).cloned()
    }

    /// The parts of a factor's table, if there is such a factor.
    pub fn factor_parts(&self, factor: usize) -> Option<Range<usize>> {
        self.layout.factors.get(factor).map(|factor| factor.parts.clone())
    }

    fn with_messages<R>(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        work: impl FnOnce(&mut Messages) -> Result<R>,
    ) -> Result<R> {
        check_scores(self.num_parts(), scores)?;
        truth.map_or(Ok(()), |truth| self.check_output(truth))?;
        Messages::with(&self.tree, scores, |messages| {
            for (parts, &right) in self.layout.variables.iter().zip(truth.into_iter().flatten()) {
                let values = &mut messages.scores()[parts.clone()];
                values.iter_mut().for_each(|score| *score += 1.0);
                values[right] = scores[parts.start + right];
            }
            work(messages)
        })
    }
}

impl InferenceOracle for FactorGraph {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.layout.num_parts
    }

    fn parts(&self, output: &Vec<usize>, parts: &mut Parts) {
        self.layout.parts(output, parts);
    }

    fn task_loss(&self, truth: &Vec<usize>, output: &Vec<usize>) -> f64 {
        hamming(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.layout.split_loss(marginals, costs)
    }

    fn check_output(&self, output: &Vec<usize>) -> Result<()> {
        self.layout.check_assignment(output)
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp()
    }
}

impl TopKOracle for FactorGraph {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        ranking: &mut Ranking<Vec<usize>>,
    ) -> Result<()> {
        self.with_messages(scores, truth, |messages| best_assignments::rank(messages, ranking))
    }
}

impl ExpOracle for FactorGraph {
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
            self.with_messages(scores, truth, |messages| messages.sum(mu, marginals))?;
        let pairs = self.layout.variables.iter().zip(truth.into_iter().flatten());
        let task_loss =
            pairs.fold(0.0, |sum, (parts, right)| sum + (1.0 - marginals[parts.start + right]));
        Ok(Partition::new(log_partition, task_loss))
    }
}
