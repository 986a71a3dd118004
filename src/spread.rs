//! Runs independent jobs on all threads, unless they are too quick for that to pay.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// Less work than this stays on one thread, since waking another would take much of that time.
const MIN_SECONDS: f64 = 1e-4;

/// A thread takes this share of the remaining jobs per thread at a time, so that all threads finish
/// together.
const TAKEN_SHARE: f64 = 0.25;

/// The weight of the old value in the running mean of a job's time.
const MEMORY: f64 = 0.75;

type JobWork<'a, T> = dyn Fn(usize, &mut [T]) + Sync + 'a;

/// Remembers how long jobs of one kind take. No result may depend on that.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spread {
    seconds_per_job: Option<f64>,
}

impl Spread {
    /// Whether this many jobs are worth more than one thread.
    pub fn pays(&self, jobs: usize) -> bool {
        rayon::current_num_threads().min(jobs) > 1
            && self.seconds_per_job.is_none_or(|seconds| seconds * jobs as f64 > MIN_SECONDS)
    }

    /// Records the `seconds` that this many jobs would take on one thread.
    pub fn observe(&mut self, seconds: f64, jobs: usize) {
        if jobs > 0 {
            let new = seconds / jobs as f64;
            let old = self.seconds_per_job.unwrap_or(new);
            self.seconds_per_job = Some(MEMORY * old + (1.0 - MEMORY) * new);
        }
    }

    /// Calls `work` on slices that cover all `jobs`, each with the index of its first job.
    pub fn run<T: Send>(&mut self, jobs: &mut [T], work: &JobWork<T>) {
        self.run_beside(jobs, work, || ());
    }

    /// The same, but this thread does `first` before it joins in.
    pub fn run_beside<T: Send, R>(
        &mut self,
        jobs: &mut [T],
        work: &JobWork<T>,
        first: impl FnOnce() -> R,
    ) -> R {
        let len = jobs.len();
        let threads = if self.pays(len) { rayon::current_num_threads().min(len) } else { 1 };
        let share = if threads > 1 { TAKEN_SHARE / threads as f64 } else { 1.0 };
        // The jobs that are left, and the seconds of those that are done.
        let state = Mutex::new((jobs, 0.0));
        let take = |seconds: f64| {
            let (left, spent) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
            *spent += seconds;
            let count = (share * left.len() as f64).ceil() as usize;
            Some((len - left.len(), left.split_off_mut(..count.max(1))?))
        };
        let drain = || {
            let mut seconds = 0.0;
            while let Some((position, run)) = take(seconds) {
                let started = Instant::now();
                work(position, run);
                seconds = started.elapsed().as_secs_f64();
            }
        };
        let (mut first, mut result) = (Some(first), None);
        on_threads(threads, &mut || result = first.take().map(|first| first()), &drain);
        self.observe(state.into_inner().unwrap_or_else(PoisonError::into_inner).1, len);
        result.expect("this thread has done its part")
    }
}

/// Runs `drain` on `threads` threads. This thread runs `first` before it, and does not wait for the
/// others to wake. It is not generic, so that rayon is compiled once.
fn on_threads(threads: usize, first: &mut dyn FnMut(), drain: &(dyn Fn() + Sync)) {
    let mut on_this_thread = || {
        first();
        drain();
    };
    if threads == 1 {
        return on_this_thread();
    }
    rayon::in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| drain()));
        on_this_thread();
    });
}
