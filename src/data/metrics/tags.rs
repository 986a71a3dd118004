//! Tells chunk tags from other labels, and marks for unlabelled tokens from labels.

use std::collections::VecDeque;

use super::chunks::{chunk_type, is_in_chunk};
use crate::Result;
use crate::data::Sentence;

/// Among chunk tags, these stand for a token that has no label.
pub(crate) const MARKS: [&str; 3] = ["?", "_", "-100"];

/// If this many sentences do not show whether a mark means "unlabelled", it is taken for a label.
const MAX_WAITING: usize = 1000;

/// How many labels are of each kind. The [`MARKS`] are not counted.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TagCounts {
    pub outside: usize,
    /// Such as `B-LOC`.
    pub typed: usize,
    /// Such as `B`.
    bare: usize,
    pub other: usize,
}

impl TagCounts {
    pub fn of<'a>(labels: impl IntoIterator<Item = &'a str>) -> Self {
        Self::of_counted(labels.into_iter().map(|label| (label, 1)))
    }

    pub fn of_counted<'a>(labels: impl Iterator<Item = (&'a str, usize)>) -> Self {
        let mut counts = Self::default();
        labels.for_each(|(label, times)| counts.add(label, times));
        counts
    }

    fn add(&mut self, label: &str, times: usize) {
        *match is_in_chunk(label) {
            Some(false) => &mut self.outside,
            Some(true) if chunk_type(label).is_some() => &mut self.typed,
            Some(true) => &mut self.bare,
            None if MARKS.contains(&label) => return,
            None => &mut self.other,
        } += times;
    }

    fn tags(self) -> usize {
        self.outside + self.typed + self.bare
    }

    /// Whether there are entities, and hardly anything but their tags.
    pub fn are_clearly_tags(self) -> bool {
        self.typed > 0 && self.tags() >= 9 * self.other
    }

    /// Whether `mark`, among these labels, stands for a token that has none. Some tools write `_`
    /// where others write `O`.
    pub fn leave_unlabelled(self, mark: &str) -> bool {
        self.are_clearly_tags() && (self.outside > 0 || mark == "?")
    }

    pub fn are_mostly_tags(self) -> bool {
        self.tags() > self.other
    }
}

/// Leaves out the sentences that have unlabelled tokens, and keeps the order of the others.
pub(crate) struct FullyLabelled<I> {
    sentences: I,
    /// The marks that a model does not know as labels.
    marks: Vec<&'static str>,
    counts: TagCounts,
    /// The sentences that are held back, from the first with a mark whose meaning is not known yet.
    waiting: VecDeque<Sentence>,
    pub left_out: usize,
}

impl<I> FullyLabelled<I> {
    pub fn new(sentences: I, is_label: impl Fn(&str) -> bool) -> Self {
        let marks = MARKS.into_iter().filter(|mark| !is_label(mark)).collect();
        Self {
            sentences,
            marks,
            counts: TagCounts::default(),
            waiting: VecDeque::new(),
            left_out: 0,
        }
    }

    /// Whether `sentence` has unlabelled tokens. `None` if the labels so far do not tell.
    fn is_partial(&self, sentence: &Sentence) -> Option<bool> {
        let marks = || sentence.labels().filter(|label| self.marks.contains(label));
        if sentence.is_partial || sentence.is_row || marks().next().is_none() {
            return Some(sentence.is_partial);
        }
        let counts = self.counts;
        match marks().any(|mark| counts.leave_unlabelled(mark)) {
            true => Some(true),
            false => (counts.other > counts.tags()).then_some(false),
        }
    }
}

impl<I: Iterator<Item = Result<Sentence>>> Iterator for FullyLabelled<I> {
    type Item = Result<Sentence>;

    fn next(&mut self) -> Option<Result<Sentence>> {
        loop {
            match self.waiting.front().and_then(|first| self.is_partial(first)) {
                Some(true) => {
                    self.waiting.pop_front();
                    self.left_out += 1;
                    continue;
                }
                None if self.waiting.len() < MAX_WAITING => {}
                _ => return self.waiting.pop_front().map(Ok),
            }
            let sentence = match self.sentences.next() {
                Some(Ok(sentence)) => sentence,
                None => return self.waiting.pop_front().map(Ok),
                error => return error,
            };
            // Past this many labels, more would hardly change the decision.
            if self.counts.typed + self.counts.other < MAX_WAITING {
                sentence.labels().for_each(|label| self.counts.add(label, 1));
            }
            self.waiting.push_back(sentence);
        }
    }
}
