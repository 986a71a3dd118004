//! Saves a run, so that it can go on after a kill or with a larger budget.

pub(super) mod file;
