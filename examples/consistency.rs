//! A structure of your own, from a loss that fails to one that reaches the Bayes risk.
//!
//! Six characters are cut into words, and the annotations of one text disagree so much that none has
//! a majority. The analysis says that the hinge can then stay wrong with endless data, and which
//! losses cannot. Training bears it out.
//!
//! Run it with `cargo run --release --example consistency`.

use rand::distr::{Distribution as _, weighted::WeightedIndex};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::calibration::{Comparison, ProjectionBound};
use structmin::loss::{Hinge, LogLoss, ProjectionLoss};
use structmin::model::DenseLinear;
use structmin::ndarray::Array2;
use structmin::oracle::{DynamicProgram, ExpOracle, InferenceOracle, Recurrence, Rules};
use structmin::problem::{Example, Risk};
use structmin::solver::TrainState;
use structmin::{Error, Result};

/// Cuts this many characters into words. The default task loss counts wrong words and missed ones.
#[derive(Clone)]
struct Words(usize);

impl Recurrence for Words {
    type State = [usize; 1]; // a prefix's length
    type Piece = (usize, usize); // a word's start and end

    fn num_parts(&self) -> usize {
        self.0 * (self.0 + 1) / 2
    }

    fn goal(&self) -> [usize; 1] {
        [self.0]
    }

    fn rules(&self, [end]: [usize; 1], rules: &mut impl Rules<Self>) {
        if end == 0 {
            rules.add([], []);
        }
        for start in 0..end {
            rules.emit((start, end), [[start]], [end * (end - 1) / 2 + start]);
        }
    }

    /// A word costs its chance of being wrong, less that of being missed without it.
    fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
        costs.iter_mut().zip(marginals).for_each(|(cost, right)| *cost = 1.0 - 2.0 * right);
        Some(marginals.iter().sum())
    }
}

const INPUTS: usize = 30;
const RIVALS: usize = 10;
const SAMPLES: usize = 5000;
const LAMBDA: f64 = 1e-5;

/// Inputs whose truths are each drawn from a few rival outputs, of which none has a majority.
struct World<'a, O: InferenceOracle> {
    oracle: &'a O,
    outputs: &'a [O::Output],
    chances: Vec<Vec<f64>>,
    examples: Vec<Example<Array2<f64>, O>>,
    model: DenseLinear,
}

/// Each input has its own feature, so the model can give any scores and only the loss can be at fault.
fn features(input: usize) -> Array2<f64> {
    Array2::from_shape_fn((1, INPUTS), |(_, feature)| f64::from(feature == input))
}

impl<'a, O: InferenceOracle<Output: Clone> + Clone> World<'a, O> {
    fn generate(oracle: &'a O, outputs: &'a [O::Output], seed: u64) -> Result<Self> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut chances, mut examples) = (Vec::new(), Vec::new());
        while chances.len() < INPUTS {
            let mut odds = vec![0.0; outputs.len()];
            for _ in 0..RIVALS {
                odds[random.random_range(0..outputs.len())] += random.random::<f64>();
            }
            let total: f64 = odds.iter().sum();
            if odds.iter().any(|odd| *odd >= total / 2.0) {
                continue;
            }
            // Equal samples become one example with a weight.
            let (draw, mut counts) =
                (WeightedIndex::new(&odds).map_err(Error::user)?, vec![0; odds.len()]);
            draw.sample_iter(&mut random).take(SAMPLES).for_each(|truth| counts[truth] += 1);
            for (truth, count) in outputs.iter().zip(counts).filter(|(_, count)| *count > 0) {
                let example = Example::new(features(chances.len()), oracle.clone(), truth.clone());
                examples
                    .push(example.with_weight((count * outputs.len()) as f64 / SAMPLES as f64)?);
            }
            chances.push(odds.iter().map(|odd| odd / total).collect());
        }
        Ok(Self {
            oracle,
            outputs,
            chances,
            examples,
            model: DenseLinear::new(INPUTS, oracle.num_parts())?,
        })
    }

    /// The expected task loss over that of the best outputs, averaged over the inputs.
    fn excess_risk(&self, predict: impl Fn(&Array2<f64>) -> Result<O::Output>) -> Result<f64> {
        let mut total = 0.0;
        for (input, chances) in self.chances.iter().enumerate() {
            let risk = |output: &O::Output| {
                let losses = self.outputs.iter().map(|truth| self.oracle.task_loss(truth, output));
                losses.zip(chances).map(|(loss, chance)| loss * chance).sum::<f64>()
            };
            total += risk(&predict(&features(input))?)
                - self.outputs.iter().map(risk).fold(f64::INFINITY, f64::min);
        }
        Ok(total / INPUTS as f64)
    }
}

