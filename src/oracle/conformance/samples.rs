//! The contract of `ExpOracle::sample`.

use std::fmt::Debug;

use super::test_case::{TestCase, Verdict, require};
use crate::oracle::{ExpOracle, dense_parts};

const SAMPLES: usize = 400;
const MU: f64 = 1.5;

/// A mean may be off by this many standard errors. Chance exceeds that less than once in 10⁸ tries.
const STANDARD_ERRORS: f64 = 6.0;

pub(super) fn check<O: ExpOracle<Output: PartialEq + Debug>>(case: &TestCase<O>) -> Verdict {
    if case.truth.is_some() {
        return Ok(());
    }
    let (oracle, mut marginals) = (case.oracle, vec![0.0; case.scores.len()]);
    let Some(samples) = case.outcome("sample", oracle.sample(case.scores, MU, SAMPLES, 0))? else {
        return Ok(());
    };
    require!(samples.len() == SAMPLES, "sample gave {} outputs for {SAMPLES}", samples.len());
    case.outcome("marginals", oracle.marginals(case.scores, None, MU, &mut marginals))?;
    let (mut sums, mut largest) = (vec![[0.0; 2]; marginals.len()], 1f64);
    for sample in &samples {
        require!(
            case.part_score(sample)?.is_finite(),
            "sample gave {sample:?}, which is forbidden"
        );
        for (sums, value) in
            sums.iter_mut().zip(dense_parts(oracle, sample).map_err(|error| error.to_string())?)
        {
            (*sums, largest) =
                ([sums[0] + value, sums[1] + value * value], largest.max(value.abs()));
        }
    }
    let count = SAMPLES as f64;
    for (part, ([sum, squares], marginal)) in sums.into_iter().zip(marginals).enumerate() {
        // The second term allows for values too rare to show up in the sample variance.
        let allowed = STANDARD_ERRORS * (squares - sum * sum / count).max(0.0).sqrt()
            + STANDARD_ERRORS * STANDARD_ERRORS * largest / 2.0;
        require!(
            (sum - count * marginal).abs() <= allowed,
            "part {part} has the mean {} in {SAMPLES} samples, but the marginal {marginal}; at mu = {MU}",
            sum / count
        );
    }
    Ok(())
}
