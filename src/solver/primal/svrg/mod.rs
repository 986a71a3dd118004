//! Stochastic variance-reduced gradient descent.

mod batch;
mod epoch;
mod method;
mod sampling;

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use self::sampling::Sampling;
use super::stepper::Stepper;
use crate::problem::{FiniteSum, Shards};
use crate::solver::control::step::StepControl;
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::state::Iteration;
use crate::solver::{NextSubproblem, Subsolver, TrainState};
use crate::{Result, check};

/// Past this, the anchor's gradients are recomputed at each step instead of kept.
const DEFAULT_GRADIENT_MEMORY: usize = 2 << 30;

/// SVRG: stochastic steps whose noise is cancelled by a full gradient.
///
/// One iteration is an epoch of n steps (at least 8) w ← w − η(∇fᵢ(w) − ∇fᵢ(w̃) + ∇f(w̃) + λw), and
/// then a full pass at the average of the epoch's second half, which becomes the next anchor w̃ and
/// gives the objective. So it costs two passes, and converges linearly on a smooth, strongly convex
/// problem.
///
/// By default a run from zero begins with one pass of SGD, and η follows the curvature that the
/// steps meet. Correlated features are decorrelated by a rotation, each row of weights gets a step
/// of its own, and steep examples are visited more often than flat ones. If the objective blows up,
/// the run goes back to its best weights with a quarter of the step.
///
/// # Requirements on the optimization problem
///
/// It implements [`FiniteSum`] and is smooth. It may have bounds.
///
/// # Reference
///
/// Johnson and Zhang, *Accelerating Stochastic Gradient Descent using Predictive Variance
/// Reduction*, NeurIPS 2013.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Svrg {
    settings: SvrgSettings,
    control: StepControl,
    lambda: f64,
    stepper: Stepper,
    sampling: Sampling,
    /// Whether the stepper's iterate is the anchor, which no epoch has used yet.
    is_anchor_fresh: bool,
    /// The tangent at the anchor. During an epoch its gradient holds the drift, which is the
    /// gradient minus κz.
    tangent: Tangent,
    /// On a cluster, the mean number of a rank's examples. Each takes that many steps from the same
    /// start, and the epoch's result is the mean of theirs.
    shared_len: Option<usize>,
    /// Splits the rows among the threads for the steps of a batch.
    #[serde(skip)]
    shards: Shards,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
struct SvrgSettings {
    seed: u64,
    has_row_steps: bool,
    /// The step that the last subproblem of prox-linear ended with.
    carried_step: Option<f64>,
    is_plain: bool,
    gradient_memory: usize,
}

impl Default for SvrgSettings {
    fn default() -> Self {
        let gradient_memory = DEFAULT_GRADIENT_MEMORY;
        Self { seed: 0, has_row_steps: true, carried_step: None, is_plain: false, gradient_memory }
    }
}

impl<P: FiniteSum> Solver<P, TrainState> for Svrg {
    driven!("SVRG", |svrg| (Acceleration::none(), &mut *svrg), |_| [("step", svrg.control.step())]);
}

impl Svrg {
    /// SVRG with an automatic step and seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// SVRG as published: one step for all weights, no SGD pass first, the anchor at the start of
    /// each epoch, and the average of the whole epoch.
    pub fn plain() -> Self {
        let mut svrg = Self::new().without_row_steps();
        svrg.settings.is_plain = true;
        svrg
    }

    /// Takes one step size for all weights, and visits each example once an epoch. No copy of the
    /// features is made.
    #[must_use]
    pub fn without_row_steps(mut self) -> Self {
        self.settings.has_row_steps = false;
        self
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Uses this step, which is positive, for all weights and all epochs, with no SGD pass first.
    /// It shrinks only if the run diverges.
    pub fn with_step(mut self, step: f64) -> Result<Self> {
        self.control = StepControl::new(Some(check::positive("the step", step)?));
        Ok(self.without_row_steps())
    }

    /// Keeps the examples' gradients at the anchor only if they fit in `bytes` (default 2 GiB).
    /// Otherwise each step recomputes one, and an iteration costs three passes.
    #[must_use]
    pub fn with_gradient_memory(mut self, bytes: usize) -> Self {
        self.settings.gradient_memory = bytes;
        self
    }
}

impl Subsolver for Svrg {
    fn carry_over(&mut self, _: &NextSubproblem) {
        let (mut settings, control) = (self.settings, StepControl::new(self.control.fixed()));
        settings.seed = settings.seed.wrapping_add(1);
        settings.carried_step = Some(self.control.step()).filter(|step| step.is_normal());
        *self = Self { settings, control, ..Self::default() };
    }
}
