//! The variance of the score over all sequences.
//!
//! Under the uniform distribution, each position's main effect and each pair's interaction are
//! uncorrelated with all others, so their variances add up.

use super::lattice::Lattice;

/// Returns half the variance, and adds its gradient to `gradient`.
pub(super) fn half(lattice: Lattice, gradient: &mut [f64]) -> f64 {
    let (labels, size) = (lattice.labels, lattice.labels as f64);
    let pairs = lattice.len.saturating_sub(1);
    let (mut effects, mut interaction, mut variance) = (lattice.unary.to_vec(), Vec::new(), 0.0);
    let (unary_gradient, pair_gradient) = gradient.split_at_mut(effects.len());
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for t in 0..pairs {
        if t == 0 || lattice.per_position {
            (before, after) =
                split(&lattice.transitions[lattice.matrix(t)], labels, &mut interaction);
        }
        let both = &mut effects[t * labels..(t + 2) * labels];
        both.iter_mut().zip(before.iter().chain(&after)).for_each(|(effect, part)| *effect += part);
        for (slope, term) in pair_gradient[lattice.matrix(t)].iter_mut().zip(&interaction) {
            *slope += term / (size * size);
            variance += (term / size).powi(2);
        }
    }
    for row in effects.chunks_exact_mut(labels) {
        let mean = row.iter().sum::<f64>() / size;
        row.iter_mut().for_each(|effect| *effect -= mean);
    }
    for (slope, effect) in unary_gradient.iter_mut().zip(&effects) {
        *slope += effect / size;
        variance += effect * effect / size;
    }
    for t in 0..pairs {
        let rows = pair_gradient[lattice.matrix(t)].chunks_exact_mut(labels);
        for (row, first) in rows.zip(&effects[lattice.row(t)]) {
            for (slope, second) in row.iter_mut().zip(&effects[lattice.row(t + 1)]) {
                *slope += (first + second) / (size * size);
            }
        }
    }
    variance / 2.0
}

/// The row means and column means of a matrix. The remaining interaction terms go to `interaction`.
fn split(matrix: &[f64], labels: usize, interaction: &mut Vec<f64>) -> (Vec<f64>, Vec<f64>) {
    let size = labels as f64;
    let (mut rows, mut columns) = (vec![0.0; labels], vec![0.0; labels]);
    for (index, score) in matrix.iter().enumerate() {
        rows[index / labels] += score / size;
        columns[index % labels] += score / size;
    }
    let mean = rows.iter().sum::<f64>() / size;
    let rest = |(index, score): (usize, &f64)| {
        score - rows[index / labels] - columns[index % labels] + mean
    };
    interaction.clear();
    interaction.extend(matrix.iter().enumerate().map(rest));
    (rows, columns)
}
