//! Extracts named features from items, and numbers the names.

pub(super) mod built_in;
pub(super) mod extraction;
pub(super) mod names;
pub(super) mod template;
pub(super) mod vectors;
pub(super) mod vocabulary;
