//! Maximum flow by the method of Boykov and Kolmogorov.
//!
//! One tree of unsaturated arcs grows from the source and one from the sink. Where they touch,
//! flow is sent along the path. Nodes that this cuts off look for a new parent, so that the trees
//! are repaired instead of regrown.

use std::collections::VecDeque;

use super::flow_network::{Flow, FlowNetwork, least};

/// Special values of `parent_arc`.
const FREE: u32 = u32::MAX;
const ORPHAN: u32 = u32::MAX - 1;
const ROOT: u32 = u32::MAX - 2;

#[derive(Clone, Copy)]
struct Node {
    /// The arc from this node to its parent, and that parent.
    parent_arc: u32,
    parent: u32,
    /// The value of `clock` when `depth` was last known to be right.
    stamp: u32,
    depth: u32,
    in_source: bool,
    is_active: bool,
}

#[derive(Default)]
pub(super) struct Trees {
    nodes: Vec<Node>,
    active: VecDeque<u32>,
    orphans: VecDeque<u32>,
    clock: u32,
}

impl Trees {
    /// Raises `flow` to its maximum, and labels the nodes that the source still reaches.
    pub fn maximise(&mut self, network: &FlowNetwork, flow: &mut Flow) {
        saturate_short_paths(network, flow);
        self.reset(flow);
        while let Some(node) = self.active.pop_front() {
            let node = node as usize;
            // A node is scanned until it no longer touches the other tree.
            while self.nodes[node].parent_arc != FREE
                && let Some(bridge) = self.grow(network, flow, node)
            {
                self.tick();
                self.augment(network, flow, bridge);
                while let Some(orphan) = self.orphans.pop_front() {
                    self.adopt(network, flow, orphan as usize);
                }
            }
            self.nodes[node].is_active = false;
        }
        flow.labels.clear();
        flow.labels.extend(self.nodes.iter().map(|node| node.parent_arc != FREE && node.in_source));
    }

    fn reset(&mut self, flow: &Flow) {
        self.clock = 0;
        self.nodes.clear();
        self.nodes.extend(flow.terminal.iter().map(|&capacity| Node {
            parent_arc: if capacity == 0.0 { FREE } else { ROOT },
            parent: 0,
            stamp: 0,
            depth: 1,
            in_source: capacity > 0.0,
            is_active: capacity != 0.0,
        }));
        self.active
            .extend((0..).zip(&self.nodes).filter(|(_, node)| node.is_active).map(|(i, _)| i));
    }

    fn tick(&mut self) {
        if self.clock == u32::MAX {
            self.clock = 0;
            self.nodes.iter_mut().for_each(|node| (node.stamp, node.depth) = (0, 1));
        }
        self.clock += 1;
    }

    #[inline]
    fn activate(&mut self, node: usize) {
        if !std::mem::replace(&mut self.nodes[node].is_active, true) {
            self.active.push_back(node as u32);
        }
    }

    /// Adds the free neighbours of `node` to its tree. Returns an arc from the source's tree to the
    /// sink's, if it finds one.
    #[inline]
    fn grow(&mut self, network: &FlowNetwork, flow: &Flow, node: usize) -> Option<usize> {
        let Node { stamp, depth, in_source, .. } = self.nodes[node];
        for (arc, next, reverse) in network.leaving(node) {
            let carrier = if in_source { arc } else { reverse };
            if flow.residual[carrier] <= 0.0 {
                continue;
            }
            let other = &mut self.nodes[next];
            let is_free = other.parent_arc == FREE;
            if !is_free && other.in_source != in_source {
                return Some(carrier);
            }
            if is_free || (other.stamp <= stamp && other.depth > depth) {
                let (parent_arc, parent) = (reverse as u32, node as u32);
                *other = Node { parent_arc, parent, stamp, depth: depth + 1, in_source, ..*other };
                if is_free {
                    self.activate(next);
                }
            }
        }
        None
    }

