//! The dual solver's proximal term: which rows of weights have a centre, and their κ.

use serde::{Deserialize, Serialize};

use super::gram::Scratch;
use super::mixture::Mixture;
use crate::file::fields::amount;
use crate::problem::{Basis, Bounds, ExampleLosses};
use crate::solver::control::first_step::TRIAL_EXAMPLES;
use crate::solver::control::preconditioner::Preconditioner;
use crate::solver::control::row_sizes::RowSizes;
use crate::solver::control::row_steps::RowSteps;
use crate::solver::settings::settings;
use crate::weights::kernels::RowScales;
use crate::weights::rotation::Rotation;
use crate::weights::shape::Shape;
use crate::weights::storage::Storage;
use crate::{Result, check};

/// κ stays within these multiples of the first, so that one odd ratio cannot run away with it.
const KAPPA_RANGE: [f64; 2] = [1e-12, 1e3];

/// Fewer weights than this fit in the processor's cache in double precision too.
const MIN_SINGLE: usize = 1 << 17;

/// Single precision has room for the weights of features whose squares lie within this factor of 1.
const SINGLE_RANGE: f64 = 1e20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Geometry {
    pub basis: Basis,
    /// A row's κ is inversely proportional to its factor. The last group holds the rows without a
    /// centre, whose κ is 0.
    pub rows: RowSteps,
    /// The rows of features that have a centre, in order.
    pub centred: Vec<usize>,
    /// Whether the steps use single precision.
    pub is_single: bool,
    /// The κ that is advised for a typical row, and its value at the start.
    #[serde(deserialize_with = "amount")]
    pub kappa: f64,
    #[serde(deserialize_with = "amount")]
    first_kappa: f64,
    /// The least κ, as a share of the geometric mean of the first κ and λ.
    #[serde(deserialize_with = "amount")]
    least_share: f64,
    pub lambda: f64,
    /// Each group's κ.
    pub kappas: Vec<f64>,
    /// Each group's 1/(n(λ + κ)): how far its weights move for a change in one example's slope.
    step_scales: Vec<f64>,
    /// Each group's λ₁/(λ + κ). It is empty if λ₁ is 0.
    thresholds: Vec<f64>,
}

impl Geometry {
    /// Centres all rows, with the same factor.
    pub fn uniform(losses: &ExampleLosses) -> Self {
        let mut geometry = Self { rows: RowSteps::uniform(losses), ..Self::default() };
        geometry.centred = (0..losses.shape.features).collect();
        geometry.set_aside_the_rest(losses);
        geometry
    }

    /// Chooses the first κ and the centred rows from the `sizes` of a few examples' slopes, and
    /// their mean `loss`. With `has_start` every row is centred, since only a centre can hold
    /// starting weights that the dual variables do not give.
    pub fn measured(
        losses: &ExampleLosses,
        (mut preconditioner, lambda): (Preconditioner, f64),
        (sizes, loss): (&mut RowSizes, f64),
        has_start: bool,
    ) -> Result<Self> {
        let rows = preconditioner.row_steps(losses, sizes)?;
        let share = losses.communicator.ranks() as f64 / losses.total_len() as f64;
        let square = sizes.mean_square(|row| rows.factor(row) / rows.typical_factor);
        let (shape, usage) = (losses.shape, preconditioner.usage.take().unwrap_or_default());
        let sparsity = usage.sparsity(losses.total_len());
        let polyak = Some(
            settings().sparse_kappa.powf(sparsity)
                * settings().dense_kappa.powf(1.0 - sparsity)
                * share
                * square
                / loss,
        );
        let kappa = polyak.filter(|kappa| kappa.is_normal()).unwrap_or(lambda.max(share));

        let uses = settings().centred_uses.max(shape.width as f64).min(usage.items / 4.0);
        let needs_centre = |&row: &usize| {
            let row_kappa = kappa * rows.typical_factor / rows.factor(row);
            let is_loose = usage.counts[row] > 0.0 && row_kappa > settings().centred_kappa * lambda;
            has_start || lambda == 0.0 || is_loose || usage.counts[row] >= uses
        };
        let row_of = |index| losses.storage().row_at(index / shape.width);
        let bounded = losses.bounds.limits().iter().map(|limit| row_of(limit.index));
        let bounded = Vec::from_iter(bounded.filter(|&row| row < shape.features));
        let rotated = preconditioner.basis.rotation.iter().flat_map(|rotation| &rotation.rows);
        let mut centred = Vec::from_iter(
            (0..shape.features).filter(needs_centre).chain(rotated.chain(&bounded).copied()),
        );
        centred.sort_unstable();
        centred.dedup();

        let is_moderate = |(&count, &squares): (&f64, &f64)| {
            count == 0.0 || (SINGLE_RANGE.recip()..SINGLE_RANGE).contains(&(squares / count))
        };
        let is_single = shape.features * shape.width >= MIN_SINGLE
            && bounded.is_empty()
            && (SINGLE_RANGE.recip()..SINGLE_RANGE).contains(&(loss * loss))
            && usage.counts.iter().zip(&usage.squares).all(is_moderate);
        let mut geometry = Self {
            basis: preconditioner.basis,
            rows,
            centred,
            is_single,
            kappa,
            first_kappa: kappa,
            least_share: settings().least_kappa * sparsity,
            ..Self::default()
        };
        geometry.set_aside_the_rest(losses);
        Ok(geometry)
    }

