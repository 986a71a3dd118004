//! The contract of `InferenceOracle::max`.

use std::fmt::Debug;

use super::trial::{Trial, Verdict, require};
use crate::oracle::{Exactness, InferenceOracle};

pub(super) fn check<O: InferenceOracle<Output: PartialEq + Debug>>(trial: &Trial<O>) -> Verdict {
    let search = || trial.outcome("max", trial.oracle.max(trial.scores, trial.truth));
    let Some(best) = search()? else { return Ok(()) };
    trial.check_scored("max", &best)?;
    let rival = trial.known.first();
    if let Some(rival) = rival.filter(|_| trial.oracle.exactness() == Exactness::Bounded) {
        require!(
            rival.score <= best.upper_bound() + trial.tolerance(),
            "max gives the upper bound {}, but {:?} scores {}",
            best.upper_bound(),
            rival.output,
            rival.score
        );
    }
    if let Some(rival) = rival.filter(|_| trial.is_exact()) {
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
