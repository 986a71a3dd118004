//! The passes of the working-set solver: with the oracle, and over the planes that it has cached.

use std::marker::PhantomData;

use ndarray::Array1;

use super::ascent::{Ascent, Visit};
use super::mixture::Mixture;
use crate::problem::{Bounds, DualBlocks, ExampleLosses, FiniteSum, Proximal};
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::kappa::DualKappa;
use crate::solver::control::metric::Metric;
use crate::solver::control::row_sizes::{MEASURED_EXAMPLES, RowSizes};
use crate::solver::control::row_steps::RowSteps;
use crate::solver::{Advice, Budget, Evaluation, InnerSolver, Minorant};
use crate::weights::bounds::Limit;
use crate::weights::{penalty, sweep};
use crate::{Error, Result, check};

/// The cached planes are left once their gap is this share of what the oracle last revealed. It
/// is 1 while the passes step, since those close part of the gap themselves.
const LEAD_SHARE: f64 = 0.5;

/// On sparse features this many oracle passes take a step after each call. While the weights still
/// move far, that finds better planes than a pass at fixed weights does, and saves time.
const STEPPING_PASSES: f64 = 10.0;

/// Between two oracle passes, the cached planes get at most this many times as much work.
const CACHE_WORK: f64 = 2.0;

/// The fewest and most passes over the cached planes in one `solve`, while they are worth it.
const CACHE_PASSES: [usize; 2] = [2, 50];

/// The dense sweeps of one outer step cost about as much as fetching each row this often.
const SWEEP_WORK: f64 = 2.0;

/// The work that even an example without planes takes to pass over, in blocks of parts.
const SKIP_WORK: f64 = 1.0 / 32.0;

#[derive(Clone, Debug)]
pub(crate) struct CachedAscent<S> {
    pub seed: u64,
    pub top_k: usize,
    pub search: PhantomData<fn() -> S>,
    pub ascent: Ascent,
    pub metric: Metric,
    /// Whether the oracle has made a pass since the rows' factors could last follow its planes.
    pub has_new_planes: bool,
    /// How many more oracle passes are to step as they go.
    pub stepping_passes: u64,
    /// ḡ and the mean offset: the mixtures' mean plane.
    pub slope: Array1<f64>,
    pub offset: f64,
    pub kappa: DualKappa,
    /// The work that the cached planes may still get before the next oracle pass, in blocks of parts.
    pub cache_budget: f64,
    /// The mean lead of the last oracle pass's planes over the cached ones.
    pub oracle_lead: f64,
}

impl<S> CachedAscent<S> {
    pub fn new(top_k: usize) -> Self {
        Self {
            seed: 0,
            top_k,
            search: PhantomData,
            ascent: Ascent::default(),
            metric: Metric::default(),
            has_new_planes: false,
            stepping_passes: 0,
            slope: Array1::default(0),
            offset: 0.0,
            kappa: DualKappa::default(),
            cache_budget: 0.0,
            oracle_lead: 0.0,
        }
    }

