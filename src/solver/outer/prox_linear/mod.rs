//! Prox-linear: a convex solver on one linearisation after another.

mod step;

use crate::file::fields::counter;
use crate::solver::Subsolver;
use crate::solver::outer::subsolver;

use argmin::core::{Problem, Solver, State, TerminationStatus};
use serde::{Deserialize, Serialize};

use crate::problem::Linearizable;
use crate::solver::run::budget::PASS_AND_EVALUATION;
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::start::check_alone;
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{NoBound, StochasticProxLinear, Stop, TrainState};
use crate::weights::sweep;
use crate::{Error, Result, check};
use step::LENGTHS;

/// With fewer passes left than this, no subproblem is begun: it could not be solved and tried.
const LEAST_PASSES: f64 = 6.0;

/// Casimir's start, and five of its epochs.
const DEFAULT_INNER_PASSES: f64 = 12.0;

/// Casimir's start, and one epoch.
const MIN_INNER_PASSES: f64 = 4.0;

/// The most passes of one subproblem, unless more are asked for.
const MAX_INNER_PASSES: f64 = 1000.0;

/// When prox-linear leaves a subproblem.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InnerAccuracy {
    /// After this many oracle passes, at least 4. They double after a subproblem that brought no
    /// progress. The default is 12, which is five epochs of Casimir.
    Passes(f64),
    /// Once its proved gap is at most ε₀/k at step k, for this positive ε₀, or after 1,000 passes.
    Gap(f64),
}

/// Prox-linear: minimises a convex loss of scores that are not linear in the weights.
///
/// Step k replaces the scores by their tangent at the current weights z, adds ‖w − z‖²/(2γ), and
/// hands that convex problem to the inner solver. The result w⁺ is accepted only if the true
/// objective does not rise. Otherwise shorter steps towards it are tried, at one pass each. γ
/// follows how well the subproblems predict the true objective.
///
/// ```
/// use argmin::core::{Executor, State};
/// use ndarray::array;
/// use structmin::model::{Activation, Network};
/// use structmin::solver::{Casimir, ProxLinear};
/// use structmin::{loss::{Hinge, L2Smoothing}, oracle::Candidates, problem::{Example, Risk}};
///
/// let network = Network::new(1, 1, 2)?.dense(8)?.activation(Activation::Tanh).dense(2)?;
/// let xor = [([0., 0.], 0), ([0., 1.], 1), ([1., 0.], 1), ([1., 1.], 0)];
/// let classes = Candidates::new(2)?;
/// let examples = xor.map(|([a, b], label)| Example::new(array![[a, b]], classes.clone(), label));
/// let risk = Risk::new(network, examples.to_vec(), Hinge, 1e-3)?;
/// let solver = ProxLinear::new(Casimir::new(L2Smoothing::default()));
/// let state = Executor::new(risk, solver).configure(|state| state.max_iters(30)).run()?.state;
/// assert!(state.get_best_cost() < 0.1);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// Observers get `gamma`, `prox_gradient` (‖w⁺ − z‖/γ), `subproblem_gap` if it is proved, and
/// `step_length`, which is 0 for a rejected step. No lower bound exists, so a run stops on its
/// budget or on the [prox-gradient](Self::with_gradient_tolerance). If it fails, the error holds
/// the [last good weights](Error::last_good_weights).
///
/// # Requirements on the optimization problem
///
/// It is [`Linearizable`], as a [`Risk`](crate::problem::Risk) over a
/// [`Differentiable`](crate::model::Differentiable) model is, and the inner solver can solve its
/// loss.
///
/// # References
///
/// Drusvyatskiy and Paquette, *Efficiency of Minimizing Compositions of Convex Functions and Smooth
/// Maps*, Mathematical Programming 2019. Pillutla, Roulet, Kakade and Harchaoui, *A Smoother Way to
/// Train Structured Prediction Models*, NeurIPS 2018.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProxLinear<I> {
    pub(crate) inner: I,
    pub(crate) settings: ProxLinearSettings,
    pub(crate) gamma: f64,
    #[serde(deserialize_with = "counter")]
    pub(crate) steps: u64,
    /// The factor on the passes of a subproblem.
    pub(crate) effort: f64,
    pub(crate) tolerance: Option<f64>,
    pub(crate) has_converged: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProxLinearSettings {
    pub accuracy: InnerAccuracy,
    pub first_gamma: Option<f64>,
    pub mu_decay: f64,
    pub warm_up: f64,
    pub tolerance: Option<f64>,
}

impl<I> ProxLinear<I> {
    /// Prox-linear around `inner`, such as [`Casimir`](crate::solver::Casimir) for the hinge, or
    /// [`Svrg`](crate::solver::Svrg) for a smooth loss.
    pub fn new(inner: I) -> Self {
        let accuracy = InnerAccuracy::Passes(DEFAULT_INNER_PASSES);
        let settings = ProxLinearSettings {
            accuracy,
            first_gamma: None,
            mu_decay: 1.0,
            warm_up: 0.0,
            tolerance: None,
        };
        Self {
            inner,
            settings,
            gamma: 0.0,
            steps: 0,
            effort: 1.0,
            tolerance: None,
            has_converged: false,
        }
    }

