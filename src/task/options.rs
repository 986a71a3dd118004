//! What to minimise, with which solver, and for how long.

use std::path::PathBuf;

use super::{ClassWeights, LossKind, SmoothingKind, SolverKind};
use crate::solver::{Interrupt, TrainState};
use crate::{Error, Result, check};

/// Where a run stops if it is given no limit. A tagger's accuracy under the hinge settles at a wide gap.
const TOLERANCE: f64 = 1e-3;
const TAGGER_TOLERANCE: f64 = 0.1;
const MAX_DEFAULT_PASSES: f64 = 500.0;

const DEFAULT_PATIENCE: usize = 5;
const MAX_TOP_K: usize = 100_000;

const COMPARED_PASSES: f64 = 100.0;

/// Options for [`Predictor::fit`](super::Predictor::fit). All have defaults that need no tuning.
///
/// Without a budget or a tolerance, a tagger's hinge is minimised to a proved gap of 10% and all else
/// to 0.1%, in at most 500 passes. A run that cannot prove such a gap soon gets 17 to 101 passes,
/// fewer on more data, or 200 with L-BFGS.
#[derive(Clone, Debug)]
pub struct TrainOptions {
    pub(super) loss: LossKind,
    solver: SolverKind,
    pub(super) smoothing: Option<SmoothingKind>,
    pub(super) mu: Option<f64>,
    pub(super) top_k: Option<usize>,
    lambda: Option<f64>,
    passes: Option<f64>,
    tolerance: Option<f64>,
    pub(super) seed: u64,
    pub(super) checkpoint: Option<PathBuf>,
    pub(super) resumes: bool,
    pub(super) has_raw_features: bool,
    /// For a table, the mean squared length of its rows.
    row_size: Option<f64>,
    pub(super) class_weights: Option<ClassWeights>,
    patience: Option<usize>,
    pub(super) tunes_lambda: bool,
    pub(super) interrupt: Interrupt,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self {
            loss: LossKind::Hinge,
            solver: SolverKind::Auto,
            smoothing: None,
            mu: None,
            top_k: None,
            lambda: None,
            passes: None,
            tolerance: None,
            seed: 0,
            checkpoint: None,
            resumes: false,
            has_raw_features: false,
            row_size: None,
            class_weights: None,
            patience: None,
            tunes_lambda: false,
            interrupt: Interrupt::new(),
        }
    }
}

