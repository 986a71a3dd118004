//! The contract of `TopKOracle::rank`.

use std::fmt::Debug;

use super::test_case::{TestCase, Verdict, require};
use crate::oracle::{Ranking, Scored, TopKOracle};

/// The longest ranking that is asked for.
const LONGEST: usize = 40;

pub(super) fn check<O: TopKOracle<Output: PartialEq + Debug>>(case: &TestCase<O>) -> Verdict {
    let Some(longest) = ranked(case, Ranking::new(LONGEST))? else { return Ok(()) };
    require!(
        ranked(case, Ranking::new(LONGEST))?.as_ref() == Some(&longest),
        "top-K has no fixed order: the same call gave two rankings"
    );
    if !case.is_exact() {
        return Ok(());
    }
    check_exact(case, &longest, LONGEST)?;
    let best = case.outcome("max", case.oracle.max(case.scores, case.truth))?;
    require!(
        best.as_ref().is_some_and(|best| case.agree(best.score, longest[0].score)),
        "top-K begins with {:?}, but max gives {best:?}{}",
        longest[0],
        case.hint()
    );
    for k in [1, 2, 5] {
        let found = ranked(case, Ranking::new(k))?.unwrap_or_default();
        check_exact(case, &found, k)?;
        check_start(case, &format!("top-{k}"), &found, &longest, k.min(longest.len()))?;
    }

    let depth = longest[0].score - longest[longest.len() / 2].score + 0.3;
    let threshold = longest[0].score - depth;
    let floors = [
        (Ranking::within_margin(LONGEST, depth), Ranking::within_margin(LONGEST, depth)),
        (Ranking::above(LONGEST, threshold), Ranking::above(LONGEST, threshold)),
    ];
    for (ranking, mut expected) in floors {
        // An output within rounding of the floor may go either way.
        longest.iter().all(|found| {
            found.score > expected.floor() + case.tolerance() && expected.offer((), found.score)
        });
        let found = ranked(case, ranking)?.unwrap_or_default();
        check_start(case, "top-K above a floor", &found, &longest, expected.outputs().len())?;
    }
    Ok(())
}

/// Runs top-K, and checks that the outputs are sorted, distinct and correctly scored.
fn ranked<O: TopKOracle<Output: PartialEq + Debug>>(
    case: &TestCase<O>,
    mut ranking: Ranking<O::Output>,
) -> Verdict<Option<Vec<Scored<O::Output>>>> {
    if case.outcome("top-K", case.oracle.rank(case.scores, case.truth, &mut ranking))?.is_none() {
        return Ok(None);
    }
    let outputs = ranking.into_outputs();
    require!(!outputs.is_empty(), "top-K offered no output, and gave no error");
    for (rank, found) in outputs.iter().enumerate() {
        case.check_scored("top-K", found)?;
        for earlier in &outputs[..rank] {
            require!(
                earlier.output != found.output,
                "top-K is not distinct: it gave {:?} twice",
                found.output
            );
            require!(
                found.score <= earlier.score + case.tolerance(),
                "top-K is not sorted: {earlier:?} comes before {found:?}"
            );
        }
    }
    Ok(Some(outputs))
}

/// Checks that no known output is missing from the best `k`.
fn check_exact<O: TopKOracle<Output: PartialEq + Debug>>(
    case: &TestCase<O>,
    outputs: &[Scored<O::Output>],
    k: usize,
) -> Verdict {
    let last = outputs.get(k - 1).map_or(f64::NEG_INFINITY, |last| last.score + case.tolerance());
    for known in case.known.iter().take_while(|known| known.score > last) {
        require!(
            outputs.iter().any(|found| found.output == *known.output),
            "top-{k} misses {:?}, which scores {}: it gave {} outputs, down to {:?}",
            known.output,
            known.score,
            outputs.len(),
            outputs.last().map(|last| last.score)
        );
    }
    Ok(())
}

/// Checks that a shorter search found at least `wanted` outputs, with the same scores as the start
/// of `longest`.
fn check_start<O: TopKOracle<Output: PartialEq + Debug>>(
    case: &TestCase<O>,
    name: &str,
    found: &[Scored<O::Output>],
    longest: &[Scored<O::Output>],
    wanted: usize,
) -> Verdict {
    require!(
        found.len() >= wanted,
        "{name} prunes too much: it stops after {} outputs, but should go on to {:?}",
        found.len(),
        longest[found.len()]
    );
    for (rank, (short, long)) in found.iter().zip(longest).enumerate() {
        require!(
            case.agree(short.score, long.score),
            "{name} has {short:?} at rank {rank}, but a longer search has {long:?}"
        );
    }
    Ok(())
}
