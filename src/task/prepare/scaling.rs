//! Puts the columns of a table on one scale for training, and takes that out of the weights again.

use crate::task::corpus::examples::EncodedExample;
use crate::{Result, SparseRows};

/// Training sees (value − shift)/spread of each attribute, and then a constant.
pub(super) struct Scaling {
    shifts: Vec<f64>,
    spreads: Vec<f64>,
    constant: f64,
}

impl Scaling {
    /// The values as they are, and no constant.
    pub fn none(attributes: usize) -> Self {
        Self { shifts: vec![0.0; attributes], spreads: vec![1.0; attributes], constant: 0.0 }
    }

    /// Centres the attributes that most rows have, which at most doubles the non-zeros, and divides
    /// each attribute by its range.
    pub fn fitted(examples: &[EncodedExample], attributes: usize) -> Self {
        let len = examples.len() as f64;
        let (mut counts, mut shifts) = (vec![0; attributes], vec![0.0; attributes]);
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); attributes];
        for (attribute, value) in examples.iter().flat_map(|example| example.features.entries(0)) {
            counts[attribute] += 1;
            shifts[attribute] += value / len;
            ranges[attribute] = (ranges[attribute].0.min(value), ranges[attribute].1.max(value));
        }
        let mut spreads = Vec::new();
        for ((&count, shift), (mut low, mut high)) in counts.iter().zip(&mut shifts).zip(ranges) {
            if count < examples.len() {
                (low, high) = (low.min(0.0), high.max(0.0));
            }
            *shift = if 2 * count > examples.len() { shift.clamp(low, high) } else { 0.0 };
            let half_range = high / 2.0 - low / 2.0;
            spreads.push(if half_range > 1e-150 { half_range } else { 1.0 });
        }
        let mut scaling = Self { shifts, spreads, constant: 0.0 };
        // As long as a typical row, so that the bias is held back no more than the other weights.
        let (centred, mut squares) = (scaling.centred(), 0.0);
        for example in examples {
            squares += scaling.scaled(example, &centred).iter().map(|(_, x)| x * x).sum::<f64>();
        }
        scaling.constant = if squares > 0.0 { (squares / len).sqrt() } else { 1.0 };
        scaling
    }

    /// The attributes that have a shift, with what an absent one becomes.
    fn centred(&self) -> Vec<(usize, f64)> {
        let shifted = self.shifts.iter().enumerate().filter(|(_, shift)| **shift != 0.0);
        shifted.map(|(attribute, shift)| (attribute, -shift / self.spreads[attribute])).collect()
    }

    fn scaled(&self, example: &EncodedExample, centred: &[(usize, f64)]) -> Vec<(usize, f64)> {
        let mut row = centred.to_vec();
        for (attribute, value) in example.features.entries(0) {
            let value =
                (value / 2.0 - self.shifts[attribute] / 2.0) / self.spreads[attribute] * 2.0;
            match centred.binary_search_by_key(&attribute, |entry| entry.0) {
                Ok(place) => row[place].1 = value,
                Err(_) => row.push((attribute, value)),
            }
        }
        row.push((self.shifts.len(), self.constant));
        row.retain(|entry| entry.1 != 0.0);
        row
    }

    /// Rewrites each example's row, and returns the mean of their squared lengths.
    pub fn apply(&self, examples: &mut [EncodedExample]) -> Result<f64> {
        let (centred, len, mut mean_square) = (self.centred(), examples.len() as f64, 0.0);
        for example in examples {
            let row = self.scaled(example, &centred);
            mean_square += row.iter().map(|(_, x)| x * x).sum::<f64>() / len;
            example.features = SparseRows::new();
            example.features.push_row(row)?;
        }
        Ok(mean_square)
    }

    /// Turns weights for the values as they are into ones to train. Without a constant, the biases are dropped.
    pub fn redo(&self, weights: &mut [f64], width: usize) {
        let (rows, biases) = weights.split_at_mut(self.shifts.len() * width);
        for ((row, shift), spread) in
            rows.chunks_exact_mut(width).zip(&self.shifts).zip(&self.spreads)
        {
            for (weight, bias) in row.iter_mut().zip(biases.iter_mut()) {
                *bias += *weight * shift;
                *weight *= spread;
            }
        }
        biases
            .iter_mut()
            .for_each(|bias| *bias = if self.constant > 0.0 { *bias / self.constant } else { 0.0 });
    }

    /// What an attribute's trained weights are divided by, to score its values as they are.
    pub fn spread(&self, attribute: usize) -> f64 {
        self.spreads.get(attribute).copied().unwrap_or(1.0)
    }

    /// The row of the biases, and those that go with the values as they are and a constant of 1.
    /// `for_row` visits the trained weights of a row.
    pub fn biases(
        &self,
        width: usize,
        for_row: impl Fn(usize, &mut dyn FnMut(usize, f64)),
    ) -> Option<(usize, Vec<f64>)> {
        let (row, mut biases) = (self.shifts.len(), vec![0.0; width]);
        for_row(row, &mut |label, weight| biases[label] = weight * self.constant);
        for (attribute, absent) in self.centred() {
            for_row(attribute, &mut |label, weight| biases[label] += weight * absent);
        }
        Some((row, biases))
    }
}
