//! Which tokens of labelled data a test can score.
//!
//! A token without a label is skipped. Among chunk tags it could change any chunk, so its whole sentence is.

use crate::data::{MARKS, TagCounts, Vocabulary};
use crate::task::{Predictor, TaskKind};

pub(super) fn are_chunk_tags(labels: &Vocabulary) -> bool {
    TagCounts::of(labels.names()).are_mostly_tags()
}

impl Predictor {
    /// The places of the labels in `truth` to score, or `None` to leave out the sentence. In one that
    /// `is_partial`, `?` is a mark for certain.
    pub(super) fn items_to_score(&self, truth: &[&str], is_partial: bool) -> Option<Vec<usize>> {
        let all = 0..truth.len();
        if self.kind != TaskKind::Sequence {
            return (!is_partial).then(|| all.collect());
        }
        let is_mark = |label: &str| {
            // Some tools write `_` where others write `O`. The reader of chunk tags has told which it is.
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
