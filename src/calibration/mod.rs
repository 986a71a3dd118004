//! Will a surrogate loss learn a task loss, and from how many samples?
//!
//! A task loss L has a row for each of k predictions and a column for each true label. Scores f lie
//! in a [`ScoreSpace`], and a [`Decoder`] predicts from them, taking the first among ties. A
//! prediction is *reachable* if some scores make it. Under a distribution q on the true labels,
//! scores have an excess task risk δℓ over the best reachable prediction, and an excess surrogate
//! risk δφ over the best scores. The *calibration function* is
//!
//! > H(ε) = the least δφ of any (f, q) with δℓ ≥ ε,
//!
//! or +∞ if there is none. The surrogate is *consistent* if H(ε) > 0 for all ε > 0, and consistent
//! *to level η* if that holds only above η.
//!
//! ```
//! use structmin::calibration::{Assumptions, Calibration, NamedLoss, ScoreKind, Surrogate};
//!
//! // With three classes, minimising the hinge may leave an excess error rate of one half.
//! let hinge = Calibration::named(NamedLoss::zero_one(3)?, ScoreKind::Free, Surrogate::Hinge)?;
//! assert!((hinge.level()?.value - 0.5).abs() < 1e-9);
//!
//! // 2¹⁰⁰ sets of labels are learnable, if the scores add up over the labels.
//! let sets = Calibration::named(NamedLoss::hamming(100)?, ScoreKind::Separable, Surrogate::Quadratic)?;
//! let envelope = sets.envelope(&sets.curve(&sets.grid(20))?);
//! let constants = sets.constants(Assumptions::new())?;
//! assert!(constants.sample_size(&envelope, 0.1) < 1e15);
//! # Ok::<(), structmin::Error>(())
//! ```
//!
//! For an oracle of your own, [`Comparison`] compares the losses and decoders in one call.
//!
//! Every guarantee is about population risk, under the assumptions of its theorem. None says
//! anything of a model class that cannot express the best scores.
//!
//! # Reference
//!
//! Osokin, Bach and Lacoste-Julien, *On Structured Prediction Theory with Calibrated Convex
//! Surrogate Losses*, NeurIPS 2017. Theorem numbers in this module refer to that paper.

mod analysis;
mod comparison;
mod conic;
mod cost_weighted;
mod curve;
mod envelope;
mod guarantee;
mod linalg;
mod log_loss;
mod loss_matrix;
mod margin;
mod named;
mod outputs;
mod projection_bound;
mod quadratic;
mod reachable;
mod rounding;
mod search;
mod setting;
mod space;
mod structured;
mod surrogate;
mod surrogate_analysis;

pub use crate::oracle::Decoder;
pub use analysis::Calibration;
pub use comparison::{Choice, Comparison};
pub use curve::{Exactness, Level, Point, QuadraticBounds, Witness};
pub use envelope::Envelope;
pub use guarantee::{Assumptions, Constants};
pub use loss_matrix::LossMatrix;
pub use named::{NamedLoss, ScoreKind};
pub use outputs::{HammingBits, ListedOutputs, TiedBlocks, TopItems};
pub use projection_bound::ProjectionBound;
pub use space::ScoreSpace;
pub use surrogate::Surrogate;
