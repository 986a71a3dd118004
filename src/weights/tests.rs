//! Designs under a pattern with holes, against the dense matrix written out.

use approx::assert_relative_eq;
use ndarray::aview1;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::kernels::{Blend, RowScales};
use super::pattern::Pattern;
use super::penalty::soft;
use super::shape::Shape;
use crate::{Design, SparseRows};

const FEATURES: usize = 12;
const DENSE_ROWS: usize = 5;

fn is_kept(row: usize, column: usize) -> bool {
    row >= FEATURES || !(row + column).is_multiple_of(3)
}

fn pattern(shape: Shape) -> Pattern {
    let mut pattern = Pattern::new(shape, DENSE_ROWS).with_holes(is_kept);
    for row in DENSE_ROWS..FEATURES {
        let columns = (0..shape.width).filter(|&column| is_kept(row, column));
        columns.for_each(|column| pattern.push(row, column));
    }
    pattern
}

fn check(width: usize, has_pattern: bool, threshold: f64) {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(width as u64);
    let (shape, mut input) = (Shape::new(FEATURES, width, width + 1).unwrap(), SparseRows::new());
    for _ in 0..4 {
        input
            .push_row([1.0, 1.0, -0.5, 2.0, 1.0].map(|x| (random.random_range(0..FEATURES), x)))
            .unwrap();
    }
    let (with_holes, dense) =
        (pattern(shape), Design::sparse(&input, FEATURES, width, width + 1).unwrap());
    let design = dense.with_pattern(has_pattern.then_some(&with_holes));
    let (storage, parts) = (design.storage(), design.num_parts());
    let mut draw = |len| Vec::from_iter((0..len).map(|_| random.random_range(-1.0..1.0)));
    let group_of_row = &Vec::from_iter((0..shape.num_rows()).map(|row| row as u8 % 2));

    let (first, second) = (draw(shape.num_weights()), draw(shape.num_weights()));
    let of_group = &[[0.5, -1.0, threshold], [2.0, 0.25, 2.0 * threshold]];
    let blended = Vec::from_iter((0..first.len()).map(|at| {
        let [a, b, threshold] = of_group[at / width % 2];
        let is_there = !has_pattern || is_kept(at / width, at % width);
        f64::from(is_there) * soft(a * first[at] + b * second[at], threshold)
    }));
    let (first, second) = (&storage.restrict(&first), &storage.restrict(&second));
    let blend = Blend { first, second, group_of_row, of_group, is_thresholded: threshold > 0.0 };
    let (mut found, mut expected) = (vec![0.0; parts], vec![0.0; parts]);
    design.add_blended_scores(blend, &mut found);
    dense.add_scores(&blended, None, &mut expected);
    assert_relative_eq!(aview1(&found), aview1(&expected), epsilon = 1e-12);

    let (gradient, scales) = (draw(parts), Some(RowScales { group_of_row, of_group: &[0.5, 3.0] }));
    let (mut expected, mut found) = (vec![0.0; shape.num_weights()], vec![0.0; first.len()]);
    dense.pull_back(&gradient, scales, &mut expected);
    design.pull_back(&gradient, scales, &mut found);
    assert_relative_eq!(aview1(&found), aview1(&storage.restrict(&expected)), epsilon = 1e-12);
    for cut in 0..=shape.num_rows() {
        let (mut sharded, ranges) = (vec![0.0; found.len()], [0..cut, cut..shape.num_rows()]);
        for mut shard in storage.shards(&mut sharded, ranges.into_iter()) {
            shard.pull_back(&design, design.nonzero_blocks(&gradient), scales);
        }
        assert_eq!(sharded, found, "cut at row {cut}");
    }
}

#[test]
fn blends_pull_backs_and_shards_agree_with_the_dense_matrix() {
    for width in [1, 3, 7, 8, 22, 41] {
        for (has_pattern, threshold) in [(false, 0.0), (false, 0.3), (true, 0.0), (true, 0.3)] {
            check(width, has_pattern, threshold);
        }
    }
}
