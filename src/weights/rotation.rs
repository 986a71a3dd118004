//! An orthogonal map that turns the main directions of some features into features of their own.
//!
//! A step for each row cannot undo a large mean that many features share, or any other strong
//! correlation. After the rotation it can. Scores and ‖w‖ stay the same, and so does the objective.

use serde::{Deserialize, Serialize};

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};

/// Rounds of subspace iteration. They leave only directions of like variance mixed, which does no
/// harm.
const ROUNDS: usize = 2;

/// Q = I − left·rightᵀ on the features `rows`, as a product of Householder reflections.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rotation {
    /// In rising order.
    pub rows: Vec<usize>,
    pub left: Array2<f64>,
    pub right: Array2<f64>,
}

impl Rotation {
    /// Finds up to `rank` directions. `sample` has the values of `rows` for some items.
    pub fn fit(rows: Vec<usize>, sample: ArrayView2<f64>, rank: usize) -> Self {
        let squares = sample.map_axis(Axis(0), |column| column.dot(&column));
        let mut largest = Vec::from_iter(0..rows.len());
        largest.sort_by(|&a, &b| squares[b].total_cmp(&squares[a]));
        largest.truncate(rank);
        let mut scores = sample.select(Axis(1), &largest);
        let mut rotation = Self { rows, left: Array2::zeros((0, 0)), right: Array2::zeros((0, 0)) };
        for _ in 0..ROUNDS {
            let pivots = rotation.orthogonalise(scores.t().dot(&sample));
            let mut axes = -rotation.left.dot(&rotation.right.select(Axis(0), &pivots).t());
            pivots.iter().enumerate().for_each(|(column, &row)| axes[[row, column]] += 1.0);
            scores = sample.dot(&axes);
        }
        rotation
    }

    /// Sets the rotation to the Q of a QR decomposition of `vectors`, one in each row. Each is
    /// reflected onto the nearest unused axis, so that uncorrelated features stay as they are.
    /// Returns those axes.
    fn orthogonalise(&mut self, mut vectors: Array2<f64>) -> Vec<usize> {
        let mut pivots = Vec::new();
        let [mut left, mut right] = [(); 2].map(|()| Array2::zeros(vectors.dim()));
        for next in 0..vectors.nrows() {
            let mut normal: Array1<f64> = vectors.row(next).to_owned();
            pivots.iter().for_each(|&pivot| normal[pivot] = 0.0);
            let by_size = |&a: &usize, &b: &usize| normal[a].abs().total_cmp(&normal[b].abs());
            let pivot = (0..normal.len()).max_by(by_size).unwrap_or(0);
            if !normal[pivot].is_normal() {
                continue;
            }
            normal /= normal[pivot];
            normal[pivot] += normal.dot(&normal).sqrt();
            normal *= (2.0 / normal.dot(&normal)).sqrt();
            for mut later in vectors.slice_mut(s![next + 1.., ..]).rows_mut() {
                later.scaled_add(-later.dot(&normal), &normal);
            }
            let mut rotated = normal.clone();
            for (left, right) in left.rows().into_iter().zip(right.rows()).take(pivots.len()) {
                rotated.scaled_add(-right.dot(&normal), &left);
            }
            left.row_mut(pivots.len()).assign(&rotated);
            right.row_mut(pivots.len()).assign(&normal);
            pivots.push(pivot);
        }
        [self.left, self.right] = [left, right].map(|factor: Array2<f64>| {
            factor.slice(s![..pivots.len(), ..]).t().as_standard_layout().into_owned()
        });
        pivots
    }

    /// Whether its sizes agree, as those from a damaged file may not.
    pub fn is_sound(&self) -> bool {
        let fits = self.left.dim() == self.right.dim() && self.left.nrows() == self.rows.len();
        fits && self.rows.is_sorted_by(|a, b| a < b)
    }

    /// Rotates the values of some items, one in each row.
    pub fn rotate_items(&self, items: &mut Array2<f64>) {
        general_mat_mul(-1.0, &items.dot(&self.left), &self.right.t(), 1.0, items);
    }

    /// Takes weights, or a gradient, to the rotated features.
    pub fn rotate(&self, weights: &mut [f64], width: usize) {
        self.subtract(&self.right, &self.left, weights, width);
    }

    pub fn rotate_back(&self, weights: &mut [f64], width: usize) {
        self.subtract(&self.left, &self.right, weights, width);
    }

    /// W ← W − a·bᵀ·W
    fn subtract(&self, a: &Array2<f64>, b: &Array2<f64>, weights: &mut [f64], width: usize) {
        let place = |(row, column): (usize, usize)| self.rows[row] * width + column;
        let block = Array2::from_shape_fn((self.rows.len(), width), |at| weights[place(at)]);
        a.dot(&b.t().dot(&block)).indexed_iter().for_each(|(at, x)| weights[place(at)] -= x);
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn noise(shape: (usize, usize), seed: u64) -> Array2<f64> {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
        Array2::from_shape_simple_fn(shape, || random.random_range(-1.0..1.0))
    }

    #[test]
    fn scores_and_lengths_stay_and_a_shared_mean_becomes_one_feature() {
        for (items, rank) in [(200, 1), (200, 3), (200, 9), (2, 9), (1, 9)] {
            let sample = noise((items, 6), 1) + 1e3;
            let rotation = Rotation::fit(vec![0, 1, 2, 4, 5, 6], sample.view(), rank);
            let (weights, mut rotated_sample) = (noise((8, 2), 2), sample.clone());
            let mut rotated = weights.clone();
            rotation.rotate(rotated.as_slice_mut().unwrap(), 2);
            rotation.rotate_items(&mut rotated_sample);

            let block = |weights: &Array2<f64>| weights.select(Axis(0), &rotation.rows);
            assert_abs_diff_eq!(
                rotated_sample.dot(&block(&rotated)),
                sample.dot(&block(&weights)),
                epsilon = 1e-10
            );
            assert_abs_diff_eq!(rotated.pow2().sum(), weights.pow2().sum(), epsilon = 1e-13);
            let is_large = |column: &ndarray::ArrayView1<f64>| column.iter().any(|x| x.abs() > 3.0);
            assert_eq!(rotated_sample.columns().into_iter().filter(is_large).count(), 1);
            rotation.rotate_back(rotated.as_slice_mut().unwrap(), 2);
            assert_abs_diff_eq!(rotated, weights, epsilon = 1e-14);
        }
    }
}
