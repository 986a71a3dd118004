//! The state of a run on the dual, and its steps: when to call the oracle, and when the known planes will do.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::aview1;
use serde::{Deserialize, Serialize};

use super::geometry::Geometry;
use super::iterate::{Iterate, Slope};
use super::mixture::Mixture;
use super::search::{Oracle, Search};
use super::sweep::{Buffers, Sweep, Totals};
use crate::file::fields::{counter, packed};
use crate::problem::{ExampleLosses, FiniteSum, Planes, Proximal};
use crate::solver::control::batch_size;
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::metric::Metric;
use crate::solver::control::row_sizes::RowSizes;
use crate::solver::outer::subsolver::NextTruths;
use crate::solver::run::minorant::rounding;
use crate::solver::run::order::Order;
use crate::solver::settings::{Economy, settings};
use crate::solver::{Advice, Budget, Minorant, Outline};
use crate::weights::pattern::Pattern;
use crate::weights::penalty::{Penalty, soft};
use crate::weights::sweep;
use crate::{Error, Result, check, scratch};

/// The most sweeps over the known planes in one step.
const MAX_SWEEPS: usize = 50;

/// The work that even an example without planes takes to pass over, in blocks of parts.
const SKIP_WORK: f64 = 1.0 / 32.0;

/// The solver and the driver hold about this many vectors of coordinates.
const COORDINATE_VECTORS: usize = 8;

/// A problem as the solver calls it.
#[derive(Clone, Copy)]
pub(super) struct Blocks<'a> {
    pub problem: &'a dyn FiniteSum,
    pub oracle: &'a Oracle<'a>,
    pub economy: Economy,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ascent {
    pub(super) seed: u64,
    pub(super) is_frank_wolfe: bool,
    /// If set, it lays out the starting weights, and each result has a pattern of its own.
    pub(super) pattern: Option<Arc<Pattern>>,
    /// Whether the next run goes on from these mixtures.
    pub(super) is_warm: bool,
    pub(super) mixtures: Vec<Mixture>,
    pub(super) order: Order,
    pub(super) geometry: Option<Geometry>,
    /// `None` if the mixtures have changed behind its back.
    pub(super) iterate: Option<Iterate>,
    pub(super) slope: Slope,
    /// That of the plane, with the rest minimised out, unless single precision has spoilt it.
    pub(super) offset: Option<f64>,
    /// The free weights that are to be evaluated: a mean over the last sweep.
    #[serde(with = "packed")]
    pub(super) result: Vec<f64>,
    /// For Frank-Wolfe, the total weight of that mean.
    result_weight: f64,
    #[serde(deserialize_with = "counter")]
    sweeps: u64,
    /// The most calls for one example in the next sweep with the oracle, or 0 if that is to hold the weights still.
    #[serde(deserialize_with = "counter")]
    pub(super) calls: usize,
    /// The work that the known planes may still get before the oracle is called, in blocks of parts.
    credit: f64,
    /// The mean lead of the oracle's last planes over those that were known, and the mean gap.
    lead: f64,
    gap: f64,
    guess: Option<[f64; 2]>,
    /// Whether the last step called the oracle, which leaves its subproblem far from solved.
    is_rough: bool,
    #[serde(skip)]
    is_checked: bool,
    #[serde(skip)]
    pub(super) buffers: Buffers,
}

impl Ascent {
    /// Only its settings.
    pub(super) fn fresh(&self) -> Self {
        let Self { seed, is_frank_wolfe, ref pattern, .. } = *self;
        Self { seed, is_frank_wolfe, pattern: pattern.clone(), ..Self::default() }
    }

