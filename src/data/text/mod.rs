//! What all formats are made of: lines, cells, numbers, and the arrays beside them.

pub(super) mod arrays;
pub(super) mod cells;
mod decoded;
pub(super) mod gzip;
pub(super) mod input;
pub(super) mod numbers;
pub(super) mod offsets;
pub(super) mod strings;
pub(super) mod words;
