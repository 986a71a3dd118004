//! Passes over whole weight vectors. They are bound by memory, so they use every core.

use std::ops::Range;

use ndarray::Array1;

use crate::parallel;

/// Elements for one task. It also fixes the order of summation, whatever the thread count.
pub(crate) const CHUNK: usize = 1 << 15;

pub(crate) fn slice(weights: &Array1<f64>) -> &[f64] {
    weights.as_slice().expect("weights are made contiguous where they enter")
}

pub(crate) fn slice_mut(weights: &mut Array1<f64>) -> &mut [f64] {
    weights.as_slice_mut().expect("weights are made contiguous where they enter")
}

pub(crate) fn zeros(len: usize) -> Array1<f64> {
    crate::weights::kernels::zeros(len).into()
}

/// Gives `buffer` the length `len`. Its contents are then unspecified.
pub(crate) fn sized(buffer: &mut Array1<f64>, len: usize) -> &mut [f64] {
    if buffer.len() != len {
        *buffer = zeros(len);
    }
    slice_mut(buffer)
}

/// The most sums of one sweep.
const SUMS: usize = 4;

type ChunkWork<'a> = dyn Fn(usize, &mut [f64]) -> [f64; SUMS] + Sync + 'a;

/// It is not generic, so that it is compiled once and not for every sweep.
fn run(chunks: Vec<&mut [f64]>, work: &ChunkWork) -> [f64; SUMS] {
    let sums = parallel::map(chunks.into_iter().enumerate(), |(n, chunk)| work(n, chunk));
    sums.into_iter().fold([0.0; SUMS], add)
}

fn resized<const N: usize, const M: usize>(sums: [f64; N]) -> [f64; M] {
    const { assert!(N <= SUMS && M <= SUMS) };
    std::array::from_fn(|k| sums.get(k).copied().unwrap_or(0.0))
}

/// Gives `work` each `len` entries of `target`, with their start. Returns the sums of its results.
pub(crate) fn in_chunks<const N: usize>(
    target: &mut [f64],
    len: usize,
    work: impl Fn(usize, &mut [f64]) -> [f64; N] + Sync,
) -> [f64; N] {
    resized(run(target.chunks_mut(len).collect(), &|n, chunk| resized(work(n * len, chunk))))
}

/// The sums of what `work` gives for each chunk of `0..len`.
pub(crate) fn in_ranges<const N: usize>(
    len: usize,
    work: impl Fn(Range<usize>) -> [f64; N] + Sync,
) -> [f64; N] {
    let empty_chunks = (0..len.div_ceil(CHUNK)).map(|_| Default::default()).collect();
    resized(run(empty_chunks, &|n, _| resized(work(n * CHUNK..len.min((n + 1) * CHUNK)))))
}

pub(crate) fn zero(target: &mut [f64]) {
    in_chunks(target, CHUNK, |_, chunk| {
        chunk.fill(0.0);
        []
    });
}

/// Makes `target` a copy of `source`.
pub(crate) fn copy(target: &mut Array1<f64>, source: &[f64]) {
    update(sized(target, source.len()), source, |_, value| value);
}

/// `target[i] = rule(target[i], source[i])`
pub(crate) fn update(target: &mut [f64], source: &[f64], rule: impl Fn(f64, f64) -> f64 + Sync) {
    in_chunks(target, CHUNK, |start, target| {
        let pairs = target.iter_mut().zip(&source[start..]);
        pairs.for_each(|(target, &source)| *target = rule(*target, source));
        []
    });
}

/// The sums of the `N` values that `terms` gives for each pair `(a[i], b[i])`.
pub(crate) fn sums<const N: usize>(
    a: &[f64],
    b: &[f64],
    terms: impl Fn(f64, f64) -> [f64; N] + Sync,
) -> [f64; N] {
    in_ranges(a.len().min(b.len()), |range| {
        // Independent lanes let the additions overlap.
        let (a_lanes, a_rest) = a[range.clone()].as_chunks::<4>();
        let (b_lanes, b_rest) = b[range].as_chunks::<4>();
        let lanes = a_lanes.iter().zip(b_lanes).fold([[0.0; N]; 4], |sums, (a, b)| {
            std::array::from_fn(|lane| add(sums[lane], terms(a[lane], b[lane])))
        });
        let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| terms(a, b));
        lanes.into_iter().chain(rest).fold([0.0; N], add)
    })
}

#[inline]
pub(crate) fn add<const N: usize>(sums: [f64; N], terms: [f64; N]) -> [f64; N] {
    std::array::from_fn(|k| sums[k] + terms[k])
}
