//! An output space with a set of truths.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::constrained::Constrained;
use super::part_set::PartSet;
use super::{parts_of, with_copy};
use crate::oracle::scores::check_own_loss;
use crate::oracle::{
    Exactness, ExpOracle, InferenceOracle, Partition, Ranking, Scored, Searches, TopKOracle,
};
use crate::{Error, Parts, Result, check};

/// `overlooks_mistakes` tries this many random score vectors, and their negations.
const PROBES: usize = 8;

/// A penalty that outweighs those random scores. It is finite because some oracles refuse −∞.
const WRONG_PART_PENALTY: f64 = -1e6;

/// An output space `O` in which any output of `T` may be the truth. It describes a partly labelled
/// example, or one with latent variables.
///
/// `T` is an oracle over the same parts. A part is *wrong* if no truth has it. The task loss counts
/// an output's wrong parts, so it is the same whichever truth is given. If that count misses some
/// mistakes, [`new`](Self::new) uses the task loss of `O` instead. Train with
/// [`MarginalLikelihood`](crate::loss::MarginalLikelihood) or
/// [`LatentHinge`](crate::loss::LatentHinge), on an
/// [`Example::partial`](crate::problem::Example::partial).
///
/// ```
/// use structmin::oracle::{Chain, InferenceOracle, Partial};
///
/// // Of three items with two labels, only the second is known: it does not have label 0.
/// let partial = Partial::excluding(Chain::new(3, 2)?, [2])?;
/// let scores = [0.0, 1.0, 1.0, 0.0, 1.0, 0.0, /* transitions */ 0.0, 0.0, 0.0, 0.0];
/// assert_eq!(partial.max(&scores, None)?.output, [1, 0, 0]);
/// assert_eq!(partial.truths().max(&scores, None)?.output, [1, 1, 0]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Partial<O, T = Constrained<O>> {
    oracle: O,
    truths: T,
    wrong: PartSet,
    /// Whether the task loss is that of `oracle`, and so depends on the truth.
    has_own_loss: bool,
}

impl<O: InferenceOracle + Clone> Partial<O> {
    /// The truths are the outputs that have none of the `wrong` parts.
    pub fn excluding(oracle: O, wrong: impl IntoIterator<Item = usize>) -> Result<Self> {
        let truths = Constrained::new(oracle.clone()).forbid(wrong)?;
        Ok(Self { oracle, wrong: truths.forbidden.clone(), truths, has_own_loss: false })
    }
}

impl<O: InferenceOracle, T: InferenceOracle<Output = O::Output>> Partial<O, T> {
    /// The truths are the outputs of `truths`, which is exact and has no negative parts.
    ///
    /// It finds the wrong parts by repeatedly asking for the truth with the most unseen parts,
    /// until no new part appears. That takes about one search for each label of an item, or for
    /// each pair of labels.
    ///
    /// About 30 more searches look for an output that is not a truth but has no wrong part. An
    /// example is the empty output under CTC, which only omits pieces. If there is one, the task
    /// loss is that of `oracle` against the given truth. For a recurrence, that loss counts both
    /// wrong and missing pieces.
    pub fn new(oracle: O, truths: T) -> Result<Self> {
        if truths.exactness() != Exactness::Exact {
            return Err(Error::Unsupported(
                "an inexact search cannot tell which parts no truth has: use `Partial::counting`"
                    .into(),
            ));
        }
        let mut is_unseen = vec![1.0; truths.num_parts()];
        loop {
            let truth = truths.max(&is_unseen, None)?.output;
            let (parts, mut new) = (parts_of(&truths, &truth), 0.0);
            for (part, value) in parts.iter() {
                check::index("part", part, is_unseen.len())?;
                if check::non_negative("the value of a truth's part", value)? > 0.0 {
                    new += std::mem::take(&mut is_unseen[part]);
                }
            }
            if new == 0.0 {
                let wrong = (0..is_unseen.len()).filter(|&part| is_unseen[part] > 0.0);
                let partial = Self::counting(oracle, truths, wrong)?;
                // The loss of `oracle` may not apply to the outputs of `truths`, so check that a
                // truth costs zero.
                let has_own_loss = partial.overlooks_mistakes()
                    && check_own_loss(partial.oracle.task_loss(&truth, &truth)).is_ok();
                return Ok(Self { has_own_loss, ..partial });
            }
        }
    }

