//! Saves a run, so that it can go on after a kill or with a larger budget.

mod earlier;
pub(super) mod file;
pub(super) mod header;
pub(crate) mod identity;
pub(crate) mod ranks;
