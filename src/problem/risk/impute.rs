//! The convex problems that lie above a latent hinge risk.

use std::sync::Arc;

use super::Risk;
use crate::loss::{Hinge, LatentHinge, falls_short};
use crate::model::ScoreModel;
use crate::oracle::{InferenceOracle, OracleKind, Partial, parts_of};
use crate::{Result, parallel};

/// The best truth of each example at some weights.
pub(crate) struct Imputation<Y> {
    pub truths: Arc<[Y]>,
    /// The examples whose truth is not the earlier one.
    pub changed: Vec<usize>,
    /// By how much that lowers the mean loss.
    pub gain: f64,
    /// The share of the examples whose task loss changed with their truth. Each took a further
    /// oracle call.
    pub new_loss_share: f64,
}

impl<M, O, T> Risk<M, Partial<O, T>, LatentHinge>
where
    M: ScoreModel,
    O: InferenceOracle<Output: Clone + Send + Sync>,
    T: InferenceOracle<Output = O::Output>,
    Self: Sync,
{
    /// The most passes that [`impute`](Self::impute) makes.
    pub(crate) fn imputing_passes(&self) -> f64 {
        1.0 + f64::from(self.data.examples.iter().any(|example| example.oracle().has_own_loss()))
    }

    /// Chooses each example's best truth at `weights`. An `earlier` truth stays unless another
    /// scores clearly higher.
    pub(crate) fn impute(
        &self,
        weights: &[f64],
        earlier: Option<&[O::Output]>,
    ) -> Result<Imputation<O::Output>> {
        let impute = |index: usize| {
            let example = &self.data.examples[index];
            let model_scores = self.checked_scores(example, weights)?;
            let scores = example.total_scores(&model_scores);
            let best = example.oracle().truths().max(&scores, None)?;
            self.data.calls.count(OracleKind::Max, false);
            let Some(earlier) = earlier else { return Ok((best.output, None)) };
            let before = parts_of(example.oracle(), &earlier[index]).dot(&scores)?;
            if !falls_short(before, best.score, &scores) {
                return Ok((earlier[index].clone(), None));
            }
            let mut gain = best.score - before;
            if example.oracle().has_own_loss() {
                let rival = |truth| example.oracle().max(&scores, Some(truth));
                gain += rival(&earlier[index])?.score - rival(&best.output)?.score;
                self.data.calls.count(OracleKind::Max, false);
            }
            Ok((best.output, Some(example.weight() * gain)))
        };
        let found: Vec<Result<_>> = parallel::map(0..self.data.examples.len(), impute);
        let (mut truths, mut changed, mut gain) = (Vec::new(), Vec::new(), 0.0);
        for (index, found) in found.into_iter().enumerate() {
            let (truth, example_gain) = found.map_err(|error| error.in_example(index))?;
            truths.push(truth);
            changed.extend(example_gain.map(|_| index));
            gain += example_gain.unwrap_or(0.0);
        }
        let has_own_loss = |&&index: &&usize| self.data.examples[index].oracle().has_own_loss();
        let (count, new_losses) =
            (truths.len() as f64, changed.iter().filter(has_own_loss).count());
        Ok(Imputation {
            gain: gain / count,
            truths: truths.into(),
            changed,
            new_loss_share: new_losses as f64 / count,
        })
    }

    /// The hinge risk with these truths, one for each example.
    pub(crate) fn with_truths(&self, truths: &Arc<[O::Output]>) -> Risk<M, Partial<O, T>, Hinge> {
        Risk { truths: Some(Arc::clone(truths)), ..self.with_loss(Hinge) }
    }
}
