//! Forward-backward on scaled probabilities. Rows are padded to full cache lines, so each step
//! loads exactly the vectors that the previous step stored.

use fearless_simd::{dispatch, f64x8, prelude::*};

use crate::weights::kernels::{EXP_FLOOR, Kernels, LINE, exp_vector};

/// If all transitions lie within this many μ of each other, the floor of `exp` is harmless. A
/// weight that was raised to `EXP_FLOOR` regains at most twice this in its logarithm, and so stays
/// far below rounding error.
const MIXING_RANGE: f64 = -(EXP_FLOOR + 50.0) / 2.0;

/// With a wider range of transitions, only forward weights above this are safe from that floor.
const TRUSTED_WEIGHT: f64 = 1e-80;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f64; LINE]);

impl Line {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::from_slice(simd, &self.0)
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, vector: f64x8<S>) {
        vector.store_slice(&mut self.0);
    }
}

/// The work tables of one chain. Each row is padded to full cache lines.
#[derive(Default)]
pub(crate) struct Tables {
    forward: Vec<Line>,
    /// The forward weight that flows into each label. The backward pass overwrites it with the
    /// marginal divided by that weight.
    inflow: Vec<Line>,
    factors: Vec<Line>,
    transposed: Vec<Line>,
    row: Vec<Line>,
    /// The transitions and μ from which `factors` was computed. Consecutive chains often share
    /// them.
    transitions: Vec<f64>,
    mu: f64,
    /// The sum of the matrices' largest scores, and whether all are within the mixing range.
    top: f64,
    mixes: bool,
}

/// The scores of a chain of at least one position, with one matrix of transitions or one for each
/// step.
#[derive(Clone, Copy)]
pub(crate) struct ChainScores<'a> {
    pub labels: usize,
    pub unary: &'a [f64],
    pub transitions: &'a [f64],
    pub per_position: bool,
}

impl Kernels {
    /// Writes the marginals of the labels and then of the pairs, and returns μ·ln Z. If scaled
    /// probabilities would be inaccurate, or no path is allowed, it writes nothing and returns
    /// `None`.
    pub fn forward_backward(
        self,
        (chain, mu): (ChainScores, f64),
        tables: &mut Tables,
        marginals: &mut [f64],
    ) -> Option<f64> {
        dispatch!(self.0, simd => {
            set_factors(simd, chain, mu, tables)?;
            let log_partition = forward(simd, chain, mu, tables)?;
            backward(simd, chain, tables, marginals);
            Some(log_partition)
        })
    }
}

/// Copies each row of `scores` into full cache lines, padded with −∞.
#[inline(always)]
fn pad(scores: &[f64], labels: usize, lines: &mut Vec<Line>) {
    let width = labels.div_ceil(LINE);
    lines.resize(scores.len() / labels * width, Line::default());
    for (start, row) in (0..).step_by(labels).zip(lines.chunks_exact_mut(width)) {
        for (first, line) in (0..).step_by(LINE).zip(row) {
            let rest = &scores[start + first..];
            if let Some(full) = rest.first_chunk::<LINE>() {
                let score = |lane: usize| {
                    if first + lane < labels { full[lane] } else { f64::NEG_INFINITY }
                };
                line.0 = std::array::from_fn(score);
            } else {
                line.0 = [f64::NEG_INFINITY; LINE];
                line.0
                    .iter_mut()
                    .zip(&rest[..rest.len().min(labels - first)])
                    .for_each(|(out, score)| *out = *score);
            }
        }
    }
}

/// Writes the first entries of `lines` to `out`.
#[inline(always)]
fn unpad(lines: &[Line], out: &mut [f64]) {
    let (full, rest) = out.as_chunks_mut::<LINE>();
    rest.iter_mut().zip(lines[lines.len() - 1].0).for_each(|(out, value)| *out = value);
    full.iter_mut().zip(lines).for_each(|(out, line)| *out = line.0);
}

/// Turns scores into exp((score − max)/μ), and returns that maximum unless all are −∞.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, lines: &mut [Line], mu: f64) -> Option<f64> {
    let mut highest = lines[0].load(simd);
    for line in &lines[1..] {
        highest = highest.max(line.load(simd));
    }
    // The reciprocal of a subnormal overflows, and 0 · ∞ is NaN.
    let (max, scale) = (highest.reduce_max(), mu.recip().min(f64::MAX));
    for line in lines {
        line.store(exp_vector(simd, line.load(simd) - max, scale));
    }
    (max > f64::NEG_INFINITY).then_some(max)
}