/// Tighter than the default, so that what is left is the loss's fault and not the solver's.
fn precisely(state: TrainState) -> TrainState {
    state.tolerance(1e-5)
}

/// The excess risks of the hinge and of the projection loss, which need only max.
fn from_max<O>(world: &World<O>) -> Result<[f64; 2]>
where
    O: InferenceOracle<Output: Clone + Send + Sync> + Clone + Send + Sync,
{
    let risk = Risk::new(world.model.clone(), world.examples.clone(), Hinge, LAMBDA)?;
    let hinge = risk.train_with(precisely)?;
    let projection = risk.with_loss(ProjectionLoss::default()).train_with(precisely)?;
    Ok([
        world.excess_risk(|input| hinge.predict(input, world.oracle))?,
        world.excess_risk(|input| Ok(projection.least_risk(input, world.oracle)?.output))?,
    ])
}

/// The excess risks of the log loss, with its best output and with that of least risk.
fn from_marginals<O>(world: &World<O>) -> Result<[f64; 2]>
where
    O: ExpOracle<Output: Clone + Send + Sync> + Clone + Send + Sync,
{
    let risk = Risk::new(world.model.clone(), world.examples.clone(), LogLoss, LAMBDA)?;
    let trained = risk.train_with(precisely)?;
    Ok([
        world.excess_risk(|input| trained.predict(input, world.oracle))?,
        world.excess_risk(|input| Ok(trained.least_risk(input, world.oracle)?.output))?,
    ])
}

fn print_risks([hinge, projection]: [f64; 2], [likeliest, log]: [f64; 2]) {
    println!(
        "Excess risk over Bayes, after training on {SAMPLES} samples for each of {INPUTS} inputs:"
    );
    println!("  hinge, best output           {hinge:.4}");
    println!("  log loss, best output        {likeliest:.4}");
    println!("  log loss, least risk         {log:.4}");
    println!("  projection loss, least risk  {projection:.4}");
}

fn main() -> Result<()> {
    let words = DynamicProgram::new(Words(6))?;
    let comparison = Comparison::new(&words)?;
    println!("{comparison}");

    let world = World::generate(&words, comparison.outputs(), 1)?;
    print_risks(from_max(&world)?, from_marginals(&world)?);

    let bound = ProjectionBound::new(&DynamicProgram::new(Words(40))?)?;
    println!(
        "\nOn 40 characters, an excess projection loss of 0.001 allows an excess risk of at most {:.2}.",
        bound.task_risk_bound(0.001)
    );
    Ok(())
}

/// The analysis and the trained models agree on which losses reach the Bayes risk.
#[cfg(test)]
fn assert_story<Y: std::fmt::Debug>(
    comparison: &Comparison<Y>,
    by_max: [f64; 2],
    by_marginals: [f64; 2],
) {
    use structmin::calibration::Decoder;

    println!("{comparison}");
    print_risks(by_max, by_marginals);
    let ([hinge, projection], [_, log]) = (by_max, by_marginals);
    assert!(hinge > 0.1 && comparison.hinge().level.value > hinge);
    assert!(projection < 0.01 && log < 0.01);
    for choice in comparison.choices().iter().filter(|choice| choice.decoder == Decoder::Risk) {
        assert!(choice.is_consistent(), "{choice:?}");
    }
}

#[test]
fn segmentations_reach_the_bayes_risk_but_not_by_the_hinge() -> Result<()> {
    let words = DynamicProgram::new(Words(6))?;
    structmin::oracle::Conformance::new(&words).with_top_k().with_exp().check()?;
    let comparison = Comparison::new(&words)?;
    let world = World::generate(&words, comparison.outputs(), 1)?;
    assert_story(&comparison, from_max(&world)?, from_marginals(&world)?);
    Ok(())
}

#[test]
fn so_do_matchings() -> Result<()> {
    use structmin::oracle::{Listed, Matching};

    let matching = Matching::new(4, 4)?;
    let comparison = Comparison::new(&matching)?;
    let (outputs, judge) = (comparison.outputs(), matching.clone());
    // A matching has no marginals, but a list of them has.
    let pairs = |output: &Vec<Option<usize>>| {
        Vec::from_iter(
            output.iter().flatten().enumerate().map(|(row, column)| (4 * row + column, 1.0)),
        )
    };
    let listed = Listed::new(16, outputs.to_vec(), pairs, move |truth, output| {
        judge.task_loss(truth, output)
    })?;
    let by_max = from_max(&World::generate(&matching, outputs, 1)?)?;
    assert_story(&comparison, by_max, from_marginals(&World::generate(&listed, outputs, 1)?)?);
    Ok(())
}
