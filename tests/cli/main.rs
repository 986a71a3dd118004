//! The `structmin` binary, as a user runs it.

mod apply;
mod calibrate;
mod compare;
mod daily;
mod released;
mod resume;
mod shell;
mod tables;
mod train;
