//! What to minimise, with which solver, and for how long.

use std::path::PathBuf;
use std::sync::Arc;

use super::defaults::DataKind;
use crate::solver::Interrupt;
use crate::task::{ClassWeights, LossKind, Pairs, SmoothingKind, SolverKind, Trial};
use crate::{Result, check};

/// More outputs than this from one call would fill the memory.
const MAX_TOP_K: usize = 100_000;

/// The callback for each finished trial.
#[derive(Clone)]
pub(super) struct OnTrial(pub Arc<dyn Fn(&Trial) + Send + Sync>);

impl std::fmt::Debug for OnTrial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OnTrial")
    }
}

/// Options for [`Predictor::fit`](crate::task::Predictor::fit). All have defaults.
///
/// Without a budget or a tolerance, the hinge of a tagger or of texts is minimised to a proved gap of 10% and all else
/// to 0.1%, in at most 500 passes. A run that cannot prove such a gap soon gets 17 to 101 passes,
/// fewer on more data, or 200 with L-BFGS.
#[derive(Clone, Debug)]
pub struct TrainOptions {
    pub(super) loss: LossKind,
    /// Whether the loss was set, and is not just the first to try.
    pub(super) has_loss: bool,
    pub(super) searches: bool,
    pub(super) solver: SolverKind,
    pub(super) smoothing: Option<SmoothingKind>,
    pub(super) mu: Option<f64>,
    pub(super) top_k: Option<usize>,
    pub(super) lambda: Option<f64>,
    pub(super) l1: f64,
    pub(super) pairs: Pairs,
    pub(super) transitions: Pairs,
    pub(super) min_frequency: Option<f64>,
    pub(super) passes: Option<f64>,
    pub(super) tolerance: Option<f64>,
    pub(super) batch: Option<usize>,
    pub(super) seed: u64,
    pub(super) checkpoint: Option<PathBuf>,
    pub(super) resumes: bool,
    pub(super) has_raw_features: bool,
    pub(super) data: DataKind,
    /// Whether the secant method would not pay, or not apply.
    pub(super) needs_momentum: bool,
    /// Whether some tokens have no label, so that the problem is not convex.
    pub(super) is_partial: bool,
    /// Whether the run is one of a comparison of solvers.
    pub(super) is_compared: bool,
    pub(super) class_weights: Option<ClassWeights>,
    pub(super) patience: Option<usize>,
    pub(super) tunes_lambda: bool,
    pub(super) on_trial: OnTrial,
    pub(super) interrupt: Interrupt,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self {
            loss: LossKind::Hinge,
            has_loss: false,
            searches: true,
            solver: SolverKind::Auto,
            smoothing: None,
            mu: None,
            top_k: None,
            lambda: None,
            l1: 0.0,
            pairs: Pairs::All,
            transitions: Pairs::All,
            min_frequency: None,
            passes: None,
            tolerance: None,
            batch: None,
            seed: 0,
            checkpoint: None,
            resumes: false,
            has_raw_features: false,
            data: DataKind::Sequences,
            needs_momentum: false,
            is_partial: false,
            is_compared: false,
            class_weights: None,
            patience: None,
            tunes_lambda: false,
            on_trial: OnTrial(Arc::new(|_| {})),
            interrupt: Interrupt::new(),
        }
    }
}

