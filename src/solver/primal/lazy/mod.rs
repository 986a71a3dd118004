//! An iterate whose steps touch only the rows that an example uses, and those with bounds.
//!
//! A step is w ← (w − h·(δ + drift)) / (1 + h·ρ), with a sparse δ and a dense drift that is fixed
//! for an epoch. Writing w = s·v + a·drift leaves only δ to touch memory: the rest changes the two
//! numbers s and a. The weighted sum of iterates is u + b·v + c·drift in the same way. Each group
//! of rows has its own step h, and so its own numbers.
//!
//! Under λ₁ the weights are soft(w, |a|·λ₁), which is dual averaging (Xiao, 2010): all the steps so
//! far are thresholded at once, when a row is read. The average is thresholded likewise.
//!
//! Clipping breaks that form. So rows with bounds are in groups of their own, which keep s = 1 and
//! a = b = c = 0, and are stepped in memory.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::convert::Infallible;

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use crate::file::fields::packed;
use crate::problem::{Bounds, ExampleLosses};
use crate::solver::control::row_steps::RowSteps;
use crate::weights::kernels::{Blend, RowScales};
use crate::weights::penalty::soft;
use crate::weights::storage::Storage;
use crate::weights::sweep;
use crate::{Design, scratch};

/// Below this, u and b·v cancel so much that the average would lose its digits.
const MIN_SCALE: f64 = 1e-4;

thread_local! {
    static BLENDS: Cell<Vec<[f64; 3]>> = const { Cell::new(Vec::new()) };
}

/// What a step needs of the problem, beside its gradients.
#[derive(Clone, Copy)]
pub(crate) struct Domain<'a> {
    pub storage: Storage<'a>,
    pub bounds: &'a Bounds,
    pub l1: f64,
}

