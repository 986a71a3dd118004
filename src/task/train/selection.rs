//! Chooses the loss, λ, the temperature and the decoder: from the options, a checkpoint, trials or
//! a default.

use super::decoders::DecoderChoice;
use super::defaults::as_printed;
use super::objective::Part;
use super::resumption::{Findings, Resumption};
use super::scorer::Scorer;
use super::search::{self, SearchResult};
use super::solvers::Solution;
use super::task_oracle::TaskOracle;
use super::trials::{PARTS, Trials};
use crate::Result;
use crate::cluster::Communicator;
use crate::problem::FiniteSum;
use crate::task::prepare::preprocessing::Preprocessing;
use crate::task::{Choice, LossKind, Predictor, SolverKind, TaskKind, TrainOptions};

/// With fewer examples, held-out scores cannot tell settings apart. They still give a temperature.
const MIN_EXAMPLES: usize = 20;

pub(super) struct ModelSelection {
    pub loss: LossKind,
    pub lambda: f64,
    pub findings: Findings,
    /// A trial to warm-start from, and the examples that it trained on.
    pub warm: Option<(Solution, Part)>,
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
    resumed: Option<&Resumption>,
) -> Result<ModelSelection> {
    let (kind, width, base) =
        (data.structure.kind, data.structure.width, data.corpus.base.as_deref());
    let mut losses = losses(options, scorer.metric.has_costs());
    let allowed = |loss: &LossKind| losses.contains(loss);
    if let Some(resumed) = resumed {
        let loss = Some(resumed.loss).filter(allowed).unwrap_or(options.loss);
        let lambda = options.lambda.unwrap_or(resumed.lambda);
        return Ok(ModelSelection { loss, lambda, findings: resumed.findings(), warm: None });
    }
    let (examples, independent) = match scorer.risk.share() {
        None => (data.copies.distinct, data.copies.independent),
        share => {
            let examples = Communicator(share).examples(scorer.truths.len());
            (examples, examples as f64)
        }
    };
    let choices = if kind == TaskKind::Multilabel { 2 } else { width };
    // The hinge is inconsistent if no class has a majority. Without a trial to check that, prefer
    // the log loss.
    let safe = (kind == TaskKind::Multiclass && width > 2).then_some(LossKind::Log);
    let untried = base.map(|base| base.training.loss).or(safe).filter(allowed).unwrap_or(losses[0]);
    let same_loss = base.filter(|base| base.training.loss == untried);
    let same_run = same_loss.filter(|base| {
        let lambda = base.training.lambda;
        base.fingerprint == Some(data.fingerprint)
            && options.lambda.map_or(lambda > 0.0, |given| given == lambda)
    });
    let rule = |loss| {
        as_printed(
            data.penalty_factor()
                * options.lambda_by_rule(loss, data.item_size, independent, (kind, choices)),
        )
    };
    let fixed = options.lambda.or(same_run.map(|base| base.training.lambda));
    let source = match (options.lambda, same_run, data.earlier_examples) {
        (Some(_), ..) => "as given".into(),
        (_, Some(_), _) => "which the model had on this data".into(),
        (.., 0) => "which follows from the size of the features".into(),
        (.., earlier) => format!(
            "which follows from the size of the features and the model's {earlier} examples"
        ),
    };
    if base.is_some() || examples < MIN_EXAMPLES {
        losses = vec![untried];
    }
    let moves_lambda = fixed.is_none() && examples >= MIN_EXAMPLES;
    let only_calibrates = !moves_lambda && losses.len() == 1;
    let obstacle = match options.obstacle_to_trials() {
        Some(obstacle) => obstacle,
        None if same_run.is_some() => "they have been made",
        None if examples < PARTS.max(2 * scorer.communicator().ranks()) || choices < 2 => {
            "there is too little to hold out"
        }
        // A trial would only fit the temperature. The dev set gives that, and for a few new
        // examples the continued model does.
        None if only_calibrates && data.corpus.dev.is_some() => "there is too little to hold out",
        None if examples < MIN_EXAMPLES
            && same_loss.is_some_and(|base| base.temperature.is_some()) =>
        {
            "there is too little to hold out"
        }
        None => {
            let starts = Vec::from_iter(
                losses.iter().map(|&loss| (loss, fixed.unwrap_or_else(|| rule(loss)))),
            );
            // A dev set compares the decoders with the final weights.
            let (trials, has_dev) =
                (Trials::new(scorer, data, options)?, data.corpus.dev.is_some());
            match search::run(trials, &starts, moves_lambda, !has_dev) {
                Ok(found) => return Ok(explained(found, &source)),
                // The final run will hit the same error, and can name the example at fault.
                Err(_) if scorer.risk.share().is_none() => "the first trial failed",
                Err(error) => return Err(error),
            }
        }
    };
    let (loss, lambda) = (untried, fixed.unwrap_or_else(|| rule(untried)));
    let reason = format!(
        "took the {loss} loss at lambda = {lambda:.3e}, {source}, without trials: {obstacle}"
    );
    let choice = options.lambda.is_none().then(|| Choice { reason, ..Choice::default() });
    let temperature = same_loss.and_then(|base| base.temperature);
    // Costs are not inherited, and a decoder was chosen for its model's own.
    let same_target_loss =
        |base: &&Predictor| base.costs == data.corpus.costs && data.corpus.dev.is_none();
    let verdict = same_loss.filter(same_target_loss).map(DecoderChoice::of_model);
    Ok(ModelSelection {
        loss,
        lambda,
        findings: Findings { choice, temperature, verdict },
        warm: None,
    })
}

