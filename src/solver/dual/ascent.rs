//! The state and the steps of the dual solver. It decides when to call the oracle, and when to
//! sweep over the cached planes instead.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::geometry::Geometry;
use super::iterate::{Iterate, Slope};
use super::mixture::Mixture;
use super::search::{PlaneOracle, PlaneSearch};
use super::sweep::SweepBuffers;
use crate::file::fields::{counter, packed};
use crate::problem::{ExampleLosses, FiniteSum, Proximal};
use crate::solver::run::minorant::rounding;
use crate::solver::run::order::Order;
use crate::solver::settings::{CallPolicy, settings};
use crate::solver::{Advice, Budget, Minorant, Outline};
use crate::weights::pattern::Pattern;
use crate::weights::penalty::Penalty;
use crate::{Error, Result, check};

/// The most sweeps over the cached planes in one step.
const MAX_SWEEPS: usize = 50;

/// The cost of skipping an example in a sweep, in blocks of parts.
const SKIP_WORK: f64 = 1.0 / 32.0;

/// A problem, its oracle with the type erased, and the policy for calling that.
#[derive(Clone, Copy)]
pub(super) struct DualProblem<'a> {
    pub problem: &'a dyn FiniteSum,
    pub oracle: &'a PlaneOracle<'a>,
    pub policy: CallPolicy,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ascent {
    pub(super) seed: u64,
    pub(super) is_frank_wolfe: bool,
    /// Whether the coordinates must be the problem's own weights: all rows have a centre, and none
    /// is rotated.
    pub(super) keeps_coordinates: bool,
    /// The layout of the starting weights. If it is set, each result has its own pattern, without
    /// the zeros.
    pub(super) pattern: Option<Arc<Pattern>>,
    /// Whether the next run goes on from these mixtures.
    pub(super) is_warm: bool,
    pub(super) mixtures: Vec<Mixture>,
    pub(super) order: Order,
    pub(super) geometry: Option<Geometry>,
    /// `None` if it must be rebuilt from the mixtures.
    pub(super) iterate: Option<Iterate>,
    pub(super) slope: Slope,
    /// The offset of the plane below the mean loss, minimised over the rows without a centre.
    /// `None` after a step in single precision, which is too inexact for a bound.
    pub(super) offset: Option<f64>,
    /// The free weights that are to be evaluated: a mean over the last sweep.
    #[serde(with = "packed")]
    pub(super) result: Vec<f64>,
    /// For Frank-Wolfe, the total weight of that mean.
    pub(super) result_weight: f64,
    #[serde(deserialize_with = "counter")]
    pub(super) sweeps: u64,
    /// The most oracle calls for one example in the next sweep that calls it. At 0, an evaluation
    /// calls it instead, at fixed weights.
    #[serde(deserialize_with = "counter")]
    pub(super) calls: usize,
    /// The work that sweeps over the cached planes may still do before the oracle is called again,
    /// in blocks of parts.
    pub(super) cache_budget: f64,
    /// The mean lead and the mean gap in the last pass of the oracle.
    lead: f64,
    gap: f64,
    /// Estimates of the objective and the lower bound, for the driver.
    pub(super) guess: Option<[f64; 2]>,
    /// Whether the last step called the oracle, which leaves its subproblem far from solved.
    is_rough: bool,
    #[serde(skip)]
    is_checked: bool,
    #[serde(skip)]
    pub(super) buffers: SweepBuffers,
}

impl Ascent {
    /// A solver with the same settings, which has not started.
    pub(super) fn fresh(&self) -> Self {
        let Self { seed, is_frank_wolfe, keeps_coordinates, ref pattern, .. } = *self;
        Self {
            seed,
            is_frank_wolfe,
            keeps_coordinates,
            pattern: pattern.clone(),
            ..Self::default()
        }
    }