    fn checked_losses<'a>(
        &mut self,
        problem: &'a impl FiniteSum,
        weights: &[f64],
    ) -> Result<ExampleLosses<'a>> {
        let losses = self.metric.basis.losses(problem)?;
        self.ascent.check_fit(&losses)?;
        check::length("weights", losses.shape.num_weights(), weights.len()).map(|()| losses)
    }

    /// Sets the first κ and the rows' factors from a few examples, whose planes are then dropped.
    fn probe(
        &mut self,
        problem: &impl DualBlocks<S>,
        losses: &ExampleLosses,
        start: &[f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let (ascent, share) = (&mut self.ascent, (losses.len as f64).recip());
        let (mut loss, mut calls) = (0.0, 0.0);
        let (mut sizes, mut slope) = (RowSizes::new(losses.shape), Vec::new());
        for index in ascent.order.shuffled().into_iter().take(TRIAL_EXAMPLES) {
            if !budget.affords(share) {
                break;
            }
            let design = losses.design(index)?;
            budget.spend(share);
            let visit = ascent.visit_oracle(problem, &design, index, start, 1)?;
            let mixture = std::mem::replace(&mut ascent.mixtures[index], Mixture::new());
            (loss, calls) = (loss + visit.loss.max(mixture.newest().offset), calls + 1.0);
            sizes.observe(&design, mixture.newest().dense_slope(&design, &mut slope));
        }
        let rows = self.metric.row_steps(losses, &sizes)?;
        let square = sizes.mean_square(|row| rows.factor(row) / rows.typical_factor);
        let sparsity = self.metric.usage.as_ref().map_or(0.0, |usage| usage.sparsity(losses.len));
        ascent.set_rows(rows);
        self.stepping_passes = (sparsity * STEPPING_PASSES) as u64;
        self.kappa = DualKappa::new(loss / calls, share * square, problem.lambda().max(share));
        Ok(())
    }

    /// Lets the rows' factors follow the newest planes.
    fn adapt(&mut self, losses: &ExampleLosses) -> Result<()> {
        let Some(mut sizes) = self.metric.begin_round(losses) else { return Ok(()) };
        let (mut order, mut slope) = (self.ascent.order.shuffled(), Vec::new());
        order.retain(|&index| !self.ascent.mixtures[index].newest().slope.is_empty());
        for index in order.into_iter().take(MEASURED_EXAMPLES) {
            let (design, plane) = (losses.design(index)?, self.ascent.mixtures[index].newest());
            sizes.observe(&design, plane.dense_slope(&design, &mut slope));
        }
        self.ascent.set_rows(self.metric.row_steps(losses, &sizes)?);
        Ok(())
    }

    /// Visits the examples with an oracle call and a step each. Returns the mean loss that it met.
    fn oracle_pass(
        &mut self,
        problem: &impl DualBlocks<S>,
        losses: &ExampleLosses,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<f64> {
        let (mut order, mut visits) = (self.ascent.order.shuffled(), Vec::new());
        self.stepping_passes = self.stepping_passes.saturating_sub(1);
        order.truncate(budget.visits(losses.len));
        for (position, &index) in order.iter().enumerate() {
            self.ascent.look_ahead(losses, &order[position..]);
            let design = losses.design(index)?;
            budget.spend((losses.len as f64).recip());
            let visit = self.ascent.visit_oracle(problem, &design, index, weights, self.top_k)?;
            self.ascent.step(losses, &design, index, visit, weights);
            visits.push(visit);
        }
        self.take_in(losses, &visits)
    }

    /// Opens the cached planes' account after a pass of the oracle. Returns the mean loss.
    fn take_in(&mut self, losses: &ExampleLosses, visits: &[Visit]) -> Result<f64> {
        let mean = |of: fn(&Visit) -> f64| visits.iter().map(of).sum::<f64>() / losses.len as f64;
        (self.cache_budget, self.oracle_lead) =
            (cache_work(losses)?, mean(|visit| visit.oracle_lead));
        self.has_new_planes = true;
        // The truth's plane may have been dropped, and one that ties with it rounded below zero.
        Ok(mean(|visit| visit.loss.max(0.0)))
    }

    /// Passes over the cached planes, for at least as long as the outer step's dense sweeps take.
    fn cache_passes(&mut self, losses: &ExampleLosses, weights: &mut [f64]) -> Result<()> {
        let sweep_work =
            SWEEP_WORK * losses.shape.num_rows() as f64 / self.ascent.rows.rows_per_item.max(1.0);
        let (lead_share, mut work) = (if self.stepping_passes > 0 { 1.0 } else { LEAD_SHARE }, 0.0);
        for pass in 1..=CACHE_PASSES[1] {
            let mut gap = 0.0;
            let mut order = self.ascent.order.shuffled();
            order.retain(|&index| self.ascent.mixtures[index].len() > 1);
            for (position, &index) in order.iter().enumerate() {
                self.ascent.look_ahead(losses, &order[position..]);
                let design = losses.design(index)?;
                let visit = self.ascent.visit_cache(&design, index, weights)?;
                self.ascent.step(losses, &design, index, visit, weights);
                gap += visit.gap;
                work += self.ascent.mixtures[index].support().len() as f64;
            }
            work += SKIP_WORK * losses.len as f64;
            if gap <= lead_share * self.oracle_lead * losses.len as f64 {
                self.cache_budget = 0.0;
                return Ok(());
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
    Ok(CACHE_WORK * (0..losses.len).map(blocks).sum::<Result<usize>>()? as f64)
}

impl<S, P: DualBlocks<S>> InnerSolver<P> for CachedAscent<S> {
    fn num_weights(&self, problem: &P) -> Option<usize> {
        Some(problem.num_weights())
    }

    fn finite_sum<'a>(&self, problem: &'a P) -> Option<&'a dyn FiniteSum> {
        Some(problem)
    }

    fn lambda(&self, problem: &P) -> f64 {
        problem.lambda()
    }

    fn bounds<'a>(&self, problem: &'a P) -> &'a Bounds {
        problem.bounds()
    }

    fn warm_up(&mut self, problem: &P, weights: &mut [f64], budget: &mut Budget) -> Result<()> {
        let losses = ExampleLosses::of(problem)?;
        check::length("weights", problem.num_weights(), weights.len())?;
        self.metric = Metric::rotating(&losses)?;
        let losses = self.metric.basis.losses(problem)?;
        self.ascent = Ascent::new(problem, RowSteps::uniform(&losses), self.seed)?;
        let start = self.metric.basis.turned(weights, &losses);
        (self.slope, self.offset, self.cache_budget) = (sweep::zeros(weights.len()), 0.0, 0.0);
        budget.before_a_pass(|budget| self.probe(problem, &losses, &start, budget))
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        if self.stepping_passes > 0 || self.ascent.mixtures.is_empty() {
            return Evaluation::of(problem, weights);
        }
        let losses = self.checked_losses(problem, weights)?;
        let turned = self.metric.basis.turned(weights, &losses);
        let visits = self.ascent.visit_all(problem, &losses, &turned, self.top_k)?;
        Ok(Evaluation::new(
            self.take_in(&losses, &visits)? + penalty::of(problem.lambda(), weights),
        ))
    }

    fn solve(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<Option<f64>> {
        let (problem, kappa, center) =
            (subproblem.problem(), subproblem.kappa(), subproblem.center());
        let (losses, lambda) = (self.checked_losses(problem, weights)?, problem.lambda());
        for len in [center.len(), self.slope.len()] {
            check::length("weights", losses.shape.num_weights(), len)?;
        }
        if lambda + kappa == 0.0 {
            return Err(Error::Unsupported(
                "at lambda = 0 the dual solver needs Catalyst around it, with kappa > 0".into(),
            ));
        }
        self.metric.basis.turn(sweep::slice_mut(&mut self.slope), &losses);
        let (rows, center) = (&self.ascent.rows, &*self.metric.basis.turned(center, &losses));
        let relative = |factor: &f64| {
            if subproblem.is_flexible() { rows.typical_factor / factor } else { 1.0 }
        };
        let kappas: Vec<f64> = rows.factors.iter().map(|factor| kappa * relative(factor)).collect();
        let softness: Vec<f64> = kappas.iter().map(|kappa| (lambda + kappa).recip()).collect();
        let width = losses.shape.width;
        rows.sweep(width, weights, [sweep::slice(&self.slope), center], |w, [g, z], group| {
            *w = (kappas[group] * z - g) * softness[group];
            []
        });
        self.ascent.set_convexities(kappas.iter().map(|kappa| lambda + kappa));
        self.ascent.clip(losses.bounds, weights);

        let loss = (self.cache_budget <= 0.0)
            .then(|| self.oracle_pass(problem, &losses, weights, budget))
            .transpose()?;
        self.cache_passes(&losses, weights)?;

        self.ascent.unclip(losses.bounds, weights);
        let slope = sweep::slice_mut(&mut self.slope);
        let [mut norm, mut primal_norm] =
            self.ascent.rows.sweep(width, slope, [weights, center], |g, [w, z], group| {
                *g = kappas[group] * z - (lambda + kappas[group]) * w;
                [w * w, kappas[group] * w * w]
            });
        for limit in losses.bounds.limits() {
            let (free, clipped) = (weights[limit.index], limit.clip(weights[limit.index]));
            let group = usize::from(self.ascent.rows.group_of_row[limit.index / width]);
            weights[limit.index] = clipped;
            norm -= free * free - clipped * clipped;
            primal_norm -= kappas[group] * (free * free - clipped * clipped);
        }
        self.offset = self.ascent.mean_offset();
        self.kappa.balance(self.ascent.dual_norm(), primal_norm);
        self.metric.basis.turn_back(weights, &losses);
        self.metric.basis.turn_back(sweep::slice_mut(&mut self.slope), &losses);
        if std::mem::take(&mut self.has_new_planes) && subproblem.is_flexible() {
            self.adapt(&losses)?;
        }
        Ok(loss.map(|loss| loss + penalty::of_squared_norm(lambda, norm)))
    }

    fn best_scale(&mut self, problem: &P, weights: &[f64]) -> Result<f64> {
        let losses = self.checked_losses(problem, weights)?;
        let turned = self.metric.basis.turned(weights, &losses);
        let penalty = penalty::of(problem.lambda(), weights);
        let scale = self.ascent.ray(&losses, &turned)?.lowest(penalty);
        let is_within = |limit: &Limit| {
            limit.clip(scale * weights[limit.index]) == scale * weights[limit.index]
        };
        Ok(if losses.bounds.limits().iter().all(is_within) { scale } else { 1.0 })
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        Some(Minorant::new(self.offset, sweep::slice(&self.slope)))
    }

    fn advice(&self) -> Advice {
        let needs_oracle = self.cache_budget <= 0.0;
        Advice {
            min_passes: f64::from(needs_oracle),
            needs_evaluation: false,
            kappa: Some(self.kappa.current),
            solves_first: true,
            awaits_evaluation: needs_oracle && self.stepping_passes == 0,
            ..Advice::default()
        }
    }
}
