//! Rank, basis and singular values: by Gram-Schmidt, or with the feature `lapack` by its SVD.

use linfa_linalg::norm::Norm;
use ndarray::{Array1, Array2, Axis};

use crate::{Error, Result};

/// A direction is part of a span if it is at least this long, among columns of length one.
const RANK_TOLERANCE: f64 = 1e-9;

/// An orthonormal basis of the span of the columns, as columns.
pub(super) fn orthonormal_basis(matrix: &Array2<f64>) -> Result<Array2<f64>> {
    let columns = unit_columns(matrix);
    if columns.is_empty() {
        return Ok(Array2::zeros((matrix.nrows(), 0)));
    }
    #[cfg(feature = "lapack")]
    return by_svd(columns);
    #[cfg(not(feature = "lapack"))]
    Ok(by_gram_schmidt(columns))
}

/// From the largest down.
pub(super) fn singular_values(matrix: &Array2<f64>) -> Result<Vec<f64>> {
    #[cfg(feature = "lapack")]
    let values = ndarray_linalg::SVD::svd(matrix, false, false).map_err(Error::internal)?.1;
    #[cfg(not(feature = "lapack"))]
    let values = linfa_linalg::svd::SVD::svd(matrix, false, false).map_err(Error::internal)?.1;
    let mut values = values.to_vec();
    values.sort_by(|a, b| b.total_cmp(a));
    Ok(values)
}

/// The length of the shortest x with `matrix`·x = b, for each column b of `targets`. The rows of
/// `matrix` are independent.
pub(super) fn shortest_solutions(matrix: &Array2<f64>, targets: &Array2<f64>) -> Array1<f64> {
    let (mut rows, mut targets) = (matrix.clone(), targets.clone());
    for done in 0..rows.nrows() {
        let length = rows.row(done).norm_l2();
        let (row, target) = (&rows.row(done) / length, &targets.row(done) / length);
        targets.row_mut(done).assign(&target);
        for later in done + 1..rows.nrows() {
            let overlap = rows.row(later).dot(&row);
            rows.row_mut(later).scaled_add(-overlap, &row);
            targets.row_mut(later).scaled_add(-overlap, &target);
        }
    }
    targets.map_axis(Axis(0), |column| column.norm_l2())
}

/// The non-zero columns, scaled to length one.
fn unit_columns(matrix: &Array2<f64>) -> Vec<Array1<f64>> {
    let columns = matrix.columns().into_iter().filter(|column| column.norm_l2() > 1e-150);
    columns.map(|column| &column / column.norm_l2()).collect()
}

/// Gram-Schmidt with column pivoting, which reveals the rank.
#[cfg(any(test, not(feature = "lapack")))]
fn by_gram_schmidt(mut remainders: Vec<Array1<f64>>) -> Array2<f64> {
    let (len, mut basis) = (remainders[0].len(), Vec::<Array1<f64>>::new());
    while !remainders.is_empty() && basis.len() < len {
        let lengths = remainders.iter().map(Norm::norm_l2);
        let mut next = remainders.swap_remove(super::search::argmax(lengths));
        // `next` has been orthogonalised once already. This second pass makes it accurate.
        basis.iter().for_each(|earlier| next.scaled_add(-next.dot(earlier), earlier));
        let length = next.norm_l2();
        if length < RANK_TOLERANCE {
            break;
        }
        next /= length;
        remainders.iter_mut().for_each(|other| other.scaled_add(-other.dot(&next), &next));
        basis.push(next);
    }
    Array2::from_shape_fn((len, basis.len()), |(row, column)| basis[column][row])
}

#[cfg(feature = "lapack")]
fn by_svd(columns: Vec<Array1<f64>>) -> Result<Array2<f64>> {
    use ndarray_linalg::SVD;

    let matrix = Array2::from_shape_fn((columns[0].len(), columns.len()), |(i, j)| columns[j][i]);
    let (vectors, values, _) = matrix.svd(true, false).map_err(Error::internal)?;
    let rank = values.iter().filter(|&&value| value >= RANK_TOLERANCE).count();
    let vectors = vectors.ok_or_else(|| Error::internal("LAPACK returned no singular vectors"))?;
    Ok(vectors.slice(ndarray::s![.., ..rank]).to_owned())
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Products of thin integer matrices, the 0-1 loss, and an ill-conditioned matrix.
    fn cases() -> Vec<Array2<f64>> {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut cases = vec![
            1.0 - Array2::<f64>::eye(6),
            Array2::from_shape_fn((12, 6), |(i, j)| ((i + j + 1) as f64).recip()),
        ];
        for round in 0..200 {
            let mut draw =
                |shape| Array2::from_shape_simple_fn(shape, || random.random_range(1..4).into());
            let (left, right): (Array2<f64>, Array2<f64>) =
                (draw((2 + round % 9, 1 + round % 5)), draw((1 + round % 5, 1 + round % 7)));
            cases.push(left.dot(&right));
        }
        cases
    }

    #[test]
    fn the_basis_is_orthonormal_and_spans_what_the_singular_values_say() {
        for matrix in cases() {
            let (basis, values) =
                (orthonormal_basis(&matrix).unwrap(), singular_values(&matrix).unwrap());
            assert_abs_diff_eq!(basis.t().dot(&basis), Array2::eye(basis.ncols()), epsilon = 1e-12);
            assert_abs_diff_eq!(basis.dot(&basis.t().dot(&matrix)), matrix, epsilon = 1e-11);
            assert_eq!(values.iter().filter(|&&value| value > 1e-10).count(), basis.ncols());
            let squares: f64 = values.iter().map(|value| value * value).sum();
            assert_abs_diff_eq!(squares.sqrt(), matrix.norm_l2(), epsilon = 1e-10);
        }
    }

    #[cfg(feature = "lapack")]
    #[test]
    fn lapack_agrees_with_the_default_build() {
        for matrix in cases() {
            let [ours, theirs] =
                [by_gram_schmidt(unit_columns(&matrix)), orthonormal_basis(&matrix).unwrap()];
            assert_abs_diff_eq!(ours.dot(&ours.t()), theirs.dot(&theirs.t()), epsilon = 1e-8);
            let mut values = linfa_linalg::svd::SVD::svd(&matrix, false, false).unwrap().1.to_vec();
            values.sort_by(|a, b| b.total_cmp(a));
            assert_abs_diff_eq!(
                &values[..],
                &singular_values(&matrix).unwrap()[..],
                epsilon = 1e-10
            );
        }
    }
}
