//! Passes over whole weight vectors. They are bound by memory, so they use every core.

use ndarray::Array1;
use rayon::prelude::*;

/// Elements for one task. It also fixes the order of summation, whatever the thread count.
pub(crate) const CHUNK: usize = 1 << 15;

pub(crate) fn slice(weights: &Array1<f64>) -> &[f64] {
    weights.as_slice().expect("weights are made contiguous where they enter")
}

pub(crate) fn slice_mut(weights: &mut Array1<f64>) -> &mut [f64] {
    weights.as_slice_mut().expect("weights are made contiguous where they enter")
}

pub(crate) fn zeros(len: usize) -> Array1<f64> {
    crate::kernels::zeros(len).into()
}

/// Gives `buffer` the length `len`. Its contents are then unspecified.
pub(crate) fn sized(buffer: &mut Array1<f64>, len: usize) -> &mut [f64] {
    if buffer.len() != len {
        *buffer = zeros(len);
    }
    slice_mut(buffer)
}

pub(crate) fn zero(target: &mut [f64]) {
    target.par_chunks_mut(CHUNK).for_each(|chunk| chunk.fill(0.0));
}

/// Makes `target` a copy of `source`.
pub(crate) fn copy(target: &mut Array1<f64>, source: &[f64]) {
    update(sized(target, source.len()), source, |_, value| value);
}

/// `target[i] = rule(target[i], source[i])`
pub(crate) fn update(target: &mut [f64], source: &[f64], rule: impl Fn(f64, f64) -> f64 + Sync) {
    target.par_chunks_mut(CHUNK).zip(source.par_chunks(CHUNK)).for_each(|(target, source)| {
        target.iter_mut().zip(source).for_each(|(target, &source)| *target = rule(*target, source));
    });
}

/// The sums of the `N` values that `terms` gives for each pair `(a[i], b[i])`.
pub(crate) fn sums<const N: usize>(
    a: &[f64],
    b: &[f64],
    terms: impl Fn(f64, f64) -> [f64; N] + Sync,
) -> [f64; N] {
    let chunks = a.par_chunks(CHUNK).zip(b.par_chunks(CHUNK));
    let partial: Vec<_> = chunks
        .map(|(a, b)| {
            // Independent lanes let the additions overlap.
            let ((a_lanes, a_rest), (b_lanes, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
            let lanes = a_lanes.iter().zip(b_lanes).fold([[0.0; N]; 4], |sums, (a, b)| {
                std::array::from_fn(|lane| add(sums[lane], terms(a[lane], b[lane])))
            });
            let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| terms(a, b));
            lanes.into_iter().chain(rest).fold([0.0; N], add)
        })
        .collect();
    partial.into_iter().fold([0.0; N], add)
}

#[inline]
pub(crate) fn add<const N: usize>(sums: [f64; N], terms: [f64; N]) -> [f64; N] {
    std::array::from_fn(|k| sums[k] + terms[k])
}
