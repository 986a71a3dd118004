//! Scores predictions of encoded examples, and tests whether a difference is significant.

use ndarray::ArcArray2;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cluster::Communicator;
use crate::data::{Chunk, Vocabulary, chunks};
use crate::task::corpus::encoded::UNLABELLED;
use crate::task::predict::risk::TargetLoss;
use crate::task::{Corpus, TaskKind};

/// The mean cost, the Hamming loss or chunk F1 where one applies, and otherwise accuracy on the known labels.
pub(super) struct EvalMetric {
    rule: MetricKind,
    labels: Vocabulary,
}

#[derive(Clone)]
enum MetricKind {
    Cost(ArcArray2<f64>),
    Hamming,
    ChunkF1,
    SetF1,
    Accuracy,
}

/// Each metric is the sum of the examples' gains over the sum of their sizes. A loss has negative gains.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Tally {
    pub gain: f64,
    pub size: f64,
}

/// One for each example.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tallies(pub Vec<Tally>);

/// An example's labels and its weight.
pub(super) type WeightedLabels = (Vec<usize>, f64);

pub(super) fn known(labels: &[usize]) -> impl Iterator<Item = &usize> {
    labels.iter().filter(|&&label| label != UNLABELLED)
}

/// The number of known labels that `guess` has wrong.
pub(super) fn mistakes(truth: &[usize], guess: &[usize]) -> f64 {
    truth.iter().zip(guess).filter(|&(truth, guess)| truth != guess && *truth != UNLABELLED).count()
        as f64
}

impl EvalMetric {
    pub fn new(corpus: &Corpus, costs: Option<ArcArray2<f64>>, is_partial: bool) -> Self {
        let rule = match costs {
            Some(costs) if !is_partial => MetricKind::Cost(costs),
            _ if corpus.kind == TaskKind::Multilabel => MetricKind::Hamming,
            _ if corpus.scheme.is_some() && !is_partial => MetricKind::ChunkF1,
            _ => MetricKind::Accuracy,
        };
        Self { rule, labels: corpus.labels.clone() }
    }

    /// The metric that measures `target_loss`.
    pub fn of_target_loss(target_loss: TargetLoss, labels: &Vocabulary) -> Self {
        let rule = match target_loss {
            TargetLoss::Costs(costs) => MetricKind::Cost(costs.clone()),
            TargetLoss::ChunkF1(_) => MetricKind::ChunkF1,
            TargetLoss::SetF1 => MetricKind::SetF1,
            TargetLoss::WrongLabels => MetricKind::Accuracy,
        };
        Self { rule, labels: labels.clone() }
    }

    pub fn labels(&self) -> &Vocabulary {
        &self.labels
    }

    /// The same metric for a vocabulary that extends its labels.
    pub fn with_labels(&self, labels: &Vocabulary) -> Self {
        Self { rule: self.rule.clone(), labels: labels.clone() }
    }

