//! The lazy iterate against plain dense steps.

use approx::assert_relative_eq;
use ndarray::{Array1, aview1};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Domain, LazyIterate};
use crate::problem::Bounds;
use crate::solver::control::row_steps::RowSteps;
use crate::weights::shape::Shape;
use crate::weights::storage::Storage;
use crate::{Design, SparseRows};

const FEATURES: usize = 9;
const WIDTH: usize = 3;
const SHARED: usize = 4;
const WEIGHTS: usize = FEATURES * WIDTH + SHARED;
const FACTORS: [f64; 3] = [1.0, 0.25, 4.0];

fn numbers(random: &mut impl Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

fn check_lazy_steps(convexity: f64, has_drift: bool, has_bounds: bool) {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(3);
    // The first group's rows are stepped eagerly, and some of their weights have bounds.
    let group_of_row: Vec<u8> = (0..WEIGHTS.div_ceil(WIDTH)).map(|row| row as u8 % 3).collect();
    let (factors, is_bounded) = (FACTORS.to_vec(), vec![has_bounds, false, false]);
    let rows = RowSteps { group_of_row, factors, is_bounded, ..RowSteps::default() };
    let limited = if has_bounds { &[0, 2, 10, 28][..] } else { &[] };
    let bounds = Bounds::new().with_limit(limited.iter().copied(), 0.0, 0.1).unwrap();
    let storage = Storage { shape: Shape::new(FEATURES, WIDTH, SHARED).unwrap(), pattern: None };
    let domain = Domain { storage, bounds: &bounds, l1: 0.0 };
    let mut lazy = LazyIterate::new(rows, WIDTH);
    let drift = if has_drift { numbers(random, WEIGHTS) } else { vec![0.0; WEIGHTS] };
    let lazy_drift = has_drift.then_some(&drift[..]);

    // The second round shows that a restart forgets the first.
    for _ in 0..2 {
        let mut dense = numbers(random, WEIGHTS);
        let (mut sum, mut total) = (Array1::zeros(WEIGHTS), 0.0);
        bounds.clip(&mut dense);
        lazy.restart(&dense);
        for time in 1..=300 {
            let mut input = SparseRows::new();
            for _ in 0..2 {
                let row = numbers(random, 2).into_iter();
                input.push_row(row.map(|value| (random.random_range(0..FEATURES), value))).unwrap();
            }
            let design = Design::sparse(&input, FEATURES, WIDTH, SHARED).unwrap();
            let (mut found, mut expected) = ([0.0; 2 * WIDTH + SHARED], [0.0; 2 * WIDTH + SHARED]);
            lazy.add_scores(&design, lazy_drift, 0.0, &mut found);
            design.add_scores(&dense, None, &mut expected);
            assert_relative_eq!(aview1(&found), aview1(&expected), epsilon = 1e-9);

            let (step, part_gradient) =
                (0.3 / f64::from(time).sqrt(), numbers(random, found.len()));
            lazy.set_steps(|factor| step * factor);
            lazy.descend(&design, &part_gradient);
            lazy.shrink(|_| convexity, lazy_drift, domain);
            let mut gradient = drift.clone();
            design.pull_back(&part_gradient, None, &mut gradient);
            for (index, weight) in dense.iter_mut().enumerate() {
                let step = step * FACTORS[index / WIDTH % 3];
                *weight = (*weight - step * gradient[index]) / (1.0 + step * convexity);
            }
            bounds.clip(&mut dense);
            if time > 100 {
                lazy.include(domain.storage, f64::from(time));
                sum.scaled_add(f64::from(time), &aview1(&dense));
                total += f64::from(time);
            }
        }
        let mut average = [0.0; WEIGHTS];
        lazy.write_average(lazy_drift, domain, &mut average);
        assert_relative_eq!(aview1(&average), (sum / total).view(), epsilon = 1e-9);
    }
}

#[test]
fn lazy_steps_equal_dense_steps() {
    // At 30 the scale underflows its limit every few steps, and at 0 it never moves.
    for convexity in [0.0, 0.1, 30.0] {
        for (has_drift, has_bounds) in [(false, false), (true, false), (false, true), (true, true)]
        {
            check_lazy_steps(convexity, has_drift, has_bounds);
        }
    }
}
