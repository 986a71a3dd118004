//! Sums of rows that are stored in either precision.

use std::ops::{Deref, DerefMut};

use fearless_simd::dispatch;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Features, Kernels, RowScales, memory, prefetch};
use crate::file::fields::packed;
use crate::file::packed::Packed;
use crate::weights::penalty::soft;

/// The sum of rows of up to this many entries stays in the registers.
pub(crate) const NARROW: usize = 32;

/// Wider rows are added up in groups of this many, a block of columns at a time.
const GROUP: usize = 48;

const LINE_BYTES: usize = 64;

/// `f32` or `f64`.
pub(crate) trait Real: Copy + Default + Into<f64> + Serialize + DeserializeOwned {
    fn narrow(value: f64) -> Self;

    #[inline(always)]
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Real for f32 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline(always)]
    fn narrow(value: f64) -> Self {
        value
    }
}

/// A slice that begins where a cache line does.
#[derive(Debug, Default)]
pub(crate) struct Aligned<F> {
    entries: Vec<F>,
    start: usize,
}

impl<F: Real> Aligned<F> {
    pub fn zeros(len: usize) -> Self {
        let mut entries: Vec<F> = memory::with_room(len + LINE_BYTES);
        let start = entries.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<F>();
        entries.resize(start + len, F::default());
        Self { entries, start }
    }
}

impl<F: Clone> Clone for Aligned<F> {
    fn clone(&self) -> Self {
        Self { entries: self.to_vec(), start: 0 }
    }
}

impl<F> Deref for Aligned<F> {
    type Target = [F];

    #[inline(always)]
    fn deref(&self) -> &[F] {
        &self.entries[self.start..]
    }
}

impl<F> DerefMut for Aligned<F> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [F] {
        &mut self.entries[self.start..]
    }
}

impl<F: Real> Serialize for Aligned<F> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Packed::new(self.iter().map(|&entry| entry.into())).serialize(out)
    }
}

impl<'de, F: Real> Deserialize<'de> for Aligned<F> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let values: Vec<f64> = packed::deserialize(input)?;
        Ok(Self { entries: values.into_iter().map(F::narrow).collect(), start: 0 })
    }
}

impl Kernels {
    /// `out = Σ value · matrix[row]` after soft thresholds, for rows of at most [`NARROW`] entries with
    /// their padding. The rows `upcoming` are fetched meanwhile.
    pub fn sum_narrow_rows<F: Real>(
        self,
        (matrix, stride): (&[F], usize),
        rows: (Features, &[u32]),
        thresholds: Option<RowScales>,
        out: &mut [f64],
    ) {
        dispatch!(self.0, _ => match stride {
            1 => sum_padded::<F, 1>(matrix, rows, thresholds, out),
            2 => sum_padded::<F, 2>(matrix, rows, thresholds, out),
            4 => sum_padded::<F, 4>(matrix, rows, thresholds, out),
            8 => sum_padded::<F, 8>(matrix, rows, thresholds, out),
            16 => sum_padded::<F, 16>(matrix, rows, thresholds, out),
            24 => sum_padded::<F, 24>(matrix, rows, thresholds, out),
            _ => sum_padded::<F, NARROW>(matrix, rows, thresholds, out),
        });
    }

    /// The same for rows of any width, each of which is dense, or a sparse list of columns.
    pub fn sum_rows<'a, F: Real + 'a>(
        self,
        row_at: impl Fn(usize) -> (&'a [F], &'a [(u32, F)]),
        features: Features,
        thresholds: Option<RowScales>,
        out: &mut [f64],
    ) {
        let (mut dense_rows, mut len) = ([(&[][..], 0.0, 0.0); GROUP], 0);
        out.fill(0.0);
        features.for_each(
            #[inline(always)]
            |row, value| {
                let ((dense, list), threshold) =
                    (row_at(row), thresholds.map_or(0.0, |all| all.of(row)));
                prefetch(dense.as_ptr());
                dense_rows[len] = (dense, value, threshold);
                len += usize::from(!dense.is_empty());
                for &(column, entry) in list {
                    out[column as usize] += value * soft(entry.into(), threshold);
                }
                if len == GROUP {
                    self.add_wide_rows(
                        &dense_rows[..std::mem::take(&mut len)],
                        thresholds.is_some(),
                        out,
                    );
                }
            },
        );
        self.add_wide_rows(&dense_rows[..len], thresholds.is_some(), out);
    }

