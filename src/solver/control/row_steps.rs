//! Relative step sizes for the rows of the weights.
//!
//! Frequent or large gradients make the objective steep along a row, and one step size for all
//! would have to suit the steepest. Rows are grouped by their factor, so that the lazy form of a
//! step needs only a few numbers for each group.

use serde::{Deserialize, Serialize};

use super::row_sizes::RowSizes;
use crate::problem::{ExampleLosses, Usage};
use crate::solver::settings::settings;
use crate::weights::kernels::RowScales;
use crate::weights::shape::Shape;
use crate::weights::storage::Storage;
use crate::weights::sweep;
use crate::{Result, check};

/// The most distinct factors. Each has two groups, one of them for rows with bounds, and a group's
/// number must fit in a byte.
const LEVELS: usize = 128;

/// Factors are powers of √2, or coarser where that would take too many levels.
const FINEST_SPACING: f64 = 0.5;

/// Keeps products of a few factors finite.
const MAX_LOG_FACTOR: f64 = 200.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RowSteps {
    #[serde(with = "serde_bytes")]
    pub group_of_row: Vec<u8>,
    pub factors: Vec<f64>,
    /// Whether each group's rows hold weights with bounds.
    pub is_bounded: Vec<bool>,
    /// The geometric mean of the factors, over all uses of a row.
    pub typical_factor: f64,
    /// The mean number of rows that an item reads.
    pub rows_per_item: f64,
}

impl RowSteps {
    pub fn uniform(losses: &ExampleLosses) -> Self {
        Self::grouped(losses, &vec![(1.0, 0.0); losses.shape.num_rows()])
    }

    /// A row's factor falls with the mean square of its gradients, and weakly with its frequency.
    /// For a row without gradients in `sizes`, the mean square of its feature is used instead.
    pub fn measured(losses: &ExampleLosses, usage: &Usage, sizes: &RowSizes) -> Result<Self> {
        let (first, Shape { features, .. }) = (losses.design(0)?, losses.shape);
        let mut log_squares = vec![0.0; losses.shape.num_rows()];
        for (row, (&count, &squares)) in usage.counts.iter().zip(&usage.squares).enumerate() {
            log_squares[row] = if squares > 0.0 {
                (squares / count).log2()
            } else {
                first.multiplicity(row).log2()
            };
        }
        let uses: f64 = usage.counts.iter().sum();
        sizes.correct(&mut log_squares, usage.sparsity(losses.total_len()));
        let describe = |(row, log_square): (usize, f64)| {
            // A shared weight acts like a feature that every item has.
            let (count, uses) = match usage.counts.get(row) {
                Some(&count) => (count, count * first.multiplicity(row)),
                None if features > 0 => (usage.items, 0.0),
                None => (
                    sizes.share(row) * losses.total_len() as f64,
                    sizes.share(row) * losses.total_len() as f64,
                ),
            };
            let log_factor = first.multiplicity(row).log2()
                - log_square
                - settings().step_exponent * (1.0 + count / settings().frequent).log2();
            (uses, log_factor.clamp(-MAX_LOG_FACTOR, MAX_LOG_FACTOR))
        };
        let rows = Vec::from_iter(log_squares.into_iter().enumerate().map(describe));
        let rows_per_item = uses / usage.items.max(1.0);
        Ok(Self { rows_per_item, ..Self::grouped(losses, &rows) })
    }

    pub fn factor(&self, row: usize) -> f64 {
        self.factors[usize::from(self.group_of_row[row])]
    }

