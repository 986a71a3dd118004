//! Picks and runs the solver that the options name.

use std::sync::{Arc, OnceLock};

use argmin::core::checkpointing::CheckpointingFrequency;
use argmin::core::observers::ObserverMode;
use argmin::core::{Executor, Solver, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::Array1;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::early_stopping::DevObserver;
use super::objective::{AnyDual, AnyHinge, AnyRisk, Objective, Part, Smoother};
use crate::cluster::Communicator;
use crate::loss::{
    Hinge, L2Smoothing, LatentHinge, MarginalLikelihood, OnAnyOracle, ProjectionSmoothing,
    SmoothedHinge,
};
use crate::model::ScoreModel;
use crate::oracle::{ExpOracle, InferenceOracle, Partial, TopKOracle};
use crate::problem::{CallCounter, FiniteSum, PassMemory, Risk};
use crate::report::{OnProgress, Progress};
use crate::solver::{
    ArgminSolver, Bcfw, Casimir, Catalyst, Cccp, CheckpointFile, Schedule, Secant, Sgd, StepRule,
    Stop, Svrg, TrainState, WorkingSet,
};
use crate::task::prepare::weights::SolverWeights;
use crate::task::{LossKind, SmoothingKind, SolverKind, TrainOptions, Training};
use crate::weights::pattern::Pattern;
use crate::weights::{penalty, sweep};
use crate::{Result, check};

/// μ of a smoothed loss, in units of one wrong label.
const DEFAULT_MU: f64 = 1.0;

/// As CRFsuite's. Each further pair takes two more copies of the weights.
const LBFGS_HISTORY: usize = 6;

/// On a smoothed hinge, L-BFGS starts afresh after this many iterations, when the hinge is evaluated.
const LBFGS_ROUND: usize = 30;

/// How many weight vectors a run holds at its peak.
const VECTORS: usize = 10;
const LBFGS_VECTORS: usize = 36;

/// What a run needs beside its problem and its options.
#[derive(Default)]
pub(super) struct RunInputs {
    /// What a checkpoint cannot see in the features.
    pub tag: String,
    /// What else it keeps.
    pub notes: String,
    /// The examples to train on, unless all.
    pub part: Option<Part>,
    pub start: Option<Vec<f64>>,
    /// The dual solver, if it has a pattern or is warm.
    pub dual: Option<WorkingSet>,
    /// False if the budget has shaped the start, so that no longer run could go on from this one.
    pub is_saved: bool,
    pub early_stopping: Option<DevObserver>,
    pub on_progress: Option<OnEachIteration>,
    /// Whether nobody looks at the run before its end.
    pub is_quiet: bool,
}

pub(super) type OnEachIteration = Box<dyn FnMut(&Progress)>;

impl RunInputs {
    /// Starts where `run` ended. With a `growth`, it had that part of the examples, and the next run has all, which are so many.
    pub fn go_on_from(&mut self, run: Solution, growth: Option<(&Part, usize)>) {
        self.dual = run.dual.map(|mut dual| {
            growth.iter().for_each(|&(part, len)| dual.ascent.grow(&part.places, len, part.factor));
            dual.ascent.warm();
            dual
        });
        self.start = Some(run.weights).filter(|_| self.dual.is_none());
    }
}

/// What a run leaves. A search needs only the penalty of its weights again, and so not their pattern.
#[derive(Serialize, Deserialize)]
pub(super) struct Solution {
    pub weights: Vec<f64>,
    #[serde(skip)]
    pub pattern: Option<Arc<Pattern>>,
    pub dual: Option<WorkingSet>,
    pub training: Training,
}

impl Solution {
    /// The objective without its penalty.
    pub fn mean_loss(&self) -> f64 {
        let ([squared_norm, l1_norm], training) = (penalty::norms(&self.weights), &self.training);
        training.objective - training.lambda / 2.0 * squared_norm - training.l1 * l1_norm
    }

    pub fn trained(&self) -> SolverWeights<'_> {
        SolverWeights { values: &self.weights, pattern: self.pattern.as_deref() }
    }
}

type Lbfgs =
    LBFGS<MoreThuenteLineSearch<Array1<f64>, Array1<f64>, f64>, Array1<f64>, Array1<f64>, f64>;

pub(super) struct Run<'a> {
    calls: Arc<CallCounter>,
    options: &'a TrainOptions,
    /// Passes that are kept back from the solver.
    reserve: f64,
    inputs: RunInputs,
    /// Why a checkpoint was not saved. That is no reason to lose the model too.
    failure: &'a Arc<OnceLock<String>>,
}

