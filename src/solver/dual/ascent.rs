//! Block-coordinate ascent on the dual, as both dual solvers do it.
//!
//! With ḡ the mean slope of the mixtures, the *free* weights are (κz − ḡ)/(λ + κ). The weights are
//! those, thresholded at λ₁/(λ + κ) and clipped. A change of one mixture moves only the rows that
//! its example uses. Thresholding and clipping can only lower the dual's curvature, so a step that
//! ignores them still goes uphill.

use std::sync::Arc;

use rayon::prelude::*;

use super::gram::Gram;
use super::mixture::Mixture;
use super::ray::Ray;
use crate::problem::{DualBlocks, ExampleLosses, FiniteSum, Planes};
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::order::Order;
use crate::weights::kernels::{RowScales, highest, prefetch};
use crate::weights::pattern::Pattern;
use crate::weights::penalty::soft;
use crate::weights::storage::Storage;
use crate::{Design, Error, Result, check, scratch};

/// A visit ends once it has closed all but this share of its example's gap. The other examples'
/// steps would undo a closer fit.
const REMAINING_GAP: f64 = 0.2;

/// A plane without mass is dropped after this many oracle calls. Sooner, the oracle would often
/// have to find it again.
const PATIENCE: u32 = 2;

/// A plane must lead the cached ones by this share, or one of those could pass again by rounding.
const NEW_PLANE_MARGIN: f64 = 1e-12;

#[derive(Clone, Debug, Default)]
pub(crate) struct Ascent {
    pub mixtures: Vec<Mixture>,
    pub order: Order,
    pub rows: RowSteps,
    /// 1/(n(λ + κ)), for each group of rows.
    pub steps: Vec<f64>,
    /// What clipping took off each limited weight.
    pub excess: Vec<f64>,
    /// Under λ₁, the free weights while the weights are [projected](Self::project).
    pub free: Vec<f64>,
    /// If set, only the weights that a plane with mass has moved are stored. The others are zero anyway.
    pub pattern: Option<Arc<Pattern>>,
    /// Whether [`check_fit`](Self::check_fit) has seen the planes.
    pub fits_problem: bool,
    pub buffers: Buffers,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Buffers {
    scores: Vec<f64>,
    descent: Vec<f64>,
    heights: Vec<f64>,
    gains: Vec<f64>,
    planes: Planes,
    gram: Gram,
}

/// What one example looked like before its step.
#[derive(Clone, Copy, Default)]
pub(crate) struct Visit {
    /// The highest known plane.
    pub loss: f64,
    /// Its lead over the mixture.
    pub gap: f64,
    /// The part of that lead that the oracle has just revealed.
    pub oracle_lead: f64,
    /// How much higher a plane may be that the oracle has missed.
    pub slack: f64,
}

impl Ascent {
    pub fn new(problem: &impl FiniteSum, rows: RowSteps, seed: u64) -> Result<Self> {
        if !problem.is_convex() {
            return Err(Error::Unsupported(
                "a dual solver needs a convex problem, and so an affine model".into(),
            ));
        }
        let mixtures = vec![Mixture::new(); problem.num_examples()];
        let order = Order::new(problem.num_examples(), seed);
        Ok(Self { mixtures, order, rows, ..Self::default() })
    }

    /// Fails if it was made for another problem. The planes are checked only once.
    pub fn check_fit(&mut self, losses: &ExampleLosses) -> Result<()> {
        for len in [self.mixtures.len(), self.order.len()] {
            check::length("examples in the run", losses.len, len)?;
        }
        self.rows.check_fit(losses.shape)?;
        if self.pattern.as_ref().is_some_and(|pattern| pattern.shape() != losses.shape) {
            return Err(Error::Unsupported("the run stores the weights of another problem".into()));
        }
        if !self.fits_problem {
            for (index, mixture) in self.mixtures.iter().enumerate() {
                mixture
                    .check_fit(&losses.design(index)?)
                    .map_err(|error| error.in_example(index))?;
            }
            self.fits_problem = true;
        }
        Ok(())
    }

    pub fn storage<'a>(&'a self, losses: &ExampleLosses<'a>) -> Storage<'a> {
        Storage { shape: losses.shape, pattern: self.pattern.as_deref().or(losses.pattern) }
    }

    /// Takes other factors. The convexities must be set again.
    pub fn set_rows(&mut self, rows: RowSteps) {
        if rows != self.rows {
            self.rows = rows;
            self.steps.clear();
        }
    }

    /// Sets λ + κ for each group of rows.
    pub fn set_convexities(&mut self, convexities: impl Iterator<Item = f64>) {
        let steps: Vec<f64> =
            convexities.map(|convexity| (convexity * self.mixtures.len() as f64).recip()).collect();
        if steps != self.steps {
            self.mixtures.iter_mut().for_each(Mixture::forget_products);
            self.steps = steps;
        }
    }

