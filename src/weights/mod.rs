//! How weights are laid out and touched.

pub(crate) mod bounds;
pub(crate) mod design;
pub(crate) mod kernels;
pub(crate) mod matrix;
pub(crate) mod pattern;
pub(crate) mod penalty;
pub(crate) mod pull_back;
pub(crate) mod rotation;
pub(crate) mod shape;
pub(crate) mod shard;
pub(crate) mod sparse_rows;
mod sparse_weights;
pub(crate) mod storage;
pub(crate) mod sweep;
pub(crate) mod table;
#[cfg(test)]
mod tests;
