//! Per-thread buffers that outlive a call, so that hot paths do not allocate.

use std::cell::Cell;
use std::thread::LocalKey;

/// Calls `work` with this thread's buffer. A nested call, as under work stealing, gets a fresh one.
pub(crate) fn with<T: Default, R>(
    key: &'static LocalKey<Cell<T>>,
    work: impl FnOnce(&mut T) -> R,
) -> R {
    let mut buffer = key.take();
    let result = work(&mut buffer);
    key.set(buffer);
    result
}

/// Makes `buffer` hold `len` zeros.
pub(crate) fn zeroed(buffer: &mut Vec<f64>, len: usize) -> &mut [f64] {
    buffer.clear();
    buffer.resize(len, 0.0);
    buffer
}
