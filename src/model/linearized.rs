//! Differentiable models, and their first-order approximation at a point.

use std::cell::Cell;
use std::sync::Arc;

use super::{ScoreModel, check_no_nan};
use crate::{Result, check, scratch};

thread_local! {
    static DIRECTION: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// A [`ScoreModel`] with Jacobian products both ways, which
/// [`ProxLinear`](crate::solver::ProxLinear) trains.
///
/// Only [`push_forward`](Self::push_forward) is needed. To reuse work between products at one
/// point, give the model `Activations`, and override the two methods that make and use them. Test
/// the result with [`check_derivatives`](super::check_derivatives).
///
/// ```
/// use structmin::Result;
/// use structmin::model::{Differentiable, ScoreModel, check_derivatives};
///
/// /// One score, a·sin(b·x).
/// struct Wave;
///
/// impl ScoreModel for Wave {
///     type Input = f64;
///     fn num_weights(&self) -> usize { 2 }
///     fn num_parts(&self, _: &f64) -> Result<usize> { Ok(1) }
///     fn scores(&self, w: &[f64], x: &f64, scores: &mut [f64]) -> Result<()> {
///         scores[0] = w[0] * (w[1] * x).sin();
///         Ok(())
///     }
///     fn pull_back(&self, w: &[f64], x: &f64, u: &[f64], gradient: &mut [f64]) -> Result<()> {
///         gradient[0] += u[0] * (w[1] * x).sin();
///         gradient[1] += u[0] * w[0] * x * (w[1] * x).cos();
///         Ok(())
///     }
/// }
///
/// impl Differentiable for Wave {
///     type Activations = ();
///     fn push_forward(&self, w: &[f64], x: &f64, _: &(), v: &[f64], change: &mut [f64]) -> Result<()> {
///         change[0] = v[0] * (w[1] * x).sin() + v[1] * w[0] * x * (w[1] * x).cos();
///         Ok(())
///     }
/// }
///
/// check_derivatives(&Wave, &[0.7, -1.3], &2.0)?;
/// # Ok::<(), structmin::Error>(())
/// ```
pub trait Differentiable: ScoreModel {
    /// What the products reuse of one example's forward pass.
    type Activations: Default;

    /// Writes J·`direction` to `change`, where J is the Jacobian of θ at `weights`.
    fn push_forward(
        &self,
        weights: &[f64],
        input: &Self::Input,
        activations: &Self::Activations,
        direction: &[f64],
        change: &mut [f64],
    ) -> Result<()>;

    /// As [`scores`](ScoreModel::scores), and returns the activations.
    fn forward(
        &self,
        weights: &[f64],
        input: &Self::Input,
        scores: &mut [f64],
    ) -> Result<Self::Activations> {
        self.scores(weights, input, scores).map(|()| Self::Activations::default())
    }

    /// As [`pull_back`](ScoreModel::pull_back), given the activations at `weights`.
    fn pull_back_with(
        &self,
        weights: &[f64],
        input: &Self::Input,
        _activations: &Self::Activations,
        part_gradient: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        self.pull_back(weights, input, part_gradient, gradient)
    }
}

/// The affine model θ(z) + J(z)·(w − z). Every loss, oracle and convex solver works on it.
///
/// Its inputs come from [`prepare`](Self::prepare), and hold their activations at z.
#[derive(Debug)]
pub struct Linearized<M> {
    model: Arc<M>,
    point: Arc<[f64]>,
    /// The weights of this model that stand for z.
    anchor: Arc<[f64]>,
}

/// An input with its scores and activations at the point of one [`Linearized`] model.
pub struct Prepared<M: Differentiable> {
    input: M::Input,
    activations: M::Activations,
    scores: Vec<f64>,
    point: Arc<[f64]>,
}

impl<M: Differentiable> Linearized<M> {
    /// Linearises `model` at z = `point`.
    pub fn new(model: M, point: &[f64]) -> Result<Self> {
        check::length("weights", model.num_weights(), point.len())?;
        let point: Arc<[f64]> = point.into();
        Ok(Self { model: Arc::new(model), anchor: Arc::clone(&point), point })
    }

    /// The same map in shifted weights, in which `anchor` stands for z.
    pub(crate) fn anchored_at(self, anchor: &[f64]) -> Self {
        Self { anchor: anchor.into(), ..self }
    }

    /// Runs the model forward on `input`.
    pub fn prepare(&self, input: M::Input) -> Result<Prepared<M>> {
        let mut scores = vec![0.0; self.model.num_parts(&input)?];
        let activations = self.model.forward(&self.point, &input, &mut scores)?;
        check_no_nan(&scores)?;
        Ok(Prepared { input, activations, scores, point: Arc::clone(&self.point) })
    }

    fn check_lengths(&self, weights: usize, input: &Prepared<M>, parts: usize) -> Result<()> {
        check::length("weights", self.point.len(), weights)?;
        check::length("part scores", self.num_parts(input)?, parts)
    }
}

impl<M> Clone for Linearized<M> {
    fn clone(&self) -> Self {
        Self { model: self.model.clone(), point: self.point.clone(), anchor: self.anchor.clone() }
    }
}

impl<M: Differentiable> std::fmt::Debug for Prepared<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prepared").field("scores", &self.scores).finish_non_exhaustive()
    }
}

impl<M: Differentiable> ScoreModel for Linearized<M> {
    type Input = Prepared<M>;

    fn num_weights(&self) -> usize {
        self.point.len()
    }

    fn num_parts(&self, input: &Prepared<M>) -> Result<usize> {
        if !Arc::ptr_eq(&input.point, &self.point) {
            return Err(crate::Error::InvalidInput(
                "the input was prepared by another linearised model".into(),
            ));
        }
        Ok(input.scores.len())
    }

    fn scores(&self, weights: &[f64], prepared: &Prepared<M>, scores: &mut [f64]) -> Result<()> {
        self.check_lengths(weights.len(), prepared, scores.len())?;
        scores.fill(0.0);
        if *weights != *self.anchor {
            scratch::with(&DIRECTION, |direction| {
                direction.clear();
                direction.extend(
                    weights.iter().zip(&*self.anchor).map(|(weight, anchor)| weight - anchor),
                );
                self.model.push_forward(
                    &self.point,
                    &prepared.input,
                    &prepared.activations,
                    direction,
                    scores,
                )
            })?;
        }
        scores.iter_mut().zip(&prepared.scores).for_each(|(change, score)| *change += score);
        Ok(())
    }

    fn pull_back(
        &self,
        _weights: &[f64],
        prepared: &Prepared<M>,
        part_gradient: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        self.check_lengths(gradient.len(), prepared, part_gradient.len())?;
        self.model.pull_back_with(
            &self.point,
            &prepared.input,
            &prepared.activations,
            part_gradient,
            gradient,
        )
    }

    fn is_affine(&self) -> bool {
        true
    }
}