    /// `rows` holds each row's uses and the binary logarithm of its factor.
    fn grouped(losses: &ExampleLosses, rows: &[(f64, f64)]) -> Self {
        let mut is_bounded = vec![false; rows.len()];
        for limit in losses.bounds.limits() {
            is_bounded[losses.storage().row_at(limit.index / losses.shape.width)] = true;
        }
        let (low, high) = rows
            .iter()
            .fold((0.0, 0.0), |(low, high), &(_, log): &(f64, f64)| (log.min(low), log.max(high)));
        // Rounding may add a level at each end, and the levels count from 0.
        let spacing = FINEST_SPACING.max((high - low) / (LEVELS - 3) as f64);
        let (mut steps, mut groups) = (Self::default(), [[None; 2]; LEVELS]);
        let (mut total_uses, mut total_log) = (0.0, 0.0);
        for (&(uses, log_factor), is_bounded) in rows.iter().zip(is_bounded) {
            let level = (log_factor / spacing).round();
            let slot =
                &mut groups[(level - (low / spacing).round()) as usize][usize::from(is_bounded)];
            let group = *slot.get_or_insert_with(|| {
                steps.factors.push((level * spacing).exp2());
                steps.is_bounded.push(is_bounded);
                (steps.factors.len() - 1) as u8
            });
            steps.group_of_row.push(group);
            total_uses += uses;
            total_log += uses * level * spacing;
        }
        steps.typical_factor = (total_log / f64::max(total_uses, 1.0)).exp2();
        steps
    }

    pub fn smallest_factor(&self) -> f64 {
        self.factors.iter().copied().fold(f64::INFINITY, f64::min)
    }

    pub fn check_fit(&self, shape: Shape) -> Result<()> {
        check::length("rows of weights in the run", shape.num_rows(), self.group_of_row.len())?;
        let groups =
            self.group_of_row.iter().fold(0, |most, &group| most.max(usize::from(group) + 1));
        check::saved(
            "the rows' factors",
            groups <= self.factors.len() && self.is_bounded.len() == self.factors.len(),
        )
    }

    /// Calls `rule` with each entry of `target`, the same entries of `inputs`, and its row's group.
    /// Returns the sums of the results, added in a fixed order.
    pub fn sweep<const N: usize, const M: usize>(
        &self,
        storage: Storage,
        target: &mut [f64],
        inputs: [&[f64]; M],
        rule: impl Fn(&mut f64, [f64; M], usize) -> [f64; N] + Sync,
    ) -> [f64; N] {
        let (width, offset) = (storage.shape.width, storage.sparse_start());
        let (dense, sparse) = target.split_at_mut(offset.min(target.len()));
        let sums =
            sweep::in_chunks(dense, sweep::CHUNK.next_multiple_of(width), |start, target| {
                let rows = (start / width..).zip(target.chunks_mut(width));
                let row_sums = rows.map(|(row, target)| {
                    let group = usize::from(self.group_of_row[storage.row_at(row)]);
                    let inputs = inputs.map(|input| &input[row * width..][..target.len()]);
                    let entries = target.iter_mut().enumerate();
                    let terms =
                        entries.map(|(k, out)| rule(out, inputs.map(|input| input[k]), group));
                    terms.fold([0.0; N], sweep::add)
                });
                row_sums.fold([0.0; N], sweep::add)
            });
        let Some(pattern) = storage.pattern else { return sums };
        let sparse_sums = sweep::in_chunks(sparse, sweep::CHUNK, |start, target| {
            let entries = (offset + start..).zip(target).zip(pattern.rows_from(start));
            let terms = entries.map(|((index, out), row)| {
                let inputs = inputs.map(|input| input[index]);
                rule(out, inputs, self.group_of_row[row].into())
            });
            terms.fold([0.0; N], sweep::add)
        });
        sweep::add(sums, sparse_sums)
    }

    /// Replaces each entry of `target` by what `rule` makes of it and its row's group.
    pub fn update(
        &self,
        storage: Storage,
        target: &mut [f64],
        rule: impl Fn(f64, usize) -> f64 + Sync,
    ) {
        self.sweep(storage, target, [], |entry, [], group| {
            *entry = rule(*entry, group);
            []
        });
    }

    pub fn scales<'a>(&'a self, of_group: &'a [f64]) -> Option<RowScales<'a>> {
        Some(RowScales { group_of_row: &self.group_of_row, of_group })
    }
}
