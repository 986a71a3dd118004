//! The three chain oracles on 25 positions, loss-augmented as in training.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::oracle::{Chain, ExpOracle, InferenceOracle, TopKOracle};

const LEN: usize = 25;

/// Enough different inputs that the branch predictor cannot learn them.
const INPUTS: usize = 64;

fn chain_oracles(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("chain");
    group.throughput(Throughput::Elements(LEN as u64));
    for labels in [9, 22, 48] {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let chain = Chain::new(LEN, labels).unwrap();
        let input = |_| {
            let scores = (0..chain.num_parts()).map(|_| random.random_range(-3.0..3.0)).collect();
            (scores, (0..LEN).map(|_| random.random_range(0..labels)).collect())
        };
        let inputs: Vec<(Vec<f64>, Vec<usize>)> = (0..INPUTS).map(input).collect();
        let mut measure = |name, search: &mut dyn FnMut(&[f64], &Vec<usize>) -> f64| {
            let mut inputs = inputs.iter().cycle();
            group.bench_function(BenchmarkId::new(name, labels), |bencher| {
                bencher
                    .iter(|| inputs.next().map(|(scores, truth)| search(black_box(scores), truth)));
            });
        };
        measure("viterbi", &mut |scores, truth| chain.max(scores, Some(truth)).unwrap().score);
        measure("top-5", &mut |scores, truth| {
            chain.top_k(scores, Some(truth), 5).unwrap()[4].score
        });
        let mut marginals = vec![0.0; chain.num_parts()];
        // A small μ takes the path in log space.
        for (name, mu) in [("forward-backward", 1.0), ("forward-backward-cold", 0.01)] {
            measure(name, &mut |scores, truth| {
                chain.marginals(scores, Some(truth), mu, &mut marginals).unwrap().log_partition
            });
        }
    }
    group.finish();
}

criterion_group!(benches, chain_oracles);
criterion_main!(benches);
