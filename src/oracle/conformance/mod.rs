//! Tests an oracle against the contracts of its traits.

mod exp;
mod max;
mod samples;
mod shortcuts;
mod slack;
mod test_case;
mod top_k;

use std::fmt::Debug;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{ExpOracle, InferenceOracle, SlackOracle, TopKOracle};
use crate::{Error, Result, check};
use test_case::{TestCase, Verdict};

type Check<O> = fn(&TestCase<O>) -> Verdict;
type Adjust<'a> = Box<dyn Fn(&mut [f64]) + 'a>;

/// A test of your own oracle, on seeded scores that include zeros, ties and large numbers.
///
/// | It checks that | Given |
/// |---|---|
/// | each score is that of the output's parts, plus the task loss if there is a truth | |
/// | the task loss is zero for the truth and never negative, up to rounding, and each output passes `check_output` | |
/// | no output that it has seen beats the max, and the same call gives the same result | |
/// | a [split](InferenceOracle::split_loss) of the task loss gives that loss, and a [projection](InferenceOracle::project) is the one that max finds | |
/// | top-K is sorted and distinct, begins with the max, and prunes nothing above the floor | [`with_top_k`](Self::with_top_k) |
/// | the marginals are the gradient of the log-partition, which is at least the max | [`with_exp`](Self::with_exp) |
/// | samples are outputs whose mean parts are the marginals, within their noise | [`with_samples`](Self::with_samples) |
/// | the rescaled search gives its output's value, and no output that it has seen beats that | [`with_slack`](Self::with_slack) |
/// | every result equals that of brute force | [`with_outputs`](Self::with_outputs) |
///
/// An oracle that is not [exact](super::Exactness) may miss outputs. Its scores must still be
/// right, and its upper bounds hold.
///
/// Keep the oracle small: a few dozen parts, and a few thousand outputs.
///
/// ```
/// use structmin::oracle::{Candidates, Conformance};
///
/// let oracle = Candidates::new(4)?;
/// Conformance::new(&oracle).with_top_k().with_exp().with_outputs(0..4).check()?;
/// # Ok::<(), structmin::Error>(())
/// ```
#[must_use = "nothing is tested until `check` is called"]
pub struct Conformance<'a, O: InferenceOracle> {
    oracle: &'a O,
    checks: Vec<Check<O>>,
    outputs: Option<Vec<O::Output>>,
    truths: Option<Vec<O::Output>>,
    adjust: Adjust<'a>,
    rounds: usize,
    seed: u64,
}

impl<'a, O: InferenceOracle<Output: Clone + PartialEq + Debug>> Conformance<'a, O> {
    /// A test of the max oracle alone.
    pub fn new(oracle: &'a O) -> Self {
        let (checks, adjust) = (
            vec![max::check as Check<O>, shortcuts::check_split, shortcuts::check_projection],
            Box::new(|_: &mut [f64]| {}),
        );
        Self { oracle, checks, outputs: None, truths: None, adjust, rounds: 24, seed: 0 }
    }

    /// Tests the top-K search too.
    pub fn with_top_k(mut self) -> Self
    where
        O: TopKOracle,
    {
        self.checks.push(top_k::check);
        self
    }

    /// Tests the log-partition and the marginals too.
    pub fn with_exp(mut self) -> Self
    where
        O: ExpOracle,
    {
        self.checks.push(exp::check);
        self
    }

    /// Tests the samples too.
    pub fn with_samples(mut self) -> Self
    where
        O: ExpOracle,
    {
        self.checks.push(samples::check);
        self
    }

    /// Tests the search under slack rescaling too.
    pub fn with_slack(mut self) -> Self
    where
        O: SlackOracle,
    {
        self.checks.push(slack::check);
        self
    }

    /// Compares with brute force over `outputs`, which lists the whole space, each output once.
    pub fn with_outputs(self, outputs: impl IntoIterator<Item = O::Output>) -> Self {
        Self { outputs: Some(outputs.into_iter().collect()), ..self }
    }

