//! The leads of a top-K search that can still make it into the ranking.

use std::collections::VecDeque;

use super::Ranking;

/// Leads with exact scores: best first, and in order of discovery among ties.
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

    /// Takes note of what `ranking`, which is not full, still wants.
    pub fn follow<Y>(&mut self, ranking: &Ranking<Y>) {
        (self.wanted, self.floor) = (ranking.remaining(), ranking.floor());
    }

    /// A lead at or below this score is of no use.
    #[inline]
    pub fn score_to_beat(&self) -> f64 {
        self.candidates.get(self.wanted - 1).map_or(self.floor, |last| last.0.max(self.floor))
    }

    /// Keeps the lead if it is of use, and says whether it was.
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
