//! The free weights, as the steps read and change them.

use serde::{Deserialize, Serialize};

use super::geometry::Geometry;
use super::mixture::Mixture;
use super::search::SharedScores;
use crate::file::fields::packed;
use crate::problem::ExampleLosses;
use crate::weights::bounds::Limit;
use crate::weights::kernels::{NARROW, Real};
use crate::weights::penalty::soft;
use crate::weights::shape::Shape;
use crate::weights::table::WeightTable;
use crate::{Design, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum AnyTable {
    Single(WeightTable<f32>),
    Double(WeightTable<f64>),
}

macro_rules! on_table {
    ($rows:expr, |$table:ident| $work:expr) => {
        match $rows {
            AnyTable::Single($table) => $work,
            AnyTable::Double($table) => $work,
        }
    };
}

/// The free weights of all rows. Between steps the centred rows are zero, since the driver holds
/// those.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Iterate {
    rows: AnyTable,
    #[serde(skip)]
    shared: Vec<f64>,
    /// The limits on the coordinates, each with what clipping has taken off its free weight.
    #[serde(skip)]
    limits: Vec<(Limit, f64)>,
}

/// ḡ, in double precision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Slope {
    /// ḡ along the coordinates.
    #[serde(with = "packed")]
    pub coordinates: Vec<f64>,
    /// ‖·‖² and ‖·‖₁ of the weights that ḡ gives the rows without a centre.
    pub rest: [f64; 2],
}

/// Calls `visit` with each block in which `descent` is not zero on the support, and those columns.
fn for_changes(
    (mixture, descent, width): (&Mixture, &[f64], usize),
    changes: &mut Vec<(u32, f64)>,
    mut visit: impl FnMut(u32, &[(u32, f64)]),
) {
    for run in mixture.support.chunk_by(|a, b| a.0 == b.0) {
        let of_block = run
            .iter()
            .map(|&(block, column)| (column, descent[block as usize * width + column as usize]));
        changes.clear();
        changes.extend(of_block.filter(|change| change.1 != 0.0));
        if !changes.is_empty() {
            visit(run[0].0, changes);
        }
    }
}

/// Calls `visit` with each row, column and entry of Σ mass·slope over these examples that may not
/// be zero. It goes column by column, so that the sums take one number for each row.
fn for_total_slope(
    losses: &ExampleLosses,
    mixtures: &[Mixture],
    mut visit: impl FnMut(usize, u32, f64),
) -> Result<()> {
    let (width, mut columns) = (losses.shape.width, vec![Vec::new(); losses.shape.width]);
    let (mut descent, mut changes, mut shared) =
        (Vec::new(), Vec::new(), vec![0.0; losses.shape.shared]);
    let designs = (0..losses.len).map(|index| losses.design(index)).collect::<Result<Vec<_>>>()?;
    for (index, (mixture, design)) in (0u32..).zip(mixtures.iter().zip(&designs)) {
        descent.resize(descent.len().max(design.num_parts()), 0.0);
        mixture.write_descent(
            mixture.members.iter().map(|member| member.mass),
            width,
            &mut descent,
        );
        for_changes((mixture, &descent, width), &mut changes, |block, changes| {
            for &(column, change) in changes {
                match (block as usize).checked_sub(design.num_items()) {
                    Some(row) => shared[row * width + column as usize] -= change,
                    None => columns[column as usize].push((index, block, -change)),
                }
            }
        });
    }
    let (mut sums, mut touched) = (vec![0.0; losses.shape.features], Vec::new());
    for (column, items) in (0..).zip(columns) {
        let mut len = 0;
        let features_of = |item: &(u32, u32, f64)| designs[item.0 as usize].item(item.1 as usize);
        for (place, (features, slope)) in
            items.iter().map(|item| (features_of(item), item.2)).enumerate()
        {
            items.get(place + 8).iter().for_each(|coming| designs[coming.0 as usize].prefetch());
            items.get(place + 4).iter().for_each(|coming| features_of(coming).prefetch());
            touched.resize(touched.len().max(len + features.indices.len()), 0);
            // A branch on whether a row is new could not be predicted.
            features.for_each(|row, value| {
                touched[len] = row as u32;
                len += usize::from(sums[row] == 0.0);
                sums[row] += slope * value;
            });
        }
        for row in touched[..len].iter().map(|&row| row as usize) {
            let sum = std::mem::take(&mut sums[row]);
            if sum != 0.0 && losses.pattern.is_none_or(|pattern| pattern.has(row, column)) {
                visit(row, column, sum);
            }
        }
    }
    let shared = shared.into_iter().enumerate().filter(|entry| entry.1 != 0.0);
    shared.for_each(|(place, sum)| {
        visit(losses.shape.features + place / width, (place % width) as u32, sum)
    });
    Ok(())
}

