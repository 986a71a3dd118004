//! Real processes under MPICH's `mpiexec`, over loopback. `.ci/cluster` installs it and runs these.

#[allow(dead_code, reason = "it serves the library's other tests too")]
#[path = "../cases/mod.rs"]
mod cases;
#[allow(dead_code, unused_imports, reason = "likewise")]
#[path = "../library/common.rs"]
mod common;
mod risks;
#[allow(dead_code, reason = "likewise")]
#[path = "../cli/shell.rs"]
mod shell;
mod train;

use std::ffi::OsStr;
use std::process::{Command, Stdio};

/// It ends ranks that wait for each other in vain.
fn mpiexec(ranks: usize, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("mpiexec");
    command.args([
        "-launcher",
        "fork",
        "-hosts",
        "127.0.0.1",
        "-iface",
        "lo",
        "-n",
        &ranks.to_string(),
    ]);
    command
        .arg(program)
        .env("MPIEXEC_TIMEOUT", "200")
        .env("RAYON_NUM_THREADS", "1")
        .stdin(Stdio::null());
    command
}
