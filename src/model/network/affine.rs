//! Convolutions, as matrix products with the windows of all items as rows. A dense layer is a
//! convolution over one pixel.

use std::cell::Cell;
use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};

use super::{ItemShape, check_size};
use crate::{Result, check, scratch};

/// Items are unfolded in groups of about this many numbers, which stay in the cache.
const GROUP: usize = 1 << 15;

thread_local! {
    static PATCHES: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Affine {
    pub input: ItemShape,
    pub output: ItemShape,
    size: usize,
    /// The index of its first weight.
    start: usize,
}

fn view(values: &[f64], columns: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((values.len() / columns, columns), values).expect("the rows fit")
}

fn view_mut(values: &mut [f64], columns: usize) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((values.len() / columns, columns), values).expect("the rows fit")
}

impl Affine {
    pub fn new(input: ItemShape, size: usize, channels: usize, start: usize) -> Result<Self> {
        check::parameter("the size of a window", size as f64, size % 2 == 1, "odd")?;
        let area = (size as f64).powi(2);
        check_size(area * input.len() as f64)?;
        check_size(area * input.channels as f64 * channels as f64)?;
        Ok(Self {
            input,
            output: ItemShape::new(input.height, input.width, channels)?,
            size,
            start,
        })
    }

    pub fn patch_len(&self) -> usize {
        self.size * self.size * self.input.channels
    }

    pub fn matrix(&self) -> Range<usize> {
        self.start..self.start + self.patch_len() * self.output.channels
    }

    pub fn weights(&self) -> Range<usize> {
        self.start..self.matrix().end + self.output.channels
    }

    fn biases(&self) -> Range<usize> {
        self.matrix().end..self.weights().end
    }

    fn patches_per_item(&self) -> usize {
        self.size * self.size * self.input.len()
    }

    /// How many items make a group.
    fn group(&self) -> usize {
        if self.size == 1 { 1 << 20 } else { (GROUP / self.patches_per_item()).max(1) }
    }

    /// Calls `visit` with each run of one item's patches that lies inside the picture, and with
    /// where it lies.
    #[inline]
    fn for_runs(&self, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
        let (ItemShape { height, width, channels }, size, reach) =
            (self.input, self.size, self.size / 2);
        for row in 0..height {
            for column in 0..width {
                let (left, right) = (column.saturating_sub(reach), (column + reach + 1).min(width));
                let len = (right - left) * channels;
                for source in row.saturating_sub(reach)..(row + reach + 1).min(height) {
                    let in_window = (source + reach - row) * size + left + reach - column;
                    let to = ((row * width + column) * size * size + in_window) * channels;
                    let from = (source * width + left) * channels;
                    visit(to..to + len, from..from + len);
                }
            }
        }
    }

    /// Calls `work` with the windows of `items`, one in each row.
    fn with_patches(&self, items: &[f64], work: impl FnOnce(ArrayView2<f64>)) {
        if self.size == 1 {
            return work(view(items, self.patch_len()));
        }
        scratch::with(&PATCHES, |patches| {
            let patches = scratch::zeroed(patches, items.len() * self.size * self.size);
            for (item, patches) in items
                .chunks_exact(self.input.len())
                .zip(patches.chunks_exact_mut(self.patches_per_item()))
            {
                self.for_runs(|patch, picture| patches[patch].copy_from_slice(&item[picture]));
            }
            work(view(patches, self.patch_len()));
        });
    }

    /// Each of `items` items' outputs at zero input.
    pub fn bias_outputs(&self, weights: &[f64], items: usize) -> Vec<f64> {
        weights[self.biases()].repeat(items * self.output.height * self.output.width)
    }

    /// Adds the product of `inputs` with the matrix in `weights` to `outputs`.
    pub fn add_product(&self, weights: &[f64], inputs: &[f64], outputs: &mut [f64]) {
        let (channels, group) = (self.output.channels, self.group());
        let matrix = view(&weights[self.matrix()], channels);
        for (inputs, outputs) in inputs
            .chunks(group * self.input.len())
            .zip(outputs.chunks_mut(group * self.output.len()))
        {
            self.with_patches(inputs, |patches| {
                general_mat_mul(1.0, &patches, &matrix, 1.0, &mut view_mut(outputs, channels))
            });
        }
    }

    /// Adds the gradient in its weights to `gradient`, given the `slopes` in its outputs.
    pub fn add_gradient(&self, inputs: &[f64], slopes: &[f64], gradient: &mut [f64]) {
        let (channels, group) = (self.output.channels, self.group());
        for (inputs, slopes) in
            inputs.chunks(group * self.input.len()).zip(slopes.chunks(group * self.output.len()))
        {
            let mut matrix = view_mut(&mut gradient[self.matrix()], channels);
            self.with_patches(inputs, |patches| {
                general_mat_mul(1.0, &patches.t(), &view(slopes, channels), 1.0, &mut matrix)
            });
        }
        let biases = &mut gradient[self.biases()];
        slopes.chunks_exact(channels).for_each(|pixel| {
            biases.iter_mut().zip(pixel).for_each(|(bias, slope)| *bias += slope)
        });
    }

    /// The slopes in its inputs, given those in its outputs.
    pub fn input_slopes(&self, weights: &[f64], slopes: &[f64]) -> Vec<f64> {
        let (channels, group) = (self.output.channels, self.group());
        let matrix = view(&weights[self.matrix()], channels);
        let multiply = |slopes: &[f64], patches: &mut [f64]| {
            general_mat_mul(
                1.0,
                &view(slopes, channels),
                &matrix.t(),
                0.0,
                &mut view_mut(patches, self.patch_len()),
            );
        };
        let mut inputs = vec![0.0; slopes.len() / self.output.len() * self.input.len()];
        if self.size == 1 {
            multiply(slopes, &mut inputs);
            return inputs;
        }
        scratch::with(&PATCHES, |patches| {
            for (inputs, slopes) in inputs
                .chunks_mut(group * self.input.len())
                .zip(slopes.chunks(group * self.output.len()))
            {
                patches.resize(inputs.len() * self.size * self.size, 0.0);
                multiply(slopes, patches);
                for (item, patches) in inputs
                    .chunks_exact_mut(self.input.len())
                    .zip(patches.chunks_exact(self.patches_per_item()))
                {
                    self.for_runs(|patch, picture| {
                        item[picture]
                            .iter_mut()
                            .zip(&patches[patch])
                            .for_each(|(sum, slope)| *sum += slope)
                    });
                }
            }
        });
        inputs
    }
}
