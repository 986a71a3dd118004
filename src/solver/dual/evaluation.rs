//! Evaluates the dual solver's result in double precision, and converts it to the problem's layout
//! of weights.

use std::sync::Arc;

use super::ascent::{Ascent, DualProblem};
use super::iterate::Iterate;
use super::ray::Ray;
use super::search::{PlaneSearch, Visit, WORKSPACE};
use crate::problem::ExampleLosses;
use crate::solver::Evaluation;
use crate::weights::bounds::Limit;
use crate::weights::kernels::NARROW;
use crate::weights::pattern::{self, Pattern};
use crate::weights::penalty::{self, Penalty, soft};
use crate::weights::storage::Storage;
use crate::weights::{kernels, sweep};
use crate::{Result, scratch};

impl Ascent {
    /// Evaluates `self.result`, or `weights` if there is none yet. The planes that the oracle finds
    /// join the mixtures.
    pub(super) fn evaluate(&mut self, dual: DualProblem, weights: &[f64]) -> Result<Evaluation> {
        let (losses, lambda) = (&self.losses(dual, weights)?, dual.problem.lambda());
        let Some(geometry) = &mut self.geometry else {
            return Evaluation::of(dual.problem, weights);
        };
        if !geometry.is_set_for(lambda) {
            geometry.set_regularization(losses, lambda, (geometry.kappa, true));
            self.mixtures.iter_mut().for_each(|mixture| mixture.forget_products());
        }
        // Rebuilding drops the rounding errors of all steps so far.
        self.slope = Iterate::rebuild(&mut self.iterate, losses, (geometry, &self.mixtures))?;
        let (geometry, result) = (&*geometry, &self.result);
        let Some(iterate) = &mut self.iterate else {
            return Evaluation::of(dual.problem, weights);
        };
        let (threshold, mut coordinates) = (losses.l1 / lambda, Vec::with_capacity(weights.len()));
        let rest = iterate.unload(geometry, threshold);
        iterate.load(losses, geometry, |start, group, free| {
            match result.get(start..start + free.len()) {
                Some(averaged) => free.copy_from_slice(averaged),
                None => free
                    .iter_mut()
                    .zip(&weights[start..])
                    .for_each(|(free, &weight)| *free = geometry.free_weight(weight, group)),
            }
        });
        iterate.for_coordinates(losses.shape, geometry, |_, group, free| {
            coordinates
                .extend(free.iter().map(|&free| soft(free, geometry.threshold_of_group(group))));
        });
        let bounds = geometry.bounds(losses.storage(), losses.bounds);
        bounds.clip(&mut coordinates);
        self.offset = Some(self.plane_offset(losses)?);
        let norms = penalty::norms(&coordinates);
        let terms = Penalty::of(dual.problem).terms([norms[0] + rest[0], norms[1] + rest[1]]);
        let scale = self.best_scale(losses, terms)?;
        let is_within = |limit: &Limit| {
            limit.clip(scale * coordinates[limit.index]) == scale * coordinates[limit.index]
        };
        let scale = if bounds.limits().iter().all(is_within) { scale } else { 1.0 };

        let [loss, gap, lead] = self.search_all(dual, losses, scale)?;
        let objective = loss + scale * (scale * terms[0] + terms[1]);
        self.refill_cache_budget(dual, losses, [gap, lead])?;
        self.plan_calls(dual, lead / objective);
        coordinates.iter_mut().for_each(|weight| *weight *= scale);
        let rotation = self.parts().0.rotation(losses.shape);
        rotation
            .iter()
            .for_each(|rotation| rotation.rotate_back(&mut coordinates, losses.shape.width));
        let (weights, pattern) = self.lay_out(losses, coordinates, scale);
        losses.communicator.check_same(&weights)?;
        Ok(Evaluation { weights: Some((weights.into(), pattern)), ..Evaluation::new(objective) })
    }

    /// The factor on the weights that is best for the cached planes.
    fn best_scale(&mut self, losses: &ExampleLosses, penalty: [f64; 2]) -> Result<f64> {
        let is_smooth =
            losses.communicator.any(self.mixtures.iter().any(|mixture| mixture.curvature > 0.0))?;
        let (Some(geometry), Some(iterate), false) =
            (&self.geometry, &self.iterate, self.is_frank_wolfe || is_smooth)
        else {
            return Ok(1.0);
        };
        let mut ray = Ray::default();
        for (index, mixture) in self.mixtures.iter().enumerate() {
            self.buffers.measure((&losses.design(index)?, mixture), iterate, geometry);
            let lines = mixture
                .members
                .iter()
                .map(|member| member.offset)
                .zip(self.buffers.heights.iter().copied());
            match mixture.is_additive {
                true => lines.for_each(|line| ray.push([line].into_iter())),
                false => ray.push(lines),
            }
        }
        ray.lowest(penalty, losses)
    }

