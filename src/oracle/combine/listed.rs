//! A plain list of outputs.

use std::sync::{Arc, OnceLock};

use super::split::Split;
use crate::oracle::scores::{check_moment_scores, check_scores, true_score, worst_of};
use crate::oracle::{
    Candidates, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Scored, Searches,
    SlackOracle, TopKOracle,
};
use crate::{Error, Parts, Result, check};

type TaskLoss<Y> = dyn Fn(&Y, &Y) -> f64 + Send + Sync;

/// A list of outputs, each with any parts, under any task loss: an n-best list to rerank, say, or a
/// small space that has no better search. It has every search, by going through the list. Ties go
/// to the earlier output, and clones share the list. On first use it tests all pairs of outputs to
/// see whether the task loss [splits](InferenceOracle::split_loss).
///
/// ```
/// use structmin::oracle::{InferenceOracle, Listed};
///
/// // Each word has a part for each of its letters, and the loss is the difference in length.
/// let letters = |word: &&str| Vec::from_iter(word.bytes().map(|b| (usize::from(b - b'a'), 1.0)));
/// let loss = |truth: &&str, word: &&str| truth.len().abs_diff(word.len()) as f64;
/// let words = Listed::new(3, ["a", "cab", "bb"], letters, loss)?;
/// assert_eq!(words.max(&[1.0, 2.0, -1.0], None)?.output, "bb");
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone)]
pub struct Listed<Y> {
    num_parts: usize,
    outputs: Arc<[(Y, Parts)]>,
    loss: Arc<TaskLoss<Y>>,
    /// Searches over the indices of the outputs, given their total scores.
    indices: Candidates,
    split: Arc<OnceLock<Option<Split>>>,
}

impl<Y: Clone + PartialEq> Listed<Y> {
    /// Lists `outputs`, which all differ. `parts` gives an output's `(part, value)` pairs, and
    /// `loss` takes the truth first. Fails if there is no output, or a part does not exist.
    pub fn new<P: IntoIterator<Item = (usize, f64)>>(
        num_parts: usize,
        outputs: impl IntoIterator<Item = Y>,
        parts: impl Fn(&Y) -> P,
        loss: impl Fn(&Y, &Y) -> f64 + Send + Sync + 'static,
    ) -> Result<Self> {
        let with_parts = |output| {
            let mut output_parts = Parts::new();
            for (part, value) in parts(&output) {
                check::index("part", part, num_parts)?;
                output_parts.push(part, check::finite("the value of a part", value)?);
            }
            Ok((output, output_parts))
        };
        let outputs: Arc<[_]> = outputs.into_iter().map(with_parts).collect::<Result<_>>()?;
        Ok(Self {
            num_parts,
            indices: Candidates::new(outputs.len())?,
            outputs,
            loss: Arc::new(loss),
            split: Arc::default(),
        })
    }

    fn parts_of(&self, output: &Y) -> Option<&Parts> {
        self.outputs.iter().find(|listed| listed.0 == *output).map(|listed| &listed.1)
    }

    /// Each output's score, with its task loss.
    fn totals(&self, scores: &[f64], truth: Option<&Y>) -> Result<Vec<f64>> {
        check_scores(self.num_parts, scores)?;
        let total = |(output, parts): &(Y, Parts)| {
            let loss = truth.map_or(0.0, |truth| (self.loss)(truth, output));
            // A forbidden part forbids its outputs, whatever the sign of its value.
            let score = Some(parts.dot(scores)?).filter(|score| score.is_finite());
            Ok(score.unwrap_or(f64::NEG_INFINITY) + check::non_negative("the task loss", loss)?)
        };
        self.outputs.iter().map(total).collect()
    }

    fn add_parts(&self, factors: &[f64], sums: &mut [f64]) -> Result<()> {
        self.outputs
            .iter()
            .zip(factors)
            .try_for_each(|(entry, &factor)| entry.1.add_to(sums, factor))
    }
}

