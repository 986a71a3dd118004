//! The linear models against matrix products.

use approx::assert_relative_eq;
use ndarray::{Array1, Array2, Axis, concatenate, s};
use proptest::prelude::*;
use structmin::model::{DenseLinear, ScoreModel, SparseLinear};
use structmin::{Error, SparseRows};

use crate::common::{generator, numbers, seeded};

fn assert_products<M: ScoreModel>(model: &M, input: &M::Input, x: &Array2<f64>, width: usize) {
    let random = &mut generator(2);
    let weights = numbers(random, model.num_weights());
    let slope = numbers(random, model.num_parts(input).unwrap());
    // The matrix at the front of `vector` is multiplied, and the shared entries pass through.
    let product = |x: Array2<f64>, vector: &Array1<f64>| {
        let split = x.ncols() * width;
        let matrix = vector.slice(s![..split]).into_shape_with_order((x.ncols(), width)).unwrap();
        concatenate![Axis(0), Array1::from_iter(x.dot(&matrix)), vector.slice(s![split..])]
    };
    let mut scores = vec![f64::NAN; slope.len()];
    model.scores(&weights.to_vec(), input, &mut scores).unwrap();
    assert_relative_eq!(Array1::from(scores), product(x.clone(), &weights), epsilon = 1e-12);
    let mut gradient = vec![1.0; weights.len()];
    model.pull_back(&weights.to_vec(), input, &slope.to_vec(), &mut gradient).unwrap();
    let expected = 1.0 + product(x.t().to_owned(), &slope);
    assert_relative_eq!(Array1::from(gradient), expected, epsilon = 1e-12);
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn both_models_multiply_by_their_features(
        (items, features, width, shared) in (0..4usize, 1..6usize, 1..30usize, 0..40usize),
        seed: u64,
    ) {
        let x = numbers(&mut generator(seed), items * features).mapv(|v| (3.0 * v).round());
        let x = x.into_shape_with_order((items, features)).unwrap();
        let mut rows = SparseRows::new();
        for row in x.rows() {
            rows.push_row(row.iter().copied().enumerate().filter(|&(_, v)| v != 0.0)).unwrap();
        }
        let sparse = SparseLinear::new(features, width).unwrap().with_shared_parts(shared).unwrap();
        assert_products(&sparse, &rows, &x, width);
        let dense = DenseLinear::new(features, width).unwrap().with_shared_parts(shared).unwrap();
        assert_products(&dense, &x, &x, width);
    }
}

#[test]
fn inputs_that_do_not_fit_are_refused() {
    let mut rows = SparseRows::new();
    rows.push_row([(2, 1.0)]).unwrap();
    let before = rows.clone();
    assert!(matches!(rows.push_row([(7, 2.0), (0, f64::NAN)]), Err(Error::NotFinite { .. })));
    assert_eq!(rows, before);
    let narrow = SparseLinear::new(2, 2).unwrap();
    assert!(matches!(narrow.num_parts(&rows), Err(Error::Index { index: 2, .. })));
    let model = SparseLinear::new(3, 2).unwrap();
    assert!(matches!(model.scores(&[0.0; 5], &rows, &mut [0.0; 2]), Err(Error::Length { .. })));
    let dense = DenseLinear::new(3, 2).unwrap();
    assert!(matches!(dense.num_parts(&Array2::zeros((2, 4))), Err(Error::Length { .. })));
    assert!(dense.num_parts(&Array2::zeros((3, 2)).reversed_axes()).is_err());
    assert!(SparseLinear::new(usize::MAX, 2).is_err() && SparseLinear::new(1, 0).is_err());
}
