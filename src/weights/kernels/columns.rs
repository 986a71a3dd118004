//! Covers a row of any width with whole vectors, so that no kernel has a scalar tail.
//!
//! The last vector of a block overlaps its neighbour. An operation that loads all of a block
//! before it stores any of it writes the same value twice in the overlap, which is harmless.

use fearless_simd::{f64x2, f64x4, f64x8, prelude::*};

/// The numbers in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 8;

/// Work that treats each column of a matrix alike.
pub(super) trait ColumnWork {
    /// Handles the `N` vectors of `block`, which stay in registers.
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    );

    /// Handles a matrix that is one column wide.
    fn single_column(&mut self);
}

/// Adjacent columns: more than `N − 1` vectors' worth, and at most `N`.
#[derive(Clone, Copy)]
pub(super) struct Block {
    start: usize,
    len: usize,
}

impl Block {
    pub const FIRST_COLUMN: Self = Self { start: 0, len: 1 };

    /// Starts fetching the block of the row at `row`. `N` vectors lie in at most `N` + 1 cache lines.
    #[inline(always)]
    pub fn prefetch<const N: usize>(self, row: *const f64) {
        let start = row.wrapping_add(self.start);
        for line in 0..N {
            super::prefetch(start.wrapping_add(LINE * line));
        }
        super::prefetch(start.wrapping_add(self.len - 1));
    }

    /// Loads the block from the row that starts at `matrix[row_start]`.
    #[inline(always)]
    pub fn load<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        self,
        simd: S,
        matrix: &[f64],
        row_start: usize,
    ) -> [V; N] {
        let block = &matrix[row_start + self.start..][..self.len];
        let mut vectors = [V::splat(simd, 0.0); N];
        for (k, vector) in vectors.iter_mut().enumerate() {
            *vector = V::from_slice(simd, &block[self.offset(k, N, V::LEN)..][..V::LEN]);
        }
        vectors
    }

    #[inline(always)]
    pub fn store<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        self,
        vectors: [V; N],
        matrix: &mut [f64],
        row_start: usize,
    ) {
        let block = &mut matrix[row_start + self.start..][..self.len];
        for (k, vector) in vectors.iter().enumerate() {
            vector.store_slice(&mut block[self.offset(k, N, V::LEN)..][..V::LEN]);
        }
    }

    #[inline(always)]
    fn offset(self, vector: usize, vectors: usize, lanes: usize) -> usize {
        if vector + 1 < vectors { vector * lanes } else { self.len - lanes }
    }
}

#[inline(always)]
pub(super) fn for_columns<S: Simd>(simd: S, width: usize, mut work: impl ColumnWork) {
    let whole = Block { start: 0, len: width };
    match width {
        0 => {}
        1 => work.single_column(),
        2..=3 => work.vectors::<S, f64x2<S>, 2>(simd, whole),
        4..=7 => work.vectors::<S, f64x4<S>, 2>(simd, whole),
        _ => {
            let mut start = 0;
            while start < width {
                // Three vectors fill half of AVX2's registers. The last block needs a whole vector.
                let len = match width - start {
                    left @ ..=24 => left,
                    25..=31 => 16,
                    _ => 24,
                };
                let block = Block { start, len };
                match len {
                    ..=8 => work.vectors::<S, f64x8<S>, 1>(simd, block),
                    9..=16 => work.vectors::<S, f64x8<S>, 2>(simd, block),
                    _ => work.vectors::<S, f64x8<S>, 3>(simd, block),
                }
                start += len;
            }
        }
    }
}

/// `sums += factor · vectors`
#[inline(always)]
pub(super) fn add_scaled<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
    simd: S,
    sums: &mut [V; N],
    factor: f64,
    vectors: [V; N],
) {
    let factor = V::splat(simd, factor);
    for k in 0..N {
        sums[k] = vectors[k].mul_add(factor, sums[k]);
    }
}
