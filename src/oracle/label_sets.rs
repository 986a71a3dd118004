//! Sets of labels under a loss that depends on how many are missed and how many are spurious.

use super::scores::{check_scores, true_score};
use super::{Complexity, Decision, IndependentLabels, InferenceOracle, Scored, SlackOracle};
use crate::{Parts, Result, check};

/// The distribution of a count drops its last entry when that is less likely than this.
const NEGLIGIBLE_PROBABILITY: f64 = 1e-15;

/// The outputs and parts of [`IndependentLabels`], under the task loss 1 − F1 or 1 − Jaccard. Two
/// empty sets have the loss 0.
///
/// A search with a truth takes O(n·(log n + t)) time, for n labels of which t are true.
///
/// ```
/// use structmin::oracle::LabelSets;
///
/// // No label is likelier than not, and yet the empty set is a poor guess.
/// let decision = LabelSets::f1(3).least_risk(&[0.45, 0.4, 0.01])?;
/// assert_eq!(decision.output, [true, true, false]);
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LabelSets {
    labels: IndependentLabels,
    /// The weight of a true positive in the loss's denominator: 2 for F1, and 1 for Jaccard.
    right_weight: f64,
}

impl LabelSets {
    /// `len` labels under 1 − F1.
    pub fn f1(len: usize) -> Self {
        Self { labels: IndependentLabels::new(len), right_weight: 2.0 }
    }

    /// `len` labels under 1 − Jaccard, the share of the union that is not in the intersection.
    pub fn jaccard(len: usize) -> Self {
        Self { labels: IndependentLabels::new(len), right_weight: 1.0 }
    }

    fn loss(&self, right: f64, wrong: f64) -> f64 {
        if wrong > 0.0 { wrong / (wrong + self.right_weight * right) } else { 0.0 }
    }

    /// The set with the least expected loss, if the true labels are independent and have these
    /// `probabilities`.
    ///
    /// # Reference
    ///
    /// Ye, Chai, Lee and Chieu, *Optimizing F-measures: A Tale of Two Approaches*, ICML 2012.
    pub fn least_risk(&self, probabilities: &[f64]) -> Result<Decision<Vec<bool>>> {
        check::length("probabilities", self.num_parts(), probabilities.len())?;
        for &probability in probabilities {
            check::parameter(
                "a probability",
                probability,
                (0.0..=1.0).contains(&probability),
                "between 0 and 1",
            )?;
        }
        // The best set consists of the likeliest labels, so only its size has to be searched.
        let mut order = Vec::from_iter(0..probabilities.len());
        order.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
        let mut missed = vec![vec![1.0]];
        for &label in order.iter().rev() {
            missed.push(add_bernoulli(&missed[missed.len() - 1], probabilities[label]));
        }
        let (mut right, mut best) = (vec![1.0], (0, f64::INFINITY));
        let expected: f64 = probabilities.iter().sum();
        for (size, missed) in missed.iter().rev().enumerate() {
            // By Jensen's inequality this bounds the risk from below, for this size and all larger
            // ones.
            if self.loss(expected, (size as f64 - expected).max(0.0)) >= best.1 {
                break;
            }
            let risk_at = |(hits, share): (usize, &f64)| {
                let loss = |misses: usize| self.loss(hits as f64, (size - hits + misses) as f64);
                share
                    * missed
                        .iter()
                        .enumerate()
                        .map(|(misses, share)| share * loss(misses))
                        .sum::<f64>()
            };
            let risk = right.iter().enumerate().map(risk_at).sum();
            best = if risk < best.1 { (size, risk) } else { best };
            right =
                add_bernoulli(&right, order.get(size).map_or(0.0, |&label| probabilities[label]));
        }
        let mut output = vec![false; order.len()];
        order[..best.0].iter().for_each(|&label| output[label] = true);
        Ok(Decision { output, risk: best.1 })
    }
}

/// The distribution of a count, after one more label with this `probability`.
fn add_bernoulli(shares: &[f64], probability: f64) -> Vec<f64> {
    let (without, with) = (shares.iter().chain([&0.0]), [&0.0].into_iter().chain(shares));
    let mut next =
        Vec::from_iter(without.zip(with).map(|(a, b)| a * (1.0 - probability) + b * probability));
    next.pop_if(|last| *last < NEGLIGIBLE_PROBABILITY);
    next
}