impl<'a> Domain<'a> {
    pub fn of(losses: &ExampleLosses<'a>) -> Self {
        Self { storage: losses.storage(), bounds: losses.bounds, l1: losses.l1 }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LazyIterate {
    pub rows: RowSteps,
    pub width: usize,
    pub bounded_rows: Vec<usize>,
    /// v
    #[serde(with = "packed")]
    pub moving: Array1<f64>,
    /// u
    #[serde(with = "packed")]
    pub settled_sum: Array1<f64>,
    /// s, a, b and c, for each group.
    pub scale: Vec<f64>,
    pub drift_scale: Vec<f64>,
    pub scale_sum: Vec<f64>,
    pub drift_scale_sum: Vec<f64>,
    pub total_weight: f64,
    /// h, for each group.
    pub steps: Vec<f64>,
    pub factors: Vec<f64>,
}

impl LazyIterate {
    pub fn new(rows: RowSteps, width: usize) -> Self {
        let is_bounded = |&row: &usize| rows.is_bounded[usize::from(rows.group_of_row[row])];
        let bounded_rows = (0..rows.group_of_row.len()).filter(is_bounded).collect();
        Self { rows, width, bounded_rows, ..Self::default() }
    }

    /// Changes the rows' factors. The iterate and the average stay the same, unless there was a
    /// drift.
    pub fn regroup(&mut self, rows: RowSteps, domain: Domain) {
        if self.total_weight > 0.0 || self.scale.iter().any(|&scale| scale != 1.0) {
            self.fold(domain.storage);
        }
        let sums =
            [(&mut self.moving, &self.drift_scale), (&mut self.settled_sum, &self.drift_scale_sum)];
        for (vector, steps) in sums.into_iter().filter(|_| domain.l1 > 0.0) {
            threshold(&self.rows, domain, steps, 1.0, sweep::slice_mut(vector));
        }
        let Self { moving, settled_sum, total_weight, width, .. } = std::mem::take(self);
        *self = Self { moving, settled_sum, total_weight, ..Self::new(rows, width) };
        self.reset_scales();
    }

    /// Whether its own sizes agree, as those from a damaged file may not.
    pub fn is_consistent(&self) -> bool {
        let groups =
            if self.moving.is_empty() { self.scale.len() } else { self.rows.factors.len() };
        let numbers =
            [&self.scale, &self.drift_scale, &self.scale_sum, &self.drift_scale_sum, &self.factors];
        numbers.iter().all(|numbers| numbers.len() == groups)
            && self.settled_sum.len() == self.moving.len()
            && self.bounded_rows.iter().all(|&row| row < self.rows.group_of_row.len())
    }

    /// The length of the weights, or 0 before the first [`restart`](Self::restart).
    pub fn len(&self) -> usize {
        self.moving.len()
    }

    /// Moves to `start` and forgets the average.
    pub fn restart(&mut self, start: &[f64]) {
        sweep::copy(&mut self.moving, start);
        if self.total_weight > 0.0 {
            sweep::zero(sweep::slice_mut(&mut self.settled_sum));
        }
        sweep::sized(&mut self.settled_sum, start.len());
        self.total_weight = 0.0;
        self.reset_scales();
    }

    fn reset_scales(&mut self) {
        let groups = self.rows.factors.len();
        self.scale = vec![1.0; groups];
        let zeros = [(); 4].map(|()| vec![0.0; groups]);
        [self.drift_scale, self.scale_sum, self.drift_scale_sum, self.factors] = zeros;
    }

    /// Sets each group's step from its relative factor.
    pub fn set_steps(&mut self, step: impl Fn(f64) -> f64) {
        self.steps.clear();
        self.steps.extend(self.rows.factors.iter().map(|&factor| step(factor)));
    }

    /// Adds the example's scores at the current iterate to `scores`.
    pub fn add_scores(&self, design: &Design, drift: Option<&[f64]>, l1: f64, scores: &mut [f64]) {
        let moving = sweep::slice(&self.moving);
        if l1 == 0.0 && drift.is_none() {
            return design.add_scores(moving, self.rows.scales(&self.scale), scores);
        }
        scratch::with(&BLENDS, |of_group| {
            let numbers =
                |(&scale, &steps): (&f64, &f64)| [scale, drift.map_or(0.0, |_| steps), -steps * l1];
            of_group.clear();
            of_group.extend(self.scale.iter().zip(&self.drift_scale).map(numbers));
            let (second, group_of_row) = (drift.unwrap_or(moving), &self.rows.group_of_row[..]);
            let blend =
                Blend { first: moving, second, group_of_row, of_group, is_thresholded: l1 > 0.0 };
            design.add_blended_scores(blend, scores);
        });
    }

    /// The sparse half of a step, for δ = Xᵀ·`part_gradient`.
    pub fn descend(&mut self, design: &Design, part_gradient: &[f64]) {
        let Ok(()) = self.descend_by(1.0, |scales, target| {
            design.pull_back(part_gradient, scales, target);
            Ok::<_, Infallible>(())
        });
    }

    /// As [`descend`](Self::descend), for `share` times a δ. `pull_back` adds δ to a vector, each
    /// row times its scale.
    pub fn descend_by<E>(
        &mut self,
        share: f64,
        mut pull_back: impl FnMut(Option<RowScales>, &mut [f64]) -> Result<(), E>,
    ) -> Result<(), E> {
        for ((factor, step), scale) in self.factors.iter_mut().zip(&self.steps).zip(&self.scale) {
            *factor = -share * step / scale;
        }
        pull_back(self.rows.scales(&self.factors), sweep::slice_mut(&mut self.moving))?;
        if self.total_weight > 0.0 {
            // Earlier iterates must not change with v.
            self.factors.iter_mut().zip(&self.scale_sum).for_each(|(factor, sum)| *factor *= -sum);
            pull_back(self.rows.scales(&self.factors), sweep::slice_mut(&mut self.settled_sum))?;
        }
        Ok(())
    }

    /// Adds the change that [`descend`](Self::descend) would make to the example's scores, and
    /// leaves the iterate as it is. The average must still be empty, since its memory is used as a
    /// buffer.
    pub fn add_step_scores(
        &mut self,
        design: &Design,
        part_gradient: &[f64],
        bounds: &Bounds,
        scores: &mut [f64],
    ) {
        assert!(self.total_weight == 0.0);
        let change = sweep::slice_mut(&mut self.settled_sum);
        self.factors.iter_mut().zip(&self.steps).for_each(|(factor, step)| *factor = -step);
        design.pull_back(part_gradient, self.rows.scales(&self.factors), change);
        for limit in bounds.limits() {
            // Half of the way, so that rounding in the scores cannot cross a bound.
            let weight = self.moving[limit.index];
            change[limit.index] = (limit.clip(weight + 2.0 * change[limit.index]) - weight) / 2.0;
        }
        design.add_scores(change, None, scores);
        design.clear_used_rows(change);
    }

    /// The dense half of a step, with the ρ that `convexity` gives for a group's factor.
    pub fn shrink(
        &mut self,
        convexity: impl Fn(f64) -> f64,
        drift: Option<&[f64]>,
        domain: Domain,
    ) {
        for (group, step) in self.steps.iter().enumerate() {
            if !self.rows.is_bounded[group] {
                let shrink = (1.0 + step * convexity(self.rows.factors[group])).recip();
                self.scale[group] *= shrink;
                self.drift_scale[group] = (self.drift_scale[group] - step) * shrink;
            }
        }
        let moving = sweep::slice_mut(&mut self.moving);
        for &row in &self.bounded_rows {
            let step = self.steps[usize::from(self.rows.group_of_row[row])];
            let places = domain.storage.dense_row(row);
            for (index, weight) in places.clone().zip(&mut moving[places]) {
                let moved = *weight - step * drift.map_or(0.0, |drift| drift[index]);
                *weight =
                    soft(moved, step * domain.l1) / (1.0 + step * convexity(self.rows.factor(row)));
            }
        }
        domain.bounds.clip(moving);
        if self.scale.iter().any(|&scale| scale < MIN_SCALE) {
            self.fold(domain.storage);
        }
    }

    /// Adds the current iterate to the average, with a positive `weight`.
    pub fn include(&mut self, storage: Storage, weight: f64) {
        for group in (0..self.scale.len()).filter(|&group| !self.rows.is_bounded[group]) {
            self.scale_sum[group] += weight * self.scale[group];
            self.drift_scale_sum[group] += weight * self.drift_scale[group];
        }
        for &row in &self.bounded_rows {
            for index in storage.dense_row(row) {
                self.settled_sum[index] += weight * self.moving[index];
            }
        }
        self.total_weight += weight;
    }

    /// Writes the average of the included iterates, of which there is at least one.
    pub fn write_average(&self, drift: Option<&[f64]>, domain: Domain, average: &mut [f64]) {
        let (moving, settled) = (sweep::slice(&self.moving), sweep::slice(&self.settled_sum));
        let share = self.total_weight.recip();
        self.rows.sweep(
            domain.storage,
            average,
            [moving, settled],
            |out, [moving, settled], group| {
                *out = share * (settled + self.scale_sum[group] * moving);
                []
            },
        );
        if let Some(drift) = drift {
            self.rows.sweep(domain.storage, average, [drift], |out, [drift], group| {
                *out += share * self.drift_scale_sum[group] * drift;
                []
            });
        }
        if domain.l1 > 0.0 {
            threshold(&self.rows, domain, &self.drift_scale_sum, share, average);
        }
        // Rounding can take the average out of the bounds.
        domain.bounds.clip(average);
    }

    /// Moves s into v and b·v into u.
    fn fold(&mut self, storage: Storage) {
        let (moving, settled) =
            (sweep::slice(&self.moving), sweep::slice_mut(&mut self.settled_sum));
        self.rows.sweep(storage, settled, [moving], |settled, [moving], group| {
            *settled += self.scale_sum[group] * moving;
            []
        });
        self.rows
            .update(storage, sweep::slice_mut(&mut self.moving), |v, group| v * self.scale[group]);
        self.scale.fill(1.0);
        self.scale_sum.fill(0.0);
    }
}

/// Thresholds each group at λ₁ times `share` of its `steps`, which are negative.
fn threshold(rows: &RowSteps, domain: Domain, steps: &[f64], share: f64, weights: &mut [f64]) {
    rows.update(domain.storage, weights, |w, group| soft(w, -share * steps[group] * domain.l1));
}
