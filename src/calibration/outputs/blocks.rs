//! The block and mixed losses with tied scores.

use crate::calibration::NamedLoss;
use crate::calibration::search::argmax;
use crate::oracle::scores::{check_moment_scores, check_scores};
use crate::oracle::{InferenceOracle, MomentOracle, Scored, Searches};
use crate::{Error, Parts, Result, check};

/// The outputs of [`NamedLoss::mixed`] with a part for each block. An output is (block, member).
#[derive(Clone, Copy, Debug)]
pub struct TiedBlocks {
    blocks: usize,
    size: u128,
    eta: f64,
}

impl TiedBlocks {
    /// A wrong block costs 1, and a wrong member of the right block `eta`.
    pub fn new(blocks: usize, size: u128, eta: f64) -> Result<Self> {
        NamedLoss::mixed(blocks as u128, size, eta).map(|_| Self { blocks, size, eta })
    }
}

impl InferenceOracle for TiedBlocks {
    type Output = (usize, u128);

    fn num_parts(&self) -> usize {
        self.blocks
    }

    fn parts(&self, output: &(usize, u128), parts: &mut Parts) {
        parts.push(output.0, 1.0);
    }

    fn task_loss(&self, truth: &(usize, u128), output: &(usize, u128)) -> f64 {
        if truth.0 == output.0 { self.eta * f64::from(truth != output) } else { 1.0 }
    }

    fn max(&self, scores: &[f64], truth: Option<&(usize, u128)>) -> Result<Scored<(usize, u128)>> {
        check_scores(self.blocks, scores)?;
        truth.map_or(Ok(()), |truth| self.check_output(truth))?;
        let best_of = |block| {
            let output = (block, u128::from(self.size > 1 && truth == Some(&(block, 0))));
            Scored::new(
                output,
                scores[block] + truth.map_or(0.0, |truth| self.task_loss(truth, &output)),
            )
        };
        let best = best_of(argmax((0..self.blocks).map(|block| best_of(block).score)));
        if best.score.is_finite() { Ok(best) } else { Err(Error::Infeasible) }
    }

    fn check_output(&self, &(block, member): &(usize, u128)) -> Result<()> {
        let is_valid = member < self.size;
        check::parameter("a block's member", member as f64, is_valid, "below the block's size")?;
        check::index("block", block, self.blocks)
    }

    fn searches() -> Searches<Self> {
        Searches::max_only().with_moments()
    }
}

impl MomentOracle for TiedBlocks {
    fn mean_square(
        &self,
        scores: &[f64],
        truth: &(usize, u128),
        gradient: &mut [f64],
    ) -> Result<f64> {
        check_moment_scores(self.blocks, scores, gradient)?;
        self.check_output(truth)?;
        let (share, right) = ((self.blocks as f64).recip(), (self.size as f64).recip());
        // The variance of the loss within the true block.
        let mut squares = self.eta * self.eta * right * (1.0 - right);
        for (block, (score, slope)) in scores.iter().zip(gradient).enumerate() {
            let mean = score + if block == truth.0 { self.eta * (1.0 - right) } else { 1.0 };
            *slope += share * mean;
            squares += mean * mean;
        }
        Ok(share * squares / 2.0)
    }
}