/// A risk as the solvers take it.
pub(super) enum Erased {
    Convex(Box<dyn AnyHinge>),
    Partial(Box<dyn AnyPartial>),
}

impl Erased {
    pub fn convex<M, O>(risk: &Risk<M, O, Hinge>) -> Self
    where
        M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static,
        O: InferenceOracle<Output: Send + Sync> + Send + Sync + 'static,
    {
        Self::Convex(Box::new(risk.with_loss(OnAnyOracle(Hinge))))
    }
}

/// What is minimised.
pub(super) struct Subject<'a> {
    pub risk: &'a dyn FiniteSum,
    pub erased: Erased,
    pub calls: Arc<CallCounter>,
    /// Whether it has a sequence too long for exact ℓ₂² smoothing.
    pub is_long: bool,
}

pub(super) fn solve(
    subject: Subject,
    options: &TrainOptions,
    inputs: RunInputs,
) -> Result<Solution> {
    let Subject { risk, erased, calls, is_long } = subject;
    let (solver, communicator) = (options.solver(), Communicator(risk.share()));
    let (examples, is_long) =
        (communicator.examples(risk.num_examples()), communicator.any(is_long)?);
    let vectors = if solver == SolverKind::Lbfgs { LBFGS_VECTORS } else { VECTORS };
    // The dual solver knows what it stores.
    check::memory(if inputs.dual.is_some() { 0 } else { risk.num_weights() }, vectors)?;
    let early_stopping = inputs.early_stopping.as_ref().map(|observer| Arc::clone(&observer.0));
    let failure = &Arc::default();
    let mut run = Run { calls: Arc::clone(&calls), options, reserve: 0.0, inputs, failure };
    let l2 = options
        .top_k
        .map_or(Ok(L2Smoothing::default()), |k| L2Smoothing::default().with_top_k(k))?;
    let mu = options.mu.unwrap_or(DEFAULT_MU);

    let (mut capped_risk, mut dual) = (None, None);
    let state = match (erased, options.loss) {
        (Erased::Partial(risk), LossKind::Hinge) => risk.on_latent_hinge(run)?,
        (Erased::Partial(risk), _) => run.on_smooth(risk.under_likelihood())?,
        (Erased::Convex(hinge), LossKind::Projection) => match solver {
            SolverKind::Dual => run.on_dual(hinge.under_projection(), &mut dual)?,
            _ => run.on_smooth(hinge.under_projection())?,
        },
        (Erased::Convex(hinge), _) if solver == SolverKind::Dual => {
            run.on_dual(hinge, &mut dual)?
        }
        (Erased::Convex(hinge), LossKind::Hinge) => match options.smoothing {
            Some(SmoothingKind::Entropy) => run.on_hinge(hinge, Smoother::Entropy)?,
            Some(SmoothingKind::Projection) => {
                let usual = ProjectionSmoothing::default();
                let capped =
                    options.top_k.map_or(Ok(usual), |calls| usual.with_max_calls(calls))?;
                run.on_hinge(hinge, Smoother::Projection(capped))?
            }
            _ => run.on_hinge(hinge, Smoother::L2(l2))?,
        },
        (Erased::Convex(hinge), LossKind::Entropy) => {
            run.on_smooth(hinge.smoothed_by(&Smoother::Entropy, mu)?)?
        }
        (Erased::Convex(hinge), LossKind::Log) => run.on_smooth(hinge.under_log_loss())?,
        (Erased::Convex(hinge), LossKind::Quadratic) => run.on_smooth(hinge.under_quadratic())?,
        (Erased::Convex(hinge), LossKind::L2) => {
            let is_exact = options.top_k.is_none() && !is_long;
            let loss = if is_exact { SmoothedHinge::l2(mu)? } else { SmoothedHinge::new(l2, mu)? };
            // L-BFGS sees only the value of a capped search, which may be too low to report.
            let has_room = options.passes(examples).is_none_or(|passes| passes >= 2.0);
            let needs_check = solver == SolverKind::Lbfgs && has_room;
            run.reserve = f64::from(needs_check);
            capped_risk = needs_check.then(|| hinge.under_l2(loss));
            run.on_smooth(hinge.under_l2(loss))?
        }
    };
    let (lower_bound, mut stop) = (state.lower_bound(), state.stop().unwrap_or(Stop::Interrupted));
    let (mut objective, mut pattern) = (state.get_best_cost(), state.results.best_pattern.clone());
    let mut weights = state.into_best_param().unwrap_or_default().into_raw_vec_and_offset().0;
    if let Some(early_stopping) = early_stopping {
        if stop == Stop::Interrupted && early_stopping.has_given_up() {
            stop = Stop::Dev;
        }
        let best = std::mem::take(&mut *early_stopping.best());
        (objective, weights, pattern) = (best.objective, best.weights, best.pattern);
    }
    if let Some(smoothed) = capped_risk {
        let loss = smoothed.full_pass(&weights, None, &mut PassMemory::default())?;
        objective += loss.upper_bound - loss.value;
    }
    let unsaved = failure.get().map(|cause| format!("a checkpoint was not saved: {cause}"));
    let doubt = risk.doubt().map(|doubt| format!("no gap is proved, since {doubt}"));
    let oracle_calls = calls.get().pool(communicator)?;
    let training = Training {
        examples,
        weights: risk.num_weights(),
        loss: options.loss,
        mu: matches!(options.loss, LossKind::L2 | LossKind::Entropy).then_some(mu),
        solver,
        lambda: risk.lambda(),
        l1: options.l1,
        objective,
        // A run from an older checkpoint does not know that no loss is negative.
        lower_bound: lower_bound.map(|bound| bound.max(0.0)),
        is_in_doubt: doubt.is_some(),
        oracle_calls,
        oracle_passes: oracle_calls.total() as f64 / examples as f64,
        stop,
        warnings: unsaved.into_iter().chain(doubt).collect(),
        ..Training::blank()
    };
    Ok(Solution { weights, pattern, dual, training })
}

