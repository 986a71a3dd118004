//! Any oracle: its searches, its losses on a batch, and training over it.

mod batch;
mod erased;
mod joint;
mod linear;
mod outputs;
mod space;
mod surrogate;

pub use batch::{decode_batch, hessian_products_of_batch, losses_of_batch};
pub use joint::fit_joint;
pub use linear::{Csr, LinearExamples};
pub use space::Space;
