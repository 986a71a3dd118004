//! The distance from the best scores to those that make one prediction.
//!
//! Any multipliers λ ≥ 0 on "the prediction scores at least as much as c" bound it from below. With
//! w = Σ λ_c (e_prediction − e_c), the squared distance under q is at least (wᵀPLq)₊²/‖Pw‖².

use super::QuadraticAnalysis;
use crate::Result;
use crate::calibration::search::{ExcessRisk, Tangent, dot, pooled_level};

/// The most multipliers that one call changes. The next call goes on from them.
const ASCENT_STEPS: usize = 40;

pub(super) struct Distance<'a> {
    problem: &'a QuadraticAnalysis,
    prediction: usize,
    multipliers: Vec<f64>,
    best_scores: Vec<f64>,
    /// The best scores plus Pw.
    scores: Vec<f64>,
}

/// What rounding may add to wᵀPLq, for multipliers of this sum.
pub(super) fn noise(problem: &QuadraticAnalysis, multipliers: f64) -> f64 {
    1e-13 * multipliers * problem.setting.max_loss
}

fn row(matrix: &ndarray::Array2<f64>, index: usize) -> &[f64] {
    matrix.row(index).to_slice().unwrap_or_default()
}

fn add_difference(sum: &mut [f64], factor: f64, plus: &[f64], minus: &[f64]) {
    sum.iter_mut()
        .zip(plus)
        .zip(minus)
        .for_each(|((sum, plus), minus)| *sum += factor * (plus - minus));
}

impl<'a> Distance<'a> {
    pub fn new(problem: &'a QuadraticAnalysis, prediction: usize) -> Self {
        let zeros = vec![0.0; problem.rows.nrows()];
        Self {
            problem,
            prediction,
            multipliers: zeros.clone(),
            best_scores: zeros.clone(),
            scores: zeros,
        }
    }

    /// Sets the multipliers in closed form, which is exact for free scores.
    fn pool(&mut self) {
        let level = pooled_level(&self.best_scores, self.prediction);
        for ((multiplier, score), best) in
            self.multipliers.iter_mut().zip(&mut self.scores).zip(&self.best_scores)
        {
            (*multiplier, *score) = ((best - level).max(0.0), best.min(level));
        }
        self.scores[self.prediction] = level;
    }

    /// Greedy coordinate ascent on the multipliers.
    fn ascend(&mut self) {
        let (problem, top) = (self.problem, self.prediction);
        let shift = |scores: &mut [f64], rival, step| {
            add_difference(
                scores,
                step,
                row(&problem.projection, top),
                row(&problem.projection, rival),
            );
        };
        self.scores.copy_from_slice(&self.best_scores);
        for (rival, &multiplier) in
            self.multipliers.iter().enumerate().filter(|(_, value)| **value > 0.0)
        {
            shift(&mut self.scores, rival, multiplier);
        }
        for _ in 0..ASCENT_STEPS {
            let (mut chosen, mut best_gain) = (None, (1e-13 * problem.setting.max_loss).powi(2));
            for (rival, &multiplier) in self.multipliers.iter().enumerate() {
                let lead = self.scores[rival] - self.scores[top];
                if (lead > 0.0 || multiplier > 0.0) && problem.are_distinct(top, rival) {
                    let curvature = problem.squared_distance(top, rival);
                    let step = (lead / curvature).max(-multiplier);
                    let gain = step * (lead - step * curvature / 2.0);
                    if gain > best_gain {
                        (chosen, best_gain) = (Some((rival, step)), gain);
                    }
                }
            }
            let Some((rival, step)) = chosen else { break };
            self.multipliers[rival] += step;
            shift(&mut self.scores, rival, step);
        }
    }
}

impl ExcessRisk for Distance<'_> {
    fn tangent(&mut self, distribution: &[f64], slope: &mut [f64]) -> Result<Tangent> {
        let (problem, top) = (self.problem, self.prediction);
        self.best_scores.fill(0.0);
        for (label, share) in distribution.iter().enumerate().filter(|(_, share)| **share > 0.0) {
            self.best_scores
                .iter_mut()
                .zip(row(&problem.columns, label))
                .for_each(|(score, loss)| *score -= share * loss);
        }
        if problem.setting.space.is_free() {
            self.pool()
        } else {
            self.ascend()
        }

        let (scale, mut total) = (2.0 * problem.scale(), 0.0);
        slope.fill(0.0);
        for (rival, multiplier) in
            self.multipliers.iter().enumerate().filter(|(_, value)| **value > 0.0)
        {
            add_difference(
                slope,
                scale * multiplier,
                row(&problem.rows, top),
                row(&problem.rows, rival),
            );
            total += multiplier;
        }
        let length: f64 = self
            .scores
            .iter()
            .zip(&self.best_scores)
            .map(|(score, best)| (score - best).powi(2))
            .sum();
        Ok(Tangent {
            value: dot(slope, distribution) - scale * length / 2.0,
            offset: scale * noise(problem, total),
            factor: Some(if length > 0.0 { 0.5 / (scale * length) } else { 0.0 }),
        })
    }
}
