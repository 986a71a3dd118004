//! Prox-linear on one example at a time.

use argmin::core::{Problem, Solver, TerminationStatus};

use crate::Result;
use crate::problem::FiniteSum;
use crate::solver::run::state::Iteration;
use crate::solver::{Sgd, TrainState};

/// Stochastic prox-linear: the solver to try first for scores that are not linear in the weights.
///
/// Each step replaces one example's loss by max(0, f + ⟨g, · − w⟩), for its value f and gradient g
/// at the current weights w, and minimises that plus the regulariser and ‖· − w‖²/(2γ) in closed
/// form. This is a step of [`Sgd`] that ends early where the model reaches zero, so a γ that is too
/// large does little harm. γ decays as SGD's [default](crate::solver::StepRule::Decaying) does, and
/// the weights reported are an average in which the t-th iterate has weight t⁸.
///
/// ```
/// use argmin::core::{Executor, State};
/// use ndarray::array;
/// use structmin::model::{Activation, Network};
/// use structmin::solver::StochasticProxLinear;
/// use structmin::{loss::Hinge, oracle::Candidates, problem::{Example, Risk}};
///
/// let network = Network::new(1, 1, 2)?.dense(8)?.activation(Activation::Tanh).dense(2)?;
/// let xor = [([0., 0.], 0), ([0., 1.], 1), ([1., 0.], 1), ([1., 1.], 0)];
/// let classes = Candidates::new(2)?;
/// let examples = xor.map(|([a, b], label)| Example::new(array![[a, b]], classes.clone(), label));
/// let risk = Risk::new(network, examples.to_vec(), Hinge, 1e-3)?;
/// let executor = Executor::new(risk, StochasticProxLinear::new());
/// assert!(executor.configure(|state| state.max_passes(1e3)).run()?.state.get_best_cost() < 0.1);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// Observers get the first γ as `step`. [`ProxLinear`](crate::solver::ProxLinear) can go on from
/// the result, or [begin with this solver](crate::solver::ProxLinear::with_warm_up).
///
/// # Requirements on the optimization problem
///
/// It implements [`FiniteSum`], and may have bounds, to which each step is clipped. Unless it is
/// [never negative](FiniteSum::is_non_negative), no step is cut short.
///
/// # References
///
/// Duchi and Ruan, *Stochastic Methods for Composite and Weakly Convex Optimization Problems*, SIAM
/// Journal on Optimization 2018. Berrada, Zisserman and Kumar, *Deep Frank-Wolfe for Neural Network
/// Optimization*, ICLR 2019.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct StochasticProxLinear {
    steps: Sgd,
}

impl Default for StochasticProxLinear {
    fn default() -> Self {
        let mut steps = Sgd::new();
        steps.0.is_truncated = true;
        Self { steps }
    }
}

impl StochasticProxLinear {
    /// The solver with an automatic first γ and seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Seeds the order of the examples.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { steps: self.steps.with_seed(seed) }
    }

    /// Starts at this γ, which is positive, for all weights. By default it follows Polyak's step on
    /// a few examples.
    pub fn with_gamma(self, gamma: f64) -> Result<Self> {
        Ok(Self { steps: self.steps.with_step(crate::check::positive("gamma", gamma)?)? })
    }
}

impl<P: FiniteSum> Solver<P, TrainState> for StochasticProxLinear {
    fn name(&self) -> &str {
        "Stochastic prox-linear"
    }

    fn init(&mut self, problem: &mut Problem<P>, state: TrainState) -> Iteration {
        self.steps.init(problem, state)
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, state: TrainState) -> Iteration {
        self.steps.next_iter(problem, state)
    }

    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        state.status()
    }
}
