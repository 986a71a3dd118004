//! Chooses λ and the loss on held-out examples, along warm-started paths.

use std::sync::Arc;

use super::defaults::TAGGER_TOLERANCE;
use super::metric::Tallies;
use super::objective::TaskOracle;
use super::solvers::Solution;
use super::trials::{Scorer, Trials};
use crate::Result;
use crate::problem::FiniteSum;
use crate::task::{Choice, LossKind, TaskKind, TrainOptions, Trial};
use crate::weights::penalty;

/// A path moves by this factor, at most this many times each way from the rule's λ.
const FACTOR: f64 = 3.0;
const MAX_STEPS: i32 = 7;

/// A direction is given up after `patience` steps in a row that gain less than `gain` standard errors.
/// Held-out scores are noisy, so another λ must beat the rule's by `doubt` of them.
struct Pace {
    gain: f64,
    patience: usize,
    doubt: f64,
}

/// Gains shrink along a path, so after a small one the next is lost in the noise. Trials on a table
/// are cheap enough to make sure. Those on sequences are rough, which adds to their noise.
const SEQUENCE_PACE: Pace = Pace { gain: 2.0, patience: 1, doubt: 2.0 };
const TABLE_PACE: Pace = Pace { gain: 0.0, patience: 2, doubt: 1.0 };

/// A model must beat a constant by this many standard errors, or that is reported.
const CLEAR_LEAD: f64 = 2.0;

/// The hinge is consistent where some label has a majority. If its loss on the training sequences is
/// below this share of a constant's task loss, that holds nearly everywhere, and no other loss is tried.
const FITTED: f64 = 0.5;

/// The end of a search.
pub(super) struct Found {
    pub loss: LossKind,
    pub lambda: f64,
    pub choice: Choice,
    /// A run under that loss to go on from, and the examples that it had.
    pub run: Solution,
    pub part: Arc<[usize]>,
}

/// The best of the trials under one loss.
struct Path {
    loss: LossKind,
    /// The number of factors between the rule's λ and this one.
    step: i32,
    lambda: f64,
    tallies: Tallies,
    run: Solution,
}

struct Search<'a, O: TaskOracle> {
    trials: Trials<'a, O>,
    options: &'a TrainOptions,
    kind: TaskKind,
    record: Vec<Trial>,
}

/// `rule` gives the first λ of each of the `losses`, of which the first is the default.
pub(super) fn run<O: TaskOracle>(
    scorer: &Scorer<O>,
    (options, kind): (&TrainOptions, TaskKind),
    losses: &[LossKind],
    rule: impl Fn(LossKind) -> f64,
) -> Result<Found> {
    let mut search =
        Search { trials: Trials::new(scorer, options, kind), options, kind, record: Vec::new() };
    let mut best = search.path(losses[0], rule(losses[0]))?;
    let needs_others = kind != TaskKind::Sequence || !is_fitted(scorer, &best.run);
    for &loss in losses[1..].iter().filter(|_| needs_others && !options.interrupt.is_raised()) {
        // Another loss may need more memory than there is.
        match search.path(loss, rule(loss)) {
            Ok(path) if path.tallies.signed() > best.tallies.signed() => best = path,
            _ => {}
        }
    }
    let (Search { trials, record, .. }, Path { loss, step, lambda, tallies, run }) = (search, best);
    let (metric, held_out, score) = (scorer.metric.name(), tallies.0.len(), tallies.score());
    let source = match step {
        0 => "which follows from the size of the features".into(),
        1.. => format!("{} times what the size of the features suggests", FACTOR.powi(step)),
        _ => format!("1/{} of what the size of the features suggests", FACTOR.powi(-step)),
    };
    let reason = format!(
        "chose the {loss} loss at lambda = {lambda:.3e}, {source}: it has {metric} {score:.4} on {held_out} held-out examples, and none of {} other trials did clearly better",
        record.len() - 1
    );
    let choice = Choice {
        reason,
        metric: Some(metric.into()),
        held_out,
        trials: record,
        beats_constant: Some(tallies.leads(&trials.constant(), CLEAR_LEAD)),
        oracle_passes: scorer.risk.oracle_calls().total() as f64
            / scorer.risk.num_examples() as f64,
    };
    Ok(Found { loss, lambda, choice, run, part: Arc::clone(&trials.folds[0].part) })
}

fn is_fitted<O: TaskOracle>(Scorer { metric, truths, .. }: &Scorer<O>, run: &Solution) -> bool {
    let guess = metric.constant(truths);
    let total: f64 =
        truths.iter().map(|truth| truth.1 * metric.task_loss(&truth.0, &guess(truth))).sum();
    let ([squared_norm, l1_norm], training) = (penalty::norms(&run.weights), &run.training);
    let loss = training.objective - training.lambda / 2.0 * squared_norm - training.l1 * l1_norm;
    loss <= FITTED * total / truths.len() as f64
}

impl<O: TaskOracle> Search<'_, O> {
    /// Goes down from one step above the rule's λ, where a cold start is quick. If that first trial
    /// stays the best, it goes up too.
    fn path(&mut self, loss: LossKind, rule: f64) -> Result<Path> {
        let Pace { gain, patience, doubt } =
            if self.kind == TaskKind::Sequence { SEQUENCE_PACE } else { TABLE_PACE };
        let lambda = |step: i32| rule * FACTOR.powi(step);
        let (above, at_rule) = (self.trial(loss, lambda(1))?, self.trial(loss, rule)?);
        let mut best = if above.signed() > at_rule.signed() {
            (1, above.clone())
        } else {
            (0, at_rule.clone())
        };
        for (direction, mut step, last, before) in
            [(-1, 0, &at_rule, &above), (1, 1, &above, &at_rule)]
        {
            let mut misses = usize::from(!last.leads(before, gain));
            while misses < patience
                && i32::abs(step) < MAX_STEPS
                && !self.options.interrupt.is_raised()
            {
                step += direction;
                let tallies = self.trial(loss, lambda(step))?;
                misses = if tallies.leads(&best.1, gain) { 0 } else { misses + 1 };
                if tallies.signed() > best.1.signed() {
                    best = (step, tallies);
                }
            }
            if best.0 != 1 {
                break;
            }
        }
        let mut is_clear = best.1.leads(&at_rule, doubt);
        // A rough run is still near the optimum of the λ before, and hides that its own overfits.
        if is_clear && (loss, self.kind) == (LossKind::Hinge, TaskKind::Sequence) {
            for step in best.0..0 {
                best = (step, self.settle(loss, lambda(step))?);
                is_clear = best.1.leads(&at_rule, doubt);
                if is_clear {
                    break;
                }
            }
        }
        let (step, tallies) = if is_clear { best } else { (0, at_rule) };
        let run = std::mem::take(&mut self.trials.runs).swap_remove(0);
        Ok(Path { loss, step, lambda: lambda(step), tallies, run })
    }

    fn trial(&mut self, loss: LossKind, lambda: f64) -> Result<Tallies> {
        let tallies = self.trials.run(loss, lambda)?;
        self.record.push(Trial { loss, lambda, score: tallies.score() });
        Ok(tallies)
    }

    /// Repeats a trial to the last run's gap, and corrects its record.
    fn settle(&mut self, loss: LossKind, lambda: f64) -> Result<Tallies> {
        let tallies = self.trials.run_to(TAGGER_TOLERANCE, loss, lambda)?;
        let own = self.record.iter_mut().find(|own| (own.loss, own.lambda) == (loss, lambda));
        own.into_iter().for_each(|trial| trial.score = tallies.score());
        Ok(tallies)
    }
}
