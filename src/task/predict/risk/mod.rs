//! Finds the output with the least expected task loss.

mod candidates;
mod cover;
pub(crate) mod roles;
pub(crate) mod threshold;

use ndarray::ArcArray2;

use crate::oracle::{
    Candidates, Chain, Decision, IndependentLabels, InferenceOracle, LabelSets, Projection,
};
use crate::task::structure::Structure;
use crate::task::{LossKind, TaskKind};
use crate::{Error, Result};
use cover::Cover;
use roles::Roles;

/// The task loss whose expectation the decoder minimises.
#[derive(Clone, Copy)]
pub(crate) enum TargetLoss<'a> {
    Costs(&'a ArcArray2<f64>),
    ChunkF1(&'a Roles),
    SetF1,
    WrongLabels,
}

impl<'a> TargetLoss<'a> {
    /// Costs come first, as in training, since only a user can have set them.
    pub fn of(kind: TaskKind, costs: Option<&'a ArcArray2<f64>>, roles: Option<&'a Roles>) -> Self {
        match (costs, roles) {
            _ if kind == TaskKind::Multilabel => Self::SetF1,
            (Some(costs), _) => Self::Costs(costs),
            (_, Some(roles)) => Self::ChunkF1(roles),
            _ => Self::WrongLabels,
        }
    }
}

/// The least-risk decoder of one model.
#[derive(Clone, Copy)]
pub(crate) struct LeastRisk<'a> {
    pub structure: Structure,
    pub target_loss: TargetLoss<'a>,
    /// The loss that the scores were trained under.
    pub loss: LossKind,
    pub temperature: f64,
    pub threshold: f64,
}

/// A label for each item, or the members of a set.
pub(crate) struct Decoded {
    pub labels: Vec<usize>,
    /// The probabilities of its chunks, if the decoder chose them by probability.
    pub probabilities: Option<Vec<f64>>,
}

impl LeastRisk<'_> {
    /// `best` is the best output under these `scores` of `len` items.
    pub fn decode(&self, len: usize, scores: &[f64], best: &[usize]) -> Result<Decoded> {
        let Structure { kind, width, .. } = self.structure;
        let labels = match self.target_loss {
            TargetLoss::ChunkF1(roles) => return self.of_chunks(roles, scores, best),
            TargetLoss::Costs(costs) => self.of_items(len, scores, Some(costs))?,
            TargetLoss::WrongLabels if kind == TaskKind::Multiclass => best.to_vec(),
            TargetLoss::WrongLabels => self.of_items(len, scores, None)?,
            TargetLoss::SetF1 => {
                let set = LabelSets::f1(width).least_risk(&self.marginals(len, scores)?)?.output;
                (0..width).filter(|&label| set[label]).collect()
            }
        };
        Ok(Decoded { labels, probabilities: None })
    }

    /// The marginals. They start with the probability of each label at each item.
    fn marginals(&self, len: usize, scores: &[f64]) -> Result<Vec<f64>> {
        fn project(oracle: impl InferenceOracle, scores: &[f64]) -> Result<Vec<f64>> {
            Ok(Projection::new(&oracle, scores)?.marginals().to_vec())
        }
        let Self { structure, loss, temperature, .. } = *self;
        match (structure.kind, loss) {
            (TaskKind::Sequence, LossKind::Projection) => project(structure.chain(len)?, scores),
            (TaskKind::Multiclass, LossKind::Projection) => {
                project(Candidates::new(structure.width)?, scores)
            }
            (TaskKind::Multilabel, LossKind::Projection) => {
                let scores = scores.iter().map(|score| score + structure.offset(loss));
                project(IndependentLabels::new(structure.width), &Vec::from_iter(scores))
            }
            (TaskKind::Sequence, _) => {
                structure.chain(len)?.with_posterior(scores, temperature, |means, _| means.to_vec())
            }
            _ => structure.marginals(len, scores, temperature),
        }
    }

    /// The least-risk output for a task loss that is a sum over the items.
    fn of_items(
        &self,
        len: usize,
        scores: &[f64],
        costs: Option<&ArcArray2<f64>>,
    ) -> Result<Vec<usize>> {
        fn decide<O: InferenceOracle>(
            oracle: &O,
            scores: &[f64],
            means: &[f64],
        ) -> Result<O::Output> {
            let decision = Decision::from_marginals(oracle, scores, means)?;
            decision
                .map(|decision| decision.output)
                .ok_or_else(|| Error::internal("a task's loss splits"))
        }
        let (mut marginals, width) = (self.marginals(len, scores)?, self.structure.width);
        let item =
            costs.cloned().into_iter().try_fold(Candidates::new(width)?, Candidates::with_costs)?;
        let items = scores.chunks(width).zip(marginals.chunks(width)).take(len);
        let labels: Vec<_> =
            items.map(|(of_item, means)| decide(&item, of_item, means)).collect::<Result<_>>()?;
        // Only a forbidden transition ties one item's choice to the next.
        if self.structure.score(scores, &labels) > f64::NEG_INFINITY {
            return Ok(labels);
        }
        let chain = costs
            .cloned()
            .into_iter()
            .try_fold(self.structure.chain(len)?, Chain::with_label_costs)?;
        // The loss reads no marginal of a transition.
        marginals.resize(scores.len(), 0.0);
        decide(&chain, scores, &marginals)
    }

    /// The least-risk output for chunk F1. Marginals of parts do not determine a chunk's
    /// probability, so it comes from the Gibbs distribution at the model's temperature, whatever
    /// the training loss.
    fn of_chunks(&self, roles: &Roles, scores: &[f64], best: &[usize]) -> Result<Decoded> {
        let (chain, has_pairs) = (self.structure.chain(best.len())?, self.structure.has_pairs);
        let (labels, probabilities) =
            chain.with_posterior(scores, self.temperature, |marginals, given_next| {
                let candidates = candidates::find(roles, best, marginals, given_next);
                Cover { roles, scores, has_pairs, marginals }.best(&candidates, self.threshold)
            })??;
        Ok(Decoded { labels, probabilities: Some(probabilities) })
    }
}
