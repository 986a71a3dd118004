//! How large the gradients are along each row of the weights, from those that a solver has met.
//!
//! A feature's values do not tell. A box sums hundreds of cells, so its gradient is far larger than
//! any one of them, while what all outputs share cancels. And a user's finite sum has no features.

use crate::Design;
use crate::weights::kernels::add_scaled;
use crate::weights::shape::Shape;

/// The most gradients of one measurement. Rows that they miss are rare, and go by their features.
pub(crate) const MEASURED_EXAMPLES: usize = 256;

/// A row that looks smaller than expected is half believed, in logarithm, after this many gradients.
/// One that looks larger is believed at once, since too long a step costs more than too short a one.
const DOUBT: f64 = 2.0;

/// Where most features are rare, slowing the frequent ones pushes the weights into directions that
/// no example constrains. There a correction sets in only at this many powers of two, and is whole at twice as many.
const SPARSE_TOLERANCE: f64 = 7.0;

/// Whether to measure again after this many rounds. Gradients change ever more slowly.
pub(crate) fn is_due(rounds: u64) -> bool {
    rounds.is_power_of_two()
}

#[derive(Clone, Copy, Default)]
struct Sums {
    gradients: f64,
    squares: f64,
    /// For a feature, the squares of the largest gradient of an item that has it. For a shared row,
    /// the fourth powers.
    reference: f64,
}

pub(crate) struct RowSizes {
    shape: Shape,
    examples: f64,
    /// Of the rows that were met.
    sums: foldhash::HashMap<usize, Sums>,
    /// The sums of the squares and fourth powers of the items' gradients.
    item_powers: [f64; 2],
    /// One example's rows: their places, and at each the row, its largest item and its gradient.
    places: Vec<u32>,
    touched: Vec<(usize, f64)>,
    gradient: Vec<f64>,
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
        }
    }

    pub fn observe(&mut self, design: &Design, part_gradient: &[f64]) {
        let width = self.shape.width;
        self.examples += 1.0;
        for (block, values) in design.nonzero_blocks(part_gradient) {
            let size = square(values);
            if let Some(row) = design.shared_row(block as u32) {
                self.add(row, size, size * size);
                continue;
            }
            self.item_powers = [self.item_powers[0] + size, self.item_powers[1] + size * size];
            design.item(block).for_each(|row, value| {
                if self.places[row] == u32::MAX {
                    self.places[row] = self.touched.len() as u32;
                    self.touched.push((row, 0.0));
                    self.gradient.resize(self.touched.len() * width, 0.0);
                }
                let place = self.places[row] as usize;
                self.touched[place].1 = self.touched[place].1.max(size);
                add_scaled(&mut self.gradient[place * width..], value, values);
            });
        }
        while let Some((row, largest)) = self.touched.pop() {
            self.add(row, square(&self.gradient[self.touched.len() * width..][..width]), largest);
            self.places[row] = u32::MAX;
        }
        self.gradient.clear();
    }

    fn add(&mut self, row: usize, square: f64, reference: f64) {
        if square > 0.0 {
            let sums = self.sums.entry(row).or_default();
            sums.gradients += 1.0;
            sums.squares += square;
            sums.reference += reference;
        }
    }

    /// Each row that was met, in order.
    fn rows(&self) -> Vec<(usize, Sums)> {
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

    /// Corrects the binary logarithms of the rows' mean squares. A feature that one item has at a
    /// time keeps its own. Gradients count by their size, since a smooth loss gives tiny ones to most rows.
    pub fn correct(&self, log_squares: &mut [f64], sparsity: f64) {
        let (rows, [squares, fourth_powers]) = (self.rows(), self.item_powers);
        let typical = |sums: &Sums| (sums.reference / sums.squares).log2();
        let unit = if self.shape.features > 0 {
            (fourth_powers / squares).log2()
        } else {
            let mut all = Vec::from_iter(rows.iter().map(|(_, sums)| typical(sums)));
            all.sort_unstable_by(f64::total_cmp);
            all.get(all.len() / 2).copied().unwrap_or(0.0)
        };
        let tolerance = SPARSE_TOLERANCE * sparsity;
        for (row, sums) in rows {
            let found = match self.shape.features {
                0 => typical(&sums) - unit,
                features if row < features => -typical(&sums),
                // An unlikely transition has a small gradient, but only until it gets a long step.
                _ => (typical(&sums) - unit).max(0.0),
            };
            let change = found - log_squares[row];
            if change.is_normal() {
                let trust =
                    if change > 0.0 { 1.0 } else { sums.gradients / (sums.gradients + DOUBT) };
                let excess = (change.abs() - tolerance).max(0.0);
                log_squares[row] +=
                    trust * change * if excess < tolerance { excess / tolerance } else { 1.0 };
            }
        }
    }
}