    /// Whether some output has no wrong part but is not a truth. Such an output shows itself by
    /// beating every truth on some scores. The first scores favour the output with the fewest
    /// parts. Scores on which an oracle fails are skipped.
    fn overlooks_mistakes(&self) -> bool {
        let (len, mut random) = (self.num_parts(), Xoshiro256PlusPlus::seed_from_u64(0));
        let pairs = (0..PROBES).flat_map(|_| {
            let scores = Vec::from_iter((0..len).map(|_| random.random_range(-1.0..1.0)));
            [scores.iter().map(|score: &f64| -score).collect(), scores]
        });
        let finds_mistake = |mut scores: Vec<f64>| -> Result<bool> {
            let right = self.truths.max(&scores, None)?.score;
            self.wrong.add_to(&mut scores, WRONG_PART_PENALTY);
            let best = parts_of(&self.oracle, &self.oracle.max(&scores, None)?.output);
            let lead = best.dot(&scores)? - right;
            Ok(self.wrong.count(&best) == 0.0 && lead > 1e-6 * (1.0 + right.abs()))
        };
        [vec![-1.0; len]]
            .into_iter()
            .chain(pairs)
            .any(|scores| finds_mistake(scores).unwrap_or(false))
    }

    /// Whether the task loss differs from truth to truth.
    pub(crate) fn has_own_loss(&self) -> bool {
        self.has_own_loss
    }

    /// As [`new`](Self::new), with the `wrong` parts given. The task loss counts only these, and no
    /// truth may have any.
    pub fn counting(oracle: O, truths: T, wrong: impl IntoIterator<Item = usize>) -> Result<Self> {
        check::length("parts of the truths", oracle.num_parts(), truths.num_parts())?;
        Ok(Self {
            wrong: PartSet::new(wrong, oracle.num_parts())?,
            oracle,
            truths,
            has_own_loss: false,
        })
    }

    /// The oracle of all outputs, with its original task loss.
    pub fn outputs(&self) -> &O {
        &self.oracle
    }

    /// The outputs that may be the truth.
    pub fn truths(&self) -> &T {
        &self.truths
    }

    fn augmented<R>(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        search: impl FnOnce(&[f64], Option<&O::Output>) -> Result<R>,
    ) -> Result<R> {
        if truth.is_none() || self.has_own_loss {
            return search(scores, truth);
        }
        with_copy(self, scores, |scores| {
            self.wrong.add_to(scores, 1.0);
            search(scores, None)
        })
    }

    fn rank_by(
        &self,
        oracle: &impl TopKOracle<Output = O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        self.augmented(scores, truth, |scores, truth| oracle.rank(scores, truth, ranking))
    }

    fn marginals_by(
        &self,
        oracle: &impl ExpOracle<Output = O::Output>,
        scores: &[f64],
        truth: Option<&O::Output>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        let sum = self.augmented(scores, truth, |scores, truth| {
            oracle.marginals(scores, truth, mu, marginals)
        })?;
        if self.has_own_loss {
            return Ok(sum);
        }
        let loss = truth.map_or(0.0, |_| self.wrong.expected_count(marginals));
        Ok(Partition::new(sum.log_partition, loss))
    }
}

impl<O: InferenceOracle, T: InferenceOracle<Output = O::Output>> InferenceOracle for Partial<O, T> {
    type Output = O::Output;

    fn num_parts(&self) -> usize {
        self.oracle.num_parts()
    }

    fn parts(&self, output: &O::Output, parts: &mut Parts) {
        self.oracle.parts(output, parts);
    }

    fn task_loss(&self, truth: &O::Output, output: &O::Output) -> f64 {
        match self.has_own_loss {
            true => self.oracle.task_loss(truth, output),
            false => self.wrong.count(&parts_of(self, output)),
        }
    }

    fn max(&self, scores: &[f64], truth: Option<&O::Output>) -> Result<Scored<O::Output>> {
        self.augmented(scores, truth, |scores, truth| self.oracle.max(scores, truth))
    }

    /// A truth may be the derivation of another recurrence.
    fn check_output(&self, output: &O::Output) -> Result<()> {
        let check = self.oracle.check_output(output);
        check.or_else(|error| self.truths.check_output(output).or(Err(error)))
    }

    fn check_truth(&self, truth: &O::Output) -> Result<()> {
        self.truths.check_output(truth)?;
        let loss = self.wrong.count(&parts_of(self, truth));
        check::parameter("the number of wrong parts in a truth", loss, loss == 0.0, "0").map(drop)
    }

    fn exactness(&self) -> Exactness {
        match self.truths.exactness() {
            Exactness::Exact => self.oracle.exactness(),
            _ => Exactness::Approximate,
        }
    }

    fn searches() -> Searches<Self> {
        wrapped_searches!().needing::<O>()
    }
}

impl<O: TopKOracle, T: InferenceOracle<Output = O::Output>> TopKOracle for Partial<O, T> {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&O::Output>,
        ranking: &mut Ranking<O::Output>,
    ) -> Result<()> {
        self.rank_by(&self.oracle, scores, truth, ranking)
    }
}

impl<O: ExpOracle, T: InferenceOracle<Output = O::Output>> ExpOracle for Partial<O, T> {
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
