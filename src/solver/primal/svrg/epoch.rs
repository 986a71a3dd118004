//! The steps of one epoch, in batches. A batch of B is one step of B times the length along their
//! mean.

use super::Svrg;
use super::batch::{Batch, BatchStep, Square, StepContext};
use crate::Result;
use crate::problem::{ExampleLosses, Shards};
use crate::solver::Budget;
use crate::solver::control::batch_size::Agreement;
use crate::solver::control::step::Probes;
use crate::solver::primal::lazy::{Domain, LazyIterate};
use crate::weights::sweep;

impl Svrg {
    /// Takes the steps of one epoch. `convexity` limits the step size, and `of_row` gives a row's
    /// λ + κ from its factor.
    pub(super) fn epoch(
        &mut self,
        (losses, anchor): (&ExampleLosses, &[f64]),
        (convexity, of_row): (f64, &dyn Fn(f64) -> f64),
        budget: &mut Budget,
    ) -> Result<Probes> {
        let (steps, passes) = (self.epoch_steps(), self.passes_in_epoch());
        let Self { settings, control, stepper, sampling, tangent, shards, .. } = self;
        let (drift, kept) = (sweep::slice(&tangent.gradient), tangent.memory.gradients());
        let context = StepContext { losses, anchor, drift, kept };
        let (mut probes, probe_interval) = (Probes::default(), control.probe_interval(losses.len));
        let is_weighted = stepper.preconditioner.rounds.is_some();
        let order: Vec<(usize, f64)> = if is_weighted {
            sampling.draw(losses, &stepper.iterate.rows, steps, &mut stepper.order)?
        } else {
            (0..passes).flat_map(|_| stepper.order.shuffled()).map(|index| (index, 1.0)).collect()
        };
        // The published method steps on one example at a time, and a user's step size assumes that
        // too.
        let is_single = settings.is_plain || control.fixed().is_some();
        let mut agreement = Agreement::new(budget.batch.or(is_single.then_some(1)), losses.len);
        let (mut batch, mut position, iterate) = (Batch::default(), 0, &mut stepper.iterate);
        for number in 0.. {
            let len = agreement.size().min(order.len() - position);
            if len == 0 {
                break;
            }
            let visits = (position..position + len).map(|at| {
                (
                    order[at].0,
                    order[at].1,
                    probe_interval.is_some_and(|interval| at % interval == 0),
                )
            });
            let square: &Square =
                &|index, design, gradient| sampling.square(index, design, &iterate.rows, gradient);
            budget.spend((len * (1 + usize::from(kept.is_none()))) as f64 / losses.len as f64);
            batch.call(visits, (context, iterate), is_weighted.then_some(square))?;
            batch.steps().iter().for_each(|step| stepper.runaway.observe(step.loss));
            if stepper.runaway.has_happened {
                break;
            }
            for step in batch.steps().iter().filter(|_| is_weighted) {
                sampling.observe(step.index, step.square);
            }

            let (row_step, share) = (control.row_steps(convexity, steps), (len as f64).recip());
            iterate.set_steps(|factor| len as f64 * row_step(factor));
            if let ([first, others @ ..], true) =
                (batch.steps(), len > 1 && agreement.is_due(number))
            {
                descend(iterate, (losses, shards), std::slice::from_ref(first), share)?;
                first.measure(context, iterate)?;
                let self_effect = first.noise;
                descend(iterate, (losses, shards), others, share)?;
                first.measure(context, iterate)?;
                agreement.observe(self_effect, first.noise - self_effect, others.len());
            } else {
                descend(iterate, (losses, shards), batch.steps(), share)?;
            }
            batch.measure(context, iterate)?;
            iterate.shrink(of_row, Some(drift), Domain::of(losses));
            position += len;
            if settings.is_plain || position > order.len() / 2 {
                iterate.include(losses.storage(), len as f64);
            }
            for step in batch.steps().iter().filter(|step| step.is_probe) {
                probes.add(step.noise, step.contraction);
            }
        }
        sampling.end_epoch();
        Ok(probes)
    }
}

/// The sparse half of the steps, each with this share.
fn descend(
    iterate: &mut LazyIterate,
    (losses, shards): (&ExampleLosses, &mut Shards),
    steps: &[BatchStep],
    share: f64,
) -> Result<()> {
    let design = losses.design(0)?;
    let gradient =
        |place: usize| (steps[place].index, design.nonzero_blocks(&steps[place].gradient));
    iterate.descend_by(share, |scales, target| {
        shards.pull_back(losses, (steps.len(), gradient), scales, target)
    })
}
