//! A short list of outputs.

use std::cell::Cell;
use std::sync::Arc;

use ndarray::ArcArray2;
use rand::distr::weighted::WeightedIndex;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::scores::{
    check_cost, check_costs, check_moment_scores, check_scores, count_wrong, soft_max, true_score,
    worst_of,
};
use super::shortlist::Shortlist;
use super::{
    Complexity, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking, Rect, Scored,
    Searches, SlackOracle, TopKOracle,
};
use crate::{Error, Parts, Result, check, scratch};

thread_local! {
    static AUGMENTED: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
    static SHORTLIST: Cell<Shortlist<usize>> = Cell::default();
}

/// One of `len` listed candidates: classes, actions with costs, or proposed boxes.
///
/// An output is a candidate's index, and part `j` is candidate `j`. For classes, pair it with one
/// feature row and a model of width `len`; for proposals, with a row for each and width 1. The
/// task loss is 1 for any wrong candidate, unless it is set otherwise. Ties go to the lower index.
///
/// ```
/// use ndarray::array;
/// use structmin::oracle::{Candidates, InferenceOracle};
///
/// let grades = Candidates::new(3)?.with_costs(array![[0., 1., 2.], [1., 0., 1.], [2., 1., 0.]])?;
/// let scores = [1.5, 0.0, 0.0];
/// assert_eq!(grades.max(&scores, None)?.output, 0);
/// assert_eq!(grades.max(&scores, Some(&0))?.output, 2);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Candidates {
    len: usize,
    loss: TaskLoss,
}

#[derive(Clone, Debug)]
enum TaskLoss {
    ZeroOne,
    Matrix(ArcArray2<f64>),
    PerCandidate(Arc<[f64]>),
    Overlap(Arc<[Rect]>),
}

impl Candidates {
    /// `len` candidates, at least one.
    pub fn new(len: usize) -> Result<Self> {
        check::at_least_one("the number of candidates", len)?;
        Ok(Self { len, loss: TaskLoss::ZeroOne })
    }

    /// One candidate for each box, with the task loss 1 − IoU.
    pub fn of_boxes(boxes: impl Into<Arc<[Rect]>>) -> Result<Self> {
        let boxes = boxes.into();
        Ok(Self { len: Self::new(boxes.len())?.len, loss: TaskLoss::Overlap(boxes) })
    }

    /// Charges `costs[[predicted, truth]]`. The matrix is square, finite, not negative and zero on
    /// its diagonal. Clones of an `ArcArray2` share their memory.
    pub fn with_costs(self, costs: impl Into<ArcArray2<f64>>) -> Result<Self> {
        let costs = costs.into();
        check_costs(self.len, &costs)?;
        Ok(Self { loss: TaskLoss::Matrix(costs), ..self })
    }

    /// Charges `costs[predicted]` for any candidate but the truth. This suits costs that differ
    /// from example to example.
    pub fn with_candidate_costs(self, costs: impl Into<Arc<[f64]>>) -> Result<Self> {
        let costs = costs.into();
        check::length("costs", self.len, costs.len())?;
        costs.iter().try_for_each(|&cost| check_cost("a candidate's cost", cost).map(drop))?;
        Ok(Self { loss: TaskLoss::PerCandidate(costs), ..self })
    }

    fn augment(&self, scores: &[f64], truth: Option<&usize>, out: &mut [f64]) -> Result<()> {
        check_scores(self.len, scores)?;
        out.copy_from_slice(scores);
        if let Some(truth) = truth {
            self.check_output(truth)?;
            (0..).zip(out).for_each(|(index, score)| *score += self.task_loss(truth, &index));
        }
        Ok(())
    }

    /// Calls `search` with the loss-augmented scores and the best candidate.
    fn search<R>(
        &self,
        scores: &[f64],
        truth: Option<&usize>,
        search: impl FnOnce(&[f64], Scored<usize>) -> R,
    ) -> Result<R> {
        scratch::with(&AUGMENTED, |augmented| {
            self.augment(scores, truth, scratch::zeroed(augmented, scores.len()))?;
            let mut best = Scored::new(0, f64::NEG_INFINITY);
            for (index, &score) in augmented.iter().enumerate() {
                if score > best.score {
                    best = Scored::new(index, score);
                }
            }
            if best.score == f64::NEG_INFINITY {
                return Err(Error::Infeasible);
            }
            Ok(search(augmented, best))
        })
    }
}

impl InferenceOracle for Candidates {
    type Output = usize;

    fn num_parts(&self) -> usize {
        self.len
    }

    fn parts(&self, output: &usize, parts: &mut Parts) {
        parts.push(*output, 1.0);
    }