/// As [`for_total_slope`], over all ranks. They exchange only the entries that are not zero.
fn for_slope_of_all(
    losses: &ExampleLosses,
    mixtures: &[Mixture],
    mut visit: impl FnMut(usize, u32, f64),
) -> Result<()> {
    if losses.communicator.ranks() == 1 {
        return for_total_slope(losses, mixtures, visit);
    }
    let (width, mut local) = (losses.shape.width, Vec::new());
    for_total_slope(losses, mixtures, |row, column, sum| {
        local.push([(row * width) as f64 + f64::from(column), sum])
    })?;
    let mut all = losses.communicator.concatenate(local)?;
    all.sort_by_key(|entry| entry[0] as u32);
    for run in all.chunk_by(|a, b| a[0] == b[0]) {
        let place = run[0][0] as usize;
        visit(place / width, (place % width) as u32, run.iter().map(|entry| entry[1]).sum());
    }
    Ok(())
}

impl Iterate {
    /// Recomputes the iterate in `slot` from the mixtures, and returns ḡ.
    pub fn rebuild(
        slot: &mut Option<Self>,
        losses: &ExampleLosses,
        (geometry, mixtures): (&Geometry, &[Mixture]),
    ) -> Result<Slope> {
        let Shape { features, width, .. } = losses.shape;
        let dense_rows = if width <= NARROW { features } else { geometry.leading_rows() };
        slot.iter_mut().for_each(|iterate| on_table!(&mut iterate.rows, |table| table.clear()));
        let rows = match slot.take() {
            Some(iterate) => iterate.rows,
            None if geometry.is_single => {
                AnyTable::Single(WeightTable::new(features, width, dense_rows)?)
            }
            None => AnyTable::Double(WeightTable::new(features, width, dense_rows)?),
        };
        let rows = &mut slot.insert(Self { rows, shared: Vec::new(), limits: Vec::new() }).rows;
        let (share, lambda) = ((losses.total_len() as f64).recip(), geometry.lambda);
        let (mut coordinates, mut rest) = (vec![0.0; geometry.num_coordinates(losses)], [0.0; 2]);
        let mut places = vec![0u32; losses.shape.num_rows()];
        (1..).zip(geometry.centred_rows(losses.shape)).for_each(|(place, row)| places[row] = place);
        for_slope_of_all(losses, mixtures, |row, column, sum| {
            if let Some(place) = places[row].checked_sub(1) {
                return coordinates[place as usize * width + column as usize] = share * sum;
            }
            let free = -share * sum / lambda;
            let weight = soft(free, losses.l1 / lambda);
            rest = [rest[0] + weight * weight, rest[1] + weight.abs()];
            on_table!(rows, |table| table.add(row, [(column, free)].into_iter()));
        })?;
        Ok(Slope { coordinates, rest })
    }

    pub fn is_sound(&self, Shape { features, width, .. }: Shape) -> bool {
        on_table!(&self.rows, |table| table.is_sound(features, width))
    }

    /// Sets the free weights of each row of coordinates. `write` gets the index of the row's first
    /// coordinate, its group, and the weights to fill.
    pub fn load(
        &mut self,
        losses: &ExampleLosses,
        geometry: &Geometry,
        write: impl Fn(usize, usize, &mut [f64]),
    ) {
        let (Shape { features, width, shared }, mut free) =
            (losses.shape, vec![0.0; losses.shape.width]);
        for (place, &row) in geometry.centred.iter().enumerate() {
            write(place * width, geometry.group(row), &mut free);
            on_table!(&mut self.rows, |table| {
                table
                    .dense_mut(row)
                    .iter_mut()
                    .zip(&free)
                    .for_each(|(entry, &free)| *entry = Real::narrow(free));
            });
        }
        self.shared.resize(shared, 0.0);
        for (row, entries) in self.shared.chunks_mut(width).enumerate() {
            write((geometry.centred.len() + row) * width, geometry.group(features + row), entries);
        }
        let bounds = geometry.bounds(losses.storage(), losses.bounds);
        self.limits = bounds.limits().iter().map(|&limit| (limit, 0.0)).collect();
        self.clip(losses.shape, geometry);
    }

    /// Calls `visit` for each loaded row of coordinates, with the index of its first coordinate,
    /// its group and its free weights.
    pub fn for_coordinates(
        &self,
        shape: Shape,
        geometry: &Geometry,
        mut visit: impl FnMut(usize, usize, &[f64]),
    ) {
        let (Shape { features, width, .. }, mut free) = (shape, vec![0.0; shape.width]);
        for (place, &row) in geometry.centred.iter().enumerate() {
            on_table!(&self.rows, |table| free
                .iter_mut()
                .zip(table.row(row).0)
                .for_each(|(free, &entry)| *free = Real::widen(entry)));
            visit(place * width, geometry.group(row), &free);
        }
        for (row, entries) in self.shared.chunks(width).enumerate() {
            visit((geometry.centred.len() + row) * width, geometry.group(features + row), entries);
        }
    }

