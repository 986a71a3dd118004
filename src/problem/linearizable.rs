//! Problems that prox-linear can solve.

use super::FiniteSum;
use crate::{Result, check};

/// A problem whose terms are convex losses of scores that are smooth in w.
///
/// At a point z, replacing the scores by their tangent makes it a convex problem F_z.
pub trait Linearizable: FiniteSum {
    /// The convex problem.
    type Linearized: FiniteSum;

    /// F_z(w) + ‖w − z‖²/(2γ) in the weights v = w − origin, without its constant. That is the mean
    /// loss plus (λ + 1/γ)‖v‖²/2, so that any convex solver can take it as it is.
    fn linearize(&self, step: &ProxStep) -> Result<Self::Linearized>;
}

/// The regulariser and a proximal term as one: (λ/2)‖w‖² + ‖w − z‖²/(2γ) is
/// (convexity/2)·‖w − origin‖² + constant.
#[derive(Clone, Debug)]
pub struct ProxStep {
    point: Vec<f64>,
    origin: Vec<f64>,
    convexity: f64,
    constant: f64,
}

impl ProxStep {
    /// For z = `point`, a λ that is not negative, and a positive γ.
    pub fn new(point: &[f64], lambda: f64, gamma: f64) -> Result<Self> {
        let (lambda, gamma) =
            (check::non_negative("lambda", lambda)?, check::positive("gamma", gamma)?);
        let shrink = (1.0 + gamma * lambda).recip();
        let constant = lambda * shrink / 2.0 * point.iter().map(|z| z * z).sum::<f64>();
        let origin = point.iter().map(|z| shrink * z).collect();
        Ok(Self { point: point.to_vec(), origin, convexity: lambda + gamma.recip(), constant })
    }

    /// z.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// z/(1 + γλ), the w at which v is zero.
    pub fn origin(&self) -> &[f64] {
        &self.origin
    }

    /// The v that stands for z.
    pub fn start(&self) -> Vec<f64> {
        self.point.iter().zip(&self.origin).map(|(point, origin)| point - origin).collect()
    }

    /// λ + 1/γ.
    pub fn convexity(&self) -> f64 {
        self.convexity
    }

    /// What the objective and the bounds of the [linearised problem](Linearizable::linearize) leave
    /// out.
    pub fn constant(&self) -> f64 {
        self.constant
    }
}
