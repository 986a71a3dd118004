//! One example's loss as a network needs it: with a second derivative, and NaN on an overflow.

use structmin::loss::{Hinge, LogLoss, Loss, ProjectionLoss, Quadratic, SmoothedHinge};
use structmin::oracle::InferenceOracle;
use structmin::task::LossKind;
use structmin::{Error, Parts, Result};

use super::erased::{AnyOracle, Output};

/// The most that a difference moves a score, in units of the temperature. At this size both its
/// truncation and its rounding stay below 1e-8 on chains of hundreds of tokens.
const STEP: f64 = 1.0 / 8192.0;

/// The offsets and weights of the central difference of the fourth order.
const STENCIL: [(f64, f64); 4] =
    [(-2.0, 1.0 / 12.0), (2.0, -1.0 / 12.0), (-1.0, -2.0 / 3.0), (1.0, 2.0 / 3.0)];

pub struct Surrogate {
    kind: LossKind,
    mu: f64,
    loss: Box<dyn Loss<AnyOracle> + Sync>,
}

/// Whether a score is NaN or +∞, or one of the first `num_own` is −∞ and rules out the truth.
/// A shared −∞ is a constraint that somebody has set.
fn has_overflowed(oracle: &AnyOracle, truth: &Output, scores: &[f64], num_own: usize) -> bool {
    let mut parts = Parts::new();
    oracle.parts(truth, &mut parts);
    scores.iter().any(|&score| score.is_nan() || score == f64::INFINITY)
        || parts.iter().any(|(index, _)| index < num_own && scores[index].is_infinite())
}

impl Surrogate {
    pub fn named(name: &str, mu: f64) -> Result<Self> {
        let kind = name.parse()?;
        let loss: Box<dyn Loss<AnyOracle> + Sync> = match kind {
            LossKind::Hinge => Box::new(Hinge),
            LossKind::L2 => Box::new(SmoothedHinge::l2(mu)?),
            LossKind::Entropy => Box::new(SmoothedHinge::entropy(mu)?),
            LossKind::Log => Box::new(LogLoss),
            LossKind::Quadratic => Box::new(Quadratic),
            LossKind::Projection => Box::new(ProjectionLoss::default()),
            _ => return Err(Error::Unsupported(format!("the {kind} loss is not for a batch"))),
        };
        Ok(Self { kind, mu, loss })
    }

    /// The value and the gradient. Both are NaN after an overflow, so that a loop in mixed
    /// precision skips the step.
    pub fn evaluate(
        &self,
        oracle: &AnyOracle,
        truth: &Output,
        scores: &[f64],
        num_own: usize,
    ) -> Result<(f64, Vec<f64>)> {
        let mut gradient = vec![0.0; scores.len()];
        match self.loss.evaluate(oracle, truth, scores, &mut gradient).map(|loss| loss.value) {
            Ok(value) if value.is_finite() => Ok((value, gradient)),
            _ if has_overflowed(oracle, truth, scores, num_own) => {
                Ok((f64::NAN, vec![f64::NAN; scores.len()]))
            }
            other => other.map(|value| (value, gradient)),
        }
    }

    /// The derivative of the gradient along `direction`. Under the log loss that is the covariance
    /// of the parts times `direction`, which differences of the marginals give for any oracle.
    pub fn hessian_product(
        &self,
        oracle: &AnyOracle,
        truth: &Output,
        scores: &[f64],
        num_own: usize,
        direction: &[f64],
    ) -> Result<Vec<f64>> {
        let mut product = vec![0.0; scores.len()];
        match self.kind {
            // It is linear between its kinks.
            LossKind::Hinge => return Ok(product),
            LossKind::L2 => {
                return Err(Error::Unsupported(
                    "the l2 loss has no second derivative: use entropy or log".into(),
                ));
            }
            _ => {}
        }
        let pairs = || scores.iter().zip(direction);
        let size = (pairs().filter(|(score, _)| score.is_finite()))
            .map(|(_, along)| along.abs())
            .max_by(f64::total_cmp);
        let Some(size) = size.filter(|&size| size != 0.0) else { return Ok(product) };
        let step = STEP * self.mu;
        for (offset, weight) in STENCIL {
            let moved = Vec::from_iter(pairs().map(|(&score, along)| match score.is_finite() {
                true => score + offset * step * (along / size),
                false => score,
            }));
            let (_, gradient) = self.evaluate(oracle, truth, &moved, num_own)?;
            product.iter_mut().zip(gradient).for_each(|(sum, own)| *sum += weight * own);
        }
        product.iter_mut().for_each(|sum| *sum *= size / step);
        Ok(product)
    }
}
