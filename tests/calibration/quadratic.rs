//! The quadratic surrogate on any loss and any scores.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array1, Array2, array};
use proptest::prelude::*;
use rand::Rng;
use structmin::Error;
use structmin::calibration::{
    Calibration, Exactness, LossMatrix, NamedLoss, ScoreKind, ScoreSpace, Surrogate,
};
use structmin::oracle::{Chain, Matching};

use crate::cases::{generator, seeded};
use crate::common::{EPS, free, matrix, random_distribution, random_loss, witnessed_curve};
use crate::every_pair;

/// Free scores, the span, or a small integer basis whose rows may repeat and whose columns may depend.
fn random_case(seed: u64) -> (LossMatrix, ScoreSpace, Calibration) {
    let mut random = generator(seed);
    let (k, m, columns) =
        (random.random_range(2..8), random.random_range(1..8), random.random_range(1..5));
    let loss = LossMatrix::new(random_loss(&mut random, k, m)).unwrap();
    let space = match seed % 4 {
        0 => ScoreSpace::free(k),
        1 => ScoreSpace::span_of(&loss),
        _ => ScoreSpace::new(Array2::from_shape_simple_fn((k, columns), || {
            random.random_range(-1..=2).into()
        })),
    }
    .unwrap();
    (loss.clone(), space.clone(), Calibration::new(loss, space, Surrogate::Quadratic).unwrap())
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn pruning_loses_no_pair_and_the_bounds_enclose_h(seed in any::<u64>()) {
        let (loss, space, calibration) = random_case(seed);
        let (curve, level) = (witnessed_curve(&calibration, &EPS), calibration.level().unwrap().value);
        for point in &curve {
            let h = every_pair::h(loss.values(), &space.projection(), calibration.reachable().unwrap(), point.eps);
            prop_assert!(point.h == h || (point.h - h).abs() < 2e-8, "{point:?} against {h}");
            prop_assert_eq!((point.kind, point.h == 0.0), (Exactness::Exact, point.eps <= level));
            let bounds = calibration.bounds(point.eps).unwrap().unwrap();
            prop_assert!(bounds.any_subspace <= h + 1e-9 && bounds.theorem7.unwrap_or(0.0) <= bounds.any_subspace + 1e-9);
        }
    }

    #[test]
    fn no_scores_fall_below_the_curve_or_its_envelope(seed in any::<u64>()) {
        let ((loss, space, calibration), mut random) = (random_case(seed), generator(seed));
        let envelope = calibration.envelope(&calibration.curve(&calibration.grid(6)).unwrap());
        let approximation = calibration.approximation_error().unwrap();
        for spread in [0.0, 0.02, 0.1, 0.1, 1.0] {
            let q = random_distribution(&mut random, loss.num_labels());
            let risks = loss.values().dot(&Array1::from(q.clone()));
            let noise = Array1::from_shape_simple_fn(risks.len(), || spread * random.random_range(-1.0..1.0));
            // Rounded, so that tied scores tie exactly.
            let near = space.projection().dot(&(noise - &risks)).mapv(|score| (score * 1e9).round() / 1e9);
            let case = calibration.evaluate(&near.to_vec(), &q).unwrap();
            if calibration.reachable().unwrap().contains(&case.prediction) {
                let eps = Some(case.excess_task_risk - 1e-7).filter(|&eps| eps >= 1e-6).unwrap_or(0.0);
                let h = calibration.at(eps).unwrap().h;
                prop_assert!(h <= case.excess_surrogate_risk + 1e-8 && envelope.at(eps) <= h + 1e-9, "{case:?} {h}");
                prop_assert!(eps <= envelope.task_risk_bound(case.excess_surrogate_risk + 1e-12));
            }
            prop_assert!(risks.iter().all(|risk| risks[case.best] - risk <= approximation + 1e-8));
        }
    }
}

#[test]
fn a_label_may_be_reachable_only_through_a_tie_or_not_at_all() {
    let reachable = |basis: Array2<f64>| {
        let loss = LossMatrix::new(1.0 - Array2::<f64>::eye(basis.nrows())).unwrap();
        let calibration =
            Calibration::new(loss, ScoreSpace::new(basis).unwrap(), Surrogate::Quadratic).unwrap();
        (
            calibration.reachable().unwrap().to_vec(),
            calibration.approximation_error().unwrap().round(),
        )
    };
    // Row 1 lies on the edge between rows 2 and 3, and wins their tie. Row 4 repeats row 2.
    assert_eq!(
        reachable(array![[0., 0.], [1., 1.], [2., 0.], [0., 2.], [2., 0.]]),
        (vec![0, 1, 2, 3], 1.0)
    );
    assert_eq!(reachable(array![[0., 0.], [2., 0.], [1., 1.], [0., 2.]]), (vec![0, 1, 3], 1.0));
    assert_eq!(reachable(Array2::zeros((3, 2))), (vec![0], 1.0));
    assert_eq!(
        reachable(array![[1., 0., 0.], [1., 1., 1.], [1., 2., 4.], [1., 3., 9.]]),
        (vec![0, 1, 2, 3], 0.0)
    );
}

#[test]
fn h_scales_with_the_square_of_the_loss_and_not_with_the_threads() {
    let loss = random_loss(&mut generator(3), 12, 9);
    let curve = |scale: f64, threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            free(&loss * scale, Surrogate::Quadratic).curve(&EPS.map(|eps| eps * scale)).unwrap()
        })
    };
    assert_eq!(curve(1.0, 1), curve(1.0, 3));
    for scale in [1e-9, 1e9] {
        for (point, scaled) in curve(1.0, 1).iter().zip(curve(scale, 1)) {
            assert_relative_eq!(point.h, scaled.h / (scale * scale), max_relative = 1e-6);
        }
    }
}

