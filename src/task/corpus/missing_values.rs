//! Imputes a table's missing numbers by their column's median.

use super::ranks::sample_of;
use crate::task::Corpus;
use crate::{Result, SparseRows};

/// A column's median is taken from about this many rows.
const MEDIAN_ROWS: usize = 2000;

impl Corpus {
    /// Stores the median of each numeric column. Rows are sparse, so a row with neither a value nor
    /// the missing indicator has a zero.
    pub(super) fn record_medians(&mut self) {
        let Some(table) = &mut self.layout.table else { return };
        let (names, rows) = (&self.attributes.names, sample_of(&self.examples));
        let rows = rows.iter().step_by(rows.len().div_ceil(MEDIAN_ROWS));
        let total: f64 = rows.clone().map(|row| row.copies).sum();
        let mut values = vec![Vec::new(); names.len()];
        for row in rows {
            row.features.row(0).for_each(|attribute, x| values[attribute].push((x, row.copies)));
        }
        let of = |name: &str| names.find(name).map_or(&[][..], |attribute| &values[attribute]);
        let copies = |values: &[(f64, f64)]| values.iter().map(|value| value.1).sum::<f64>();
        for column in table.features.iter_mut().filter(|column| column.is_numeric) {
            let (mut present, known) =
                (of(&column.name).to_vec(), total - copies(of(&column.missing())));
            present.push((0.0, (known - copies(&present)).max(0.0)));
            present.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut seen = 0.0;
            let middle = present.into_iter().find(|(_, copies)| {
                seen += copies;
                2.0 * seen > known
            });
            column.typical =
                Some(middle.map(|median| median.0).filter(|&median| median != 0.0).unwrap_or(0.0));
        }
    }

    /// Gives the median to each row that misses a number.
    pub(super) fn impute_missing(&mut self) -> Result<()> {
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
                |entry: &(usize, f64)| !example.features.row(0).indices.contains(&(entry.0 as u32));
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
