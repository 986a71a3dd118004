//! The contracts of `InferenceOracle::split_loss` and `InferenceOracle::project`.

use std::fmt::Debug;

use super::test_case::{TestCase, Verdict, require};
use crate::oracle::scores::LOSS_ROUNDING;
use crate::oracle::{InferenceOracle, Nearest, parts_of};

/// `split_loss` is tested on a mixture of two truths, in which the second has this probability.
const SHARE: f64 = 0.3;

pub(super) fn check_split<O: InferenceOracle<Output: PartialEq + Debug>>(
    case: &TestCase<O>,
) -> Verdict {
    let (oracle, Some(truth)) = (case.oracle, case.truth) else { return Ok(()) };
    let mut others = case.known.iter().map(|known| known.output);
    let other =
        others.find(|&other| other != truth && oracle.check_truth(other).is_ok()).unwrap_or(truth);
    let mixture = [(truth, 1.0 - SHARE), (other, SHARE)];
    let (mut marginals, mut costs) = (vec![0.0; case.scores.len()], vec![0.0; case.scores.len()]);
    for (truth, share) in mixture {
        parts_of(oracle, truth).add_to(&mut marginals, share).map_err(|error| error.to_string())?;
    }
    let Some(constant) = oracle.split_loss(&marginals, &mut costs) else { return Ok(()) };
    for output in case.known.iter().map(|known| known.output) {
        let expected: f64 =
            mixture.iter().map(|(truth, share)| share * oracle.task_loss(truth, output)).sum();
        let found =
            constant + parts_of(oracle, output).dot(&costs).map_err(|error| error.to_string())?;
        require!(
            (found - expected).abs() <= LOSS_ROUNDING * (1.0 + expected),
            "split_loss gives {output:?} the risk {found}, but it is {expected} if the truth is {other:?} with probability {SHARE}"
        );
    }
    Ok(())
}

pub(super) fn check_projection<O: InferenceOracle<Output: PartialEq + Debug>>(
    case: &TestCase<O>,
) -> Verdict {
    let mut found = vec![f64::NAN; case.scores.len()];
    if case.truth.is_some() || !case.is_exact() || !case.oracle.project(case.scores, &mut found) {
        return Ok(());
    }
    let nearest = Nearest::by_max(case.oracle, case.scores, None, 1.0, Nearest::<()>::MAX_CALLS);
    let Some(Nearest { marginals, gap, .. }) = case.outcome("max", nearest)? else {
        return Ok(());
    };
    for (part, (found, expected)) in found.iter().zip(marginals).enumerate() {
        require!(
            (found - expected).abs() <= (2.0 * gap).sqrt() + case.tolerance(),
            "project gives part {part} the mean {found}, but calls of max give {expected}"
        );
    }
    Ok(())
}
