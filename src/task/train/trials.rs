//! Trains to a loose tolerance on a subset of the examples, and scores the rest.

use argmin::core::State;
use argmin::core::checkpointing::Checkpoint;
use serde::{Deserialize, Serialize};

use super::decoders::DecoderChoice;
use super::eval_metric::{Tallies, known, mistakes};
use super::held_out::{HeldOut, TrialCalibration};
use super::objective::Part;
use super::scorer::Scorer;
use super::solvers::{RunInputs, Solution};
use super::task_oracle::{TaskOracle, train};
use super::{identity, patterns, split};
use crate::oracle::OracleKind;
use crate::problem::FiniteSum;
use crate::solver::settings::settings;
use crate::solver::{CheckpointFile, TrainState};
use crate::task::prepare::preprocessing::Preprocessing;
use crate::task::{LossKind, SolverKind, TaskKind, TrainOptions, Trial};
use crate::{Error, Result, parallel};

/// The examples are split into at least `PARTS` parts. Parts are held out in turn until about
/// `HELD_OUT_ITEMS` items have been scored.
pub(super) const PARTS: usize = 5;
const HELD_OUT_ITEMS: usize = 2000;

/// A trial that has not reached its tolerance ends after this many passes.
const MAX_PASSES: f64 = 30.0;

/// Partly labelled data has no duality gap to stop at, so its trials get this many passes.
const PARTIAL_PASSES: f64 = 9.0;

struct Fold {
    part: Part,
    held: Vec<usize>,
}

/// What a trial found on the held-out examples.
#[derive(Serialize, Deserialize)]
struct Outcome {
    loss: LossKind,
    lambda: f64,
    tallies: Tallies,
    /// The share of the true labels that it has missed.
    errors: f64,
    /// The held-out scores. Fitting a temperature and a decoder takes oracle calls, so it is put
    /// off until needed.
    scores: Vec<HeldOut>,
    calibration: Option<TrialCalibration>,
}

/// The results of the trials so far. A checkpoint holds them, and a resumed search replays them in
/// order.
#[derive(Default, Serialize, Deserialize)]
struct Journal {
    outcomes: Vec<Outcome>,
    /// Runs to warm-start from: the first fold's last run under each earlier loss, and then each
    /// fold's last run under the latest loss.
    runs: Vec<Solution>,
}

/// A trial, by its place in the order in which they ran.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct TrialId(usize);

pub(super) struct Trials<'a, O: TaskOracle> {
    pub scorer: &'a Scorer<'a, O>,
    pub options: &'a TrainOptions,
    folds: Vec<Fold>,
    journal: Journal,
    /// How many trials have been asked for.
    asked: usize,
    file: Option<CheckpointFile>,
}

impl<'a, O: TaskOracle> Trials<'a, O> {
    pub fn new(
        scorer: &'a Scorer<'a, O>,
        data: &Preprocessing,
        options: &'a TrainOptions,
    ) -> Result<Self> {
        let (kind, copies) = (scorer.structure.kind, &data.copies);
        let firsts = Vec::from_iter(scorer.truths.iter().map(|truth| truth.0.first().copied()));
        let items: usize = copies.firsts().map(|index| scorer.num_items(index)).sum();
        let items = scorer.communicator().sums([items as f64])?[0] as usize;
        let parts = (items / settings().part_items)
            .min(settings().most_parts)
            .min(copies.distinct)
            .max(PARTS);
        let fold_of = split::assign_folds(kind, &firsts, copies, (parts, options.seed));
        let fold = |fold: usize| {
            let (held, part): (_, Vec<_>) =
                (0..firsts.len()).partition(|&index| fold_of[index] == fold);
            Ok(Fold { part: Part::of(scorer.risk, part)?, held })
        };
        let folds = (0..(PARTS * HELD_OUT_ITEMS).div_ceil(items).min(PARTS))
            .map(fold)
            .collect::<Result<_>>()?;
        let open = |path| -> Result<CheckpointFile> {
            let file = CheckpointFile::new(path, scorer.risk)?
                .with_tag(identity::of_trials(options, data))
                .saving_too(String::new(), scorer.risk.call_counter(), None);
            Ok(if options.resumes { file.resuming(|limits| limits) } else { file })
        };
        let file = options.checkpoint.as_ref().map(open).transpose()?;
        let saved = file.as_ref().map(Checkpoint::load).transpose()?.flatten();
        let journal = saved.map(|(journal, _)| journal).unwrap_or_default();
        Ok(Self { scorer, options, folds, journal, asked: 0, file })
    }

    fn held(&self) -> Vec<usize> {
        self.folds.iter().flat_map(|fold| &fold.held).copied().collect()
    }

    /// The tallies of the best constant prediction.
    pub fn constant(&self) -> Result<Tallies> {
        self.scorer.constant_tallies(&self.held())
    }

    pub fn tallies(&self, trial: TrialId) -> &Tallies {
        &self.journal.outcomes[trial.0].tallies
    }

    pub fn errors(&self, trial: TrialId) -> f64 {
        self.journal.outcomes[trial.0].errors
    }

    pub fn calibration(&mut self, trial: TrialId) -> Result<&TrialCalibration> {
        let Outcome { loss, scores, calibration, .. } = &mut self.journal.outcomes[trial.0];
        Ok(match calibration {
            Some(known) => known,
            None => calibration.insert(TrialCalibration::fit(self.scorer, *loss, scores)?),
        })
    }

