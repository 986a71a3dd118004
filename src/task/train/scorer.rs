//! Predicts for the examples of a risk, as the finished model would.

use ndarray::ArcArray2;

use super::eval_metric::{EvalMetric, Tallies, WeightedLabels};
use super::task_oracle::{HingeRisk, TaskOracle};
use crate::cluster::Communicator;
use crate::problem::{FiniteSum, SparseSteps};
use crate::task::TaskKind;
use crate::task::predict::risk::TargetLoss;
use crate::task::predict::rules::SchemeRules;
use crate::task::prepare::weights::SolverWeights;
use crate::task::structure::Structure;
use crate::{Result, parallel, scratch};

/// A risk, with all that is needed to score predictions of its examples.
pub(super) struct Scorer<'a, O: TaskOracle> {
    pub risk: &'a HingeRisk<O>,
    pub structure: Structure,
    /// What the risk adds to the scores of the finished model.
    pub offset: f64,
    pub forbidden: Option<SchemeRules>,
    /// The costs that the finished model keeps, without class weights.
    pub costs: Option<&'a ArcArray2<f64>>,
    pub metric: &'a EvalMetric,
    pub truths: &'a [WeightedLabels],
}

impl<O: TaskOracle> Scorer<'_, O> {
    pub fn communicator(&self) -> Communicator<'_> {
        Communicator(self.risk.share())
    }

    pub fn target_loss(&self) -> TargetLoss<'_> {
        TargetLoss::of(
            self.structure.kind,
            self.costs,
            self.forbidden.as_ref().map(|rules| &rules.roles),
        )
    }

    /// The weighted sum of `of(index)` over the examples of all ranks.
    pub fn total(&self, of: impl Fn(usize) -> f64) -> Result<f64> {
        let terms = self.truths.iter().enumerate().map(|(index, truth)| truth.1 * of(index));
        Ok(self.communicator().sums([terms.sum()])?[0])
    }

    /// The mean task loss of the best constant prediction.
    pub fn constant_loss(&self) -> Result<f64> {
        let (truths, guess) =
            (self.truths, self.metric.constant(self.truths, self.communicator())?);
        let total =
            self.total(|index| self.metric.task_loss(&truths[index].0, &guess(&truths[index])))?;
        Ok(total / self.communicator().examples(truths.len()) as f64)
    }

    /// The tallies of these examples' `guesses`.
    pub fn tallies(&self, examples: &[usize], guesses: &[Vec<usize>]) -> Result<Tallies> {
        let pairs = examples.iter().zip(guesses);
        Tallies::of(
            self.communicator(),
            pairs.map(|(&index, guess)| self.metric.tally(&self.truths[index], guess)),
        )
    }

    /// The tallies of the best constant prediction.
    pub fn constant_tallies(&self, examples: &[usize]) -> Result<Tallies> {
        let constant = self.metric.constant(self.truths, self.communicator())?;
        self.tallies(
            examples,
            &Vec::from_iter(examples.iter().map(|&index| constant(&self.truths[index]))),
        )
    }

    /// The tokens of an example, or 1 for a row.
    pub fn num_items(&self, index: usize) -> usize {
        if self.structure.kind == TaskKind::Sequence { self.truths[index].0.len() } else { 1 }
    }

    /// An example's part scores, with −∞ for all that the scheme forbids.
    pub fn scores(
        &self,
        trained: SolverWeights,
        index: usize,
        scores: &mut Vec<f64>,
    ) -> Result<()> {
        let design = self.risk.design(index)?.with_pattern(trained.pattern);
        design.add_scores(trained.values, None, scratch::zeroed(scores, design.num_parts()));
        if let std::borrow::Cow::Owned(total) = self.risk.examples()[index].total_scores(scores) {
            *scores = total;
        }
        scores.iter_mut().filter(|_| self.offset != 0.0).for_each(|score| *score -= self.offset);
        self.forbidden.iter().for_each(|rules| rules.apply(self.num_items(index), scores));
        Ok(())
    }

    /// The predictions for these examples, on all threads.
    pub fn predict(&self, trained: SolverWeights, examples: &[usize]) -> Result<Vec<Vec<usize>>> {
        let predict: &(dyn Fn(&usize) -> Result<Vec<usize>> + Sync) = &|&index| {
            let mut scores = Vec::new();
            self.scores(trained, index, &mut scores)?;
            Ok(O::labels(self.risk.examples()[index].oracle().max(&scores, None)?.output))
        };
        parallel::try_map(examples, predict)
    }
}