    /// Each coordinate with a bound, and the amount that clipping has taken off its free weight.
    pub fn excesses(&self) -> impl Iterator<Item = (usize, f64)> {
        self.limits.iter().map(|(limit, excess)| (limit.index, *excess))
    }

    /// Calls `visit` with each weight that is not zero in a row without a centre.
    pub fn for_rest(&self, row: usize, threshold: f64, mut visit: impl FnMut(u32, f64)) {
        on_table!(&self.rows, |table| table.for_row(row, |column, free| {
            if free.abs() > threshold {
                visit(column, soft(free, threshold));
            }
        }));
    }

    /// Ends a step by zeroing the centred rows. Returns the norms of the other rows' weights.
    pub fn unload(&mut self, geometry: &Geometry, threshold: f64) -> [f64; 2] {
        on_table!(&mut self.rows, |table| {
            geometry.centred.iter().for_each(|&row| table.dense_mut(row).fill(0.0));
            table.norms(threshold)
        })
    }

    /// Moves each limited free weight to the nearest one that thresholds to within its limit.
    fn clip(&mut self, shape: Shape, geometry: &Geometry) {
        let (width, centred) = (shape.width, &geometry.centred);
        for (limit, excess) in &mut self.limits {
            let (row, column) = (limit.index / width, limit.index % width);
            let (entry, row) = match (row.checked_sub(centred.len()), &mut self.rows) {
                (Some(row), _) => (&mut self.shared[row * width + column], shape.features + row),
                (None, AnyTable::Double(table)) => {
                    (&mut table.dense_mut(centred[row])[column], centred[row])
                }
                (None, AnyTable::Single(_)) => continue,
            };
            let (free, threshold) = (*entry + *excess, geometry.threshold(row));
            let (weight, clipped) = (soft(free, threshold), limit.clip(soft(free, threshold)));
            *entry = if clipped == weight {
                free
            } else {
                geometry.free_weight(clipped, geometry.group(row))
            };
            *excess = free - *entry;
        }
    }

    /// The weights of the shared parts, times `scale`.
    pub fn shared(&self, shape: Shape, geometry: &Geometry, scale: f64) -> SharedScores {
        let mut scores = self.shared.clone();
        for (row, scores) in (shape.features..).zip(scores.chunks_mut(shape.width)) {
            let threshold = geometry.threshold(row);
            scores.iter_mut().for_each(|score| *score = scale * soft(*score, threshold));
        }
        SharedScores::new(scores)
    }

    /// Writes the scores of all items.
    pub fn gather(&self, design: &Design, geometry: &Geometry, scores: &mut [f64]) {
        on_table!(&self.rows, |table| table.gather(design, geometry.thresholds(), scores));
    }

    /// Writes the scores on the support of `mixture`, and returns how many blocks that has.
    pub fn gather_support(
        &self,
        (design, mixture): (&Design, &Mixture),
        geometry: &Geometry,
        scores: &mut [f64],
    ) -> usize {
        let (Shape { features, width, .. }, thresholds) = (design.shape(), geometry.thresholds());
        let gather = |run: &[(u32, u32)]| {
            let (block, columns) = (run[0].0 as usize, run.iter().map(|part| part.1));
            let out = &mut scores[block * width..];
            let Some(row) = design.shared_row(block as u32) else {
                let (item, out) = (design.item(block), &mut out[..width]);
                return on_table!(&self.rows, |table| table
                    .gather_columns(item, columns, thresholds, out));
            };
            let (free, threshold) =
                (&self.shared[(row - features) * width..], geometry.threshold(row));
            columns
                .for_each(|column| out[column as usize] = soft(free[column as usize], threshold));
        };
        mixture.support.chunk_by(|a, b| a.0 == b.0).map(gather).count()
    }

    /// Moves the free weights along `descent`, which is given on the support of `mixture`.
    pub fn scatter(
        &mut self,
        (design, mixture): (&Design, &Mixture),
        geometry: &Geometry,
        (descent, changes): (&[f64], &mut Vec<(u32, f64)>),
    ) {
        let (Shape { features, width, .. }, step_scales) = (design.shape(), geometry.step_scales());
        for_changes((mixture, descent, width), changes, |block, changes| {
            let Some(row) = design.shared_row(block) else {
                let (item, pattern) = (design.item(block as usize), design.storage().pattern);
                return on_table!(&mut self.rows, |table| table.scatter(
                    item,
                    step_scales,
                    pattern,
                    changes
                ));
            };
            let free = &mut self.shared[(row - features) * width..];
            changes.iter().for_each(|&(column, change)| {
                free[column as usize] += step_scales.of(row) * change
            });
        });
        self.clip(design.shape(), geometry);
    }
}
