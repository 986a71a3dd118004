//! Which options go together.

use crate::task::{Corpus, LossKind, Pairs, SmoothingKind, SolverKind, TaskKind, TrainOptions};
use crate::{Error, Result};

/// The budget on which solvers are compared, as in Pillutla et al.
const COMPARED_PASSES: f64 = 100.0;

impl TrainOptions {
    /// The smoothing in the loss or in the solver.
    pub(super) fn smoothing_in_use(&self) -> Option<SmoothingKind> {
        match self.loss {
            LossKind::Hinge if self.solver().smooths() => {
                self.smoothing.or(Some(SmoothingKind::L2))
            }
            LossKind::L2 => Some(SmoothingKind::L2),
            LossKind::Entropy => Some(SmoothingKind::Entropy),
            LossKind::Hinge | LossKind::Log | LossKind::Quadratic | LossKind::Projection => None,
        }
    }

    pub(super) fn has_bound(&self) -> bool {
        !self.is_partial && (self.lambda != Some(0.0) || self.l1 > 0.0)
    }

    pub(super) fn counts_transitions(&self) -> bool {
        self.transitions == Pairs::Seen || self.min_frequency.is_some()
    }

    fn uses_top_k(&self) -> bool {
        matches!(self.smoothing_in_use(), Some(SmoothingKind::L2 | SmoothingKind::Projection))
            || (self.loss, self.solver()) == (LossKind::Hinge, SolverKind::Dual)
    }

    /// Fails if the options do not go together. Training checks this too, but only after the
    /// data has been read.
    pub fn check(&self) -> Result<()> {
        use SolverKind::{Bcfw, CasimirPlain, Dual, Pegasos};
        let (loss, solver) = (self.loss, self.solver());
        let conflict = if self.tolerance.is_some() && !self.has_bound() {
            "a tolerance needs a lower bound, and there is none at lambda = 0 without l1".into()
        } else if self.tunes_lambda && (self.checkpoint.is_some() || self.lambda == Some(0.0)) {
            "the choice of lambda needs a start above 0, and cannot be checkpointed: choose it first, then train with it".into()
        } else if solver == Dual && !matches!(loss, LossKind::Hinge | LossKind::Projection) {
            format!("the dual solver is for the hinge loss and the projection loss, not for {loss}")
        } else if matches!(solver, Bcfw | CasimirPlain) && loss != LossKind::Hinge {
            format!("the {solver} solver is for the hinge loss, not for {loss}")
        } else if (solver, loss) == (SolverKind::Secant, LossKind::Hinge) {
            "the secant solver needs a smooth loss".into()
        } else if (solver, loss) == (Pegasos, LossKind::Quadratic) {
            "the pegasos solver's first steps diverge on the quadratic loss: use sgd".into()
        } else if matches!(solver, Bcfw | Pegasos) && self.lambda == Some(0.0) {
            format!("the {solver} solver needs lambda > 0")
        } else if self.smoothing.is_some() && self.smoothing != self.smoothing_in_use() {
            format!("that smoothing has no effect on the {loss} loss under the {solver} solver")
        } else if self.mu.is_some() && self.smoothing_in_use().is_none() {
            format!("mu has no effect on the {loss} loss under the {solver} solver")
        } else if self.top_k.is_some() && !self.uses_top_k() {
            "top-k has no effect: only l2 and projection smoothing and the dual solver on the hinge use it".into()
        } else {
            return Ok(());
        };
        Err(Error::InvalidOptions(conflict))
    }

    /// The corpus in the form that the loss needs. The projection loss fits each part's mean by its
    /// score. One score for a transition cannot fit a count that varies between sequences, so each
    /// position gets its own transition parts.
    pub(super) fn suited(&self, corpus: Corpus) -> Result<Corpus> {
        let is_plain = corpus.kind == TaskKind::Sequence && !corpus.extraction.has_pairs();
        match (self.loss, &corpus.base) {
            (LossKind::Projection, Some(_)) if is_plain => Err(Error::InvalidOptions(
                "the projection loss cannot continue a tagger that was trained under another loss"
                    .into(),
            )),
            (LossKind::Projection, _) => corpus.with_repeated_transitions(),
            _ => Ok(corpus),
        }
    }

    /// As [`check`](Self::check), and against the data.
    pub(super) fn check_with(&self, corpus: &Corpus) -> Result<()> {
        self.check()?;
        use SolverKind::{Lbfgs, Pegasos, Sgd};
        let is_log = self.loss == LossKind::Log;
        let conflict = if corpus.dev.is_none() && (self.tunes_lambda || self.patience.is_some()) {
            "patience and the choice of lambda need a dev set"
        } else if self.counts_transitions()
            && (corpus.kind != TaskKind::Sequence || corpus.extraction.has_pairs())
        {
            "seen transitions and a least frequency are for sequences with plain transitions"
        } else if self.counts_transitions() && self.solver() == Lbfgs {
            "the lbfgs solver cannot hold transitions at zero, as seen transitions and a least frequency need"
        } else if corpus.ranks.is_some() && (self.counts_transitions() || self.pairs == Pairs::Seen)
        {
            "a cluster trains all pairs and transitions, not only those seen"
        } else if corpus.ranks.is_some() && matches!(self.solver(), Sgd | Pegasos | Lbfgs) {
            "a cluster needs the dual, bcfw, svrg, secant or casimir solver"
        } else if corpus.ranks.is_some() && !self.has_room_to_learn() {
            "a cluster cannot learn in so few passes: 2 are needed, or 4 to smooth the hinge, or 10 for casimir-plain"
        } else if is_log && corpus.costs.is_some() {
            "costs have no effect on the log loss: use the entropy loss"
        } else if (is_log || self.loss == LossKind::Projection)
            && self.class_weights.is_some()
            && corpus.kind == TaskKind::Sequence
        {
            "on sequences, class weights scale costs, which this loss lacks: use the entropy loss"
        } else {
            return Ok(());
        };
        Err(Error::InvalidOptions(conflict.into()))
    }

    /// These options for each of `solvers`, with one budget for all: 100 passes, unless a budget
    /// or a tolerance is set. The smoothing, μ and K go to those that use them, and at least one must.
    #[doc(hidden)]
    pub fn for_each_of(&self, solvers: &[SolverKind]) -> Result<Vec<Self>> {
        let passes = self.passes.or(self.tolerance.is_none().then_some(COMPARED_PASSES));
        let given = |&solver: &SolverKind| Self {
            solver,
            passes,
            has_loss: true,
            is_compared: true,
            searches: false,
            checkpoint: None,
            ..self.clone()
        };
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
}