    /// Sets when a subproblem is left.
    pub fn with_inner_accuracy(mut self, accuracy: InnerAccuracy) -> Result<Self> {
        match accuracy {
            InnerAccuracy::Passes(passes) => check::parameter(
                "the inner passes",
                passes,
                passes >= MIN_INNER_PASSES && passes.is_finite(),
                "finite and at least 4",
            )?,
            InnerAccuracy::Gap(gap) => check::positive("the first gap", gap)?,
        };
        self.settings.accuracy = accuracy;
        Ok(self)
    }

    /// Starts at this γ, which is positive. By default it is F over the squared norm of its
    /// gradient.
    pub fn with_gamma(mut self, gamma: f64) -> Result<Self> {
        self.settings.first_gamma = Some(check::positive("gamma", gamma)?);
        Ok(self)
    }

    /// Lets an inner solver that smooths start step k at μ/k^`power`. The default is 1, and 0 keeps
    /// μ.
    pub fn with_mu_decay(mut self, power: f64) -> Result<Self> {
        let is_valid = (0.0..=2.0).contains(&power);
        self.settings.mu_decay =
            check::parameter("the decay of mu", power, is_valid, "between 0 and 2")?;
        Ok(self)
    }

    /// Begins with up to this many passes of [`StochasticProxLinear`], which count towards the
    /// budget.
    pub fn with_warm_up(mut self, passes: f64) -> Result<Self> {
        self.settings.warm_up = check::non_negative("the passes of the warm-up", passes)?;
        Ok(self)
    }

    /// Stops once the prox-gradient norm of the *exact* step is proved to be at most `tolerance`,
    /// given the subproblem's gap. The default is a millionth of the first step's norm.
    pub fn with_gradient_tolerance(mut self, tolerance: f64) -> Result<Self> {
        self.settings.tolerance = Some(check::non_negative("the tolerance", tolerance)?);
        Ok(self)
    }

    fn inner_passes(&self) -> f64 {
        match self.settings.accuracy {
            InnerAccuracy::Passes(passes) => {
                (self.effort * passes).min(passes.max(MAX_INNER_PASSES))
            }
            InnerAccuracy::Gap(_) => MAX_INNER_PASSES,
        }
    }

    fn begin<P: Linearizable>(
        &mut self,
        wrapped: &mut Problem<P>,
        state: &mut TrainState,
    ) -> Result<()> {
        let (problem, has_start) = (unwrap_problem(wrapped)?, state.get_param().is_some());
        check_alone(problem)?;
        let start = state.begin(Some(problem.num_weights()))?;
        let default_start = if has_start { None } else { problem.starting_weights()? };
        let mut start = default_start.map_or(start, Into::into);
        check::length("initial weights", problem.num_weights(), start.len())?;
        problem.bounds().clip(sweep::slice_mut(&mut start));
        if state.has_tolerance() {
            return Err(Error::InvalidOptions(
                "prox-linear has no lower bound for a tolerance: use `with_gradient_tolerance`"
                    .into(),
            ));
        }
        if problem.l1() != 0.0 {
            return Err(Error::InvalidOptions(
                "the subproblems of prox-linear have no l1 term: use `StochasticProxLinear`".into(),
            ));
        }
        state.rule_out_bound(Some(NoBound::of(problem).unwrap_or(NoBound::NoPlane)))?;
        (self.steps, self.effort, self.tolerance, self.has_converged) =
            (0, 1.0, self.settings.tolerance, false);
        if self.settings.warm_up >= 1.0 && state.affords(PASS_AND_EVALUATION) {
            let given = start.clone();
            let warmed = state.delegate(self.settings.warm_up, 1.0, |inner| {
                subsolver::run(&mut StochasticProxLinear::new(), wrapped, inner.param(start))
            });
            start = warmed
                .map_err(|error| error.with_last_good_weights(sweep::slice(&given)))?
                .into_best_param()
                .unwrap_or(given);
        }
        let (problem, mut tangent) = (unwrap_problem(wrapped)?, Tangent::default());
        state.count_evaluation(true);
        let objective = tangent.evaluate(problem, sweep::slice(&start))?.cost();
        tangent.gradient.scaled_add(problem.lambda(), &start);
        let polyak = Some(objective.abs() / tangent.gradient.dot(&tangent.gradient))
            .filter(|gamma| gamma.is_normal());
        self.gamma = self.settings.first_gamma.or(polyak).unwrap_or(1.0);
        state.advance(start, objective).map(drop)
    }
}

impl<P: Linearizable, I: Solver<P::Linearized, TrainState> + Subsolver> Solver<P, TrainState>
    for ProxLinear<I>
{
    fn name(&self) -> &str {
        "Prox-linear"
    }

    fn init(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        self.begin(problem, &mut state)?;
        state.plan(self.inner_passes() + LENGTHS.len() as f64);
        Ok(state.report_on(problem, &[("gamma", self.gamma)]))
    }

    fn next_iter(&mut self, problem: &mut Problem<P>, mut state: TrainState) -> Iteration {
        state.check_fit(unwrap_problem(problem)?.num_weights())?;
        let report = self
            .step(unwrap_problem(problem)?, &mut state)
            .map_err(|error| error.with_last_good_weights(state.best_weights()))?;
        state.plan(self.inner_passes() + LENGTHS.len() as f64);
        Ok(state.report_on(problem, &report))
    }

    /// The last subproblem may get fewer passes than the others.
    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        match self.has_converged {
            true => TerminationStatus::Terminated(Stop::Converged.reason()),
            false => state.status_needing(LEAST_PASSES),
        }
    }
}
