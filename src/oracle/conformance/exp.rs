//! The contract of `ExpOracle::marginals`.

use std::fmt::Debug;

use super::test_case::{TestCase, Verdict, require};
use crate::oracle::scores::mean_score;
use crate::oracle::{ExpOracle, Partition, Scored, parts_of};

/// About this many parts at most are checked by finite differences.
const PROBED_PARTS: usize = 48;

/// The step of a finite difference, as a multiple of μ.
const STEP: f64 = 1e-3;

pub(super) fn check<O: ExpOracle<Output: PartialEq + Debug>>(case: &TestCase<O>) -> Verdict {
    [1.0, 3.0, 0.05]
        .into_iter()
        .try_for_each(|mu| check_at(case, mu).map_err(|cause| format!("{cause}; at mu = {mu}")))
}

fn check_at<O: ExpOracle<Output: PartialEq + Debug>>(case: &TestCase<O>, mu: f64) -> Verdict {
    // Not zeros, so that an oracle which adds to them instead of writing them is caught.
    let mut marginals = vec![f64::NAN; case.scores.len()];
    let result = case.oracle.marginals(case.scores, case.truth, mu, &mut marginals);
    let Some(partition) = case.outcome("marginals", result)? else { return Ok(()) };
    let Partition { log_partition, expected_task_loss } = partition;
    require!(
        log_partition.is_finite(),
        "the log-partition is {log_partition} (does exp overflow?)"
    );
    if let Some(part) = marginals.iter().position(|marginal| !marginal.is_finite()) {
        return Err(format!("the marginal of part {part} is not written, or is not finite"));
    }
    if !case.is_exact() {
        return check_subset(case, mu, partition, &marginals);
    }
    if let Some(best) = case.known.first() {
        require!(
            log_partition >= best.score - case.tolerance(),
            "the log-partition {log_partition} is below the score {} of {:?} (is the task loss added, and the logarithm multiplied by mu?)",
            best.score,
            best.output
        );
    }
    if case.is_complete {
        check_by_enumeration(case, mu, partition, &marginals)?;
    }

    let mut unused = marginals.clone();
    let mut sum_at = |scores: &[f64], mu| {
        let result = case.oracle.marginals(scores, case.truth, mu, &mut unused);
        result
            .map(|moved| moved.log_partition)
            .map_err(|error| format!("marginals failed: {error}"))
    };
    let largest = marginals.iter().fold(1.0, |largest, marginal| marginal.abs().max(largest));
    let (step, mut moved) = (STEP * mu / largest, case.scores.to_vec());
    for part in (0..moved.len()).step_by(moved.len().div_ceil(PROBED_PARTS).max(1)) {
        moved[part] = case.scores[part] + step;
        let above = sum_at(&moved, mu)?;
        moved[part] = case.scores[part] - step;
        let below = sum_at(&moved, mu)?;
        moved[part] = case.scores[part];
        // The log-partition is convex, so its derivative lies between the two one-sided
        // differences.
        let slack = 1e-12 * case.magnitude / step + 1e-7 * largest;
        let slopes =
            (log_partition - below) / step - slack..=(above - log_partition) / step + slack;
        require!(
            slopes.contains(&marginals[part]),
            "the marginals are not the gradient of the log-partition: part {part} has {}, but the slope is {}",
            marginals[part],
            (above - below) / (2.0 * step)
        );
    }

    // The slope in μ is the entropy, which is (log-partition − expected score)/μ.
    let rest = log_partition - mean_score(case.scores, &marginals);
    let [above, below] =
        [sum_at(case.scores, mu * (1.0 + STEP))?, sum_at(case.scores, mu * (1.0 - STEP))?];
    let [least, most] =
        [above - log_partition, log_partition - below].map(|rise| rest - rise / STEP);
    let slack = 100.0 * case.tolerance();
    require!(
        (least - slack..=most + slack).contains(&expected_task_loss),
        "the expected task loss is {expected_task_loss}, but the log-partition and the marginals imply {} (or is mu not used?)",
        least.midpoint(most)
    );
    Ok(())
}

fn log_partition_of<Y>(outputs: &[Scored<Y>], mu: f64) -> f64 {
    let best = outputs.first().map_or(0.0, |best| best.score);
    best + mu * outputs.iter().map(|known| ((known.score - best) / mu).exp()).sum::<f64>().ln()
}

/// An inexact oracle sums over a subset of the outputs that changes with the scores, so only bounds
/// can be checked.
fn check_subset<O: ExpOracle<Output: PartialEq + Debug>>(
    case: &TestCase<O>,
    mu: f64,
    found: Partition,
    marginals: &[f64],
) -> Verdict {
    let (sum, full_sum) = (found.log_partition, log_partition_of(&case.known, mu));
    let mean = mean_score(case.scores, marginals) + found.expected_task_loss;
    require!(
        mean <= sum + case.tolerance(),
        "the log-partition {sum} is below the mean score {mean} that the marginals give"
    );
    require!(
        !case.is_complete || sum <= full_sum + case.tolerance(),
        "the log-partition is {sum}, but all listed outputs sum to only {full_sum}"
    );
    Ok(())
}

fn check_by_enumeration<O: ExpOracle<Output: PartialEq + Debug>>(
    case: &TestCase<O>,
    mu: f64,
    found: Partition,
    marginals: &[f64],
) -> Verdict {
    let best = case.known.first().map_or(0.0, |best| best.score);
    let weights = || case.known.iter().map(|known| ((known.score - best) / mu).exp());
    let total: f64 = weights().sum();
    let log_partition = log_partition_of(&case.known, mu);
    require!(
        case.agree(found.log_partition, log_partition),
        "the log-partition is {}, but the listed outputs sum to {log_partition}",
        found.log_partition
    );
    let (mut expected, mut task_loss) = (vec![0.0; marginals.len()], 0.0);
    for (known, weight) in case.known.iter().zip(weights()) {
        parts_of(case.oracle, known.output)
            .add_to(&mut expected, weight / total)
            .map_err(|e| e.to_string())?;
        task_loss += weight / total * case.task_loss(known.output)?;
    }
    let agree =
        |a: f64, b: f64| (a - b).abs() <= (1e-8 + 1e-13 * case.magnitude / mu) * (1.0 + b.abs());
    for (part, (&marginal, &expected)) in marginals.iter().zip(&expected).enumerate() {
        require!(
            agree(marginal, expected),
            "the marginal of part {part} is {marginal}, but the listed outputs give {expected}"
        );
    }
    require!(
        agree(found.expected_task_loss, task_loss),
        "the expected task loss is {}, but the listed outputs give {task_loss}",
        found.expected_task_loss
    );
    Ok(())
}