/// A risk whose examples have sets of truths.
pub(super) trait AnyPartial {
    fn under_likelihood(&self) -> Box<dyn AnyRisk>;
    fn on_latent_hinge(&self, run: Run) -> Result<TrainState>;
}

impl<M, O> AnyPartial for Risk<M, Partial<O>, Hinge>
where
    M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static,
    O: TopKOracle<Output: Clone + Send + Sync> + ExpOracle + Send + Sync + 'static,
{
    fn under_likelihood(&self) -> Box<dyn AnyRisk> {
        Box::new(self.with_loss(MarginalLikelihood))
    }

    fn on_latent_hinge(&self, mut run: Run) -> Result<TrainState> {
        let problem = self.with_loss(LatentHinge).with_l1(run.options.l1)?;
        let solver = Cccp::new(Catalyst::new(run.dual()?));
        run.execute(problem, solver)
    }
}

impl Run<'_> {
    fn objective<R: ?Sized>(&self, risk: Box<R>) -> Objective<R> {
        Objective { risk, l1: self.options.l1, part: self.inputs.part.clone() }
    }

    fn dual(&mut self) -> Result<WorkingSet> {
        let dual = self.inputs.dual.take().unwrap_or_default().with_seed(self.options.seed);
        if let Some(top_k) = self.options.top_k { dual.with_top_k(top_k) } else { Ok(dual) }
    }

    /// Leaves the solver in `used`.
    fn on_dual(
        mut self,
        risk: Box<dyn AnyDual>,
        used: &mut Option<WorkingSet>,
    ) -> Result<TrainState> {
        let dual = self.dual()?;
        let problem = self.objective(risk);
        let (solver, state) = self.execute_keeping(problem, Catalyst::new(dual))?;
        *used = Some(solver.inner);
        Ok(state)
    }

    fn on_smooth(self, risk: Box<dyn AnyRisk>) -> Result<TrainState> {
        let (problem, svrg) = (self.objective(risk), Svrg::new().with_seed(self.options.seed));
        let lbfgs = lbfgs(&problem)?;
        match self.options.solver() {
            SolverKind::Sgd | SolverKind::Pegasos => self.sgd(problem),
            SolverKind::Svrg => self.execute(problem, svrg),
            SolverKind::Lbfgs => self.execute(problem, lbfgs),
            SolverKind::Secant => self.execute(problem, Secant::new(svrg)),
            _ => self.execute(problem, Catalyst::new(svrg)),
        }
    }

    fn on_hinge(self, risk: Box<dyn AnyHinge>, smoothing: Smoother) -> Result<TrainState> {
        let (problem, &TrainOptions { seed, mu, .. }) = (self.objective(risk), self.options);
        let casimir = match self.options.solver() {
            SolverKind::CasimirPlain => {
                Casimir::plain(smoothing).with_inner(Svrg::plain().with_seed(seed))
            }
            _ => Casimir::new(smoothing).with_inner(Svrg::new().with_seed(seed)),
        };
        let casimir = if let Some(mu) = mu { casimir.with_mu(mu)? } else { casimir };
        let unaccelerated =
            |casimir: Casimir<Smoother>| casimir.with_schedule(Schedule::Constant).with_kappa(0.0);
        match self.options.solver() {
            SolverKind::Sgd | SolverKind::Pegasos => self.sgd(problem),
            SolverKind::Bcfw => self.execute(problem, Bcfw::new().with_seed(seed)),
            SolverKind::Svrg => self.execute(problem, unaccelerated(casimir)?),
            SolverKind::Lbfgs => {
                let inner = lbfgs(&problem)?.with_iterations(LBFGS_ROUND)?;
                self.execute(problem, unaccelerated(casimir)?.with_inner(inner))
            }
            SolverKind::CasimirConst => {
                self.execute(problem, casimir.with_schedule(Schedule::Constant))
            }
            _ => self.execute(problem, casimir),
        }
    }

    fn sgd(self, problem: impl FiniteSum) -> Result<TrainState> {
        let is_pegasos = self.options.solver() == SolverKind::Pegasos;
        let rule = if is_pegasos { StepRule::Pegasos } else { StepRule::Decaying };
        let sgd = Sgd::new().with_seed(self.options.seed).with_step_rule(rule);
        self.execute(problem, sgd)
    }

    fn execute<P: FiniteSum>(
        self,
        problem: P,
        solver: impl Solver<P, TrainState> + Serialize + DeserializeOwned,
    ) -> Result<TrainState> {
        self.execute_keeping(problem, solver).map(|(_, state)| state)
    }

    fn execute_keeping<P: FiniteSum, S: Solver<P, TrainState> + Serialize + DeserializeOwned>(
        self,
        problem: P,
        solver: S,
    ) -> Result<(S, TrainState)> {
        let Self { calls, options, reserve, inputs, failure } = self;
        let RunInputs {
            tag, notes, start, is_saved, early_stopping, on_progress, is_quiet, ..
        } = inputs;
        let stopper = early_stopping.as_ref().map(|observer| Arc::clone(&observer.0));
        let interrupt = stopper.as_ref().map_or(&options.interrupt, |stopper| &stopper.interrupt);
        let examples = Communicator(problem.share()).examples(problem.num_examples());
        let file = options.checkpoint.as_ref().map(|path| CheckpointFile::new(path, &problem));
        let limit = |state| options.limit(state, examples, reserve).interrupted_by(interrupt);
        // argmin's solvers cannot ask the problem for its size.
        let zeros =
            || (options.solver() == SolverKind::Lbfgs).then(|| sweep::zeros(problem.num_weights()));
        let start = start.map(Array1::from).or_else(zeros);
        let mut executor = Executor::new(problem, solver)
            .configure(|state| {
                let mut state = start.into_iter().fold(limit(state), TrainState::param);
                state.limits.is_quiet = is_quiet;
                state
            })
            .ctrlc(false);
        if let Some(on_progress) = on_progress {
            executor = executor.add_observer(OnProgress::new(on_progress), ObserverMode::Always);
        }
        if let Some(observer) = early_stopping {
            executor = executor.add_observer(observer, ObserverMode::Always);
        }
        if let Some(file) = file {
            let file = file?.with_tag(tag).failing_into(failure).saving_too(
                notes,
                calls,
                stopper.clone().map(|stopper| stopper as _),
            );
            let file =
                if is_saved { file } else { file.with_frequency(CheckpointingFrequency::Never) };
            executor =
                executor.checkpointing(if options.resumes { file.resuming(limit) } else { file });
        }
        let result = executor.run()?;
        Ok((result.solver, result.state))
    }
}

/// Under λ₁ it is OWL-QN.
fn lbfgs(problem: &impl FiniteSum) -> Result<ArgminSolver<Lbfgs>> {
    let (lbfgs, l1) = (LBFGS::new(MoreThuenteLineSearch::new(), LBFGS_HISTORY), problem.l1());
    let lbfgs = if l1 > 0.0 { lbfgs.with_l1_regularization(l1)? } else { lbfgs };
    if !problem.is_convex() {
        // Told λ, or that the loss is never negative, it would take its tangents for lower bounds.
        return ArgminSolver::new(lbfgs).with_l1(l1);
    }
    ArgminSolver::new(lbfgs).non_negative().with_lambda(problem.lambda())?.with_l1(l1)
}
