//! Solvers that step along gradients.

pub(super) mod adapter;
pub(super) mod lazy;
pub(super) mod projected_sgd;
pub(super) mod sgd;
pub(super) mod stepper;
pub(super) mod stochastic_prox_linear;
pub(super) mod svrg;
