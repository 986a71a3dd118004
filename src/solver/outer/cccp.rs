//! The concave-convex procedure, for latent truths.

use std::sync::Arc;

use argmin::core::{Problem, Solver, State, TerminationStatus};
use serde::{Deserialize, Serialize};

use crate::loss::{Hinge, LatentHinge};
use crate::model::ScoreModel;
use crate::oracle::{InferenceOracle, Partial};
use crate::problem::{FiniteSum, Planes, Risk};
use crate::solver::outer::subsolver::{self, NextTruths};
use crate::solver::run::budget::PASS_AND_EVALUATION;
use crate::solver::run::start::check_alone;
use crate::solver::run::state::{Iteration, unwrap_problem};
use crate::solver::{
    Evaluation, NextSubproblem, NoBound, Outline, Sgd, Stop, Subsolver, TrainState,
};
use crate::weights::sweep;
use crate::{Result, check};

/// The passes of SGD before the first round. At zero all truths tie, and an arbitrary first choice
/// among them would persist.
const DEFAULT_WARM_UP: f64 = 6.0;

const DEFAULT_TOLERANCE: f64 = 0.01;

/// The gap of the first subproblem. Its truths will change anyway.
const FIRST_GAP: f64 = 0.5;

/// A subproblem whose gap does not close is left after this many passes.
const MAX_INNER_PASSES: f64 = 20.0;

/// The fewest passes of a round, without the choice of truths at its end: a choice before it, and a
/// pass of the inner solver with its evaluation.
const ROUND_PASSES: f64 = PASS_AND_EVALUATION + 1.0;

/// The concave-convex procedure: minimises a [`Risk`] under the [`LatentHinge`].
///
/// A round fixes each example's truth at its best for the current weights, and hands that convex
/// problem to the inner solver. The objective never rises, but may end at a local minimum. The
/// [dual solver](crate::solver::WorkingSet) keeps its outputs and dual variables from round to
/// round, and early subproblems are solved only roughly. A run from zero begins with
/// a few passes of [`Sgd`], which chooses the truth anew at every step.
///
/// ```
/// use argmin::core::Executor;
/// use ndarray::array;
/// use structmin::oracle::{Candidates, Partial};
/// use structmin::solver::{Catalyst, Cccp, Stop, WorkingSet};
/// use structmin::{loss::LatentHinge, model::DenseLinear, problem::{Example, Risk}};
///
/// // Each example rules out one of three classes. Together they leave class 2.
/// let not = |class| Example::partial(array![[1.0]], Partial::excluding(Candidates::new(3)?, [class])?);
/// let (model, examples) = (DenseLinear::new(1, 3)?, vec![not(0)?, not(1)?]);
/// let risk = Risk::new(model.clone(), examples, LatentHinge, 0.1)?;
/// let state = Executor::new(risk, Cccp::new(Catalyst::new(WorkingSet::new()))).run()?.state;
/// assert_eq!(state.stop(), Some(Stop::Converged));
/// assert_eq!(not(0)?.predict(&model, &state.into_best_param().unwrap().to_vec())?, 2);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// Observers get `subproblem_gap` if it is proved, and `changed`, the number of new truths. There
/// is no lower bound. Choosing the truths counts as a pass. A run that is resumed from a checkpoint
/// chooses them again, and its inner solver starts afresh. `Y` is the oracle's output.
///
/// # Reference
///
/// Yu and Joachims, *Learning Structural SVMs with Latent Variables*, ICML 2009.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(serialize = "I: Serialize", deserialize = "I: Deserialize<'de>"))]
pub struct Cccp<I, Y> {
    pub(crate) inner: I,
    pub(crate) warm_up: f64,
    pub(crate) tolerance: f64,
    /// The relative gap at which the next subproblem is left.
    pub(crate) gap: f64,
    pub(crate) has_converged: bool,
    /// The best truths at the state's weights. The inner solver's cached outputs refer to them.
    #[serde(skip)]
    pub(crate) truths: Option<Arc<[Y]>>,
}

impl<I, Y> Cccp<I, Y> {
    /// The procedure around `inner`, which is any solver for the hinge.
    pub fn new(inner: I) -> Self {
        let (warm_up, tolerance) = (DEFAULT_WARM_UP, DEFAULT_TOLERANCE);
        Self { inner, warm_up, tolerance, gap: FIRST_GAP, has_converged: false, truths: None }
    }

    /// Sets the passes of SGD with which a run from zero begins. The default is 6.
    pub fn with_warm_up(self, passes: f64) -> Result<Self> {
        Ok(Self { warm_up: check::non_negative("the passes of the warm-up", passes)?, ..self })
    }

    /// Stops once a subproblem's proved gap, and the gain from new truths, are each within this
    /// share of the objective. The default is 0.01.
    pub fn with_tolerance(self, tolerance: f64) -> Result<Self> {
        Ok(Self { tolerance: check::non_negative("the tolerance", tolerance)?, ..self })
    }

