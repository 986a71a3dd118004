//! The output with the least expected task loss.

use super::{InferenceOracle, parts_of};
use crate::{Error, Result, check};

crate::named_enum::named_enum! {
    /// How scores become an output.
    Decoder {
        /// The output with the highest score, which is the likeliest.
        Best = "best",
        /// The output with the least expected task loss. The expectation uses the projection of the
        /// scores if the model was trained with the projection loss, and their softmax otherwise.
        /// For a tagger or classifier the task loss is its costs, if it has any. Otherwise it is
        /// chunk F1 under a tagging scheme, F1 for a set of labels, or the number of wrong labels.
        Risk = "risk",
    }
}

/// An output that was chosen for its expected task loss, and not for its score.
///
/// [`Distribution::least_risk`](super::Distribution::least_risk) and
/// [`Projection::least_risk`](super::Projection::least_risk) find one from part scores.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision<Y> {
    /// The output.
    pub output: Y,
    /// Its expected task loss.
    pub risk: f64,
}

impl<Y> Decision<Y> {
    /// The output with the least risk, if the truth has the mean parts `marginals`. Returns `None`
    /// unless the task loss [splits](InferenceOracle::split_loss). `scores` only says which parts
    /// are forbidden.
    pub fn from_marginals<O: InferenceOracle<Output = Y>>(
        oracle: &O,
        scores: &[f64],
        marginals: &[f64],
    ) -> Result<Option<Self>> {
        check::length("part scores", oracle.num_parts(), scores.len())?;
        check::length("marginals", scores.len(), marginals.len())?;
        let mut costs = vec![0.0; scores.len()];
        let Some(constant) = oracle.split_loss(marginals, &mut costs) else { return Ok(None) };
        let gain =
            |(&score, cost): (&f64, &f64)| if score == f64::NEG_INFINITY { score } else { -cost };
        let output = oracle.max(&Vec::from_iter(scores.iter().zip(&costs).map(gain)), None)?.output;
        let risk = check::finite(
            "the expected task loss",
            constant + parts_of(oracle, &output).dot(&costs)?,
        )?;
        Ok(Some(Self { output, risk: risk.max(0.0) }))
    }

    /// The output with the least risk among `outputs`, if the truth is one of them with a
    /// probability proportional to its weight. It computes the task loss of every pair. Ties go to
    /// the first.
    pub(crate) fn among<O: InferenceOracle<Output = Y>>(
        oracle: &O,
        outputs: impl IntoIterator<Item = (Y, f64)>,
    ) -> Result<Self> {
        let mut outputs = Vec::from_iter(outputs);
        let weights =
            outputs.iter().map(|entry| check::non_negative("an output's weight", entry.1));
        let total = check::positive("the outputs' weight", weights.sum::<Result<f64>>()?)?;
        let mut best = None;
        for (index, (output, _)) in outputs.iter().enumerate() {
            let losses =
                outputs.iter().map(|(truth, weight)| weight * oracle.task_loss(truth, output));
            let risk = check::finite("the expected task loss", losses.sum::<f64>() / total)?;
            best = best.filter(|&(_, least)| least <= risk).or(Some((index, risk)));
        }
        let (index, risk) = best.ok_or(Error::Infeasible)?;
        Ok(Self { output: outputs.swap_remove(index).0, risk })
    }
}
