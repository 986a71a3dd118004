//! Finds the output with the least expected task loss.

mod candidates;
mod cover;
pub(crate) mod roles;
pub(crate) mod threshold;

use ndarray::ArcArray2;

use crate::oracle::{Candidates, Decision, ExpOracle, IndependentLabels, LabelSets, Projection};
use crate::task::structure::Structure;
use crate::task::{LossKind, TaskKind};
use crate::{Error, Result};
use cover::Cover;
use roles::Roles;

/// The task loss whose expectation is made least.
#[derive(Clone, Copy)]
pub(crate) enum Aim<'a> {
    Costs(&'a ArcArray2<f64>),
    ChunkF1(&'a Roles),
    SetF1,
    WrongLabels,
}

impl<'a> Aim<'a> {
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
    pub aim: Aim<'a>,
    /// The loss that the scores were trained under.
    pub loss: LossKind,
    pub temperature: f64,
    pub threshold: f64,
}

/// A label for each item, or the members of a set.
pub(crate) struct Decoded {
    pub labels: Vec<usize>,
    /// Those of its chunks, if they chose it.
    pub probabilities: Option<Vec<f64>>,
}

impl LeastRisk<'_> {
    /// `best` is the best output under these `scores` of `len` items.
    pub fn decode(&self, len: usize, scores: &[f64], best: &[usize]) -> Result<Decoded> {
        let Structure { kind, width, .. } = self.structure;
        let costs = match self.aim {
            Aim::ChunkF1(roles) => return self.of_chunks(roles, scores, best),
            Aim::Costs(costs) => Some(costs.clone()),
            Aim::SetF1 | Aim::WrongLabels => None,
        };
        let labels = match (kind, costs) {
            (TaskKind::Sequence, None) => self.of_parts(&self.structure.chain(len)?, scores)?,
            (TaskKind::Sequence, Some(costs)) => {
                self.of_parts(&self.structure.chain(len)?.with_label_costs(costs)?, scores)?
            }
            (TaskKind::Multiclass, None) => best.to_vec(),
            (TaskKind::Multiclass, Some(costs)) => {
                vec![self.of_parts(&Candidates::new(width)?.with_costs(costs)?, scores)?]
            }
            (TaskKind::Multilabel, _) => {
                let marginals = self.marginals(&IndependentLabels::new(width), scores)?;
                let set = LabelSets::f1(width).least_risk(&marginals)?.output;
                (0..width).filter(|&label| set[label]).collect()
            }
        };
        Ok(Decoded { labels, probabilities: None })
    }

    fn marginals(&self, oracle: &impl ExpOracle, scores: &[f64]) -> Result<Vec<f64>> {
        if self.loss == LossKind::Projection {
            let offset = self.structure.offset(self.loss);
            let scores = Vec::from_iter(scores.iter().map(|score| score + offset));
            return Ok(Projection::new(oracle, &scores)?.marginals().to_vec());
        }
        let mut marginals = vec![0.0; scores.len()];
        oracle.marginals(scores, None, self.temperature, &mut marginals)?;
        Ok(marginals)
    }

    /// For a task loss that splits over the parts.
    fn of_parts<O: ExpOracle>(&self, oracle: &O, scores: &[f64]) -> Result<O::Output> {
        let decision = Decision::from_marginals(oracle, scores, &self.marginals(oracle, scores)?)?;
        decision.map(|own| own.output).ok_or_else(|| Error::internal("a task's loss splits"))
    }

    /// Mean parts do not settle the probability of a chunk, so every loss goes by its temperature here.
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
