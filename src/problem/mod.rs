//! Objectives of the form F(w) = (1/n) Σ fᵢ(w) + (λ/2)‖w‖² + λ₁‖w‖₁.
//!
//! [`Risk`] builds one from a model, oracles and a loss. It is an argmin `CostFunction` and
//! `Gradient`, and a [`FiniteSum`], which is all that the stochastic solvers ask for. Further
//! capabilities are traits of their own: [`SparseSteps`], [`Smoothable`], [`DualBlocks`] and
//! [`Linearizable`].
//!
//! A [`Stream`] is the other kind of problem: a population risk, with a fresh sample at each step.

mod basis;
mod calls;
mod doubt;
mod dual_blocks;
mod example;
mod example_losses;
mod finite_sum;
mod full_pass;
mod group_lasso;
mod linearizable;
mod proximal;
mod regularized;
mod risk;
mod shards;
mod stream;

pub use crate::weights::bounds::Bounds;
pub use calls::OracleCalls;
pub use doubt::Doubt;
pub use dual_blocks::{DualBlocks, MaxOnly, Planes, TopK};
pub use example::Example;
pub use finite_sum::{FiniteSum, Smoothable, SparseSteps};
pub use full_pass::PassMemory;
pub use group_lasso::GroupLasso;
pub use linearizable::{Linearizable, ProxStep};
pub use proximal::Proximal;
pub use regularized::{Regularized, Regularizer};
pub use risk::Risk;
pub use stream::{ExampleStream, SampleStream, Stream};

pub(crate) use crate::loss::LossValue;
pub(crate) use basis::Basis;
pub(crate) use calls::CallCounter;
pub(crate) use dual_blocks::SlopeEntry;
pub(crate) use example_losses::{ExampleLosses, Usage};
pub(crate) use full_pass::{PartGradient, run as full_pass};
pub(crate) use shards::Shards;
