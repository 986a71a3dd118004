//! Any oracle: its searches, its losses on a batch, and training over it.

mod batch;
mod combined;
mod function;
mod joint;
mod linear;
mod outputs;
mod saved;
mod space;
mod user_defined;

pub use batch::{evaluate_batch, hessian_products_of_batch, search_batch};
pub use joint::fit_joint;
pub use linear::{Csr, LinearExamples};
pub use saved::{load_weights, save_weights};
pub use space::Space;