impl<Y: Clone + PartialEq> InferenceOracle for Listed<Y> {
    type Output = Y;

    fn num_parts(&self) -> usize {
        self.num_parts
    }

    fn parts(&self, output: &Y, parts: &mut Parts) {
        parts.extend(self.parts_of(output).into_iter().flat_map(Parts::iter));
    }

    fn task_loss(&self, truth: &Y, output: &Y) -> f64 {
        (self.loss)(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Y>) -> Result<Scored<Y>> {
        Ranking::best(|ranking| self.rank(scores, truth, ranking))
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        let find = || {
            let parts = Vec::from_iter(self.outputs.iter().map(|listed| &listed.1));
            Split::find(self.num_parts, &parts, &|truth, output| {
                (self.loss)(&self.outputs[truth].0, &self.outputs[output].0)
            })
        };
        Some(self.split.get_or_init(find).as_ref()?.write_costs(marginals, costs))
    }

    fn check_output(&self, output: &Y) -> Result<()> {
        self.parts_of(output)
            .map(drop)
            .ok_or_else(|| Error::InvalidOutput("it is not listed".into()))
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp().with_moments()
    }
}

impl<Y: Clone + PartialEq> TopKOracle for Listed<Y> {
    fn rank(&self, scores: &[f64], truth: Option<&Y>, ranking: &mut Ranking<Y>) -> Result<()> {
        ranking.take_mapped(
            |indices| self.indices.rank(&self.totals(scores, truth)?, None, indices),
            |index| self.outputs[index].0.clone(),
        )
    }
}

impl<Y: Clone + PartialEq> ExpOracle for Listed<Y> {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Y>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        check::length("marginals", self.num_parts, marginals.len())?;
        let mut shares = vec![0.0; self.outputs.len()];
        let sum = self.indices.marginals(&self.totals(scores, truth)?, None, mu, &mut shares)?;
        marginals.fill(0.0);
        self.add_parts(&shares, marginals)?;
        let expected = |truth| {
            self.outputs
                .iter()
                .zip(&shares)
                .map(|(entry, p)| p * (self.loss)(truth, &entry.0))
                .sum()
        };
        Ok(Partition::new(sum.log_partition, truth.map_or(0.0, expected)))
    }

    fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<Y>> {
        let indices = self.indices.sample(&self.totals(scores, None)?, mu, count, seed)?;
        Ok(indices.into_iter().map(|index| self.outputs[index].0.clone()).collect())
    }
}

impl<Y: Clone + PartialEq> SlackOracle for Listed<Y> {
    fn max_rescaled(&self, scores: &[f64], truth: &Y) -> Result<Scored<Y>> {
        let truth_score = true_score(self, scores, truth)?;
        let rivals = self.outputs.iter().map(|listed| &listed.0).zip(self.totals(scores, None)?);
        let rescaled =
            |(rival, score)| (rival, (self.loss)(truth, rival) * (1.0 + score - truth_score));
        Ok(worst_of(truth, rivals.map(rescaled)).map(Y::clone))
    }
}

/// With the best constant added to the scores, the result is half the variance over the list.
impl<Y: Clone + PartialEq> MomentOracle for Listed<Y> {
    fn mean_square(&self, scores: &[f64], truth: &Y, gradient: &mut [f64]) -> Result<f64> {
        check_moment_scores(self.num_parts, scores, gradient)?;
        let (totals, count) = (self.totals(scores, Some(truth))?, self.outputs.len() as f64);
        let mean = totals.iter().sum::<f64>() / count;
        self.add_parts(
            &Vec::from_iter(totals.iter().map(|total| (total - mean) / count)),
            gradient,
        )?;
        Ok(totals.iter().map(|total| (total - mean).powi(2)).sum::<f64>() / count / 2.0)
    }
}

impl<Y: std::fmt::Debug> std::fmt::Debug for Listed<Y> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.outputs.iter().map(|listed| &listed.0)).finish()
    }
}
