//! Settles the loss and λ: by the options, a checkpoint, a search or a rule.

use super::objective::TaskOracle;
use super::resumption::Resumption;
use super::search::{self, Found};
use super::trials::Scorer;
use crate::cluster::Team;
use crate::problem::FiniteSum;
use crate::task::prepare::preprocessing::Preprocessing;
use crate::task::{Choice, LossKind, SolverKind, TaskKind, TrainOptions};

/// With fewer examples, held-out scores say nothing.
const MIN_EXAMPLES: usize = 20;

pub(super) enum Selection {
    Fixed { loss: LossKind, lambda: f64, choice: Option<Choice> },
    Searched(Box<Found>),
}

/// The losses that the options allow, the default first.
fn losses(options: &TrainOptions, has_costs: bool) -> Vec<LossKind> {
    match (options.leaves_loss_open(), has_costs) {
        (false, _) => vec![options.loss],
        (true, false) => vec![LossKind::Hinge, LossKind::Log],
        (true, true) => vec![LossKind::Hinge, LossKind::Entropy, LossKind::Quadratic],
    }
}

pub(super) fn select<O: TaskOracle>(
    scorer: &Scorer<O>,
    data: &Preprocessing,
    options: &TrainOptions,
    resumed: Option<Resumption>,
) -> Selection {
    let (kind, width, examples) = (
        data.structure.kind,
        data.structure.width,
        Team(scorer.risk.share()).examples(scorer.truths.len()),
    );
    let (losses, base) = (losses(options, scorer.metric.has_costs()), data.corpus.base.as_ref());
    let allowed = |loss: &LossKind| losses.contains(loss);
    if let Some(Resumption { loss, lambda, choice, .. }) = resumed {
        let loss = Some(loss).filter(allowed).unwrap_or(options.loss);
        return Selection::Fixed { loss, lambda: options.lambda.unwrap_or(lambda), choice };
    }
    if let Some(lambda) = options.lambda {
        return Selection::Fixed { loss: options.loss, lambda, choice: None };
    }
    let choices = if kind == TaskKind::Multilabel { 2 } else { width };
    let rule = |loss| options.lambda_by_rule(loss, data.item_size, examples, choices);
    let obstacle = match options.obstacle_to_search() {
        Some(obstacle) => obstacle,
        None if data.corpus.ranks.is_some() => "it runs on a cluster",
        None if base.is_some() => "it continues a model",
        None if examples < MIN_EXAMPLES || choices < 2 => "there is too little to hold out",
        None => match search::run(scorer, (options, kind), &losses, rule) {
            Ok(found) => return Selection::Searched(Box::new(found)),
            // The run on all examples will meet the cause too, and can name the example.
            Err(_) => "the first trial failed",
        },
    };
    // Without a trial to tell, the classes of a table may well lack a majority.
    let safe = (kind == TaskKind::Multiclass && width > 2).then_some(LossKind::Log);
    let loss = base.map(|base| base.training.loss).or(safe).filter(allowed).unwrap_or(losses[0]);
    let same_run = base
        .filter(|base| base.fingerprint == Some(data.fingerprint) && base.training.loss == loss);
    let (lambda, source) =
        match same_run.map(|base| base.training.lambda).filter(|&lambda| lambda > 0.0) {
            Some(lambda) => (lambda, "which the model had on this data"),
            None => (rule(loss), "which follows from the size of the features"),
        };
    let reason = format!(
        "took the {loss} loss at lambda = {lambda:.3e}, {source}, without trials: {obstacle}"
    );
    Selection::Fixed { loss, lambda, choice: Some(Choice { reason, ..Choice::default() }) }
}

impl TrainOptions {
    /// Whether nothing that was set is meant for the hinge, or for a loss that was named.
    fn leaves_loss_open(&self) -> bool {
        let is_for_hinge = self.smoothing.is_some() || self.mu.is_some() || self.top_k.is_some();
        !(self.has_loss || is_for_hinge) && self.solver == SolverKind::Auto
    }

    fn obstacle_to_search(&self) -> Option<&'static str> {
        let default = Self::new().with_loss(self.loss).solver();
        if !self.searches {
            Some("none were wanted")
        } else if self.is_partial && self.loss == LossKind::Hinge {
            Some("on partly labelled data they need the log loss")
        } else if self.passes.is_some() {
            Some("the budget of passes is for one run")
        } else {
            (self.solver() != default).then_some("they need the default solver")
        }
    }
}
