//! Starts threads, or says why they cannot start.

use std::io;
use std::num::NonZeroUsize;
use std::sync::mpsc;

use structmin::Error;

use crate::Failure;

/// More than any machine has cores, and few enough to start.
const MAX_THREADS: usize = 1024;

/// The 2 MiB of stack that the standard library gives a thread, and enough for the rest.
#[cfg(unix)]
const ROOM: usize = 3 << 20;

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

/// Starts a thread. The standard library aborts if a new thread has no memory to set itself up. So
/// this checks for room first, and waits until the thread runs.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    #[cfg(unix)]
    if !crate::memory::has_room(ROOM) {
        return Err(io::Error::other("its stack takes more memory than there is"));
    }
    let (running, is_running) = mpsc::sync_channel::<()>(0);
    std::thread::Builder::new().spawn(move || {
        drop(running);
        work();
    })?;
    let _ = is_running.recv();
    Ok(())
}
