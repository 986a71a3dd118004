//! The log loss, the hinges and the cost-weighted losses.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::array;
use proptest::prelude::*;
use rand::Rng;
use structmin::calibration::{Calibration, Exactness, Surrogate};
use structmin::loss::{ExponentialLink, Link, LogisticLink};

use crate::cases::{generator, seeded};
use crate::common::{EPS, free, matrix, random_distribution, random_loss, witnessed_curve};

fn j(eps: f64) -> f64 {
    ((1.0 + eps) * (1.0 + eps).ln() + (1.0 - eps) * (1.0 - eps).ln()) / 2.0
}

fn assert_curve(calibration: &Calibration, kind: Exactness, known: impl Fn(f64) -> f64) {
    for point in witnessed_curve(calibration, &EPS).iter().filter(|point| point.h.is_finite()) {
        assert_eq!(point.kind, kind, "{calibration:?} {point:?}");
        assert_abs_diff_eq!(point.h, known(point.eps), epsilon = 1e-9 + 2e-6 * point.h);
    }
}

fn assert_level(calibration: &Calibration, kind: Exactness, known: f64) {
    let level = calibration.level().unwrap();
    assert_eq!(level.kind, kind);
    assert_abs_diff_eq!(level.value, known, epsilon = 1e-8);
}

#[test]
fn the_log_loss_learns_only_the_zero_one_loss() {
    for loss in ["zero-one:2", "zero-one:3", "zero-one:9"] {
        assert_curve(&free(matrix(loss), Surrogate::Log), Exactness::Exact, j);
        assert_level(&free(matrix(loss), Surrogate::Log), Exactness::Exact, 0.0);
    }
    for loss in ["ordinal:3", "hamming:2"] {
        assert_level(&free(matrix(loss), Surrogate::Log), Exactness::Exact, 1.0 / 6.0);
    }
    assert_relative_eq!(
        free(matrix("zero-one:3"), Surrogate::Log).at(1.0).unwrap().h,
        2.0_f64.ln(),
        max_relative = 1e-9
    );
}

#[test]
fn the_hinge_is_exact_up_to_four_labels() {
    for (alpha, beta) in [(1.0, 1.0), (1.0, 0.4), (3.0, 0.5)] {
        let known = |eps: f64| alpha * (2.0 * eps - alpha + beta).max(0.0) / (alpha + beta);
        assert_curve(
            &free(array![[0.0, alpha], [beta, 0.0]], Surrogate::Hinge),
            Exactness::Exact,
            known,
        );
    }
    for (loss, kind) in [
        ("zero-one:3", Exactness::Exact),
        ("zero-one:4", Exactness::Exact),
        ("zero-one:6", Exactness::UpperBound),
    ] {
        let calibration = free(matrix(loss), Surrogate::Hinge);
        assert_curve(&calibration, kind, |eps| (2.0 * eps - 1.0).max(0.0));
        assert_level(
            &calibration,
            if kind == Exactness::Exact { kind } else { Exactness::LowerBound },
            0.5,
        );
    }
    for loss in ["ordinal:3", "hamming:2"] {
        assert_curve(&free(matrix(loss), Surrogate::Hinge), Exactness::Exact, |eps| {
            (eps / 2.0).max((3.0 * eps - 1.0) / 2.0)
        });
        assert_level(&free(matrix(loss), Surrogate::Hinge), Exactness::Exact, 0.0);
    }
}

