//! One example, with numbers for its features and labels.

use crate::SparseRows;
use crate::task::TaskKind;

/// Stands among a sequence's labels for one that is not known.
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
    /// Whether it is here only for the scales.
    pub is_sample: bool,
}

impl EncodedExample {
    /// Further rows of its features are for transitions.
    pub fn num_items(&self, kind: TaskKind) -> usize {
        if kind == TaskKind::Sequence { self.labels.len() } else { 1 }
    }
}
