//! Samples from marginals alone.
//!
//! Each binary part is drawn from its marginal. The distribution is then conditioned on the draw:
//! an absent part is forbidden, and a present part gets a large bonus. Samples that agree so far
//! share their calls of `marginals`.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::ExpOracle;
use crate::{Error, Result, check};

/// A part is decided once its marginal is this close to 0 or 1.
const CERTAINTY_TOLERANCE: f64 = 1e-10;

/// After a part's bonus, the outputs that lack the part have a probability of at most
/// exp(−`LOG_BONUS`).
const LOG_BONUS: f64 = 40.0;

/// Two log-partitions count as equal within this. It allows for rounding and for
/// `CERTAINTY_TOLERANCE`.
const LOG_TOLERANCE: f64 = 1e-5;

/// The outputs that agree with the draws so far.
struct Branch {
    scores: Vec<f64>,
    marginals: Vec<f64>,
    log_partition: f64,
    /// The parts that were found to take other values than 0 and 1.
    non_binary: Vec<usize>,
}

impl Branch {
    fn new<O: ExpOracle + ?Sized>(
        oracle: &O,
        scores: Vec<f64>,
        non_binary: Vec<usize>,
    ) -> Result<Self> {
        let mut marginals = vec![0.0; scores.len()];
        let log_partition = oracle.marginals(&scores, None, 1.0, &mut marginals)?.log_partition;
        Ok(Self { scores, marginals, log_partition, non_binary })
    }

    fn with<O: ExpOracle + ?Sized>(&self, oracle: &O, part: usize, bonus: f64) -> Result<Self> {
        let mut scores = self.scores.clone();
        scores[part] += bonus;
        Self::new(oracle, scores, self.non_binary.clone())
    }

    /// The likeliest undecided part, and the branch in which it is present.
    fn next<O: ExpOracle + ?Sized>(&mut self, oracle: &O) -> Result<Option<(usize, Self)>> {
        loop {
            let is_open = |part: &usize| {
                (CERTAINTY_TOLERANCE..1.0 - CERTAINTY_TOLERANCE).contains(&self.marginals[*part])
                    && !self.non_binary.contains(part)
            };
            let likelier = |a: &usize, b: &usize| self.marginals[*a].total_cmp(&self.marginals[*b]);
            let Some(part) = (0..self.scores.len()).filter(is_open).max_by(likelier) else {
                return Ok(None);
            };
            // The bonus raises the log-partition by exactly `LOG_BONUS` only if the part is binary.
            let present = self.with(oracle, part, LOG_BONUS - self.marginals[part].ln())?;
            if (present.log_partition - self.log_partition - LOG_BONUS).abs() < LOG_TOLERANCE {
                return Ok(Some((part, present)));
            }
            self.non_binary.push(part);
        }
    }
}

pub(super) fn by_parts<O: ExpOracle + ?Sized>(
    oracle: &O,
    (scores, mu): (&[f64], f64),
    count: usize,
    seed: u64,
) -> Result<Vec<O::Output>> {
    check::positive("mu", mu)?;
    check::memory(count, 1)?;
    let (mut random, mut samples) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new());
    let scores = scores.iter().map(|score| score / mu).collect();
    let mut open = vec![(Branch::new(oracle, scores, Vec::new())?, count)];
    while let Some((mut branch, count)) = open.pop() {
        if let Some((part, present)) = branch.next(oracle)? {
            let have = (0..count).filter(|_| random.random_bool(branch.marginals[part])).count();
            if have < count {
                open.push((branch.with(oracle, part, f64::NEG_INFINITY)?, count - have));
            }
            open.extend((have > 0).then_some((present, have)));
            continue;
        }
        for _ in 0..count {
            let only = oracle.max(&branch.scores, None)?;
            if branch.log_partition - only.score > LOG_TOLERANCE {
                return Err(Error::Unsupported(
                    "the parts that are 0 or 1 do not tell the outputs apart, so the oracle must implement `sample`".into(),
                ));
            }
            samples.push(only.output);
        }
    }
    samples.shuffle(&mut random);
    Ok(samples)
}
