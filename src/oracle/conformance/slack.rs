//! The contract of `SlackOracle::max_rescaled`.

use std::fmt::Debug;

use super::test_case::{TestCase, Verdict, require};
use crate::oracle::SlackOracle;

pub(super) fn check<O: SlackOracle<Output: PartialEq + Debug>>(case: &TestCase<O>) -> Verdict {
    let Some(truth) = case.truth else { return Ok(()) };
    let true_score = case.part_score(truth)?;
    if true_score == f64::NEG_INFINITY {
        return Ok(());
    }
    let value = |output| {
        Ok::<_, String>(case.task_loss(output)? * (1.0 + case.part_score(output)? - true_score))
    };
    let worst = case
        .oracle
        .max_rescaled(case.scores, truth)
        .map_err(|error| format!("max_rescaled failed: {error}"))?;
    let tolerance = case.tolerance() * (1.0 + case.task_loss(&worst.output)?);
    let (output, found, actual) = (&worst.output, worst.score, value(&worst.output)?);
    require!(
        (found - actual).abs() <= tolerance,
        "max_rescaled gives {output:?} the value {found}, but it has {actual}"
    );
    for rival in case.known.iter().map(|known| known.output).filter(|_| case.is_exact()) {
        let other = value(rival)?;
        require!(
            other <= found + tolerance,
            "max_rescaled gave {output:?} with the value {found}, but {rival:?} has {other}"
        );
    }
    Ok(())
}
