//! One call of the cut oracle: scores become capacities, and constraints reuse the first flow.

use std::cell::Cell;

use super::GraphCut;
use super::flips::Flips;
use super::flow_network::Flow;
use super::max_flow::Trees;
use crate::oracle::scores::{check_scores, unusable};
use crate::oracle::{ConstrainedMax, Constraint, InferenceOracle, MaxMarginal, Scored};
use crate::{Error, Result, check, scratch};

#[derive(Default)]
struct Buffers {
    /// The maximum flow without constraints. `constrained` is a copy to which constraints are
    /// applied.
    first: Flow,
    constrained: Flow,
    trees: Trees,
    flips: Flips,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

pub(super) struct Search<'a> {
    graph: &'a GraphCut,
    scores: &'a [f64],
    truth: Option<&'a Vec<bool>>,
    buffers: &'a mut Buffers,
}

impl Search<'_> {
    pub fn with<R>(
        graph: &GraphCut,
        scores: &[f64],
        truth: Option<&Vec<bool>>,
        work: impl FnOnce(&mut Search) -> Result<R>,
    ) -> Result<R> {
        check_scores(graph.num_parts(), scores)?;
        scratch::with(&BUFFERS, |buffers| {
            set_capacities(graph, scores, truth, &mut buffers.first)?;
            buffers.trees.maximise(&graph.network, &mut buffers.first);
            work(&mut Search { graph, scores, truth, buffers })
        })
    }

    /// Applies `constraints` in order, and returns whether they can all hold. A constraint that the
    /// current cut already satisfies changes no label. So even under ties, the result is the output
    /// that the ranking holds for these constraints.
    fn constrain(&mut self, constraints: &[Constraint]) -> bool {
        let Buffers { first, constrained, flips, .. } = self.buffers;
        constrained.copy_from(first);
        let network = &self.graph.network;
        constraints.iter().all(|constraint| {
            flips.force(network, constrained, constraint.variable, constraint.allows(1))
        })
    }

    /// Computes the score from the labels, because the value of the flow accumulates rounding
    /// errors.
    fn scored(&self, labels: &[bool]) -> Scored<Vec<bool>> {
        let (of_nodes, of_edges) = self.scores.split_at(labels.len());
        let when = |holds: bool, score: f64| f64::from_bits(score.to_bits() * u64::from(holds));
        let mut score: f64 = labels.iter().zip(of_nodes).map(|(&on, &score)| when(on, score)).sum();
        let ends = self.graph.edges().map(|(from, to)| (labels[from], labels[to]));
        if self.graph.has_tables {
            let chosen =
                |((a, b), table): (_, &[f64; 4])| table[2 * usize::from(a) + usize::from(b)];
            score += ends.zip(of_edges.as_chunks().0).map(chosen).sum::<f64>();
        } else {
            score -= ends.zip(of_edges).map(|((a, b), &score)| when(a != b, score)).sum::<f64>();
        }
        let output = labels.to_vec();
        score += self.truth.map_or(0.0, |truth| self.graph.task_loss(truth, &output));
        Scored::new(output, score)
    }
}

impl ConstrainedMax for Search<'_> {
    type Output = Vec<bool>;

    fn num_variables(&self) -> usize {
        self.graph.num_nodes()
    }

    fn value(&self, output: &Vec<bool>, node: usize) -> usize {
        usize::from(output[node])
    }

    fn max(&mut self, constraints: &[Constraint]) -> Result<Option<Scored<Vec<bool>>>> {
        if constraints.is_empty() {
            return Ok(Some(self.scored(&self.buffers.first.labels)));
        }
        Ok(self.constrain(constraints).then(|| self.scored(&self.buffers.constrained.labels)))
    }

    fn runner_up(
        &mut self,
        constraints: &[Constraint],
        best: &Scored<Vec<bool>>,
        floor: f64,
    ) -> Result<Option<MaxMarginal>> {
        self.constrain(constraints);
        let Buffers { constrained, flips, .. } = self.buffers;
        let cheapest = flips.cheapest(&self.graph.network, constrained, best.score - floor);
        Ok(cheapest.map(|(node, cost)| {
            MaxMarginal::new(node, usize::from(!best.output[node]), best.score - cost)
        }))
    }
}

fn set_capacities(
    graph: &GraphCut,
    scores: &[f64],
    truth: Option<&Vec<bool>>,
    flow: &mut Flow,
) -> Result<()> {
    let nodes = graph.num_nodes();
    flow.terminal.clear();
    flow.terminal.extend_from_slice(&scores[..nodes]);
    if let Some(truth) = truth {
        check::length("labels in the output", nodes, truth.len())?;
        let loss_gain = [graph.error_costs[0], -graph.error_costs[1]];
        flow.terminal
            .iter_mut()
            .zip(truth)
            .for_each(|(gain, &on)| *gain += loss_gain[usize::from(on)]);
    }
    flow.residual.resize(graph.network.arcs.len(), 0.0);
    for (index, edge) in graph.network.edges.iter().enumerate() {
        let ends = (edge.from as usize, edge.to as usize);
        let penalty = if graph.has_tables {
            split_table(scores, nodes + 4 * index, ends, &mut flow.terminal)?
        } else {
            scores[nodes + index]
        };
        if penalty < 0.0 {
            return Err(Error::NotSubmodular { edge: index, ends, reward: -penalty });
        }
        edge.arcs.iter().for_each(|&arc| flow.residual[arc as usize] = penalty);
    }
    for &(node, is_on) in &graph.fixed {
        let gain = flow.terminal[node];
        if gain.is_infinite() && (gain > 0.0) != is_on {
            return Err(Error::Infeasible);
        }
        flow.pin(node, is_on);
    }
    Ok(())
}

/// Splits the table at `start` into a gain for each end, which it adds to `gains`, and a penalty
/// for differing labels, which it returns.
fn split_table(
    scores: &[f64],
    start: usize,
    ends: (usize, usize),
    gains: &mut [f64],
) -> Result<f64> {
    let table: [f64; 4] = std::array::from_fn(|entry| scores[start + entry]);
    if let Some(entry) = table.iter().position(|score| score.is_infinite()) {
        return Err(unusable(start + entry, table[entry]));
    }
    let [neither, second, first, both] = table;
    let penalty = ((neither + both) - (second + first)) / 2.0;
    gains[ends.0] += first - neither + penalty;
    gains[ends.1] += second - neither + penalty;
    let rounding = 2.0 * f64::EPSILON * table.iter().map(|score| score.abs()).sum::<f64>();
    Ok(if penalty < -rounding { penalty } else { penalty.max(0.0) })
}
