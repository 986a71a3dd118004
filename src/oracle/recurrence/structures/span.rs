//! A labelled stretch of a sequence.

use std::ops::Range;

/// The items from `start` up to, but not including, `end`, with a label. Spans sort by start, then
/// end, then label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Span {
    /// The first item.
    pub start: usize,
    /// The item after the last.
    pub end: usize,
    /// The label.
    pub label: usize,
}

impl Span {
    /// The span over `items`.
    #[inline]
    pub fn new(items: Range<usize>, label: usize) -> Self {
        Self { start: items.start, end: items.end, label }
    }
}

/// The label that sorted `spans` give to exactly these items.
#[inline]
pub(super) fn label_of(spans: &[Span], items: Range<usize>) -> Option<usize> {
    let index =
        spans.binary_search_by_key(&(items.start, items.end), |span| (span.start, span.end));
    index.ok().map(|index| spans[index].label)
}
