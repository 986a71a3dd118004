//! The `structmin` binary, as a user runs it.

mod added_features;
mod apply;
mod calibrate;
mod choice;
mod compare;
mod confidence;
mod continuing;
mod daily;
mod decoders;
mod export;
mod import;
mod inputs;
#[cfg(unix)]
mod manual;
mod released;
mod resume;
mod scales;
mod shell;
#[cfg(unix)]
mod signals;
mod sparse;
mod tables;
mod train;