#[test]
fn known_witnesses_have_no_excess_surrogate_risk() {
    let (hamming, halves) =
        ([-1., 1e-12, 0., -1., -1., -1., -1., 0.], [0., 0., 0.5, 0., 0., 0., 0., 0.5]);
    for (loss, surrogate, scores, distribution, excess) in [
        ("zero-one:3", Surrogate::Hinge, &[0.0; 3][..], &[0.0, 0.5, 0.5][..], 0.5),
        ("hamming:3", Surrogate::Hinge, &hamming, &halves, 1.0 / 3.0),
        ("ordinal:3", Surrogate::L2(1.0), &[0.0; 3], &[0.4, 0.2, 0.4], 0.1),
    ] {
        let calibration = free(matrix(loss), surrogate);
        let case = calibration.evaluate(scores, distribution).unwrap();
        assert_abs_diff_eq!(case.excess_surrogate_risk, 0.0, epsilon = 1e-9);
        assert_abs_diff_eq!(case.excess_task_risk, excess, epsilon = 1e-12);
        assert!(calibration.level().unwrap().value >= excess - 1e-9);
    }
}

#[test]
fn smoothing_two_labels_has_closed_forms() {
    for mu in [0.1, 0.5, 1.0] {
        let entropy = |eps: f64| {
            let a = f64::exp(1.0 / mu);
            let x = (a * eps + (a * a * eps * eps + 1.0 - eps * eps).sqrt()) / (1.0 - eps);
            mu * ((1.0 + a).ln()
                - (1.0 + eps) / 2.0 * (1.0 + a / x).ln()
                - (1.0 - eps) / 2.0 * (1.0 + a * x).ln())
        };
        assert_curve(
            &free(matrix("zero-one:2"), Surrogate::Entropy(mu)),
            Exactness::Exact,
            entropy,
        );
        assert_curve(&free(matrix("zero-one:2"), Surrogate::L2(mu)), Exactness::Exact, |eps| {
            eps - mu * eps * (1.0 - eps) / (1.0 + eps)
        });
        let [alpha, beta] = [1.0, 0.3];
        let [high, low] = [alpha, beta].map(|cost: f64| 1.0 / (1.0 + (-cost / mu).exp()));
        let unequal = free(array![[0.0, alpha], [beta, 0.0]], Surrogate::Entropy(mu));
        assert_level(&unequal, Exactness::Exact, (beta * high - alpha * low).abs() / (high + low));
    }
}

#[test]
fn smoothing_makes_the_zero_one_loss_consistent_and_the_ordinal_loss_not() {
    let smoothings: [fn(f64) -> Surrogate; 2] = [Surrogate::Entropy, Surrogate::L2];
    for (smoothing, known) in smoothings
        .iter()
        .zip([[0.00143046, 0.0143033, 0.0817287], [0.000667430, 0.00667430, 0.0667430]])
    {
        for (mu, h) in [0.01, 0.1, 1.0].into_iter().zip(known) {
            let calibration = free(matrix("zero-one:3"), smoothing(mu));
            assert_relative_eq!(
                witnessed_curve(&calibration, &[0.25])[0].h,
                h,
                max_relative = 1e-5
            );
            assert_level(&calibration, Exactness::Exact, 0.0);
            // The search, which a multiple of the 0-1 loss skips, finds next to nothing beside it.
            let nearby = matrix("zero-one:3") + array![[0., 1e-7, 0.], [0., 0., 0.], [0., 0., 0.]];
            assert!(free(nearby, smoothing(mu)).level().unwrap().value < 1e-3);
        }
    }
    for (smoothing, known) in
        smoothings.iter().zip([[0.003, 0.112, 0.142, 0.164], [0.0, 0.015, 0.100, 0.161]])
    {
        for (mu, level) in
            [0.1, 0.5, 1.0, 10.0, 1e4].into_iter().zip(known.into_iter().chain([0.1666]))
        {
            let calibration = free(matrix("ordinal:3"), smoothing(mu));
            witnessed_curve(&calibration, &[]);
            assert!(
                (level - 1e-9..level + 1e-3).contains(&calibration.level().unwrap().value),
                "{calibration:?}"
            );
        }
    }
}

/// The quadratic surrogate as a link of a user's.
struct Square;

impl Link for Square {
    fn a(&self, score: f64) -> (f64, f64) {
        (score, 1.0)
    }

    fn b(&self, score: f64) -> (f64, f64) {
        (score * score / 2.0, score)
    }
}