impl TrainOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the loss. The default is the hinge.
    #[must_use]
    pub fn with_loss(self, loss: LossKind) -> Self {
        Self { loss, ..self }
    }

    /// Sets the solver.
    #[must_use]
    pub fn with_solver(self, solver: SolverKind) -> Self {
        Self { solver, ..self }
    }

    /// Sets how the solver smooths the hinge. The default is ℓ₂².
    #[must_use]
    pub fn with_smoothing(self, smoothing: SmoothingKind) -> Self {
        Self { smoothing: Some(smoothing), ..self }
    }

    /// Sets μ: that of a smoothed loss, or the one at which a solver starts to smooth the hinge.
    pub fn with_mu(self, mu: f64) -> Result<Self> {
        Ok(Self { mu: Some(check::positive("mu", mu)?), ..self })
    }

    /// Sets the cap on the outputs of one top-K call, in ℓ₂² smoothing and the dual solver.
    pub fn with_top_k(self, top_k: usize) -> Result<Self> {
        check::parameter(
            "top-k",
            top_k as f64,
            (1..=MAX_TOP_K).contains(&top_k),
            "at least 1 and at most 100,000",
        )?;
        Ok(Self { top_k: Some(top_k), ..self })
    }

    /// Sets λ in F = mean loss + (λ/2)‖w‖². The default is 10/n for the hinge and its ℓ₂²
    /// smoothing, 3/n for its entropy smoothing and 1/n for the log loss. On a table it is 0.3,
    /// 0.1, 0.03 and 0.01 for these four, times the mean squared length of a scaled row, over n.
    /// The quadratic surrogate has 3/n, or 0.3 on a table, over the number of labels (2 for sets).
    pub fn with_lambda(self, lambda: f64) -> Result<Self> {
        Ok(Self { lambda: Some(check::non_negative("lambda", lambda)?), ..self })
    }

    /// Sets the budget of oracle passes, which is at least 1.
    pub fn with_passes(self, passes: f64) -> Result<Self> {
        let is_valid = passes >= 1.0 && passes.is_finite();
        Ok(Self {
            passes: Some(check::parameter(
                "the budget of passes",
                passes,
                is_valid,
                "finite and at least 1",
            )?),
            ..self
        })
    }

    /// Stops once objective − lower bound ≤ `tolerance` · objective.
    pub fn with_tolerance(self, tolerance: f64) -> Result<Self> {
        Ok(Self { tolerance: Some(check::positive("the tolerance", tolerance)?), ..self })
    }

    /// Seeds the order of the examples. The same seed gives the same model. The default is 0.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Trains on a table's values as they are, and without a bias. Sequences always are.
    #[must_use]
    pub fn with_raw_features(self) -> Self {
        Self { has_raw_features: true, ..self }
    }

    /// Makes the mistakes on some labels count for more.
    #[must_use]
    pub fn with_class_weights(self, weights: ClassWeights) -> Self {
        Self { class_weights: Some(weights), ..self }
    }

    /// Stops once this many evaluations in a row have not improved on the [dev set](super::Corpus::with_dev).
    /// The default is 5, or never if a budget or a tolerance is set.
    pub fn with_patience(self, evaluations: usize) -> Result<Self> {
        Ok(Self { patience: Some(check::at_least_one("the patience", evaluations)?), ..self })
    }

    /// Chooses λ on the [dev set](super::Corpus::with_dev): from the given or default one, in factors
    /// of 3, until two trials in a row bring no gain. Each trial has the whole budget.
    #[must_use]
    pub fn with_lambda_search(self) -> Self {
        Self { tunes_lambda: true, ..self }
    }

    pub(super) fn needs_dev(&self) -> bool {
        self.tunes_lambda || self.patience.is_some()
    }

    pub(super) fn patience(&self) -> usize {
        self.patience.unwrap_or(if self.passes.or(self.tolerance).is_some() {
            usize::MAX
        } else {
            DEFAULT_PATIENCE
        })
    }

    pub(super) fn for_table(&self, row_size: f64) -> Self {
        Self { row_size: Some(if row_size > 0.0 { row_size } else { 1.0 }), ..self.clone() }
    }

    /// Saves the run to `path` as it goes, replacing an older checkpoint.
    #[must_use]
    pub fn with_checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), resumes: false, ..self }
    }

    /// As [`with_checkpoint`](Self::with_checkpoint), but goes on from the file if it exists. The
    /// data and the options must be the same, apart from the budget and the tolerance.
    #[must_use]
    pub fn resuming(self, path: impl Into<PathBuf>) -> Self {
        Self { resumes: true, ..self.with_checkpoint(path) }
    }

    /// Ends the training, with the best model so far, soon after `interrupt` is raised.
    #[must_use]
    pub fn with_interrupt(self, interrupt: &Interrupt) -> Self {
        Self { interrupt: interrupt.clone(), ..self }
    }

    /// The solver that will run.
    pub(super) fn solver(&self) -> SolverKind {
        let asks_for_smoothing = self.smoothing.is_some() || self.mu.is_some();
        match self.solver {
            SolverKind::Auto if self.loss == LossKind::Hinge && !asks_for_smoothing => {
                SolverKind::Dual
            }
            SolverKind::Auto => SolverKind::Casimir,
            chosen => chosen,
        }
    }

    /// The smoothing in the loss or in the solver.
    fn smoothing_in_use(&self) -> Option<SmoothingKind> {
        match self.loss {
            LossKind::Hinge if self.solver().smooths() => {
                self.smoothing.or(Some(SmoothingKind::L2))
            }
            LossKind::L2 => Some(SmoothingKind::L2),
            LossKind::Entropy => Some(SmoothingKind::Entropy),
            LossKind::Hinge | LossKind::Log | LossKind::Quadratic => None,
        }
    }

    fn uses_top_k(&self) -> bool {
        self.smoothing_in_use() == Some(SmoothingKind::L2) || self.solver() == SolverKind::Dual
    }

    /// Fails if the options do not go together. Training checks this too, but only after the
    /// data has been read.
    pub fn check(&self) -> Result<()> {
        use SolverKind::{Bcfw, CasimirPlain, Dual, Pegasos};
        let (loss, solver) = (self.loss, self.solver());
        let conflict = if self.tolerance.is_some() && self.lambda == Some(0.0) {
            "a tolerance needs a lower bound, and there is none at lambda = 0".into()
        } else if self.tunes_lambda && (self.checkpoint.is_some() || self.lambda == Some(0.0)) {
            "the choice of lambda needs a start above 0, and cannot be checkpointed: choose it first, then train with it".into()
        } else if matches!(solver, Dual | Bcfw | CasimirPlain) && loss != LossKind::Hinge {
            format!("the {solver} solver is for the hinge loss, not for {loss}")
        } else if (solver, loss) == (Pegasos, LossKind::Quadratic) {
            "the pegasos solver's first steps diverge on the quadratic loss: use sgd".into()
        } else if matches!(solver, Bcfw | Pegasos) && self.lambda == Some(0.0) {
            format!("the {solver} solver needs lambda > 0")
        } else if self.smoothing.is_some() && self.smoothing != self.smoothing_in_use() {
            format!("that smoothing has no effect on the {loss} loss under the {solver} solver")
        } else if self.mu.is_some() && self.smoothing_in_use().is_none() {
            format!("mu has no effect on the {loss} loss under the {solver} solver")
        } else if self.top_k.is_some() && !self.uses_top_k() {
            "top-k has no effect: only l2 smoothing and the dual solver use it".into()
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(conflict))
    }

    /// These options for each of `solvers`, with one budget for all: 100 passes, unless a budget
    /// or a tolerance is set. The smoothing, μ and K go to those that use them, and at least one must.
    #[doc(hidden)]
    pub fn for_each_of(&self, solvers: &[SolverKind]) -> Result<Vec<Self>> {
        let passes = self.passes.or(self.tolerance.is_none().then_some(COMPARED_PASSES));
        let given =
            |&solver: &SolverKind| Self { solver, passes, checkpoint: None, ..self.clone() };
        let pruned = |options: Self| {
            let smooths = options.smoothing_in_use().is_some();
            let (smoothing, mu) = (self.smoothing.filter(|_| smooths), self.mu.filter(|_| smooths));
            Self { smoothing, mu, top_k: self.top_k.filter(|_| options.uses_top_k()), ..options }
        };
        let all: Vec<Self> = solvers.iter().map(given).map(pruned).collect();
        let is_lost = |is_set: fn(&Self) -> bool| is_set(self) && !all.iter().any(is_set);
        if is_lost(|o| o.smoothing.is_some() || o.mu.is_some()) || is_lost(|o| o.top_k.is_some()) {
            solvers.iter().try_for_each(|solver| given(solver).check())?;
        }
        all.iter().try_for_each(Self::check)?;
        Ok(all)
    }

    /// Sets the limits of a run on this many examples.
    pub(super) fn limit(&self, mut state: TrainState, examples: usize, reserve: f64) -> TrainState {
        if let Some(passes) = self.passes(examples) {
            state = state.max_passes(passes - reserve);
        }
        self.tolerance().into_iter().fold(state, TrainState::tolerance)
    }

    /// What must not change when a run resumes.
    pub(super) fn describe(&self) -> String {
        let mut text = format!("loss {}, solver {}, seed {}", self.loss, self.solver(), self.seed);
        text.extend(self.smoothing_in_use().map(|smoothing| format!(", smoothing {smoothing}")));
        text.extend(self.mu.map(|mu| format!(", mu {mu}")));
        text.extend(self.top_k.map(|top_k| format!(", top-k {top_k}")));
        text.extend(self.class_weights.as_ref().map(|weights| format!(", {weights:?}")));
        text
    }

    /// The budget of passes on a corpus of this size, if the run is expected to use it up.
    #[doc(hidden)]
    pub fn expected_passes(&self, examples: usize) -> Option<f64> {
        self.passes(examples).filter(|_| self.passes.is_some() || self.tolerance().is_none())
    }

    pub(super) fn passes(&self, examples: usize) -> Option<f64> {
        if self.passes.is_some() || self.tolerance.is_some() {
            return self.passes;
        }
        // Accuracy settles long before the objective does, and sooner on more data.
        let until_accurate = (1500.0 / (examples as f64).sqrt()).clamp(16.0, 100.0);
        Some(match self.solver() {
            _ if self.tolerance().is_some() => MAX_DEFAULT_PASSES,
            SolverKind::Lbfgs => 200.0,
            _ => (until_accurate / 2.0).round() * 2.0 + 1.0,
        })
    }

    fn tolerance(&self) -> Option<f64> {
        let default = match (self.loss, self.solver()) {
            _ if self.passes.is_some() || self.lambda == Some(0.0) => None,
            (_, SolverKind::Dual) if self.row_size.is_none() => Some(TAGGER_TOLERANCE),
            (_, SolverKind::Dual) => Some(TOLERANCE),
            (LossKind::Hinge, _) | (_, SolverKind::Sgd | SolverKind::Pegasos) => None,
            _ => Some(TOLERANCE),
        };
        self.tolerance.or(default)
    }

    /// `choices` is the number of values that one label of an output can take.
    pub(super) fn lambda(&self, examples: usize, choices: usize) -> f64 {
        let (on_sequences, on_tables) = match self.loss {
            LossKind::Hinge => (10.0, 0.3),
            LossKind::L2 => (10.0, 0.1),
            LossKind::Entropy => (3.0, 0.03),
            LossKind::Log => (1.0, 0.01),
            LossKind::Quadratic => (3.0 / choices as f64, 0.3 / choices as f64),
        };
        let times_n = self.row_size.map_or(on_sequences, |size| size * on_tables);
        self.lambda.unwrap_or(times_n / examples as f64)
    }
}
