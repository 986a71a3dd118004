//! The working-set solver as an inner solver: its subproblems, their metric and their κ.

use std::marker::PhantomData;

use super::ascent::Ascent;
use super::mixture::Mixture;
use super::visit::search_of;
use crate::problem::{
    Bounds, DualBlocks, ExampleLosses, FiniteSum, PassMemory, Planes, Proximal, full_pass,
};
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::kappa::DualKappa;
use crate::solver::control::metric::Metric;
use crate::solver::control::row_sizes::{MEASURED_EXAMPLES, RowSizes};
use crate::solver::control::row_steps::RowSteps;
use crate::solver::proximal::inner::Growth;
use crate::solver::proximal::subsolver::NextTruths;
use crate::solver::{Advice, Budget, Evaluation, InnerSolver, Minorant};
use crate::weights::bounds::Limit;
use crate::weights::penalty::{self, Penalty};
use crate::weights::{kernels, sweep};
use crate::{Error, Result, check};

/// On sparse features this many oracle passes take a step after each call. While the weights still
/// move far, that finds better planes than a pass at fixed weights does, and saves time.
const STEPPING_PASSES: f64 = 10.0;

/// Once the oracle's lead is this share of the objective, the known planes explain next to nothing.
/// A pass at fixed weights would find much the same plane for every example, so the next one steps.
const BLIND_SHARE: f64 = 0.8;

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
    /// ḡ and the mean offset: the mixtures' mean plane. During a `solve`, the slope holds the weights.
    pub slope: Vec<f64>,
    pub offset: f64,
    pub kappa: DualKappa,
    /// The work that the cached planes may still get before the next oracle pass, in blocks of parts.
    pub cache_budget: f64,
    /// The mean lead of the last oracle pass's planes over the cached ones.
    pub oracle_lead: f64,
    /// The weights that the last `solve` added to a growing pattern.
    pub added: Vec<f64>,
    /// Whether the next run goes on from these dual variables.
    pub is_warm: bool,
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
            slope: Vec::new(),
            offset: 0.0,
            kappa: DualKappa::default(),
            cache_budget: 0.0,
            oracle_lead: 0.0,
            added: Vec::new(),
            is_warm: false,
        }
    }

    fn checked_losses<'a>(
        &mut self,
        problem: &'a impl FiniteSum,
        weights: &[f64],
    ) -> Result<ExampleLosses<'a>> {
        let losses = self.metric.basis.losses(problem)?;
        self.ascent.check_fit(&losses)?;
        check::length("weights", self.ascent.storage(&losses).num_weights(), weights.len())?;
        Ok(losses)
    }

    /// A pass that keeps no plane.
    fn evaluate_plainly(&self, problem: &impl FiniteSum, weights: &[f64]) -> Result<Evaluation> {
        let Some(pattern) = &self.ascent.pattern else { return Evaluation::of(problem, weights) };
        let mut losses = ExampleLosses::of(problem)?;
        losses.pattern = Some(pattern);
        let loss = full_pass(&losses, weights, None, &mut PassMemory::default())?;
        Ok(Evaluation::with_penalty(loss, Penalty::of(problem).at(weights)))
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
            let visit = ascent.visit_oracle(&*search_of(problem, 1), &design, index, start)?;
            let mixture = std::mem::replace(&mut ascent.mixtures[index], Mixture::new());
            (loss, calls) = (loss + visit.loss.max(mixture.newest().offset), calls + 1.0);
            sizes.observe(&design, mixture.newest().dense_slope(&design, &mut slope));
        }
        let rows = self.metric.row_steps(losses, &mut sizes)?;
        let square = sizes.mean_square(|row| rows.factor(row) / rows.typical_factor);
        let sparsity =
            self.metric.usage.as_ref().map_or(0.0, |usage| usage.sparsity(losses.total_len()));
        ascent.set_rows(rows);
        self.stepping_passes = (sparsity * STEPPING_PASSES) as u64;
        let [loss, calls] = losses.team.sums([loss, calls])?;
        let share = losses.team.ranks() as f64 / losses.total_len() as f64;
        self.kappa = DualKappa::new(loss / calls, share * square, problem.lambda().max(share));
        if self.averages_next_pass(losses) {
            self.kappa.shorten_first_steps();
        }
        Ok(())
    }

    /// Keeps the outputs and their masses for a next run, in which some examples have other truths.
    pub(super) fn follow_truths(&mut self, next: &NextTruths) -> Result<()> {
        let (own, losses) =
            (ExampleLosses::of(next.problem)?, self.metric.basis.losses(next.problem)?);
        self.ascent.check_fit(&losses)?;
        let (mut planes, mut slope) = (Planes::default(), Vec::new());
        for &index in next.changed {
            let design = losses.design(index)?;
            planes.ask(&design, 1, 0.0);
            (next.earlier_plane)(index, &mut planes)?;
            for mut shift in planes.drain() {
                let share = self.ascent.mixtures[index].shift(&shift) / losses.len as f64;
                shift.slope.iter_mut().for_each(|entry| entry.value *= share);
                own.design(index)?.pull_back(
                    shift.dense_slope(&design, &mut slope),
                    None,
                    &mut self.slope,
                );
            }
        }
        (self.offset, self.cache_budget, self.is_warm) = (self.ascent.mean_offset(), 0.0, true);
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
        self.ascent.set_rows(self.metric.row_steps(losses, &mut sizes)?);
        Ok(())
    }
}

