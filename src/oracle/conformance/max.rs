//! The contract of `InferenceOracle::max`.

use std::fmt::Debug;

use super::trial::{Trial, Verdict, require};
use crate::oracle::InferenceOracle;

pub(super) fn check<O: InferenceOracle<Output: PartialEq + Debug>>(trial: &Trial<O>) -> Verdict {
    let search = || trial.outcome("max", trial.oracle.max(trial.scores, trial.truth));
    let Some(best) = search()? else { return Ok(()) };
    trial.check_scored("max", &best)?;
    if let Some(rival) = trial.known.first() {
        let hint = trial.hint();
        require!(
            rival.score <= best.score + trial.tolerance(),
            "max is not the best{hint}: it gave {:?} with score {}, but {:?} scores {}",
            best.output,
            best.score,
            rival.output,
            rival.score
        );
    }
    let again = search()?.map(|again| again.output);
    require!(
        again.as_ref() == Some(&best.output),
        "max breaks ties in no fixed order: it gave {:?}, and then {again:?}",
        best.output
    );
    Ok(())
}
