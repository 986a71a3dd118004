//! Each formula against the search on the listed loss, and at sizes that cannot be listed.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use structmin::calibration::{
    Assumptions, Calibration, NamedLoss, ScoreKind, ScoreSpace, Surrogate,
};

use crate::common::witnessed_curve;

pub fn named(loss: &str, scores: &str) -> Calibration {
    Calibration::named(loss.parse().unwrap(), scores.parse().unwrap(), Surrogate::Quadratic)
        .unwrap()
}

#[test]
fn every_formula_agrees_with_the_search() {
    let eps = [0.0, 0.1, 0.2, 0.25, 1.0 / 3.0, 0.45, 0.6, 2.0 / 3.0, 0.7, 0.9, 1.0, 1.01];
    for (losses, all_scores) in [
        (
            "zero-one:2 zero-one:7 block:3,4 mixed:3,3,0.4 mixed:2,5,0.1 mixed:2,2,1",
            "free span tied",
        ),
        ("hamming:1 hamming:3 hamming:4 hamming:6", "free span separable indicators"),
        ("precision:1,3 precision:2,4 precision:2,5 precision:4,6", "span separable"),
    ] {
        for (text, scores) in losses
            .split(' ')
            .flat_map(|loss| all_scores.split(' ').map(move |scores| (loss, scores)))
        {
            let (loss, formula): (NamedLoss, _) = (text.parse().unwrap(), named(text, scores));
            let (matrix, space) =
                (loss.matrix().unwrap(), loss.space(scores.parse().unwrap()).unwrap());
            let norm = matrix.spectral_norm().unwrap();
            assert_relative_eq!(loss.spectral_norm().unwrap_or(norm), norm, max_relative = 1e-10);
            let search = Calibration::new(matrix, space, Surrogate::Quadratic).unwrap();
            assert!(
                formula.is_closed_form() && !search.is_closed_form() && loss.to_string() == text
            );

            let figures = |calibration: &Calibration| {
                let constants = calibration.constants(Assumptions::new()).unwrap();
                let mut all = vec![
                    calibration.rank(),
                    calibration.max_eps(),
                    calibration.level().unwrap().value,
                ];
                all.extend([
                    calibration.approximation_error().unwrap(),
                    constants.radius,
                    constants.gradient_bound,
                ]);
                for point in calibration.curve(&eps).unwrap() {
                    let bounds = calibration.bounds(point.eps).unwrap().unwrap();
                    all.extend([point.h, bounds.any_subspace, bounds.ciliberto]);
                    all.extend(
                        [bounds.theorem7, bounds.theorem8].map(|bound| bound.unwrap_or(-1.0)),
                    );
                }
                all
            };
            for (place, (known, found)) in
                figures(&formula).into_iter().zip(figures(&search)).enumerate()
            {
                assert!(
                    known == found || (known - found).abs() <= 1e-9 + 1e-7 * known.abs(),
                    "{text} {scores} {place}: {known} {found}"
                );
            }
            witnessed_curve(&search, &eps);
        }
    }
}

#[test]
fn the_free_hamming_curve_jumps() {
    let calibration = named("hamming:3", "free");
    assert_relative_eq!(calibration.at(2.0 / 3.0).unwrap().h, 1.0 / 72.0, max_relative = 1e-12);
    assert_relative_eq!(
        calibration.at(2.0 / 3.0 + 1e-8).unwrap().h,
        2.0 / 135.0,
        max_relative = 1e-6
    );
}

#[test]
fn nothing_is_listed_at_two_to_the_hundred() {
    let (k, eps) = (2.0_f64.powi(100), 0.5);
    let h = |loss, scores| named(loss, scores).at(eps).unwrap().h / (eps * eps);
    let close = |found: f64, known: f64| {
        assert_relative_eq!(found, known, max_relative = 1e-12, epsilon = 0.0)
    };
    close(h("zero-one:2^100", "free"), 0.25 / k);
    close(h("block:4,2^98", "free"), 0.5 / k);
    close(h("block:4,2^98", "tied"), 1.0 / 16.0);
    close(h("hamming:100", "separable"), 1.0 / 800.0);
    close(h("precision:10,100", "separable"), 90.0 / (400.0 * 99.0));
    assert!((0.25..0.5).contains(&(k * h("hamming:100", "free"))));
    assert!((0.25..0.5).contains(&(2.0_f64.powi(1000) * h("hamming:1000", "free"))));
    let mixed = named("mixed:4,2^98,0.4", "tied");
    assert_eq!((mixed.level().unwrap().value, mixed.approximation_error().unwrap()), (0.2, 0.4));
}

#[test]
fn ranks_and_condition_numbers_are_as_derived() {
    let rank =
        |loss: &str| loss.parse::<NamedLoss>().unwrap().space(ScoreKind::Span).unwrap().rank();
    assert_eq!(
        [rank("ordinal:9"), rank("ordinal-squared:9"), rank("hamming:5"), rank("block:3,4")],
        [9, 3, 6, 3]
    );
    assert_abs_diff_eq!(
        ScoreSpace::separable(5).unwrap().condition_number().unwrap(),
        1.0,
        epsilon = 1e-12
    );
    let kappa = ScoreSpace::separable_by_indicators(5).unwrap().condition_number().unwrap();
    assert_relative_eq!(kappa, (7.0 + 45.0_f64.sqrt()) / 2.0, max_relative = 1e-12);
    assert_relative_eq!(
        ScoreSpace::tied(&[1, 9]).unwrap().condition_number().unwrap(),
        3.0,
        max_relative = 1e-12
    );
}
