//! Trains roughly on parts of the examples, and scores the others.

use std::sync::Arc;

use rayon::prelude::*;

use super::metric::{Metric, Tallies, Truth};
use super::objective::{HingeRisk, TaskOracle};
use super::solvers::{RunInputs, Solution, train};
use super::{patterns, split};
use crate::oracle::OracleKind;
use crate::problem::{FiniteSum, SparseSteps};
use crate::task::prepare::weights::Trained;
use crate::task::{LossKind, TaskKind, TrainOptions};
use crate::{Result, scratch};

/// The examples are dealt into this many parts. As many are held out in turn as it takes to score so many items.
const PARTS: usize = 5;
const HELD_OUT_ITEMS: usize = 2000;

/// The gaps at which a trial ends, under the hinge and under a smooth loss. They are enough to rank the trials.
const SEQUENCE_GAPS: [f64; 2] = [0.45, 0.05];
const TABLE_GAPS: [f64; 2] = [0.03, 0.01];

/// At so wide a gap, further outputs from an oracle call cost more time than they save. The last run goes on with it.
const SEQUENCE_TOP_K: usize = 3;

/// A trial that has not got there ends after this many passes.
const MAX_PASSES: f64 = 30.0;

/// Partly labelled data has no gap to go by.
const PARTIAL_PASSES: f64 = 9.0;

/// A risk with what scoring its examples takes.
pub(super) struct Scorer<'a, O: TaskOracle> {
    pub risk: &'a HingeRisk<O>,
    pub metric: &'a Metric,
    pub truths: &'a [Truth],
}

impl<O: TaskOracle> Scorer<'_, O> {
    /// The predictions for these examples, on all threads.
    pub fn predict(&self, trained: Trained, examples: &[usize]) -> Result<Vec<Vec<usize>>> {
        let predict = |buffer: &mut Vec<f64>, &index: &usize| {
            let (design, example) = (
                self.risk.design(index)?.with_pattern(trained.pattern),
                &self.risk.examples()[index],
            );
            design.add_scores(trained.values, None, scratch::zeroed(buffer, design.num_parts()));
            Ok(O::labels(example.oracle().max(&example.total_scores(buffer), None)?.output))
        };
        let guesses: Vec<_> = examples.par_iter().map_init(Vec::new, predict).collect();
        guesses.into_iter().collect()
    }
}

pub(super) struct Fold {
    pub part: Arc<[usize]>,
    held: Vec<usize>,
}

pub(super) struct Trials<'a, O: TaskOracle> {
    scorer: &'a Scorer<'a, O>,
    options: &'a TrainOptions,
    kind: TaskKind,
    pub folds: Vec<Fold>,
    /// Each fold's last run, which the next under the same loss goes on from.
    pub runs: Vec<Solution>,
}

impl<'a, O: TaskOracle> Trials<'a, O> {
    pub fn new(scorer: &'a Scorer<'a, O>, options: &'a TrainOptions, kind: TaskKind) -> Self {
        let firsts = Vec::from_iter(scorer.truths.iter().map(|truth| truth.0.first().copied()));
        let fold_of = split::deal(kind, &firsts, PARTS, options.seed);
        let items = match kind {
            TaskKind::Sequence => scorer.truths.iter().map(|truth| truth.0.len()).sum(),
            _ => firsts.len(),
        };
        let fold = |fold: usize| {
            let (held, part): (_, Vec<_>) =
                (0..firsts.len()).partition(|&index| fold_of[index] == fold);
            Fold { part: part.into(), held }
        };
        let folds = (0..(PARTS * HELD_OUT_ITEMS).div_ceil(items).min(PARTS)).map(fold).collect();
        Self { scorer, options, kind, folds, runs: Vec::new() }
    }

    fn held(&self) -> impl Iterator<Item = &Truth> {
        self.folds.iter().flat_map(|fold| &fold.held).map(|&index| &self.scorer.truths[index])
    }

    /// The tallies of the best constant prediction.
    pub fn constant(&self) -> Tallies {
        let (metric, guess) = (self.scorer.metric, self.scorer.metric.constant(self.scorer.truths));
        Tallies(self.held().map(|truth| metric.tally(truth, &guess(truth))).collect())
    }

    /// Trains each fold at the λ·n that `lambda` is on all examples.
    pub fn run(&mut self, loss: LossKind, lambda: f64) -> Result<Tallies> {
        let gaps = if self.kind == TaskKind::Sequence { SEQUENCE_GAPS } else { TABLE_GAPS };
        self.run_to(gaps[usize::from(loss != LossKind::Hinge)], loss, lambda)
    }

    /// The same, to another gap.
    pub fn run_to(&mut self, gap: f64, loss: LossKind, lambda: f64) -> Result<Tallies> {
        let Scorer { risk, metric, .. } = *self.scorer;
        let (is_sequence, is_partial) = (self.kind == TaskKind::Sequence, self.options.is_partial);
        let (mut earlier, mut guesses) = (std::mem::take(&mut self.runs).into_iter(), Vec::new());
        for Fold { part, held } in &self.folds {
            let scale = risk.num_examples() as f64 / part.len() as f64;
            let options = TrainOptions {
                loss,
                l1: scale * self.options.l1,
                tolerance: (!is_partial).then_some(gap),
                passes: Some(if is_partial { PARTIAL_PASSES } else { MAX_PASSES }),
                checkpoint: None,
                top_k: self
                    .options
                    .top_k
                    .or((loss == LossKind::Hinge && is_sequence).then_some(SEQUENCE_TOP_K)),
                ..self.options.clone()
            };
            let mut inputs = RunInputs { part: Some(Arc::clone(part)), ..RunInputs::default() };
            match earlier.next().filter(|run| run.training.loss == loss) {
                Some(run) => inputs.go_on_from(run, &Vec::from_iter(0..part.len()), part.len()),
                None if loss == LossKind::Hinge => inputs.dual = patterns::growing(risk)?,
                None => {}
            }
            let run = train(&risk.clone().with_lambda(scale * lambda)?, &options, inputs)?;
            guesses.extend(self.scorer.predict(run.trained(), held)?);
            held.iter().for_each(|_| risk.call_counter().count(OracleKind::Max, false));
            self.runs.push(run);
        }
        Ok(Tallies(
            self.held().zip(guesses).map(|(truth, guess)| metric.tally(truth, &guess)).collect(),
        ))
    }
}
