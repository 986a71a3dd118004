//! Precision@p with a score for each item.

use crate::oracle::scores::check_moment_scores;
use crate::oracle::{InferenceOracle, MomentOracle, Scored, Searches};
use crate::{Parts, Result, check};

/// The outputs of [`NamedLoss::precision`](crate::calibration::NamedLoss::precision), with a part
/// for each item.
///
/// An output marks exactly p items, and a truth marks any number as relevant. So it suits the
/// quadratic surrogate, but not the hinge. No score may be −∞.
#[derive(Clone, Copy, Debug)]
pub struct TopItems {
    chosen: usize,
    items: usize,
}

impl TopItems {
    /// Chooses at least one of `items`, but not all.
    pub fn new(chosen: usize, items: usize) -> Result<Self> {
        let is_valid = (1..items).contains(&chosen);
        check::parameter("p", chosen as f64, is_valid, "at least 1 and below the number of items")?;
        Ok(Self { chosen, items })
    }

    /// What choosing each item adds to the augmented score.
    fn gains(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<Vec<f64>> {
        truth.map_or(Ok(()), |truth| self.check_output(truth))?;
        let loss =
            |item: usize| truth.map_or(0.0, |truth| f64::from(!truth[item]) / self.chosen as f64);
        Ok((0..self.items).map(|item| scores[item] + loss(item)).collect())
    }
}

impl InferenceOracle for TopItems {
    type Output = Vec<bool>;

    fn num_parts(&self) -> usize {
        self.items
    }

    fn parts(&self, output: &Vec<bool>, parts: &mut Parts) {
        parts.extend(output.iter().map(|&is_chosen| f64::from(is_chosen)).enumerate());
    }

    fn task_loss(&self, truth: &Vec<bool>, output: &Vec<bool>) -> f64 {
        truth
            .iter()
            .zip(output)
            .filter(|&(&is_relevant, &is_chosen)| is_chosen && !is_relevant)
            .count() as f64
            / self.chosen as f64
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<Scored<Vec<bool>>> {
        check_moment_scores(self.items, scores, scores)?;
        let (gains, mut order) = (self.gains(scores, truth)?, Vec::from_iter(0..self.items));
        order.select_nth_unstable_by(self.chosen, |&a, &b| {
            gains[b].total_cmp(&gains[a]).then(a.cmp(&b))
        });
        let mut best = Scored::new(vec![false; self.items], 0.0);
        for &item in &order[..self.chosen] {
            (best.output[item], best.score) = (true, best.score + gains[item]);
        }
        Ok(best)
    }

    fn check_output(&self, output: &Vec<bool>) -> Result<()> {
        check::length("items in the output", self.items, output.len())
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_moments()
    }
}

impl MomentOracle for TopItems {
    /// The mean and variance of a sum that is drawn without replacement.
    fn mean_square(&self, scores: &[f64], truth: &Vec<bool>, gradient: &mut [f64]) -> Result<f64> {
        check_moment_scores(self.items, scores, gradient)?;
        let (gains, p, n) =
            (self.gains(scores, Some(truth))?, self.chosen as f64, self.items as f64);
        let (mean, spread) = (gains.iter().sum::<f64>() / n, p * (n - p) / (n * (n - 1.0)));
        let mut squares = (p * mean).powi(2);
        for (slope, gain) in gradient.iter_mut().zip(&gains) {
            *slope += p * p * mean / n + spread * (gain - mean);
            squares += spread * (gain - mean).powi(2);
        }
        Ok(squares / 2.0)
    }
}
