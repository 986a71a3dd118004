//! A function of one example's scores as a network needs it: with a second derivative, and NaN on an overflow.

use pyo3::FromPyObject;
use structmin::loss::{
    Hinge, LatentHinge, LogLoss, Loss, MarginalLikelihood, ProjectionLoss, Quadratic, SmoothedHinge,
};
use structmin::oracle::{AnyOracle, AnyOutput, ExpOracle, InferenceOracle, Partial, Projection};
use structmin::task::LossKind;
use structmin::{Error, Parts, Result};

use super::Space;

/// A finite-difference stencil: its step in units of the temperature, and its (offset, weight)
/// pairs.
type Stencil = (f64, &'static [(f64, f64)]);

/// Both its truncation and its rounding stay below 1e-8 on chains of hundreds of tokens.
const FOURTH_ORDER: Stencil =
    (1.0 / 8192.0, &[(-2.0, 1.0 / 12.0), (2.0, -1.0 / 12.0), (-1.0, -2.0 / 3.0), (1.0, 2.0 / 3.0)]);

/// It suffices for single precision, and seldom steps over a kink of the gradient.
const SECOND_ORDER: Stencil = (1.0 / 131072.0, &[(-1.0, -0.5), (1.0, 0.5)]);

#[derive(FromPyObject)]
pub enum Truth {
    Output(Vec<i64>),
    /// Any output without these parts. Python gives them in a tuple of one.
    Excluding((Vec<usize>,)),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Loss(LossKind),
    /// ln Σ exp(score), whose gradient is the marginals.
    LogPartition,
    /// ⟨θ, u⟩ − ½‖u‖² at the projection u, which is its gradient.
    Projection,
    /// The score of the given output.
    Score,
}

pub struct Function {
    kind: Kind,
    mu: f64,
}

/// Takes the scores, and fills a gradient of zeros.
type Evaluate<'a> = Box<dyn Fn(&[f64], &mut [f64]) -> Result<f64> + 'a>;

/// A function with its oracle and its truth.
pub struct Bound<'a> {
    function: &'a Function,
    evaluate: Evaluate<'a>,
    /// The truth's parts that are not shared. A shared score of −∞ is a deliberate constraint, not
    /// an overflow.
    unshared_parts: Vec<usize>,
}

fn by<'a, O: InferenceOracle<Output = AnyOutput> + 'a>(
    loss: impl Loss<O> + 'a,
    oracle: O,
    truth: AnyOutput,
) -> Evaluate<'a> {
    Box::new(move |scores, gradient| Ok(loss.evaluate(&oracle, &truth, scores, gradient)?.value))
}

fn of_projection(oracle: &AnyOracle, scores: &[f64], gradient: &mut [f64]) -> Result<f64> {
    gradient.copy_from_slice(Projection::new(oracle, scores)?.marginals());
    let used = gradient.iter().zip(scores).filter(|(mean, _)| **mean != 0.0);
    Ok(used.map(|(mean, score)| mean * (score - mean / 2.0)).sum())
}

impl Function {
    pub fn named(name: &str, mu: f64) -> Result<Self> {
        let kind = match name {
            "log-partition" => Kind::LogPartition,
            "conjugate" => Kind::Projection,
            "score" => Kind::Score,
            _ => Kind::Loss(name.parse()?),
        };
        Ok(Self { kind, mu })
    }