impl<S, P: DualBlocks<S>> InnerSolver<P> for CachedAscent<S> {
    fn num_weights(&self, problem: &P) -> Option<usize> {
        Some(self.ascent.pattern.as_ref().map_or(problem.num_weights(), |own| own.num_weights()))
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
        if std::mem::take(&mut self.is_warm) {
            let losses = self.checked_losses(problem, weights)?;
            return self.adapt(&losses);
        }
        let pattern = self.ascent.pattern.take();
        let mut losses = ExampleLosses::of(problem)?;
        losses.pattern = pattern.as_deref().or(losses.pattern);
        check::length("weights", losses.storage().num_weights(), weights.len())?;
        self.metric = Metric::rotating(&losses)?;
        drop(losses);
        let losses = self.metric.basis.losses(problem)?;
        let ascent = Ascent::new(problem, RowSteps::uniform(&losses), self.seed)?;
        self.ascent = Ascent { pattern, ..ascent };
        let start = self.metric.basis.turned(weights, &losses);
        (self.slope, self.offset, self.cache_budget) = (kernels::zeros(weights.len()), 0.0, 0.0);
        budget.before_a_pass(|budget| self.probe(problem, &losses, &start, budget))?;
        budget.pool(losses.team)
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        if self.stepping_passes > 0 || self.ascent.mixtures.is_empty() {
            return self.evaluate_plainly(problem, weights);
        }
        let losses = self.checked_losses(problem, weights)?;
        let turned = self.metric.basis.turned(weights, &losses);
        let visits = self.ascent.visit_all(&*search_of(problem, self.top_k), &losses, &turned)?;
        losses.team.check_same(weights)?;
        let objective = self.take_in(&losses, &visits)? + Penalty::of(problem).at(weights);
        self.stepping_passes = u64::from(self.oracle_lead > BLIND_SHARE * objective);
        Ok(Evaluation::new(objective))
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
            check::length("weights", weights.len(), len)?;
        }
        if lambda + kappa == 0.0 {
            return Err(Error::Unsupported(
                "at lambda = 0 the dual solver needs Catalyst around it, with kappa > 0".into(),
            ));
        }
        // A growing pattern lengthens the weights, which only a vector of the solver's own allows.
        let mut own = std::mem::take(&mut self.slope);
        self.metric.basis.turn(&mut own, &losses);
        let (rows, center) = (&self.ascent.rows, &*self.metric.basis.turned(center, &losses));
        let relative = |factor: &f64| {
            if subproblem.is_flexible() { rows.typical_factor / factor } else { 1.0 }
        };
        let kappas: Vec<f64> = rows.factors.iter().map(|factor| kappa * relative(factor)).collect();
        let softness: Vec<f64> = kappas.iter().map(|kappa| (lambda + kappa).recip()).collect();
        rows.sweep(self.ascent.storage(&losses), &mut own, [center], |entry, [z], group| {
            *entry = (kappas[group] * z - *entry) * softness[group];
            []
        });
        self.ascent.set_convexities(kappas.iter().map(|kappa| lambda + kappa));
        self.ascent.project(&losses, &mut own);