    fn augment(&mut self, network: &FlowNetwork, flow: &mut Flow, bridge: usize) {
        let (sink_end, back) = network.follow(bridge);
        let ends = [(network.follow(back).0, true), (sink_end, false)];
        // The arc that carries flow between a node and its parent, and its reverse.
        let carrier = |node: &Node, in_source| {
            let (up, down) = (node.parent_arc as usize, network.follow(node.parent_arc as usize).1);
            if in_source { (down, up) } else { (up, down) }
        };
        let mut amount = flow.residual[bridge];
        for (mut node, in_source) in ends {
            while self.nodes[node].parent_arc != ROOT {
                amount = least(amount, flow.residual[carrier(&self.nodes[node], in_source).0]);
                node = self.nodes[node].parent as usize;
            }
            amount = least(amount, flow.terminal[node].abs());
        }
        flow.push(bridge, back, amount);
        for (mut node, in_source) in ends {
            while self.nodes[node].parent_arc != ROOT {
                let (arc, reverse) = carrier(&self.nodes[node], in_source);
                flow.push(arc, reverse, amount);
                if flow.residual[arc] <= 0.0 {
                    self.nodes[node].parent_arc = ORPHAN;
                    self.orphans.push_front(node as u32);
                }
                node = self.nodes[node].parent as usize;
            }
            flow.terminal[node] -= if in_source { amount } else { -amount };
            if flow.terminal[node] == 0.0 {
                self.nodes[node].parent_arc = ORPHAN;
                self.orphans.push_front(node as u32);
            }
        }
    }

    /// Gives `orphan` the parent that is nearest to the terminal, or sets it free.
    fn adopt(&mut self, network: &FlowNetwork, flow: &Flow, orphan: usize) {
        let in_source = self.nodes[orphan].in_source;
        let is_same_tree = |node: &Node| node.parent_arc != FREE && node.in_source == in_source;
        let can_feed = |arc, reverse| flow.residual[if in_source { reverse } else { arc }] > 0.0;
        let (mut parent_arc, mut parent, mut depth) = (FREE, 0, u32::MAX);
        for (arc, next, reverse) in network.leaving(orphan) {
            if can_feed(arc, reverse)
                && is_same_tree(&self.nodes[next])
                && let Some(found) = self.rooted_depth(next).filter(|&found| found < depth)
            {
                (parent_arc, parent, depth) = (arc as u32, next as u32, found);
            }
        }
        let node = &mut self.nodes[orphan];
        node.parent_arc = parent_arc;
        if parent_arc != FREE {
            (node.parent, node.stamp, node.depth) = (parent, self.clock, depth + 1);
            return;
        }
        for (arc, next, reverse) in network.leaving(orphan) {
            let other = &mut self.nodes[next];
            if !is_same_tree(other) {
                continue;
            }
            if other.parent_arc == reverse as u32 {
                other.parent_arc = ORPHAN;
                self.orphans.push_back(next as u32);
            }
            if can_feed(arc, reverse) {
                self.activate(next);
            }
        }
    }

    /// The depth of `start`, or `None` if it descends from an orphan. It caches the depths of the
    /// nodes on the way up.
    #[inline]
    fn rooted_depth(&mut self, start: usize) -> Option<u32> {
        let (mut node, mut steps) = (start, 0);
        let depth = loop {
            let here = &mut self.nodes[node];
            match here.parent_arc {
                ORPHAN => return None,
                ROOT => (here.stamp, here.depth) = (self.clock, 1),
                _ => {}
            }
            if here.stamp == self.clock {
                break steps + here.depth;
            }
            (node, steps) = (here.parent as usize, steps + 1);
        };
        node = start;
        for step in 0..steps {
            let here = &mut self.nodes[node];
            (here.stamp, here.depth, node) = (self.clock, depth - step, here.parent as usize);
        }
        Some(depth)
    }
}

/// Most augmenting paths have a single edge, and can be saturated without growing trees.
fn saturate_short_paths(network: &FlowNetwork, flow: &mut Flow) {
    for edge in &network.edges {
        let [from, to, forward, backward] =
            [edge.from, edge.to, edge.arcs[0], edge.arcs[1]].map(|index| index as usize);
        let (supply, demand) = (flow.terminal[from], -flow.terminal[to]);
        // At most one direction has flow to send. Computing both avoids an unpredictable branch.
        let most = |supply, demand, arc: usize| {
            -least(-least(least(supply, demand), flow.residual[arc]), 0.0)
        };
        let amount = most(supply, demand, forward) - most(-demand, -supply, backward);
        flow.push(forward, backward, amount);
        flow.terminal[from] -= amount;
        flow.terminal[to] += amount;
    }
}