    fn begin<P: FiniteSum>(
        &mut self,
        wrapped: &mut Problem<P>,
        state: &mut TrainState,
    ) -> Result<()> {
        check_alone(unwrap_problem(wrapped)?)?;
        let start = state.begin_with(&Outline::of(unwrap_problem(wrapped)?))?;
        let is_origin = unwrap_problem(wrapped)?.bounds().is_origin(sweep::slice(&start));
        let warms_up = is_origin && self.warm_up >= PASS_AND_EVALUATION;
        (self.gap, self.has_converged, self.truths) = (FIRST_GAP.max(self.tolerance), false, None);
        if warms_up && state.affords(PASS_AND_EVALUATION) {
            let run =
                |inner: TrainState| subsolver::run(&mut Sgd::new(), wrapped, inner.param(start));
            let warmed = state.delegate(self.warm_up, 0.0, run)?;
            let cost = warmed.get_best_cost();
            return state.advance(warmed.into_best_param().unwrap_or_default(), cost).map(drop);
        }
        state.count_evaluation(false);
        let cost = Evaluation::of(unwrap_problem(wrapped)?, sweep::slice(&start))?.cost();
        state.advance(start, cost).map(drop)
    }
}

impl<M, O, T, I> Solver<Risk<M, Partial<O, T>, LatentHinge>, TrainState> for Cccp<I, O::Output>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync,
    O: InferenceOracle<Output: Clone + Send + Sync> + Send + Sync,
    T: InferenceOracle<Output = O::Output> + Send + Sync,
    I: Solver<Risk<M, Partial<O, T>, Hinge>, TrainState> + Subsolver,
{
    fn name(&self) -> &str {
        "CCCP"
    }

    fn init(
        &mut self,
        problem: &mut Problem<Risk<M, Partial<O, T>, LatentHinge>>,
        mut state: TrainState,
    ) -> Iteration {
        self.begin(problem, &mut state)?;
        state.plan(ROUND_PASSES + unwrap_problem(problem)?.imputing_passes());
        Ok(state.report_on(problem, &[]))
    }

    fn next_iter(
        &mut self,
        wrapped: &mut Problem<Risk<M, Partial<O, T>, LatentHinge>>,
        mut state: TrainState,
    ) -> Iteration {
        let problem = unwrap_problem(wrapped)?;
        state.check_fit(problem.num_weights())?;
        let truths = match self.truths.take() {
            Some(truths) => truths,
            None => {
                self.inner.carry_over(&NextSubproblem { mu_factor: 1.0 });
                state.count_evaluation(false);
                problem.impute(state.weights(), None)?.truths
            }
        };
        let (convex, start) = (problem.with_truths(&truths), state.weights().to_vec());
        let gap = NoBound::of(&convex).is_none().then_some(self.gap);
        let solved = state.delegate(MAX_INNER_PASSES, problem.imputing_passes(), |inner| {
            let inner = if let Some(gap) = gap { inner.tolerance(gap) } else { inner };
            subsolver::run(&mut self.inner, &mut Problem::new(convex), inner.param(start.into()))
        })?;
        state.count_evaluation(false);
        let mut next = problem.impute(solved.best_weights(), Some(&truths))?;
        state.count_searches(next.new_loss_share);
        let (before, cost, bound) =
            (state.get_cost(), solved.get_best_cost() - next.gain, solved.proving_bound());

        if cost <= before {
            state.advance(solved.into_best_param().unwrap_or_default(), cost)?;
        } else {
            // The inner solver goes on with the same subproblem.
            (next.truths, next.changed, next.gain) = (Arc::clone(&truths), Vec::new(), 0.0);
            state.stall.count_evaluation();
        }
        let (now, convex) = (state.get_cost(), problem.with_truths(&next.truths));
        let subproblem_gap = bound.map(|bound| now + next.gain - bound);
        self.has_converged =
            subproblem_gap.is_some_and(|gap| gap.max(next.gain) <= self.tolerance * now);
        if before - now < self.gap * now {
            self.gap = (self.gap / 2.0).max(self.tolerance * now / (now + next.gain));
        }
        let earlier_plane =
            |index: usize, planes: &mut Planes| convex.push_plane_of(index, &truths[index], planes);
        let change =
            NextTruths { problem: &convex, changed: &next.changed, earlier_plane: &earlier_plane };
        if next.new_loss_share > 0.0 && !next.changed.is_empty() {
            // The task losses of the cached outputs were measured against the earlier truths, so
            // drop them.
            self.inner.carry_over(&NextSubproblem { mu_factor: 1.0 });
        } else {
            self.inner.follow_truths(&change)?;
        }
        self.truths = Some(next.truths);

        let mut report = vec![("changed", next.changed.len() as f64)];
        report.extend(subproblem_gap.map(|gap| ("subproblem_gap", gap)));
        Ok(state.report_on(wrapped, &report))
    }

    fn terminate(&mut self, state: &TrainState) -> TerminationStatus {
        match self.has_converged {
            true => TerminationStatus::Terminated(Stop::Converged.reason()),
            false => state.status(),
        }
    }
}