    /// The name of its field in a `TestResult`.
    pub fn name(&self) -> &'static str {
        match self.rule {
            MetricKind::Cost(_) => "mean_cost",
            MetricKind::Hamming => "hamming_loss",
            MetricKind::ChunkF1 | MetricKind::SetF1 => "f1",
            MetricKind::Accuracy => "accuracy",
        }
    }

    pub fn has_costs(&self) -> bool {
        matches!(self.rule, MetricKind::Cost(_))
    }

    pub fn tally(&self, (truth, weight): &WeightedLabels, guess: &[usize]) -> Tally {
        let (gain, size) = match self.rule {
            // A token without a label could change any chunk.
            MetricKind::ChunkF1 if truth.contains(&UNLABELLED) => (0.0, 0),
            MetricKind::ChunkF1 => {
                let chunks_of = |labels: &[usize]| {
                    chunks(&Vec::from_iter(labels.iter().map(|&label| self.labels.name(label))))
                };
                let (real, found) = (chunks_of(truth), chunks_of(guess));
                let is_real = |chunk: &&Chunk| {
                    let place = real.binary_search_by_key(&chunk.start, |other| other.start);
                    place.is_ok_and(|place| real[place] == **chunk)
                };
                (2.0 * found.iter().filter(is_real).count() as f64, real.len() + found.len())
            }
            MetricKind::SetF1 => {
                let size = truth.len() + guess.len();
                (size as f64 - self.task_loss(truth, guess), size)
            }
            MetricKind::Accuracy => {
                let size = known(truth).count();
                (size as f64 - mistakes(truth, guess), size)
            }
            MetricKind::Cost(_) => (-self.task_loss(truth, guess), truth.len()),
            MetricKind::Hamming => (-self.task_loss(truth, guess), self.labels.len()),
        };
        Tally { gain: weight * gain, size: weight * size as f64 }
    }

    /// What the hinge loss bounds.
    pub fn task_loss(&self, truth: &[usize], guess: &[usize]) -> f64 {
        match &self.rule {
            MetricKind::Cost(costs) => {
                // A truth that is missing, or that training has not seen, has no costs.
                guess
                    .iter()
                    .zip(truth)
                    .filter_map(|(&guess, &truth)| costs.get((guess, truth)))
                    .sum()
            }
            MetricKind::Hamming | MetricKind::SetF1 => {
                let shared = guess.iter().filter(|label| truth.contains(label)).count();
                (truth.len() + guess.len() - 2 * shared) as f64
            }
            MetricKind::ChunkF1 | MetricKind::Accuracy => mistakes(truth, guess),
        }
    }

    /// For each of `truths`, the one label or set that has the least task loss on all of them.
    pub fn constant(
        &self,
        truths: &[WeightedLabels],
        communicator: Communicator,
    ) -> Result<impl Fn(&WeightedLabels) -> Vec<usize> + use<>> {
        let (mut counts, mut total) = (vec![0.0; self.labels.len()], 0.0);
        for (labels, weight) in truths {
            known(labels).for_each(|&label| counts[label] += weight);
            total += weight;
        }
        communicator.sum(&mut counts)?;
        let [total] = communicator.sums([total])?;
        let loss = |guess: usize| match &self.rule {
            MetricKind::Cost(costs) => {
                costs.row(guess).iter().zip(&counts).map(|(cost, count)| cost * count).sum()
            }
            _ => -counts[guess],
        };
        let best = (0..counts.len()).min_by(|&a, &b| loss(a).total_cmp(&loss(b))).unwrap_or(0);
        let usual = (0..counts.len()).filter(|&label| 2.0 * counts[label] > total);
        let set = matches!(self.rule, MetricKind::Hamming).then(|| Vec::from_iter(usual));
        Ok(move |(truth, _): &WeightedLabels| {
            set.clone().unwrap_or_else(|| vec![best; truth.len()])
        })
    }
}

impl Tallies {
    /// Gathers the `local` tallies of all ranks.
    pub fn of(communicator: Communicator, local: impl Iterator<Item = Tally>) -> Result<Self> {
        let all =
            communicator.concatenate(local.map(|tally| [tally.gain, tally.size]).collect())?;
        Ok(Self(all.into_iter().map(|[gain, size]| Tally { gain, size }).collect()))
    }

    pub fn size(&self) -> f64 {
        self.0.iter().map(|tally| tally.size).sum::<f64>().max(f64::MIN_POSITIVE)
    }

    /// The metric, negated if it is a loss, so that more is better.
    pub fn signed(&self) -> f64 {
        self.0.iter().map(|tally| tally.gain).sum::<f64>() / self.size()
    }

    pub fn score(&self) -> f64 {
        self.signed().abs()
    }

    /// Whether it is ahead of `other`, on the same examples, by more than this many standard errors.
    pub fn leads(&self, other: &Self, errors: f64) -> bool {
        let (lead, error) = self.lead(other);
        lead > errors * error
    }

    /// How far it is ahead of `other`, and the standard error of that.
    pub fn lead(&self, other: &Self) -> (f64, f64) {
        let [residuals, others] = [self, other].map(|tallies| {
            let (mean, size) = (tallies.signed(), tallies.size());
            tallies.0.iter().map(move |tally| (tally.gain - mean * tally.size) / size)
        });
        let variance: f64 = residuals.zip(others).map(|(a, b)| (a - b).powi(2)).sum();
        (self.signed() - other.signed(), variance.sqrt())
    }
}
