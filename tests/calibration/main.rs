//! Calibration against closed forms, plain conic programs and its own definition.

#[path = "../cases/mod.rs"]
#[expect(dead_code, reason = "other tests list outputs")]
mod cases;
mod closed_forms;
mod common;
mod every_pair;
mod guarantees;
mod learning;
mod quadratic;
mod structured;
mod surrogates;
