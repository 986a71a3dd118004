//! Stochastic variance-reduced gradient descent.

mod batch;
mod epoch;
pub(crate) mod epochs;
pub(crate) mod sampling;

use crate::solver::control::step::StepControl;
use crate::solver::proximal::outer_loop::OuterLoop;
use crate::solver::proximal::standalone::standalone;
use crate::solver::{NextSubproblem, Subsolver};
use crate::{Result, check};
use epochs::Epochs;

/// SVRG: stochastic steps whose noise is cancelled by a full gradient.
///
/// One iteration is an epoch of n steps (at least 8) w ← w − η(∇fᵢ(w) − ∇fᵢ(w̃) + ∇f(w̃) + λw), and then a full
/// pass at the average of the epoch's second half, which becomes the next anchor w̃ and gives the
/// objective. So it costs two passes, and converges linearly on a smooth, strongly convex problem.
///
/// By default a run from zero begins with one pass of SGD, and η follows the curvature that the
/// steps meet. Correlated features are rotated apart, each row of weights gets a step of its own,
/// and steep examples are visited more often than flat ones.
/// If the objective blows up, the run
/// goes back to its best weights with a quarter of the step.
///
/// # Requirements on the optimization problem
///
/// It implements [`FiniteSum`](crate::problem::FiniteSum) and is smooth. It may have bounds.
///
/// # Reference
///
/// Johnson and Zhang, *Accelerating Stochastic Gradient Descent using Predictive Variance
/// Reduction*, NeurIPS 2013.
#[derive(Clone, Debug, Default)]
pub struct Svrg {
    pub(crate) method: Epochs,
    pub(crate) outer: OuterLoop,
}

standalone!(Svrg, "SVRG", FiniteSum, |svrg: &Svrg| [("step", svrg.method.control.step())]);

impl Svrg {
    /// SVRG with an automatic step and seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// SVRG as published: one step for all weights, no SGD pass first, the anchor at the start of
    /// each epoch, and the average of the whole epoch.
    pub fn plain() -> Self {
        let mut svrg = Self::new().without_row_steps();
        svrg.method.settings.is_plain = true;
        svrg
    }

    /// Takes one step size for all weights, and visits each example once an epoch. No copy of the
    /// features is made.
    #[must_use]
    pub fn without_row_steps(mut self) -> Self {
        self.method.settings.has_row_steps = false;
        self
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.method.settings.seed = seed;
        self
    }

    /// Uses this step, which is positive, for all weights and all epochs, with no SGD pass first.
    /// It shrinks only if the run diverges.
    pub fn with_step(mut self, step: f64) -> Result<Self> {
        self.method.control = StepControl::new(Some(check::positive("the step", step)?));
        Ok(self.without_row_steps())
    }

    /// Keeps the examples' gradients at the anchor only if they fit in `bytes` (default 2 GiB).
    /// Otherwise each step recomputes one, and an iteration costs three passes.
    #[must_use]
    pub fn with_gradient_memory(mut self, bytes: usize) -> Self {
        self.method.settings.gradient_memory = bytes;
        self
    }
}

impl Subsolver for Svrg {
    fn carry_over(&mut self, _: &NextSubproblem) {
        let Epochs { mut settings, ref control, .. } = self.method;
        settings.seed = settings.seed.wrapping_add(1);
        settings.carried_step = Some(control.step()).filter(|step| step.is_normal());
        let control = StepControl::new(control.fixed());
        let method = Epochs { settings, control, ..Epochs::default() };
        *self = Self { method, outer: OuterLoop::default() };
    }
}