/// `out = Σ entry(i) · row i` over the rows of `matrix`, which are as wide as `out`.
#[inline(always)]
fn product<S: Simd>(
    simd: S,
    entry: impl Fn(usize) -> f64 + Copy,
    matrix: &[Line],
    out: &mut [Line],
) {
    let width = out.len();
    // Three lines fill half of AVX2's registers.
    for (first, out) in (0..).step_by(3).zip(out.chunks_mut(3)) {
        match out.len() {
            1 => product_block::<S, 1>(simd, entry, (matrix, width, first), out),
            2 => product_block::<S, 2>(simd, entry, (matrix, width, first), out),
            _ => product_block::<S, 3>(simd, entry, (matrix, width, first), out),
        }
    }
}

#[inline(always)]
fn product_block<S: Simd, const N: usize>(
    simd: S,
    entry: impl Fn(usize) -> f64,
    (matrix, width, first): (&[Line], usize, usize),
    out: &mut [Line],
) {
    let (mut sums, mut rest, mut index) = ([f64x8::splat(simd, 0.0); N], matrix, 0);
    while let Some((row, others)) = rest.split_at_checked(width) {
        let (factor, row) = (f64x8::splat(simd, entry(index)), &row[first..][..N]);
        for k in 0..N {
            sums[k] = row[k].load(simd).mul_add(factor, sums[k]);
        }
        (rest, index) = (others, index + 1);
    }
    for k in 0..N {
        out[k].store(sums[k]);
    }
}

#[inline(always)]
fn entry(row: &[Line], label: usize) -> f64 {
    row[label / LINE].0[label % LINE]
}

#[inline(always)]
fn set_factors<S: Simd>(simd: S, chain: ChainScores, mu: f64, tables: &mut Tables) -> Option<()> {
    let ChainScores { labels, transitions, per_position, .. } = chain;
    let pairs = tables.transitions.iter().zip(transitions);
    let is_known =
        !per_position && (tables.mu, tables.transitions.len()) == (mu, transitions.len());
    if is_known && pairs.fold(true, |all, (old, new)| all & (old == new)) {
        return Some(());
    }
    tables.transitions.clear();
    (tables.mu, tables.top, tables.mixes) = (mu, 0.0, true);
    pad(transitions, labels, &mut tables.factors);
    let matrices = tables.factors.chunks_exact_mut(labels * labels.div_ceil(LINE));
    for (matrix, scores) in matrices.zip(transitions.chunks_exact(labels * labels)) {
        let max = exponentiate(simd, matrix, mu)?;
        tables.top += max;
        tables.mixes &=
            scores.iter().fold(true, |all, &score| all & (score - max > -MIXING_RANGE * mu));
    }
    if !per_position {
        transpose(&tables.factors, labels, &mut tables.transposed);
        tables.transitions.extend_from_slice(transitions);
    }
    Some(())
}

#[inline(always)]
fn transpose(matrix: &[Line], labels: usize, transposed: &mut Vec<Line>) {
    let width = labels.div_ceil(LINE);
    transposed.clear();
    transposed.resize(labels * width, Line::default());
    for (from, row) in matrix.chunks_exact(width).enumerate() {
        for to in 0..labels {
            transposed[to * width + from / LINE].0[from % LINE] = entry(row, to);
        }
    }
}

#[inline(always)]
fn forward<S: Simd>(simd: S, chain: ChainScores, mu: f64, tables: &mut Tables) -> Option<f64> {
    let (ChainScores { labels, unary, per_position, .. }, mixes) = (chain, tables.mixes);
    let (len, width) = (unary.len() / labels, labels.div_ceil(LINE));
    let mut shift = tables.top * if per_position { 1 } else { len - 1 } as f64;
    let Tables { forward, inflow, factors, .. } = tables;
    pad(unary, labels, forward);
    for row in forward.chunks_exact_mut(width) {
        shift += exponentiate(simd, row, mu)?;
    }
    inflow.resize(forward.len(), Line::default());
    let (mut log_scale, mut scale) = (0.0, 1.0);
    for t in 0..len {
        let (earlier, row) = forward[..(t + 1) * width].split_at_mut(t * width);
        if let Some(step) = t.checked_sub(1) {
            let matrix =
                &factors[usize::from(per_position) * step * labels * width..][..labels * width];
            let (previous, inflow) = (&earlier[step * width..], &mut inflow[t * width..][..width]);
            product(simd, |from| entry(previous, from), matrix, inflow);
            for (line, inflow) in row.iter_mut().zip(inflow) {
                line.store(line.load(simd) * inflow.load(simd));
            }
        }
        let is_inaccurate = |weight: f64| weight > 0.0 && weight < TRUSTED_WEIGHT;
        if !mixes && row.iter().any(|line| line.0.into_iter().any(is_inaccurate)) {
            return None;
        }
        let mut sums = row[0].load(simd);
        for line in &row[1..] {
            sums += line.load(simd);
        }
        let total = sums.reduce_sum();
        for line in row {
            line.store(line.load(simd) * total.recip());
        }
        scale *= total;
        if scale == 0.0 {
            return None;
        }
        // The logarithm is taken only when the running product nears overflow or underflow.
        if !(1e-100..1e100).contains(&scale) {
            log_scale += std::mem::replace(&mut scale, 1.0).ln();
        }
    }
    Some(shift + mu * (log_scale + scale.ln()))
}

