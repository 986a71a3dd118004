//! Picks some of an item's features.

use std::ops::Range;

use super::Features;

/// Those features of an item that lie within a range of rows, numbered from its start.
#[derive(Default)]
pub(crate) struct Selection {
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Selection {
    /// Selects the features below `row`, and for `others` the rest. Both keep their numbers.
    #[inline]
    pub fn partition(&mut self, others: &mut Self, features: Features, row: usize) {
        let ((units, valued), mut counts) = (features.split(), [0, 0]);
        let [low, high] = [&mut *self, &mut *others].map(|own| {
            own.indices.resize(features.indices.len(), 0);
            own.values.resize(valued.len(), 0.0);
            (&mut own.indices[..], &mut own.values[..])
        });
        for &index in units {
            (low.0[counts[0]], high.0[counts[1]]) = (index, index);
            let is_low = usize::from((index as usize) < row);
            counts = [counts[0] + is_low, counts[1] + 1 - is_low];
        }
        let unit_counts = counts;
        for (&index, &value) in valued.iter().zip(features.values) {
            (low.0[counts[0]], high.0[counts[1]]) = (index, index);
            (low.1[counts[0] - unit_counts[0]], high.1[counts[1] - unit_counts[1]]) =
                (value, value);
            let is_low = usize::from((index as usize) < row);
            counts = [counts[0] + is_low, counts[1] + 1 - is_low];
        }
        for (side, own) in [self, others].into_iter().enumerate() {
            own.indices.truncate(counts[side]);
            own.values.truncate(counts[side] - unit_counts[side]);
        }
    }

    /// It writes every feature and keeps some, because a branch on each could not be predicted.
    pub fn select(&mut self, features: Features, rows: &Range<usize>) {
        let ((units, others), start) = (features.split(), rows.start as u32);
        self.indices.resize(features.indices.len(), 0);
        self.values.resize(others.len(), 0.0);
        let (indices, values) = (&mut self.indices[..], &mut self.values[..]);
        let is_within = |row: u32| usize::from((row.wrapping_sub(start) as usize) < rows.len());
        let (mut kept_units, mut kept_others) = (0, 0);
        for &row in units {
            indices[kept_units] = row.wrapping_sub(start);
            kept_units += is_within(row);
        }
        for (&row, &value) in others.iter().zip(features.values) {
            indices[kept_units + kept_others] = row.wrapping_sub(start);
            values[kept_others] = value;
            kept_others += is_within(row);
        }
        self.indices.truncate(kept_units + kept_others);
        self.values.truncate(kept_others);
    }

    pub fn features(&self) -> Features<'_> {
        Features { indices: &self.indices, values: &self.values }
    }
}
