//! Shares out the rows of a gradient among the threads.
//!
//! What a row costs depends on the caches, so the ranges follow the time that they were last seen to
//! take. Each row is summed in the same order whoever owns it, so no result depends on that.

use std::ops::Range;
use std::time::Instant;

use rayon::prelude::*;

use super::ExampleLosses;
use crate::Result;
use crate::spread::Spread;
use crate::weights::kernels::RowScales;

/// A row's first use misses the cache and costs about as much as this many further ones.
const FIRST_USE_COST: usize = 12;

/// Ranges are made of about this many strips for each thread.
const STRIPS: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Shards {
    /// The first row of each strip, then the number of rows.
    strip_starts: Vec<usize>,
    /// What each strip is believed to take, in any unit.
    costs: Vec<f64>,
    /// The first strip of each thread, then the number of strips.
    firsts: Vec<usize>,
    spread: Spread,
}

impl Shards {
    /// Pulls back this many gradients in turn, each row times its scale, and adds them to `total`.
    /// `gradient` gives one's example, and its blocks that are not zero.
    pub fn pull_back<'p, B: Iterator<Item = (usize, &'p [f64])>>(
        &mut self,
        losses: &ExampleLosses,
        (count, gradient): (usize, impl Fn(usize) -> (usize, B) + Sync),
        scales: Option<RowScales>,
        total: &mut [f64],
    ) -> Result<()> {
        if !self.spread.pays(count) {
            let started = Instant::now();
            for (index, blocks) in (0..count).map(gradient) {
                losses.design(index)?.pull_back_blocks(blocks, scales, total);
            }
            self.spread.observe(started.elapsed().as_secs_f64(), count);
            return Ok(());
        }
        self.prepare(losses)?;
        let seconds =
            losses.storage().shards(total, self.ranges()).into_par_iter().map(|mut shard| {
                let started = Instant::now();
                for (index, blocks) in (0..count).map(&gradient) {
                    shard.pull_back(&losses.design(index)?, blocks, scales);
                }
                Ok(started.elapsed().as_secs_f64())
            });
        let seconds = seconds.collect::<Result<Vec<_>>>()?;
        // Each shard looks at every feature, so this is about what one thread would take for all.
        self.spread.observe(seconds.iter().copied().fold(0.0, f64::max), count);
        self.observe(&seconds);
        Ok(())
    }

    /// Makes a first plan from the rows' uses, unless there is one for these rows and threads.
    fn prepare(&mut self, losses: &ExampleLosses) -> Result<()> {
        let (threads, rows) = (rayon::current_num_threads(), losses.shape.num_rows());
        if self.firsts.len() == threads + 1 && self.strip_starts.last() == Some(&rows) {
            return Ok(());
        }
        let mut work = vec![FIRST_USE_COST; rows];
        work[losses.shape.features..].fill(losses.len);
        for index in 0..losses.len {
            let design = losses.design(index)?;
            for item in 0..design.num_items() {
                design.item(item).indices.iter().for_each(|&row| work[row as usize] += 1);
            }
        }
        let (full, mut cost) = (work.iter().sum::<usize>() / (STRIPS * threads), 0);
        (self.strip_starts, self.costs) = (vec![0], Vec::new());
        for (end, work) in (1..).zip(work) {
            cost += work;
            if cost > full || end == rows {
                self.strip_starts.push(end);
                self.costs.push(std::mem::take(&mut cost) as f64);
            }
        }
        self.divide(threads);
        Ok(())
    }

    /// The rows of each thread, in order.
    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.firsts.windows(2).map(|pair| self.strip_starts[pair[0]]..self.strip_starts[pair[1]])
    }

    /// Takes in the seconds of each range. One reading may be an accident, so it moves the costs only a little.
    fn observe(&mut self, seconds: &[f64]) {
        let (all_costs, all_seconds) =
            (self.costs.iter().sum::<f64>(), seconds.iter().sum::<f64>());
        for (pair, seconds) in self.firsts.windows(2).zip(seconds) {
            let costs = &mut self.costs[pair[0]..pair[1]];
            let surprise = (seconds / all_seconds) / (costs.iter().sum::<f64>() / all_costs);
            if surprise.is_normal() {
                let factor = surprise.sqrt().clamp(0.8, 1.25);
                costs.iter_mut().for_each(|cost| *cost = (*cost * factor).clamp(1e-9, 1e18));
            }
        }
        self.divide(seconds.len());
    }

    fn divide(&mut self, threads: usize) {
        let (share, mut before) = (self.costs.iter().sum::<f64>() / threads as f64, 0.0);
        let middle = |cost: &f64| {
            before += cost;
            before - cost / 2.0
        };
        let middles: Vec<f64> = self.costs.iter().map(middle).collect();
        let first = |thread| middles.partition_point(|&middle| middle < share * thread as f64);
        self.firsts = (0..threads).map(first).chain([middles.len()]).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_move_until_they_take_equally_long() {
        let (strip_starts, costs) = ((0..=100).collect(), vec![1.0; 100]);
        let mut shards =
            Shards { strip_starts, costs, firsts: vec![0, 50, 100], ..Shards::default() };
        let seconds = |rows: Range<usize>| rows.map(|row| if row < 60 { 1.0 } else { 4.0 }).sum();
        for _ in 0..20 {
            shards.observe(&Vec::from_iter(shards.ranges().map(seconds)));
        }
        let ranges = Vec::from_iter(shards.ranges());
        assert!((71..=74).contains(&ranges[0].end), "{ranges:?}");
        assert_eq!((ranges[0].start, &ranges[1]), (0, &(ranges[0].end..100)));
    }
}