#[test]
fn the_cost_weighted_losses_meet_their_formulas() {
    for (loss, k) in [("zero-one:2", 2.0), ("zero-one:5", 5.0)] {
        assert_curve(
            &free(matrix(loss), Surrogate::cost_weighted(LogisticLink)),
            Exactness::Exact,
            |eps| 2.0 * j(eps) / k,
        );
        let exponential = |eps: f64| 2.0 * (1.0 - (1.0 - eps * eps).sqrt()) / k;
        assert_curve(
            &free(matrix(loss), Surrogate::cost_weighted(ExponentialLink)),
            Exactness::Exact,
            exponential,
        );
    }
    let exact = free(matrix("hamming:3"), Surrogate::Quadratic);
    assert_curve(
        &free(matrix("hamming:3"), Surrogate::cost_weighted(Square)),
        Exactness::UpperBound,
        |eps| exact.at(eps).unwrap().h,
    );
}

proptest! {
    #![proptest_config(seeded(24))]

    /// The diagonal need not be zero.
    #[test]
    fn no_scores_fall_below_a_lower_bound_and_smoothing_stays_near_the_hinge(seed in any::<u64>(), k in 2..6usize) {
        let mut random = generator(seed);
        let (loss, mu) = (random_loss(&mut random, k, k), random.random_range(0.02..0.5));
        let hinge = free(loss.clone(), Surrogate::Hinge).curve(&EPS).unwrap();
        for (surrogate, distance) in [
            (Surrogate::Hinge, 0.0),
            (Surrogate::Entropy(mu), mu * (k as f64).ln()),
            (Surrogate::L2(mu), mu * (1.0 - 1.0 / k as f64) / 2.0),
            (Surrogate::Log, f64::INFINITY),
            (Surrogate::cost_weighted(LogisticLink), f64::INFINITY),
            (Surrogate::cost_weighted(ExponentialLink), f64::INFINITY),
        ] {
            let calibration = free(loss.clone(), surrogate);
            let curve = witnessed_curve(&calibration, &EPS);
            for (point, plain) in curve.iter().zip(&hinge).filter(|_| k <= 4) {
                prop_assert!(point.h == plain.h || (point.h - plain.h).abs() <= distance + 1e-9);
            }
            // Small changes to a witness are the likeliest to beat it.
            for witness in curve.iter().filter_map(|point| point.witness.as_ref()) {
                for size in [0.3, 0.03, 0.003] {
                    let scores = Vec::from_iter(witness.scores.iter().map(|f| f + size * random.random_range(-1.0..1.0)));
                    let other = random_distribution(&mut random, k);
                    let q = Vec::from_iter(witness.distribution.iter().zip(other).map(|(a, b)| a + size * (b - a)));
                    let case = calibration.evaluate(&scores, &q).unwrap();
                    for point in curve.iter().filter(|point| point.eps <= case.excess_task_risk) {
                        prop_assert!(point.lower_bound <= case.excess_surrogate_risk + 1e-8, "{calibration:?} {point:?} {case:?}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_value_is_exact_only_where_its_dual_agrees() {
    let loss = array![
        [0., 3., 5., 5., 1.],
        [1., 0., 3., 5., 3.],
        [5., 2., 0., 3., 1.],
        [3., 20., 9., 0., 2.],
        [9., 5., 1., 2., 0.]
    ];
    let calibration = free(loss, Surrogate::Log);
    // Just above the level of 8, H is a parabola.
    for rise in [1e-5, 1e-4, 1e-3, 1e-2] {
        let (point, parabola) = (calibration.at(8.0 + rise).unwrap(), 0.006757 * rise * rise);
        assert!(point.lower_bound <= 1.002 * parabola && 0.998 * parabola <= point.h, "{point:?}");
        assert!(point.kind == Exactness::UpperBound || point.h <= 1.002 * parabola, "{point:?}");
    }
    assert_eq!(calibration.at(9.0).unwrap().kind, Exactness::Exact);
}
