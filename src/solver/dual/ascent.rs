//! Block-coordinate ascent on the dual, as both dual solvers do it.
//!
//! With ḡ the mean slope of the mixtures, the *free* weights are (κz − ḡ)/(λ + κ). The weights are
//! those, thresholded at λ₁/(λ + κ) and clipped. A change of one mixture moves only the rows that
//! its example uses. Thresholding and clipping can only lower the dual's curvature, so a step that
//! ignores them still goes uphill.
//!
//! On a cluster each rank steps as if its examples were all, and the free weights are then averaged.
//! That is CoCoA+ (Ma and others, 2015): the mean is the point of all mixtures, and no lower in the dual.

use std::sync::Arc;

use super::mixture::Mixture;
use super::ray::Ray;
use super::step::Step;
use super::visit::{BUFFERS, Buffers, Search, Visit};
use crate::problem::{ExampleLosses, FiniteSum};
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::order::Order;
use crate::spread::Spread;
use crate::weights::kernels::{RowScales, prefetch};
use crate::weights::pattern::Pattern;
use crate::weights::penalty::soft;
use crate::weights::storage::Storage;
use crate::{Design, Error, Result, check, scratch};

#[derive(Clone, Debug, Default)]
pub(crate) struct Ascent {
    pub mixtures: Vec<Mixture>,
    pub order: Order,
    pub rows: RowSteps,
    /// 1/(n(λ + κ)), for each group of rows.
    pub steps: Vec<f64>,
    /// λ + κ, which unlike the steps is the same on every rank. It is set before each pass.
    pub convexities: Vec<f64>,
    /// What clipping took off each limited weight.
    pub excess: Vec<f64>,
    /// Under λ₁, the free weights while the weights are [projected](Self::project).
    pub free: Vec<f64>,
    /// If set, only the weights that a plane with mass has moved are stored. The others are zero anyway.
    pub pattern: Option<Arc<Pattern>>,
    /// Whether [`check_fit`](Self::check_fit) has seen the planes.
    pub fits_problem: bool,
    pub buffers: Buffers,
    /// The newest.
    pub step: Step,
    pub spreads: Spreads,
}

/// One for each kind of work on an example.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spreads {
    pub scores: Spread,
    pub oracle: Spread,
    cache: Spread,
    products: Spread,
}

/// Works on one example, with this thread's buffers.
type Work<'a, R> = dyn Fn(&mut Buffers, (usize, &mut Mixture)) -> Result<R> + Sync + 'a;

