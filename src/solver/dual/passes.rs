//! The passes of the working-set solver: with the oracle, and over the planes that it has cached.

use super::cached_ascent::CachedAscent;
use super::visit::{Visit, search_of};
use crate::Result;
use crate::problem::{DualBlocks, ExampleLosses};
use crate::solver::Budget;
use crate::solver::control::batch_size;
use crate::weights::penalty::Penalty;
use crate::weights::sweep;

/// The cached planes are left once their gap is this share of what the oracle last revealed. It
/// is 1 while the passes step, since those close part of the gap themselves.
const LEAD_SHARE: f64 = 0.5;

/// Between two oracle passes, the cached planes get at most this many times as much work.
const CACHE_WORK: f64 = 2.0;

/// The fewest and most passes over the cached planes in one `solve`, while they are worth it.
const CACHE_PASSES: [usize; 2] = [2, 50];

/// The dense sweeps of one outer step cost about as much as fetching each row this often.
const SWEEP_WORK: f64 = 2.0;

/// The work that even an example without planes takes to pass over, in blocks of parts.
const SKIP_WORK: f64 = 1.0 / 32.0;

/// The iterates that enter the average of a pass. A shorter pass is not averaged.
const AVERAGED_ITERATES: usize = 64;

impl<S> CachedAscent<S> {
    /// On dense features the first pass's average is far better than its end, or than any fit to the
    /// few planes that it found.
    pub(super) fn averages_next_pass(&self, losses: &ExampleLosses) -> bool {
        self.metric.rounds == Some(0)
            && self.stepping_passes == 0
            && losses.total_len() >= AVERAGED_ITERATES * losses.team.ranks()
    }

    /// Visits the examples with an oracle call and a step each. Returns the mean loss that it met.
    /// An `average` becomes that of the iterates, weighted by their time.
    pub(super) fn oracle_pass(
        &mut self,
        problem: &impl DualBlocks<S>,
        losses: &ExampleLosses,
        weights: &mut Vec<f64>,
        mut average: Option<&mut Vec<f64>>,
        budget: &mut Budget,
    ) -> Result<f64> {
        let (mut order, mut visits) = (self.ascent.order.shuffled(), Vec::new());
        self.stepping_passes = self.stepping_passes.saturating_sub(1);
        order.truncate(budget.visits(losses.len));
        let (stride, mut total_time) = (order.len().div_ceil(AVERAGED_ITERATES), 0.0);
        let (search, size) = (
            search_of(problem, self.top_k),
            budget.batch.unwrap_or(batch_size::for_examples(losses.len)),
        );
        self.ascent.pass(
            (losses, &*search),
            (&order, size),
            weights,
            &mut |_, (_, visit), weights| {
                budget.spend((losses.len as f64).recip());
                visits.push(visit);
                if let Some(average) = &mut average
                    && (order.len() - visits.len()).is_multiple_of(stride)
                {
                    total_time += visits.len() as f64;
                    let share = visits.len() as f64 / total_time;
                    average.resize(weights.len(), 0.0);
                    sweep::update(average, weights, |mean, w| mean + share * (w - mean));
                }
                Ok(())
            },
        )?;
        self.ascent.merge(losses, weights)?;
        average.map_or(Ok(()), |average| losses.team.mean(average))?;
        budget.pool(losses.team)?;
        self.take_in(losses, &visits)
    }

    /// Opens the cached planes' account after a pass of the oracle. Returns the mean loss.
    pub(super) fn take_in(&mut self, losses: &ExampleLosses, visits: &[Visit]) -> Result<f64> {
        let mean = |of: fn(&Visit) -> f64| visits.iter().map(of).sum::<f64>() / losses.len as f64;
        // The truth's plane may have been dropped, and one that ties with it rounded below zero.
        let own =
            [mean(|visit| (visit.loss + visit.slack).max(0.0)), mean(|visit| visit.oracle_lead)];
        losses.team.pool_doubt()?;
        let [loss, lead] = losses.team.means(own)?;
        (self.cache_budget, self.oracle_lead, self.has_new_planes) =
            (cache_work(losses)?, lead, true);
        Ok(loss)
    }

    /// Passes over the cached planes, for at least as long as the outer step's dense sweeps take.
    /// `top_kappa` is the largest κ of a row.
    pub(super) fn cache_passes(
        &mut self,
        losses: &ExampleLosses,
        (penalty, top_kappa): (Penalty, f64),
        weights: &mut Vec<f64>,
    ) -> Result<()> {
        let rows = self.ascent.storage(losses).num_weights().div_ceil(losses.shape.width);
        let sweep_work = SWEEP_WORK * rows as f64 / self.ascent.rows.rows_per_item.max(1.0);
        let (lead_share, mut work) = (if self.stepping_passes > 0 { 1.0 } else { LEAD_SHARE }, 0.0);
        self.ascent.fill_products(losses)?;
        for pass in 1..=CACHE_PASSES[1] {
            let (mut gap, mut loss, mut patches) = (0.0, 0.0, 0.0);
            let mut order = self.ascent.order.shuffled();
            order.retain(|&index| self.ascent.mixtures[index].len() > 1);
            for (position, &index) in order.iter().enumerate() {
                self.ascent.look_ahead(losses, &order[position..]);
                let design = losses.design(index)?;
                let visit = self.ascent.visit_cache(&design, index, weights)?;
                self.ascent.take_step(losses, &design, (index, visit), weights);
                (gap, loss) = (gap + visit.gap, loss + visit.loss);
                patches += self.ascent.mixtures[index].support().len() as f64;
            }
            self.ascent.merge(losses, weights)?;
            let ([gap, loss, patches], len) =
                (losses.team.sums([gap, loss, patches])?, losses.total_len() as f64);
            let [gap, loss] = [gap, loss].map(|sum| sum / len);
            work = work + patches + SKIP_WORK * len;
            if gap <= lead_share * self.oracle_lead {
                // Weights that only just fit the known planes must be the shortest that do, or they
                // fit no others. A rotation's κ would keep them in the features' faint directions.
                let is_rotated = self.metric.basis.rotation.is_some();
                if !(is_rotated && top_kappa > penalty.lambda && loss < self.oracle_lead) {
                    self.cache_budget = 0.0;
                    return Ok(());
                }
                if gap <= LEAD_SHARE * (loss + penalty.at(weights)) {
                    self.kappa.release();
                    break;
                }
            }
            if pass >= CACHE_PASSES[0] && work >= sweep_work {
                break;
            }
        }
        // Steps without the oracle cost no pass, so nothing else would end them after a damaged checkpoint.
        self.cache_budget = self.cache_budget.min(cache_work(losses)?) - (work + sweep_work);
        Ok(())
    }
}

/// What the cached planes get between two oracle passes, in blocks of parts.
fn cache_work(losses: &ExampleLosses) -> Result<f64> {
    let blocks = |index| Ok(losses.design(index)?.num_parts().div_ceil(losses.shape.width));
    let [blocks] =
        losses.team.sums([(0..losses.len).map(blocks).sum::<Result<usize>>()? as f64])?;
    // Each rank's steps are shorter by the number of ranks, and κ makes up for about the root of that.
    Ok(CACHE_WORK * blocks * (losses.team.ranks() as f64).sqrt())
}