    /// Calls every oracle at the weights times `scale`, on all threads. Returns the mean loss, gap
    /// and lead.
    fn search_all(
        &mut self,
        dual: DualProblem,
        losses: &ExampleLosses,
        scale: f64,
    ) -> Result<[f64; 3]> {
        let search =
            PlaneSearch { fills_products: dual.policy.calls == 0, ..self.search(dual, losses, 1) };
        let (Some(geometry), Some(iterate)) = (&self.geometry, &self.iterate) else {
            return Ok([0.0; 3]);
        };
        let (shared, is_frank_wolfe) =
            (iterate.shared(losses.shape, geometry, scale), self.is_frank_wolfe);
        let mut jobs =
            Vec::from_iter(self.mixtures.iter_mut().map(|mixture| (mixture, Ok(Visit::default()))));
        self.buffers.searches.run(&mut jobs, &|first, jobs| {
            scratch::with(&WORKSPACE, |workspace| {
                let workspace = workspace.get_or_insert_default();
                for (index, (mixture, visit)) in (first..).zip(jobs) {
                    *visit = losses.design(index).and_then(|design| {
                        let scores = workspace.items(&design, &shared);
                        iterate.gather(&design, geometry, scores);
                        scores.iter_mut().for_each(|score| *score *= scale);
                        let visit = workspace.search(
                            search,
                            (geometry.step_scales(), &shared),
                            (index, &design, mixture),
                        );
                        if is_frank_wolfe {
                            mixture.drop_idle(0);
                            mixture.find_support();
                        }
                        visit
                    });
                }
            })
        });
        let mut sums = [0.0; 3];
        for (_, visit) in jobs {
            // The truth's plane may have been dropped, and one that ties with it rounded below
            // zero.
            sums = visit.map(|visit| {
                sweep::add(sums, [(visit.loss + visit.slack).max(0.0), visit.gap, visit.lead])
            })?;
        }
        losses.communicator.means(sums.map(|sum| sum / losses.len as f64))
    }

    /// The full weight vector. It has the problem's layout, or, if `self.pattern` is set, a new
    /// pattern that leaves out zeros.
    fn lay_out(
        &self,
        losses: &ExampleLosses,
        coordinates: Vec<f64>,
        scale: f64,
    ) -> (Vec<f64>, Option<Arc<Pattern>>) {
        let ((geometry, iterate), shape, storage) = (self.parts(), losses.shape, losses.storage());
        let (width, threshold) = (shape.width, losses.l1 / geometry.lambda);
        if self.pattern.is_none()
            && storage.pattern.is_none()
            && geometry.centred.len() == shape.features
        {
            return (coordinates, None);
        }
        let len = |row| {
            let mut len = 0;
            iterate.for_rest(row, threshold, |_, _| len += 1);
            len
        };
        // Narrow rows stay sparse, which takes far less memory.
        let rows = if width > NARROW { shape.features } else { 0 };
        let dense_rows =
            pattern::dense_rows(width, (0..rows).map(len)).max(geometry.leading_rows());
        let mut pattern = self.pattern.as_ref().map(|_| Pattern::new(shape, dense_rows));
        let len = pattern.as_ref().map_or(storage.num_weights(), Pattern::num_weights);
        let (mut weights, mut centred) = (
            kernels::zeros(len),
            geometry.centred.iter().zip(coordinates.chunks(width)).peekable(),
        );
        for row in 0..shape.features {
            let mut set = |column: u32, weight: f64| match (&mut pattern, storage.pattern) {
                (Some(pattern), _) if row >= dense_rows => {
                    pattern.push(row, column as usize);
                    weights.push(weight);
                }
                (None, Some(given)) if given.is_sparse(row) => {
                    let place = given.sparse_row(row).find(|entry| entry.0 == column as usize);
                    place.into_iter().for_each(|(_, index)| weights[index] = weight);
                }
                _ => weights[row * width + column as usize] = weight,
            };
            match centred.next_if(|next| *next.0 == row) {
                Some((_, values)) => (0..)
                    .zip(values)
                    .filter(|entry| *entry.1 != 0.0)
                    .for_each(|(column, &weight)| set(column, weight)),
                None => {
                    iterate.for_rest(row, threshold, |column, weight| set(column, scale * weight))
                }
            }
        }
        let shared = Storage { pattern: pattern.as_ref().or(storage.pattern), ..storage }.shared();
        weights[shared].copy_from_slice(&coordinates[geometry.centred.len() * width..]);
        (weights, pattern.map(Arc::new))
    }
}