        let needs_oracle = self.cache_budget <= 0.0;
        let averages = needs_oracle && subproblem.is_flexible() && self.averages_next_pass(&losses);
        let mut average = averages.then(|| own.clone());
        let loss = needs_oracle
            .then(|| self.oracle_pass(problem, &losses, &mut own, average.as_mut(), budget))
            .transpose()?;
        if averages {
            self.cache_budget = 0.0;
        } else {
            let top_kappa = kappas.iter().copied().fold(0.0, f64::max);
            self.cache_passes(&losses, (Penalty::of(problem), top_kappa), &mut own)?;
        }

        let (old, added) = average.as_ref().unwrap_or(&own).split_at(weights.len());
        sweep::update(weights, old, |_, weight| weight);
        self.added = added.to_vec();
        let measure =
            |w: &mut f64, []: [f64; 0], group: usize| [*w * *w, w.abs(), kappas[group] * *w * *w];
        let [squared_norm, l1_norm, primal_norm] =
            self.ascent.rows.sweep(self.ascent.storage(&losses), &mut own, [], measure);
        self.ascent.release(&losses, &mut own);
        self.ascent.rows.sweep(
            self.ascent.storage(&losses),
            &mut own,
            [center],
            |entry, [z], group| {
                *entry = kappas[group] * z - (lambda + kappas[group]) * *entry;
                []
            },
        );
        self.metric.basis.turn_back(weights, &losses);
        self.metric.basis.turn_back(&mut own, &losses);
        let [offset, dual_norm] =
            losses.team.means([self.ascent.mean_offset(), self.ascent.dual_norm()])?;
        (self.slope, self.offset) = (own, offset);
        // A larger κ lengthens the dual's steps, which the ranks have shortened. Making up for all of
        // that would leave the weights creeping on many ranks.
        self.kappa.balance(dual_norm * (losses.team.ranks() as f64).sqrt(), primal_norm);
        if std::mem::take(&mut self.has_new_planes) && subproblem.is_flexible() {
            self.adapt(&losses)?;
        }
        Ok(loss.map(|loss| loss + Penalty::of(problem).of_norms([squared_norm, l1_norm])))
    }

    fn best_scale(&mut self, problem: &P, weights: &[f64]) -> Result<f64> {
        let losses = self.checked_losses(problem, weights)?;
        let turned = self.metric.basis.turned(weights, &losses);
        let penalty = Penalty::of(problem).terms(penalty::norms(weights));
        let scale = self.ascent.ray(&losses, &turned)?.lowest(penalty, losses.team)?;
        let is_within = |limit: &Limit| {
            limit.clip(scale * weights[limit.index]) == scale * weights[limit.index]
        };
        Ok(if losses.bounds.limits().iter().all(is_within) { scale } else { 1.0 })
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        Some(Minorant::new(self.offset, &self.slope))
    }

    fn growth(&self) -> Option<Growth<'_>> {
        self.ascent.pattern.as_ref().map(|pattern| Growth { pattern, added: &self.added })
    }

    fn advice(&self) -> Advice {
        let needs_oracle = self.cache_budget <= 0.0;
        Advice {
            min_passes: f64::from(needs_oracle),
            needs_evaluation: false,
            kappa: Some(self.kappa.current),
            solves_first: true,
            is_warm: self.is_warm,
            awaits_evaluation: needs_oracle && self.stepping_passes == 0,
            ..Advice::default()
        }
    }
}
