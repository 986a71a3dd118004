//! Oracles whose parts are the rows of a basis F, to learn in exactly the space that was analysed.
//!
//! Each is a [`MomentOracle`](crate::oracle::MomentOracle), for the quadratic surrogate.

mod blocks;
mod hamming;
mod listed;
mod top_items;

pub use blocks::TiedBlocks;
pub use hamming::HammingBits;
pub use listed::ListedOutputs;
pub use top_items::TopItems;
