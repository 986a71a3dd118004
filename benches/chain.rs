//! The three chain oracles on 25 positions, loss-augmented as in training, in microseconds a call.

#[path = "../examples/shared/mod.rs"]
mod shared;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use structmin::Result;
use structmin::oracle::{Chain, ExpOracle, InferenceOracle, TopKOracle};

use shared::timing::{Search, time};

const LEN: usize = 25;

/// Enough different inputs that the branch predictor cannot learn them.
const INPUTS: usize = 64;

/// This μ takes the path in log space.
const SMALL_MU: f64 = 0.01;

fn main() -> Result<()> {
    println!(
        "| Labels | Viterbi | Top-5 | Forward-backward | The same in log space |\n|---|---|---|---|---|"
    );
    for labels in [9, 22, 48] {
        let (mut random, chain) = (Xoshiro256PlusPlus::seed_from_u64(1), &Chain::new(LEN, labels)?);
        let truth = Vec::from_iter((0..LEN).map(|_| random.random_range(0..labels)));
        let scores = |_| (0..chain.num_parts()).map(|_| random.random_range(-3.0..3.0)).collect();
        let (inputs, truth) = (Vec::from_iter((0..INPUTS).map(scores)), Some(&truth));
        let forward_backward = |mu| -> Search {
            let mut marginals = vec![0.0; chain.num_parts()];
            Box::new(move |scores| {
                Ok(chain.marginals(scores, truth, mu, &mut marginals)?.log_partition)
            })
        };
        let mut searches: [Search; 4] = [
            Box::new(|scores| Ok(chain.max(scores, truth)?.score)),
            Box::new(|scores| Ok(chain.top_k(scores, truth, 5)?[4].score)),
            forward_backward(1.0),
            forward_backward(SMALL_MU),
        ];
        let times = time(&inputs, &mut searches)?.into_iter().map(|time| format!(" {time:.1} |"));
        println!("| {labels} |{}", String::from_iter(times));
    }
    Ok(())
}
