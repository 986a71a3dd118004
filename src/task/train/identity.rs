//! The options and data that must stay the same when a run resumes, beyond the features that a
//! checkpoint checks itself.

use crate::Result;
use crate::data::FeatureSet;
use crate::solver::identity::{ClassWeightsIdentity, OptionsIdentity};
use crate::task::TrainOptions;
use crate::task::prepare::preprocessing::Preprocessing;

pub(super) fn of<'a>(options: &'a TrainOptions, data: &Preprocessing) -> OptionsIdentity<'a> {
    with_examples(options, data, data.fingerprint)
}

/// The identity of a checkpoint of trials, when the loss and λ may not be chosen yet.
pub(super) fn of_trials(options: &TrainOptions, data: &Preprocessing) -> String {
    let lambda = options.lambda.map_or("any".into(), |lambda| format!("{lambda:e}"));
    let start = if options.has_loss { "with" } else { "from" };
    format!("trials at lambda {lambda} and l1 {:e} {start} {}", options.l1, of(options, data))
}

/// Fails unless all ranks have the same options, costs, feature scales, dev set and model to
/// continue.
pub(super) fn check_ranks(options: &TrainOptions, data: &Preprocessing) -> Result<()> {
    let Some(cluster) = data.corpus.cluster() else { return Ok(()) };
    let TrainOptions { lambda, l1, passes, tolerance, patience, tunes_lambda, .. } = options;
    let rest = (lambda, l1, passes, tolerance, patience, tunes_lambda, data.item_size);
    let text = format!("{} {rest:?}", with_examples(options, data, 0));
    let cause = "the ranks differ in their options, costs, features, dev set or first model";
    cluster.check_same(&[crc32fast::hash(text.as_bytes()).into()], cause)
}

fn with_examples<'a>(
    options: &'a TrainOptions,
    data: &Preprocessing,
    fingerprint: u32,
) -> OptionsIdentity<'a> {
    let (corpus, mut hash) = (&data.corpus, crc32fast::Hasher::new_with_initial(fingerprint));
    corpus.costs.iter().flatten().for_each(|cost| hash.update(&cost.to_le_bytes()));
    if let Some(base) = &corpus.base {
        for row in 0..base.weights.num_rows() {
            let mut dense = vec![[0; 8]; base.labels.len()];
            base.weights.row(row).for_each(|(label, weight)| dense[label] = weight.to_le_bytes());
            hash.update(dense.as_flattened());
        }
    }
    OptionsIdentity {
        loss: options.loss.to_string(),
        solver: options.solver().to_string(),
        smoothing: options.smoothing_in_use().map(|smoothing| smoothing.to_string()),
        seed: options.seed,
        mu: options.mu,
        top_k: options.top_k,
        batch: options.batch,
        class_weights: options.class_weights.as_ref().map(|weights| {
            weights.named().map_or(ClassWeightsIdentity::Balanced, ClassWeightsIdentity::Named)
        }),
        has_robust_scales: data.has_robust_scales,
        has_second_feature_set: corpus.feature_set() == Some(FeatureSet::Second),
        dev_set: corpus
            .dev
            .as_ref()
            .map(|dev| dev.fingerprint(corpus.extraction.feature_set, &corpus.marks)),
        labels: hash.finalize(),
    }
}
