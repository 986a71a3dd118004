//! The contract of `SlackOracle::max_rescaled`.

use std::fmt::Debug;

use super::trial::{Trial, Verdict, require};
use crate::oracle::SlackOracle;

pub(super) fn check<O: SlackOracle<Output: PartialEq + Debug>>(trial: &Trial<O>) -> Verdict {
    let Some(truth) = trial.truth else { return Ok(()) };
    let true_score = trial.part_score(truth)?;
    if true_score == f64::NEG_INFINITY {
        return Ok(());
    }
    let value = |output| {
        Ok::<_, String>(trial.task_loss(output)? * (1.0 + trial.part_score(output)? - true_score))
    };
    let worst = trial
        .oracle
        .max_rescaled(trial.scores, truth)
        .map_err(|error| format!("max_rescaled failed: {error}"))?;
    let tolerance = trial.tolerance() * (1.0 + trial.task_loss(&worst.output)?);
    let (output, found, actual) = (&worst.output, worst.score, value(&worst.output)?);
    require!(
        (found - actual).abs() <= tolerance,
        "max_rescaled gives {output:?} the value {found}, but it has {actual}"
    );
    for rival in trial.known.iter().map(|known| known.output).filter(|_| trial.is_exact()) {
        let other = value(rival)?;
        require!(
            other <= found + tolerance,
            "max_rescaled gave {output:?} with the value {found}, but {rival:?} has {other}"
        );
    }
    Ok(())
}
