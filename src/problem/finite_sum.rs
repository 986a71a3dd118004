//! The traits through which solvers see a problem.

use super::full_pass::PassMemory;
use super::{Bounds, Doubt, ExampleLosses, full_pass};
use crate::cluster::Share;
use crate::loss::LossValue;
use crate::weights::bounds::NO_BOUNDS;
use crate::weights::penalty::Penalty;
use crate::{Design, Result};

/// An objective F(w) = (1/n) Σ fᵢ(w) + (λ/2)‖w‖² + λ₁‖w‖₁.
///
/// Four methods are enough for [`Sgd`](crate::solver::Sgd), [`Svrg`](crate::solver::Svrg) and
/// [`Catalyst`](crate::solver::Catalyst):
///
/// ```
/// use argmin::core::{Executor, State};
/// use structmin::{problem::FiniteSum, solver::Svrg};
///
/// /// The mean squared distance to some points on a line.
/// struct Points(Vec<f64>);
///
/// impl FiniteSum for Points {
///     fn num_examples(&self) -> usize { self.0.len() }
///     fn num_weights(&self) -> usize { 1 }
///     fn lambda(&self) -> f64 { 0.0 }
///     fn example(&self, i: usize, w: &[f64], gradient: &mut [f64]) -> structmin::Result<f64> {
///         gradient[0] += w[0] - self.0[i];
///         Ok((w[0] - self.0[i]).powi(2) / 2.0)
///     }
/// }
///
/// let result = Executor::new(Points(vec![1.0, 2.0, 6.0]), Svrg::new()).run()?;
/// assert!((result.state().get_best_param().unwrap()[0] - 3.0).abs() < 1e-6);
/// # Ok::<(), argmin::core::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a finite sum",
    note = "a `Regularized` problem takes `Admm::new(Svrg::new())`, or `Admm::new(WorkingSet::new())` for the hinge; its `train` chooses",
    note = "a `Risk` is one if its model, inputs, oracles and outputs are `Send` and `Sync`"
)]
pub trait FiniteSum: Sync {
    /// n, which is at least 1.
    fn num_examples(&self) -> usize;

    /// The length of w.
    fn num_weights(&self) -> usize;

    /// λ, which is not negative.
    fn lambda(&self) -> f64;

    /// λ₁, which is not negative. The default is 0.
    fn l1(&self) -> f64 {
        0.0
    }

    /// Returns fᵢ(w) and adds ∇fᵢ(w) to `gradient`. Neither includes the regulariser.
    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64>;

    /// Whether every fᵢ is convex. Only then is a lower bound reported.
    fn is_convex(&self) -> bool {
        false
    }

    /// Whether no fᵢ is ever negative. Then neither is the lower bound, and
    /// [`StochasticProxLinear`](crate::solver::StochasticProxLinear) can tell when a step is too
    /// long.
    fn is_non_negative(&self) -> bool {
        false
    }

    /// Why the values so far may be too low, if they may. A run asks after each iteration.
    fn doubt(&self) -> Option<Doubt> {
        None
    }

    /// The weights at which a run starts if it is given none. `None` means zero. It may fail if the
    /// problem has no such weights and cannot learn from zero.
    fn starting_weights(&self) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// Limits on the weights. There are none by default.
    fn bounds(&self) -> &Bounds {
        &NO_BOUNDS
    }

    /// The same terms in a form that lets a step skip the weights that an example does not use.
    fn sparse_steps(&self) -> Option<&dyn SparseSteps> {
        None
    }

    /// Set if the examples here are one rank's, and F is the mean over those of all ranks.
    /// [`num_examples`](Self::num_examples) then counts only this rank's.
    fn share(&self) -> Option<&Share> {
        None
    }

    /// Returns the mean of the fᵢ, and writes the mean of their gradients if asked.
    ///
    /// The default runs on rayon's current pool. It sums in the order of the examples, so its
    /// result does not depend on the number of threads. An override may ignore `memory`.
    /// With a [share](Self::share) it is collective.
    fn full_pass(
        &self,
        weights: &[f64],
        gradient: Option<&mut [f64]>,
        memory: &mut PassMemory,
    ) -> Result<LossValue> {
        full_pass::run(&ExampleLosses::of(self)?, weights, gradient, memory)
    }
}

impl<'a> Penalty<'a> {
    pub fn of(problem: &'a (impl FiniteSum + ?Sized)) -> Self {
        Self { lambda: problem.lambda(), l1: problem.l1(), bounds: problem.bounds() }
    }
}

/// Terms of the form fᵢ(w) = lossᵢ(Xᵢw), for a sparse or low-rank [`Design`] Xᵢ.
pub trait SparseSteps: Sync {
    /// Xᵢ. All examples have the same features, width and shared weights.
    fn design(&self, index: usize) -> Result<Design<'_>>;

    /// Returns lossᵢ(`scores`) and adds its gradient to `gradient`, which arrives as zeros.
    fn loss(&self, index: usize, scores: &[f64], gradient: &mut [f64]) -> Result<LossValue>;

    /// As [`loss`](Self::loss), where nobody reads the gradient, so that it need not be written.
    fn value(&self, index: usize, scores: &[f64], buffer: &mut [f64]) -> Result<LossValue> {
        self.loss(index, scores, buffer)
    }
}

/// A non-smooth problem that the smoothing `S` turns into smooth ones.
#[diagnostic::on_unimplemented(
    message = "Casimir cannot smooth `{Self}` by `{S}`",
    note = "it takes a `Risk` under `Hinge`. For a smooth loss use `Secant::new(Svrg::new())`, or let `Risk::train` choose"
)]
pub trait Smoothable<S>: FiniteSum {
    /// The smooth problem.
    type Smoothed: FiniteSum;

    /// The problem smoothed at `mu`. It is called once an iteration, so it should share the data.
    fn smoothed(&self, smoothing: &S, mu: f64) -> Result<Self::Smoothed>;
}
