//! Collects the outputs of a top-K search and tells the search when to stop.

use super::Scored;
use crate::{Error, Result};

/// Collects the outputs of [`TopKOracle::rank`](super::TopKOracle::rank), and tells the search when
/// to stop.
///
/// ```
/// use structmin::oracle::Ranking;
///
/// let mut ranking = Ranking::new(2);
/// for (output, score) in [("a", 3.0), ("b", 2.0), ("c", 1.0)] {
///     if !ranking.offer(output, score) {
///         break;
///     }
/// }
/// assert_eq!(ranking.outputs().len(), 2);
/// ```
#[derive(Clone, Debug)]
pub struct Ranking<Y> {
    outputs: Vec<Scored<Y>>,
    limit: usize,
    margin: f64,
    threshold: f64,
    /// Σ (best − score) over the outputs. Differences keep their digits when scores are large.
    shortfall: f64,
}

impl<Y> Ranking<Y> {
    /// Takes the `k` best outputs.
    pub fn new(k: usize) -> Self {
        Self::within_margin(k, f64::INFINITY)
    }

    /// Takes up to `k` outputs. An output is taken only if Σ (earlier score − its score) over the
    /// earlier outputs is less than `margin`. These are the outputs that get weight under ℓ₂²
    /// smoothing with μ = `margin`.
    pub fn within_margin(k: usize, margin: f64) -> Self {
        let outputs = Vec::with_capacity(k.min(8));
        Self { outputs, limit: k, margin, threshold: f64::NEG_INFINITY, shortfall: 0.0 }
    }

    /// Takes the best output, and up to `k` − 1 more that score above `threshold`.
    pub(crate) fn above(k: usize, threshold: f64) -> Self {
        Self { threshold, ..Self::new(k) }
    }

    /// The first output that `search` offers. Use it to implement `max` with `rank`. Fails with
    /// [`Error::Infeasible`] if there is none.
    pub fn best(search: impl FnOnce(&mut Self) -> Result<()>) -> Result<Scored<Y>> {
        let mut ranking = Self::new(1);
        search(&mut ranking)?;
        ranking.outputs.pop().ok_or(Error::Infeasible)
    }

    /// How many more outputs may be taken.
    pub fn remaining(&self) -> usize {
        self.limit - self.outputs.len()
    }

    /// The score that the next output must exceed. It never falls.
    pub fn floor(&self) -> f64 {
        match self.outputs.first() {
            Some(best) => {
                let depth = (self.shortfall + self.margin) / self.outputs.len() as f64;
                self.threshold.max(best.score - depth)
            }
            None => f64::NEG_INFINITY,
        }
    }

    /// How far below the first output the second may lie, if the first will score `best`.
    pub(super) fn reach_below(&self, best: f64) -> f64 {
        self.margin.min(best - self.threshold)
    }

    /// Offers the next best output, and returns whether the search should go on.
    pub fn offer(&mut self, output: Y, score: f64) -> bool {
        if self.remaining() == 0 || score <= self.floor() {
            return false;
        }
        self.shortfall += self.outputs.first().map_or(0.0, |best| best.score - score);
        self.outputs.push(Scored::new(output, score));
        self.remaining() > 0 && score > self.threshold
    }

    /// An empty ranking for an inner search, whose scores will be mapped to `factor` · score +
    /// `shift` here. It stops that search where this ranking would.
    pub(super) fn relay<Z>(&self, factor: f64, shift: f64) -> Ranking<Z> {
        let threshold = (self.threshold - shift) / factor;
        Ranking { threshold, ..Ranking::within_margin(self.remaining(), self.margin / factor) }
    }

    /// Runs an inner `search`, and takes its outputs with the scores `factor` · score + `shift`.
    pub(super) fn take_rescored(
        &mut self,
        factor: f64,
        shift: f64,
        search: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut inner = self.relay(factor, shift);
        search(&mut inner)?;
        self.offer_sorted(inner.outputs.into_iter().map(|found| found.rescored(factor, shift)));
        Ok(())
    }

    /// Runs an inner `search` whose outputs have another type, and takes them converted by
    /// `change`. The inner search stops where this ranking would.
    pub(crate) fn take_mapped<Z>(
        &mut self,
        search: impl FnOnce(&mut Ranking<Z>) -> Result<()>,
        mut change: impl FnMut(Z) -> Y,
    ) -> Result<()> {
        let mut inner = self.relay(1.0, 0.0);
        search(&mut inner)?;
        self.offer_sorted(inner.outputs.into_iter().map(|found| found.map(&mut change)));
        Ok(())
    }

    /// Offers these outputs from the best down.
    pub(super) fn offer_sorted(&mut self, outputs: impl IntoIterator<Item = Scored<Y>>) {
        let mut outputs = Vec::from_iter(outputs);
        outputs.sort_by(|a, b| (b.score + 0.0).total_cmp(&(a.score + 0.0)));
        outputs.into_iter().all(|found| self.offer(found.output, found.score));
    }

    /// The outputs taken, best first.
    pub fn outputs(&self) -> &[Scored<Y>] {
        &self.outputs
    }

    /// Returns the outputs, best first.
    pub fn into_outputs(self) -> Vec<Scored<Y>> {
        self.outputs
    }
}
