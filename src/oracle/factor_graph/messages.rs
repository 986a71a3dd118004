//! Max-product and sum-product on a junction tree. Both work on scores, so nothing underflows.

use std::cell::Cell;

use super::junction_tree::{JunctionTree, Node, for_each_run};
use crate::weights::kernels::Kernels;
use crate::{Error, Result, scratch};

#[derive(Default)]
struct Buffers {
    store: Vec<f64>,
    /// The table of the current clique. It is rebuilt whenever it is needed, to save memory.
    table: Vec<f64>,
    sums: Vec<f64>,
    /// The probability of each entry of the store.
    beliefs: Vec<f64>,
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

pub(super) struct Messages<'a> {
    pub tree: &'a JunctionTree,
    buffers: &'a mut Buffers,
}

impl Messages<'_> {
    pub fn with<R>(
        tree: &JunctionTree,
        scores: &[f64],
        work: impl FnOnce(&mut Messages) -> R,
    ) -> R {
        scratch::with(&BUFFERS, |buffers| {
            buffers.store.resize(tree.store_len, 0.0);
            buffers.store[..scores.len()].copy_from_slice(scores);
            work(&mut Messages { tree, buffers })
        })
    }

    /// The store, which begins with the part scores.
    pub fn scores(&mut self) -> &mut [f64] {
        &mut self.buffers.store
    }

    /// Sends the messages of max-product, and returns the best score.
    pub fn maximise(&mut self) -> Result<f64> {
        self.tree.nodes.iter().for_each(|node| self.send_max(node));
        self.total()
    }

    /// After [`maximise`](Self::maximise): the best score below `node` for each of its values,
    /// given the values of its separator.
    #[inline]
    pub fn choices(&mut self, node: &Node, assignment: &[usize]) -> &[f64] {
        let Buffers { store, table: choices, .. } = self.buffers;
        choices.clear();
        choices.extend((0..node.values).map(|value| unary_sum(self.tree, node, store, value)));
        for (start, axes) in self.tree.joint_inputs(node) {
            let given = self.tree.separator(node).iter().zip(&axes[1..]);
            let start =
                given.fold(start, |at, (&other, axis)| at + assignment[other] * axis.stride);
            for (value, choice) in choices.iter_mut().enumerate() {
                *choice += store[start + value * axes[0].stride];
            }
        }
        choices
    }

    /// Sum-product. Returns μ·ln Z, and writes the marginals of the parts.
    pub fn sum(&mut self, mu: f64, marginals: &mut [f64]) -> Result<f64> {
        let tree = self.tree;
        for node in &tree.nodes {
            self.exponentiate(node, mu);
            let Buffers { store, sums, .. } = self.buffers;
            let message = &mut store[node.message.clone()];
            message.iter_mut().zip(&*sums).for_each(|(best, sum)| *best += mu * sum.ln());
        }
        let log_partition = self.total()?;

        // A clique's inputs were sent before it, so going backwards finds them all unchanged.
        scratch::zeroed(&mut self.buffers.beliefs, tree.store_len);
        for node in tree.nodes.iter().rev() {
            self.exponentiate(node, mu);
            let Buffers { table, sums, beliefs, .. } = self.buffers;
            if tree.separator(node).is_empty() {
                beliefs[node.message.start] = 1.0;
            }
            for (sum, belief) in sums.iter_mut().zip(&beliefs[node.message.clone()]) {
                *sum = if *sum > 0.0 { belief / *sum } else { 0.0 };
            }
            for (value, slice) in table.chunks_exact_mut(sums.len()).enumerate() {
                slice.iter_mut().zip(&*sums).for_each(|(entry, scale)| *entry *= scale);
                let probability: f64 = slice.iter().sum();
                tree.unary_inputs(node)
                    .iter()
                    .for_each(|start| beliefs[start + value] += probability);
            }
            for (start, axes) in tree.joint_inputs(node) {
                for_each_run(axes, 0, start, &mut |index, start, run| {
                    for (step, probability) in table[index..][..run.len].iter().enumerate() {
                        beliefs[start + step * run.stride] += probability;
                    }
                });
            }
        }
        marginals.copy_from_slice(&self.buffers.beliefs[..marginals.len()]);
        Ok(log_partition)
    }

    /// The sum of the roots' messages. Fails if it is −∞.
    fn total(&self) -> Result<f64> {
        let roots = self.tree.nodes.iter().filter(|node| self.tree.separator(node).is_empty());
        let total = roots.fold(0.0, |sum, node| sum + self.buffers.store[node.message.start]);
        if total == f64::NEG_INFINITY { Err(Error::Infeasible) } else { Ok(total) }
    }

    /// Builds the node's table, and writes its maxima as the message.
    #[inline]
    fn send_max(&mut self, node: &Node) {
        let (Buffers { store, table, .. }, len) = (&mut *self.buffers, node.message.len());
        table.clear();
        for value in 0..node.values {
            table.resize(table.len() + len, unary_sum(self.tree, node, store, value));
        }
        for (start, axes) in self.tree.joint_inputs(node) {
            for_each_run(axes, 0, start, &mut |index, start, run| {
                let entries = table[index..][..run.len].iter_mut();
                if run.stride == 1 {
                    entries.zip(&store[start..]).for_each(|(entry, score)| *entry += score);
                } else {
                    entries
                        .enumerate()
                        .for_each(|(step, entry)| *entry += store[start + step * run.stride]);
                }
            });
        }
        let message = &mut store[node.message.clone()];
        message.fill(f64::NEG_INFINITY);
        for value in 0..node.values {
            for (best, &entry) in message.iter_mut().zip(&table[value * len..]) {
                *best = if entry > *best { entry } else { *best };
            }
        }
    }

    /// As [`send_max`](Self::send_max), then turns the table into weights relative to those maxima,
    /// and sums them over the node's values.
    fn exponentiate(&mut self, node: &Node, mu: f64) {
        self.send_max(node);
        let Buffers { store, table, sums, .. } = self.buffers;
        let maxima = &store[node.message.clone()];
        for slice in table.chunks_exact_mut(maxima.len()) {
            // A forbidden separator has the maximum −∞, and −∞ − −∞ is NaN.
            slice.iter_mut().zip(maxima).for_each(|(entry, best)| *entry -= best.max(f64::MIN));
        }
        Kernels::detect().exp(table, mu);
        let sums = scratch::zeroed(sums, maxima.len());
        for slice in table.chunks_exact(maxima.len()) {
            sums.iter_mut().zip(slice).for_each(|(sum, weight)| *sum += weight);
        }
    }
}

#[inline]
fn unary_sum(tree: &JunctionTree, node: &Node, store: &[f64], value: usize) -> f64 {
    tree.unary_inputs(node).iter().map(|start| store[start + value]).sum()
}
