//! Chooses λ, the loss, the temperature and the decoder on held-out examples, along warm-started paths.

use super::decoders::DecoderChoice;
use super::defaults::{TAGGER_TOLERANCE, as_printed};
use super::objective::Part;
use super::solvers::Solution;
use super::task_oracle::TaskOracle;
use super::trials::{TrialId, Trials};
use crate::Result;
use crate::problem::FiniteSum;
use crate::task::{Choice, LossKind, TaskKind};

/// A path is a series of trials under one loss. It changes λ by `FACTOR`, at most `MAX_STEPS` times
/// each way from the default λ.
pub(super) const FACTOR: f64 = 3.0;
pub(super) const MAX_STEPS: i32 = 7;

/// When to stop a path. A direction is given up after `patience` steps in a row that gain less than
/// `gain` standard errors. Held-out scores are noisy, so another λ must beat the default by
/// `margin` standard errors.
pub(super) struct PathRule {
    gain: f64,
    pub patience: usize,
    margin: f64,
}

/// Gains shrink along a path, so after a small gain the next is usually noise. Trials on a table
/// are cheap enough to check that. Trials on sequences and texts stop early, which adds noise.
const COSTLY_RULE: PathRule = PathRule { gain: 2.0, patience: 1, margin: 2.0 };
pub(super) const TABLE_RULE: PathRule = PathRule { gain: 0.0, patience: 2, margin: 1.0 };

/// Accuracy on classes is noisy, and a constant prediction can tie with it. So unless one trial
/// leads by this many standard errors, the log loss decides. For sequences and costs, it only
/// breaks exact ties.
const CLASS_NOISE: f64 = 2.0;

/// A model must beat a constant by this many standard errors, or that is reported.
const CLEAR_LEAD: f64 = 2.0;

/// The hinge is consistent where some label has a majority. If its loss on the training sequences is
/// below this share of a constant's task loss, that holds nearly everywhere, and no other loss is tried.
const FITTED: f64 = 0.5;

/// Where trials are costly, a path under the hinge ends at its first trial if the error rate is
/// below `FEW_ERRORS` and the loss is below `LOSS_SHARE` of the objective.
const FEW_ERRORS: f64 = 0.1;
const LOSS_SHARE: f64 = 0.7;

/// The result of a search. The caller fills in `choice.reason`.
pub(super) struct SearchResult {
    pub loss: LossKind,
    pub lambda: f64,
    /// The chosen λ divided by the first.
    pub factor: f64,
    pub score: f64,
    pub temperature: f64,
    pub verdict: Option<DecoderChoice>,
    pub choice: Choice,
    /// A trial under that loss to warm-start from, and the examples that it trained on.
    pub warm: Option<(Solution, Part)>,
}

/// The best of the trials under one loss.
struct Path {
    loss: LossKind,
    /// The number of factors between the first λ and this one.
    step: i32,
    lambda: f64,
    trial: TrialId,
}

struct PathSearch<'a, O: TaskOracle> {
    trials: Trials<'a, O>,
    is_costly: bool,
    /// Whether the examples are rows, and no costs score them.
    has_classes: bool,
    moves_lambda: bool,
}

/// `starts` has the losses to try, the default first, each with its first λ.
pub(super) fn run<O: TaskOracle>(
    trials: Trials<O>,
    starts: &[(LossKind, f64)],
    moves_lambda: bool,
    compares_decoders: bool,
) -> Result<SearchResult> {
    let (scorer, interrupt) = (trials.scorer, &trials.options.interrupt);
    let kind = scorer.structure.kind;
    let has_classes = kind != TaskKind::Sequence && !scorer.metric.has_costs();
    let is_costly = trials.options.data.is_costly();
    let mut search = PathSearch { trials, is_costly, has_classes, moves_lambda };
    let mut best = search.path(starts[0])?;
    // The hinge is consistent for each label of a set, which is on or off.
    let fitted = FITTED * scorer.constant_loss()?;
    let is_consistent = |run: &Solution| kind == TaskKind::Multilabel || run.mean_loss() <= fitted;
    let is_settled =
        search.is_costly && search.trials.last_run(best.loss).is_some_and(is_consistent);
    for &start in starts[1..].iter().filter(|_| !is_settled && !interrupt.is_raised()) {
        let path = match search.path(start) {
            // Skip a loss that fails, as for lack of memory. On a cluster the ranks could not agree
            // to do so.
            Err(_) if scorer.risk.share().is_none() => continue,
            path => path?,
        };
        // For classes the other loss is the log loss. It wins unless it is clearly worse, because
        // it learns probabilities from all rows and not only through a temperature.
        let is_better = match has_classes {
            true => !search.beats(best.trial, path.trial, TABLE_RULE.margin)?,
            false => search.beats(path.trial, best.trial, 0.0)?,
        };
        if is_better {
            best = path;
        }
    }
    let (mut trials, Path { loss, step, lambda, trial }) = (search.trials, best);
    let temperature = trials.calibration(trial)?.temperature;
    let verdict = if compares_decoders { trials.verdict(trial)? } else { None };
    let (tallies, constant, communicator) =
        (trials.tallies(trial), trials.constant()?, scorer.communicator());
    let calls = scorer.risk.oracle_calls().pool(communicator)?.total();
    let choice = Choice {
        reason: String::new(),
        metric: Some(scorer.metric.name().into()),
        held_out: tallies.0.len(),
        trials: trials.record(),
        beats_constant: moves_lambda.then(|| tallies.leads(&constant, CLEAR_LEAD)),
        oracle_passes: calls as f64 / communicator.examples(scorer.truths.len()) as f64,
    };
    let (factor, score) = (FACTOR.powi(step), tallies.score());
    let warm = trials.into_last_run(loss);
    Ok(SearchResult { loss, lambda, factor, score, temperature, verdict, choice, warm })
}

