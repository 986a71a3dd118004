//! Checks and small helpers for the scores and costs of the built-in oracles.

use ndarray::ArcArray2;

use super::{InferenceOracle, Scored, parts_of};
use crate::weights::kernels::Kernels;
use crate::{Error, Result, check};

/// No sum of scores below this overflows.
pub(super) const MAX_SCORE: f64 = 1e250;

/// Fails unless there are `parts` scores, each −∞ or of a usable size.
pub(crate) fn check_scores(parts: usize, scores: &[f64]) -> Result<()> {
    check::length("part scores", parts, scores.len())?;
    let kernels = Kernels::detect();
    if kernels.all_within(scores, MAX_SCORE) {
        return Ok(());
    }
    let part = scores.chunks(1).take_while(|score| kernels.all_within(score, MAX_SCORE)).count();
    Err(unusable(part, scores[part]))
}

/// As [`check_scores`], for a mean square and its gradient: no part may be forbidden.
pub(crate) fn check_moment_scores(parts: usize, scores: &[f64], gradient: &[f64]) -> Result<()> {
    check_scores(parts, scores)?;
    check::length("entries of the gradient", parts, gradient.len())?;
    let forbidden = scores.iter().position(|score| score.is_infinite());
    forbidden.map_or(Ok(()), |part| Err(unusable(part, scores[part])))
}

pub(super) fn unusable(part: usize, value: f64) -> Error {
    Error::NotFinite { what: format!("the score of part {part}"), value }
}

/// Fails unless a table of this many entries can be indexed.
pub(super) fn check_size(name: &'static str, entries: f64) -> Result<()> {
    let fits = entries < isize::MAX as f64 / 16.0;
    check::parameter(name, entries, fits, "small enough to index").map(drop)
}

pub(super) fn check_cost(name: &'static str, cost: f64) -> Result<f64> {
    check::parameter(name, cost, (0.0..=MAX_SCORE).contains(&cost), "between 0 and 1e250")
}

/// Fails unless `costs` is a square matrix of task losses.
pub(super) fn check_costs(labels: usize, costs: &ArcArray2<f64>) -> Result<()> {
    check::length("rows of label costs", labels, costs.nrows())?;
    check::length("columns of label costs", labels, costs.ncols())?;
    for ((predicted, truth), &cost) in costs.indexed_iter() {
        check_cost("a label cost", cost)?;
        let is_valid = predicted != truth || cost == 0.0;
        check::parameter("the cost of a right label", cost, is_valid, "zero")?;
    }
    Ok(())
}

/// The number of positions at which two outputs differ.
pub(crate) fn hamming<T: PartialEq>(truth: &[T], output: &[T]) -> f64 {
    truth.iter().zip(output).filter(|(truth, label)| truth != label).count() as f64
}

/// `split_loss` for a loss that counts the output's parts which the truth lacks. Only the first
/// `marginals.len()` parts count.
pub(super) fn count_wrong(marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
    costs.iter_mut().zip(marginals).for_each(|(cost, marginal)| *cost = 1.0 - marginal);
    Some(0.0)
}

/// ⟨`scores`, `marginals`⟩. It skips parts whose marginal is zero, since their score may be −∞.
pub(crate) fn mean_score(scores: &[f64], marginals: &[f64]) -> f64 {
    scores
        .iter()
        .zip(marginals)
        .filter(|pair| *pair.1 != 0.0)
        .map(|(score, mean)| score * mean)
        .sum()
}

/// The score of a truth, which must be an output and may not be forbidden.
pub(super) fn true_score<O: InferenceOracle>(
    oracle: &O,
    scores: &[f64],
    truth: &O::Output,
) -> Result<f64> {
    check_scores(oracle.num_parts(), scores)?;
    oracle.check_output(truth)?;
    check::finite("the score of the true output", parts_of(oracle, truth).dot(scores)?)
}

/// The first rival with the highest value, or the `truth` if none is above zero.
pub(super) fn worst_of<Y>(truth: Y, rivals: impl Iterator<Item = (Y, f64)>) -> Scored<Y> {
    let higher = |best: Scored<Y>, (rival, value)| {
        if value > best.score { Scored::new(rival, value) } else { best }
    };
    rivals.fold(Scored::new(truth, 0.0), higher)
}

/// Turns `scores` into the distribution ∝ exp(score/`mu`), and returns μ·ln Σ exp(score/μ). If all
/// scores are −∞, it writes zeros and returns −∞.
pub(super) fn soft_max(scores: &mut [f64], mu: f64) -> f64 {
    let kernels = Kernels::detect();
    let best = kernels.max(scores);
    if best == f64::NEG_INFINITY {
        scores.fill(0.0);
        return best;
    }
    scores.iter_mut().for_each(|score| *score -= best);
    kernels.exp(scores, mu);
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|share| *share /= total);
    best + mu * total.ln()
}

/// The index of the first maximum of `choices`, and its margin over the second best.
#[inline]
pub(super) fn best_and_lead(choices: &[f64]) -> (usize, f64) {
    let (mut chosen, mut best, mut second) = (0, f64::NEG_INFINITY, f64::NEG_INFINITY);
    for (value, &choice) in choices.iter().enumerate() {
        let loser = if choice > best { best } else { choice };
        second = if loser > second { loser } else { second };
        (chosen, best) = if choice > best { (value, choice) } else { (chosen, best) };
    }
    (chosen, best - second)
}

/// A task loss this close to zero counts as zero. It allows for losses computed in single
/// precision.
pub(crate) const LOSS_ROUNDING: f64 = 2.0 * f32::EPSILON as f64;

/// Fails unless `loss`, which a truth has against itself, is zero up to rounding.
pub(crate) fn check_own_loss(loss: f64) -> Result<()> {
    if loss.abs() <= LOSS_ROUNDING {
        return Ok(());
    }
    Err(Error::Nonconforming(format!("the task loss of the truth itself is {loss}, not 0")))
}
