//! Predicts for the examples of a risk, as the finished model would.

use rayon::prelude::*;

use super::metric::{Metric, Truth};
use super::objective::{HingeRisk, TaskOracle};
use crate::problem::SparseSteps;
use crate::task::TaskKind;
use crate::task::predict::rules::Forbidden;
use crate::task::prepare::weights::Trained;
use crate::task::structure::Structure;
use crate::{Result, scratch};

/// A risk with what scoring its examples takes.
pub(super) struct Scorer<'a, O: TaskOracle> {
    pub risk: &'a HingeRisk<O>,
    pub structure: Structure,
    pub forbidden: Option<Forbidden>,
    pub metric: &'a Metric,
    pub truths: &'a [Truth],
}

impl<O: TaskOracle> Scorer<'_, O> {
    /// The tokens of an example, or 1 for a row.
    pub fn num_items(&self, index: usize) -> usize {
        if self.structure.kind == TaskKind::Sequence { self.truths[index].0.len() } else { 1 }
    }

    /// An example's part scores, with −∞ for all that the scheme forbids.
    pub fn scores(&self, trained: Trained, index: usize, scores: &mut Vec<f64>) -> Result<()> {
        let design = self.risk.design(index)?.with_pattern(trained.pattern);
        design.add_scores(trained.values, None, scratch::zeroed(scores, design.num_parts()));
        if let std::borrow::Cow::Owned(total) = self.risk.examples()[index].total_scores(scores) {
            *scores = total;
        }
        self.forbidden.iter().for_each(|rules| rules.apply(self.num_items(index), scores));
        Ok(())
    }

    /// The predictions for these examples, on all threads.
    pub fn predict(&self, trained: Trained, examples: &[usize]) -> Result<Vec<Vec<usize>>> {
        let predict = |scores: &mut Vec<f64>, &index: &usize| {
            self.scores(trained, index, scores)?;
            Ok(O::labels(self.risk.examples()[index].oracle().max(scores, None)?.output))
        };
        let guesses: Vec<_> = examples.par_iter().map_init(Vec::new, predict).collect();
        guesses.into_iter().collect()
    }
}