    /// Moves the rows without a centre into a last group.
    fn set_aside_the_rest(&mut self, losses: &ExampleLosses) {
        let group = self.rows.factors.len() as u8;
        let centred_groups =
            Vec::from_iter(self.centred.iter().map(|&row| self.rows.group_of_row[row]));
        self.rows.group_of_row[..losses.shape.features].fill(group);
        self.centred
            .iter()
            .zip(centred_groups)
            .for_each(|(&row, group)| self.rows.group_of_row[row] = group);
        self.rows.factors.push(f64::INFINITY);
        self.rows.is_bounded.push(false);
        self.step_scales.clear();
    }

    /// Fails if it was made for another problem.
    pub fn check_fit(&self, losses: &ExampleLosses) -> Result<()> {
        self.rows.check_fit(losses.shape)?;
        let (groups, bounds) =
            (self.rows.factors.len(), self.bounds(losses.storage(), losses.bounds));
        let is_sound = self.centred.last().is_none_or(|&last| last < losses.shape.features)
            && self.centred.is_sorted_by(|a, b| a < b)
            && self
                .basis
                .rotation
                .iter()
                .flat_map(|rotation| &rotation.rows)
                .all(|row| self.centred.binary_search(row).is_ok())
            && bounds.limits().is_sorted_by(|a, b| a.index < b.index)
            && (self.step_scales.is_empty()
                || self.step_scales.len() == groups && self.kappas.len() == groups)
            && [0, groups].contains(&self.thresholds.len());
        check::saved("the dual's metric", is_sound)?;
        bounds.check_fit(self.num_coordinates(losses))
    }

    pub fn num_coordinates(&self, losses: &ExampleLosses) -> usize {
        self.centred.len() * losses.shape.width + losses.shape.shared
    }

    /// The rows that make up the coordinates, in order.
    pub fn centred_rows(&self, shape: Shape) -> impl Iterator<Item = usize> {
        self.centred.iter().copied().chain(shape.features..shape.num_rows())
    }

    /// The position of `row` in [`centred_rows`](Self::centred_rows).
    pub fn place(&self, shape: Shape, row: usize) -> usize {
        row.checked_sub(shape.features).map_or_else(
            || self.centred.partition_point(|&other| other < row),
            |shared_row| self.centred.len() + shared_row,
        )
    }

    /// The basis's rotation, on the coordinates. All its rows are centred.
    pub fn rotation(&self, shape: Shape) -> Option<Rotation> {
        let mut rotation = self.basis.rotation.clone()?;
        rotation.rows.iter_mut().for_each(|row| *row = self.place(shape, *row));
        Some(rotation)
    }

    /// How many of the first rows are centred.
    pub fn leading_rows(&self) -> usize {
        self.centred.iter().enumerate().take_while(|&(place, &row)| place == row).count()
    }

    /// The problem's `bounds`, on the coordinates.
    pub fn bounds(&self, storage: Storage, bounds: &Bounds) -> Bounds {
        let width = storage.shape.width;
        bounds.renumbered(|index| {
            self.place(storage.shape, storage.row_at(index / width)) * width + index % width
        })
    }

    /// Rescales κ and λ for `factor` times as many examples, so that nκ and nλ stay the same.
    pub fn grow(&mut self, factor: f64) {
        (self.kappa, self.first_kappa) = (self.kappa / factor, self.first_kappa / factor);
        (self.lambda, self.basis.features) = (self.lambda / factor, None);
    }

