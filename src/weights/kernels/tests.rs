//! Each kernel against a plain loop, on this processor's instructions and on the fallback.

use approx::assert_relative_eq;
use fearless_simd::Level;
use ndarray::aview1;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{EXP_FLOOR, Features, Kernels, RowScales, Rows, Selection};

const ROWS: usize = 7;

/// Calls `test` for every instruction set at hand, with widths that cover every kind of block.
pub fn for_each_case(test: impl Fn(Kernels, usize, &mut dyn FnMut(usize) -> Vec<f64>)) {
    let mut levels = vec![Level::fallback(), Level::new()];
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        levels.extend(Level::new().as_sse4_2().map(Level::Sse4_2));
    }
    for level in levels {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut numbers = |len| (0..len).map(|_| random.random_range(-3.0..3.0)).collect();
        for width in 1..=80 {
            test(Kernels(level), width, &mut numbers);
        }
    }
}

pub fn assert_close(found: &[f64], expected: &[f64]) {
    assert_relative_eq!(aview1(found), aview1(expected), epsilon = 1e-13, max_relative = 1e-13);
}

#[test]
fn max_plus_is_exact() {
    for_each_case(|kernels, width, numbers| {
        let (vector, mut matrix, mut out) = (numbers(ROWS), numbers(ROWS * width), numbers(width));
        matrix.iter_mut().step_by(3).for_each(|entry| *entry = f64::NEG_INFINITY);
        let column = |j| (0..ROWS).map(|i| vector[i] + matrix[i * width + j]).reduce(f64::max);
        let expected: Vec<f64> = (0..width).map(|j| out[j] + column(j).unwrap()).collect();
        kernels.add_max_plus(&vector, &matrix, &mut out);
        assert_eq!(out, expected);
    });
}

#[test]
fn relaxing_keeps_the_better_offer_and_finds_the_best() {
    for_each_case(|kernels, width, numbers| {
        let (mut best, gains, prices) = (numbers(width), numbers(width), numbers(width));
        let expected: Vec<f64> =
            (0..width).map(|j| best[j].max(0.5 + gains[j] - prices[j])).collect();
        let largest = kernels.relax(&mut best, 0.5, &gains, &prices);
        assert_eq!(best, expected);
        assert!(best.iter().all(|&value| value <= largest));
        assert_eq!(best[kernels.position(&best, largest)], largest);
        assert_eq!(kernels.position(&best, largest + 1.0), width);
    });
}

#[test]
fn reductions_see_every_entry() {
    for_each_case(|kernels, width, numbers| {
        let (a, b) = (numbers(width), numbers(width));
        for position in 0..width {
            let with = |value| [&a[..position], &[value], &a[position + 1..]].concat();
            assert_eq!(kernels.max(&with(9.0)), 9.0);
            let sum = (a[position] + b[position]) + 30.0;
            assert_eq!(kernels.max_of_sums([&a, &b, &with(30.0)]), sum);
            assert!(kernels.all_within(&with(f64::NEG_INFINITY), 3.0));
            for bad in [f64::NAN, f64::INFINITY, -4.0] {
                assert!(!kernels.all_within(&with(bad), 3.0));
            }
        }
    });
}

#[test]
fn exp_matches_the_standard_library() {
    for_each_case(|kernels, width, numbers| {
        let mut values: Vec<f64> = numbers(width).iter().map(|v| -v.powi(6)).collect();
        values.extend([0.0, f64::NEG_INFINITY, -1e300]);
        let exact = |&v: &f64| if v.is_finite() { (v / 2.0).max(EXP_FLOOR).exp() } else { 0.0 };
        let expected: Vec<f64> = values.iter().map(exact).collect();
        kernels.exp(&mut values, 2.0);
        assert_relative_eq!(
            aview1(&values),
            aview1(&expected),
            epsilon = 0.0,
            max_relative = 1e-15
        );
    });
}

#[test]
fn gather_and_scatter_weigh_each_row() {
    const INDICES: [u32; 5] = [6, 1, 3, 1, 0];
    for_each_case(|kernels, width, numbers| {
        let stride = width + width % 3;
        let (matrix, values, delta) = (numbers(ROWS * stride), numbers(5), numbers(width));
        let scales = RowScales { group_of_row: &[0, 1, 0, 1, 0, 1, 0], of_group: &[0.5, -2.0] };
        for (units, scales) in [(5, None), (2, None), (0, Some(scales)), (3, Some(scales))] {
            let features = Features { indices: &INDICES, values: &values[units..] };
            let (mut expected_sum, mut expected_matrix) = (delta.clone(), matrix.clone());
            for (position, row) in INDICES.map(|row| row as usize).into_iter().enumerate() {
                let value = if position < units { 1.0 } else { values[position] };
                let factor = value * scales.map_or(1.0, |s| s.of(row));
                for j in 0..width {
                    expected_sum[j] += factor * matrix[row * stride + j];
                    expected_matrix[row * stride + j] += factor * delta[j];
                }
            }
            let rows = Rows { stride, features, scales, upcoming: &[2, 900, 4, 0, 1, 1] };
            let (mut sum, mut updated) = (delta.clone(), matrix.clone());
            kernels.gather(&matrix, rows, &mut sum);
            assert_close(&sum, &expected_sum);
            kernels.scatter(&mut updated, rows, &delta);
            assert_close(&updated, &expected_matrix);
        }
    });
}

#[test]
fn a_selection_keeps_the_features_of_its_rows_with_their_values() {
    let mut selection = Selection::default();
    selection.select(Features { indices: &[6, 1, 3, 2, 5, 4], values: &[0.5, 7.0, -1.0] }, &(2..5));
    assert_eq!(Vec::from_iter(selection.features().iter()), [(1, 1.0), (0, 0.5), (2, -1.0)]);
}