#[inline(always)]
fn backward<S: Simd>(simd: S, chain: ChainScores, tables: &mut Tables, marginals: &mut [f64]) {
    let (Tables { forward, inflow: ratios, factors, transposed, row, .. }, labels) =
        (tables, chain.labels);
    let (len, width) = (chain.unary.len() / labels, labels.div_ceil(LINE));
    let ((marginals, pairs), size) = (marginals.split_at_mut(len * labels), labels * width);
    row.clear();
    row.extend_from_slice(&forward[(len - 1) * width..]);
    for t in (0..len).rev() {
        unpad(row, &mut marginals[t * labels..][..labels]);
        let Some(step) = t.checked_sub(1) else { break };
        if chain.per_position {
            transpose(&factors[step * size..][..size], labels, transposed);
        }
        let ratio = &mut ratios[t * width..][..width];
        for (ratio, marginal) in ratio.iter_mut().zip(&*row) {
            // Where nothing flows in, the marginal is zero too.
            ratio.store(marginal.load(simd) / ratio.load(simd).max(f64::MIN_POSITIVE));
        }
        let ratio = &*ratio;
        product(simd, |to| entry(ratio, to), transposed, row);
        for (line, weight) in row.iter_mut().zip(&forward[step * width..]) {
            line.store(line.load(simd) * weight.load(simd));
        }
    }
    let steps = if chain.per_position { 1 } else { len - 1 };
    for (first, (matrix, pairs)) in
        factors.chunks_exact(size).zip(pairs.chunks_exact_mut(labels * labels)).enumerate()
    {
        let (weights, ratios) =
            (&forward[first * width..], &ratios[(first + 1) * width..][..steps * width]);
        for (from, (factor_row, out)) in
            matrix.chunks_exact(width).zip(pairs.chunks_exact_mut(labels)).enumerate()
        {
            product(simd, |t| weights[t * width + from / LINE].0[from % LINE], ratios, row);
            for (line, factor) in row.iter_mut().zip(factor_row) {
                line.store(line.load(simd) * factor.load(simd));
            }
            unpad(row, out);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::weights::kernels::tests::{assert_close, for_each_case};

    #[test]
    fn forward_backward_sums_over_all_paths() {
        for_each_case(|kernels, labels, numbers| {
            let (per_position, len) = (labels % 2 == 0, if labels < 27 { 3 } else { 2 });
            let matrices = if per_position { len - 1 } else { 1 };
            let mut scores = numbers((len + matrices * labels) * labels);
            scores.iter_mut().skip(6).step_by(7).for_each(|score| *score = f64::NEG_INFINITY);
            let (mut expected, mut total) = (vec![0.0; scores.len()], 0.0);
            for path in 0..labels.pow(len as u32) {
                let label = |t: usize| path / labels.pow(t as u32) % labels;
                let pair =
                    |t: usize| (len + t % matrices * labels + label(t)) * labels + label(t + 1);
                let parts = (0..len).map(|t| t * labels + label(t)).chain((0..len - 1).map(pair));
                let weight = (parts.clone().map(|part| scores[part]).sum::<f64>() / 2.0).exp();
                parts.for_each(|part| expected[part] += weight);
                total += weight;
            }
            expected.iter_mut().for_each(|weight| *weight /= total);
            let ((unary, transitions), mut found) =
                (scores.split_at(len * labels), numbers(scores.len()));
            let chain = (ChainScores { labels, unary, transitions, per_position }, 2.0);
            let log_partition = kernels.forward_backward(chain, &mut Tables::default(), &mut found);
            assert_close(&[log_partition.unwrap()], &[2.0 * f64::ln(total)]);
            assert_close(&found, &expected);
        });
    }
}
