//! How a run on the dual begins: afresh, or from the dual variables of another.

use super::ascent::{Ascent, DualProblem};
use super::geometry::Geometry;
use super::mixture::Mixture;
use crate::problem::{ExampleLosses, Planes};
use crate::solver::Budget;
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::preconditioner::Preconditioner;
use crate::solver::control::row_sizes::RowSizes;
use crate::solver::outer::subsolver::NextTruths;
use crate::solver::run::order::Order;
use crate::weights::penalty::soft;
use crate::{Error, Result, check, scratch};

/// The solver and the driver hold about this many vectors of coordinates.
const COORDINATE_VECTORS: usize = 8;

impl Ascent {
    /// Lets the next run go on from the mixtures.
    pub fn warm(&mut self) {
        (self.is_warm, self.guess) = (true, None);
    }

    /// Moves to a larger problem of `len` examples, in which the present ones have these `places`.
    /// Counted over all ranks, the examples grow by `factor`.
    pub fn grow(&mut self, places: &[usize], len: usize, factor: f64) {
        let old = std::mem::replace(&mut self.mixtures, vec![Mixture::new(); len]);
        places.iter().zip(old).for_each(|(&place, mixture)| self.mixtures[place] = mixture);
        self.geometry.iter_mut().for_each(|geometry| geometry.grow(factor));
        self.slope.coordinates.iter_mut().for_each(|entry| *entry /= factor);
        (self.order.len, self.calls, self.cache_budget) = (len, self.calls.max(1), 0.0);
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
        (self.iterate, self.cache_budget, self.is_warm) = (None, 0.0, true);
        Ok(())
    }

    /// Starts or continues a run, and replaces `weights` by coordinates.
    pub(super) fn start(
        &mut self,
        dual: DualProblem,
        weights: &mut Vec<f64>,
        budget: &mut Budget,
    ) -> Result<()> {
        let DualProblem { problem, .. } = dual;
        if !problem.is_convex() {
            return Err(Error::Unsupported(
                "a dual solver needs a convex problem, and so an affine model".into(),
            ));
        }
        if self.is_frank_wolfe {
            check::positive("lambda, for BCFW,", problem.lambda())?;
        }
        if !self.is_warm {
            *self = self.fresh();
            self.mixtures = vec![Mixture::new(); problem.num_examples()];
        }
        let Some(geometry) = &self.geometry else { return self.set_up(dual, weights, budget) };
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
        dual: DualProblem,
        weights: &mut Vec<f64>,
        budget: &mut Budget,
    ) -> Result<()> {
        let (problem, unrotated) = (dual.problem, ExampleLosses::of(dual.problem)?);
        let mut storage = unrotated.storage();
        if let Some(pattern) = self.pattern.as_deref() {
            check::saved("the pattern of weights", pattern.shape() == unrotated.shape)?;
            storage.pattern = Some(pattern);
        }
        self.order = Order::new(unrotated.len, self.seed);
        let geometry = if self.is_frank_wolfe {
            Geometry::uniform(&unrotated)
        } else {
            let mut preconditioner = if self.keeps_coordinates {
                Preconditioner::aligned(&unrotated)
            } else {
                Preconditioner::rotating(&unrotated)?
            };
            let losses = preconditioner.basis.losses(problem)?;
            let (mut sizes, mut loss, mut calls) = (RowSizes::new(losses.shape), 0.0, 0.0);
            let (mut planes, mut scores, share) =
                (Planes::default(), Vec::new(), (unrotated.len as f64).recip());
            let sample = self.order.shuffled().into_iter().take(TRIAL_EXAMPLES);
            budget.before_a_pass(|budget| {
                for index in sample.take_while(|_| budget.try_spend(share)) {
                    let design = losses.design(index)?;
                    let zeros = scratch::zeroed(&mut scores, design.num_parts());
                    unrotated
                        .design(index)?
                        .with_pattern(storage.pattern)
                        .add_scores(weights, None, zeros);
                    planes.ask(&design, 1, 0.0, false);
                    (dual.oracle)(index, &scores, &mut planes)
                        .map_err(|error| error.in_example(index))?;
                    let (offset, slope) = planes.iter().next().unwrap_or_default();
                    let rise: f64 = slope
                        .iter()
                        .map(|entry| entry.value * scores[entry.part(design.shape().width)])
                        .sum();
                    (loss, calls) = (loss + offset + rise.max(0.0), calls + 1.0);
                    sizes.observe_slope(&design, slope);
                }
                Result::<()>::Ok(())
            })?;
            budget.pool(unrotated.communicator)?;
            let [loss, calls] = unrotated.communicator.sums([loss, calls])?;
            let has_start =
                !self.is_warm && self.pattern.is_none() && !unrotated.bounds.is_origin(weights);
            let mut geometry = Geometry::measured(
                &losses,
                (preconditioner, problem.lambda()),
                (&mut sizes, loss / calls),
                has_start || self.keeps_coordinates,
            )?;
            // Steps in single precision give no plane, and the caller needs one.
            geometry.is_single &= !self.keeps_coordinates;
            geometry
        };
        let width = unrotated.shape.width;
        check::memory(geometry.num_coordinates(&unrotated), COORDINATE_VECTORS)?;
        let mut coordinates = vec![0.0; geometry.centred.len() * width];
        for (&row, out) in geometry.centred.iter().zip(coordinates.chunks_mut(width)) {
            storage.for_row(row, |column, index| out[column] = weights[index]);
        }
        coordinates.extend_from_slice(&weights[storage.shared()]);
        geometry
            .rotation(unrotated.shape)
            .iter()
            .for_each(|rotation| rotation.rotate(&mut coordinates, width));
        geometry.bounds(unrotated.storage(), unrotated.bounds).clip(&mut coordinates);
        (*weights, self.geometry, self.calls) = (coordinates, Some(geometry), 1);
        self.plan_calls(dual, 1.0);
        Ok(())
    }
}
