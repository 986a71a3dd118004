//! Extracts named features from items, and numbers the names.

pub(super) mod built_in;
mod command;
mod expression;
pub(super) mod extraction;
pub(super) mod gazetteer;
pub(super) mod index;
pub(super) mod names;
pub(super) mod ngrams;
pub(super) mod template;
pub(super) mod vectors;
pub(super) mod vocabulary;
