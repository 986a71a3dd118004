//! Label sequences.

mod deviations;
mod forward_backward;
mod lattice;
mod marginals;
mod posterior;
mod pruning;
mod slack;
mod variance;
mod viterbi;

use std::sync::Arc;

use ndarray::{ArcArray2, aview1};

use super::scores::{check_costs, check_moment_scores, check_size, count_wrong};
use super::{
    Complexity, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Scored, Searches,
    TopKOracle,
};
use crate::{Error, Parts, Result, check};
use lattice::Lattice;

/// With more labels than this, a search costs far more than computing the part scores.
const MANY_LABELS: usize = 200;

/// All sequences of `len` labels, scored by each label and each pair of neighbours.
///
/// For T positions and L labels, the part scores are laid out in row-major order as:
///
/// | Parts | Index | Meaning |
/// |---|---|---|
/// | T × L | `[t][a]` | label `a` at position `t` |
/// | then L × L, by default | `[a][b]` | label `a` followed by `b`, anywhere |
/// | or (T − 1) × L × L, [per position](Self::with_per_position_transitions) | `[t][a][b]` | `a` at `t` and `b` at `t + 1` |
///
/// A score of −∞ forbids its part. NaN, +∞ and magnitudes above 10²⁵⁰ are errors. The task loss is
/// the number of wrong labels, unless [costs](Self::with_label_costs) are given.
///
/// Viterbi and forward-backward take O(T·L²) time, and each further output of top-K takes O(T·L).
/// Ties are broken in a fixed order.
///
/// ```
/// use structmin::oracle::{Chain, InferenceOracle, TopKOracle};
///
/// let chain = Chain::new(2, 2)?.forbid_transition(0, 1)?;
/// let scores = [3.0, 0.0, 0.0, 2.0, /* transitions */ 0.0, 0.0, 0.0, 0.0];
/// assert_eq!(chain.max(&scores, None)?.output, [0, 0]);
/// assert_eq!(chain.top_k(&scores, None, 10)?.len(), 3);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Chain {
    len: usize,
    labels: usize,
    per_position: bool,
    costs: Option<ArcArray2<f64>>,
    /// Indices into the label scores.
    forbidden_labels: Vec<usize>,
    /// Indices into one transition matrix, shared by the clones of a chain.
    forbidden_transitions: Arc<Vec<usize>>,
}

impl Chain {
    /// A chain of `len` positions and `labels` labels, with shared transitions.
    pub fn new(len: usize, labels: usize) -> Result<Self> {
        check::at_least_one("the number of labels", labels)?;
        check_size("length · labels²", (len as f64 + 1.0) * (labels as f64).powi(2))?;
        Ok(Self {
            len,
            labels,
            per_position: false,
            costs: None,
            forbidden_labels: Vec::new(),
            forbidden_transitions: Arc::default(),
        })
    }

    /// Gives each pair of neighbouring positions its own transition scores.
    #[must_use]
    pub fn with_per_position_transitions(mut self) -> Self {
        self.per_position = true;
        self
    }

    /// Charges `costs[[predicted, truth]]` at each position. The matrix is L × L, finite, not
    /// negative and zero on its diagonal. Clones of an `ArcArray2` share their memory.
    pub fn with_label_costs(mut self, costs: impl Into<ArcArray2<f64>>) -> Result<Self> {
        let costs = costs.into();
        check_costs(self.labels, &costs)?;
        self.costs = Some(costs);
        Ok(self)
    }

    /// Removes the sequences that have `label` at `position`.
    pub fn forbid_label(mut self, position: usize, label: usize) -> Result<Self> {
        check::index("position", position, self.len)?;
        check::index("label", label, self.labels)?;
        self.forbidden_labels.push(position * self.labels + label);
        Ok(self)
    }

    /// Removes the sequences in which `to` directly follows `from`.
    pub fn forbid_transition(mut self, from: usize, to: usize) -> Result<Self> {
        check::index("label", from.max(to), self.labels)?;
        Arc::make_mut(&mut self.forbidden_transitions).push(from * self.labels + to);
        Ok(self)
    }

    /// For each non-empty window of positions, the probability that
    /// `fits(window index, position, label)` holds at all its positions. `marginals` must be those
    /// of `scores` at `mu`.
    pub(crate) fn window_probabilities(
        &self,
        scores: &[f64],
        mu: f64,
        marginals: &[f64],
        windows: impl Iterator<Item = std::ops::Range<usize>>,
        fits: impl Fn(usize, usize, usize) -> bool,
    ) -> Result<Vec<f64>> {
        Lattice::with(self, scores, None, |lattice| {
            marginals::of_windows(lattice, mu, marginals, windows, fits)
        })
    }

