//! The map and reduce over all examples.
//!
//! The map calls the oracles and keeps each gradient in the part scores, which is small. In the
//! reduce each thread owns a range of weight rows and walks the examples in order. So no thread
//! needs a weight vector of its own, and every weight is summed in one fixed order.

use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::ops::Range;

use super::ExampleLosses;
use super::shards::Shards;
use crate::file::fields::packed;
use crate::loss::LossValue;
use crate::spread::Spread;
use crate::weights::sweep;
use crate::{Design, Result, check, scratch};

/// Examples are mapped in batches of about this many parts, to bound the memory of a pass.
const BATCH_PARTS: usize = 1 << 20;

/// A batch has at least this many examples for each thread, so that none waits long for the last.
const BATCH_EXAMPLES: usize = 16;

thread_local! {
    static SCORES_AND_GRADIENT: Cell<(Vec<f64>, Vec<f64>)> = Cell::default();
}

/// Buffers that one [full pass](super::FiniteSum::full_pass) leaves for the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PassMemory {
    pub(crate) gradients: Vec<PartGradient>,
    /// How many numbers may be kept so that `gradients` covers every example.
    pub(crate) allowance: usize,
    pub(crate) is_complete: bool,
    #[serde(skip)]
    pub(crate) shards: Shards,
    #[serde(skip)]
    pub(crate) spread: Spread,
}

impl PassMemory {
    /// Memory that keeps every example's gradient, as long as they fit in `bytes`.
    pub(crate) fn keeping_gradients(bytes: usize) -> Self {
        Self { allowance: bytes / size_of::<f64>(), ..Self::default() }
    }

    /// Each example's gradient in the last pass, if all were kept.
    pub(crate) fn gradients(&self) -> Option<&[PartGradient]> {
        self.is_complete.then_some(&self.gradients)
    }
}

/// The non-zero blocks of one example's gradient in its part scores, divided by n.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PartGradient {
    pub blocks: Vec<usize>,
    #[serde(with = "packed")]
    pub values: Vec<f64>,
}

impl PartGradient {
    fn store(&mut self, design: &Design, gradient: &[f64], share: f64) {
        let count = design.nonzero_blocks(gradient).count();
        self.blocks.clear();
        self.values.clear();
        self.blocks.reserve_exact(count);
        self.values.reserve_exact(count * design.shape().width);
        for (block, values) in design.nonzero_blocks(gradient) {
            self.blocks.push(block);
            self.values.extend(values.iter().map(|value| share * value));
        }
    }

    fn blocks(&self, width: usize) -> impl Iterator<Item = (usize, &[f64])> {
        self.blocks.iter().copied().zip(self.values.chunks(width))
    }

    /// Writes the whole gradient, negated.
    pub fn write(
        &self,
        losses: &ExampleLosses,
        design: &Design,
        gradient: &mut Vec<f64>,
    ) -> Result<()> {
        self.subtract_from(losses, scratch::zeroed(gradient, design.num_parts()))
    }

    /// Subtracts the whole gradient, not divided by n.
    pub fn subtract_from(&self, losses: &ExampleLosses, gradient: &mut [f64]) -> Result<()> {
        let (width, len) = (losses.problem_width, losses.len as f64);
        let blocks = gradient.len().div_ceil(width);
        for (block, values) in self.blocks(width) {
            check::index("kept block", block, blocks)?;
            gradient[block * width..]
                .iter_mut()
                .zip(values)
                .for_each(|(out, value)| *out -= len * value);
        }
        Ok(())
    }
}

pub(crate) fn run(
    losses: &ExampleLosses,
    weights: &[f64],
    mut gradient: Option<&mut [f64]>,
    memory: &mut PassMemory,
) -> Result<LossValue> {
    check::length("weights", losses.storage().num_weights(), weights.len())?;
    memory.is_complete = false;
    if let Some(gradient) = &mut gradient {
        check::length("gradient entries", weights.len(), gradient.len())?;
        sweep::zero(gradient);
    }
    let mut keeps_all = gradient.is_some();
    let (mut total, mut kept, mut start) = (LossValue::ZERO, 0, 0);
    while start < losses.len {
        let batch = next_batch(losses, start)?;
        let first_slot = if keeps_all { start } else { 0 };
        if memory.gradients.len() < first_slot + batch.len() {
            memory.gradients.resize_with(first_slot + batch.len(), PartGradient::default);
        }
        let slots = &mut memory.gradients[first_slot..][..batch.len()];
        let wants_gradient = gradient.is_some();
        let mut jobs = Vec::from_iter(slots.iter_mut().map(|slot| (slot, Ok(LossValue::ZERO))));
        memory.spread.run(&mut jobs, &|first, jobs| {
            for (index, (slot, loss)) in (start + first..).zip(jobs) {
                *loss = map_example(losses, index, weights, wants_gradient.then_some(slot));
            }
        });
        total =
            jobs.into_iter().try_fold(total, |total, job| job.1.map(|loss| total.plus(loss)))?;
        if let Some(gradient) = &mut gradient {
            let of_slot = |slot: usize| (start + slot, slots[slot].blocks(losses.shape.width));
            memory.shards.pull_back(losses, (slots.len(), of_slot), None, gradient)?;
            kept += slots.iter().map(|slot| slot.values.len() + slot.blocks.len()).sum::<usize>();
            keeps_all &= kept < memory.allowance;
        }
        start = batch.end;
    }
    losses.communicator.check_same(weights)?;
    losses.communicator.pool_doubt()?;
    memory.is_complete = !losses.communicator.any(!keeps_all)?;
    gradient.map_or(Ok(()), |gradient| losses.communicator.mean(gradient))?;
    losses.communicator.mean_loss(total.mean_of(losses.len))
}

fn next_batch(losses: &ExampleLosses, start: usize) -> Result<Range<usize>> {
    let (mut end, mut parts) = (start, 0);
    while end < losses.len
        && (parts < BATCH_PARTS || end - start < BATCH_EXAMPLES * rayon::current_num_threads())
    {
        parts += losses.design(end)?.num_parts();
        end += 1;
    }
    Ok(start..end)
}

fn map_example(
    losses: &ExampleLosses,
    index: usize,
    weights: &[f64],
    slot: Option<&mut PartGradient>,
) -> Result<LossValue> {
    scratch::with(&SCORES_AND_GRADIENT, |(scores, gradient)| {
        let design = losses.design(index)?;
        design.add_scores(weights, None, scratch::zeroed(scores, design.num_parts()));
        let loss = losses.call(index, scores, gradient, slot.is_some())?;
        if let Some(slot) = slot {
            slot.store(&design, gradient, (losses.len as f64).recip());
        }
        Ok(loss)
    })
}