    pub fn mean_offset(&self) -> f64 {
        self.mixtures.iter().map(Mixture::mean_offset).sum::<f64>() / self.mixtures.len() as f64
    }

    /// Σ‖ḡᵢ‖²/(λ + κ) over the examples' shares of ḡ.
    pub fn dual_norm(&self) -> f64 {
        self.mixtures.iter().map(Mixture::mean_square).sum::<f64>() / self.mixtures.len() as f64
    }

    /// λ₁/(λ + κ)
    #[inline]
    fn threshold(&self, losses: &ExampleLosses, group: usize) -> f64 {
        losses.l1 * losses.len as f64 * self.steps[group]
    }

    /// Turns free weights into weights.
    pub fn write_projection(&self, losses: &ExampleLosses, weights: &mut [f64]) {
        if losses.l1 > 0.0 {
            let threshold = |weight, group| soft(weight, self.threshold(losses, group));
            self.rows.update(self.storage(losses), weights, threshold);
        }
        losses.bounds.clip(weights);
    }

    /// The same before a run of steps, so that [`release`](Self::release) can undo it.
    pub fn project(&mut self, losses: &ExampleLosses, weights: &mut [f64]) {
        if losses.l1 == 0.0 {
            return self.clip(losses, weights);
        }
        self.free.clear();
        self.free.extend_from_slice(weights);
        self.write_projection(losses, weights);
    }

    /// Turns the weights back into free ones.
    pub fn release(&mut self, losses: &ExampleLosses, weights: &mut Vec<f64>) {
        if losses.l1 > 0.0 {
            return std::mem::swap(weights, &mut self.free);
        }
        for (limit, excess) in losses.bounds.limits().iter().zip(self.excess.drain(..)) {
            weights[limit.index] += excess;
        }
    }

    /// Clips weights that are free, or that have moved since the last clip.
    fn clip(&mut self, losses: &ExampleLosses, weights: &mut [f64]) {
        self.excess.resize(losses.bounds.limits().len(), 0.0);
        for (limit, excess) in losses.bounds.limits().iter().zip(&mut self.excess) {
            let free = weights[limit.index] + *excess;
            weights[limit.index] = limit.clip(free);
            *excess = free - weights[limit.index];
        }
    }

    /// Starts fetching what the next visits will read. It lies three pointers deep, so each
    /// example is prepared in three stages.
    pub fn look_ahead(&self, losses: &ExampleLosses, coming: &[usize]) {
        let &[_, next, second, third, ..] = coming else { return };
        prefetch(&raw const self.mixtures[third]);
        self.mixtures[second].prefetch_members();
        self.mixtures[next].prefetch_planes();
        if let Ok(design) = losses.design(next) {
            design.prefetch();
        }
    }

    /// One oracle call, whose planes join the example's mixture.
    pub fn visit_oracle<S>(
        &mut self,
        problem: &impl DualBlocks<S>,
        design: &Design,
        index: usize,
        weights: &[f64],
        limit: usize,
    ) -> Result<Visit> {
        self.buffers.visit_oracle(
            problem,
            &design.with_pattern(self.pattern.as_deref()),
            (index, &mut self.mixtures[index]),
            weights,
            limit,
        )
    }

    /// The same for every example at the same weights, on all threads.
    pub fn visit_all<S>(
        &mut self,
        problem: &impl DualBlocks<S>,
        losses: &ExampleLosses,
        weights: &[f64],
        limit: usize,
    ) -> Result<Vec<Visit>> {
        let visit = |buffers: &mut Buffers, (index, mixture): (usize, &mut Mixture)| {
            let design = losses.design(index)?.with_pattern(self.pattern.as_deref());
            buffers.visit_oracle(problem, &design, (index, mixture), weights, limit)
        };
        in_parallel(&mut self.mixtures, &visit)
    }

    /// Looks at the example's cached planes only.
    pub fn visit_cache(&mut self, design: &Design, index: usize, weights: &[f64]) -> Result<Visit> {
        let (design, scores) =
            (design.with_pattern(self.pattern.as_deref()), &mut self.buffers.scores);
        scores.resize(scores.len().max(design.num_parts()), 0.0);
        design.write_patch_scores(weights, self.mixtures[index].support(), scores);
        self.buffers.measure((index, &self.mixtures[index]), design.shape().width)
    }

    pub fn ray(&mut self, losses: &ExampleLosses, weights: &[f64]) -> Result<Ray> {
        let mut ray = Ray::default();
        for index in 0..losses.len {
            self.visit_cache(&losses.design(index)?, index, weights)?;
            let offsets = self.mixtures[index].members.iter().map(|member| member.plane.offset);
            ray.push(offsets.zip(self.buffers.heights.iter().copied()));
        }
        Ok(ray)
    }

