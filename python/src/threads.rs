//! Runs work on a pool of threads, without the GIL.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use structmin::report::Progress;
use structmin::solver::Interrupt;

/// Python handles Ctrl-C only when it is asked to, which is this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Each with the process that made it, and the threads that were asked for.
type Pools = Vec<((u32, usize), Arc<ThreadPool>)>;

/// It is locked only under the GIL, so no fork finds it locked.
static POOLS: Mutex<Pools> = Mutex::new(Vec::new());

/// A pool for short work, of all cores if `threads` is 0. A forked process has none of its parent's
/// threads, so rayon's own pool would hang there.
pub fn pool(_: Python, threads: usize) -> PyResult<Arc<ThreadPool>> {
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|own| own.0 == key) {
        return Ok(Arc::clone(pool));
    }
    let pool = Arc::new(new_pool(threads)?);
    pools.push((key, Arc::clone(&pool)));
    Ok(pool)
}

fn new_pool(threads: usize) -> PyResult<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

pub fn run<T: Send>(py: Python, threads: usize, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    let pool = pool(py, threads)?;
    Ok(py.detach(|| pool.install(work)))
}

/// Runs `work`, and raises `interrupt` on Ctrl-C. `report` gets the passes, the objective and the
/// lower bound of each progress that `work` tells.
pub fn train<T: Send>(
    py: Python,
    (threads, report): (usize, Option<Bound<PyAny>>),
    interrupt: &Interrupt,
    work: impl FnOnce(Box<dyn FnMut(&Progress) + Send>) -> T + Send,
) -> PyResult<T> {
    // A pool of its own, so that other threads' predictions do not wait for it.
    let (pool, (sender, mut receiver)) = (new_pool(threads)?, channel::<Progress>());
    let send = Box::new(move |progress: &Progress| _ = sender.send(*progress));
    std::thread::scope(|scope| {
        let (run, mut outcome) = (scope.spawn(|| pool.install(|| work(send))), Ok(()));
        while outcome.is_ok() {
            let own = &mut receiver;
            outcome = match (py.detach(move || own.recv_timeout(SIGNAL_INTERVAL)), &report) {
                (Err(RecvTimeoutError::Disconnected), _) => break,
                (Ok(Progress { passes, objective, lower_bound, .. }), Some(report)) => {
                    report.call1((passes, objective, lower_bound)).and_then(|_| py.check_signals())
                }
                _ => py.check_signals(),
            };
        }
        if outcome.is_err() {
            interrupt.raise();
        }
        let result =
            py.detach(|| run.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map(|()| result)
    })
}
