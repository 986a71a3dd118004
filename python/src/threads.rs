//! Runs work on a pool of threads, without the GIL.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use structmin::report::Progress;
use structmin::solver::Interrupt;
use structmin::task::{TrainOptions, Trial};

/// Python handles Ctrl-C only when it is asked to, which is this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Thread pools, keyed by the process that made them and their number of threads.
type Pools = Vec<((u32, usize), Arc<ThreadPool>)>;

/// It is locked only under the GIL, so no fork finds it locked.
static POOLS: Mutex<Pools> = Mutex::new(Vec::new());

/// A pool for short work, of all cores if `threads` is 0. A forked process has none of its parent's
/// threads, so rayon's own pool would hang there.
pub fn pool(_: Python, threads: usize) -> PyResult<Arc<ThreadPool>> {
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|entry| entry.0 == key) {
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

/// The Python callbacks of a training run.
pub struct Listeners<'py> {
    /// Gets the passes, the objective and the lower bound. A true answer ends the training.
    pub progress: Option<Bound<'py, PyAny>>,
    /// Gets the loss, λ and the score of each trial.
    pub trial: Option<Bound<'py, PyAny>>,
}

enum Event {
    Progress(Progress),
    Trial(Trial),
}

impl Listeners<'_> {
    /// Whether training should end.
    fn tell(&self, event: Event) -> PyResult<bool> {
        match (event, &self.progress, &self.trial) {
            (Event::Progress(Progress { passes, objective, lower_bound, .. }), Some(tell), _) => {
                tell.call1((passes, objective, lower_bound))?.is_truthy()
            }
            (Event::Trial(Trial { loss, lambda, score, .. }), _, Some(tell)) => {
                tell.call1((loss.to_string(), lambda, score)).map(|_| false)
            }
            _ => Ok(false),
        }
    }
}

pub type ProgressCallback = Box<dyn FnMut(&Progress) + Send>;

/// Runs `work` with `options` that Ctrl-C and the `listeners` can end. `failure` is raised too if
/// the result is no longer wanted.
pub fn train<T: Send>(
    py: Python,
    (threads, listeners): (usize, Listeners),
    (options, failure): (&TrainOptions, &Interrupt),
    work: impl FnOnce(&TrainOptions, ProgressCallback) -> T + Send,
) -> PyResult<T> {
    // A pool of its own, so that other threads' predictions do not wait for it.
    let (pool, (sender, mut receiver)) = (new_pool(threads)?, channel());
    // Training waits until the callback returns, so that it stops at exactly the step that the
    // callback chose.
    let is_heard = listeners.progress.is_some() || listeners.trial.is_some();
    let send = move |event| {
        let (done, wait) = channel::<()>();
        if is_heard && sender.send((event, done)).is_ok() {
            _ = wait.recv();
        }
    };
    let (send_trial, stop) = (send.clone(), Interrupt::new());
    let options = (options.clone().with_interrupt(&stop))
        .with_trial_observer(move |trial| send_trial(Event::Trial(*trial)));
    let tell = Box::new(move |progress: &Progress| send(Event::Progress(*progress)));
    std::thread::scope(|scope| {
        let run = scope.spawn(|| pool.install(move || work(&options, tell)));
        let mut outcome = Ok(());
        while outcome.is_ok() {
            let events = &mut receiver;
            outcome = match py.detach(move || events.recv_timeout(SIGNAL_INTERVAL)) {
                Err(RecvTimeoutError::Disconnected) => break,
                Ok((event, _done)) if !stop.is_raised() => {
                    let ends = listeners.tell(event);
                    if !matches!(ends, Ok(false)) {
                        stop.raise();
                    }
                    ends.and_then(|_| py.check_signals())
                }
                _ => py.check_signals(),
            };
        }
        if outcome.is_err() {
            stop.raise();
            failure.raise();
        }
        drop(receiver);
        let result =
            py.detach(|| run.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.map(|()| result)
    })
}
