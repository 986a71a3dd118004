//! The public API against independent references.

mod awkward;
mod batches;
mod bounds;
#[path = "../cases/mod.rs"]
mod cases;
mod checkpoints;
mod citizenship;
mod common;
mod ctc;
mod damaged;
mod dual;
mod elastic_net;
mod extending;
mod family;
mod inexact;
mod inputs;
mod latent;
mod losses;
mod models;
mod named;
mod networks;
mod optima;
mod own_loss;
#[cfg(feature = "plot")]
mod plots;
mod projection;
mod prox_linear;
mod regularizers;
mod released;
mod risk;
mod slack;
mod solvers;
mod stochastic;
mod stuck;
mod trained;