    fn label_cost(&self, truth: usize, predicted: usize) -> f64 {
        match &self.costs {
            Some(costs) => costs.get((predicted, truth)).copied().unwrap_or(f64::NAN),
            None => f64::from(truth != predicted),
        }
    }

    fn check_labels(&self, labels: &[usize]) -> Result<()> {
        check::length("labels in the sequence", self.len, labels.len())?;
        labels.iter().try_for_each(|&label| check::index("label", label, self.labels))
    }

    fn expected_task_loss(&self, truth: &[usize], marginals: &[f64]) -> f64 {
        let at_position = |(&truth, row): (&usize, &[f64])| match &self.costs {
            Some(costs) => costs.column(truth).iter().zip(row).map(|(cost, p)| cost * p).sum(),
            None => 1.0 - row[truth],
        };
        truth.iter().zip(marginals.chunks_exact(self.labels)).map(at_position).sum()
    }
}

impl InferenceOracle for Chain {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        let matrices = if self.per_position { self.len.saturating_sub(1) } else { 1 };
        (self.len + matrices * self.labels) * self.labels
    }

    fn parts(&self, output: &Vec<usize>, parts: &mut Parts) {
        let labels = self.labels;
        let matrix_stride = if self.per_position { labels * labels } else { 0 };
        parts.extend(output.iter().enumerate().map(|(t, label)| (t * labels + label, 1.0)));
        parts.extend(output.windows(2).enumerate().map(|(t, pair)| {
            (self.len * labels + t * matrix_stride + pair[0] * labels + pair[1], 1.0)
        }));
    }

    fn task_loss(&self, truth: &Vec<usize>, output: &Vec<usize>) -> f64 {
        truth.iter().zip(output).map(|(&truth, &label)| self.label_cost(truth, label)).sum()
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        Lattice::with(self, scores, truth, viterbi::best)
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let items = &marginals[..self.len * self.labels];
        let Some(matrix) = &self.costs else { return count_wrong(items, costs) };
        for (item, costs) in items.chunks(self.labels).zip(costs.chunks_mut(self.labels)) {
            costs
                .iter_mut()
                .zip(matrix.rows())
                .for_each(|(cost, row)| *cost = row.dot(&aview1(item)));
        }
        Some(0.0)
    }

    fn check_output(&self, output: &Vec<usize>) -> Result<()> {
        self.check_labels(output)?;
        for (t, &label) in output.iter().enumerate() {
            if self.forbidden_labels.contains(&(t * self.labels + label)) {
                return Err(Error::InvalidOutput(format!(
                    "label {label} is forbidden at position {t}"
                )));
            }
            if t > 0 && self.forbidden_transitions.contains(&(output[t - 1] * self.labels + label))
            {
                let previous = output[t - 1];
                return Err(Error::InvalidOutput(format!(
                    "label {label} at position {t} may not follow label {previous}"
                )));
            }
        }
        Ok(())
    }

    fn complexity(&self) -> Complexity {
        if self.labels > MANY_LABELS { Complexity::High } else { Complexity::Low }
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp().with_moments()
    }
}

impl TopKOracle for Chain {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        ranking: &mut Ranking<Vec<usize>>,
    ) -> Result<()> {
        Lattice::with(self, scores, truth, |lattice| deviations::rank(lattice, ranking))
    }
}

impl ExpOracle for Chain {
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
            Lattice::with(self, scores, truth, |lattice| marginals::sum(lattice, mu, marginals))?;
        let task_loss = truth.map_or(0.0, |truth| self.expected_task_loss(truth, marginals));
        Ok(Partition::new(log_partition, task_loss))
    }
}

/// With the best constant added to the scores, the result is half the variance over all sequences.
/// Fails if a label or transition is forbidden.
impl MomentOracle for Chain {
    fn mean_square(&self, scores: &[f64], truth: &Vec<usize>, gradient: &mut [f64]) -> Result<f64> {
        check_moment_scores(self.num_parts(), scores, gradient)?;
        if !(self.forbidden_labels.is_empty() && self.forbidden_transitions.is_empty()) {
            return Err(Error::Unsupported(
                "the quadratic surrogate needs a chain without forbidden labels or transitions"
                    .into(),
            ));
        }
        Lattice::with(self, scores, Some(truth), |lattice| Ok(variance::half(lattice, gradient)))
    }
}
