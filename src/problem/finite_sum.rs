//! The traits through which solvers see a problem.

use super::full_pass::PassMemory;
use super::{Bounds, full_pass};
use crate::loss::LossValue;
use crate::weights::bounds::NO_BOUNDS;
use crate::weights::shape::Shape;
use crate::{Design, Error, Result, check, scratch};

/// An objective F(w) = (1/n) Σ fᵢ(w) + (λ/2)‖w‖².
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
pub trait FiniteSum: Sync {
    /// n, which is at least 1.
    fn num_examples(&self) -> usize;

    /// The length of w.
    fn num_weights(&self) -> usize;

    /// λ, which is not negative.
    fn lambda(&self) -> f64;

    /// Returns fᵢ(w) and adds ∇fᵢ(w) to `gradient`. Neither includes the regulariser.
    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64>;

    /// Whether every fᵢ is convex. Only then is a lower bound reported.
    fn is_convex(&self) -> bool {
        false
    }

    /// Limits on the weights. There are none by default.
    fn bounds(&self) -> &Bounds {
        &NO_BOUNDS
    }

    /// The same terms in a form that lets a step skip the weights that an example does not use.
    fn sparse_steps(&self) -> Option<&dyn SparseSteps> {
        None
    }

    /// Returns the mean of the fᵢ, and writes the mean of their gradients if asked.
    ///
    /// The default runs on rayon's current pool. It sums in the order of the examples, so its
    /// result does not depend on the number of threads. An override may ignore `memory`.
    fn full_pass(
        &self,
        weights: &[f64],
        gradient: Option<&mut [f64]>,
        memory: &mut PassMemory,
    ) -> Result<LossValue> {
        full_pass::run(&ExampleLosses::of(self)?, weights, gradient, memory)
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
pub trait Smoothable<S>: FiniteSum {
    /// The smooth problem.
    type Smoothed: FiniteSum;

    /// The problem smoothed at `mu`. It is called once an iteration, so it should share the data.
    fn smoothed(&self, smoothing: &S, mu: f64) -> Result<Self::Smoothed>;
}

/// The losses fᵢ of any finite sum, each as a design and a function of its scores, with sizes checked.
/// A sum without designs gets the identity, so that each solver is written once.
pub(crate) struct ExampleLosses<'a> {
    source: Source<'a>,
    pub len: usize,
    pub shape: Shape,
    pub bounds: &'a Bounds,
}

type ExampleFn<'a> = dyn Fn(usize, &[f64], &mut [f64]) -> Result<f64> + Sync + 'a;

enum Source<'a> {
    Sparse(&'a dyn SparseSteps),
    Plain(Box<ExampleFn<'a>>),
}

impl<'a> ExampleLosses<'a> {
    pub fn of<P: FiniteSum + ?Sized>(problem: &'a P) -> Result<Self> {
        let len = problem.num_examples();
        if len == 0 {
            return Err(Error::NoExamples);
        }
        check::non_negative("lambda", problem.lambda())?;
        let (source, shape) = match problem.sparse_steps() {
            Some(steps) => (
                Source::Sparse(steps),
                steps.design(0).map_err(|error| error.in_example(0))?.shape(),
            ),
            None => (
                Source::Plain(Box::new(|index, weights, gradient| {
                    problem.example(index, weights, gradient)
                })),
                Design::identity(problem.num_weights()).shape(),
            ),
        };
        check::length("weights in the design", problem.num_weights(), shape.num_weights())?;
        problem.bounds().check_fit(shape.num_weights())?;
        Ok(Self { source, len, shape, bounds: problem.bounds() })
    }

    pub fn design(&self, index: usize) -> Result<Design<'a>> {
        let Source::Sparse(steps) = self.source else {
            return Ok(Design::identity(self.shape.shared));
        };
        match steps.design(index) {
            Ok(design) if design.shape() == self.shape => Ok(design),
            Ok(_) => Err(Error::Unsupported(
                "its design lays out the weights unlike that of example 0".into(),
            )),
            Err(error) => Err(error),
        }
        .map_err(|error| error.in_example(index))
    }

    /// One oracle call. `gradient` is resized and overwritten.
    pub fn loss(&self, index: usize, scores: &[f64], gradient: &mut Vec<f64>) -> Result<LossValue> {
        self.call(index, scores, gradient, true)
    }

    /// As [`loss`](Self::loss), but the gradient may be left out unless it is `wanted`.
    pub fn call(
        &self,
        index: usize,
        scores: &[f64],
        gradient: &mut Vec<f64>,
        wanted: bool,
    ) -> Result<LossValue> {
        let gradient = scratch::zeroed(gradient, scores.len());
        match &self.source {
            Source::Sparse(steps) if !wanted => steps.value(index, scores, gradient),
            Source::Sparse(steps) => steps.loss(index, scores, gradient),
            Source::Plain(example) => example(index, scores, gradient).map(LossValue::new),
        }
        .and_then(|loss| check::finite("the loss", loss.value).map(|_| loss))
        .map_err(|error| error.in_example(index))
    }
}
