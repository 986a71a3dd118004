//! The contract of `InferenceOracle::max`.

use std::fmt::Debug;

use super::test_case::{TestCase, Verdict, require};
use crate::oracle::{Exactness, InferenceOracle};

pub(super) fn check<O: InferenceOracle<Output: PartialEq + Debug>>(case: &TestCase<O>) -> Verdict {
    let search = || case.outcome("max", case.oracle.max(case.scores, case.truth));
    let Some(best) = search()? else { return Ok(()) };
    case.check_scored("max", &best)?;
    let rival = case.known.first();
    if let Some(rival) = rival.filter(|_| case.oracle.exactness() == Exactness::Bounded) {
        require!(
            rival.score <= best.upper_bound() + case.tolerance(),
            "max gives the upper bound {}, but {:?} scores {}",
            best.upper_bound(),
            rival.output,
            rival.score
        );
    }
    if let Some(rival) = rival.filter(|_| case.is_exact()) {
        let hint = case.hint();
        require!(
            rival.score <= best.score + case.tolerance(),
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
