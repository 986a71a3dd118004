//! Labelled data as numbers, with its costs and the model that it continues.

pub(super) mod builder;
pub(super) mod continuation;
pub(super) mod copies;
pub(super) mod costs;
pub(super) mod counted;
pub(super) mod dev;
mod draft;
pub(super) mod encoded;
pub(super) mod examples;
pub(super) mod layout;
mod missing_values;
pub(super) mod partial;
pub(super) mod ranks;
mod read;
mod warnings;
