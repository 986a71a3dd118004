//! A margin loss on some of the labels.

use std::collections::HashSet;

use ndarray::{Array2, Axis};

use crate::calibration::Witness;
use crate::calibration::setting::Setting;
use crate::loss::{Hinge, Loss, SmoothedHinge};
use crate::oracle::Candidates;
use crate::{Result, check};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Margin {
    Hinge,
    Entropy(f64),
    L2(f64),
}

impl Margin {
    pub(super) fn mu(self) -> f64 {
        match self {
            Self::Hinge => 0.0,
            Self::Entropy(mu) | Self::L2(mu) => mu,
        }
    }

    /// The largest loss plus μ, which is the scale of the score differences that matter. Fails if μ
    /// is out of proportion to the loss.
    pub fn span(self, max_loss: f64) -> Result<f64> {
        if self != Self::Hinge {
            let mu = check::positive("mu", self.mu())?;
            let is_usable = max_loss == 0.0 || (1e-6 * max_loss..=1e6 * max_loss).contains(&mu);
            check::parameter("mu", mu, is_usable, "within a factor of 1e6 of the largest loss")?;
        }
        Ok(max_loss + self.mu())
    }

    /// This margin with μ divided by `unit`.
    pub fn over(self, unit: f64) -> Self {
        match self {
            Self::Hinge => self,
            Self::Entropy(mu) => Self::Entropy(mu / unit),
            Self::L2(mu) => Self::L2(mu / unit),
        }
    }

    /// The smoothing term μ·Ω(p) of a distribution p.
    pub fn bonus(self, shares: impl Iterator<Item = f64>) -> f64 {
        match self {
            Self::Hinge => 0.0,
            Self::Entropy(mu) => -mu * shares.filter(|&p| p > 0.0).map(|p| p * p.ln()).sum::<f64>(),
            Self::L2(mu) => mu * shares.map(|p| p * (1.0 - p)).sum::<f64>() / 2.0,
        }
    }
}

pub(super) struct Subset {
    pub labels: Vec<usize>,
    pub loss: Array2<f64>,
    pub margin: Margin,
    pub span: f64,
    oracle: Candidates,
}

impl Subset {
    pub fn new(setting: &Setting, labels: Vec<usize>, margin: Margin) -> Result<Self> {
        let loss = setting.loss.values().select(Axis(0), &labels).select(Axis(1), &labels);
        let mut costs = loss.clone();
        costs.diag_mut().fill(0.0);
        let oracle = Candidates::new(labels.len())?.with_costs(costs)?;
        Ok(Self { labels, loss, margin, span: margin.span(setting.max_loss)?, oracle })
    }

    pub fn full(setting: &Setting, margin: Margin) -> Result<Self> {
        Self::new(setting, (0..setting.loss.num_labels()).collect(), margin)
    }

    /// The subsets of `size` labels, or of all if there are fewer. Only one is kept for each
    /// distinct loss matrix.
    pub fn all(setting: &Setting, size: usize, margin: Margin) -> Result<Vec<Self>> {
        let (len, mut seen) = (setting.loss.num_labels(), HashSet::new());
        let subsets = crate::calibration::named::combinations(len, size.min(len));
        let mut all = subsets
            .into_iter()
            .map(|labels| Self::new(setting, labels, margin))
            .collect::<Result<Vec<_>>>()?;
        all.retain(|subset| {
            seen.insert(Vec::from_iter(subset.loss.iter().map(|loss| loss.to_bits())))
        });
        Ok(all)
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// The ordered pairs (best, prediction).
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = || 0..self.len();
        all()
            .flat_map(move |best| all().map(move |prediction| (best, prediction)))
            .filter(|(a, b)| a != b)
    }

    pub fn regret(&self, (best, prediction): (usize, usize), truth: usize) -> f64 {
        self.loss[[prediction, truth]] - self.loss[[best, truth]]
    }

    /// Writes Φ(f, y) to `values[y]`, and the weights p(·|y) behind its gradient to row y of
    /// `weights`.
    pub fn evaluate(&self, scores: &[f64], values: &mut [f64], weights: &mut [f64]) -> Result<()> {
        let (oracle, mut shifted) = (&self.oracle, scores.to_vec());
        weights.fill(0.0);
        for (truth, row) in weights.chunks_exact_mut(self.len()).enumerate() {
            // An oracle's task loss is zero at the truth, so the diagonal entry is added to the
            // score instead.
            let diagonal = self.loss[[truth, truth]];
            shifted[truth] += diagonal;
            let loss = match self.margin {
                Margin::Hinge => Hinge.evaluate(oracle, &truth, &shifted, row),
                Margin::Entropy(mu) => {
                    SmoothedHinge::entropy(mu)?.evaluate(oracle, &truth, &shifted, row)
                }
                Margin::L2(mu) => SmoothedHinge::l2(mu)?.evaluate(oracle, &truth, &shifted, row),
            };
            (values[truth], shifted[truth]) = (loss?.value + diagonal, scores[truth]);
            row[truth] += 1.0;
        }
        Ok(())
    }

    /// Φ(f, y) for each y.
    pub fn values(&self, scores: &[f64]) -> Result<Vec<f64>> {
        let (mut values, mut weights) = (vec![0.0; self.len()], vec![0.0; self.len().pow(2)]);
        self.evaluate(scores, &mut values, &mut weights)?;
        Ok(values)
    }

    /// Extends a case on this subset to a witness on all labels.
    pub fn witness(
        &self,
        setting: &Setting,
        prediction: usize,
        scores: &[f64],
        distribution: &[f64],
        excess: f64,
    ) -> Witness {
        let lowest = scores.iter().fold(0.0, |lowest, score| score.min(lowest));
        let far = if let Margin::Entropy(mu) = self.margin { 40.0 * mu } else { 0.0 };
        let len = setting.loss.num_labels();
        let (mut all_scores, mut shares) = (vec![lowest - self.span - far; len], vec![0.0; len]);
        for (index, &label) in self.labels.iter().enumerate() {
            (all_scores[label], shares[label]) = (scores[index], distribution[index]);
        }
        setting.witness(self.labels[prediction], all_scores, shares, excess)
    }
}
