//! Combinators that make new oracles from existing ones.

/// The `Searches` of a wrapper type that has a field `oracle` and the methods `rank_by` and
/// `marginals_by`.
macro_rules! wrapped_searches {
    () => {
        $crate::oracle::Searches::<Self> {
            rank: Some(|wrapper, scores, truth, ranking| {
                wrapper.rank_by(&$crate::oracle::Dynamic(&wrapper.oracle), scores, truth, ranking)
            }),
            marginals: Some(|wrapper, scores, truth, mu, marginals| {
                wrapper.marginals_by(
                    &$crate::oracle::Dynamic(&wrapper.oracle),
                    scores,
                    truth,
                    mu,
                    marginals,
                )
            }),
            ..$crate::oracle::Searches::max_only()
        }
    };
}

mod constrained;
mod exact_match;
mod labelled;
mod listed;
mod part_loss;
mod part_set;
mod partial;
mod product;
mod scaled_loss;
mod split;
mod union;

pub use constrained::Constrained;
pub use exact_match::ExactMatch;
pub use labelled::Labelled;
pub use listed::Listed;
pub use part_loss::PartLoss;
pub use partial::Partial;
pub use product::Product;
pub use scaled_loss::ScaledLoss;
pub use union::{Either, Union};

use std::cell::Cell;

use super::{InferenceOracle, parts_of};
use crate::{Parts, Result, check, scratch};

thread_local! {
    static CHANGED: Cell<Vec<f64>> = const { Cell::new(Vec::new()) };
}

/// Calls `work` with a scratch copy of `scores`, after checking their length.
fn with_copy<R>(
    oracle: &impl InferenceOracle,
    scores: &[f64],
    work: impl FnOnce(&mut [f64]) -> Result<R>,
) -> Result<R> {
    check::length("part scores", oracle.num_parts(), scores.len())?;
    scratch::with(&CHANGED, |copy| {
        copy.clear();
        copy.extend_from_slice(scores);
        work(copy)
    })
}

/// Pushes the parts of `output`, with `first` added to each index.
fn push_shifted<O: InferenceOracle>(oracle: &O, output: &O::Output, first: usize, out: &mut Parts) {
    out.extend(parts_of(oracle, output).iter().map(|(part, value)| (first + part, value)));
}
