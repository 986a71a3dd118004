//! Maps a list on all threads.
//!
//! rayon compiles its scheduler anew for each closure that it is given. Here it is given one.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::Result;

/// Each thread gets at least this many runs of items, so that all end together.
const RUNS_PER_THREAD: usize = 64;

/// What `work` makes of each item, in their order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut slots = Vec::new();
    for item in items {
        slots.push(Mutex::new((Some(item), None)));
    }
    for_each_index(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        *result = item.take().map(&work);
    });
    let mut results = Vec::with_capacity(slots.len());
    for slot in slots {
        let (_, result) = slot.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.push(result.expect("each index was visited"));
    }
    results
}

/// The same, or the error of the first item that has one. Items after a failure are not begun.
pub(crate) fn try_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let first_failure = AtomicUsize::new(usize::MAX);
    let results = map(items.into_iter().enumerate(), |(index, item)| {
        let result = (index < first_failure.load(Relaxed)).then(|| work(item));
        if let Some(Err(_)) = result {
            first_failure.fetch_min(index, Relaxed);
        }
        result
    });
    let mut values = Vec::with_capacity(results.len());
    for result in results {
        let Some(result) = result else { break };
        values.push(result?);
    }
    Ok(values)
}

fn for_each_index(len: usize, work: &(dyn Fn(usize) + Sync)) {
    let run = len.div_ceil(RUNS_PER_THREAD * rayon::current_num_threads()).max(1);
    (0..len).into_par_iter().with_max_len(run).for_each(work);
}
