//! Chooses the non-overlapping candidate chunks that have the largest total gain.
//!
//! The search is over tags and not only over chunks, so that it respects the scheme and any pins.

use super::candidates::CandidateChunk;
use super::roles::Roles;
use crate::{Error, Result};

/// The last label of a prefix.
#[derive(Clone, Copy)]
struct PrefixNode {
    label: usize,
    /// The gain of its chunks, and to break ties the expected number of its labels that are right.
    value: (f64, f64),
    previous: Option<usize>,
    /// The probability of the chunk that starts at this label, if one does.
    probability: Option<f64>,
}

pub(super) struct Cover<'a> {
    pub roles: &'a Roles,
    /// The chain's part scores. They serve only to tell what is forbidden, by −∞.
    pub scores: &'a [f64],
    pub has_pairs: bool,
    /// The probability of each label at each item.
    pub marginals: &'a [f64],
}

impl Cover<'_> {
    /// The allowed labels that maximise the sum over their chunks of probability − `threshold`, and
    /// those chunks' probabilities.
    pub fn best(
        &self,
        candidates: &[CandidateChunk],
        threshold: f64,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let len = self.marginals.len() / self.roles.num_labels();
        let mut nodes = Vec::<PrefixNode>::with_capacity(4 * len);
        // The best prefixes of each length that end with a whole chunk or outside, one for each last label.
        let (mut closed, mut bounds) = (Vec::with_capacity(3 * len), vec![0; len + 2]);
        let (mut candidates, mut open) = (candidates.iter().peekable(), Vec::new());
        for end in 1..=len {
            let chunks = std::iter::from_fn(|| candidates.next_if(|chunk| chunk.end == end));
            let chunks = chunks.map(|chunk| {
                (chunk.start, &self.roles.members[chunk.kind], Some(chunk.probability))
            });
            for (start, labels, probability) in
                std::iter::once((end - 1, &self.roles.outside, None)).chain(chunks)
            {
                open.clear();
                open.extend_from_slice(&closed[bounds[start]..bounds[start + 1]]);
                for item in start..end {
                    let (first, opens) = (nodes.len(), item == start);
                    let probability = probability.filter(|_| opens);
                    let gain = probability.map_or(0.0, |probability| probability - threshold);
                    for &label in labels {
                        let Some((previous, value)) =
                            self.way_in(&nodes, &open, item, label, opens)
                        else {
                            continue;
                        };
                        let right = self.marginals[item * self.roles.num_labels() + label];
                        let value = (value.0 + gain, value.1 + right);
                        nodes.push(PrefixNode { label, value, previous, probability });
                    }
                    open.clear();
                    open.extend(first..nodes.len());
                }
                for &new in &open {
                    let rivals = &mut closed[bounds[end]..];
                    match rivals.iter_mut().find(|old| nodes[**old].label == nodes[new].label) {
                        Some(old) if nodes[new].value > nodes[*old].value => *old = new,
                        Some(_) => {}
                        None => closed.push(new),
                    }
                }
            }
            bounds[end + 1] = closed.len();
        }
        let last =
            highest(&nodes, closed[bounds[len]..].iter().copied()).ok_or(Error::Infeasible)?;
        let path = std::iter::successors(Some(&nodes[last]), |node| Some(&nodes[node.previous?]));
        let mut labels = Vec::from_iter(path.clone().map(|node| node.label));
        let mut probabilities = Vec::from_iter(path.filter_map(|node| node.probability));
        labels.reverse();
        probabilities.reverse();
        Ok((labels, probabilities))
    }

    /// The best of the prefixes in `open` that `label` may follow at `item`, with its value. If
    /// `opens`, the label must not continue the prefix's chunk, and otherwise it must.
    #[inline]
    fn way_in(
        &self,
        nodes: &[PrefixNode],
        open: &[usize],
        item: usize,
        label: usize,
        opens: bool,
    ) -> Option<(Option<usize>, (f64, f64))> {
        let (width, is_allowed) =
            (self.roles.num_labels(), |part: usize| self.scores[part] > f64::NEG_INFINITY);
        if !is_allowed(item * width + label) {
            return None;
        }
        let Some(step) = item.checked_sub(1) else { return Some((None, (0.0, 0.0))) };
        let matrix = self.marginals.len() + if self.has_pairs { step * width * width } else { 0 };
        let fits = |&node: &usize| {
            let previous = nodes[node].label;
            self.roles.continues(previous, label) != opens
                && is_allowed(matrix + previous * width + label)
        };
        highest(nodes, open.iter().copied().filter(fits))
            .map(|node| (Some(node), nodes[node].value))
    }
}

/// The first of those with the highest value.
#[inline]
fn highest(nodes: &[PrefixNode], among: impl Iterator<Item = usize>) -> Option<usize> {
    among.reduce(|best, node| if nodes[node].value > nodes[best].value { node } else { best })
}
