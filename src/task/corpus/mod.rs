//! Labelled data as numbers, with its costs and the model that it continues.

pub(super) mod builder;
pub(super) mod continuation;
pub(super) mod copies;
pub(super) mod costs;
pub(super) mod counted;
pub(super) mod dev;
mod doubts;
mod draft;
pub(super) mod examples;
mod gaps;
pub(super) mod layout;
pub(super) mod partial;
pub(super) mod ranks;
mod read;