    #[inline]
    fn task_loss(&self, &truth: &usize, &output: &usize) -> f64 {
        match &self.loss {
            _ if truth == output => 0.0,
            _ if truth.max(output) >= self.len => f64::NAN,
            TaskLoss::ZeroOne => 1.0,
            TaskLoss::Matrix(costs) => costs[[output, truth]],
            TaskLoss::PerCandidate(costs) => costs[output],
            TaskLoss::Overlap(boxes) => 1.0 - boxes[truth].iou(&boxes[output]),
        }
    }

    fn max(&self, scores: &[f64], truth: Option<&usize>) -> Result<Scored<usize>> {
        self.search(scores, truth, |_, best| best)
    }

    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        if let TaskLoss::ZeroOne = self.loss {
            return count_wrong(marginals, costs);
        }
        for (truth, &share) in marginals.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
            (0..)
                .zip(&mut *costs)
                .for_each(|(output, cost)| *cost += share * self.task_loss(&truth, &output));
        }
        Some(0.0)
    }

    /// The projection onto the simplex: subtract a threshold from the scores, and clip at zero.
    fn project(&self, scores: &[f64], marginals: &mut [f64]) -> bool {
        marginals.copy_from_slice(scores);
        marginals.sort_unstable_by(|a, b| b.total_cmp(a));
        let (best, mut sum, mut level) = (marginals[0], -1.0, -1.0);
        for (count, score) in (1..).zip(marginals.iter().map(|score| score - best)) {
            if score > level {
                sum += score;
                level = sum / f64::from(count);
            }
        }
        marginals
            .iter_mut()
            .zip(scores)
            .for_each(|(out, score)| *out = (score - best - level).max(0.0));
        best.is_finite()
    }

    fn check_output(&self, output: &usize) -> Result<()> {
        check::index("candidate", *output, self.len)
    }

    fn complexity(&self) -> Complexity {
        Complexity::Low
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_top_k().with_exp().with_moments()
    }
}

impl TopKOracle for Candidates {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&usize>,
        ranking: &mut Ranking<usize>,
    ) -> Result<()> {
        self.search(scores, truth, |augmented, best| {
            if !ranking.offer(best.output, best.score) {
                return;
            }
            scratch::with(&SHORTLIST, |shortlist| {
                shortlist.clear();
                shortlist.follow(ranking);
                for (index, &score) in augmented.iter().enumerate() {
                    if index != best.output {
                        shortlist.push(score, index);
                    }
                }
                while shortlist.pop().is_some_and(|(score, index)| ranking.offer(index, score)) {}
            });
        })
    }
}

impl ExpOracle for Candidates {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&usize>,
        mu: f64,
        marginals: &mut [f64],
    ) -> Result<Partition> {
        check::positive("mu", mu)?;
        check::length("marginals", self.len, marginals.len())?;
        self.augment(scores, truth, marginals)?;
        let log_partition = soft_max(marginals, mu);
        if log_partition == f64::NEG_INFINITY {
            return Err(Error::Infeasible);
        }
        let expected = |truth| {
            (0..).zip(&*marginals).map(|(index, p)| p * self.task_loss(truth, &index)).sum()
        };
        Ok(Partition::new(log_partition, truth.map_or(0.0, expected)))
    }

    fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<usize>> {
        let mut shares = vec![0.0; self.len];
        self.marginals(scores, None, mu, &mut shares)?;
        let shares = WeightedIndex::new(shares).map_err(Error::internal)?;
        Ok(Xoshiro256PlusPlus::seed_from_u64(seed).sample_iter(shares).take(count).collect())
    }
}

impl SlackOracle for Candidates {
    fn max_rescaled(&self, scores: &[f64], truth: &usize) -> Result<Scored<usize>> {
        let truth_score = true_score(self, scores, truth)?;
        let rescaled =
            |(index, score)| (index, self.task_loss(truth, &index) * (1.0 + score - truth_score));
        Ok(worst_of(*truth, scores.iter().enumerate().map(rescaled)))
    }
}

impl MomentOracle for Candidates {
    fn mean_square(&self, scores: &[f64], truth: &usize, gradient: &mut [f64]) -> Result<f64> {
        check_moment_scores(self.len, scores, gradient)?;
        self.check_output(truth)?;
        let (share, mut squares) = ((self.len as f64).recip(), 0.0);
        for (index, (score, slope)) in scores.iter().zip(gradient).enumerate() {
            let residual = score + self.task_loss(truth, &index);
            *slope += share * residual;
            squares += residual * residual;
        }
        Ok(share * squares / 2.0)
    }
}
