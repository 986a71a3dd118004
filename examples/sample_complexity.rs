//! Runs projected averaged SGD where the Bayes risk is known, and checks Theorems 2, 5 and 6 of
//! Osokin, Bach and Lacoste-Julien against what happens. It plots how the samples grow with the
//! number of labels: those that are guaranteed to suffice, those after which the surrogate risk
//! proves the target, and those after which the target is in fact met.
//!
//! `cargo run --release --example sample_complexity -- [FILE.svg]`

use argmin::core::Executor;
use rand::distr::weighted::WeightedIndex;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use structmin::calibration::{
    Assumptions, Calibration, Constants, Envelope, HammingBits, NamedLoss, ScoreKind, Surrogate,
    TiedBlocks,
};
use structmin::loss::Quadratic;
use structmin::model::{FeatureModel, StreamModel};
use structmin::oracle::{Candidates, MomentOracle};
use structmin::problem::Stream;
use structmin::report::{Panel, Plot};
use structmin::solver::ProjectedSgd;
use structmin::{Error, Result};

const TARGET: f64 = 0.1;
const SEEDS: u64 = 8;
const BLOCKS: usize = 4;

/// Each of a few equally likely inputs, coded one-hot, has these probabilities on labels of its own.
const INPUTS: usize = 3;
const SHARES: [f64; 4] = [0.4, 0.25, 0.2, 0.15];

/// A distribution over few enough inputs and labels that every risk is a finite sum.
struct World<O: MomentOracle> {
    oracle: O,
    outputs: Vec<O::Output>,
    /// For each input, the numbers of its labels with their probabilities.
    labels: Vec<Vec<(usize, f64)>>,
    /// The basis is orthogonal, with FᵀF/k equal to this times the identity.
    curvature: f64,
    constants: Constants,
    envelope: Envelope,
}

/// Excess risks over the best that any predictor can do.
#[derive(Clone, Copy, Default)]
struct Excess {
    task: f64,
    surrogate: f64,
}

fn require(holds: bool, theorem: u32) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::user(format!("a run contradicts Theorem {theorem}"))) }
}

impl<O: MomentOracle<Output: Clone + Sync> + Clone + Sync> World<O> {
    fn new(
        oracle: O,
        outputs: Vec<O::Output>,
        labels: Vec<Vec<(usize, f64)>>,
        (loss, scores): (NamedLoss, ScoreKind),
    ) -> Result<Self> {
        let norm = |label| {
            let share = |entries: &Vec<(usize, f64)>| {
                entries.iter().filter(|entry| entry.0 == label).map(|entry| entry.1).sum::<f64>()
            };
            labels.iter().map(|entries| share(entries).powi(2)).sum::<f64>().sqrt()
        };
        let calibration = Calibration::named(loss, scores, Surrogate::Quadratic)?;
        let constants = calibration
            .constants(Assumptions::new().with_q_max((0..outputs.len()).map(norm).sum())?)?;
        let curvature =
            if scores == ScoreKind::Separable { 1.0 } else { calibration.rank().recip() };
        Ok(Self {
            oracle,
            outputs,
            labels,
            curvature,
            constants,
            envelope: calibration.envelope(&[]),
        })
    }

    fn one_hot(&self, input: usize) -> Vec<f64> {
        (0..self.labels.len()).map(|other| f64::from(other == input)).collect()
    }

    fn excess(&self, model: &FeatureModel) -> Result<Excess> {
        let (mut excess, weight) = (Excess::default(), (self.labels.len() as f64).recip());
        for (input, labels) in self.labels.iter().enumerate() {
            let scores = model.scores(&self.one_hot(input))?;
            let risk = |guess: &O::Output| -> f64 {
                labels
                    .iter()
                    .map(|&(label, share)| {
                        share * self.oracle.task_loss(&self.outputs[label], guess)
                    })
                    .sum()
            };
            let bayes = self.outputs.iter().map(risk).fold(f64::INFINITY, f64::min);
            excess.task += weight * (risk(&self.oracle.max(&scores, None)?.output) - bayes);

            // A quadratic lies above its minimum by its squared gradient over twice its curvature.
            let mut slope = vec![0.0; scores.len()];
            for &(label, share) in labels {
                let mut gradient = vec![0.0; scores.len()];
                self.oracle.mean_square(&scores, &self.outputs[label], &mut gradient)?;
                slope.iter_mut().zip(gradient).for_each(|(slope, part)| *slope += share * part);
            }
            excess.surrogate +=
                weight * slope.iter().map(|x| x * x).sum::<f64>() / (2.0 * self.curvature);
        }
        Ok(excess)
    }

