//! Which examples an epoch visits.
//!
//! The step size must suit the steepest example. Near an optimum most examples are flat, but a few
//! may be very steep. So examples with large steps are visited more often, and each step is divided
//! by its example's rate of visits, which keeps the mean unbiased.

use ndarray::aview1;
use rand::Rng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::problem::ExampleLosses;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::run::order::Order;
use crate::solver::settings::settings;
use crate::{Design, Result, check};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sampling {
    /// A running mean of each example's squared steps, relative to the others'.
    pub squares: Vec<f64>,
    /// Each example's sum of squared steps in this epoch, and its visits.
    #[serde(skip)]
    pub recent: Vec<(f64, f64)>,
    /// Σ factor·x² over each example's features. It is empty after the factors have changed.
    #[serde(skip)]
    pub sizes: Vec<f64>,
}

/// Scales `values` to a mean of 1.
fn relative(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let values = Vec::from_iter(values);
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.into_iter().map(|value| if mean.is_normal() { value / mean } else { 1.0 }).collect()
}

impl Sampling {
    pub fn is_sound(&self) -> bool {
        self.squares.iter().all(|square| (0.0..f64::INFINITY).contains(square))
    }

    /// About this many `steps` in random order, each an example and the factor on its gradient.
    /// An example's visits differ from their expectation by less than one.
    pub fn draw(
        &mut self,
        losses: &ExampleLosses,
        rows: &RowSteps,
        steps: usize,
        order: &mut Order,
    ) -> Result<Vec<(usize, f64)>> {
        for index in self.sizes.len()..losses.len {
            let (design, mut size) = (losses.design(index)?, 0.0);
            for item in 0..design.num_items() {
                design.item(item).for_each(|row, value| size += rows.factor(row) * value * value);
            }
            self.sizes.push(size);
        }
        if self.squares.is_empty() {
            self.squares = relative(self.sizes.iter().copied());
        }
        check::length("examples in the run", losses.len, self.squares.len())?;
        self.recent = vec![(0.0, 0.0); losses.len];
        let by_steps = relative(self.squares.iter().map(|square| square.sqrt()));
        let (mut visits, mut expected) =
            (Vec::with_capacity(steps), order.generator.random::<f64>());
        for index in order.shuffled() {
            let rate = 1.0 + settings().by_steps * (by_steps[index] - 1.0);
            expected += rate * steps as f64 / losses.len as f64;
            visits.resize((expected as usize).clamp(visits.len(), steps), (index, rate.recip()));
        }
        visits.shuffle(&mut order.generator);
        Ok(visits)
    }

    /// Estimates the squared length of a step. It treats the items' features as orthogonal and of
    /// equal norm, which saves a product with the design.
    pub fn square(&self, index: usize, design: &Design, rows: &RowSteps, gradient: &[f64]) -> f64 {
        let (shape, items) = (design.shape(), design.num_items());
        let (of_items, shared) = gradient.split_at(items * shape.width);
        let square = |values: &[f64]| aview1(values).dot(&aview1(values));
        let shared = (shape.features..).zip(shared.chunks(shape.width));
        self.sizes[index] / items.max(1) as f64 * square(of_items)
            + shared.map(|(row, values)| rows.factor(row) * square(values)).sum::<f64>()
    }

    /// Takes in the [square](Self::square) of a step.
    pub fn observe(&mut self, index: usize, square: f64) {
        let (sum, visits) = &mut self.recent[index];
        (*sum, *visits) = (*sum + square, *visits + 1.0);
    }

    pub fn end_epoch(&mut self) {
        let recent = relative(self.recent.iter().map(|(sum, visits)| sum / visits.max(1.0)));
        for ((square, recent), (_, visits)) in self.squares.iter_mut().zip(recent).zip(&self.recent)
        {
            if *visits > 0.0 {
                *square = settings().sampling_memory * *square
                    + (1.0 - settings().sampling_memory) * recent;
            }
        }
    }
}