/// `source` says where the first λ came from.
fn explained(found: SearchResult, source: &str) -> ModelSelection {
    let SearchResult { loss, lambda, factor, score, temperature, verdict, mut choice, warm } =
        found;
    let source = match factor {
        1.0 => source.into(),
        1.0.. => format!("{factor} times the one {source}"),
        _ => format!("1/{:.0} of the one {source}", factor.recip()),
    };
    let others = match choice.trials.len() - 1 {
        0 => String::new(),
        1 => ", and the other trial did no better".into(),
        count => format!(", and none of {count} other trials did clearly better"),
    };
    let (metric, held_out) = (choice.metric.as_deref().unwrap_or_default(), choice.held_out);
    choice.reason = format!(
        "chose the {loss} loss at lambda = {lambda:.3e}, {source}: it has {metric} {score:.4} on {held_out} held-out examples{others}. Its probabilities are calibrated there, at temperature {temperature:.4}"
    );
    let findings = Findings { choice: Some(choice), temperature: Some(temperature), verdict };
    ModelSelection { loss, lambda, findings, warm }
}

impl TrainOptions {
    /// Whether training may choose the loss: no loss, no solver and no option of the hinge was set.
    fn leaves_loss_open(&self) -> bool {
        let is_for_hinge = self.smoothing.is_some() || self.mu.is_some() || self.top_k.is_some();
        !(self.has_loss || is_for_hinge) && self.solver == SolverKind::Auto
    }

    fn obstacle_to_trials(&self) -> Option<&'static str> {
        let is_default = match self.loss {
            LossKind::Hinge | LossKind::Projection => self.solver() == SolverKind::Dual,
            _ => matches!(self.solver(), SolverKind::Casimir | SolverKind::Secant),
        };
        let is_untouched =
            self.has_raw_features && self.lambda.is_some() && !self.leaves_loss_open();
        if !self.searches || is_untouched {
            Some("none were wanted")
        } else if self.is_partial && self.loss == LossKind::Hinge {
            Some("on partly labelled data they need the log loss")
        } else if self.passes.is_some() {
            Some("the budget of passes is for one run")
        } else if !self.is_partial && !self.has_bound() {
            Some("they need a penalty")
        } else {
            (!is_default).then_some("they need the default solver")
        }
    }
}
