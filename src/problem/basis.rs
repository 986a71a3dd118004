//! The coordinates in which a solver steps, chosen so that one step for each row is enough.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::{ExampleLosses, FiniteSum, Usage};
use crate::weights::rotation::Rotation;
use crate::{Design, Result, SparseRows, check, parallel};

/// A feature is rotated only if this share of the items has it, since all of them will afterwards.
const DENSE_SHARE: f64 = 0.25;

/// The most directions that get a row of their own. More would save hardly a pass.
const MAX_RANK: usize = 64;

/// The most items from which the directions are found.
const SAMPLE_ITEMS: usize = 2048;

/// A rotation takes a copy of the features. It must shrink their mean squares by this factor, in
/// the geometric mean, and the copy may have at most this many entries.
const MIN_GAIN: f64 = 1.5;
const MAX_ENTRIES: f64 = (1u64 << 28) as f64;

/// A rotated value below this share of its item's largest is rounding error, and is dropped.
const ROUNDING: f64 = 1e-14;
/// A feature whose mean square is below this share of the largest is not rotated, since it would be
/// lost in that rounding.
const MIN_SQUARE: f64 = 1e-20;

/// Examples are rotated in batches, since one item makes a poor matrix product.
const BATCH_ITEMS: usize = 512;

/// Without features, each weight is a row of its own, up to this many rows.
const MAX_PLAIN_ROWS: usize = 1 << 12;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Basis {
    pub rotation: Option<Rotation>,
    /// The weights in a row, for a problem without features.
    pub width: Option<usize>,
    /// Each example's rotated features, made when first needed.
    #[serde(skip)]
    pub features: Option<Arc<Vec<SparseRows>>>,
}

impl Basis {
    /// Without a rotation.
    pub fn aligned(losses: &ExampleLosses) -> Self {
        let width = losses.shape.shared.div_ceil(MAX_PLAIN_ROWS).clamp(1, losses.shape.width);
        // Items have a row of scores each, even if they have no features.
        let has_no_items = |index| losses.design(index).is_ok_and(|design| design.num_items() == 0);
        let is_plain = losses.shape.features == 0 && (0..losses.len).all(has_no_items);
        Self { width: is_plain.then_some(width), ..Self::default() }
    }

    /// Rotates the dense features if that helps enough.
    pub fn of(losses: &ExampleLosses, usage: &Usage) -> Result<Self> {
        let (rows, items) = rows_to_rotate(losses, usage)?;
        if rows.len() < 2 {
            return Ok(Self::aligned(losses));
        }
        let (places, stride) = (places(&rows, losses), items.div_ceil(SAMPLE_ITEMS));
        let local_items = (0..losses.len).map(|index| Ok(losses.design(index)?.num_items()));
        let mut seen = losses.communicator.before(local_items.sum::<Result<usize>>()?)?;
        let mut sample = Array2::zeros((items.div_ceil(stride), rows.len()));
        for index in 0..losses.len {
            let design = losses.design(index)?;
            for (number, item) in (seen..).zip(0..design.num_items()) {
                // Sample one item in each `stride`, at a varying offset, so that periodic data
                // cannot bias the sample.
                let run = number / stride;
                if number % stride == run * run % 8191 % stride {
                    write_item(&design, item, &places, |place, x| sample[[run, place]] += x);
                }
            }
            seen += design.num_items();
        }
        losses.communicator.sum(sample.as_slice_mut().expect("it was made contiguous"))?;
        let log_volume = |sample: &Array2<f64>| {
            let squares = sample.map_axis(Axis(0), |column| column.dot(&column));
            squares.mapv(|square| square.max(f64::MIN_POSITIVE).ln()).mean().unwrap_or(0.0)
        };
        // A power of the covariance must not overflow.
        sample /= sample.fold(f64::MIN_POSITIVE, |largest, x: &f64| largest.max(x.abs()));
        let (before, rotation) =
            (log_volume(&sample), Rotation::fit(rows, sample.view(), MAX_RANK));
        rotation.rotate_items(&mut sample);
        let is_useful = before - log_volume(&sample) > MIN_GAIN.ln();
        Ok(Self { rotation: is_useful.then_some(rotation), ..Self::default() })
    }