impl TrainOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the loss. By default it is chosen on held-out examples. It is the hinge if a solver, a
    /// smoothing, μ or K is set.
    #[must_use]
    pub fn with_loss(self, loss: LossKind) -> Self {
        Self { loss, has_loss: true, ..self }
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

    /// Sets the cap on the outputs of one top-K call, in ℓ₂² smoothing and the dual solver, or on the calls
    /// of max for one projection in projection smoothing.
    pub fn with_top_k(self, top_k: usize) -> Result<Self> {
        let is_valid = (1..=MAX_TOP_K).contains(&top_k);
        check::parameter("top-k", top_k as f64, is_valid, "at least 1 and at most 100,000")?;
        Ok(Self { top_k: Some(top_k), ..self })
    }

    /// Sets λ in F = mean loss + (λ/2)‖w‖². By default it starts from the size of the features, and is
    /// then [chosen](crate::task::Choice) on held-out examples. `docs/internals.md` has the rules.
    pub fn with_lambda(self, lambda: f64) -> Result<Self> {
        Ok(Self { lambda: Some(check::non_negative("lambda", lambda)?), ..self })
    }

    /// Adds `l1`·‖w‖₁ to the objective, which sets many weights to exactly zero. λ may then be 0.
    pub fn with_l1(self, l1: f64) -> Result<Self> {
        Ok(Self { l1: check::non_negative("l1", l1)?, ..self })
    }

    /// Sets which (attribute, label) pairs have a weight. The default is all.
    #[must_use]
    pub fn with_pairs(self, pairs: Pairs) -> Self {
        Self { pairs, ..self }
    }

    /// Sets which pairs of neighbouring labels have a weight. The default is all.
    #[must_use]
    pub fn with_transitions(self, transitions: Pairs) -> Self {
        Self { transitions, ..self }
    }

    /// Also leaves without a weight each pair and transition whose values in the training data sum to
    /// less than `least`, as CRFsuite's `feature.minfreq` does. A value of 0 then makes a pair seen too.
    pub fn with_min_frequency(self, least: f64) -> Result<Self> {
        Ok(Self { min_frequency: Some(check::finite("the least frequency", least)?), ..self })
    }

    /// Sets the budget of oracle passes, which is at least 1.
    pub fn with_passes(self, passes: f64) -> Result<Self> {
        let is_valid = passes >= 1.0 && passes.is_finite();
        check::parameter("the budget of passes", passes, is_valid, "finite and at least 1")?;
        Ok(Self { passes: Some(passes), ..self })
    }

    /// Stops once objective − lower bound ≤ `tolerance` · objective.
    pub fn with_tolerance(self, tolerance: f64) -> Result<Self> {
        Ok(Self { tolerance: Some(check::positive("the tolerance", tolerance)?), ..self })
    }

    /// Sets how many examples' oracles are called at once, as
    /// [`TrainState::batch`](crate::solver::TrainState::batch) does.
    pub fn with_batch(self, examples: usize) -> Result<Self> {
        Ok(Self { batch: Some(check::at_least_one("the batch", examples)?), ..self })
    }

    /// Seeds the order of the examples. On one kind of processor, the same seed gives the same
    /// model. The default is 0.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Trains on the features as they are: no scaling or clipping, no bias for a table, and no
    /// cutting of long sequences. If the loss and λ are set too, there is no trial, and so no
    /// [temperature](crate::task::Predictor::temperature).
    #[must_use]
    pub fn with_raw_features(self) -> Self {
        Self { has_raw_features: true, ..self }
    }

    /// Takes λ from the size of the features, and makes no trials. The model then has no
    /// [temperature](crate::task::Predictor::temperature), unless there is a dev set.
    #[must_use]
    pub fn without_search(self) -> Self {
        Self { searches: false, ..self }
    }

    /// Makes the mistakes on some labels count for more.
    #[must_use]
    pub fn with_class_weights(self, weights: ClassWeights) -> Self {
        Self { class_weights: Some(weights), ..self }
    }

    /// Stops once this many evaluations in a row have not improved on the [dev set](crate::task::Corpus::with_dev).
    /// The default is 5, or never if a budget or a tolerance is set.
    pub fn with_patience(self, evaluations: usize) -> Result<Self> {
        Ok(Self { patience: Some(check::at_least_one("the patience", evaluations)?), ..self })
    }

    /// Chooses λ on the [dev set](crate::task::Corpus::with_dev): from the given or default one, in factors
    /// of 3, until two trials in a row bring no gain. Each trial has the whole budget.
    #[must_use]
    pub fn with_lambda_search(self) -> Self {
        Self { tunes_lambda: true, ..self }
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

    /// Calls `on_trial` as each trial of a loss and a λ ends, on held-out examples or on a dev set.
    #[must_use]
    pub fn with_trial_observer(self, on_trial: impl Fn(&Trial) + Send + Sync + 'static) -> Self {
        Self { on_trial: OnTrial(Arc::new(on_trial)), ..self }
    }

    /// Ends the training, with the best model so far, soon after `interrupt` is raised.
    #[must_use]
    pub fn with_interrupt(self, interrupt: &Interrupt) -> Self {
        Self { interrupt: interrupt.clone(), ..self }
    }
}
