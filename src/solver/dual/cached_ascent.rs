//! The passes of the working-set solver: with the oracle, and over the planes that it has cached.

use std::marker::PhantomData;

use ndarray::Array1;

use super::ascent::Ascent;
use super::mixture::Mixture;
use crate::problem::{Bounds, DualBlocks, ExampleLosses, Proximal};
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::kappa::DualKappa;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::{Advice, Budget, Evaluation, InnerSolver, Minorant};
use crate::weights::{penalty, sweep};
use crate::{Error, Result, check};

/// A plane without mass is dropped after this many oracle calls. Sooner, the oracle would often
/// have to find it again.
const PATIENCE: u32 = 2;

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
            slope: Array1::default(0),
            offset: 0.0,
            kappa: DualKappa::default(),
            cache_budget: 0.0,
            oracle_lead: 0.0,
        }
    }

    fn find_first_kappa(
        &mut self,
        problem: &impl DualBlocks<S>,
        losses: &ExampleLosses,
        weights: &[f64],
        budget: &mut Budget,
    ) -> Result<DualKappa> {
        let (ascent, share) = (&mut self.ascent, (losses.len as f64).recip());
        let typical = ascent.rows.typical_factor;
        ascent.set_convexities(
            ascent.rows.factors.clone().into_iter().map(|factor| typical / factor),
        );
        let (mut loss, mut squares) = (0.0, 0.0);
        for index in ascent.order.shuffled().into_iter().take(TRIAL_EXAMPLES) {
            if !budget.affords(share) {
                break;
            }
            let design = losses.design(index)?;
            budget.spend(share);
            let visit = ascent.visit_oracle(problem, &design, index, weights, 1)?;
            ascent.fill_products(&design, index);
            let (offset, square) = ascent.mixtures[index].newest();
            loss += visit.loss.max(offset);
            squares += square;
            ascent.mixtures[index] = Mixture::new();
        }
        Ok(DualKappa::new(loss, squares, problem.lambda().max(share)))
    }

    /// Visits every example with an oracle call. Returns the mean loss that it met.
    fn oracle_pass(
        &mut self,
        problem: &impl DualBlocks<S>,
        losses: &ExampleLosses,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<f64> {
        let (share, mut loss) = ((losses.len as f64).recip(), 0.0);
        (self.cache_budget, self.oracle_lead) = (0.0, 0.0);
        let order = self.ascent.order.shuffled();
        for (position, &index) in order.iter().enumerate() {
            self.ascent.look_ahead(losses, &order[position..]);
            let design = losses.design(index)?;
            self.ascent.mixtures[index].drop_idle(PATIENCE);
            budget.spend(share);
            let visit = self.ascent.visit_oracle(problem, &design, index, weights, self.top_k)?;
            self.ascent.step(losses, &design, index, visit, weights);
            loss += share * visit.loss;
            self.oracle_lead += share * visit.oracle_lead;
            self.cache_budget +=
                CACHE_WORK * design.num_parts().div_ceil(losses.shape.width) as f64;
        }
        Ok(loss)
    }

    /// Passes over the cached planes, for at least as long as the outer step's dense sweeps take.
    fn cache_passes(&mut self, losses: &ExampleLosses, weights: &mut [f64]) -> Result<()> {
        let sweep_work =
            SWEEP_WORK * losses.shape.num_rows() as f64 / self.ascent.rows.rows_per_item.max(1.0);
        let mut work = 0.0;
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
            if gap <= self.oracle_lead * losses.len as f64 {
                self.cache_budget = 0.0;
                return Ok(());
            }
            if pass >= CACHE_PASSES[0] && work >= sweep_work {
                break;
            }
        }
        self.cache_budget -= work + sweep_work;
        Ok(())
    }
}

impl<S, P: DualBlocks<S>> InnerSolver<P> for CachedAscent<S> {
    fn num_weights(&self, problem: &P) -> Option<usize> {
        Some(problem.num_weights())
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
        self.ascent = Ascent::new(problem, RowSteps::from_features(&losses)?, self.seed)?;
        (self.slope, self.offset, self.cache_budget) = (sweep::zeros(weights.len()), 0.0, 0.0);
        self.kappa = self.find_first_kappa(problem, &losses, weights, budget)?;
        Ok(())
    }

    fn evaluate(&mut self, problem: &P, weights: &[f64]) -> Result<Evaluation> {
        Evaluation::of(problem, weights)
    }

    fn solve(
        &mut self,
        subproblem: Proximal<'_, P>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<Option<f64>> {
        let (problem, kappa, center) =
            (subproblem.problem(), subproblem.kappa(), subproblem.center());
        let (losses, lambda) = (ExampleLosses::of(problem)?, problem.lambda());
        self.ascent.check_fit(&losses)?;
        for len in [weights.len(), center.len(), self.slope.len()] {
            check::length("weights", losses.shape.num_weights(), len)?;
        }
        if lambda + kappa == 0.0 {
            return Err(Error::Unsupported(
                "at lambda = 0 the dual solver needs Catalyst around it, with kappa > 0".into(),
            ));
        }
        let rows = &self.ascent.rows;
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
        Ok(loss.map(|loss| loss + penalty::of_squared_norm(lambda, norm)))
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        Some(Minorant::new(self.offset, sweep::slice(&self.slope)))
    }

    fn advice(&self) -> Advice {
        Advice { min_passes: 1.0, needs_evaluation: false, kappa: Some(self.kappa.current) }
    }
}
