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
