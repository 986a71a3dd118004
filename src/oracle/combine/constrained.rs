//! Forbidden and forced parts.

use super::part_set::PartSet;
use super::{parts_of, with_copy};
use crate::oracle::scores::check_scores;
use crate::oracle::{
    Exactness, ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches, TopKOracle,
};
use crate::{Error, Parts, Result, check};

/// A forced part first gets a bonus larger than the sum of all scores. A large task loss can
/// outweigh that, so the search is tried up to `ROUNDS` times, with the bonus multiplied by
/// `GROWTH` each time.
const GROWTH: f64 = 1024.0;
const ROUNDS: usize = 3;

/// An output that trails by this many μ has a probability below double precision.
const NEGLIGIBLE_GAP: f64 = 40.0;

/// The outputs of an oracle that have none of some parts, and all of some others.
///
/// A forbidden part gets the score −∞, which the oracle must allow. A forced part must be binary,
/// and gets a bonus that outweighs all other scores. Forcing may take a few searches of the inner
/// oracle, and costs the marginals a few digits. So prefer `forbid` where it can express the same
/// constraint.
///
/// ```
/// use structmin::oracle::{Constrained, IndependentLabels, InferenceOracle};
///
/// let labels = Constrained::new(IndependentLabels::new(3)).forbid([0])?.force([2])?;
/// assert_eq!(labels.max(&[1.0, 1.0, -1.0], None)?.output, [false, true, true]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Constrained<O> {
    oracle: O,
    pub(super) forbidden: PartSet,
    forced: PartSet,
}

impl<O: InferenceOracle> Constrained<O> {
    /// Wraps `oracle`, with no constraint yet.
    pub fn new(oracle: O) -> Self {
        Self { oracle, forbidden: PartSet::default(), forced: PartSet::default() }
    }

    /// Removes the outputs that have any of these parts.
    pub fn forbid(self, parts: impl IntoIterator<Item = usize>) -> Result<Self> {
        let forbidden = PartSet::new(self.forbidden.iter().chain(parts), self.oracle.num_parts())?;
        Ok(Self { forbidden, ..self })
    }

    /// Removes the outputs that lack any of these parts.
    pub fn force(self, parts: impl IntoIterator<Item = usize>) -> Result<Self> {
        let forced = PartSet::new(self.forced.iter().chain(parts), self.oracle.num_parts())?;
        Ok(Self { forced, ..self })
    }

    /// Runs `search` with ever larger bonuses, until it has an answer.
    fn search<R>(
        &self,
        scores: &[f64],
        least_bonus: f64,
        mut search: impl FnMut(&mut [f64], f64, bool) -> Result<Option<R>>,
    ) -> Result<R> {
        // Adding −∞ would hide a score of +∞ as NaN.
        check_scores(self.num_parts(), scores)?;
        let sizes = scores.iter().filter(|score| score.is_finite()).map(|score| score.abs());
        let mut bonus = if self.forced.is_empty() { 0.0 } else { least_bonus + sizes.sum::<f64>() };
        for round in 1..=ROUNDS {
            let found = with_copy(self, scores, |changed| {
                self.forbidden.add_to(changed, f64::NEG_INFINITY);
                self.forced.add_to(changed, bonus);
                search(changed, bonus, round == ROUNDS)
            })?;
            if let Some(found) = found {
                return Ok(found);
            }
            bonus *= GROWTH;
        }
        Err(Error::Infeasible)
    }

    fn missing_forced_part(&self, parts: &Parts) -> Result<Option<usize>> {
        let value = |forced| parts.iter().filter(|entry| entry.0 == forced).map(|e| e.1).sum();
        let values = self.forced.iter().map(|part| (part, value(part)));
        let mut lacking = None;
        for (part, value) in values {
            check::parameter(
                "a forced part's value",
                value,
                value == 0.0 || value == 1.0,
                "0 or 1",
            )?;
            lacking = lacking.or((value == 0.0).then_some(part));
        }
        Ok(lacking)
    }

