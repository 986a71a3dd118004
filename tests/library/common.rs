//! Small random problems, and references that share no code with the crate.

use argmin::core::{Executor, Solver};
use ndarray::Array1;
use rand::Rng;
use structmin::loss::Hinge;
use structmin::loss::L2Smoothing;
use structmin::model::SparseLinear;
use structmin::oracle::Chain;
use structmin::problem::{Example, Risk};
use structmin::solver::TrainState;
use structmin::solver::{Casimir, ProxLinear};
use structmin::{Result, SparseRows};

pub use crate::cases::{generator, numbers, on_threads, seeded, sequences};

pub type ChainRisk<L = Hinge> = Risk<SparseLinear, Chain, L>;

pub const FEATURES: usize = 6;
pub const LABELS: usize = 3;
pub const WEIGHTS: usize = (FEATURES + LABELS) * LABELS;

/// The gradient by central differences.
pub fn slopes(point: &Array1<f64>, value: impl Fn(&Array1<f64>) -> f64) -> Array1<f64> {
    const STEP: f64 = 1e-6;
    let moved = |index: usize, step: f64| {
        let mut point = point.clone();
        point[index] += step;
        value(&point)
    };
    (0..point.len())
        .map(|index| (moved(index, STEP) - moved(index, -STEP)) / (2.0 * STEP))
        .collect()
}

/// Short chains whose features hint at their labels, but do not separate them.
pub fn chain_examples(seed: u64, count: usize) -> Vec<Example<SparseRows, Chain>> {
    let random = &mut generator(seed);
    let example = |_| {
        let len = random.random_range(1..=3);
        let truth: Vec<usize> = (0..len).map(|_| random.random_range(0..LABELS)).collect();
        let mut rows = SparseRows::new();
        for &label in &truth {
            let hint = if random.random_bool(0.8) { label } else { random.random_range(0..LABELS) };
            let noise = (random.random_range(LABELS..FEATURES), random.random_range(-1.0..2.0));
            rows.push_row([(hint, 1.0), noise]).unwrap();
        }
        Example::new(rows, Chain::new(len, LABELS).unwrap(), truth)
    };
    (0..count).map(example).collect()
}

pub fn chain_model() -> SparseLinear {
    SparseLinear::new(FEATURES, LABELS).unwrap().with_shared_parts(LABELS * LABELS).unwrap()
}

pub fn chain_risk(seed: u64, count: usize, lambda: f64) -> ChainRisk {
    Risk::new(chain_model(), chain_examples(seed, count), Hinge, lambda).unwrap()
}

pub fn run<P>(
    problem: P,
    solver: impl Solver<P, TrainState>,
    configure: impl FnOnce(TrainState) -> TrainState,
) -> Result<TrainState> {
    Ok(Executor::new(problem, solver).configure(configure).run()?.state)
}

pub fn around_casimir() -> ProxLinear<Casimir<L2Smoothing>> {
    ProxLinear::new(Casimir::new(L2Smoothing::default()))
}
