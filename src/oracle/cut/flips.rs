//! The cost of flipping one node of a minimum cut, computed from the residual flow.
//!
//! The cost is the maximum flow that can still pass between the node and the terminal on its side,
//! through nodes with the same label. The nodes that it can still reach afterwards flip with it.

use super::flow_network::{Flow, FlowNetwork, least};

/// A breadth-first search around one node.
#[derive(Default)]
pub(super) struct Flips {
    reached: Vec<u32>,
    /// For each node: the arc back towards the start, or `UNSEEN`.
    way_back: Vec<u32>,
}

const UNSEEN: u32 = u32::MAX;
const START: u32 = u32::MAX - 1;

/// When a flip spreads along `arc`, the arc whose capacity it has to cut, and the reverse of that.
#[inline]
fn resisting(is_on: bool, arc: usize, reverse: usize) -> (usize, usize) {
    if is_on { (reverse, arc) } else { (arc, reverse) }
}

impl Flips {
    /// Pins `node` to `is_on`, and keeps the flow at its maximum. Returns false if it is pinned to
    /// the other label.
    pub fn force(
        &mut self,
        network: &FlowNetwork,
        flow: &mut Flow,
        node: usize,
        is_on: bool,
    ) -> bool {
        if flow.labels[node] != is_on {
            if self.drain(network, flow, node, f64::INFINITY) == f64::INFINITY {
                return false;
            }
            self.reached.iter().for_each(|&node| flow.labels[node as usize] = is_on);
        }
        flow.pin(node, is_on);
        true
    }

    /// The node that is cheapest to flip, and its cost, if that is below `limit`. It changes
    /// `flow`, which cannot be reused.
    pub fn cheapest(
        &mut self,
        network: &FlowNetwork,
        flow: &mut Flow,
        mut limit: f64,
    ) -> Option<(usize, f64)> {
        // Flipping one node alone gives a limit that keeps all later searches small.
        let mut found = None;
        for (node, &is_on) in flow.labels.iter().enumerate() {
            let terminal_cost = flow.terminal[node].abs();
            if terminal_cost < limit {
                let same_label =
                    network.leaving(node).filter(|&(_, next, _)| flow.labels[next] == is_on);
                let edge_costs =
                    same_label.map(|(arc, _, back)| flow.residual[resisting(is_on, arc, back).0]);
                let cost = terminal_cost + edge_costs.sum::<f64>();
                if cost < limit {
                    (found, limit) = (Some(node), cost);
                }
            }
        }
        for node in 0..flow.labels.len() {
            if flow.terminal[node].abs() < limit {
                let cost = self.drain(network, flow, node, limit);
                if cost < limit {
                    (found, limit) = (Some(node), cost);
                }
            }
            // No cheaper cut flips this node, so it can be merged into its terminal. The flow just
            // sent then becomes a circulation, which changes the cost of no cut.
            flow.pin(node, flow.labels[node]);
        }
        found.map(|node| (node, limit))
    }

    /// Sends flow between `start` and its terminal until `limit` is reached, and returns the
    /// amount. If that is below `limit`, `reached` holds the nodes that flip.
    fn drain(&mut self, network: &FlowNetwork, flow: &mut Flow, start: usize, limit: f64) -> f64 {
        let is_on = flow.labels[start];
        let mut cost = std::mem::take(&mut flow.terminal[start]).abs();
        self.way_back.resize(flow.labels.len(), UNSEEN);
        let mut met_terminal = true;
        while met_terminal && cost < limit {
            met_terminal = false;
            self.reached.clear();
            self.reached.push(start as u32);
            self.way_back[start] = START;
            let mut index = 0;
            while cost < limit
                && let Some(&node) = self.reached.get(index)
            {
                index += 1;
                let node = node as usize;
                if flow.terminal[node] != 0.0 {
                    met_terminal = true;
                    cost += self.augment(network, flow, node);
                    if flow.terminal[node] != 0.0 {
                        // The path to this node is saturated. The next round looks for another.
                        continue;
                    }
                }
                for (arc, next, reverse) in network.leaving(node) {
                    if self.way_back[next] == UNSEEN
                        && flow.labels[next] == is_on
                        && flow.residual[resisting(is_on, arc, reverse).0] > 0.0
                    {
                        self.way_back[next] = reverse as u32;
                        self.reached.push(next as u32);
                    }
                }
            }
            self.reached.iter().for_each(|&node| self.way_back[node as usize] = UNSEEN);
        }
        cost
    }

    /// Sends as much flow as the path to `end` allows, and returns the amount.
    fn augment(&self, network: &FlowNetwork, flow: &mut Flow, end: usize) -> f64 {
        let (is_on, mut node) = (flow.labels[end], end);
        let way = std::iter::from_fn(move || {
            let back = Some(self.way_back[node]).filter(|&arc| arc != START)? as usize;
            let (previous, forward) = network.follow(back);
            node = previous;
            Some(resisting(is_on, forward, back))
        });
        let room = flow.terminal[end].abs();
        let amount = way.clone().fold(room, |room, (arc, _)| least(room, flow.residual[arc]));
        way.for_each(|(arc, reverse)| flow.push(arc, reverse, amount));
        flow.terminal[end] -= if is_on { amount } else { -amount };
        amount
    }
}
