//! Taggers and classifiers.

mod block;
mod corpus;
mod examples;
mod items;
mod model;
mod sequence;

pub use block::{Block, Table};
pub use corpus::Corpus;
pub use model::Model;
pub use sequence::{ItemSequence, Lattice};
