//! Generated sequences that several examples train on.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::model::SparseLinear;
use structmin::oracle::Chain;
use structmin::problem::Example;
use structmin::{Result, SparseRows};

const LABELS: usize = 5;
const WORDS: usize = 400;

pub type ChainExample = Example<SparseRows, Chain>;

pub fn chain_model() -> Result<SparseLinear> {
    SparseLinear::new(WORDS, LABELS)?.with_shared_parts(LABELS * LABELS)
}

/// Labels mostly count upwards, and each token has three words that mostly belong to its label.
pub fn chains(count: usize, seed: u64) -> Result<Vec<ChainExample>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let example = |_| {
        let (mut rows, mut truth, mut label) = (SparseRows::new(), Vec::new(), 0);
        for _ in 0..random.random_range(4..12) {
            label += if random.random_bool(0.6) { 1 } else { random.random_range(0..LABELS) };
            label %= LABELS;
            truth.push(label);
            rows.push_row((0..3).map(|_| {
                let word = random.random_range(0..WORDS);
                (if random.random_bool(0.7) { word - word % LABELS + label } else { word }, 1.0)
            }))?;
        }
        Ok(Example::new(rows, Chain::new(truth.len(), LABELS)?, truth))
    };
    (0..count).map(example).collect()
}
