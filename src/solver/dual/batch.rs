//! A pass that calls the oracles of a batch of examples on all threads, while it steps on the batch before.
//!
//! Only the planes are stale. Their heights are measured again at an example's turn, so every step
//! goes uphill. Steps from stale heights would not: along frequent features they add up and overshoot.

use super::ascent::{Ascent, Spreads};
use super::mixture::Mixture;
use super::visit::{BUFFERS, Search, Visit};
use crate::problem::ExampleLosses;
use crate::weights::kernels::RowScales;
use crate::{Design, Result, scratch};

/// Follows each step, which is left in the ascent. It gets the example, and the weights.
pub(super) type AfterStep<'a> = dyn FnMut(&mut Ascent, (usize, Visit), &[f64]) -> Result<()> + 'a;

/// One example of a batch. It holds the mixture until its turn.
struct Slot {
    index: usize,
    mixture: Mixture,
    /// Those of its items. The shared ones can be far more, so the batch has one copy.
    scores: Vec<f64>,
    visit: Result<Visit>,
}

impl Ascent {
    /// Visits the examples of `order` with an oracle call and a step each, in batches of `size`.
    pub(super) fn pass(
        &mut self,
        (losses, search): (&ExampleLosses, &Search),
        (order, size): (&[usize], usize),
        weights: &mut Vec<f64>,
        after_step: &mut AfterStep,
    ) -> Result<()> {
        if size == 1 {
            return (0..order.len()).try_for_each(|position| {
                self.look_ahead(losses, &order[position..]);
                let (index, design) = (order[position], losses.design(order[position])?);
                let visit = self.visit_oracle(search, &design, index, weights)?;
                self.take_step(losses, &design, (index, visit), weights);
                after_step(self, (index, visit), weights)
            });
        }
        // The steps need all of the ascent while the oracles work.
        let (groups, steps) = (self.rows.group_of_row.clone(), self.steps.clone());
        let steps = RowScales { group_of_row: &groups, of_group: &steps };
        let (mut spreads, mut scores) = (std::mem::take(&mut self.spreads), Vec::new());
        let (mut searched, mut result): (Vec<Slot>, _) = (Vec::new(), Ok(()));
        let design = losses.design(0)?.with_pattern(self.pattern.as_deref());
        let (shared_places, mut shared) = (design.storage().shared(), Vec::new());
        for batch in order.chunks(size).chain([&[][..]]) {
            let slot = |&index: &usize| Slot {
                index,
                mixture: std::mem::take(&mut self.mixtures[index]),
                scores: scores.pop().unwrap_or_default(),
                visit: Ok(Visit::default()),
            };
            let mut slots = Vec::from_iter(batch.iter().map(slot));
            self.write_scores(losses, weights, &mut slots, &mut spreads);
            weights[shared_places.clone()].clone_into(&mut shared);
            let search_all =
                |_, slots: &mut [Slot]| search_each((losses, search), steps, &shared, slots);
            result = spreads.oracle.run_beside(&mut slots, &search_all, || {
                self.step_on(losses, &mut searched, weights, after_step)
            });
            scores
                .extend(std::mem::replace(&mut searched, slots).into_iter().map(|own| own.scores));
            if result.is_err() {
                break;
            }
        }
        searched.into_iter().for_each(|slot| self.mixtures[slot.index] = slot.mixture);
        self.spreads = spreads;
        result
    }

    fn write_scores(
        &self,
        losses: &ExampleLosses,
        weights: &[f64],
        slots: &mut [Slot],
        spreads: &mut Spreads,
    ) {
        spreads.scores.run(slots, &|_, slots| {
            for place in 0..slots.len() {
                let next = slots.get(place + 1).and_then(|next| losses.design(next.index).ok());
                next.iter().for_each(Design::prefetch);
                // The search reports a faulty design.
                let Slot { index, scores, .. } = &mut slots[place];
                let Ok(design) = losses.design(*index) else { continue };
                let scores = scratch::zeroed(scores, design.num_item_parts());
                design.with_pattern(self.pattern.as_deref()).add_item_scores(weights, None, scores);
            }
        });
    }

    fn step_on(
        &mut self,
        losses: &ExampleLosses,
        slots: &mut [Slot],
        weights: &mut Vec<f64>,
        after_step: &mut AfterStep,
    ) -> Result<()> {
        let order = Vec::from_iter(slots.iter().map(|slot| slot.index));
        slots
            .iter_mut()
            .for_each(|slot| self.mixtures[slot.index] = std::mem::take(&mut slot.mixture));
        for (position, Slot { index, visit, .. }) in slots.iter_mut().enumerate() {
            self.look_ahead(losses, &order[position..]);
            let (earlier, design) =
                (std::mem::replace(visit, Ok(Visit::default()))?, losses.design(*index)?);
            let Visit { loss, gap, .. } = self.visit_cache(&design, *index, weights)?;
            let visit = (*index, Visit { loss, gap, ..earlier });
            self.take_step(losses, &design, visit, weights);
            after_step(self, visit, weights)?;
        }
        Ok(())
    }
}

fn search_each(
    (losses, search): (&ExampleLosses, &Search),
    steps: RowScales,
    shared: &[f64],
    slots: &mut [Slot],
) {
    scratch::with(&BUFFERS, |buffers| {
        for place in 0..slots.len() {
            slots.get(place + 2).iter().for_each(|second| second.mixture.prefetch_members());
            slots.get(place + 1).iter().for_each(|next| next.mixture.prefetch_planes());
            let Slot { index, mixture, scores, visit } = &mut slots[place];
            *visit = losses.design(*index).and_then(|design| {
                let visit =
                    buffers.visit_joined(search, &design, (*index, mixture), [scores, shared])?;
                mixture.fill_products(&mut buffers.gram, &design, steps);
                Ok(visit)
            });
        }
    })
}
