//! A bounded priority queue of the candidates that can still enter a top-K ranking.

use std::collections::VecDeque;

use super::Ranking;

/// Candidates with exact scores: best first, and in order of discovery among ties.
pub(super) struct Shortlist<T> {
    candidates: VecDeque<(f64, T)>,
    wanted: usize,
    floor: f64,
}

impl<T> Default for Shortlist<T> {
    fn default() -> Self {
        Self { candidates: VecDeque::new(), wanted: 1, floor: f64::NEG_INFINITY }
    }
}

impl<T> Shortlist<T> {
    pub fn clear(&mut self) {
        self.candidates.clear();
    }

    /// Copies the remaining count and the floor of `ranking`, which must not be full.
    pub fn follow<Y>(&mut self, ranking: &Ranking<Y>) {
        (self.wanted, self.floor) = (ranking.remaining(), ranking.floor());
    }

    /// A candidate at or below this score cannot enter the ranking.
    #[inline]
    pub fn score_to_beat(&self) -> f64 {
        self.candidates.get(self.wanted - 1).map_or(self.floor, |last| last.0.max(self.floor))
    }

    /// Keeps the candidate if it can still enter the ranking, and returns whether it did.
    #[inline]
    pub fn push(&mut self, score: f64, candidate: T) -> bool {
        let is_kept = score > self.score_to_beat();
        if is_kept {
            let index = self.candidates.partition_point(|queued| queued.0 >= score);
            self.candidates.insert(index, (score, candidate));
            self.candidates.truncate(self.wanted);
        }
        is_kept
    }

    pub fn pop(&mut self) -> Option<(f64, T)> {
        self.candidates.pop_front().filter(|best| best.0 > self.floor)
    }
}