    /// Sets λ and κ. With `by_rows`, `kappa` is that of a typical row, and otherwise that of all
    /// centred rows. Returns whether the planes' inner products have changed.
    pub fn set_regularization(
        &mut self,
        losses: &ExampleLosses,
        lambda: f64,
        (kappa, by_rows): (f64, bool),
    ) -> bool {
        let relative = |factor: f64| match by_rows {
            true => self.rows.typical_factor / factor,
            false => f64::from(factor.is_finite()),
        };
        let kappas =
            Vec::from_iter(self.rows.factors.iter().map(|&factor| kappa * relative(factor)));
        let convexities = || kappas.iter().map(|kappa| lambda + kappa);
        let step_scales =
            Vec::from_iter(convexities().map(|convexity| (convexity * losses.len as f64).recip()));
        self.thresholds = convexities()
            .map(|convexity| losses.l1 / convexity)
            .filter(|_| losses.l1 > 0.0)
            .collect();
        (self.lambda, self.kappas) = (lambda, kappas);
        // A problem that has grown differs only by rounding.
        let is_same = step_scales.len() == self.step_scales.len()
            && step_scales
                .iter()
                .zip(&self.step_scales)
                .all(|(new, old)| new == old || (new / old - 1.0).abs() < 1e-12);
        if !is_same {
            self.step_scales = step_scales;
        }
        !is_same
    }

    pub fn is_set_for(&self, lambda: f64) -> bool {
        !self.step_scales.is_empty() && self.lambda == lambda
    }

    #[inline]
    pub fn group(&self, row: usize) -> usize {
        self.rows.group_of_row[row].into()
    }

    #[inline]
    pub fn step_scales(&self) -> RowScales<'_> {
        RowScales { group_of_row: &self.rows.group_of_row, of_group: &self.step_scales }
    }

    #[inline]
    pub fn thresholds(&self) -> Option<RowScales<'_>> {
        self.rows.scales(&self.thresholds).filter(|_| !self.thresholds.is_empty())
    }

    #[inline]
    pub fn threshold(&self, row: usize) -> f64 {
        self.thresholds().map_or(0.0, |thresholds| thresholds.of(row))
    }

    #[inline]
    pub fn threshold_of_group(&self, group: usize) -> f64 {
        self.thresholds.get(group).copied().unwrap_or(0.0)
    }

    /// The free weight nearest to zero that thresholds to `weight`.
    #[inline]
    pub fn free_weight(&self, weight: f64, group: usize) -> f64 {
        if weight == 0.0 { 0.0 } else { weight + self.threshold_of_group(group).copysign(weight) }
    }

    /// Moves κ towards the minimiser of κ‖w‖² + Σ‖ḡᵢ‖²/(λ + κ), which balances the primal and dual
    /// distances to the optimum. `primal` is the first term. After a change all inner products must
    /// be recomputed, so small changes are skipped.
    pub fn balance(
        &mut self,
        losses: &ExampleLosses,
        mixtures: &[Mixture],
        primal: f64,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let falls = self.kappas.iter().map(|&kappa| {
            if kappa > 0.0 { kappa / (self.lambda + kappa) / (self.lambda + kappa) } else { 0.0 }
        });
        let (falls, mut squares) = (Vec::from_iter(falls), Vec::new());
        let scales = RowScales { of_group: &falls, ..self.step_scales() };
        for (index, mixture) in
            mixtures.iter().enumerate().step_by(mixtures.len().div_ceil(4 * TRIAL_EXAMPLES))
        {
            let slope = mixture.mean_slope();
            scratch.push_products(
                &losses.design(index)?,
                scales,
                &slope,
                [&slope[..]].into_iter(),
                &mut squares,
            );
        }
        let local_dual = squares.iter().sum::<f64>() / (squares.len() * losses.len) as f64;
        // On a cluster the dual steps are shorter by the number of ranks. Raising κ by all of that
        // would slow the weights too much, so only its root is used.
        let dual = losses.communicator.means([local_dual])?[0]
            * (losses.communicator.ranks() as f64).sqrt();
        let (ratio, most) = (dual / primal, settings().imbalance);
        if !ratio.is_finite() || (most.recip()..most).contains(&ratio) {
            return Ok(());
        }
        let change = ratio.sqrt().clamp(most.recip(), most);
        let [lowest, highest] = KAPPA_RANGE.map(|multiple| multiple * self.first_kappa);
        let least =
            (self.least_share * (self.lambda * self.first_kappa).sqrt()).min(self.first_kappa);
        self.kappa = (self.kappa * change).clamp(lowest.max(least), highest);
        Ok(())
    }
}
