//! Maps from weights to part scores, and back for gradients.
//!
//! A model knows nothing of outputs. It pairs with any oracle that has as many parts. A
//! [`ScoreModel`] is trained on a data set, and a [`StreamModel`], which may use a kernel, on a
//! stream. Scores that are not linear in the weights come from a [`Network`], or any other
//! [`Differentiable`].

mod derivatives;
mod feature_matrix;
mod kernel;
mod linear;
mod linearized;
mod network;
mod sequence;
mod start;
mod stream;

pub use derivatives::check_derivatives;
pub use feature_matrix::FeatureMatrix;
pub use kernel::{Kernel, KernelModel, LinearKernel, RbfKernel};
pub use linear::{DenseLinear, Identity, SparseLinear};
pub use linearized::{Differentiable, Linearized, Prepared};
pub use network::{Activation, Network, NetworkActivations};
pub use sequence::SequenceModel;
pub(crate) use start::check_zero_is_no_trap;
pub use stream::{FeatureModel, StreamModel};

use crate::{Design, Error, Result};

/// Takes part scores, and adds a loss's gradient in them to a vector of zeros.
pub type PartLoss<'a> = dyn FnMut(&[f64], &mut [f64]) -> Result<()> + 'a;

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

    /// Calls `loss` once with θ, and pulls its gradient back onto `gradient`. Override it to share
    /// work between [`scores`](Self::scores) and [`pull_back`](Self::pull_back).
    fn backpropagate(
        &self,
        weights: &[f64],
        input: &Self::Input,
        loss: &mut PartLoss,
        gradient: &mut [f64],
    ) -> Result<()> {
        let parts = self.num_parts(input)?;
        let (mut scores, mut part_gradient) = (vec![0.0; parts], vec![0.0; parts]);
        self.scores(weights, input, &mut scores)?;
        loss(&scores, &mut part_gradient)?;
        if part_gradient.iter().all(|&slope| slope == 0.0) {
            return Ok(());
        }
        self.pull_back(weights, input, &part_gradient, gradient)
    }

    /// Whether θ is affine in w. Only then is the risk convex and a lower bound reported.
    fn is_affine(&self) -> bool {
        false
    }

    /// The weights at which a solver starts if it is given none. `None` means zero.
    fn starting_weights(&self) -> Option<Vec<f64>> {
        None
    }

    /// The same map as a [`Design`], for all inputs or for none. With it, a solver's step touches
    /// only the example's rows, the shared weights and those with bounds, instead of all.
    fn design<'a>(&'a self, _input: &'a Self::Input) -> Option<Design<'a>> {
        None
    }
}

/// A user's oracle need not notice a NaN, and might return any output for it.
pub(crate) fn check_no_nan(scores: &[f64]) -> Result<()> {
    match scores.iter().position(|score| score.is_nan()) {
        Some(part) => Err(Error::NotFinite {
            what: format!("the model's score of part {part}"),
            value: f64::NAN,
        }),
        None => Ok(()),
    }
}
