//! An oracle behind a pointer is an oracle.

use std::sync::Arc;

use super::{
    Complexity, Dynamic, Exactness, ExpOracle, InferenceOracle, MomentOracle, Partition, Ranking,
    Scored, Searches, SlackOracle, TopKOracle,
};
use crate::{Parts, Result};

type Truth<'a, O> = Option<&'a <O as InferenceOracle>::Output>;

/// Implements `InferenceOracle` for pointers. Each line gives the generics, the pointer type, its
/// output type and its searches.
macro_rules! max_through {
    ($([$($generics:tt)+] $pointer:ty, $output:ty, $searches:expr;)+) => {$(
        impl<$($generics)+> InferenceOracle for $pointer {
            type Output = $output;

            fn num_parts(&self) -> usize {
                (**self).num_parts()
            }

            fn parts(&self, output: &$output, parts: &mut Parts) {
                (**self).parts(output, parts);
            }

            fn task_loss(&self, truth: &$output, output: &$output) -> f64 {
                (**self).task_loss(truth, output)
            }

            fn max(&self, scores: &[f64], truth: Truth<Self>) -> Result<Scored<$output>> {
                (**self).max(scores, truth)
            }

            fn check_output(&self, output: &$output) -> Result<()> {
                (**self).check_output(output)
            }

            fn check_truth(&self, truth: &$output) -> Result<()> {
                (**self).check_truth(truth)
            }

            fn split_loss(&self, marginals: &[f64], costs: &mut [f64]) -> Option<f64> {
                (**self).split_loss(marginals, costs)
            }

            fn project(&self, scores: &[f64], marginals: &mut [f64]) -> bool {
                (**self).project(scores, marginals)
            }

            fn exactness(&self) -> Exactness {
                (**self).exactness()
            }

            fn complexity(&self) -> Complexity {
                (**self).complexity()
            }

            fn searches() -> Searches<Self> {
                $searches
            }
        }
    )+};
}

macro_rules! top_k_through {
    ([$($generics:tt)+] $pointer:ty) => {
        impl<$($generics)+> TopKOracle for $pointer {
            fn rank(&self, scores: &[f64], truth: Truth<Self>, ranking: &mut Ranking<Self::Output>) -> Result<()> {
                (**self).rank(scores, truth, ranking)
            }
        }
    };
}

macro_rules! exp_through {
    ([$($generics:tt)+] $pointer:ty) => {
        impl<$($generics)+> ExpOracle for $pointer {
            fn marginals(&self, scores: &[f64], truth: Truth<Self>, mu: f64, marginals: &mut [f64]) -> Result<Partition> {
                (**self).marginals(scores, truth, mu, marginals)
            }

            fn sample(&self, scores: &[f64], mu: f64, count: usize, seed: u64) -> Result<Vec<Self::Output>> {
                (**self).sample(scores, mu, count, seed)
            }
        }
    };
}

/// The searches of the oracle that `P` points to.
fn searches_of<P, O>() -> Searches<P>
where
    P: std::ops::Deref<Target = O> + InferenceOracle<Output = O::Output>,
    O: InferenceOracle,
{
    Searches::<P> {
        rank: Some(|pointer, scores, truth, ranking| {
            Dynamic(&**pointer).rank(scores, truth, ranking)
        }),
        marginals: Some(|pointer, scores, truth, mu, means| {
            Dynamic(&**pointer).marginals(scores, truth, mu, means)
        }),
        sample: Some(|pointer, scores, mu, count, seed| {
            Dynamic(&**pointer).sample(scores, mu, count, seed)
        }),
        mean_square: Some(|pointer, scores, truth, gradient| {
            Dynamic(&**pointer).mean_square(scores, truth, gradient)
        }),
    }
    .needing::<O>()
}

/// Implements the oracle traits for each kind of pointer. A trait object cannot be asked for its
/// searches, so each kind of trait object has its own line.
macro_rules! through {
    ($($pointer:ident),+) => {$(
        max_through! {
            [O: InferenceOracle] $pointer!(O), O::Output, searches_of();
            [Y] $pointer!(dyn InferenceOracle<Output = Y> + Send + Sync + '_), Y, Searches::max_only();
            [Y] $pointer!(dyn TopKOracle<Output = Y> + Send + Sync + '_), Y, Searches::max_only().with_top_k();
            [Y] $pointer!(dyn ExpOracle<Output = Y> + Send + Sync + '_), Y, Searches::max_only().with_exp();
        }
        top_k_through!([O: TopKOracle] $pointer!(O));
        top_k_through!([Y] $pointer!(dyn TopKOracle<Output = Y> + Send + Sync + '_));
        exp_through!([O: ExpOracle] $pointer!(O));
        exp_through!([Y] $pointer!(dyn ExpOracle<Output = Y> + Send + Sync + '_));

        impl<O: MomentOracle> MomentOracle for $pointer!(O) {
            fn mean_square(&self, scores: &[f64], truth: &O::Output, gradient: &mut [f64]) -> Result<f64> {
                (**self).mean_square(scores, truth, gradient)
            }
        }

        impl<O: SlackOracle> SlackOracle for $pointer!(O) {
            fn max_rescaled(&self, scores: &[f64], truth: &O::Output) -> Result<Scored<O::Output>> {
                (**self).max_rescaled(scores, truth)
            }
        }
    )+};
}

macro_rules! borrowed {
    ($target:ty) => {
        &$target
    };
}
macro_rules! boxed { ($target:ty) => { Box<$target> }; }
macro_rules! shared { ($target:ty) => { Arc<$target> }; }

through!(borrowed, boxed, shared);
