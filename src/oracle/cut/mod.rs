//! Binary labels on a graph, by minimum cut.

mod flips;
mod flow_network;
mod max_flow;
mod search;

use std::sync::Arc;

use super::scores::check_cost;
use super::{InferenceOracle, Ranking, Scored, Searches, TopKOracle, rank_by_max_marginals};
use crate::{Error, Parts, Result, check};
use flow_network::FlowNetwork;
use search::Search;

/// All ways to turn the nodes of a graph on or off, where neighbours prefer to agree.
///
/// | Parts | Value | Score |
/// |---|---|---|
/// | one for each node | 1 if it is on | any, or −∞ to keep it off |
/// | then one for each edge, by default | −1 if its ends differ | finite and not negative |
/// | or [four for each edge](Self::with_pair_tables) | 1 for the labels of its ends: 00, 01, 10, 11 | finite, with s₀₀ + s₁₁ ≥ s₀₁ + s₁₀ |
///
/// An edge that breaks its rule is [`Error::NotSubmodular`]. In training, give the edges features
/// that are not negative, and [bound](crate::problem::Bounds) their weights below by zero.
///
/// The task loss is the number of wrong nodes, unless [costs](Self::with_error_costs) are given.
/// Max computes one maximum flow. Top-K starts from that flow and reroutes it near the nodes that
/// it flips, so each further output usually costs less than the first. Clones share the graph.
///
/// ```
/// use structmin::oracle::{GraphCut, InferenceOracle};
///
/// let path = GraphCut::new(3, [(0, 1), (1, 2)])?;
/// let scores = [2.0, -1.0, 2.0, /* edges */ 1.0, 1.0];
/// assert_eq!(path.max(&scores, None)?.output, [true, true, true]);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # References
///
/// Boykov and Kolmogorov, *An Experimental Comparison of Min-Cut/Max-Flow Algorithms for Energy
/// Minimization in Vision*, 2004. Kohli and Torr, *Measuring Uncertainty in Graph Cut Solutions*,
/// 2006.
#[derive(Clone, Debug)]
pub struct GraphCut {
    network: Arc<FlowNetwork>,
    has_tables: bool,
    /// The task loss of a wrong node, by its true label.
    error_costs: [f64; 2],
    fixed: Vec<(usize, bool)>,
}

impl GraphCut {
    /// A graph of `nodes` nodes. Each edge joins two different ones, and may be repeated.
    pub fn new(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Result<Self> {
        let network = Arc::new(FlowNetwork::new(nodes, edges)?);
        Ok(Self { network, has_tables: false, error_costs: [1.0; 2], fixed: Vec::new() })
    }

    /// Pixels in row-major order. Each has an edge to its right neighbour, then one to its lower.
    pub fn grid(height: usize, width: usize) -> Result<Self> {
        let nodes = height.saturating_mul(width);
        let edges = (0..nodes).flat_map(|node| {
            let right = ((node + 1) % width != 0).then_some((node, node + 1));
            right.into_iter().chain((width < nodes - node).then_some((node, node + width)))
        });
        Self::new(nodes, edges)
    }

    /// Gives each edge a score for each pair of labels.
    #[must_use]
    pub fn with_pair_tables(self) -> Self {
        Self { has_tables: true, ..self }
    }

    /// Charges `missed` for a node that should be on, and `spurious` for one that should be off.
    pub fn with_error_costs(self, missed: f64, spurious: f64) -> Result<Self> {
        let missed = check_cost("the cost of a missed node", missed)?;
        let spurious = check_cost("the cost of a spurious node", spurious)?;
        Ok(Self { error_costs: [spurious, missed], ..self })
    }

    /// Removes the outputs in which `node` has the other label.
    pub fn fix(mut self, node: usize, is_on: bool) -> Result<Self> {
        check::index("node", node, self.num_nodes())?;
        self.fixed.push((node, is_on));
        Ok(self)
    }

    /// The number of nodes.
    pub fn num_nodes(&self) -> usize {
        self.network.num_nodes()
    }

    /// The edges, in the order of their parts.
    pub fn edges(&self) -> impl ExactSizeIterator<Item = (usize, usize)> + '_ {
        self.network.edges.iter().map(|edge| (edge.from as usize, edge.to as usize))
    }
}

impl InferenceOracle for GraphCut {
    type Output = Vec<bool>;

    fn num_parts(&self) -> usize {
        self.num_nodes() + self.edges().len() * if self.has_tables { 4 } else { 1 }
    }

    fn parts(&self, output: &Vec<bool>, parts: &mut Parts) {
        parts.extend((0..).zip(output).filter(|(_, is_on)| **is_on).map(|(node, _)| (node, 1.0)));
        let (start, label) =
            (self.num_nodes(), |node| usize::from(output.get(node) == Some(&true)));
        for (edge, (from, to)) in self.edges().enumerate() {
            if self.has_tables {
                parts.push(start + 4 * edge + 2 * label(from) + label(to), 1.0);
            } else if label(from) != label(to) {
                parts.push(start + edge, -1.0);
            }
        }
    }

    fn task_loss(&self, truth: &Vec<bool>, output: &Vec<bool>) -> f64 {
        let (mut missed, mut spurious) = (0u32, 0u32);
        for (&truth, &is_on) in truth.iter().zip(output) {
            missed += u32::from(truth & !is_on);
            spurious += u32::from(!truth & is_on);
        }
        f64::from(spurious) * self.error_costs[0] + f64::from(missed) * self.error_costs[1]
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<Scored<Vec<bool>>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let ([spurious, missed], nodes) = (self.error_costs, &marginals[..self.num_nodes()]);
        costs
            .iter_mut()
            .zip(nodes)
            .for_each(|(cost, on)| *cost = spurious * (1.0 - on) - missed * on);
        Some(missed * nodes.iter().sum::<f64>())
    }

    fn check_output(&self, output: &Vec<bool>) -> Result<()> {
        check::length("labels in the output", self.num_nodes(), output.len())?;
        match self.fixed.iter().find(|&&(node, is_on)| output[node] != is_on) {
            Some((node, is_on)) => {
                Err(Error::InvalidOutput(format!("node {node} is fixed to {is_on}")))
            }
            None => Ok(()),
        }
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k()
    }
}

impl TopKOracle for GraphCut {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Vec<bool>>,
        ranking: &mut Ranking<Vec<bool>>,
    ) -> Result<()> {
        Search::with(self, scores, truth, |search| rank_by_max_marginals(search, ranking))
    }
}
