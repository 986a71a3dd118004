//! Which tokens of labelled data a test can score.
//!
//! An unlabelled token is skipped. Among chunk tags it could change any chunk, so its whole
//! sentence is skipped.

use crate::data::{MARKS, TagCounts, Vocabulary};
use crate::task::{Predictor, TaskKind};

pub(super) fn are_chunk_tags(labels: &Vocabulary) -> bool {
    TagCounts::of(labels.names()).are_mostly_tags()
}

impl Predictor {
    /// The positions in `truth` to score, or `None` to leave out the sentence. If the sentence
    /// `is_partial`, `?` always means unlabelled.
    pub(super) fn items_to_score(&self, truth: &[&str], is_partial: bool) -> Option<Vec<usize>> {
        let all = 0..truth.len();
        if self.kind != TaskKind::Sequence {
            return (!is_partial).then(|| all.collect());
        }
        let is_mark = |label: &str| {
            // Among chunk tags, some tools write `_` for `O`. When a file is read, `FullyLabelled`
            // drops the sentences in which it means unlabelled.
            let is_usual = MARKS.contains(&label)
                && self.labels.find(label).is_none()
                && !(label == "_" && are_chunk_tags(&self.labels));
            is_usual || (is_partial && label == "?") || self.marks().any(|mark| mark == label)
        };
        let known = Vec::from_iter(all.filter(|&item| !is_mark(truth[item])));
        let is_fully_labelled = known.len() == truth.len();
        (is_fully_labelled || !(known.is_empty() || are_chunk_tags(&self.labels))).then_some(known)
    }
}