    /// Each row is padded, and comes with its value and its threshold.
    fn add_wide_rows<F: Real>(self, rows: &[(&[F], f64, f64)], is_soft: bool, out: &mut [f64]) {
        let mut start = 0;
        dispatch!(self.0, _ => while let Some(row) = rows.first().filter(|_| start < out.len()) {
            start += match row.0.len() - start {
                64.. => add_columns::<F, 64>(rows, is_soft, start, out),
                32.. => add_columns::<F, 32>(rows, is_soft, start, out),
                16.. => add_columns::<F, 16>(rows, is_soft, start, out),
                8.. => add_columns::<F, 8>(rows, is_soft, start, out),
                _ => add_columns::<F, 1>(rows, is_soft, start, out),
            };
        });
    }

    /// ‖·‖² and ‖·‖₁ after a soft threshold.
    pub fn norms<F: Real>(self, entries: &[F], threshold: f64) -> [f64; 2] {
        let (mut squares, mut sizes) = ([0.0; 16], [0.0; 16]);
        let (chunks, rest) = entries.as_chunks::<16>();
        dispatch!(self.0, _ => for chunk in chunks {
            for k in 0..16 {
                let weight = soft(chunk[k].into(), threshold);
                (squares[k], sizes[k]) = (squares[k] + weight * weight, sizes[k] + weight.abs());
            }
        });
        let rest = rest.iter().map(|&entry| soft(entry.into(), threshold));
        let sums = [squares.iter().sum(), sizes.iter().sum()];
        rest.fold(sums, |[squares, sizes], weight| {
            [squares + weight * weight, sizes + weight.abs()]
        })
    }
}

/// Returns `N`.
#[inline(always)]
fn add_columns<F: Real, const N: usize>(
    rows: &[(&[F], f64, f64)],
    is_soft: bool,
    start: usize,
    out: &mut [f64],
) -> usize {
    let mut sums = [0.0; N];
    for &(row, value, least) in rows {
        let row = &row[start..][..N];
        for line in 0..size_of::<[F; N]>() / LINE_BYTES {
            prefetch(row.as_ptr_range().end.cast::<u8>().wrapping_add(LINE_BYTES * line));
        }
        for k in 0..N {
            sums[k] += value * if is_soft { soft(row[k].into(), least) } else { row[k].into() };
        }
    }
    for (out, sum) in out[start..].iter_mut().zip(&{ sums }) {
        *out += sum;
    }
    N
}

#[inline(always)]
fn sum_padded<F: Real, const N: usize>(
    matrix: &[F],
    (features, upcoming): (Features, &[u32]),
    thresholds: Option<RowScales>,
    out: &mut [f64],
) {
    let (rows, mut sums, mut upcoming) = (matrix.as_chunks::<N>().0, [0.0; N], upcoming.iter());
    let fetch = |&row: &u32| {
        let start = rows.as_ptr().wrapping_add(row as usize).cast::<u8>();
        for line in 0..size_of::<[F; N]>().div_ceil(LINE_BYTES) {
            prefetch(start.wrapping_add(LINE_BYTES * line));
        }
    };
    // Two loops, so that neither asks for the thresholds at each row.
    match thresholds {
        None => features.for_each(
            #[inline(always)]
            |row, value| {
                upcoming.next().map(fetch);
                let row = rows[row];
                for k in 0..N {
                    sums[k] += value * row[k].into();
                }
            },
        ),
        Some(thresholds) => features.for_each(
            #[inline(always)]
            |row, value| {
                upcoming.next().map(fetch);
                let (row, least) = (rows[row], thresholds.of(row));
                for k in 0..N {
                    sums[k] += value * soft(row[k].into(), least);
                }
            },
        ),
    }
    upcoming.for_each(fetch);
    out.copy_from_slice(&{ sums }[..out.len()]);
}
