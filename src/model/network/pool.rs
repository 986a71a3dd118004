//! Max and mean pooling.

use super::ItemShape;
use crate::weights::kernels::add_scaled;
use crate::{Result, check};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pool {
    input: ItemShape,
    pub output: ItemShape,
    size: usize,
    pub is_max: bool,
}

impl Pool {
    pub fn new(input: ItemShape, size: usize, is_max: bool) -> Result<Self> {
        check::at_least_one("the size of a block", size)?;
        let output = ItemShape::new(
            input.height.div_ceil(size),
            input.width.div_ceil(size),
            input.channels,
        )?;
        Ok(Self { input, output, size, is_max })
    }

    /// Calls `visit` with the start of each input pixel, that of its block's output, and its share
    /// of the block.
    #[inline]
    fn for_pixels(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let (ItemShape { height, width, channels }, size) = (self.input, self.size);
        let span =
            |block: usize, len: usize| block * size..(block * size).saturating_add(size).min(len);
        for block_row in 0..self.output.height {
            for block_column in 0..self.output.width {
                let (rows, columns) = (span(block_row, height), span(block_column, width));
                let to = (block_row * self.output.width + block_column) * channels;
                let share = ((rows.len() * columns.len()) as f64).recip();
                rows.for_each(|row| {
                    columns
                        .clone()
                        .for_each(|column| visit((row * width + column) * channels, to, share))
                });
            }
        }
    }

    /// For each output, the place of its largest input within the item. A NaN wins, so that it is
    /// seen.
    pub fn winners(&self, inputs: &[f64]) -> Vec<u32> {
        let channels = self.input.channels;
        let mut winners = vec![0; inputs.len() / self.input.len() * self.output.len()];
        let mut best = vec![0.0; self.output.len()];
        for (item, winners) in
            inputs.chunks_exact(self.input.len()).zip(winners.chunks_exact_mut(self.output.len()))
        {
            best.fill(f64::NEG_INFINITY);
            self.for_pixels(|from, to, _| {
                let rivals = item[from..][..channels].iter().zip(from as u32..);
                for ((best, winner), (&value, place)) in
                    best[to..][..channels].iter_mut().zip(&mut winners[to..]).zip(rivals)
                {
                    let wins = (value >= *best) | value.is_nan();
                    (*best, *winner) = if wins { (value, place) } else { (*best, *winner) };
                }
            });
        }
        winners
    }

    /// The outputs: those of the `winners`, or the means. Either is linear in the inputs.
    pub fn apply(&self, winners: &[u32], inputs: &[f64]) -> Vec<f64> {
        let (channels, len) = (self.input.channels, self.output.len());
        let mut outputs = vec![0.0; inputs.len() / self.input.len() * len];
        for (index, (item, outputs)) in
            inputs.chunks_exact(self.input.len()).zip(outputs.chunks_exact_mut(len)).enumerate()
        {
            if self.is_max {
                outputs
                    .iter_mut()
                    .zip(&winners[index * len..])
                    .for_each(|(output, &place)| *output = item[place as usize]);
            } else {
                self.for_pixels(|from, to, share| {
                    add_scaled(&mut outputs[to..][..channels], share, &item[from..])
                });
            }
        }
        outputs
    }

    /// The transpose of [`apply`](Self::apply).
    pub fn input_slopes(&self, winners: &[u32], slopes: &[f64]) -> Vec<f64> {
        let (channels, len) = (self.input.channels, self.output.len());
        let mut inputs = vec![0.0; slopes.len() / len * self.input.len()];
        for (index, (item, slopes)) in
            inputs.chunks_exact_mut(self.input.len()).zip(slopes.chunks_exact(len)).enumerate()
        {
            if self.is_max {
                slopes
                    .iter()
                    .zip(&winners[index * len..])
                    .for_each(|(&slope, &place)| item[place as usize] = slope);
            } else {
                self.for_pixels(|from, to, share| {
                    add_scaled(&mut item[from..][..channels], share, &slopes[to..])
                });
            }
        }
        inputs
    }
}
