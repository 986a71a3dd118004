//! Puts the attributes on one scale for training, and takes that out of the weights again.

use super::columns::Cells;
use crate::task::TaskKind;
use crate::task::corpus::encoded::EncodedExample;
use crate::{Result, SparseRows};

/// Training sees (value − shift)/spread of each attribute.
pub(super) struct Scaling {
    pub shifts: Vec<f64>,
    pub spreads: Vec<f64>,
    /// The row of the biases, which absorb the shifts. In a table it follows the attributes' rows.
    pub bias: Option<usize>,
    /// The value of the bias feature in training.
    pub constant: f64,
}

impl Scaling {
    /// A table's values as they are, and no constant.
    pub fn none(attributes: usize) -> Self {
        let (shifts, spreads) = (vec![0.0; attributes], vec![1.0; attributes]);
        Self { shifts, spreads, bias: Some(attributes), constant: 0.0 }
    }

    /// Centres the attributes that most rows have, and divides each attribute by its range.
    pub fn of_table(cells: Cells, attributes: usize) -> Self {
        let (rows, columns) = (cells.num_items(), cells.columns(attributes));
        let (shifts, spreads) =
            columns.iter().map(|column| (column.shift(rows), column.spread(rows))).unzip();
        let mut scaling = Self { shifts, spreads, ..Self::none(attributes) };
        // Give the bias feature the norm of a typical row, so that the bias is regularised no more
        // than the other weights.
        let (centred, mut squares) = (scaling.centred(), 0.0);
        for example in cells.examples {
            let row = scaling.scaled(example.features.entries(0), &centred);
            squares += example.copies * row.iter().map(|(_, x)| x * x).sum::<f64>();
        }
        scaling.constant = if squares > 0.0 { (squares / cells.num_copies()).sqrt() } else { 1.0 };
        scaling
    }

    /// The attributes that have a shift, with what an absent one becomes.
    fn centred(&self) -> Vec<(usize, f64)> {
        let shifted = self.shifts.iter().enumerate().filter(|(_, shift)| **shift != 0.0);
        shifted.map(|(attribute, shift)| (attribute, -shift / self.spreads[attribute])).collect()
    }

    fn scaled(
        &self,
        entries: impl Iterator<Item = (usize, f64)>,
        centred: &[(usize, f64)],
    ) -> Vec<(usize, f64)> {
        let mut row = centred.to_vec();
        for (attribute, raw) in entries {
            let spread = self.spreads[attribute];
            let value = (raw / 2.0 - self.shifts[attribute] / 2.0) / spread * 2.0;
            match centred.binary_search_by_key(&attribute, |entry| entry.0) {
                Ok(place) if row[place] == centred[place] => row[place].1 = value,
                // An attribute that is repeated in an item is shifted once.
                Ok(place) => row[place].1 += raw / spread,
                Err(_) => row.push((attribute, value)),
            }
        }
        row.extend(
            self.bias.filter(|&bias| bias == self.shifts.len()).map(|bias| (bias, self.constant)),
        );
        row.retain(|entry| entry.1 != 0.0);
        row
    }

    /// Rewrites the features of each example's items.
    pub fn apply(&self, examples: &mut [EncodedExample], kind: TaskKind) -> Result<()> {
        let centred = self.centred();
        for example in examples {
            let (items, old) = (
                example.num_items(kind),
                std::mem::replace(&mut example.features, SparseRows::new()),
            );
            for row in 0..old.num_rows() {
                example.features.push_row(
                    self.scaled(old.entries(row), if row < items { &centred } else { &[] }),
                )?;
            }
            example.features.shrink();
        }
        Ok(())
    }

    /// What an attribute's trained weights are divided by, to score its values as they are.
    pub fn spread(&self, attribute: usize) -> f64 {
        self.spreads.get(attribute).copied().unwrap_or(1.0)
    }

    /// Converts weights for raw values into weights for scaled values. Without a constant, the
    /// biases are dropped.
    pub fn scale_weights(&self, weights: &mut [f64], width: usize) {
        let mut shifted = vec![0.0; width];
        for ((row, shift), spread) in
            weights.chunks_exact_mut(width).zip(&self.shifts).zip(&self.spreads)
        {
            for (weight, sum) in row.iter_mut().zip(&mut shifted) {
                *sum += *weight * shift;
                *weight *= spread;
            }
        }
        let Some(row) = self.bias else { return };
        for (bias, sum) in weights[row * width..].iter_mut().zip(shifted) {
            *bias = if self.constant > 0.0 { (*bias + sum) / self.constant } else { 0.0 };
        }
    }

    /// The row of the biases, and its weights for the values as they are. `for_row` visits a row's trained weights.
    pub fn biases(
        &self,
        width: usize,
        for_row: impl Fn(usize, &mut dyn FnMut(usize, f64)),
    ) -> Option<(usize, Vec<f64>)> {
        let (row, mut biases) = (self.bias?, vec![0.0; width]);
        for_row(row, &mut |label, weight| biases[label] += weight * self.constant);
        for (attribute, absent) in self.centred() {
            for_row(attribute, &mut |label, weight| biases[label] += weight * absent);
        }
        biases.iter_mut().for_each(|bias| *bias /= self.spread(row));
        Some((row, biases))
    }
}
