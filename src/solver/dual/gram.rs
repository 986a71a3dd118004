//! Inner products of planes in weight space, without a vector of weights.
//!
//! Different columns of the weights never meet. So one column of a plane is spread over a vector
//! with one entry for each row, and the other planes read their products from that.

use crate::Design;
use crate::problem::Plane;
use crate::weights::kernels::RowScales;

#[derive(Clone, Debug, Default)]
pub(crate) struct Gram {
    /// All zero between calls.
    rows: Vec<f64>,
    /// What each block read from `rows`, and in which round.
    reads: Vec<(u64, f64)>,
    round: u64,
}

impl Gram {
    /// The products of `plane` with each of `others`, with each row weighed by its scale.
    pub fn products(
        &mut self,
        design: &Design,
        scales: RowScales,
        plane: &Plane,
        others: &[&Plane],
    ) -> Vec<f64> {
        let (Self { rows, reads, round }, pattern) = (self, design.storage().pattern);
        rows.resize(design.shape().num_rows(), 0.0);
        reads.resize(design.num_parts().div_ceil(design.shape().width), (0, 0.0));
        let mut unread: Vec<_> = others.iter().map(|other| &other.slope[..]).collect();
        let mut products = vec![0.0; others.len()];
        for run in plane.slope.chunk_by(|a, b| a.column == b.column) {
            let column = run[0].column;
            *round += 1;
            for entry in run {
                design.for_rows_of(entry.block, |row, x| {
                    if pattern.is_none_or(|pattern| pattern.has(row, column)) {
                        rows[row] += entry.value * x * scales.of(row);
                    }
                });
            }
            for (unread, product) in unread.iter_mut().zip(&mut products) {
                while let Some(entry) = unread.first().filter(|entry| entry.column <= column) {
                    *unread = &unread[1..];
                    if entry.column == column {
                        let read = &mut reads[entry.block as usize];
                        if read.0 != *round {
                            let mut sum = 0.0;
                            design.for_rows_of(entry.block, |row, x| sum += x * rows[row]);
                            *read = (*round, sum);
                        }
                        *product += entry.value * read.1;
                    }
                }
            }
            for entry in run {
                design.for_rows_of(entry.block, |row, _| rows[row] = 0.0);
            }
        }
        products
    }
}
