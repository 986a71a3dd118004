//! Measures how large the gradients are along each row of the weights.
//!
//! The feature's values alone do not show that. A bounding box sums hundreds of cells, so its
//! gradient is far larger than any one value, while a feature that all outputs share cancels. And a
//! user's finite sum has no features.

use crate::cluster::Communicator;
use crate::problem::SlopeEntry;
use crate::solver::settings::settings;
use crate::weights::kernels::add_scaled;
use crate::weights::shape::Shape;
use crate::{Design, Result};

/// A squared gradient below this share of its largest squared term is only rounding error.
const ROUNDING: f64 = 1e-20;

/// Whether to measure again after this many rounds. Gradients change ever more slowly.
pub(crate) fn is_due(rounds: u64) -> bool {
    rounds.is_power_of_two()
}

#[derive(Clone, Copy, Default)]
struct RowSums {
    gradients: f64,
    squares: f64,
    fourth_powers: f64,
    /// For a feature, the sum over the examples of the largest squared gradient among the items
    /// that have it.
    item_squares: f64,
}

impl RowSums {
    /// How much of a `change` in logarithm to apply. None is applied up to `tolerance`, and all
    /// from twice that. A decrease is also discounted if few gradients support it.
    fn trusted_change(&self, change: f64, tolerance: f64) -> f64 {
        if !change.is_normal() {
            return 0.0;
        }
        let trust =
            if change > 0.0 { 1.0 } else { self.gradients / (self.gradients + settings().doubt) };
        trust * change * (change.abs() / tolerance - 1.0).clamp(0.0, 1.0)
    }
}

pub(crate) struct RowSizes {
    shape: Shape,
    examples: f64,
    /// Only for the rows that have had a gradient.
    sums: foldhash::HashMap<usize, RowSums>,
    /// The sums of the squares and fourth powers of the items' gradients.
    item_powers: [f64; 2],
    /// A buffer for one example: the position of each row in `touched`, or `u32::MAX`.
    places: Vec<u32>,
    /// Each row that the example uses, with the largest squared gradient of an item, and the
    /// largest squared term.
    touched: Vec<(usize, f64, f64)>,
    /// The example's gradient along those rows.
    gradient: Vec<f64>,
    /// All zero between calls.
    slope: Vec<f64>,
}

