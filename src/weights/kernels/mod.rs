//! Vector kernels. Each is compiled for every instruction set and chosen at run time.

mod blend;
mod columns;
mod exp;
mod lattice;
mod memory;
mod rows;
mod selection;
mod sparse;
#[cfg(test)]
pub(crate) mod tests;

use fearless_simd::Level;

pub(crate) use blend::Blend;
pub(crate) use columns::LINE;
pub(crate) use exp::{EXP_FLOOR, exp_vector};
pub(crate) use lattice::highest;
pub(crate) use memory::{filled, prefetch, prefetch_all, with_room, zeros};
pub(crate) use rows::{Aligned, NARROW, Real};
pub(crate) use selection::Selection;
pub(crate) use sparse::{Features, RowScales, Rows};

/// The kernels for one instruction set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernels(pub Level);

/// `sums += factor · values`, as far as both reach.
#[inline]
pub(crate) fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl Kernels {
    /// The best kernels that this processor runs.
    #[inline]
    pub fn detect() -> Self {
        Self(Level::new())
    }
}
