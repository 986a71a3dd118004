//! The oracle calls of a batch of SVRG's steps, which are all made at the same iterate, on all
//! threads.

use std::cell::Cell;

use crate::problem::{ExampleLosses, PartGradient};
use crate::solver::primal::lazy::LazyIterate;
use crate::solver::settings::settings;
use crate::spread::Spread;
use crate::weights::kernels::{add_scaled, prefetch_all};
use crate::{Design, Result, check, scratch};

thread_local! {
    static OTHER_SCORES_AND_GRADIENT: Cell<(Vec<f64>, Vec<f64>)> = Cell::default();
}

/// One example of a batch.
#[derive(Debug, Default)]
pub(super) struct BatchStep {
    pub index: usize,
    /// The factor on its gradient.
    pub weight: f64,
    pub is_probe: bool,
    pub loss: f64,
    /// The squared length of the step before that factor, as `Sampling` estimates it.
    pub square: f64,
    /// For a probe, ⟨δ, w − w̃⟩.
    pub contraction: f64,
    /// For a probe, by how much the batch has lowered that product.
    pub noise: f64,
    /// δ in the parts: the gradient at the iterate less that at the anchor.
    pub gradient: Vec<f64>,
    scores: Vec<f64>,
    failure: Option<crate::Error>,
}

/// What the steps read.
#[derive(Clone, Copy)]
pub(super) struct StepContext<'a> {
    pub losses: &'a ExampleLosses<'a>,
    pub anchor: &'a [f64],
    pub drift: &'a [f64],
    /// The gradients at the anchor, unless each takes another oracle call.
    pub kept: Option<&'a [PartGradient]>,
}

/// The squared length of an example's gradient.
pub(super) type Square<'a> = dyn Fn(usize, &Design, &[f64]) -> f64 + Sync + 'a;

/// Zeroes the items with a negligible gradient. Most items of a sequence are predicted confidently,
/// and their rows are not worth updating.
fn drop_negligible(items: &mut [f64], width: usize) {
    let size = |item: &[f64]| ndarray::aview1(item).dot(&ndarray::aview1(item));
    let least = settings().negligible * size(items) * width as f64 / items.len() as f64;
    items.chunks_mut(width).filter(|item| size(item) < least).for_each(|item| item.fill(0.0));
}

impl BatchStep {
    fn call(
        &mut self,
        context: StepContext,
        iterate: &LazyIterate,
        square: Option<&Square>,
    ) -> Result<()> {
        let StepContext { losses, anchor, drift, kept } = context;
        let design = losses.design(self.index)?;
        design.prefetch_all();
        kept.and_then(|kept| kept.get(self.index))
            .iter()
            .for_each(|gradient| prefetch_all(&gradient.values));
        let scores = scratch::zeroed(&mut self.scores, design.num_parts());
        iterate.add_scores(&design, Some(drift), losses.l1, scores);
        self.loss = losses.loss(self.index, scores, &mut self.gradient)?.value;
        scratch::with(&OTHER_SCORES_AND_GRADIENT, |(anchor_scores, anchor_gradient)| {
            if self.is_probe || kept.is_none() {
                design.add_scores(anchor, None, scratch::zeroed(anchor_scores, design.num_parts()));
            }
            if let Some(kept) = kept {
                check::index("kept gradient", self.index, kept.len())?;
                kept[self.index].subtract_from(losses, &mut self.gradient)?;
            } else {
                losses.loss(self.index, anchor_scores, anchor_gradient)?;
                add_scaled(&mut self.gradient, -1.0, anchor_gradient);
            }
            if let Some(square) = square {
                drop_negligible(
                    &mut self.gradient[..design.num_item_parts()],
                    design.shape().width,
                );
                self.square = square(self.index, &design, &self.gradient);
                self.gradient.iter_mut().for_each(|entry| *entry *= self.weight);
            }
            self.contraction = if self.is_probe { self.gain_over(anchor_scores) } else { 0.0 };
            Ok(())
        })
    }

    /// Sets the noise from where the iterate is now.
    pub fn measure(&mut self, context: StepContext, iterate: &LazyIterate) -> Result<()> {
        let design = context.losses.design(self.index)?;
        scratch::with(&OTHER_SCORES_AND_GRADIENT, |(moved, _)| {
            let moved = scratch::zeroed(moved, design.num_parts());
            iterate.add_scores(&design, Some(context.drift), context.losses.l1, moved);
            self.noise = self.gain_over(moved);
        });
        Ok(())
    }

    /// ⟨gradient, scores − `other`⟩
    fn gain_over(&self, other: &[f64]) -> f64 {
        let terms = self.gradient.iter().zip(&self.scores).zip(other);
        terms.map(|((g, score), other)| g * (score - other)).sum()
    }
}

#[derive(Debug, Default)]
pub(super) struct Batch {
    /// Only the first `len` are in use. The others keep their buffers for a longer batch.
    steps: Vec<BatchStep>,
    len: usize,
    calls: Spread,
    measurements: Spread,
}

impl Batch {
    pub fn steps(&mut self) -> &mut [BatchStep] {
        &mut self.steps[..self.len]
    }

    /// Calls the oracles of these examples, each with its weight and whether it is a probe.
    pub fn call(
        &mut self,
        visits: impl ExactSizeIterator<Item = (usize, f64, bool)>,
        (context, iterate): (StepContext, &LazyIterate),
        square: Option<&Square>,
    ) -> Result<()> {
        self.len = visits.len();
        self.steps.resize_with(self.steps.len().max(self.len), BatchStep::default);
        for (step, visit) in self.steps.iter_mut().zip(visits) {
            (step.index, step.weight, step.is_probe) = visit;
        }
        let steps = &mut self.steps[..self.len];
        for_each(&mut self.calls, steps, &|step| step.call(context, iterate, square))
    }

    /// Sets the noise of the probes.
    pub fn measure(&mut self, context: StepContext, iterate: &LazyIterate) -> Result<()> {
        let measure = |step: &mut BatchStep| {
            if step.is_probe { step.measure(context, iterate) } else { Ok(()) }
        };
        for_each(&mut self.measurements, &mut self.steps[..self.len], &measure)
    }
}

/// Runs `work` on all steps in parallel. Returns the first error in the order of the steps.
fn for_each(
    spread: &mut Spread,
    steps: &mut [BatchStep],
    work: &(dyn Fn(&mut BatchStep) -> Result<()> + Sync),
) -> Result<()> {
    spread
        .run(steps, &|_, steps| steps.iter_mut().for_each(|step| step.failure = work(step).err()));
    steps.iter_mut().find_map(|step| step.failure.take()).map_or(Ok(()), Err)
}
