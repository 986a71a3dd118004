//! Saves a run, so that it can go on after a kill or with a larger budget.

mod convert;
pub(super) mod file;
pub(crate) mod ranks;
pub(crate) mod v1;

pub(crate) use convert::Saved;
