//! Seeded random cases, and lists of all outputs.

use ndarray::Array1;
use proptest::test_runner::{Config, RngSeed};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    }
}

pub fn generator(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn numbers(random: &mut impl Rng, len: usize) -> Array1<f64> {
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// Every way to give each variable a value below its size.
pub fn assignments(sizes: &[usize]) -> Vec<Vec<usize>> {
    let digit =
        |code: usize, place: usize| code / sizes[..place].iter().product::<usize>() % sizes[place];
    let digits = |code| (0..sizes.len()).map(|place| digit(code, place)).collect();
    (0..sizes.iter().product()).map(digits).collect()
}

/// Every sequence of `len` labels.
pub fn sequences(len: usize, labels: usize) -> Vec<Vec<usize>> {
    assignments(&vec![labels; len])
}

#[allow(dead_code, reason = "the oracles need no threads")]
pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