    /// Which decoder does better with this trial's scores, at its temperature.
    pub fn verdict(&mut self, trial: TrialId) -> Result<Option<DecoderChoice>> {
        let temperature = self.calibration(trial)?.temperature;
        let Outcome { loss, scores, .. } = &self.journal.outcomes[trial.0];
        DecoderChoice::of_trial(self.scorer, scores, *loss, temperature)
    }

    /// Each setting that was tried, with its last result.
    pub fn record(&self) -> Vec<Trial> {
        let mut record = Vec::<Trial>::new();
        for &Outcome { loss, lambda, ref tallies, ref calibration, .. } in &self.journal.outcomes {
            let log_loss = calibration.as_ref().map(|fitted| fitted.log_loss.score());
            let trial = Trial { loss, lambda, score: tallies.score(), log_loss };
            match record.iter_mut().find(|seen| (seen.loss, seen.lambda) == (loss, lambda)) {
                Some(earlier) => *earlier = trial,
                None => record.push(trial),
            }
        }
        record
    }

    /// The first fold's last run under this loss.
    pub fn last_run(&self, loss: LossKind) -> Option<&Solution> {
        self.journal.runs.iter().find(|run| run.training.loss == loss)
    }

    /// As [`last_run`](Self::last_run), with the examples that the run trained on.
    pub fn into_last_run(self, loss: LossKind) -> Option<(Solution, Part)> {
        let run = self.journal.runs.into_iter().find(|run| run.training.loss == loss)?;
        Some((run, self.folds[0].part.clone()))
    }

    /// Runs a trial. `lambda` is for all examples, and each fold is trained at the same λ·n.
    pub fn run(&mut self, loss: LossKind, lambda: f64) -> Result<TrialId> {
        let is_costly = self.options.data.is_costly();
        let gaps = if is_costly { settings().costly_gaps } else { settings().table_gaps };
        self.run_to(gaps[usize::from(loss != LossKind::Hinge)], loss, lambda)
    }

    /// As [`run`](Self::run), to the relative `gap` given.
    pub fn run_to(&mut self, gap: f64, loss: LossKind, lambda: f64) -> Result<TrialId> {
        match self.journal.outcomes.get(self.asked) {
            Some(saved) if (saved.loss, saved.lambda) == (loss, lambda) => {}
            Some(_) => return Err(Error::internal("this trial failed before the checkpoint")),
            None => {
                let outcome = self.train(gap, loss, lambda)?;
                let score = outcome.tallies.score();
                self.options.on_trial.0(&Trial { loss, lambda, score, log_loss: None });
                self.journal.outcomes.push(outcome);
                if let Some(file) =
                    self.file.as_ref().filter(|_| !self.options.interrupt.is_raised())
                {
                    // Ignore a failure here: the final run saves to the same path, and reports it.
                    let mut state = TrainState::new();
                    state.executor.iter = self.asked as u64;
                    let _ = file.save(&self.journal, &state);
                }
            }
        }
        self.asked += 1;
        Ok(TrialId(self.asked - 1))
    }

    fn train(&mut self, gap: f64, loss: LossKind, lambda: f64) -> Result<Outcome> {
        let (scorer, options, runs) = (self.scorer, self.options, &mut self.journal.runs);
        let mut earlier =
            Vec::from_iter(runs.extract_if(.., |run| run.training.loss == loss).map(Some));
        earlier.resize_with(self.folds.len(), || None);
        runs.dedup_by_key(|run| run.training.loss);
        let risk = scorer.risk;
        let train_fold = |(Fold { part, held }, earlier): (&Fold, Option<Solution>)| {
            let scale = part.factor;
            let options = TrainOptions {
                loss,
                l1: scale * options.l1,
                tolerance: (!options.is_partial).then_some(gap),
                passes: Some(if options.is_partial { PARTIAL_PASSES } else { MAX_PASSES }),
                checkpoint: None,
                ..options.clone()
            };
            let mut inputs =
                RunInputs { part: Some(part.clone()), is_quiet: true, ..RunInputs::default() };
            match earlier {
                Some(run) => inputs.go_on_from(run, None),
                None if options.solver() == SolverKind::Dual => {
                    inputs.dual = patterns::compact_dual(risk)?
                }
                None => {}
            }
            let run = train(&risk.clone().with_lambda(scale * lambda)?, &options, inputs)?;
            held.iter().for_each(|_| risk.call_counter().count(OracleKind::Max, false));
            Ok((
                scorer.predict(run.trained(), held)?,
                HeldOut::new(scorer, run.trained(), held)?,
                run,
            ))
        };
        let results: Result<Vec<_>> = match risk.share() {
            None => parallel::try_map(self.folds.iter().zip(earlier), train_fold),
            Some(_) => self.folds.iter().zip(earlier).map(train_fold).collect(),
        };
        let (mut guesses, mut scores) = (Vec::new(), Vec::new());
        for (fold_guesses, fold_scores, run) in results? {
            guesses.extend(fold_guesses);
            scores.push(fold_scores);
            runs.push(run);
        }
        let held = self.held();
        let truths = || held.iter().map(|&index| &scorer.truths[index].0);
        let tallies = scorer.tallies(&held, &guesses)?;
        let wrong = truths().zip(&guesses).map(|(truth, guess)| mistakes(truth, guess)).sum();
        let labels = truths().map(|truth| known(truth).count() as f64).sum();
        let [wrong, labels] = scorer.communicator().sums([wrong, labels])?;
        let errors = if scorer.structure.kind == TaskKind::Multilabel {
            tallies.score()
        } else {
            wrong / labels
        };
        Ok(Outcome { loss, lambda, tallies, errors, scores, calibration: None })
    }
}
