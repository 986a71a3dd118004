//! argmin solvers for finite sums.
//!
//! | Solver | For | Needs |
//! |---|---|---|
//! | [`Catalyst`] around [`WorkingSet`] | the hinge loss: the fastest, with a tight bound | [`DualBlocks`](crate::problem::DualBlocks) |
//! | [`Casimir`] | the hinge loss, by smoothing | [`Smoothable`](crate::problem::Smoothable) |
//! | [`Bcfw`] | the hinge loss, as a baseline | `DualBlocks` |
//! | [`Catalyst`] around [`Svrg`] | smooth losses: the fastest | [`FiniteSum`](crate::problem::FiniteSum) |
//! | [`Svrg`] | smooth, well-conditioned losses | `FiniteSum` |
//! | [`Sgd`] | any loss, to low accuracy | `FiniteSum` |
//! | [`ProxLinear`] around any of those | scores that are not linear in the weights | [`Linearizable`](crate::problem::Linearizable) |
//! | [`Stock`] | argmin's own solvers, under a budget or inside Catalyst | `CostFunction + Gradient` |
//!
//! They all run on a [`TrainState`], which holds the budget and the tolerance, and can be saved by
//! a [`CheckpointFile`]. All but `Stock` keep [bounds](crate::problem::Bounds) on the weights.
//!
//! One iteration is one epoch or one outer step. Observers get the keys `passes`, `objective` (the
//! best so far), `lower_bound` if there is one, and `mu`, `kappa` and `step` where they apply.
//!
//! [`ProjectedSgd`] stands apart: it reads a stream, can use a kernel, and has its own state.

#[macro_use]
mod macros;

mod budget;
mod casimir;
mod catalyst;
mod certificate;
mod checkpoint;
mod dual;
mod evaluation;
mod first_step;
mod inner;
mod lazy;
mod limits;
mod momentum;
mod order;
mod outer_loop;
mod pacing;
mod projected_sgd;
mod prox_linear;
mod row_steps;
mod sgd;
mod smoothing_schedule;
mod stall;
mod state;
mod stepper;
mod stock;
mod stop;
mod svrg;
#[cfg(test)]
mod tests;
mod values;

pub use budget::Budget;
pub use casimir::Casimir;
pub use catalyst::{Catalyst, InnerStop, WarmStart};
pub use certificate::Minorant;
pub use checkpoint::CheckpointFile;
pub use dual::{Bcfw, WorkingSet};
pub use evaluation::Evaluation;
pub use inner::{Advice, InnerSolver};
pub use projected_sgd::{ProjectedSgd, StreamState};
pub use prox_linear::{InnerAccuracy, NextSubproblem, ProxLinear, Subsolver};
pub use sgd::{Averaging, Sgd, StepRule};
pub use smoothing_schedule::Schedule;
pub use state::TrainState;
pub use stock::Stock;
pub use stop::{Interrupt, Stop};
pub use svrg::Svrg;

pub(crate) use checkpoint::Attachment;
