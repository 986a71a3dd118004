//! A graph laid out for flows, and a flow on it.

use std::ops::Range;

use crate::{Error, Result, check};

/// Arcs are numbered in 32 bits, with room for a few markers.
const MAX_SIZE: usize = 1 << 30;

#[derive(Debug)]
pub(super) struct FlowNetwork {
    pub edges: Vec<Edge>,
    /// Grouped by the node that they leave.
    pub arcs: Vec<Arc>,
    first_arcs: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub from: u32,
    pub to: u32,
    /// Forwards and backwards.
    pub arcs: [u32; 2],
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Arc {
    pub head: u32,
    pub reverse: u32,
}

/// The residual capacities. The nodes that are on lie on the source's side of the cut.
#[derive(Default)]
pub(super) struct Flow {
    /// For each arc.
    pub residual: Vec<f64>,
    /// For each node: from the source if positive, to the sink if negative.
    pub terminal: Vec<f64>,
    /// A minimum cut, once the flow is at its maximum.
    pub labels: Vec<bool>,
}

impl FlowNetwork {
    pub fn new(nodes: usize, ends: impl IntoIterator<Item = (usize, usize)>) -> Result<Self> {
        let check_size =
            |name, size: usize| check::parameter(name, size as f64, size < MAX_SIZE, "below 2^30");
        check_size("the number of nodes", nodes)?;
        let (mut edges, mut first_arcs) = (Vec::new(), vec![0; nodes + 1]);
        for (from, to) in ends {
            check::index("node", from.max(to), nodes)?;
            check_size("the number of edges", edges.len() + 1)?;
            if from == to {
                let edge = edges.len();
                return Err(Error::InvalidInput(format!(
                    "edge {edge} joins node {from} to itself"
                )));
            }
            // For now, each arc's index among the arcs of its node. The node's offset is added
            // below.
            let arcs = [from, to].map(|node| {
                first_arcs[node + 1] += 1;
                first_arcs[node + 1] - 1
            });
            edges.push(Edge { from: from as u32, to: to as u32, arcs });
        }
        for node in 0..nodes {
            first_arcs[node + 1] += first_arcs[node];
        }
        let mut arcs = vec![Arc::default(); 2 * edges.len()];
        for Edge { from, to, arcs: [forward, backward] } in &mut edges {
            *forward += first_arcs[*from as usize];
            *backward += first_arcs[*to as usize];
            arcs[*forward as usize] = Arc { head: *to, reverse: *backward };
            arcs[*backward as usize] = Arc { head: *from, reverse: *forward };
        }
        Ok(Self { edges, arcs, first_arcs })
    }

    pub fn num_nodes(&self) -> usize {
        self.first_arcs.len() - 1
    }

    #[inline]
    pub fn arcs_of(&self, node: usize) -> Range<usize> {
        self.first_arcs[node] as usize..self.first_arcs[node + 1] as usize
    }

    /// Each arc out of `node`: its index, its head and its reverse.
    #[inline]
    pub fn leaving(&self, node: usize) -> impl Iterator<Item = (usize, usize, usize)> + '_ {
        let range = self.arcs_of(node);
        let arcs = range.clone().zip(&self.arcs[range]);
        arcs.map(|(index, arc)| (index, arc.head as usize, arc.reverse as usize))
    }

    /// The head and the reverse of an arc.
    #[inline]
    pub fn follow(&self, arc: usize) -> (usize, usize) {
        let Arc { head, reverse } = self.arcs[arc];
        (head as usize, reverse as usize)
    }
}

impl Flow {
    pub fn copy_from(&mut self, other: &Self) {
        self.residual.clone_from(&other.residual);
        self.terminal.clone_from(&other.terminal);
        self.labels.clone_from(&other.labels);
    }

    /// Sends `amount` along `arc`.
    #[inline]
    pub fn push(&mut self, arc: usize, reverse: usize, amount: f64) {
        self.residual[arc] -= amount;
        self.residual[reverse] += amount;
    }

    /// Fixes the label of `node`, by giving its terminal arc infinite capacity.
    #[inline]
    pub fn pin(&mut self, node: usize, is_on: bool) {
        self.terminal[node] = if is_on { f64::INFINITY } else { f64::NEG_INFINITY };
    }
}

/// The smaller of two numbers that are not NaN, in one instruction.
#[inline]
pub(super) fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
