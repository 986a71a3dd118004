//! One sweep on a subproblem: load the free weights, step on each example, and read back the slope.

use ndarray::aview1;

use super::ascent::{Ascent, DualProblem};
use super::iterate::Iterate;
use super::sweep::{DualSweep, Totals};
use crate::Result;
use crate::problem::ExampleLosses;
use crate::solver::Budget;
use crate::solver::control::batch_size;
use crate::solver::settings::settings;
use crate::weights::penalty::soft;
use crate::weights::sweep;

impl Ascent {
    /// Sets the free weights of the coordinates to (κz − ḡ)/(λ + κ).
    pub(super) fn load(&mut self, losses: &ExampleLosses, center: &[f64]) {
        let (Some(geometry), Some(iterate)) = (&self.geometry, &mut self.iterate) else { return };
        let (slope, kappas) = (&self.slope.coordinates, &geometry.kappas);
        let shares = Vec::from_iter(kappas.iter().map(|kappa| (geometry.lambda + kappa).recip()));
        iterate.load(losses, geometry, |start, group, free| {
            let (kappa, share, terms) =
                (kappas[group], shares[group], center[start..].iter().zip(&slope[start..]));
            free.iter_mut()
                .zip(terms)
                .for_each(|(free, (center, slope))| *free = (kappa * center - slope) * share);
        });
    }

    /// Reads the slope and the `weights` back from the iterate. Returns ‖w‖², ‖w‖₁, κ‖w‖² and ⟨w,
    /// slope⟩.
    pub(super) fn unload(
        &mut self,
        losses: &ExampleLosses,
        center: &[f64],
        weights: &mut [f64],
    ) -> [f64; 4] {
        let (Some(geometry), Some(iterate)) = (&self.geometry, &mut self.iterate) else {
            return [0.0; 4];
        };
        let (slope, mut kappa_square) = (&mut self.slope.coordinates, 0.0);
        let mut excesses = iterate.excesses().peekable();
        iterate.for_coordinates(losses.shape, geometry, |start, group, free| {
            let (kappa, threshold, places) = (
                geometry.kappas[group],
                geometry.threshold_of_group(group),
                start..start + free.len(),
            );
            for ((slope, center), free) in slope[start..].iter_mut().zip(&center[start..]).zip(free)
            {
                *slope = kappa * center - (geometry.lambda + kappa) * free;
            }
            while let Some((place, excess)) = excesses.next_if(|next| next.0 < places.end) {
                slope[place] -= (geometry.lambda + kappa) * excess;
            }
            weights[start..]
                .iter_mut()
                .zip(free)
                .for_each(|(weight, &free)| *weight = soft(free, threshold));
            kappa_square += kappa * aview1(&weights[places.clone()]).dot(&aview1(&weights[places]));
        });
        drop(excesses);
        self.slope.rest = iterate.unload(geometry, losses.l1 / geometry.lambda);
        let [squares, sizes, rise] =
            sweep::sums(weights, slope, |w, slope| [w * w, w.abs(), w * slope]);
        [squares, sizes, kappa_square, rise]
    }

    /// Makes one sweep, which calls the `oracle` if that is given. `self.result` becomes a mean of
    /// its iterates.
    pub(super) fn sweep(
        &mut self,
        losses: &ExampleLosses,
        oracle: Option<(DualProblem, &mut Budget)>,
        center: &[f64],
    ) -> Result<Totals> {
        let (mut order, mut call) = (self.order.shuffled(), None);
        if let Some((dual, budget)) = oracle {
            let calls = (2..=self.calls.min(dual.policy.calls))
                .rfind(|&calls| budget.affords(calls as f64))
                .unwrap_or(1);
            order.truncate(budget.visits(losses.len));
            let size =
                budget.batch.unwrap_or(batch_size::for_examples(losses.len).min(dual.policy.batch));
            call = Some((self.search(dual, losses, calls), size, budget));
        } else {
            order.retain(|&index| self.mixtures[index].has_choice());
        }
        let (Some(geometry), Some(iterate)) = (&self.geometry, &mut self.iterate) else {
            return Ok(Totals::default());
        };
        let (result, total, mut steps) = (&mut self.result, &mut self.result_weight, 0);
        result.resize(center.len(), 0.0);
        *total *= f64::from(self.is_frank_wolfe);
        // A snapshot should cost no more than the steps before it.
        let work = geometry.rows.rows_per_item.max(1.0) * (order.len() * losses.shape.width) as f64;
        let snapshots = ((work / center.len() as f64) as usize).clamp(1, settings().snapshots);
        let stride = order.len().div_ceil(snapshots);
        let mut take_in = |iterate: &Iterate, steps: usize| {
            if steps == order.len() || steps > 0 && (order.len() - steps).is_multiple_of(stride) {
                let time = self.sweeps as f64 + (steps + 1) as f64 / (order.len() + 1) as f64;
                let weight = if self.is_frank_wolfe {
                    time.powi(settings().frank_wolfe_averaging)
                } else {
                    time.min(1.0)
                };
                *total += weight;
                let share = weight / *total;
                iterate.for_coordinates(losses.shape, geometry, |start, _, free| {
                    result[start..]
                        .iter_mut()
                        .zip(free)
                        .for_each(|(mean, free)| *mean += share * (free - *mean));
                });
            }
        };
        take_in(iterate, 0);
        let mut after_step = |iterate: &Iterate| {
            steps += 1;
            take_in(iterate, steps);
        };
        let (mixtures, buffers, is_frank_wolfe) =
            (&mut self.mixtures[..], &mut self.buffers, self.is_frank_wolfe);
        let (after_step, totals) = (&mut after_step, Totals::default());
        let mut sweep = DualSweep {
            losses,
            geometry,
            iterate,
            mixtures,
            buffers,
            is_frank_wolfe,
            after_step,
            totals,
        };
        match &call {
            Some((search, size, _)) => sweep.with_oracle(*search, &order, *size)?,
            None => sweep.without_oracle(&order)?,
        }
        let Totals { gap, lead, calls, blocks } = sweep.totals;
        if let Some((.., budget)) = call {
            budget.spend(calls as f64 / losses.len as f64);
            budget.pool(losses.communicator)?;
            self.sweeps += 1;
        }
        if losses.communicator.ranks() > 1 {
            losses.communicator.mean(&mut self.result)?;
            self.slope = Iterate::rebuild(&mut self.iterate, losses, (geometry, &self.mixtures))?;
            self.load(losses, center);
        }
        let [gap, lead, blocks] = losses.communicator.sums([gap, lead, blocks as f64])?;
        Ok(Totals { gap, lead, calls, blocks: blocks as usize })
    }
}
