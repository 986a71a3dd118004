//! The least risk of a smoothed hinge under one distribution, from above and from below.

use linfa_linalg::cholesky::SolveCInplace;
use ndarray::Array2;

use super::subset::{Margin, Subset};
use crate::Result;
use crate::calibration::search::{argmax, dot};

const MAX_STEPS: usize = 100;
const MAX_HALVINGS: usize = 40;

/// Scores, with what the loss gives there for each true label.
#[derive(Clone)]
pub(super) struct Evaluated {
    pub scores: Vec<f64>,
    pub values: Vec<f64>,
    /// Row y is p(·|y).
    pub weights: Vec<f64>,
}

impl Evaluated {
    pub fn new(subset: &Subset, scores: Vec<f64>) -> Result<Self> {
        let (mut values, mut weights) = (vec![0.0; scores.len()], vec![0.0; scores.len().pow(2)]);
        subset.evaluate(&scores, &mut values, &mut weights)?;
        Ok(Self { scores, values, weights })
    }

    fn rows<'a>(&'a self, distribution: &'a [f64]) -> impl Iterator<Item = (&'a [f64], f64)> {
        self.weights.chunks_exact(self.scores.len()).zip(distribution.iter().copied())
    }

    fn gradient(&self, distribution: &[f64]) -> Vec<f64> {
        let inflow = |label: usize| {
            self.rows(distribution).map(|(row, share)| share * row[label]).sum::<f64>()
        };
        (0..distribution.len()).map(|label| inflow(label) - distribution[label]).collect()
    }

    /// For both smoothings, a label's term is (diag u − uuᵀ/Σu)/μ: with u = p, or u = 1 where p >
    /// 0.
    fn hessian(&self, margin: Margin, distribution: &[f64], free: &[usize]) -> Array2<f64> {
        let mut hessian = Array2::zeros((free.len(), free.len()));
        let size =
            |weight: f64| if let Margin::L2(_) = margin { f64::from(weight > 0.0) } else { weight };
        for (row, share) in self.rows(distribution) {
            let total: f64 = row.iter().map(|&weight| size(weight)).sum();
            for ((a, b), entry) in hessian.indexed_iter_mut() {
                *entry += share / margin.mu()
                    * size(row[free[a]])
                    * (f64::from(a == b) - size(row[free[b]]) / total);
            }
        }
        hessian
    }

    /// Lowers the risk by damped Newton steps. If a `prediction` is given, its score stays at 0 and
    /// no other score may exceed 0.
    pub fn minimise(
        &mut self,
        subset: &Subset,
        distribution: &[f64],
        prediction: Option<usize>,
    ) -> Result<()> {
        let anchor = prediction.unwrap_or_else(|| argmax(distribution.iter().copied()));
        let ceiling = if prediction.is_some() { 0.0 } else { f64::INFINITY };
        for _ in 0..MAX_STEPS {
            let gradient = self.gradient(distribution);
            let is_free = |&label: &usize| {
                label != anchor && (self.scores[label] < ceiling || gradient[label] > 0.0)
            };
            let free = Vec::from_iter((0..gradient.len()).filter(is_free));
            if free
                .iter()
                .all(|&label| gradient[label].abs() <= 1e-10 * distribution[label] + 2e-12)
            {
                break;
            }
            let mut hessian = self.hessian(subset.margin, distribution, &free);
            for (entry, &label) in hessian.diag_mut().iter_mut().zip(&free) {
                *entry =
                    entry.max(0.0) * (1.0 + 1e-10) + (gradient[label].abs() + 1e-14) / subset.span;
            }
            let downhill =
                Array2::from_shape_fn((free.len(), 1), |(index, _)| -gradient[free[index]]);
            let Ok(step) = hessian.solvec_into(downhill) else { break };

            let (risk, mut length) = (dot(&self.values, distribution), 1.0);
            let accepted = loop {
                let (mut scores, mut slope) = (self.scores.clone(), 0.0);
                for (&label, change) in free.iter().zip(&step) {
                    scores[label] = (scores[label] + length * change).min(ceiling);
                    slope += gradient[label] * (scores[label] - self.scores[label]);
                }
                let next = Self::new(subset, scores)?;
                if dot(&next.values, distribution)
                    <= risk + 0.1 * slope.min(0.0) + 1e-15 * subset.span
                {
                    break Some(next);
                }
                length /= 2.0;
                if length < 0.5_f64.powi(MAX_HALVINGS as i32) {
                    break None;
                }
            };
            let Some(next) = accepted else { break };
            *self = next;
        }
        Ok(())
    }

    /// A proved lower bound on the least risk, which is tight if these scores attain it.
    ///
    /// Any transport plan from the distribution to itself gives a lower bound. The weights are
    /// nearly such a plan. This trims the labels that receive too much, and gives the rest to those
    /// that receive too little.
    pub fn least_risk(&self, subset: &Subset, distribution: &[f64]) -> f64 {
        let surplus = self.gradient(distribution);
        let trim = |(share, surplus): (&f64, &f64)| {
            if *surplus > 0.0 { share / (share + surplus) } else { 1.0 }
        };
        let kept = Vec::from_iter(distribution.iter().zip(&surplus).map(trim));
        let wanted: f64 =
            surplus.iter().map(|surplus| (-surplus).max(0.0)).sum::<f64>().max(f64::MIN_POSITIVE);
        let term = |(truth, (row, share)): (usize, (&[f64], f64))| {
            let spare = (1.0 - dot(row, &kept)).max(0.0);
            let plan = (0..row.len()).map(|label| {
                row[label] * kept[label] + spare * (-surplus[label]).max(0.0) / wanted
            });
            let loss: f64 = plan
                .clone()
                .zip(subset.loss.column(truth))
                .map(|(weight, loss)| weight * loss)
                .sum();
            share * (loss + subset.margin.bonus(plan))
        };
        self.rows(distribution).enumerate().map(term).sum()
    }
}
