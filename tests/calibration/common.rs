//! Ways to build an analysis, and to check its witnesses.

use approx::assert_abs_diff_eq;
use ndarray::Array2;
use rand::Rng;
use structmin::calibration::{
    Calibration, LossMatrix, NamedLoss, Point, ScoreSpace, Surrogate, Witness,
};

pub fn free(loss: Array2<f64>, surrogate: Surrogate) -> Calibration {
    let space = ScoreSpace::free(loss.nrows()).unwrap();
    Calibration::new(LossMatrix::new(loss).unwrap(), space, surrogate).unwrap()
}

pub fn matrix(name: &str) -> Array2<f64> {
    name.parse::<NamedLoss>().unwrap().matrix().unwrap().values().clone()
}

/// In eighths, so that many entries tie.
pub fn random_loss(random: &mut impl Rng, rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_simple_fn((rows, columns), || f64::from(random.random_range(0..=8)) / 8.0)
}

pub fn random_distribution(random: &mut impl Rng, len: usize) -> Vec<f64> {
    let weights: Vec<f64> = (0..len).map(|_| random.random::<f64>().powi(4) + 1e-9).collect();
    weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
}

/// Evaluated afresh, the witness makes its prediction and has these excesses.
pub fn assert_attains(calibration: &Calibration, witness: &Witness, eps: f64, h: f64) {
    let again = calibration.evaluate(&witness.scores, &witness.distribution).unwrap();
    assert_eq!(again.prediction, witness.prediction, "{witness:?}");
    assert!(again.excess_task_risk >= eps - 1e-8, "{again:?} at {eps}");
    assert_abs_diff_eq!(again.excess_surrogate_risk, h, epsilon = 1e-7 + 1e-6 * h);
}

/// The curve, after a check of its witnesses and of the level's.
pub fn witnessed_curve(calibration: &Calibration, eps: &[f64]) -> Vec<Point> {
    let (curve, level) = (calibration.curve(eps).unwrap(), calibration.level().unwrap());
    for point in curve.iter().filter(|point| point.eps > 0.0 && point.h.is_finite()) {
        assert_attains(calibration, point.witness.as_ref().unwrap(), point.eps, point.h);
        assert!(point.lower_bound <= point.h + 1e-9, "{point:?}");
    }
    if level.value > 0.0 {
        assert_attains(calibration, &level.witness.unwrap(), level.value, 0.0);
    }
    curve
}

/// Away from the eighths, where H may jump.
pub const EPS: [f64; 7] = [0.03, 0.11, 0.26, 0.4, 0.58, 0.81, 0.97];