    /// One run with the theory's radius and step.
    fn learn(&self, samples: f64, seed: u64) -> Result<Excess> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let choice = |labels: &Vec<(usize, f64)>| {
            WeightedIndex::new(labels.iter().map(|entry| entry.1)).map_err(Error::user)
        };
        let choices = self.labels.iter().map(choice).collect::<Result<Vec<_>>>()?;
        let draws = std::iter::repeat_with(|| {
            let input = random.random_range(0..self.labels.len());
            (
                self.one_hot(input),
                self.outputs[self.labels[input][random.sample(&choices[input])].0].clone(),
            )
        });
        let model = FeatureModel::new(self.labels.len(), self.oracle.num_parts())?;
        let solver = ProjectedSgd::new(
            model,
            self.constants.radius,
            self.constants.step(samples),
            samples as u64,
        )?;
        let state =
            Executor::new(Stream::new(draws, self.oracle.clone(), Quadratic), solver).run()?.state;
        let excess = self.excess(&state.param.ok_or(Error::NoExamples)?)?;
        require(excess.task <= self.envelope.task_risk_bound(excess.surrogate) + 1e-12, 2)?;
        Ok(excess)
    }

    fn expected_excess(&self, samples: f64) -> Result<Excess> {
        let runs = (0..SEEDS)
            .into_par_iter()
            .map(|seed| self.learn(samples, seed))
            .collect::<Result<Vec<_>>>()?;
        let mean = |of: fn(&Excess) -> f64| runs.iter().map(of).sum::<f64>() / SEEDS as f64;
        let excess = Excess { task: mean(|run| run.task), surrogate: mean(|run| run.surrogate) };
        require(excess.surrogate <= self.constants.surrogate_risk_bound(samples), 5)?;
        Ok(excess)
    }

    /// N*, the samples after which the surrogate risk proves the target, and those from which it is met.
    fn samples_needed(&self) -> Result<[f64; 3]> {
        let (mut samples, mut met_since) = (2.0_f64, None);
        loop {
            let excess = self.expected_excess(samples)?;
            met_since = met_since.or(Some(samples)).filter(|_| excess.task < TARGET);
            if excess.surrogate < self.envelope.at(TARGET) {
                return Ok([
                    self.constants.sample_size(&self.envelope, TARGET),
                    samples,
                    met_since.unwrap_or(samples),
                ]);
            }
            samples = (1.5 * samples).ceil();
        }
    }
}

/// The same distribution over 2^`bits` labels, under each loss.
fn compare_losses(bits: usize) -> Result<[[f64; 3]; 3]> {
    let (len, mut random) = (1 << bits, Xoshiro256PlusPlus::seed_from_u64(1));
    let mut own_labels = |_| {
        rand::seq::index::sample(&mut random, len, SHARES.len()).into_iter().zip(SHARES).collect()
    };
    let labels: Vec<Vec<_>> = (0..INPUTS).map(&mut own_labels).collect();
    let size = (len / BLOCKS) as u128;

    let named = (NamedLoss::zero_one(len as u128)?, ScoreKind::Free);
    let zero_one = World::new(Candidates::new(len)?, (0..len).collect(), labels.clone(), named)?;
    let members = (0..len as u128).map(|label| ((label / size) as usize, label % size)).collect();
    let named = (NamedLoss::block(BLOCKS as u128, size)?, ScoreKind::Tied);
    let block = World::new(TiedBlocks::new(BLOCKS, size, 0.0)?, members, labels.clone(), named)?;
    let sets = (0..len).map(|label| (0..bits).map(|bit| label >> bit & 1 == 1).collect()).collect();
    let hamming = World::new(
        HammingBits::new(bits)?,
        sets,
        labels,
        (NamedLoss::hamming(bits)?, ScoreKind::Separable),
    )?;
    Ok([zero_one.samples_needed()?, block.samples_needed()?, hamming.samples_needed()?])
}

/// Only on a tiny problem can N* be run. The wrong label would cost 0.4 too much.
fn run_the_guaranteed_samples() -> Result<()> {
    let (eps, named) = (0.35, (NamedLoss::zero_one(2)?, ScoreKind::Free));
    let world = World::new(Candidates::new(2)?, vec![0, 1], vec![vec![(0, 0.3), (1, 0.7)]], named)?;
    let samples = world.constants.sample_size(&world.envelope, eps).floor() + 1.0;
    let Excess { task, surrogate } = world.expected_excess(samples)?;
    let bound = world.constants.surrogate_risk_bound(samples);
    println!(
        "Two labels, N* = {samples}: excess task risk {task} < {eps}, and excess surrogate risk {surrogate:.1e} <= {bound:.1e}."
    );
    require(task < eps, 6)
}

fn main() -> Result<()> {
    run_the_guaranteed_samples()?;
    println!(
        "Samples for an excess task risk below {TARGET}:\n{:>7} {:8} {:>10} {:>10} {:>10}",
        "labels", "loss", "N*", "proved", "met"
    );
    let (sizes, losses) = ([2, 4, 6, 8], ["0-1", "block", "Hamming"]);
    let mut results = Vec::new();
    for bits in sizes {
        results.push(compare_losses(bits)?);
        for (loss, [guaranteed, proved, met]) in losses.iter().zip(results[results.len() - 1]) {
            println!("{:7} {loss:8} {guaranteed:10.1e} {proved:10} {met:10}", 1 << bits);
        }
    }
    let titles = ["guaranteed by Theorem 6", "proved by the surrogate risk", "met in fact"];
    let panel = |(kind, title)| {
        let empty = Panel::new("labels", "samples").with_title(title).with_log_x().with_log_y();
        losses.iter().enumerate().fold(empty, |panel, (loss, &name)| {
            panel.with_line(
                name,
                sizes
                    .iter()
                    .zip(&results)
                    .map(|(bits, result)| (f64::from(1 << bits), result[loss][kind])),
            )
        })
    };
    let path = std::env::args().nth(1).unwrap_or("sample_complexity.svg".into());
    Plot::new(titles.into_iter().enumerate().map::<Panel, _>(|entry: (usize, &str)| panel(entry)))
        .save(&path)?;
    println!("Every run kept to Theorems 2 and 5. The plot is in {path}.");
    Ok(())
}

#[test]
fn the_theorems_hold_and_only_the_zero_one_loss_grows_with_the_labels() {
    run_the_guaranteed_samples().unwrap();
    let [few, many] = [2, 6].map(|bits| compare_losses(bits).unwrap());
    let growth = |loss: usize| many[loss][1] / few[loss][1];
    assert!(growth(0) > 5.0 && growth(1) < 2.5 && growth(2) < growth(0), "{few:?} {many:?}");
}
