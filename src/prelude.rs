//! The names that most programs need: `use structmin::prelude::*`.

pub use ndarray::{Array2, array};

pub use crate::loss::{Hinge, LogLoss, ProjectionLoss};
pub use crate::model::{DenseLinear, FeatureMatrix, SparseLinear};
pub use crate::oracle::{
    Candidates, Chain, Conformance, DynamicProgram, InferenceOracle, Recurrence, Rules, Scored,
};
pub use crate::problem::{Example, Risk};
pub use crate::{Parts, SparseRows, Trained};