    /// Recomputes the score of `found` without the bonus, which has rounded it. Returns `None` if
    /// the output lacks a forced part.
    fn accept(
        &self,
        found: Scored<O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
    ) -> Result<Option<Scored<O::Output>>> {
        if self.forced.is_empty() {
            return Ok(Some(found));
        }
        let parts = parts_of(&self.oracle, &found.output);
        let loss = truth.map_or(0.0, |truth| self.oracle.task_loss(truth, &found.output));
        let score = parts.dot(scores)? + loss;
        Ok(self.missing_forced_part(&parts)?.is_none().then_some(Scored { score, ..found }))
    }

    fn rank_by(
        &self,
        oracle: &impl TopKOracle<Output = O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        let forced = self.forced.iter().count() as f64;
        let found = self.search(scores, GROWTH, |changed, bonus, is_last| {
            let mut inner = ranking.relay(1.0, -forced * bonus);
            oracle.rank(changed, truth, &mut inner)?;
            let (count, mut kept) = (inner.outputs().len(), Vec::new());
            for found in inner.into_outputs() {
                kept.extend(self.accept(found, scores, truth)?);
            }
            // An output that lacks a part may have displaced one that has all.
            Ok((kept.len() == count || is_last && !kept.is_empty()).then_some(kept))
        })?;
        ranking.offer_sorted(found);
        Ok(())
    }

    fn marginals_by(
        &self,
        oracle: &impl ExpOracle<Output = O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let forced = self.forced.iter().count() as f64;
        self.search(
            scores,
            GROWTH.max(NEGLIGIBLE_GAP * check::positive("mu", mu)?),
            |changed, bonus, _| {
                let mut sum = oracle.marginals(changed, truth, mu, marginals)?;
                if self.forced.is_empty() {
                    return Ok(Some(sum));
                }
                if forced - self.forced.expected_count(marginals) > 0.5 {
                    return Ok(None);
                }
                // The outputs with all forced parts now have at least half the probability. One
                // more bonus makes the rest negligible.
                self.forced.add_to(changed, NEGLIGIBLE_GAP * mu);
                sum = oracle.marginals(changed, truth, mu, marginals)?;
                sum.log_partition -= forced * (bonus + NEGLIGIBLE_GAP * mu);
                Ok(Some(sum))
            },
        )
    }
}

impl<O: InferenceOracle> InferenceOracle for Constrained<O> {
    type Output = O::Output;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn parts(&self, output: &O::Output, parts: &mut Parts) {
        self.oracle.parts(output, parts);
    }

    fn task_loss(&self, truth: &O::Output, output: &O::Output) -> f64 {
        self.oracle.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&O::Output>) -> Result<Scored<O::Output>> {
        self.search(scores, GROWTH, |changed, _, _| {
            self.accept(self.oracle.max(changed, truth)?, scores, truth)
        })
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        self.oracle.split_loss(marginals, costs)
    }

    fn check_output(&self, output: &O::Output) -> Result<()> {
        self.oracle.check_output(output)?;
        let parts = parts_of(&self.oracle, output);
        let mut used = parts.iter().filter(|entry| entry.1 != 0.0).map(|entry| entry.0);
        match (used.find(|&part| self.forbidden.contains(part)), self.missing_forced_part(&parts)?)
        {
            (Some(part), _) => {
                Err(Error::InvalidOutput(format!("it has the forbidden part {part}")))
            }
            (_, Some(part)) => {
                Err(Error::InvalidOutput(format!("it lacks the forced part {part}")))
            }
            _ => Ok(()),
        }
    }

    fn check_truth(&self, truth: &O::Output) -> Result<()> {
        self.oracle.check_truth(truth).and_then(|()| self.check_output(truth))
    }

    fn exactness(&self) -> Exactness {
        self.oracle.exactness()
    }

    fn searches() -> Searches<Self> {
        wrapped_searches!().needing::<O>()
    }
}

impl<O: TopKOracle> TopKOracle for Constrained<O> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        self.rank_by(&self.oracle, scores, truth, ranking)
    }
}

impl<O: ExpOracle> ExpOracle for Constrained<O> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        self.marginals_by(&self.oracle, scores, truth, mu, marginals)
    }
}
