//! What a user should be told about a trained model.

use super::eval_metric::{known, mistakes};
use super::scorer::Scorer;
use super::solvers::Solution;
use super::task_oracle::TaskOracle;
use crate::Result;
use crate::data::Remedy;
use crate::task::prepare::preprocessing::Preprocessing;
use crate::task::{Decoder, LossKind, Predictor, TaskKind};

/// With this share of its own training items wrong, a model suggests that no label has a majority.
const NO_MAJORITY: f64 = 0.5;

/// The most attributes that a warning names.
const NAMED: usize = 3;

const NO_BETTER: &str = "the model does no better than a constant prediction";

/// The warnings about a trained model. The oracle calls for them are not charged to the budget.
pub(super) fn warnings<O: TaskOracle>(
    scorer: &Scorer<O>,
    data: &Preprocessing,
    solution: &Solution,
) -> Result<Vec<String>> {
    let (&Scorer { metric, truths, .. }, training) = (scorer, &solution.training);
    let (mut warnings, width) = (Vec::from_iter(clipping(data)), data.structure.width);
    if width < 2 && data.structure.kind != TaskKind::Multilabel {
        return Ok(warnings);
    }
    let is_hinge = matches!(training.loss, LossKind::Hinge | LossKind::L2);
    // The hinge bounds the task loss. If it is low, the model is useful, and no predictions are
    // needed.
    let is_proved = training.loss == LossKind::Hinge
        && !metric.has_costs()
        && solution.mean_loss() < NO_MAJORITY * scorer.constant_loss()?;
    let (mut is_useless, mut wrong_share) = (false, 0.0);
    if !is_proved {
        let all = &Vec::from_iter(0..truths.len());
        let guesses = scorer.predict(solution.trained(), all)?;
        let (of_model, constant) = (scorer.tallies(all, &guesses)?, scorer.constant_tallies(all)?);
        let wrong = |index: usize| mistakes(&truths[index].0, &guesses[index]);
        wrong_share =
            scorer.total(wrong)? / scorer.total(|index| known(&truths[index].0).count() as f64)?;
        is_useless = of_model.signed() <= constant.signed();
        warnings.extend(is_useless.then(|| {
            let (name, of_model, constant) = (metric.name(), of_model.score(), constant.score());
            format!(
                "{NO_BETTER} on its own training data: {name} {of_model:.4} against {constant:.4}"
            )
        }));
    }
    if !is_useless
        && training.choice.as_ref().is_some_and(|choice| choice.beats_constant == Some(false))
    {
        warnings.push(format!("on held-out examples {NO_BETTER}, within the noise of the score"));
    }
    // Between two labels the hinge is consistent. With costs, many wrong labels may be the best choice.
    let may_collapse = is_hinge && width > 2 && data.structure.kind != TaskKind::Multilabel;
    if may_collapse && (is_useless || (wrong_share >= NO_MAJORITY && !metric.has_costs())) {
        let consistent = if metric.has_costs() { LossKind::Quadratic } else { LossKind::Log };
        let option = data.corpus.notes.caller.spell_with(Remedy::LOSS, consistent);
        warnings.push(format!(
            "{:.0}% of the training labels are predicted wrongly, and the hinge is not consistent where no label has a majority; the {consistent} loss is ({option})",
            100.0 * wrong_share
        ));
    }
    Ok(warnings)
}

/// Qualifies the warning about a useless model if the least-risk decoder was chosen later, since
/// the warning judged the best outputs.
pub(super) fn qualified(mut model: Predictor) -> Predictor {
    let is_affected =
        |warning: &&mut String| model.decoder == Decoder::Risk && warning.contains(NO_BETTER);
    for warning in model.training.warnings.iter_mut().filter(is_affected) {
        warning.push_str(". That is under the best decoder, and it keeps the risk decoder");
    }
    model
}

fn clipping(data: &Preprocessing) -> Option<String> {
    let (limits, count) = (data.limits.named(), data.num_outliers);
    let names = Vec::from_iter(
        limits.iter().take(NAMED).map(|limit| format!("`{}`", limit.attribute.escape_debug())),
    );
    let more = if limits.len() > NAMED {
        format!(" and {} more attributes", limits.len() - NAMED)
    } else {
        String::new()
    };
    let values = if count == 1 { "value lies" } else { "values lie" };
    (count > 0).then(|| {
        format!(
            "{count} {values} far from the others of {}{more}, so the model pulls such values in",
            names.join(", ")
        )
    })
}