/// Gives the first error in the order of the examples.
fn for_all<R: Default + Send>(
    mixtures: &mut [Mixture],
    spread: &mut Spread,
    work: &Work<R>,
) -> Result<Vec<R>> {
    let mut jobs = Vec::from_iter(mixtures.iter_mut().map(|own| (own, Ok(R::default()))));
    spread.run(&mut jobs, &|first, jobs| {
        scratch::with(&BUFFERS, |buffers| {
            (first..).zip(jobs).for_each(|(index, job)| job.1 = work(buffers, (index, job.0)));
        })
    });
    jobs.into_iter().map(|job| job.1).collect()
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
        self.convexities = convexities.collect();
        let step = |convexity: &f64| (convexity * self.mixtures.len() as f64).recip();
        let steps = Vec::from_iter(self.convexities.iter().map(step));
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
        losses.l1 / self.convexities[group]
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

    /// Takes in the steps of the other ranks.
    pub fn merge(&mut self, losses: &ExampleLosses, weights: &mut Vec<f64>) -> Result<()> {
        if losses.team.ranks() > 1 {
            self.release(losses, weights);
            losses.team.mean(weights)?;
            self.project(losses, weights);
        }
        Ok(())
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
    pub(super) fn visit_oracle(
        &mut self,
        search: &Search,
        design: &Design,
        index: usize,
        weights: &[f64],
    ) -> Result<Visit> {
        let design = design.with_pattern(self.pattern.as_deref());
        self.buffers.visit_oracle(search, &design, (index, &mut self.mixtures[index]), weights)
    }

    /// The same for every example at the same weights, on all threads.
    pub(super) fn visit_all(
        &mut self,
        search: &Search,
        losses: &ExampleLosses,
        weights: &[f64],
    ) -> Result<Vec<Visit>> {
        for_all(&mut self.mixtures, &mut self.spreads.oracle, &|buffers, example| {
            let design = losses.design(example.0)?.with_pattern(self.pattern.as_deref());
            buffers.visit_oracle(search, &design, example, weights)
        })
    }

    /// Works out the products of all planes that lack them, on all threads.
    pub fn fill_products(&mut self, losses: &ExampleLosses) -> Result<()> {
        if self.mixtures.iter().all(|own| own.len() < 2 || own.has_products()) {
            return Ok(());
        }
        let steps = RowScales { group_of_row: &self.rows.group_of_row, of_group: &self.steps };
        for_all(&mut self.mixtures, &mut self.spreads.products, &|buffers, (index, mixture)| {
            if mixture.len() > 1 {
                mixture.fill_products(&mut buffers.gram, &losses.design(index)?, steps);
            }
            Ok(())
        })
        .map(drop)
    }

    /// Looks at the example's cached planes only.
    pub fn visit_cache(&mut self, design: &Design, index: usize, weights: &[f64]) -> Result<Visit> {
        let design = design.with_pattern(self.pattern.as_deref());
        self.buffers.visit_cache(&design, (index, &mut self.mixtures[index]), weights)
    }

    pub fn ray(&mut self, losses: &ExampleLosses, weights: &[f64]) -> Result<Ray> {
        let heights = for_all(&mut self.mixtures, &mut self.spreads.cache, &|buffers, example| {
            let design = losses.design(example.0)?.with_pattern(self.pattern.as_deref());
            buffers.visit_cache(&design, example, weights).map(|_| buffers.heights.clone())
        })?;
        let mut ray = Ray::default();
        for (mixture, heights) in self.mixtures.iter().zip(heights) {
            ray.push(mixture.members.iter().map(|member| member.plane.offset).zip(heights));
        }
        Ok(ray)
    }

    /// Improves the mixture that was just looked at, and moves the weights.
    pub fn take_step(
        &mut self,
        losses: &ExampleLosses,
        design: &Design,
        (index, visit): (usize, Visit),
        weights: &mut Vec<f64>,
    ) {
        let steps = RowScales { group_of_row: &self.rows.group_of_row, of_group: &self.steps };
        self.mixtures[index].fill_products(&mut self.buffers.gram, design, steps);
        self.step.work_out(design, &mut self.mixtures[index], visit.gap, &mut self.buffers.heights);
        if self.step.patches.is_empty() {
            return;
        }
        if let Some(pattern) = &mut self.pattern {
            self.mixtures[index].store_weights(design, Arc::make_mut(pattern));
            weights.resize(pattern.num_weights(), 0.0);
        }
        if losses.l1 > 0.0 {
            self.add_thresholded_step(losses, design, weights);
        } else {
            self.add_step(design, weights);
            self.clip(losses, weights);
        }
    }

    fn add_thresholded_step(
        &mut self,
        losses: &ExampleLosses,
        design: &Design,
        weights: &mut [f64],
    ) {
        let mut free = std::mem::take(&mut self.free);
        free.resize(weights.len(), 0.0);
        self.add_step(design, &mut free);
        let design = design.with_pattern(self.pattern.as_deref());
        design.for_weights_of(&self.step.patches, |row, place| {
            weights[place] =
                soft(free[place], self.threshold(losses, self.rows.group_of_row[row].into()));
        });
        losses.bounds.clip(weights);
        self.free = free;
    }

    /// Adds the step's change of the free weights to `target`.
    pub fn add_step(&self, design: &Design, target: &mut [f64]) {
        let (Step { descent, patches, .. }, scales) = (&self.step, self.rows.scales(&self.steps));
        design
            .with_pattern(self.pattern.as_deref())
            .pull_back_patches(descent, patches, scales, target);
    }
}