    /// Takes the truths from `truths`. By default they are the known outputs that pass
    /// [`check_truth`](InferenceOracle::check_truth).
    pub fn with_truths(self, truths: impl IntoIterator<Item = O::Output>) -> Self {
        Self { truths: Some(truths.into_iter().collect()), ..self }
    }

    /// Lets `adjust` change each vector of scores first: to keep a cut submodular, say, or to
    /// forbid parts by −∞.
    pub fn with_scores(self, adjust: impl Fn(&mut [f64]) + 'a) -> Self {
        Self { adjust: Box::new(adjust), ..self }
    }

    /// Sets how many vectors of scores are tried, at least 1. The default is 24.
    pub fn with_rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Seeds the scores. The default is 0.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Runs the test. The first fault comes back as [`Error::Nonconforming`], which says what is
    /// wrong and on which scores.
    pub fn check(&self) -> Result<()> {
        check::at_least_one("the number of rounds", self.rounds)?;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let vectors: Vec<Vec<f64>> =
            (0..self.rounds).map(|round| self.scores(round, &mut random)).collect();
        let known = self.outputs.clone().unwrap_or_else(|| self.sample_outputs(&vectors));
        let truths = self.truths(&known)?;
        for scores in &vectors {
            let truth = truths.get(random.random_range(0..truths.len().max(1))).copied();
            for truth in [None].into_iter().chain(truth.map(Some)) {
                let fault = |cause| test_case::locate(cause, scores, truth);
                let case =
                    TestCase::new(self.oracle, scores, truth, &known, self.outputs.is_some());
                (case.and_then(|case| self.checks.iter().try_for_each(|check| check(&case))))
                    .map_err(|cause| Error::Nonconforming(fault(cause)))?;
            }
        }
        Ok(())
    }

    fn truths<'o>(&'o self, known: &'o [O::Output]) -> Result<Vec<&'o O::Output>> {
        if let Some(truths) = &self.truths {
            check::at_least_one("the number of truths", truths.len())?;
            return truths
                .iter()
                .map(|truth| self.oracle.check_truth(truth).map(|()| truth))
                .collect();
        }
        // An output that `check_output` refuses stays in, so that its test case reports the fault.
        let is_refused = |output| self.oracle.check_output(output).is_err();
        let truths = known
            .iter()
            .filter(|output| self.oracle.check_truth(output).is_ok() || is_refused(output));
        Some(Vec::from_iter(truths))
            .filter(|truths| known.is_empty() || !truths.is_empty())
            .ok_or_else(|| {
                Error::Unsupported("no known output passes `check_truth`: use `with_truths`".into())
            })
    }

    fn scores(&self, round: usize, random: &mut impl Rng) -> Vec<f64> {
        let mut score = || match round % 6 {
            1 if round == 1 => 0.0,
            1 => f64::from(random.random_range(-1..=1)),
            // Scores this small let the task loss decide the search.
            2 => random.random_range(-0.1..0.1),
            3 => f64::from(random.random_range(-3..=3)) / 2.0,
            5 => random.random_range(-1e3..1e3),
            _ => random.random_range(-2.0..2.0),
        };
        let mut scores: Vec<f64> = (0..self.oracle.num_parts()).map(|_| score()).collect();
        (self.adjust)(&mut scores);
        scores
    }

    /// Outputs that are best for some scores. Errors are skipped here, because the test cases
    /// report them.
    fn sample_outputs(&self, vectors: &[Vec<f64>]) -> Vec<O::Output> {
        let mut outputs = Vec::new();
        for best in vectors.iter().filter_map(|scores| self.oracle.max(scores, None).ok()) {
            if !outputs.contains(&best.output) {
                outputs.push(best.output);
            }
        }
        outputs
    }
}

impl<O: InferenceOracle> Debug for Conformance<'_, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Conformance");
        fields.field("rounds", &self.rounds).field("seed", &self.seed).finish_non_exhaustive()
    }
}
