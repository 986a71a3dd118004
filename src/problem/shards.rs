//! Shares out the rows of a gradient among the threads.
//!
//! Each row is summed in the same order whoever owns it, so no result depends on the threads.

use std::time::Instant;

use super::ExampleLosses;
use crate::spread::Spread;
use crate::weights::kernels::RowScales;
use crate::{Result, parallel};

/// A row's first use misses the cache and costs about as much as this many further ones.
const FIRST_USE_COST: usize = 12;

#[derive(Clone, Debug, Default)]
pub(crate) struct Shards {
    /// The first row of each thread, then the number of rows.
    firsts: Vec<usize>,
    spread: Spread,
}

impl Shards {
    /// Pulls back this many gradients in turn, each row times its scale, and adds them to `total`.
    /// `gradient(k)` gives the example of the k-th, and its blocks that are not zero.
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
        let ranges = self.firsts.windows(2).map(|pair| pair[0]..pair[1]);
        let seconds = parallel::try_map(losses.storage().shards(total, ranges), |mut shard| {
            let started = Instant::now();
            for (index, blocks) in (0..count).map(&gradient) {
                shard.pull_back(&losses.design(index)?, blocks, scales);
            }
            Ok(started.elapsed().as_secs_f64())
        })?;
        // Each shard looks at every feature, so this is about what one thread would take for all.
        self.spread.observe(seconds.iter().copied().fold(0.0, f64::max), count);
        Ok(())
    }

    /// Gives each thread rows with equally many uses, unless they are already split for this many
    /// threads.
    fn prepare(&mut self, losses: &ExampleLosses) -> Result<()> {
        let (threads, rows) = (rayon::current_num_threads(), losses.shape.num_rows());
        if self.firsts.len() == threads + 1 && self.firsts.last() == Some(&rows) {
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
        for row in 1..rows {
            work[row] += work[row - 1];
        }
        let share = work.last().map_or(0, |all| all / threads);
        let first = |thread| work.partition_point(|&so_far| so_far <= share * thread);
        self.firsts = (0..threads).map(first).chain([rows]).collect();
        Ok(())
    }
}
