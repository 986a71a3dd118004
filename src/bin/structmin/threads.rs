//! Starts threads, or says why they cannot start.

use std::io;
use std::num::NonZeroUsize;

use structmin::Error;

use crate::Failure;

/// More than any machine has cores, and few enough to start.
const MAX_THREADS: usize = 1024;

/// Starts rayon's workers. This thread is one of them, so that no more than were asked for ever run.
pub fn start_pool(threads: Option<NonZeroUsize>) -> Result<(), Failure> {
    let threads = threads.map_or(0, NonZeroUsize::get);
    if threads > MAX_THREADS {
        return Err(Failure::usage(format_args!("--threads must be at most {MAX_THREADS}")));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread();
    let started = pool.spawn_handler(|worker| spawn(|| worker.run())).build_global();
    let explain = |cause| format!("a worker thread cannot start: {cause}. Ask for fewer --threads");
    Ok(started.map_err(|cause| Error::user(explain(cause)))?)
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().spawn(work).map(drop)
}
