//! A quasi-Newton outer loop: the next centre minimises a quadratic model over the last few steps.
//!
//! Momentum must assume that the flattest direction has curvature λ. This measures the curvature,
//! from gradients that are known anyway. The inner solver then adds a new direction, much as a
//! preconditioner does in conjugate gradients.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::file::fields::packed;
use crate::solver::settings::settings;
use crate::weights::sweep;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Secants {
    /// The oldest first.
    pub history: Vec<SecantPair>,
    /// ∇F at the newest iterate.
    #[serde(with = "packed")]
    pub gradient: Array1<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SecantPair {
    #[serde(with = "packed")]
    pub step: Array1<f64>,
    /// The change of the gradient over the step.
    #[serde(with = "packed")]
    pub change: Array1<f64>,
}

impl SecantPair {
    fn curvature(&self) -> f64 {
        self.step.dot(&self.change)
    }
}

impl Secants {
    pub fn new(weights: &Array1<f64>, slope: &[f64], lambda: f64) -> Self {
        Self { history: Vec::new(), gradient: weights * lambda + ndarray::aview1(slope) }
    }

    pub fn vectors(&self) -> impl Iterator<Item = &Array1<f64>> {
        let pairs = self.history.iter().flat_map(|secant| [&secant.step, &secant.change]);
        pairs.chain([&self.gradient])
    }

    /// Records the next iterate. `slope` is the gradient of the mean loss there.
    pub fn observe(&mut self, weights: &Array1<f64>, previous: &[f64], slope: &[f64], lambda: f64) {
        let gradient = Self::new(weights, slope, lambda).gradient;
        let step = weights - &ndarray::aview1(previous);
        let secant = SecantPair { step, change: &gradient - &self.gradient };
        if secant.curvature().is_normal() && secant.curvature() > 0.0 {
            self.history.push(secant);
        }
        self.history.drain(..self.history.len().saturating_sub(settings().secants));
        self.gradient = gradient;
    }

    /// Writes the model's minimiser. `weights` are the newest iterate.
    pub fn write_center(&self, weights: &[f64], center: &mut Array1<f64>) {
        sweep::copy(center, weights);
        let secants = Vec::from_iter(self.history.iter().rev());
        let len = secants.len();
        let products =
            Array2::from_shape_fn((len, len), |(a, b)| secants[a].step.dot(&secants[b].change));
        let hessian = (&products + &products.t()) / 2.0;
        let slopes =
            Array1::from_iter(secants.iter().map(|secant| secant.step.dot(&self.gradient)));

        // Conjugates the steps, the newest first, and minimises along each.
        let (mut shares, mut conjugates) =
            (Array1::<f64>::zeros(len), Vec::<(Array1<f64>, f64)>::new());
        for (next, mut direction) in
            Array2::eye(len).rows().into_iter().map(|row| row.to_owned()).enumerate()
        {
            for (other, curvature) in &conjugates {
                direction.scaled_add(-hessian.row(next).dot(other) / curvature, other);
            }
            let curvature = direction.dot(&hessian.dot(&direction));
            if curvature <= settings().min_novelty * hessian[[next, next]] {
                break;
            }
            shares.scaled_add(-direction.dot(&slopes) / curvature, &direction);
            conjugates.push((direction, curvature));
        }
        let Some(newest) = secants.first() else { return };
        let reach = (shares.dot(&hessian.dot(&shares)) / newest.curvature()).sqrt();
        for (share, secant) in shares.iter().zip(secants).filter(|_| reach.is_finite()) {
            center.scaled_add(share * (settings().max_reach / reach).min(1.0), &secant.step);
        }
    }
}