    /// The losses of `problem` in this basis.
    pub fn losses<'a>(
        &mut self,
        problem: &'a (impl FiniteSum + ?Sized),
    ) -> Result<ExampleLosses<'a>> {
        let losses = ExampleLosses::of(problem)?;
        if let (Some(rotation), None) = (&self.rotation, &self.features) {
            check::saved("a rotation", rotation.is_sound())?;
            self.features = Some(Arc::new(rotated_features(&losses, rotation)?));
        }
        losses.with_basis(self.features.clone(), self.width)
    }

    pub fn rotate(&self, weights: &mut [f64], losses: &ExampleLosses) {
        self.rotation.iter().for_each(|rotation| rotation.rotate(weights, losses.shape.width));
    }

    /// Copies `weights` only if there is a rotation.
    pub fn rotated<'w>(&self, weights: &'w [f64], losses: &ExampleLosses) -> Cow<'w, [f64]> {
        let mut weights = Cow::Borrowed(weights);
        if self.rotation.is_some() {
            self.rotate(weights.to_mut(), losses);
        }
        weights
    }

    pub fn rotate_back(&self, weights: &mut [f64], losses: &ExampleLosses) {
        self.rotation.iter().for_each(|rotation| rotation.rotate_back(weights, losses.shape.width));
    }
}

/// The features that are worth rotating, and the number of items.
fn rows_to_rotate(losses: &ExampleLosses, usage: &Usage) -> Result<(Vec<usize>, usize)> {
    let items = usage.items;
    // ‖w‖₁ does not stay the same under a rotation.
    let candidates = if losses.l1 > 0.0 { 0 } else { losses.storage().dense_rows() };
    let mut rows = Vec::from_iter((0..candidates).filter(|&row| {
        usage.counts[row] >= (DENSE_SHARE * items).max(1.0) && usage.squares[row].is_normal()
    }));
    rows.retain(|&row| losses.storage().is_complete(row));
    for limit in losses.bounds.limits() {
        rows.retain(|&row| row != limit.index / losses.shape.width);
    }
    let largest = rows.iter().map(|&row| usage.squares[row]).fold(0.0, f64::max);
    rows.retain(|&row| usage.squares[row] > MIN_SQUARE * largest);
    let all: f64 = usage.counts.iter().sum();
    let dense: f64 = rows.iter().map(|&row| usage.counts[row]).sum();
    // The few frequent indicators of a text gain nothing that would pay for a copy of the rest.
    let first = losses.design(0)?;
    let is_indicator = |&row: &usize| {
        (usage.squares[row] / usage.counts[row] / first.multiplicity(row) - 1.0).abs() < 1e-9
    };
    let is_text = 2.0 * dense < all && rows.iter().all(is_indicator);
    if is_text || all - dense + items * rows.len() as f64 > MAX_ENTRIES {
        rows.clear();
    }
    Ok((rows, items as usize))
}

/// Each feature's place among `rows`.
fn places(rows: &[usize], losses: &ExampleLosses) -> Vec<Option<u32>> {
    let mut places = vec![None; losses.shape.features];
    (0..).zip(rows).for_each(|(place, &row)| places[row] = Some(place));
    places
}

fn write_item(
    design: &Design,
    item: usize,
    places: &[Option<u32>],
    mut add: impl FnMut(usize, f64),
) {
    design.item(item).for_each(|row, x| places[row].into_iter().for_each(|at| add(at as usize, x)));
}

fn rotated_features(losses: &ExampleLosses, rotation: &Rotation) -> Result<Vec<SparseRows>> {
    rotation
        .rows
        .iter()
        .try_for_each(|&row| check::index("rotated row", row, losses.storage().dense_rows()))?;
    let places = places(&rotation.rows, losses);
    let designs = (0..losses.len).map(|index| losses.design(index)).collect::<Result<Vec<_>>>()?;
    let items: usize = designs.iter().map(Design::num_items).sum();
    let rotate = |designs: &[Design]| {
        let items = || {
            designs
                .iter()
                .flat_map(|design| (0..design.num_items()).map(move |item| (design, item)))
        };
        let mut block = Array2::zeros((items().count(), rotation.rows.len()));
        for (mut values, (design, item)) in block.rows_mut().into_iter().zip(items()) {
            write_item(design, item, &places, |place, x| values[place] += x);
        }
        rotation.rotate_items(&mut block);
        let mut rotated = block.rows().into_iter();
        let example = |design: &Design| {
            let mut rows = SparseRows::new();
            for (item, values) in (0..design.num_items()).zip(&mut rotated) {
                let least = ROUNDING * values.fold(0.0, |largest: f64, x| largest.max(x.abs()));
                let others = design.item(item).iter().filter(|entry| places[entry.0].is_none());
                let dense = rotation.rows.iter().copied().zip(values.iter().copied());
                rows.push_row(others.chain(dense.filter(|entry| entry.1.abs() > least)))?;
            }
            rows.shrink();
            Ok(rows)
        };
        designs.iter().map(example).collect::<Result<Vec<_>>>()
    };
    let batch = (BATCH_ITEMS * losses.len).div_ceil(items.max(1));
    let batches = parallel::try_map(designs.chunks(batch), rotate)?;
    Ok(batches.into_iter().flatten().collect())
}
