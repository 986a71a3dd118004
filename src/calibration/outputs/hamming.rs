//! The Hamming loss with separable scores.

use crate::oracle::scores::{check_moment_scores, hamming};
use crate::oracle::{InferenceOracle, MomentOracle, Scored, Searches};
use crate::{Parts, Result, check};

/// The outputs of [`NamedLoss::hamming`](crate::calibration::NamedLoss::hamming), with a constant
/// part and then one for each bit. The task loss is the share of wrong bits. No score may be −∞.
#[derive(Clone, Copy, Debug)]
pub struct HammingBits {
    bits: usize,
    constant: f64,
    /// The value of a bit's part when the bit is off. It is 1 when the bit is on.
    off: f64,
}

impl HammingBits {
    /// In the basis (1, 2c − 1).
    pub fn new(bits: usize) -> Result<Self> {
        Ok(Self {
            bits: check::at_least_one("the number of bits", bits)?,
            constant: 1.0,
            off: -1.0,
        })
    }

    /// In the basis (½, c), which learns more slowly.
    #[must_use]
    pub fn with_indicators(self) -> Self {
        Self { constant: 0.5, off: 0.0, ..self }
    }

    /// The mean augmented score of all outputs, and half of what turning each bit on adds.
    fn effects(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<(f64, Vec<f64>)> {
        truth.map_or(Ok(()), |truth| self.check_output(truth))?;
        let mean =
            self.constant * scores[0] + (1.0 + self.off) / 2.0 * scores[1..].iter().sum::<f64>();
        let loss = |bit: usize| {
            truth.map_or(0.0, |truth| (0.5 - f64::from(truth[bit])) / self.bits as f64)
        };
        let effects =
            (0..self.bits).map(|bit| (1.0 - self.off) / 2.0 * scores[bit + 1] + loss(bit));
        Ok((mean + truth.map_or(0.0, |_| 0.5), effects.collect()))
    }
}

impl InferenceOracle for HammingBits {
    type Output = Vec<bool>;

    fn num_parts(&self) -> usize {
        self.bits.saturating_add(1)
    }

    fn parts(&self, output: &Vec<bool>, parts: &mut Parts) {
        parts.push(0, self.constant);
        parts.extend((1..).zip(output.iter().map(|&is_on| if is_on { 1.0 } else { self.off })));
    }

    fn task_loss(&self, truth: &Vec<bool>, output: &Vec<bool>) -> f64 {
        hamming(truth, output) / self.bits as f64
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<bool>>) -> Result<Scored<Vec<bool>>> {
        check_moment_scores(self.num_parts(), scores, scores)?;
        let (mean, effects) = self.effects(scores, truth)?;
        let score = effects.iter().fold(mean, |sum, effect| sum + effect.abs());
        Ok(Scored::new(effects.iter().map(|&effect| effect > 0.0).collect(), score))
    }

    fn check_output(&self, output: &Vec<bool>) -> Result<()> {
        check::length("bits in the output", self.bits, output.len())
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_moments()
    }
}

impl MomentOracle for HammingBits {
    fn mean_square(&self, scores: &[f64], truth: &Vec<bool>, gradient: &mut [f64]) -> Result<f64> {
        check_moment_scores(self.num_parts(), scores, gradient)?;
        let (mean, effects) = self.effects(scores, Some(truth))?;
        gradient[0] += self.constant * mean;
        for (slope, effect) in gradient[1..].iter_mut().zip(&effects) {
            *slope += ((1.0 + self.off) * mean + (1.0 - self.off) * effect) / 2.0;
        }
        Ok(effects.iter().fold(mean * mean, |sum, effect| sum + effect * effect) / 2.0)
    }
}
