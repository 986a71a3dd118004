//! How large the gradients are along each row of the weights, from those that a solver has met.
//!
//! A feature's values do not tell. A box sums hundreds of cells, so its gradient is far larger than
//! any one of them, while what all outputs share cancels. And a user's finite sum has no features.

use crate::cluster::Team;
use crate::weights::kernels::add_scaled;
use crate::weights::shape::Shape;
use crate::{Design, Result};

/// The most gradients of one measurement. Rows that they miss are rare, and go by their features.
pub(crate) const MEASURED_EXAMPLES: usize = 256;

/// A row that looks smaller than expected is half believed, in logarithm, after this many gradients.
/// One that looks larger is believed at once, since too long a step costs more than too short a one.
const DOUBT: f64 = 2.0;

/// A difference below this many powers of two, over the root of the gradients that count, is taken
/// for chance. Otherwise one huge example would give each row a factor at random.
const CHANCE: f64 = 3.0;

/// A shared part's gradient is a count, and errs the same way all along a sequence. So its square
/// grows as the length squared, but the curvature only as the length. This applies to what it has
/// beyond the features' own growth, since only the rows' ratios matter.
const SHARED_EXPONENT: f64 = 0.5;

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
    fourth_powers: f64,
    /// For a feature, the squares of the largest gradient of an item that has it.
    item_squares: f64,
}

impl Sums {
    /// The part of a `change` in logarithm that these gradients bear out. It sets in at `tolerance`.
    fn believed(&self, change: f64, tolerance: f64) -> f64 {
        if !change.is_normal() {
            return 0.0;
        }
        let tolerance = tolerance.max(CHANCE * self.fourth_powers.sqrt() / self.squares);
        let trust = if change > 0.0 { 1.0 } else { self.gradients / (self.gradients + DOUBT) };
        trust * change * (change.abs() / tolerance - 1.0).clamp(0.0, 1.0)
    }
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
                self.add(row, size, 0.0);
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

    fn add(&mut self, row: usize, square: f64, item_square: f64) {
        if square > 0.0 {
            let sums = self.sums.entry(row).or_default();
            sums.gradients += 1.0;
            sums.squares += square;
            sums.fourth_powers += square * square;
            sums.item_squares += item_square;
        }
    }

    /// Takes in the gradients of the other ranks.
    pub fn pool(&mut self, team: Team) -> Result<()> {
        if team.ranks() == 1 {
            return Ok(());
        }
        [self.examples] = team.sums([self.examples])?;
        team.sum(&mut self.item_powers)?;
        let mut all = vec![[0.0; 4]; self.shape.num_rows()];
        for (row, own) in self.sums.drain() {
            all[row] = [own.gradients, own.squares, own.fourth_powers, own.item_squares];
        }
        team.sum(all.as_flattened_mut())?;
        for (row, [gradients, squares, fourth_powers, item_squares]) in all.into_iter().enumerate()
        {
            self.sums.extend(
                (gradients > 0.0)
                    .then_some((row, Sums { gradients, squares, fourth_powers, item_squares })),
            );
        }
        Ok(())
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
        let typical = |sums: &Sums| (sums.fourth_powers / sums.squares).log2();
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
            let change = sums.believed(found - log_squares[row], SPARSE_TOLERANCE * sparsity);
            if row < features {
                most_of_a_feature = change.max(most_of_a_feature);
            }
            let is_count = features > 0 && row >= features;
            log_squares[row] += match is_count {
                true => change.min(most_of_a_feature).max(SHARED_EXPONENT * change),
                false => change,
            };
        }
    }
}
