//! What must not change when a run resumes, and a checkpoint cannot see in the features.

use crate::solver::v1;
use crate::task::TrainOptions;
use crate::task::prepare::preprocessing::Preprocessing;

pub(super) fn of<'a>(options: &'a TrainOptions, data: &Preprocessing) -> v1::Options<'a> {
    let (corpus, mut hash) = (&data.corpus, crc32fast::Hasher::new_with_initial(data.fingerprint));
    let inherited = corpus.base.iter().flat_map(|base| &base.weights);
    for number in corpus.costs.iter().flatten().chain(inherited) {
        hash.update(&number.to_le_bytes());
    }
    v1::Options {
        loss: options.loss.to_string(),
        solver: options.solver().to_string(),
        smoothing: options.smoothing_in_use().map(|smoothing| smoothing.to_string()),
        seed: options.seed,
        mu: options.mu,
        top_k: options.top_k,
        class_weights: options.class_weights.as_ref().map(|weights| {
            weights.named().map_or(v1::ClassWeights::Balanced, v1::ClassWeights::Named)
        }),
        dev_set: corpus.dev.as_ref().map(|dev| dev.fingerprint()),
        labels: hash.finalize(),
    }
}
