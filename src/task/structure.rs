//! A task's output structure: its oracle, and how its weights are laid out.

use super::{LossKind, TaskKind};
use crate::data::Extraction;
use crate::model::SparseLinear;
use crate::oracle::{Candidates, Chain, ExpOracle, IndependentLabels, Scored, TopKOracle};
use crate::weights::shape::Shape;
use crate::{Error, Result};

/// More labels than this nearly always means that the wrong column was read as the label.
pub(super) const MAX_LABELS: usize = 4096;

/// The most part scores of one sequence: 8 GiB of them.
const MAX_PARTS: usize = 1 << 30;

/// Stands between a pair attribute and the previous label in the name of their row. No column holds it.
pub(super) const PAIR_SEPARATOR: char = '\t';

/// The weights are a row for each attribute, with a column for each label, and then the *last rows*:
/// a table's biases, or a row for each previous label. With pair attributes there are no last rows,
/// and each of those has a row for each previous label instead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Structure {
    pub kind: TaskKind,
    pub width: usize,
    pub has_pairs: bool,
}

impl Structure {
    pub fn new(kind: TaskKind, width: usize, extraction: &Extraction) -> Self {
        Self { kind, width, has_pairs: extraction.has_pairs() }
    }

    pub fn last_rows(self) -> usize {
        match self.kind {
            TaskKind::Sequence if self.has_pairs => 0,
            TaskKind::Sequence => self.width,
            TaskKind::Multiclass | TaskKind::Multilabel => 1,
        }
    }

    /// What training under `loss` adds to each score. Under the projection loss a set's scores are
    /// probabilities, which choose a member above ½. The offset moves that threshold to 0, as for
    /// the other losses.
    pub fn offset(self, loss: LossKind) -> f64 {
        if (self.kind, loss) == (TaskKind::Multilabel, LossKind::Projection) { 0.5 } else { 0.0 }
    }

    pub fn shape(self, attributes: usize) -> Result<Shape> {
        match self.kind {
            TaskKind::Sequence => Shape::new(attributes, self.width, self.last_rows() * self.width),
            TaskKind::Multiclass | TaskKind::Multilabel => {
                Shape::new(attributes + 1, self.width, 0)
            }
        }
    }

    pub fn model(self, attributes: usize) -> Result<SparseLinear> {
        let Shape { features, width, shared } = self.shape(attributes)?;
        SparseLinear::new(features, width)?.with_shared_parts(shared)
    }

    pub fn chain(self, len: usize) -> Result<Chain> {
        if len.saturating_mul(self.width * if self.has_pairs { self.width + 1 } else { 1 })
            > MAX_PARTS
        {
            return Err(Error::Limit {
                what: "scores for one sequence",
                limit: MAX_PARTS,
                remedy: "cut it into sentences",
            });
        }
        Chain::new(len, self.width)
            .map(|chain| if self.has_pairs { chain.with_per_position_transitions() } else { chain })
    }

    /// The best `count` outputs of `len` items, each as a label for each item or the members of a set.
    pub fn best(self, len: usize, scores: &[f64], count: usize) -> Result<Vec<Scored<Vec<usize>>>> {
        fn search<O: TopKOracle>(
            oracle: O,
            scores: &[f64],
            count: usize,
            labels: fn(O::Output) -> Vec<usize>,
        ) -> Result<Vec<Scored<Vec<usize>>>> {
            let found = if count == 1 {
                vec![oracle.max(scores, None)?]
            } else {
                oracle.top_k(scores, None, count)?
            };
            Ok(found.into_iter().map(|best| Scored::new(labels(best.output), best.score)).collect())
        }
        let members = |set: Vec<bool>| (0..set.len()).filter(|&label| set[label]).collect();
        match self.kind {
            TaskKind::Sequence => search(self.chain(len)?, scores, count, |labels| labels),
            TaskKind::Multiclass => {
                search(Candidates::new(self.width)?, scores, count, |label| vec![label])
            }
            TaskKind::Multilabel => {
                search(IndependentLabels::new(self.width), scores, count, members)
            }
        }
    }

    /// The score of an output, in the form that [`best`](Self::best) gives.
    pub fn score(self, scores: &[f64], labels: &[usize]) -> f64 {
        let Self { width, has_pairs, .. } = self;
        if self.kind != TaskKind::Sequence {
            return labels.iter().fold(0.0, |sum, &label| sum + scores[label]);
        }
        let of_item = |(item, label): (usize, &usize)| scores[item * width + label];
        let of_pair = |(step, pair): (usize, &[usize])| {
            let first_row = labels.len() + if has_pairs { step * width } else { 0 };
            scores[(first_row + pair[0]) * width + pair[1]]
        };
        let pairs = labels.windows(2).enumerate().map(of_pair);
        labels.iter().enumerate().map(of_item).chain(pairs).sum()
    }

    /// The marginals at the temperature `mu`. They start with the probability of each label at each
    /// item.
    pub fn marginals(self, len: usize, scores: &[f64], mu: f64) -> Result<Vec<f64>> {
        Ok(self.distribution(len, scores, mu)?.0)
    }

    /// The marginals, and μ·ln Σ exp(score/μ) over all outputs.
    pub fn distribution(self, len: usize, scores: &[f64], mu: f64) -> Result<(Vec<f64>, f64)> {
        let mut marginals = vec![0.0; scores.len()];
        let (width, out) = (self.width, &mut marginals);
        let partition = match self.kind {
            TaskKind::Sequence => self.chain(len)?.marginals(scores, None, mu, out),
            TaskKind::Multiclass => Candidates::new(width)?.marginals(scores, None, mu, out),
            TaskKind::Multilabel => IndependentLabels::new(width).marginals(scores, None, mu, out),
        }?;
        Ok((marginals, partition.log_partition))
    }
}
