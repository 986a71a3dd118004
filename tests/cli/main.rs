//! The `structmin` binary, as a user runs it.

mod apply;
mod calibrate;
#[path = "../cases/mod.rs"]
#[expect(dead_code, reason = "other tests draw numbers")]
mod cases;
mod compare;
mod daily;
mod released;
mod resume;
mod shell;
mod tables;
mod train;
