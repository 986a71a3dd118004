//! Makes and fetches vectors with hints to the memory system, which change no value.

/// Starts fetching the cache line at `address`, which need not be valid.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither faults nor changes memory.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {}

/// Starts fetching all of `values`.
#[inline]
pub(crate) fn prefetch_all<T>(values: &[T]) {
    values.iter().step_by(64 / size_of::<T>()).for_each(|value| prefetch(value));
}

/// A vector of zeros that will be read at random. On small pages most such reads miss the TLB too.
pub(crate) fn zeros(len: usize) -> Vec<f64> {
    let mut vector = vec![0.0; len];
    prefer_huge_pages(&mut vector);
    vector
}

/// As [`zeros`], for any value.
pub(crate) fn filled<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut vector = with_room(len);
    vector.resize(len, value);
    vector
}

/// As [`zeros`], for values that are yet to be pushed.
pub(crate) fn with_room<T>(capacity: usize) -> Vec<T> {
    let mut vector = Vec::with_capacity(capacity);
    prefer_huge_pages(vector.spare_capacity_mut());
    vector
}

/// It affects the memory that has not been touched yet.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(vector: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let (bytes, start) = (size_of_val(vector), vector.as_mut_ptr().cast::<u8>());
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let len = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies within `vector`, and this advice changes neither its contents nor
        // its mapping. If it is refused, the pages stay small.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_vector: &mut [T]) {}
