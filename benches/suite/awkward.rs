//! Generated chains whose features are awkward in one way each.

use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::loss::Hinge;
use structmin::model::SparseLinear;
use structmin::oracle::Chain;
use structmin::problem::{Example, Risk};
use structmin::{Result, SparseRows};

use crate::race::Linear;

/// The sizes of a problem. The two halves of the benchmark differ in all of them.
#[derive(Clone, Copy)]
pub struct Sizes {
    seed: u64,
    examples: usize,
    len: usize,
    labels: usize,
    features: usize,
}

pub const FIRST: Sizes = Sizes { seed: 1, examples: 300, len: 8, labels: 4, features: 6 };
pub const SECOND: Sizes = Sizes { seed: 2, examples: 500, len: 5, labels: 7, features: 25 };

#[derive(Clone, Copy, PartialEq)]
pub enum Trouble {
    /// Every feature has a mean of 1,000 and a spread near 1.
    Uncentred,
    /// The features' scales run from 0.001 to 1,000.
    Scaled,
    /// A tenth of the examples, each forty times as long, whose labels and noise change slowly.
    Long,
    /// One example in a hundred has features thirty times as large, and one is thirty times as long.
    Huge,
}

pub fn chains(sizes: Sizes, trouble: Trouble) -> Result<Linear<Chain>> {
    let Sizes { seed, examples, len, labels, features } = sizes;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let centres =
        Array2::from_shape_simple_fn((labels, features), || random.random_range(-1.0..1.0));
    let centres = centres * (6.0 / features as f64).sqrt();
    let is_long = trouble == Trouble::Long;
    let (examples, persistence) = if is_long { (examples / 10, 0.95) } else { (examples, 0.4) };
    let example = |index: usize| {
        let is_huge = |place| trouble == Trouble::Huge && index % 100 == place;
        let len = len
            * if is_long {
                40
            } else if is_huge(7) {
                30
            } else {
                1
            };
        let (mut rows, mut truth) = (SparseRows::new(), Vec::new());
        let (mut label, mut noise) = (random.random_range(0..labels), Array1::zeros(features));
        for _ in 0..len {
            if !random.random_bool(persistence) {
                label = random.random_range(0..labels);
            }
            let memory: f64 = if is_long { 0.9 } else { 0.0 };
            let fresh = (1.0 - memory * memory).sqrt();
            noise.mapv_inplace(|old: f64| memory * old + fresh * random.random_range(-1.5..1.5));
            let distort = |(feature, value): (usize, f64)| match trouble {
                Trouble::Uncentred => value + 1e3,
                Trouble::Scaled => {
                    value * 1e6f64.powf(feature as f64 / (features - 1) as f64 - 0.5)
                }
                _ => value * if is_huge(3) { 30.0 } else { 1.0 },
            };
            rows.push_row(
                (&noise + &centres.row(label)).into_iter().enumerate().map(distort).enumerate(),
            )?;
            truth.push(label);
        }
        Ok(Example::new(rows, Chain::new(len, labels)?, truth))
    };
    let model = SparseLinear::new(features, labels)?.with_shared_parts(labels * labels)?;
    Risk::new(model, (0..examples).map(example).collect::<Result<_>>()?, Hinge, 0.0)
}
