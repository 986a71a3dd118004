//! What stands in for a table's missing numbers.

use super::ranks::sample_of;
use crate::task::Corpus;
use crate::{Result, SparseRows};

/// A column's median is taken from about this many rows.
const MEDIAN_ROWS: usize = 2000;

impl Corpus {
    /// Notes the median of each column of numbers. A row that neither has nor misses one has a zero.
    pub(super) fn note_medians(&mut self) {
        let Some(table) = &mut self.layout.table else { return };
        let (names, rows) = (&self.attributes.names, sample_of(&self.examples));
        let rows = rows.iter().step_by(rows.len().div_ceil(MEDIAN_ROWS));
        let (count, mut values) = (rows.len(), vec![Vec::new(); names.len()]);
        for (attribute, value) in rows.flat_map(|row| row.features.entries(0)) {
            values[attribute].push(value);
        }
        values.iter_mut().for_each(|own| own.sort_by(f64::total_cmp));
        let of = |name: &str| names.find(name).map_or(&[][..], |attribute| &values[attribute]);
        for column in table.features.iter_mut().filter(|column| column.is_numeric) {
            let (own, known) = (of(&column.name), count - of(&column.missing()).len());
            let (middle, zeros) = (known / 2, known.saturating_sub(own.len()));
            let below = own.get(middle).filter(|&&value| value < 0.0);
            let above = middle.checked_sub(zeros).and_then(|place| own.get(place));
            column.typical =
                Some(below.or(above.filter(|&&value| value > 0.0)).map_or(0.0, |&own| own));
        }
    }

    /// Gives the median to each row that misses a number.
    pub(super) fn fill_gaps(&mut self) -> Result<()> {
        let Some(table) = &self.layout.table else { return Ok(()) };
        let names = &self.attributes.names;
        let mut stand_ins = vec![None; names.len()];
        for column in &table.features {
            if let Some(missing) = names.find(&column.missing()) {
                stand_ins[missing] = names.find(&column.name).zip(column.typical);
            }
        }
        for example in &mut self.examples {
            // A row from a model's own columns has its medians already.
            let lacks =
                |own: &(usize, f64)| !example.features.row(0).indices.contains(&(own.0 as u32));
            let added = || {
                example
                    .features
                    .entries(0)
                    .filter_map(|(attribute, _)| stand_ins[attribute])
                    .filter(lacks)
            };
            if added().next().is_some() {
                let mut row = SparseRows::new();
                row.push_row(example.features.entries(0).chain(added()))?;
                example.features = row;
            }
        }
        Ok(())
    }
}
