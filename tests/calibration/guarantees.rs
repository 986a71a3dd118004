//! Envelopes, constants and sample sizes.

use approx::assert_relative_eq;
use structmin::calibration::{Assumptions, Surrogate};

use crate::closed_forms::named;
use crate::common::{free, matrix};

#[test]
fn the_envelope_is_convex_and_below_h_between_its_samples() {
    for calibration in [
        named("hamming:3", "free"),
        named("ordinal:4", "separable"),
        free(matrix("ordinal:3"), Surrogate::Log),
    ] {
        let envelope = calibration.envelope(&calibration.curve(&calibration.grid(5)).unwrap());
        let fine = calibration.curve(&calibration.grid(60)).unwrap();
        assert!(fine.iter().all(|point| envelope.at(point.eps) <= point.h + 1e-12));
        let heights = Vec::from_iter(fine.iter().map(|point| envelope.at(point.eps)));
        assert!(heights.windows(3).all(|y| y[0] <= y[1] && 2.0 * y[1] <= y[0] + y[2] + 1e-12));
        assert!(heights[60] >= fine[48].h - 1e-12 && envelope.at(1.1) == f64::INFINITY);
        assert_relative_eq!(envelope.task_risk_bound(envelope.at(0.9)), 0.9, max_relative = 1e-9);
        assert_eq!(envelope.task_risk_bound(f64::INFINITY), calibration.max_eps());
    }
    let [tied, plain] = [named("mixed:4,8,0.4", "tied"), named("zero-one:5", "free")]
        .map(|known| known.envelope(&[]));
    assert_relative_eq!(tied.task_risk_bound(0.0), 0.2, max_relative = 1e-9);
    assert_eq!(plain.task_risk_bound(0.0), 0.0);
}

#[test]
fn sample_sizes_follow_theorem_6() {
    let samples = |loss, scores, eps| {
        let calibration = named(loss, scores);
        calibration
            .constants(Assumptions::new())
            .unwrap()
            .sample_size(&calibration.envelope(&[]), eps)
    };
    assert_relative_eq!(samples("zero-one:1024", "free", 0.1), 7.484e17, max_relative = 1e-3);
    assert_relative_eq!(samples("block:4,256", "tied", 0.1), 3.686e8, max_relative = 1e-3);
    assert_relative_eq!(samples("hamming:10", "indicators", 0.1), 6.565e14, max_relative = 1e-3);
    assert_relative_eq!(samples("hamming:10", "separable", 0.1), 5.247e10, max_relative = 1e-3);
    assert_eq!(samples("mixed:4,8,0.4", "tied", 0.2), f64::INFINITY);
}

#[test]
fn the_constants_multiply_to_the_papers_and_can_be_tightened() {
    let assumptions = Assumptions::new().with_feature_bound(2.0).unwrap().with_q_max(3.0).unwrap();
    let calibration = free(5.0 * matrix("zero-one:9"), Surrogate::Quadratic);
    let (constants, z) = (calibration.constants(assumptions).unwrap(), 3.0 * 2.0 * 3.0);
    assert_relative_eq!(
        constants.radius * constants.gradient_bound,
        25.0 * (z * z + z),
        max_relative = 1e-12
    );
    assert_relative_eq!(constants.step(100.0), constants.radius / (5.0 * constants.gradient_bound));
    assert_relative_eq!(
        calibration.tight_constants(assumptions).unwrap().radius,
        3.0 * 5.0 * 8.0_f64.sqrt(),
        max_relative = 1e-12
    );
    // In the basis (½, c), the loss of the truth 1111 has the coefficients (2, −¼, −¼, −¼, −¼).
    let tight = named("hamming:4", "indicators").tight_constants(Assumptions::new()).unwrap();
    assert_relative_eq!(tight.radius, 4.25_f64.sqrt(), max_relative = 1e-12);
    assert!(free(matrix("zero-one:2"), Surrogate::Hinge).constants(assumptions).is_err());
}
