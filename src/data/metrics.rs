//! Token accuracy and chunk F1.

use super::chunks::{chunks, is_in_chunk};
use crate::{Result, check};

/// Running totals of how well predictions match the truth.
///
/// ```
/// let mut metrics = structmin::data::Metrics::new();
/// metrics.add(&["B-NP", "I-NP", "B-VP"], &["B-NP", "I-NP", "O"])?;
/// let chunks = metrics.chunks().unwrap();
/// assert_eq!((chunks.precision, chunks.recall), (1.0, 0.5));
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metrics {
    examples: usize,
    items: usize,
    right_items: usize,
    /// True tags that are part of a chunk, and true tags that are no chunk tags at all.
    chunk_tags: usize,
    other_tags: usize,
    true_chunks: usize,
    guessed_chunks: usize,
    right_chunks: usize,
}

/// Scores pooled over all chunk types, each in \[0, 1\]. A chunk is right if its start, end and
/// type all are. An empty denominator gives 0.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct ChunkScores {
    /// The share of guessed chunks that are right.
    pub precision: f64,
    /// The share of true chunks that were found.
    pub recall: f64,
    /// Their harmonic mean.
    pub f1: f64,
}

fn ratio(count: usize, total: usize) -> f64 {
    count as f64 / total.max(1) as f64
}

impl ChunkScores {
    pub(crate) fn of(right: usize, guessed: usize, wanted: usize) -> Self {
        let f1 = ratio(2 * right, wanted + guessed);
        Self { precision: ratio(right, guessed), recall: ratio(right, wanted), f1 }
    }
}

impl Metrics {
    /// No sequences yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts one sequence. Fails if the two differ in length.
    pub fn add(&mut self, truth: &[&str], guess: &[&str]) -> Result<()> {
        check::length("guessed labels", truth.len(), guess.len())?;
        self.examples += usize::from(!truth.is_empty());
        self.items += truth.len();
        for (truth, guess) in truth.iter().zip(guess) {
            self.right_items += usize::from(truth == guess);
            match is_in_chunk(truth) {
                Some(is_in_chunk) => self.chunk_tags += usize::from(is_in_chunk),
                None => self.other_tags += 1,
            }
        }
        let (true_chunks, guessed_chunks) = (chunks(truth), chunks(guess));
        self.true_chunks += true_chunks.len();
        self.guessed_chunks += guessed_chunks.len();
        self.right_chunks +=
            guessed_chunks.iter().filter(|chunk| true_chunks.binary_search(chunk).is_ok()).count();
        Ok(())
    }

    /// The number of sequences that had items.
    pub fn examples(&self) -> usize {
        self.examples
    }

    /// The number of items.
    pub fn items(&self) -> usize {
        self.items
    }

    /// The share of items with the right label.
    pub fn accuracy(&self) -> f64 {
        ratio(self.right_items, self.items)
    }

    /// The chunk scores as conlleval counts them, if the true labels are mostly chunk tags.
    pub fn chunks(&self) -> Option<ChunkScores> {
        (self.items > 0 && self.other_tags <= self.chunk_tags)
            .then(|| ChunkScores::of(self.right_chunks, self.guessed_chunks, self.true_chunks))
    }
}