fn size(set: &[bool]) -> f64 {
    set.iter().filter(|&&is_on| is_on).count() as f64
}

impl InferenceOracle for LabelSets {
    type Output = Vec<bool>;

    fn num_parts(&self) -> usize {
        self.labels.num_parts()
    }

    fn parts(&self, output: &Vec<bool>, parts: &mut Parts) {
        self.labels.parts(output, parts);
    }

    fn task_loss(&self, truth: &Vec<bool>, output: &Vec<bool>) -> f64 {
        let wrong = self.labels.task_loss(truth, output);
        self.loss((size(truth) + size(output) - wrong) / 2.0, wrong)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<Scored<Vec<bool>>> {
        let Some(truth) = truth else { return self.labels.max(scores, None) };
        let len = size(truth);
        let augmented = |[missed, spurious]: [f64; 2], score| {
            score + self.loss(len - missed, missed + spurious)
        };
        Ok(SortedLabels::of(&self.labels, scores, truth)?.best(augmented))
    }

    fn project(&self, scores: &[f64], marginals: &mut [f64]) -> bool {
        self.labels.project(scores, marginals)
    }

    fn check_output(&self, output: &Vec<bool>) -> Result<()> {
        self.labels.check_output(output)
    }

    fn complexity(&self) -> Complexity {
        Complexity::Low
    }
}

impl SlackOracle for LabelSets {
    fn max_rescaled(&self, scores: &[f64], truth: &Vec<bool>) -> Result<Scored<Vec<bool>>> {
        let len = size(truth);
        let rescaled = |[missed, spurious]: [f64; 2], gain| {
            self.loss(len - missed, missed + spurious) * (1.0 + gain)
        };
        SortedLabels::of(&self.labels, scores, truth)?.rescaled(rescaled)
    }
}

/// The labels in order of score. For given numbers of missed and spurious labels, the best set
/// takes the highest-scoring true labels and the highest-scoring others.
pub(super) struct SortedLabels<'a> {
    labels: &'a IndependentLabels,
    scores: &'a [f64],
    truth: &'a Vec<bool>,
    /// The true labels and the others, each from the highest score down.
    orders: [Vec<usize>; 2],
}

impl<'a> SortedLabels<'a> {
    pub fn of(
        labels: &'a IndependentLabels,
        scores: &'a [f64],
        truth: &'a Vec<bool>,
    ) -> Result<Self> {
        check_scores(labels.num_parts(), scores)?;
        labels.check_output(truth)?;
        let mut order = Vec::from_iter(0..scores.len());
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let (right, wrong) = order.into_iter().partition(|&label| truth[label]);
        Ok(Self { labels, scores, truth, orders: [right, wrong] })
    }

    /// The set with the highest `value([missed, spurious], score)`, which must not fall as the
    /// score rises.
    fn best(&self, value: impl Fn([f64; 2], f64) -> f64) -> Scored<Vec<bool>> {
        let [kept, added] = self.orders.each_ref().map(|order| {
            let sums = order.iter().scan(0.0, |sum, &label| {
                Some(std::mem::replace(sum, *sum + self.scores[label]) + self.scores[label])
            });
            Vec::from_iter([0.0].into_iter().chain(sums).take_while(|sum| sum.is_finite()))
        });
        let mut best = Scored::new([0; 2], f64::NEG_INFINITY);
        for (a, b) in ndarray::indices((kept.len(), added.len())) {
            let candidate =
                value([(self.orders[0].len() - a) as f64, b as f64], kept[a] + added[b]);
            best = if candidate > best.score { Scored::new([a, b], candidate) } else { best };
        }
        best.map(|[a, b]| {
            let mut set = vec![false; self.scores.len()];
            self.orders[0][..a]
                .iter()
                .chain(&self.orders[1][..b])
                .for_each(|&label| set[label] = true);
            set
        })
    }

    /// As `best`, but `value` gets the set's score minus the truth's.
    pub fn rescaled(&self, value: impl Fn([f64; 2], f64) -> f64) -> Result<Scored<Vec<bool>>> {
        let truth_score = true_score(self.labels, self.scores, self.truth)?;
        Ok(self.best(|errors, score| value(errors, score - truth_score)))
    }
}