    pub(super) fn outline<'a>(&self, problem: &'a dyn FiniteSum) -> Outline<'a> {
        let mut outline = Outline::of(problem);
        outline.num_weights =
            self.pattern.as_ref().map(|pattern| pattern.num_weights()).or(outline.num_weights);
        if let (Some(geometry), Ok(losses)) = (&self.geometry, ExampleLosses::of(problem)) {
            outline.bounds = Cow::Owned(geometry.bounds(losses.storage(), losses.bounds));
        }
        outline
    }

    /// The problem in the solver's basis. Fails if the run does not fit it.
    pub(super) fn losses<'a>(
        &mut self,
        dual: DualProblem<'a>,
        weights: &[f64],
    ) -> Result<ExampleLosses<'a>> {
        let geometry = self
            .geometry
            .as_mut()
            .ok_or_else(|| Error::internal("the dual solver has not started"))?;
        let losses = geometry.basis.losses(dual.problem)?;
        for len in [self.mixtures.len(), self.order.len()] {
            check::length("examples in the run", losses.len, len)?;
        }
        check::length("weights", geometry.num_coordinates(&losses), weights.len())?;
        if !self.is_checked {
            geometry.check_fit(&losses)?;
            let is_sound =
                self.iterate.as_ref().is_none_or(|iterate| iterate.is_sound(losses.shape));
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
            // Sweeps over cached planes cost no pass, so a huge budget from a damaged checkpoint
            // would never end.
            self.cache_budget = self.cache_budget.min(self.max_cache_budget(dual, &losses)?);
            self.is_checked = true;
        }
        Ok(losses)
    }

    pub(super) fn search<'a>(
        &self,
        dual: DualProblem<'a>,
        losses: &'a ExampleLosses<'a>,
        calls: usize,
    ) -> PlaneSearch<'a> {
        let (CallPolicy { planes, patience, .. }, small_gap) =
            (dual.policy, settings().small_gap * self.gap);
        let (oracle, may_add_up) = (dual.oracle, !self.is_frank_wolfe);
        PlaneSearch {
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

    /// Sets `calls`. A costly oracle is best called at fixed weights, which also gives the
    /// objective. But while its `lead` is a large share of the objective, such calls would find
    /// much the same plane for every example, so it is called between steps.
    pub(super) fn plan_calls(&mut self, dual: DualProblem, lead: f64) {
        self.calls = dual.policy.calls.max((lead > settings().large_lead).into());
    }

    /// Sets the budget for cached planes after a pass of the oracle, which found this mean `gap`
    /// and `lead`. The smaller the lead is compared with the gap, the more work the cached planes
    /// get.
    pub(super) fn refill_cache_budget(
        &mut self,
        dual: DualProblem,
        losses: &ExampleLosses,
        [gap, lead]: [f64; 2],
    ) -> Result<()> {
        let share = ((gap / lead).max(1.0) / settings().most_cache_work).min(1.0);
        (self.gap, self.lead, self.cache_budget) =
            (gap, lead, share * self.max_cache_budget(dual, losses)?);
        losses.communicator.pool_doubt()
    }

    fn max_cache_budget(&self, dual: DualProblem, losses: &ExampleLosses) -> Result<f64> {
        let count = |index| Ok(losses.design(index)?.num_parts().div_ceil(losses.shape.width));
        let [all] = losses
            .communicator
            .sums([(0..losses.len).map(count).sum::<Result<usize>>()? as f64])?;
        // Each rank's steps are shorter by the number of ranks, and κ makes up for about the root
        // of that.
        Ok(settings().most_cache_work
            * dual.policy.cache_work
            * all
            * (losses.communicator.ranks() as f64).sqrt())
    }

    /// Sets λ and κ, and brings the rest of the weights up to date.
    pub(super) fn set_regularization(
        &mut self,
        losses: &ExampleLosses,
        lambda: f64,
        kappa: (f64, bool),
    ) -> Result<()> {
        let Some(geometry) = &mut self.geometry else { return Ok(()) };
        let has_moved = (geometry.lambda - lambda).abs() > 1e-12 * lambda;
        if geometry.set_regularization(losses, lambda, kappa) {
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
        dual: DualProblem,
        term: Proximal<()>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let (losses, lambda) = (&self.losses(dual, weights)?, dual.problem.lambda());
        let (kappa, is_flexible, center) = (term.kappa(), term.is_flexible, term.center());
        check::length("weights", weights.len(), center.len())?;
        if lambda + kappa == 0.0 {
            return Err(Error::InvalidOptions(
                "at lambda = 0 the dual solver needs Catalyst around it, with kappa > 0".into(),
            ));
        }
        self.is_warm = false;
        self.set_regularization(losses, lambda, (kappa, is_flexible))?;
        self.load(losses, center);
        let len = losses.total_len() as f64;
        let is_stepping = self.cache_budget <= 0.0;
        let gap = if is_stepping {
            let totals = self.sweep(losses, Some((dual, budget)), center)?;
            self.refill_cache_budget(dual, losses, [totals.gap / len, totals.lead / len])?;
            self.gap
        } else {
            self.sweep_known_planes(losses, center)?
        };
        let [squares, sizes, kappa_square, rise] = self.unload(losses, center, weights);
        let bounds = self.parts().0.bounds(losses.storage(), losses.bounds);
        let penalty = Penalty { lambda, l1: losses.l1, bounds: &bounds };
        let offset = self.plane_offset(losses)?;
        let objective = offset + rise + penalty.of_norms([squares, sizes]) + gap;
        let bound = Minorant::new(offset, &self.slope.coordinates).bound(penalty);
        // Stay on the cached planes until the regulariser is nearly minimal too. Weights that
        // merely fit them would fit no new plane.
        let is_near =
            dual.policy.calls > 0 || objective - bound.max(0.0) <= settings().known_gap * objective;
        if is_stepping {
            self.plan_calls(dual, self.lead / objective);
        } else if is_near && gap <= settings().lead_share * self.lead {
            self.cache_budget = 0.0;
        }
        // The gap was measured before each step, at weights that are noisier than their mean.
        let correction = if is_stepping { (settings().guess_share - 1.0) * gap } else { self.lead };
        self.guess = Some([objective + correction, bound]);
        self.is_rough = is_stepping;
        let Some(geometry) = &mut self.geometry else { return Ok(()) };
        self.offset = (!geometry.is_single).then_some(offset);
        if geometry.is_single && gap.max(self.lead) < settings().single_gap * objective {
            (geometry.is_single, self.iterate) = (false, None);
        }
        if is_flexible && !self.is_frank_wolfe {
            geometry.balance(losses, &self.mixtures, kappa_square, &mut self.buffers.scratch)?;
        }
        Ok(())
    }

    /// Sweeps over the cached planes until their gap is small compared with the oracle's lead, or
    /// until it pays to move the centre. Returns that gap.
    fn sweep_known_planes(&mut self, losses: &ExampleLosses, center: &[f64]) -> Result<f64> {
        // The cost of the step's passes over all weights, in blocks of parts.
        let overhead =
            2.0 * losses.shape.num_rows() as f64 / self.parts().0.rows.rows_per_item.max(1.0);
        let (len, mut work, mut gap) = (losses.total_len() as f64, 0.0, 0.0);
        for sweeps in 1..=MAX_SWEEPS {
            let totals = self.sweep(losses, None, center)?;
            (work, gap) = (work + totals.blocks as f64 + SKIP_WORK * len, totals.gap / len);
            let is_solved = gap <= settings().lead_share * self.lead;
            if is_solved || work >= overhead && (sweeps > 1 || work + overhead >= self.cache_budget)
            {
                break;
            }
        }
        self.cache_budget -= work + overhead;
        Ok(gap)
    }

    /// The geometry and the iterate. Panics unless [`set_regularization`](Self::set_regularization)
    /// has been called in this step.
    pub(super) fn parts(&self) -> (&Geometry, &Iterate) {
        self.geometry
            .as_ref()
            .zip(self.iterate.as_ref())
            .expect("a step has set the geometry and the iterate")
    }

    pub(super) fn plane_offset(&self, losses: &ExampleLosses) -> Result<f64> {
        let local_offset =
            self.mixtures.iter().map(|mixture| mixture.mean_offset() - mixture.depth).sum::<f64>()
                / losses.len as f64;
        let ([offset], lambda) =
            (losses.communicator.means([local_offset])?, self.parts().0.lambda);
        let depth = Penalty { lambda, l1: 0.0, bounds: losses.bounds }.of_norms(self.slope.rest);
        Ok(offset - depth - rounding(depth))
    }

    pub(super) fn minorant(&self) -> Option<Minorant<'_>> {
        self.offset.map(|offset| Minorant::new(offset, &self.slope.coordinates))
    }

    pub(super) fn advice(&self) -> Advice {
        let needs_oracle = self.cache_budget <= 0.0;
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
