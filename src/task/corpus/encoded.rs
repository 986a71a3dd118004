//! One example, with numbers for its features and labels.

use crate::SparseRows;
use crate::task::TaskKind;

/// The label of a token whose true label is not known.
pub(crate) const UNLABELLED: usize = usize::MAX;

#[derive(Clone, Debug)]
pub(crate) struct EncodedExample {
    pub features: SparseRows,
    /// A row for each item after the first, if there are pair attributes.
    pub pair_features: SparseRows,
    /// One for each item, or the members of a row's set.
    pub labels: Vec<usize>,
    /// The factor on its loss, which includes its `copies`.
    pub weight: f64,
    /// How many examples it stands for.
    pub copies: f64,
    /// Whether it belongs to a cluster's shared sample, which serves only to compute the feature
    /// scales.
    pub is_sample: bool,
}

impl EncodedExample {
    /// The number of tokens, or 1 for a row. Any further rows of `features` are for transitions.
    pub fn num_items(&self, kind: TaskKind) -> usize {
        if kind == TaskKind::Sequence { self.labels.len() } else { 1 }
    }
}
