//! A sweep over the examples, with a step on each.
//!
//! The oracles of a batch are called on all threads. Meanwhile one thread steps on the previous
//! batch, and computes the scores of the next. So the planes are found at slightly stale weights.
//! Their heights are measured again before each step, so that every step raises the dual.

use super::geometry::Geometry;
use super::iterate::Iterate;
use super::mixture::Mixture;
use super::search::{PlaneSearch, SharedScores, Visit, WORKSPACE};
use super::step::mean;
use crate::problem::ExampleLosses;
use crate::solver::settings::settings;
use crate::spread::Spread;
use crate::weights::kernels::prefetch;
use crate::{Design, Result, check, scratch};

/// Sums over the examples of a sweep.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    /// The sums of the gap before each step, and of the lead. See [`Visit`].
    pub gap: f64,
    pub lead: f64,
    pub calls: usize,
    /// The blocks of parts that the steps have read.
    pub blocks: usize,
}

/// Memory that no result depends on.
#[derive(Clone, Debug, Default)]
pub(super) struct SweepBuffers {
    pub scores: Vec<f64>,
    pub heights: Vec<f64>,
    masses: Vec<f64>,
    changes: Vec<(u32, f64)>,
    pub scratch: super::gram::Scratch,
    gathers: Spread,
    pub searches: Spread,
}

pub(super) struct DualSweep<'a> {
    pub losses: &'a ExampleLosses<'a>,
    pub geometry: &'a Geometry,
    pub iterate: &'a mut Iterate,
    pub mixtures: &'a mut [Mixture],
    pub buffers: &'a mut SweepBuffers,
    pub is_frank_wolfe: bool,
    /// Sees the iterate after each step.
    pub after_step: &'a mut dyn FnMut(&Iterate),
    pub totals: Totals,
}

/// One example of a batch. It holds the mixture until its turn.
struct Slot {
    index: usize,
    mixture: Mixture,
    scores: Vec<f64>,
    visit: Result<Visit>,
}

