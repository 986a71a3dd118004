//! Structured prediction on argmin: structural SVMs and CRFs over any output space that you can search.
//!
//! An output y is a sparse vector of [`Parts`] Φ(y), and its score is ⟨θ, Φ(y)⟩. All layers meet
//! at the part scores θ, so each can be replaced on its own:
//!
//! | Module | Holds |
//! |---|---|
//! | [`model`] | maps from the weights to θ |
//! | [`oracle`] | searches over one example's outputs |
//! | [`loss`] | the hinge loss, its smoothings and the log loss |
//! | [`problem`] | [`Risk`](problem::Risk), which makes an argmin problem of those three |
//! | [`solver`] | argmin solvers for it, and for any other finite sum |
//! | [`cluster`] | the same on several machines |
//! | [`report`] | observers that show a run's progress, and plots |
//! | `calibration` | whether a surrogate loss will learn a task loss, and from how many samples |
//! | [`task`], [`data`] | ready-made taggers and classifiers, and their files |
//!
//! Start with [`task`] to tag text or classify rows, or with [`Trained`] and [`oracle`] for any other structure.
//! The default feature `cli` builds the `structmin` binary; a library user can turn it off, and keep
//! `tasks` for the last row, `calibration`, `sprs` for that crate's matrices, or `plot` for SVG plots. `lapack` does calibration's linear algebra in OpenBLAS,
//! and `mpi` links the MPI that a cluster needs.

// Some of the core's private helpers serve only the tasks.
#![cfg_attr(not(feature = "tasks"), allow(dead_code, unused_imports))]

#[cfg(feature = "calibration")]
pub mod calibration;
mod check;
pub mod cluster;
#[cfg(feature = "tasks")]
pub mod data;
mod error;
mod file;
mod interrupt;
pub mod loss;
mod memory;
pub mod model;
mod named_enum;
pub mod oracle;
mod parallel;
mod parts;
pub mod prelude;
pub mod problem;
pub mod report;
mod scratch;
pub mod solver;
mod spread;
#[cfg(feature = "tasks")]
pub mod task;
mod trained;
mod weights;

pub use error::{Error, Result};
#[doc(hidden)]
pub use file::atomic_file::abandon_unfinished_files;
pub use parts::Parts;
pub use trained::{Certificate, DefaultSolver, Estimate, Trained};
pub use weights::design::Design;
pub use weights::sparse_rows::SparseRows;
// Their types are part of this API, so a user needs these very versions.
pub use {argmin, ndarray};

/// Compiles and runs the Rust in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/tutorial.md")]
    #[cfg(feature = "calibration")]
    struct Tutorial;
    #[doc = include_str!("../docs/structures.md")]
    struct Structures;
    #[doc = include_str!("../docs/prediction.md")]
    struct Prediction;
    #[doc = include_str!("../docs/checkpoints.md")]
    struct Checkpoints;
    #[doc = include_str!("../docs/oracles.md")]
    struct Oracles;
    #[doc = include_str!("../docs/regularizers.md")]
    struct Regularizers;
    #[doc = include_str!("../docs/online.md")]
    struct Online;
    #[doc = include_str!("../docs/latent.md")]
    struct Latent;
    #[doc = include_str!("../docs/inexact.md")]
    struct Inexact;
    #[doc = include_str!("../docs/solvers.md")]
    struct Solvers;
    #[doc = include_str!("../docs/cluster.md")]
    struct Cluster;
    #[cfg(feature = "tasks")]
    #[doc = include_str!("../docs/tagging.md")]
    struct Tagging;
    #[cfg(feature = "tasks")]
    #[doc = include_str!("../docs/using-a-tagger.md")]
    struct UsingATagger;
    #[doc = include_str!("../docs/deep-models.md")]
    struct DeepModels;
    #[cfg(feature = "calibration")]
    #[doc = include_str!("../docs/calibration.md")]
    struct Calibration;
}
