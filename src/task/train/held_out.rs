//! A trial's scores on examples that it did not train on, and the temperature that suits them.

use serde::{Deserialize, Serialize};

use super::eval_metric::{Tallies, Tally};
use super::scorer::Scorer;
use super::task_oracle::TaskOracle;
use crate::oracle::OracleKind;
use crate::task::corpus::encoded::UNLABELLED;
use crate::task::predict::temperature::{best_temperature, log_loss};
use crate::task::prepare::weights::SolverWeights;
use crate::task::{LossKind, TaskKind};
use crate::{Result, parallel};

/// Only a temperature is fitted, so a sample of `MAX_ITEMS` items is plenty. It is smaller if it
/// would have over `MAX_SCORES` scores.
const MAX_ITEMS: usize = 10_000;
const MAX_SCORES: usize = 1 << 21;

/// Fewer examples are not worth waking a thread for.
const MIN_PER_THREAD: usize = 32;

type Search<'a, R> = dyn Fn(usize, usize, &[f64]) -> Result<R> + Sync + 'a;

/// The scores of one fold's sample.
#[derive(Serialize, Deserialize)]
pub(super) struct HeldOut {
    /// The scores of plain transitions, which all examples share.
    shared: Vec<f32>,
    /// Each example's place in the risk, and its other scores.
    examples: Vec<(usize, Vec<f32>)>,
}

/// The best temperature, and the log loss of each example's true labels at it.
#[derive(Serialize, Deserialize)]
pub(super) struct TrialCalibration {
    pub temperature: f64,
    pub log_loss: Tallies,
}

impl HeldOut {
    pub fn new<O: TaskOracle>(
        scorer: &Scorer<O>,
        trained: SolverWeights,
        held: &[usize],
    ) -> Result<Self> {
        let structure = scorer.structure;
        let per_item = structure.width * if structure.has_pairs { structure.width } else { 1 };
        let items: usize = held.iter().map(|&index| scorer.num_items(index)).sum();
        let stride = items.div_ceil((MAX_SCORES / per_item).clamp(1, MAX_ITEMS));
        let (shared_len, mut scores) = (structure.shape(0)?.shared, Vec::new());
        let narrow = |scores: &[f64]| Vec::from_iter(scores.iter().map(|&score| score as f32));
        let mut examples = Vec::new();
        for &index in held.iter().step_by(stride.max(1)) {
            scorer.scores(trained, index, &mut scores)?;
            examples.push((index, narrow(&scores[..scores.len() - shared_len])));
        }
        Ok(Self { shared: narrow(&scores[scores.len().saturating_sub(shared_len)..]), examples })
    }

    /// The places of its examples in the risk.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.examples.iter().map(|example| example.0)
    }

    /// Runs `search` on the examples of all `folds`, and counts each as an oracle call of this
    /// `kind`. It gets the example's position among them, its index in the risk, and its scores.
    pub fn map<O: TaskOracle, R: Send>(
        scorer: &Scorer<O>,
        folds: &[Self],
        kind: OracleKind,
        search: impl Fn(usize, usize, &[f64]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let calls = scorer.risk.call_counter();
        Self::map_scores(folds, &|position, index, scores| {
            calls.count(kind, false);
            search(position, index, scores)
        })
    }

    /// It does not know the oracle, so that it is compiled once for all.
    fn map_scores<R: Send>(folds: &[Self], search: &Search<R>) -> Result<Vec<R>> {
        let examples =
            folds.iter().flat_map(|fold| fold.examples.iter().map(move |example| (fold, example)));
        let examples = Vec::from_iter(examples.enumerate());
        let runs = parallel::try_map(examples.chunks(MIN_PER_THREAD), |run| {
            let of_example =
                |&(position, (fold, (index, unshared))): &(_, (&Self, &(_, Vec<f32>)))| {
                    let scores = unshared.iter().chain(&fold.shared).map(|&score| f64::from(score));
                    search(position, *index, &Vec::from_iter(scores))
                };
            run.iter().map(of_example).collect::<Result<Vec<R>>>()
        })?;
        Ok(runs.into_iter().flatten().collect())
    }

    /// For each example, the probability of each known label or possible member, and whether it is true.
    fn forecasts<O: TaskOracle>(
        scorer: &Scorer<O>,
        folds: &[Self],
        temperature: f64,
    ) -> Result<Vec<Vec<(f64, bool)>>> {
        let (structure, width) = (scorer.structure, scorer.structure.width);
        Self::map(scorer, folds, OracleKind::Exp, |_, place, scores| {
            let marginals = structure.marginals(scorer.num_items(place), scores, temperature)?;
            let truth = &scorer.truths[place].0;
            if structure.kind == TaskKind::Multilabel {
                return Ok((0..width)
                    .map(|label| (marginals[label], truth.contains(&label)))
                    .collect());
            }
            let known = truth.iter().enumerate().filter(|&(_, &label)| label != UNLABELLED);
            Ok(known.map(|(item, label)| (marginals[item * width + label], true)).collect())
        })
    }
}

impl TrialCalibration {
    pub fn fit<O: TaskOracle>(
        scorer: &Scorer<O>,
        loss: LossKind,
        folds: &[HeldOut],
    ) -> Result<Self> {
        let tallies = |temperature| -> Result<Tallies> {
            let forecasts = HeldOut::forecasts(scorer, folds, temperature)?;
            let local: usize = forecasts.iter().map(Vec::len).sum();
            let count = scorer.communicator().sums([local as f64])?[0] as usize;
            let tally = |(place, forecasts): (usize, &Vec<(f64, bool)>)| {
                let loss: f64 = forecasts
                    .iter()
                    .map(|&(probability, is_true)| log_loss(probability, is_true, count))
                    .sum();
                let weight = scorer.truths[place].1;
                Tally { gain: -weight * loss, size: weight * forecasts.len() as f64 }
            };
            let places = folds.iter().flat_map(HeldOut::places);
            Tallies::of(scorer.communicator(), places.zip(&forecasts).map(tally))
        };
        let mut temperature = best_temperature(&|temperature| Ok(tallies(temperature)?.score()))?;
        if loss == LossKind::Log {
            // The log loss is calibrated already, so take the temperature nearest to 1 that is
            // within one standard error of the best. The loss grows quadratically with the distance
            // in log temperature, and its standard error linearly.
            let (gain, error) = tallies(temperature)?.lead(&tallies(1.0)?);
            temperature = if gain > error { temperature.powf(1.0 - error / gain) } else { 1.0 };
        }
        Ok(Self { temperature, log_loss: tallies(temperature)? })
    }
}