fn square(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

impl RowSizes {
    pub fn new(shape: Shape) -> Self {
        Self {
            shape,
            examples: 0.0,
            sums: Default::default(),
            item_powers: [0.0; 2],
            places: vec![u32::MAX; shape.features],
            touched: Vec::new(),
            gradient: Vec::new(),
            slope: Vec::new(),
        }
    }

    /// As [`observe`](Self::observe), for the slope of a plane.
    pub fn observe_slope(&mut self, design: &Design, slope: &[SlopeEntry]) {
        let mut gradient = std::mem::take(&mut self.slope);
        gradient.resize(design.num_parts(), 0.0);
        slope.iter().for_each(|entry| gradient[entry.part(self.shape.width)] = entry.value);
        self.observe(design, &gradient);
        slope.iter().for_each(|entry| gradient[entry.part(self.shape.width)] = 0.0);
        self.slope = gradient;
    }

    /// Adds one example's gradient, which is given in its part scores.
    pub fn observe(&mut self, design: &Design, part_gradient: &[f64]) {
        let width = self.shape.width;
        self.examples += 1.0;
        for (block, values) in design.nonzero_blocks(part_gradient) {
            let size = square(values);
            if let Some(row) = design.shared_row(block as u32) {
                self.add(row, size, 0.0);
                continue;
            }
            self.item_powers = [self.item_powers[0] + size, self.item_powers[1] + size * size];
            design.item(block).for_each(|row, value| {
                if self.places[row] == u32::MAX {
                    self.places[row] = self.touched.len() as u32;
                    self.touched.push((row, 0.0, 0.0));
                    self.gradient.resize(self.touched.len() * width, 0.0);
                }
                let place = self.places[row] as usize;
                let (_, item, term) = &mut self.touched[place];
                (*item, *term) = (item.max(size), term.max(value * value * size));
                add_scaled(&mut self.gradient[place * width..], value, values);
            });
        }
        while let Some((row, item, term)) = self.touched.pop() {
            let size = square(&self.gradient[self.touched.len() * width..][..width]);
            if size > ROUNDING * term {
                self.add(row, size, item);
            }
            self.places[row] = u32::MAX;
        }
        self.gradient.clear();
    }

    fn add(&mut self, row: usize, square: f64, item_square: f64) {
        if square > 0.0 {
            let sums = self.sums.entry(row).or_default();
            sums.gradients += 1.0;
            sums.squares += square;
            sums.fourth_powers += square * square;
            sums.item_squares += item_square;
        }
    }

    /// Adds the sums of the other ranks.
    pub fn pool(&mut self, communicator: Communicator) -> Result<()> {
        if communicator.ranks() == 1 {
            return Ok(());
        }
        [self.examples] = communicator.sums([self.examples])?;
        communicator.sum(&mut self.item_powers)?;
        let mut all = vec![[0.0; 4]; self.shape.num_rows()];
        for (row, sums) in self.sums.drain() {
            all[row] = [sums.gradients, sums.squares, sums.fourth_powers, sums.item_squares];
        }
        communicator.sum(all.as_flattened_mut())?;
        for (row, [gradients, squares, fourth_powers, item_squares]) in all.into_iter().enumerate()
        {
            self.sums.extend(
                (gradients > 0.0)
                    .then_some((row, RowSums { gradients, squares, fourth_powers, item_squares })),
            );
        }
        Ok(())
    }

    /// Each row that has had a gradient, in order.
    fn rows(&self) -> Vec<(usize, RowSums)> {
        let mut rows = Vec::from_iter(self.sums.iter().map(|(&row, &sums)| (row, sums)));
        rows.sort_unstable_by_key(|entry| entry.0);
        rows
    }

    /// The mean of Σ factor·‖row's gradient‖².
    pub fn mean_square(&self, factor: impl Fn(usize) -> f64) -> f64 {
        self.rows().iter().map(|(row, sums)| factor(*row) * sums.squares).sum::<f64>()
            / self.examples
    }

    /// The share of the gradients that were not zero along `row`.
    pub fn share(&self, row: usize) -> f64 {
        self.sums.get(&row).map_or(0.0, |sums| sums.gradients / self.examples)
    }

    /// Corrects the binary logarithms of the rows' mean squares, which were estimated from the
    /// features, by the measured gradients. A feature that only one item of an example has keeps
    /// its estimate. Gradients are weighted by their size, since a smooth loss gives tiny ones to
    /// most rows.
    pub fn correct(&self, log_squares: &mut [f64], sparsity: f64) {
        let (rows, [squares, fourth_powers]) = (self.rows(), self.item_powers);
        let typical = |sums: &RowSums| (sums.fourth_powers / sums.squares).log2();
        let unit = if self.shape.features > 0 {
            (fourth_powers / squares).log2()
        } else {
            let mut all = Vec::from_iter(rows.iter().map(|(_, sums)| typical(sums)));
            all.sort_unstable_by(f64::total_cmp);
            all.get(all.len() / 2).copied().unwrap_or(0.0)
        };
        let (features, mut most_of_a_feature) = (self.shape.features, 0.0);
        for (row, sums) in rows {
            let found = match features {
                0 => typical(&sums) - unit,
                _ if row < features => (sums.squares / sums.item_squares).log2(),
                // An unlikely transition has a small gradient, but only until it gets a long step.
                _ => (typical(&sums) - unit).max(0.0),
            };
            let change = sums
                .trusted_change(found - log_squares[row], settings().sparse_tolerance * sparsity);
            if row < features {
                most_of_a_feature = change.max(most_of_a_feature);
            }
            let is_count = features > 0 && row >= features;
            log_squares[row] += match is_count {
                true => change.min(most_of_a_feature).max(settings().shared_exponent * change),
                false => change,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::model::{DenseLinear, ScoreModel};

    #[test]
    fn a_feature_that_cancels_keeps_its_size() {
        // Along the first feature the gradient is 0.1 + 0.2 − 0.3, which rounds to 5.6e-17.
        let (model, items) =
            (DenseLinear::new(2, 1).unwrap(), array![[0.1, 1.0], [0.2, 0.0], [0.3, 0.0]]);
        let mut sizes = RowSizes::new(Shape { features: 2, width: 1, shared: 0 });
        sizes.observe(&model.design(&items).unwrap(), &[1.0, 1.0, -1.0]);
        let mut log_squares = [-5.0, 0.0];
        sizes.correct(&mut log_squares, 0.0);
        assert_eq!((log_squares, sizes.share(0), sizes.share(1)), ([-5.0, 0.0], 0.0, 1.0));
    }
}