    pub(super) fn outline<'a>(&self, problem: &'a dyn FiniteSum) -> Outline<'a> {
        let mut outline = Outline::of(problem);
        outline.num_weights =
            self.pattern.as_ref().map(|own| own.num_weights()).or(outline.num_weights);
        if let (Some(geometry), Ok(losses)) = (&self.geometry, ExampleLosses::of(problem)) {
            outline.bounds = Cow::Owned(geometry.bounds(losses.storage(), losses.bounds));
        }
        outline
    }

    /// Lets the next run go on from the mixtures.
    pub fn warm(&mut self) {
        (self.is_warm, self.guess) = (true, None);
    }

    /// Moves to a problem of `len` examples, in which the present ones have these `places`. Over all ranks, it
    /// has `factor` times as many.
    pub fn grow(&mut self, places: &[usize], len: usize, factor: f64) {
        let old = std::mem::replace(&mut self.mixtures, vec![Mixture::new(); len]);
        places.iter().zip(old).for_each(|(&place, mixture)| self.mixtures[place] = mixture);
        self.geometry.iter_mut().for_each(|geometry| geometry.grow(factor));
        self.slope.coordinates.iter_mut().for_each(|entry| *entry /= factor);
        (self.order.len, self.calls, self.credit) = (len, self.calls.max(1), 0.0);
    }

    /// Keeps the outputs and their masses for a next run, in which some examples have other truths.
    pub(super) fn follow_truths(&mut self, next: &NextTruths) -> Result<()> {
        let Some(geometry) = &mut self.geometry else { return Ok(()) };
        let (losses, mut planes) = (geometry.basis.losses(next.problem)?, Planes::default());
        check::length("examples in the run", losses.len, self.mixtures.len())?;
        for &index in next.changed {
            planes.ask(&losses.design(index)?, 1, 0.0, false);
            (next.earlier_plane)(index, &mut planes)?;
            planes.iter().for_each(|earlier| self.mixtures[index].shift(earlier));
        }
        (self.iterate, self.credit, self.is_warm) = (None, 0.0, true);
        Ok(())
    }

    /// Turns `weights` into coordinates.
    pub(super) fn start(
        &mut self,
        blocks: Blocks,
        weights: &mut Vec<f64>,
        budget: &mut Budget,
    ) -> Result<()> {
        let Blocks { problem, .. } = blocks;
        if !problem.is_convex() {
            return Err(Error::Unsupported(
                "a dual solver needs a convex problem, and so an affine model".into(),
            ));
        }
        if self.is_frank_wolfe {
            check::positive("lambda, for BCFW,", problem.lambda())?;
        }
        if !self.is_warm {
            *self = Self { mixtures: vec![Mixture::new(); problem.num_examples()], ..self.fresh() };
        }
        let Some(geometry) = &self.geometry else { return self.set_up(blocks, weights, budget) };
        self.offset = None;
        weights.clone_from(&self.result);
        weights.resize(geometry.num_coordinates(&ExampleLosses::of(problem)?), 0.0);
        let shape = ExampleLosses::of(problem)?.shape;
        for (row, weights) in geometry.centred_rows(shape).zip(weights.chunks_mut(shape.width)) {
            weights.iter_mut().for_each(|weight| *weight = soft(*weight, geometry.threshold(row)));
        }
        Ok(())
    }

    fn set_up(
        &mut self,
        blocks: Blocks,
        weights: &mut Vec<f64>,
        budget: &mut Budget,
    ) -> Result<()> {
        let (problem, own) = (blocks.problem, ExampleLosses::of(blocks.problem)?);
        let mut storage = own.storage();
        if let Some(pattern) = self.pattern.as_deref() {
            check::saved("the pattern of weights", pattern.shape() == own.shape)?;
            storage.pattern = Some(pattern);
        }
        self.order = Order::new(own.len, self.seed);
        let geometry = if self.is_frank_wolfe {
            Geometry::uniform(&own)
        } else {
            let mut metric = Metric::rotating(&own)?;
            let losses = metric.basis.losses(problem)?;
            let (mut sizes, mut loss, mut calls) = (RowSizes::new(losses.shape), 0.0, 0.0);
            let (mut planes, mut scores, share) =
                (Planes::default(), Vec::new(), (own.len as f64).recip());
            let sample = self.order.shuffled().into_iter().take(TRIAL_EXAMPLES);
            budget.before_a_pass(|budget| {
                for index in sample.take_while(|_| budget.try_spend(share)) {
                    let design = losses.design(index)?;
                    let zeros = scratch::zeroed(&mut scores, design.num_parts());
                    own.design(index)?
                        .with_pattern(storage.pattern)
                        .add_scores(weights, None, zeros);
                    planes.ask(&design, 1, 0.0, false);
                    (blocks.oracle)(index, &scores, &mut planes)
                        .map_err(|error| error.in_example(index))?;
                    let (offset, slope) = planes.iter().next().unwrap_or_default();
                    let rise: f64 = slope
                        .iter()
                        .map(|own| own.value * scores[own.part(design.shape().width)])
                        .sum();
                    (loss, calls) = (loss + offset + rise.max(0.0), calls + 1.0);
                    sizes.observe_slope(&design, slope);
                }
                Result::<()>::Ok(())
            })?;
            budget.pool(own.team)?;
            let [loss, calls] = own.team.sums([loss, calls])?;
            let has_start =
                !self.is_warm && self.pattern.is_none() && !own.bounds.is_origin(weights);
            Geometry::measured(
                &losses,
                (metric, problem.lambda()),
                (&mut sizes, loss / calls),
                has_start,
            )?
        };
        let width = own.shape.width;
        check::memory(geometry.num_coordinates(&own), COORDINATE_VECTORS)?;
        let mut coordinates = vec![0.0; geometry.centred.len() * width];
        for (&row, out) in geometry.centred.iter().zip(coordinates.chunks_mut(width)) {
            storage.for_row(row, |column, index| out[column] = weights[index]);
        }
        coordinates.extend_from_slice(&weights[storage.shared()]);
        geometry.rotation(own.shape).iter().for_each(|own| own.turn(&mut coordinates, width));
        geometry.bounds(own.storage(), own.bounds).clip(&mut coordinates);
        (*weights, self.geometry, self.calls) = (coordinates, Some(geometry), 1);
        self.plan_calls(blocks, 1.0);
        Ok(())
    }

    /// The problem in the solver's basis. Fails if the run is of another.
    pub(super) fn losses<'a>(
        &mut self,
        problem: &'a dyn FiniteSum,
        weights: &[f64],
    ) -> Result<ExampleLosses<'a>> {
        let geometry = self
            .geometry
            .as_mut()
            .ok_or_else(|| Error::internal("the dual solver has not started"))?;
        let losses = geometry.basis.losses(problem)?;
        for len in [self.mixtures.len(), self.order.len()] {
            check::length("examples in the run", losses.len, len)?;
        }
        if !self.is_checked {
            geometry.check_fit(&losses)?;
            let is_sound = self.iterate.as_ref().is_none_or(|own| own.is_sound(losses.shape));
            let fits = |vector: &[f64]| vector.len() == geometry.num_coordinates(&losses);
            let has_slope = self.iterate.is_none() || fits(&self.slope.coordinates);
            check::saved(
                "the dual's weights",
                is_sound && has_slope && (self.result.is_empty() || fits(&self.result)),
            )?;
            for (index, mixture) in self.mixtures.iter_mut().enumerate() {
                mixture
                    .check_fit(&losses.design(index)?)
                    .map_err(|error| error.in_example(index))?;
            }
            self.is_checked = true;
        }
        check::length("weights", geometry.num_coordinates(&losses), weights.len())?;
        Ok(losses)
    }

    pub(super) fn search<'a>(
        &self,
        blocks: Blocks<'a>,
        losses: &'a ExampleLosses<'a>,
        calls: usize,
    ) -> Search<'a> {
        let (Economy { planes, patience, .. }, small_gap) =
            (blocks.economy, settings().small_gap * self.gap);
        let (oracle, may_add_up) = (blocks.oracle, !self.is_frank_wolfe);
        Search {
            losses,
            oracle,
            planes,
            calls,
            small_gap,
            patience,
            may_add_up,
            fills_products: true,
        }
    }

    /// Calls at fixed weights also give the objective. But while the oracle has this large a `lead`, they
    /// would find much the same plane for every example.
    pub(super) fn plan_calls(&mut self, blocks: Blocks, lead: f64) {
        self.calls = blocks.economy.calls.max((lead > settings().blind_share).into());
    }

    /// Opens the known planes' account after a pass of the oracle, which has found this mean `gap` and `lead`.
    pub(super) fn grant_credit(
        &mut self,
        blocks: Blocks,
        losses: &ExampleLosses,
        [gap, lead]: [f64; 2],
    ) -> Result<()> {
        let share = ((gap / lead).max(1.0) / settings().most_cache_work).min(1.0);
        (self.gap, self.lead, self.credit) = (gap, lead, share * self.full_credit(blocks, losses)?);
        losses.team.pool_doubt()
    }

    fn full_credit(&self, blocks: Blocks, losses: &ExampleLosses) -> Result<f64> {
        let count = |index| Ok(losses.design(index)?.num_parts().div_ceil(losses.shape.width));
        let [all] =
            losses.team.sums([(0..losses.len).map(count).sum::<Result<usize>>()? as f64])?;
        // Each rank's steps are shorter by the number of ranks, and κ makes up for about the root of that.
        Ok(settings().most_cache_work
            * blocks.economy.cache_work
            * all
            * (losses.team.ranks() as f64).sqrt())
    }

    /// Sets λ and κ, and brings the rest of the weights up to date.
    pub(super) fn hold(
        &mut self,
        losses: &ExampleLosses,
        lambda: f64,
        kappa: (f64, bool),
    ) -> Result<()> {
        let Some(geometry) = &mut self.geometry else { return Ok(()) };
        let has_moved = (geometry.lambda - lambda).abs() > 1e-12 * lambda;
        if geometry.hold(losses, lambda, kappa) {
            self.mixtures.iter_mut().for_each(Mixture::forget_products);
        }
        if has_moved || self.iterate.is_none() {
            self.slope = Iterate::rebuild(&mut self.iterate, losses, (geometry, &self.mixtures))?;
        }
        Ok(())
    }

    /// Moves towards the minimiser of the subproblem with this proximal `term`.
    pub(super) fn step(
        &mut self,
        blocks: Blocks,
        term: Proximal<()>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let (losses, lambda) = (&self.losses(blocks.problem, weights)?, blocks.problem.lambda());
        let (kappa, is_flexible, center) = (term.kappa(), term.is_flexible, term.center());
        check::length("weights", weights.len(), center.len())?;
        if lambda + kappa == 0.0 {
            return Err(Error::Unsupported(
                "at lambda = 0 the dual solver needs Catalyst around it, with kappa > 0".into(),
            ));
        }
        self.is_warm = false;
        self.hold(losses, lambda, (kappa, is_flexible))?;
        self.load(losses, center);
        let len = losses.total_len() as f64;
        let is_stepping = self.credit <= 0.0;
        let gap = if is_stepping {
            let totals = self.sweep(losses, Some((blocks, budget)), center)?;
            self.grant_credit(blocks, losses, [totals.gap / len, totals.lead / len])?;
            self.gap
        } else {
            self.sweep_known_planes(blocks, losses, center)?
        };
        let [squares, sizes, pull, rise] = self.unload(losses, center, weights);
        let bounds = self.parts().0.bounds(losses.storage(), losses.bounds);
        let penalty = Penalty { lambda, l1: losses.l1, bounds: &bounds };
        let offset = self.plane_offset(losses)?;
        let objective = offset + rise + penalty.of_norms([squares, sizes]) + gap;
        let bound = Minorant::new(offset, &self.slope.coordinates).bound(penalty);
        // Weights that fit the known planes must also be nearly the shortest that do, or they fit no others.
        let is_near = blocks.economy.calls > 0
            || objective - bound.max(0.0) <= settings().known_gap * objective;
        if is_stepping {
            self.plan_calls(blocks, self.lead / objective);
        } else if is_near && gap <= settings().lead_share * self.lead {
            self.credit = 0.0;
        }
        // The gap was met before each step, at weights that are noisier than their mean.
        let correction = if is_stepping { (settings().guess_share - 1.0) * gap } else { self.lead };
        self.guess = Some([objective + correction, bound]);
        self.is_rough = is_stepping;
        let Some(geometry) = &mut self.geometry else { return Ok(()) };
        self.offset = (!geometry.is_single).then_some(offset);
        if geometry.is_single && gap.max(self.lead) < settings().single_gap * objective {
            (geometry.is_single, self.iterate) = (false, None);
        }
        if is_flexible && !self.is_frank_wolfe {
            geometry.balance(losses, &self.mixtures, pull, &mut self.buffers.scratch)?;
        }
        Ok(())
    }

    /// Sweeps until the gap is small beside the oracle's lead, or a new centre is due. Returns that gap.
    fn sweep_known_planes(
        &mut self,
        blocks: Blocks,
        losses: &ExampleLosses,
        center: &[f64],
    ) -> Result<f64> {
        // The step's own passes over the weights are worth this much work on planes.
        let overhead =
            2.0 * losses.shape.num_rows() as f64 / self.parts().0.rows.rows_per_item.max(1.0);
        let (len, mut work, mut gap) = (losses.total_len() as f64, 0.0, 0.0);
        for sweeps in 1..=MAX_SWEEPS {
            let totals = self.sweep(losses, None, center)?;
            (work, gap) = (work + totals.blocks as f64 + SKIP_WORK * len, totals.gap / len);
            let is_solved = gap <= settings().lead_share * self.lead;
            if is_solved || work >= overhead && (sweeps > 1 || work + overhead >= self.credit) {
                break;
            }
        }
        // These steps cost no pass, so nothing else would end them after a damaged checkpoint.
        self.credit = self.credit.min(self.full_credit(blocks, losses)?) - (work + overhead);
        Ok(gap)
    }

    /// Between [`hold`](Self::hold) and the end of a step.
    pub(super) fn parts(&self) -> (&Geometry, &Iterate) {
        self.geometry.as_ref().zip(self.iterate.as_ref()).expect("the weights are held")
    }

    pub(super) fn plane_offset(&self, losses: &ExampleLosses) -> Result<f64> {
        let own = self.mixtures.iter().map(Mixture::mean_offset).sum::<f64>() / losses.len as f64;
        let ([offset], lambda) = (losses.team.means([own])?, self.parts().0.lambda);
        let depth = Penalty { lambda, l1: 0.0, bounds: losses.bounds }.of_norms(self.slope.rest);
        Ok(offset - depth - rounding(depth))
    }

    fn load(&mut self, losses: &ExampleLosses, center: &[f64]) {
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

    /// Takes the slope and the `weights` from the iterate. Returns their ‖·‖², ‖·‖₁, κ‖·‖² and product with the slope.
    fn unload(&mut self, losses: &ExampleLosses, center: &[f64], weights: &mut [f64]) -> [f64; 4] {
        let (Some(geometry), Some(iterate)) = (&self.geometry, &mut self.iterate) else {
            return [0.0; 4];
        };
        let (slope, mut pull) = (&mut self.slope.coordinates, 0.0);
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
            while let Some((place, excess)) = excesses.next_if(|own| own.0 < places.end) {
                slope[place] -= (geometry.lambda + kappa) * excess;
            }
            weights[start..]
                .iter_mut()
                .zip(free)
                .for_each(|(weight, &free)| *weight = soft(free, threshold));
            pull += kappa * aview1(&weights[places.clone()]).dot(&aview1(&weights[places]));
        });
        drop(excesses);
        self.slope.rest = iterate.unload(geometry, losses.l1 / geometry.lambda);
        let [squares, sizes, rise] =
            sweep::sums(weights, slope, |w, slope| [w * w, w.abs(), w * slope]);
        [squares, sizes, pull, rise]
    }

    /// One sweep, with the oracle if there is a budget. The result becomes the mean of its iterates.
    fn sweep(
        &mut self,
        losses: &ExampleLosses,
        oracle: Option<(Blocks, &mut Budget)>,
        center: &[f64],
    ) -> Result<Totals> {
        let (mut order, mut call) = (self.order.shuffled(), None);
        if let Some((blocks, budget)) = oracle {
            let calls = (2..=self.calls.min(blocks.economy.calls))
                .rfind(|&calls| budget.affords(calls as f64))
                .unwrap_or(1);
            order.truncate(budget.visits(losses.len));
            let size = budget
                .batch
                .unwrap_or(batch_size::for_examples(losses.len).min(blocks.economy.batch));
            call = Some((self.search(blocks, losses, calls), size, budget));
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
        let mut sweep = Sweep {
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
            budget.pool(losses.team)?;
            self.sweeps += 1;
        }
        if losses.team.ranks() > 1 {
            losses.team.mean(&mut self.result)?;
            self.slope = Iterate::rebuild(&mut self.iterate, losses, (geometry, &self.mixtures))?;
            self.load(losses, center);
        }
        let [gap, lead, blocks] = losses.team.sums([gap, lead, blocks as f64])?;
        Ok(Totals { gap, lead, calls, blocks: blocks as usize })
    }

    pub(super) fn minorant(&self) -> Option<Minorant<'_>> {
        self.offset.map(|offset| Minorant::new(offset, &self.slope.coordinates))
    }

    pub(super) fn advice(&self) -> Advice {
        let needs_oracle = self.credit <= 0.0;
        Advice {
            min_passes: f64::from(needs_oracle),
            spare_passes: self.calls.saturating_sub(1) as f64,
            needs_evaluation: false,
            kappa: self.geometry.as_ref().map(|geometry| geometry.kappa),
            learns_first: true,
            is_warm: self.is_warm,
            awaits_evaluation: needs_oracle && self.calls == 0,
            guess: self.guess,
            is_rough: self.is_rough,
            ..Advice::default()
        }
    }
}