    /// The first `num_unshared` parts are not shared.
    pub fn of<'a>(
        &'a self,
        space: &'a Space,
        truth: &Truth,
        num_unshared: usize,
    ) -> Result<Bound<'a>> {
        let (oracle, mut parts) = (&space.oracle, Parts::new());
        let evaluate: Evaluate = match (self.kind, truth) {
            (Kind::LogPartition, _) => Box::new(|scores, gradient| {
                Ok(oracle.marginals(scores, None, 1.0, gradient)?.log_partition)
            }),
            (Kind::Projection, _) => {
                Box::new(|scores, gradient| of_projection(oracle, scores, gradient))
            }
            (_, Truth::Excluding((wrong,))) => {
                self.on_set(Partial::excluding(oracle.clone(), wrong.iter().copied())?)?
            }
            (Kind::Score, Truth::Output(numbers)) => {
                let mut parts = Parts::new();
                oracle.parts(&space.output(numbers)?, &mut parts);
                Box::new(move |scores, gradient| parts.add_to(gradient, 1.0).and(parts.dot(scores)))
            }
            (Kind::Loss(loss), Truth::Output(numbers)) => {
                let truth = space.truth(numbers)?;
                oracle.parts(&truth, &mut parts);
                self.on_output(loss, oracle.clone(), truth)?
            }
        };
        let unshared_parts =
            parts.iter().map(|(part, _)| part).filter(|&part| part < num_unshared).collect();
        Ok(Bound { function: self, evaluate, unshared_parts })
    }

    fn on_output(
        &self,
        loss: LossKind,
        oracle: AnyOracle,
        truth: AnyOutput,
    ) -> Result<Evaluate<'static>> {
        Ok(match loss {
            LossKind::Hinge => by(Hinge, oracle, truth),
            LossKind::L2 => by(SmoothedHinge::l2(self.mu)?, oracle, truth),
            LossKind::Entropy => by(SmoothedHinge::entropy(self.mu)?, oracle, truth),
            LossKind::Log => by(LogLoss, oracle, truth),
            LossKind::Quadratic => by(Quadratic, oracle, truth),
            LossKind::Projection => by(ProjectionLoss::default(), oracle, truth),
            _ => return Err(Error::Unsupported(format!("the {loss} loss is not for a batch"))),
        })
    }

    fn on_set(&self, oracle: Partial<AnyOracle>) -> Result<Evaluate<'static>> {
        let any = oracle.truths().max(&vec![0.0; oracle.num_parts()], None)?.output;
        match self.kind {
            Kind::Loss(LossKind::Log) => Ok(by(MarginalLikelihood, oracle, any)),
            Kind::Loss(LossKind::Hinge) => Ok(by(LatentHinge, oracle, any)),
            _ => Err(Error::Unsupported(
                "only the log loss and the hinge take a truth that is partly known".into(),
            )),
        }
    }
}

impl Bound<'_> {
    /// The value and the gradient. Both are NaN after an overflow, so that a loop in mixed precision skips the step.
    pub fn evaluate(&self, scores: &[f64]) -> Result<(f64, Vec<f64>)> {
        let mut gradient = vec![0.0; scores.len()];
        let has_overflowed = || {
            scores.iter().any(|&score| score.is_nan() || score == f64::INFINITY)
                || self.unshared_parts.iter().any(|&part| scores[part].is_infinite())
        };
        match (self.evaluate)(scores, &mut gradient) {
            Ok(value) if value.is_finite() => Ok((value, gradient)),
            _ if has_overflowed() => Ok((f64::NAN, vec![f64::NAN; scores.len()])),
            other => other.map(|value| (value, gradient)),
        }
    }

    /// The derivative of the gradient along `direction`, by differences, which serve any oracle and any loss.
    pub fn hessian_product(
        &self,
        scores: &[f64],
        direction: &[f64],
        is_double: bool,
    ) -> Result<Vec<f64>> {
        let mut product = vec![0.0; scores.len()];
        let (step, stencil) = match self.function.kind {
            // These functions are piecewise linear, so their Hessian is zero.
            Kind::Score | Kind::Loss(LossKind::Hinge) => return Ok(product),
            Kind::LogPartition | Kind::Loss(LossKind::Log | LossKind::Entropy) if is_double => {
                FOURTH_ORDER
            }
            _ => SECOND_ORDER,
        };
        let pairs = || scores.iter().zip(direction);
        let sizes = pairs().map(|(score, along)| if score.is_finite() { along.abs() } else { 0.0 });
        // Non-negative floats are ordered as their bits are, with NaN highest. So this maximum
        // propagates NaN.
        let size = f64::from_bits(sizes.map(f64::to_bits).max().unwrap_or(0));
        let (step, mut moved) = (step * self.function.mu, Vec::new());
        for &(offset, weight) in stencil.iter().filter(|_| size != 0.0) {
            moved.clear();
            moved.extend(pairs().map(|(&score, along)| match score.is_finite() {
                true => score + offset * step * (along / size),
                false => score,
            }));
            let (_, gradient) = self.evaluate(&moved)?;
            product.iter_mut().zip(gradient).for_each(|(sum, entry)| *sum += weight * entry);
        }
        product.iter_mut().for_each(|sum| *sum *= size / step);
        Ok(product)
    }
}