#[test]
fn theorem_8_holds_for_pseudometrics_only() {
    let calibration = free(matrix("ordinal:6"), Surrogate::Quadratic);
    for point in calibration.curve(&EPS).unwrap() {
        assert!(point.h <= calibration.bounds(point.eps).unwrap().unwrap().theorem8.unwrap());
    }
    assert_eq!(
        free(matrix("ordinal-squared:6"), Surrogate::Quadratic)
            .bounds(0.5)
            .unwrap()
            .unwrap()
            .theorem8,
        None
    );
    // Where one prediction dominates, H jumps at 0.
    let dominated = free(array![[0., 0.], [1., 1.]], Surrogate::Quadratic);
    assert_relative_eq!(dominated.at(1e-6).unwrap().h, 1.0 / 8.0, max_relative = 1e-7);
}

#[test]
fn an_oracle_gives_its_loss_and_its_scores() {
    let sequences =
        Vec::from_iter((0..8).map(|number: usize| vec![number >> 2, number >> 1 & 1, number & 1]));
    let chain = Chain::new(3, 2).unwrap().with_per_position_transitions();
    let (loss, space) = (
        LossMatrix::of_oracle(&chain, &sequences).unwrap(),
        ScoreSpace::of_oracle(&chain, &sequences).unwrap(),
    );
    assert_abs_diff_eq!(loss.values(), &(3.0 * matrix("hamming:3")), epsilon = 1e-12);
    assert_abs_diff_eq!(
        space.projection(),
        ScoreSpace::sequence(3, 2).unwrap().projection(),
        epsilon = 1e-12
    );
    // A constant, three bits and two pairs.
    assert_eq!((space.rank(), space.contains(&loss)), (6, true));
    assert_eq!(ScoreSpace::sequence(3, 3).unwrap().rank(), 1 + 3 * 2 + 2 * 4);

    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
        .map(|order| order.map(Some).to_vec());
    let matching = Matching::new(3, 3).unwrap();
    let (loss, space) = (
        LossMatrix::of_oracle(&matching, &orders).unwrap(),
        ScoreSpace::of_oracle(&matching, &orders).unwrap(),
    );
    assert_eq!(space.rank(), 5);
    assert_eq!(
        Calibration::new(loss, space, Surrogate::Quadratic).unwrap().level().unwrap().value,
        0.0
    );
}

#[test]
fn bad_input_is_refused() {
    for (loss, message) in [
        (array![[0., 1.], [-1., 0.]], "row 1, column 0"),
        (array![[0., f64::NAN], [1., 0.]], "row 0, column 1"),
        (array![[0., 1e200]], "1e100"),
        (Array2::zeros((0, 2)), "at least 1"),
        (Array2::zeros((513, 2)), "closed forms"),
    ] {
        assert!(LossMatrix::new(loss).unwrap_err().to_string().contains(message), "{message}");
    }
    let named = |loss: &str, scores, surrogate| {
        Calibration::named(loss.parse::<NamedLoss>()?, scores, surrogate)
    };
    for (loss, scores, surrogate) in [
        ("ordinal:2^60", ScoreKind::Free, Surrogate::Quadratic),
        ("hamming:100", ScoreKind::Chain, Surrogate::Quadratic),
        ("hamming:6", ScoreKind::Free, Surrogate::Hinge),
    ] {
        assert!(matches!(named(loss, scores, surrogate), Err(Error::Limit { .. })), "{loss}");
    }
    for (loss, scores, surrogate, message) in [
        (
            "hamming:3",
            ScoreKind::Separable,
            Surrogate::cost_weighted(structmin::loss::LogisticLink),
            "free scores",
        ),
        ("precision:1,3", ScoreKind::Free, Surrogate::Hinge, "square"),
        ("ordinal:3", ScoreKind::Separable, Surrogate::Quadratic, "power of 2"),
        ("ordinal:3", ScoreKind::Free, Surrogate::L2(0.0), "mu"),
        ("zero-one:2^128", ScoreKind::Free, Surrogate::Quadratic, "2^128"),
        ("mixed:2,2,1.5", ScoreKind::Free, Surrogate::Quadratic, "eta"),
        ("hinge", ScoreKind::Free, Surrogate::Quadratic, "not a task loss"),
    ] {
        assert!(
            named(loss, scores, surrogate).unwrap_err().to_string().contains(message),
            "{loss}"
        );
    }
    let tied = named("block:2,2", ScoreKind::Tied, Surrogate::Quadratic).unwrap();
    // Beside a huge loss, the others would pass for rounding.
    let forbidden = LossMatrix::new(array![[0., 1.], [1., 0.], [1e9, 1e9]]).unwrap();
    let failure = Calibration::new(forbidden, ScoreSpace::free(3).unwrap(), Surrogate::Quadratic)
        .unwrap_err();
    assert!(failure.to_string().contains("rows 0 and 1"), "{failure}");
    assert!(free(array![[0., 1e9], [1., 0.]], Surrogate::Quadratic).at(0.5).is_err());
    assert_eq!(ScoreSpace::new(array![[1e8, 0.], [0., 1e-8]]).unwrap().rank(), 2);
    assert!(tied.at(-0.1).is_err() && tied.at(f64::NAN).is_err());
    assert!(
        tied.evaluate(&[1., 0., 0., 0.], &[0.25; 4]).is_err()
            && tied.evaluate(&[0.; 4], &[0.3; 4]).is_err()
    );
}
