//! argmin solvers for finite sums.
//!
//! | Solver | For | Needs |
//! |---|---|---|
//! | [`Catalyst`] around [`WorkingSet`] | the hinge loss: usually the fastest, with a tight bound | [`DualBlocks`](crate::problem::DualBlocks) |
//! | [`Casimir`] | the hinge loss, by smoothing | [`Smoothable`](crate::problem::Smoothable) |
//! | [`Bcfw`] | the hinge loss, as a baseline | `DualBlocks` |
//! | [`Secant`] around [`Svrg`] | smooth losses: usually the fastest | [`FiniteSum`](crate::problem::FiniteSum) |
//! | [`Catalyst`] around [`Svrg`] | the same with bounds, λ₁ or very many weights | `FiniteSum` |
//! | [`Svrg`] | smooth, well-conditioned losses | `FiniteSum` |
//! | [`Sgd`] | any loss, to low accuracy | `FiniteSum` |
//! | [`StochasticProxLinear`] | scores that are not linear in the weights | `FiniteSum` |
//! | [`ProxLinear`] around a convex solver | the same, with an objective that never rises | [`Linearizable`](crate::problem::Linearizable) |
//! | [`Cccp`] around a solver for the hinge | latent or partly known truths | a [`LatentHinge`](crate::loss::LatentHinge) risk |
//! | [`ArgminSolver`] | argmin's L-BFGS, BFGS and their like, under a budget or inside Catalyst | `CostFunction + Gradient` |
//!
//! They all run on a [`TrainState`], which holds the budget and the tolerance, and can be saved by
//! a [`CheckpointFile`]. All but `ArgminSolver` keep [bounds](crate::problem::Bounds) on the
//! weights.
//!
//! One iteration is one epoch or one outer step. Observers get the keys `passes`, `objective` (the
//! best so far), `lower_bound` if the gap to it is proved, `doubt` if the objective is
//! [in doubt](TrainState::doubt), and `mu`, `kappa` and `step` where they apply.
//!
//! [`ProjectedSgd`] stands apart: it reads a stream, can use a kernel, and has its own state.

mod checkpoint;
mod control;
mod driver;
mod dual;
mod outer;
mod primal;
mod run;
pub(crate) mod settings;

pub use crate::interrupt::Interrupt;
pub use checkpoint::file::CheckpointFile;
pub use control::smoothing_schedule::Schedule;
pub use control::step::StepRule;
pub use driver::acceleration::{InnerStop, WarmStart};
pub use driver::method::{Advice, Method, Outline};
pub use dual::{Bcfw, LambdaPath, WorkingSet};
pub use outer::admm::Admm;
pub use outer::casimir::Casimir;
pub use outer::catalyst::Catalyst;
pub use outer::cccp::Cccp;
pub use outer::prox_linear::{InnerAccuracy, ProxLinear};
pub use outer::secant::Secant;
pub use outer::subsolver::{NextSubproblem, Subsolver};
pub use primal::adapter::ArgminSolver;
pub use primal::projected_sgd::{ProjectedSgd, StreamState};
pub use primal::sgd::{Averaging, Sgd};
pub use primal::stochastic_prox_linear::StochasticProxLinear;
pub use primal::svrg::Svrg;
pub use run::budget::Budget;
pub use run::evaluation::Evaluation;
pub use run::minorant::Minorant;
pub use run::start::NoBound;
pub use run::state::TrainState;
pub use run::stop::Stop;

pub(crate) use checkpoint::file::Attachment;
pub(crate) use checkpoint::header::CheckpointHeader;
pub(crate) use checkpoint::identity;
pub(crate) use checkpoint::ranks::RankFiles;
pub(crate) use outer::secant::suits_secant;
pub(crate) use run::budget::PASS_AND_EVALUATION;
pub(crate) use run::order::Order;
