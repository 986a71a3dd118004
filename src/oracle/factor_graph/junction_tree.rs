//! The plan of one inference: which tables add up in each clique, and where its message goes.
//!
//! Each variable has one clique. Its table is indexed by the variable, slowest, and then by its
//! separator. Maximising or summing over the variable gives the message: a table over the
//! separator. The message goes to the separator's variable that is eliminated next. Scores and
//! messages lie in one array, the *store*.

use std::ops::Range;

use super::elimination::{Clique, cliques};
use super::layout::Layout;
use crate::Result;

#[derive(Debug, Default)]
pub(super) struct JunctionTree {
    /// In order of elimination.
    pub nodes: Vec<Node>,
    pub store_len: usize,
    pub table_size: usize,
    separators: Vec<usize>,
    unary_inputs: Vec<usize>,
    joint_inputs: Vec<usize>,
    axes: Vec<Axis>,
}

#[derive(Debug)]
pub(super) struct Node {
    pub variable: usize,
    pub values: usize,
    /// The range of its message in the store.
    pub message: Range<usize>,
    separator: Range<usize>,
    unary_inputs: Range<usize>,
    joint_inputs: Range<usize>,
    axes: Range<usize>,
}

/// One variable of a clique: its number of values, and its stride in one input table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub len: usize,
    /// Zero if the input does not depend on the variable.
    pub stride: usize,
}

impl JunctionTree {
    pub fn new(layout: &Layout, limit: usize) -> Result<Self> {
        let (cliques, table_size) = cliques(layout, limit)?;
        let mut elimination_step = vec![0; cliques.len()];
        cliques
            .iter()
            .enumerate()
            .for_each(|(index, clique)| elimination_step[clique.variable] = index);
        let varies = |variable: &&usize| layout.cardinality(**variable) > 1;
        let receiver = |scope: &[usize]| {
            elimination_step[*scope
                .iter()
                .filter(varies)
                .min_by_key(|&&other| elimination_step[other])
                .unwrap_or(&scope[0])]
        };
        let mut inputs: Vec<Vec<(usize, &[usize])>> = vec![Vec::new(); cliques.len()];
        for factor in &layout.factors {
            inputs[receiver(&factor.scope)].push((factor.parts.start, &factor.scope));
        }
        let mut tree = Self { store_len: layout.num_parts, table_size, ..Self::default() };
        for (index, clique) in cliques.iter().enumerate() {
            if !clique.separator.is_empty() {
                inputs[receiver(&clique.separator)].push((tree.store_len, &clique.separator));
            }
            tree.add_node(layout, clique, &inputs[index]);
        }
        Ok(tree)
    }

    /// `inputs` gives the start and the scope of each table that the clique takes in.
    fn add_node(&mut self, layout: &Layout, clique: &Clique, inputs: &[(usize, &[usize])]) {
        let &Clique { variable, ref separator } = clique;
        let (unary, joint, axes) =
            (self.unary_inputs.len(), self.joint_inputs.len(), self.axes.len());
        self.unary_inputs.push(layout.variables[variable].start);
        for &(start, scope) in inputs {
            if !scope.iter().any(|other| separator.contains(other)) {
                self.unary_inputs.push(start);
                continue;
            }
            self.joint_inputs.push(start);
            self.axes.extend([&variable].into_iter().chain(separator).map(|&along| {
                let index = scope.iter().position(|&other| other == along);
                let stride = index.map_or(0.0, |index| layout.table_size(&scope[index + 1..]));
                Axis { len: layout.cardinality(along), stride: stride as usize }
            }));
        }
        let message = self.store_len..self.store_len + layout.table_size(separator) as usize;
        self.store_len = message.end;
        self.separators.extend(separator);
        self.nodes.push(Node {
            variable,
            values: layout.cardinality(variable),
            message,
            separator: self.separators.len() - separator.len()..self.separators.len(),
            unary_inputs: unary..self.unary_inputs.len(),
            joint_inputs: joint..self.joint_inputs.len(),
            axes: axes..self.axes.len(),
        });
    }

    #[inline]
    pub fn separator(&self, node: &Node) -> &[usize] {
        &self.separators[node.separator.clone()]
    }

    /// The starts of the inputs that depend on the node's variable alone.
    #[inline]
    pub fn unary_inputs(&self, node: &Node) -> &[usize] {
        &self.unary_inputs[node.unary_inputs.clone()]
    }

    /// The start and the axes of each other input.
    #[inline]
    pub fn joint_inputs(&self, node: &Node) -> impl Iterator<Item = (usize, &[Axis])> {
        let (mut axes, rank) = (&self.axes[node.axes.clone()], node.separator.len() + 1);
        self.joint_inputs[node.joint_inputs.clone()].iter().map(move |&start| {
            let (input_axes, rest) = axes.split_at(rank);
            axes = rest;
            (start, input_axes)
        })
    }
}

/// Walks a clique's table in order, one run along its last axis at a time. `visit` gets the start
/// of the run in the table and in the input. Returns the table index after the last run.
#[inline]
pub(super) fn for_each_run(
    axes: &[Axis],
    mut place: usize,
    start: usize,
    visit: &mut impl FnMut(usize, usize, Axis),
) -> usize {
    match *axes {
        [outer, last] => {
            for index in 0..outer.len {
                visit(place, start + index * outer.stride, last);
                place += last.len;
            }
        }
        [outer, ref inner @ ..] => {
            for index in 0..outer.len {
                place = for_each_run(inner, place, start + index * outer.stride, visit);
            }
        }
        [] => {}
    }
    place
}