    pub fn fill_products(&mut self, design: &Design, index: usize) {
        let steps = RowScales { group_of_row: &self.rows.group_of_row, of_group: &self.steps };
        self.mixtures[index].fill_products(&mut self.buffers.gram, design, steps);
    }

    /// Improves the mixture that was just looked at, and moves the weights. Returns whether it did.
    pub fn step(
        &mut self,
        losses: &ExampleLosses,
        design: &Design,
        index: usize,
        visit: Visit,
        weights: &mut Vec<f64>,
    ) -> bool {
        self.fill_products(design, index);
        if visit.gap <= 0.0 || self.mixtures[index].len() < 2 {
            return false;
        }
        let (mixture, Buffers { descent, heights, gains, .. }) =
            (&mut self.mixtures[index], &mut self.buffers);
        mixture.optimize(heights, REMAINING_GAP * visit.gap, gains);
        descent.resize(descent.len().max(design.num_parts()), 0.0);
        mixture.write_descent(gains, design, descent);
        if let Some(pattern) = &mut self.pattern {
            mixture.store_weights(design, Arc::make_mut(pattern));
            weights.resize(pattern.num_weights(), 0.0);
        }
        if losses.l1 > 0.0 {
            self.add_thresholded_step(losses, design, index, weights);
        } else {
            self.add_step(design, index, weights);
            self.clip(losses, weights);
        }
        true
    }

    fn add_thresholded_step(
        &mut self,
        losses: &ExampleLosses,
        design: &Design,
        index: usize,
        weights: &mut [f64],
    ) {
        let mut free = std::mem::take(&mut self.free);
        free.resize(weights.len(), 0.0);
        self.add_step(design, index, &mut free);
        let design = design.with_pattern(self.pattern.as_deref());
        design.for_weights_of(self.mixtures[index].support(), |row, place| {
            weights[place] =
                soft(free[place], self.threshold(losses, self.rows.group_of_row[row].into()));
        });
        losses.bounds.clip(weights);
        self.free = free;
    }

    /// Multiplies the step that was just made, for another [`add_step`](Self::add_step).
    pub fn scale_step(&mut self, design: &Design, index: usize, factor: f64) {
        for patch in self.mixtures[index].support() {
            self.buffers.descent[design.parts_of(patch)]
                .iter_mut()
                .for_each(|entry| *entry *= factor);
        }
    }

    /// Adds the change of the free weights in the step that was just made to `target`.
    pub fn add_step(&self, design: &Design, index: usize, target: &mut [f64]) {
        let (descent, support) = (&self.buffers.descent, self.mixtures[index].support());
        let design = design.with_pattern(self.pattern.as_deref());
        design.pull_back_patches(descent, support, self.rows.scales(&self.steps), target);
    }
}

impl Buffers {
    fn visit_oracle<S>(
        &mut self,
        problem: &impl DualBlocks<S>,
        design: &Design,
        (index, mixture): (usize, &mut Mixture),
        weights: &[f64],
        limit: usize,
    ) -> Result<Visit> {
        let (Self { scores, heights, planes, .. }, width) = (&mut *self, design.shape().width);
        mixture.drop_idle(PATIENCE);
        design.add_scores(weights, None, scratch::zeroed(scores, design.num_parts()));
        mixture.write_heights(scores, width, heights);
        let floor = highest(heights);
        planes.ask(design, limit, floor + NEW_PLANE_MARGIN * floor.abs());
        problem.planes(index, scores, planes).map_err(|error| error.in_example(index))?;
        mixture.add(planes.drain());
        let (upper_bound, visit) = (planes.upper_bound(), self.measure((index, mixture), width)?);
        let slack = upper_bound.map_or(0.0, |bound| (bound - visit.loss).max(0.0));
        Ok(Visit { oracle_lead: visit.loss - floor, slack, ..visit })
    }

    fn measure(&mut self, (index, mixture): (usize, &Mixture), width: usize) -> Result<Visit> {
        mixture.write_heights(&self.scores, width, &mut self.heights);
        let loss = highest(&self.heights);
        let gap = check::finite("the loss", loss - mixture.mean(&self.heights));
        Ok(Visit { loss, gap: gap.map_err(|error| error.in_example(index))?, ..Visit::default() })
    }
}

type Visitor<'a> = dyn Fn(&mut Buffers, (usize, &mut Mixture)) -> Result<Visit> + Sync + 'a;

/// Not generic, so that rayon is compiled once.
fn in_parallel(mixtures: &mut [Mixture], visit: &Visitor) -> Result<Vec<Visit>> {
    // Collected whole, so that the first faulty example is named on any number of threads.
    let visits: Vec<_> =
        mixtures.par_iter_mut().enumerate().map_init(Buffers::default, visit).collect();
    visits.into_iter().collect()
}