impl<O: TaskOracle> PathSearch<'_, O> {
    /// Whether another λ has little to gain. A smaller one helps a model that fits poorly, and a larger one a model that errs.
    fn is_settled(&self, loss: LossKind, trial: TrialId) -> bool {
        let Some(run) = self.trials.last_run(loss) else { return false };
        self.trials.errors(trial) < FEW_ERRORS
            && run.mean_loss() < LOSS_SHARE * run.training.objective
    }

    /// Whether one trial is better than the other by more than this many standard errors.
    fn beats(&mut self, one: TrialId, other: TrialId, errors: f64) -> Result<bool> {
        let noise = if self.has_classes { CLASS_NOISE } else { 0.0 };
        let (tallies, others) = (self.trials.tallies(one), self.trials.tallies(other));
        if one == other || tallies.leads(others, noise) || others.leads(tallies, noise) {
            return Ok(tallies.leads(others, errors));
        }
        let others = self.trials.calibration(other)?.log_loss.clone();
        Ok(self.trials.calibration(one)?.log_loss.leads(&others, errors))
    }

    /// Searches λ under one loss. It starts one step above the first λ, where training from zero is
    /// quick, and goes down. If that largest λ stays the best, it goes up too.
    fn path(&mut self, (loss, first): (LossKind, f64)) -> Result<Path> {
        if !self.moves_lambda {
            return Ok(Path { loss, step: 0, lambda: first, trial: self.trials.run(loss, first)? });
        }
        let PathRule { gain, patience, margin } =
            if self.is_costly { COSTLY_RULE } else { TABLE_RULE };
        let lambda = |step: i32| as_printed(first * FACTOR.powi(step));
        let alone = (self.is_costly && loss == LossKind::Hinge)
            .then(|| self.trials.run(loss, first))
            .transpose()?;
        if let Some(trial) = alone.filter(|&trial| self.is_settled(loss, trial)) {
            return Ok(Path { loss, step: 0, lambda: first, trial });
        }
        let above = self.trials.run(loss, lambda(1))?;
        let at_first = alone.map_or_else(|| self.trials.run(loss, first), Ok)?;
        let mut best = if self.beats(above, at_first, 0.0)? { (1, above) } else { (0, at_first) };
        for (direction, mut step, last, before) in
            [(-1, 0, at_first, above), (1, 1, above, at_first)]
        {
            let mut misses = usize::from(!self.beats(last, before, gain)?);
            while misses < patience
                && i32::abs(step) < MAX_STEPS
                && !self.trials.options.interrupt.is_raised()
            {
                step += direction;
                let trial = self.trials.run(loss, lambda(step))?;
                misses = if self.beats(trial, best.1, gain)? { 0 } else { misses + 1 };
                if self.beats(trial, best.1, 0.0)? {
                    best = (step, trial);
                }
            }
            if best.0 != 1 {
                break;
            }
        }
        let mut is_clear = self.beats(best.1, at_first, margin)?;
        // Trials stop early, near the previous λ's optimum, which hides overfitting. So a smaller λ
        // that wins is retrained to the final tolerance and compared again.
        if is_clear && loss == LossKind::Hinge && self.is_costly {
            for step in best.0..0 {
                best = (step, self.trials.run_to(TAGGER_TOLERANCE, loss, lambda(step))?);
                is_clear = self.beats(best.1, at_first, margin)?;
                if is_clear {
                    break;
                }
            }
        }
        let (step, trial) = if is_clear { best } else { (0, at_first) };
        Ok(Path { loss, step, lambda: lambda(step), trial })
    }
}
