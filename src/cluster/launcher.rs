//! What the program that started this process says about the others.

use crate::{Error, Result};

/// Where Open MPI's `mpiexec`, MPICH's and Slurm's `srun` put the number of processes. Slurm's
/// comes last, since an `mpiexec` inside a job step inherits it.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Fails if this process is one of several. Under a launcher that it does not know, MPI tells each
/// that it is alone, and all would do the whole work and write the same files.
pub(super) fn check_alone() -> Result<()> {
    let size = |name| Some((name, std::env::var(name).ok()?.parse::<usize>().ok()?));
    match SIZES.into_iter().find_map(size) {
        Some((name, size @ 2..)) => Err(Error::Unsupported(format!(
            "{name} says that {size} processes were started, but MPI sees only this one: \
             start them with the mpiexec of the MPI that this program was built with"
        ))),
        _ => Ok(()),
    }
}