impl DualSweep<'_> {
    /// Steps on the cached planes.
    pub fn without_oracle(&mut self, order: &[usize]) -> Result<()> {
        for (position, &index) in order.iter().enumerate() {
            if let [_, next, second, ..] = order[position..] {
                prefetch(&raw const self.mixtures[second]);
                self.mixtures[next].prefetch();
                self.losses.design(next).iter().for_each(Design::prefetch);
            }
            self.step(index)?;
        }
        Ok(())
    }

    /// Searches for further planes first, in batches of `size`.
    pub fn with_oracle(&mut self, search: PlaneSearch, order: &[usize], size: usize) -> Result<()> {
        let (geometry, mut batches) = (self.geometry, order.chunks(size));
        let mut spread = std::mem::take(&mut self.buffers.searches);
        let (mut next, mut searched) = (self.gather(batches.next(), Vec::new()), Vec::new());
        while !next.0.is_empty() {
            let (mut slots, shared) = next;
            let search_all = &|_, slots: &mut [Slot]| search_each(search, geometry, &shared, slots);
            if size == 1 {
                spread.run(&mut slots, search_all);
                searched = std::mem::take(&mut slots);
            }
            let done = std::mem::take(&mut searched);
            next = spread.run_beside(&mut slots, search_all, || {
                self.step_on(done).map(|spare| self.gather(batches.next(), spare))
            })?;
            searched = slots;
        }
        self.buffers.searches = spread;
        self.step_on(searched).map(drop)
    }

    /// Computes the scores of a batch, and reuses the `spare` buffers for them.
    fn gather(
        &mut self,
        batch: Option<&[usize]>,
        mut spare: Vec<Vec<f64>>,
    ) -> (Vec<Slot>, SharedScores) {
        let slot = |&index: &usize| Slot {
            index,
            mixture: std::mem::take(&mut self.mixtures[index]),
            scores: spare.pop().unwrap_or_default(),
            visit: Ok(Visit::default()),
        };
        let mut slots = Vec::from_iter(batch.unwrap_or_default().iter().map(slot));
        let (losses, iterate, geometry) = (self.losses, &*self.iterate, self.geometry);
        self.buffers
            .gathers
            .run(&mut slots, &|_, slots| gather(losses, (iterate, geometry), slots));
        (slots, iterate.shared(losses.shape, geometry, 1.0))
    }

    /// Steps on each example of a batch. Returns the buffers of their scores, for reuse.
    fn step_on(&mut self, slots: Vec<Slot>) -> Result<Vec<Vec<f64>>> {
        let step = |Slot { index, mixture, visit, scores }| {
            self.mixtures[index] = mixture;
            let Visit { lead, calls, .. } = visit?;
            (self.totals.lead, self.totals.calls) =
                (self.totals.lead + lead, self.totals.calls + calls);
            self.step(index).map(|()| scores)
        };
        slots.into_iter().map(step).collect()
    }

    fn step(&mut self, index: usize) -> Result<()> {
        let (design, mixture) = (self.losses.design(index)?, &mut self.mixtures[index]);
        self.totals.blocks += self.buffers.measure((&design, mixture), self.iterate, self.geometry);
        let SweepBuffers { scores, heights, masses, changes, scratch, .. } = &mut *self.buffers;
        masses.clear();
        masses.extend(mixture.members.iter().map(|member| member.mass));
        let loss = mixture.loss(heights);
        let gap = check::finite("the loss", loss - mean(masses, heights))
            .map_err(|error| error.in_example(index))?;
        self.totals.gap += gap;
        if mixture.has_choice() && (gap > 0.0 || self.is_frank_wolfe) {
            mixture.fill_products(scratch, &design, self.geometry.step_scales(), false);
            mixture.optimize(masses, heights, settings().remaining_gap * gap);
            let gains = masses.iter().zip(&mixture.members).map(|(new, old)| new - old.mass);
            mixture.write_descent(gains, design.shape().width, scores);
            mixture.members.iter_mut().zip(&*masses).for_each(|(member, &mass)| member.mass = mass);
            self.iterate.scatter((&design, mixture), self.geometry, (scores, changes));
            mixture.find_depth(design.shape().width, scores);
            if self.is_frank_wolfe {
                mixture.collapse();
            }
        }
        (self.after_step)(self.iterate);
        Ok(())
    }
}

impl SweepBuffers {
    /// Sets the heights of an example's planes, and returns the blocks of parts that it has read.
    pub fn measure(
        &mut self,
        example: (&Design, &Mixture),
        iterate: &Iterate,
        geometry: &Geometry,
    ) -> usize {
        self.scores.resize(self.scores.len().max(example.0.num_parts()), 0.0);
        let blocks = iterate.gather_support(example, geometry, &mut self.scores);
        example.1.shift_scores(&mut self.scores, example.0.shape().width);
        self.heights.clear();
        example.1.push_heights(&self.scores, example.0.shape().width, &mut self.heights);
        blocks
    }
}

fn gather(losses: &ExampleLosses, (iterate, geometry): (&Iterate, &Geometry), slots: &mut [Slot]) {
    for place in 0..slots.len() {
        slots
            .get(place + 1)
            .and_then(|next| losses.design(next.index).ok())
            .iter()
            .for_each(Design::prefetch_all);
        // The search reports a faulty design.
        let Slot { index, scores, mixture, .. } = &mut slots[place];
        let Ok(design) = losses.design(*index) else { continue };
        mixture.prefetch();
        scores.resize(design.num_item_parts(), 0.0);
        iterate.gather(&design, geometry, scores);
    }
}

fn search_each(
    search: PlaneSearch,
    geometry: &Geometry,
    shared: &SharedScores,
    slots: &mut [Slot],
) {
    scratch::with(&WORKSPACE, |workspace| {
        let (workspace, step_scales) = (workspace.get_or_insert_default(), geometry.step_scales());
        for Slot { index, mixture, scores, visit } in slots {
            *visit = search.losses.design(*index).and_then(|design| {
                workspace.items(&design, shared).copy_from_slice(scores);
                workspace.search(search, (step_scales, shared), (*index, &design, mixture))
            });
        }
    })
}
