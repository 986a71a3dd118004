//! Solvers that run another solver on a sequence of subproblems.

pub(super) mod admm;
pub(super) mod casimir;
pub(super) mod catalyst;
pub(super) mod cccp;
pub(super) mod options;
pub(super) mod prox_linear;
pub(super) mod secant;
pub(super) mod subsolver;
