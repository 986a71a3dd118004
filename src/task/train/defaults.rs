//! What each option is if it is not set.

use crate::problem::FiniteSum;
use crate::solver::{PASS_AND_EVALUATION, TrainState};
use crate::task::prepare::preprocessing::{Scales, Steps};
use crate::task::{LossKind, Pairs, SolverKind, TaskKind, TrainOptions};

/// The default relative gaps. Under the hinge, accuracy on sequences and texts settles while the
/// gap is still wide.
const TOLERANCE: f64 = 1e-3;
pub(super) const TAGGER_TOLERANCE: f64 = 0.1;

/// Ends a run whose default tolerance is out of reach.
const MAX_PASSES: f64 = 500.0;

/// Without a tolerance, a run on n examples gets this over √n passes, within the range. Accuracy
/// settles long before the objective does, and sooner on more data.
const PASSES_TIMES_ROOT_N: f64 = 1500.0;
const PASSES_RANGE: [f64; 2] = [16.0, 100.0];

/// L-BFGS makes at most one step a pass, so it needs more.
const LBFGS_PASSES: f64 = 200.0;

/// What SVRG needs to learn anything without a first pass of SGD.
const SLOW_START: f64 = 10.0;

/// Enough evaluations to outlast the noise of a dev score.
const DEFAULT_PATIENCE: usize = 5;

/// From this many rows on, a table with more features than rows is treated as texts.
const MANY_TEXTS: usize = 2000;

/// The kind of data, which decides the defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DataKind {
    Sequences,
    Texts,
    Table,
}

impl DataKind {
    pub fn of(kind: TaskKind, examples: usize, attributes: usize) -> Self {
        match kind {
            TaskKind::Sequence => Self::Sequences,
            _ if (MANY_TEXTS..attributes).contains(&examples) => Self::Texts,
            _ => Self::Table,
        }
    }

    /// Whether a trial takes about as long as all the rest of the training.
    pub fn is_costly(self) -> bool {
        self != Self::Table
    }
}

/// λ to the four digits that are printed, so that a user who passes it back gets the same problem.
pub(super) fn as_printed(lambda: f64) -> f64 {
    format!("{lambda:.3e}").parse().unwrap_or(lambda)
}

impl TrainOptions {
    /// The solver that will run.
    pub(super) fn solver(&self) -> SolverKind {
        let asks_for_smoothing = self.smoothing.is_some() || self.mu.is_some();
        match self.solver {
            SolverKind::Auto if self.loss == LossKind::Hinge && !asks_for_smoothing => {
                SolverKind::Dual
            }
            SolverKind::Auto if self.loss == LossKind::Projection => SolverKind::Dual,
            SolverKind::Auto if self.loss == LossKind::Hinge || self.needs_momentum => {
                SolverKind::Casimir
            }
            SolverKind::Auto => SolverKind::Secant,
            chosen => chosen,
        }
    }

    /// Records whether the problem needs an accelerated solver in place of the secant method.
    pub(super) fn suit(&mut self, risk: &dyn FiniteSum) {
        self.needs_momentum |= self.l1 > 0.0 || !crate::solver::suits_secant(risk);
    }

    /// Whether the budget lets the solver get from zero to a useful model, and evaluate it.
    pub(super) fn has_room_to_learn(&self) -> bool {
        let least = match (self.solver(), self.loss) {
            (SolverKind::CasimirPlain, _) => SLOW_START,
            (SolverKind::Dual | SolverKind::Bcfw | SolverKind::Sgd | SolverKind::Pegasos, _) => {
                PASS_AND_EVALUATION
            }
            // Choosing the first μ takes oracle calls, and evaluating the hinge may take another
            // pass.
            (_, LossKind::Hinge) => 2.0 * PASS_AND_EVALUATION,
            _ => PASS_AND_EVALUATION,
        };
        self.passes.is_none_or(|passes| passes >= least)
    }

    pub(super) fn patience(&self) -> usize {
        self.patience.unwrap_or(if self.passes.or(self.tolerance).is_some() {
            usize::MAX
        } else {
            DEFAULT_PATIENCE
        })
    }

    pub(super) fn steps(&self, is_on_cluster: bool) -> Steps {
        Steps {
            scales: if self.has_raw_features { Scales::Raw } else { Scales::Robust },
            keeps_outliers_apart: true,
            cuts_long_sequences: !self.has_raw_features,
            // Merging duplicate features preserves ‖w‖², but not ‖w‖₁.
            merges_duplicates: self.l1 == 0.0,
            // This needs a sparsity pattern. A run can have only one, and a run on a cluster none.
            frees_new_labels: self.pairs == Pairs::All
                && self.min_frequency.is_none()
                && !is_on_cluster,
        }
    }

    /// Sets the limits of a run on this many examples.
    pub(super) fn limit(&self, mut state: TrainState, examples: usize, reserve: f64) -> TrainState {
        if let Some(passes) = self.passes(examples) {
            state = state.max_passes(passes - reserve);
        }
        state = self.batch.into_iter().fold(state, TrainState::batch);
        match self.tolerance() {
            Some(tolerance) => state.tolerance(tolerance),
            None => state,
        }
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
        let [fewest, most] = PASSES_RANGE;
        let until_accurate = (PASSES_TIMES_ROOT_N / (examples as f64).sqrt()).clamp(fewest, most);
        Some(match self.solver() {
            _ if self.tolerance().is_some() => MAX_PASSES,
            SolverKind::Lbfgs => LBFGS_PASSES,
            // An epoch with its evaluation takes two passes, and the start one.
            _ => (until_accurate / 2.0).round() * 2.0 + 1.0,
        })
    }

    fn tolerance(&self) -> Option<f64> {
        let default = match (self.loss, self.solver()) {
            _ if self.passes.is_some() || !self.has_bound() => None,
            (_, SolverKind::Dual) if self.data.is_costly() => Some(TAGGER_TOLERANCE),
            (_, SolverKind::Dual) => Some(TOLERANCE),
            (LossKind::Hinge, _) | (_, SolverKind::Sgd | SolverKind::Pegasos) => None,
            _ => Some(TOLERANCE),
        };
        self.tolerance.or(default)
    }

    /// The default λ. λ·n is proportional to `item_size`, the mean squared norm of an item's
    /// features. `choices` is the number of values that one label of an output can take.
    pub(super) fn lambda_by_rule(
        &self,
        loss: LossKind,
        item_size: f64,
        examples: f64,
        (kind, choices): (TaskKind, usize),
    ) -> f64 {
        let (on_sequences, on_tables) = match loss {
            // A wrong label of a set moves one column of the weights, and a wrong class two.
            LossKind::Hinge if kind == TaskKind::Multilabel => (0.25, 0.15),
            LossKind::Hinge => (0.25, 0.3),
            LossKind::L2 => (0.25, 0.1),
            LossKind::Entropy => (0.075, 0.03),
            LossKind::Log => (0.025, 0.01),
            LossKind::Projection => (0.03, 0.1),
            LossKind::Quadratic => (0.075 / choices as f64, 0.3 / choices as f64),
        };
        let size = if item_size > 0.0 { item_size } else { 1.0 };
        size * if kind == TaskKind::Sequence { on_sequences } else { on_tables } / examples
    }
}
