//! Maps from weights to part scores, and back for gradients.
//!
//! A model knows nothing of outputs. It pairs with any oracle that has as many parts. A
//! [`ScoreModel`] is trained on a data set, and a [`StreamModel`], which may use a kernel, on a stream.

mod kernel;
mod linear;
mod stream;

pub use kernel::{Kernel, KernelModel, LinearKernel, RbfKernel};
pub use linear::{DenseLinear, Identity, SparseLinear};
pub use stream::{FeatureModel, StreamModel};

use crate::{Design, Result};

/// A differentiable map from the weights w and one example's input to its part scores θ.
pub trait ScoreModel {
    /// What the model sees of one example.
    type Input;

    /// The length of w.
    fn num_weights(&self) -> usize;

    /// The length of θ for `input`. Fails if the model cannot take that input.
    fn num_parts(&self, input: &Self::Input) -> Result<usize>;

    /// Writes θ to `scores`.
    fn scores(&self, weights: &[f64], input: &Self::Input, scores: &mut [f64]) -> Result<()>;

    /// Adds Jᵀ·`part_gradient` to `gradient`, where J is the Jacobian of θ at `weights`.
    fn pull_back(
        &self,
        weights: &[f64],
        input: &Self::Input,
        part_gradient: &[f64],
        gradient: &mut [f64],
    ) -> Result<()>;

    /// Whether θ is affine in w. Only then is the risk convex and a lower bound reported.
    fn is_affine(&self) -> bool {
        false
    }

    /// The same map as a [`Design`], for all inputs or for none. With it, a solver's step costs
    /// the example's non-zeros instead of the number of weights.
    fn design<'a>(&'a self, _input: &'a Self::Input) -> Option<Design<'a>> {
        None
    }
}
