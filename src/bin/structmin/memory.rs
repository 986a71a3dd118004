//! Ends the process with a message and status 1 when memory runs out, where Rust would abort.
//!
//! The library refuses large work by its estimates. This catches what no estimate foresees.

#![expect(
    unsafe_code,
    reason = "an allocator is an unsafe trait, and only the C library has the rest"
)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Cursor, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

struct Reporting;

// SAFETY: every call goes to the system's allocator as it is, and `exhausted` does not unwind.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: likewise.
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: likewise.
        granted(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn granted(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() { exhausted(bytes) } else { block }
}

/// It neither allocates nor waits for a lock, which another thread without memory may hold.
#[cold]
fn exhausted(bytes: usize) -> ! {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    if IS_REPORTED.swap(true, Ordering::SeqCst) {
        // The first thread to get here ends the process long before this is over.
        std::thread::sleep(Duration::from_secs(2));
    } else {
        let mut line = Cursor::new([0; 256]);
        let _ = write!(
            line,
            "error: the work takes more memory than there is: {bytes} more bytes were refused"
        );
        let _ = match limit_on(Resource::AddressSpace) {
            Some(limit) => writeln!(line, ", under a limit of {} MiB", limit >> 20),
            None => writeln!(line),
        };
        // SAFETY: the cursor's position lies within its array.
        unsafe {
            libc::write(
                libc::STDERR_FILENO,
                line.get_ref().as_ptr().cast(),
                line.position() as usize,
            )
        };
        structmin::abandon_unfinished_files();
    }
    // SAFETY: it takes no pointer, and runs no handler.
    unsafe { libc::_exit(1) }
}

enum Resource {
    AddressSpace,
    Stack,
}

/// What `ulimit` allows, in bytes.
fn limit_on(resource: Resource) -> Option<usize> {
    let resource = match resource {
        Resource::AddressSpace => libc::RLIMIT_AS,
        Resource::Stack => libc::RLIMIT_STACK,
    };
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call only fills in `limit`.
    let is_known = unsafe { libc::getrlimit(resource, &mut limit) } == 0;
    (is_known && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

/// Whether a stack of `bytes` would fit. The allocator cannot tell, as it may answer from what it holds.
pub fn has_room(bytes: usize) -> bool {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: the mapping is new, at an address of the system's choice, and nothing else sees it.
    unsafe {
        let block = libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0);
        block != libc::MAP_FAILED && libc::munmap(block, bytes) == 0
    }
}

/// Under a limit on the address space, prevents the failures that the allocator cannot catch:
/// thread arenas and stack growth.
pub fn adapt_to_limit() {
    let Some(_limit) = limit_on(Resource::AddressSpace) else { return };
    // glibc reserves 64 MiB for each thread's arena. A thread that gets none asks the kernel for
    // every block, and crawls.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, (_limit >> 29).clamp(1, 1024) as libc::c_int);
    }
    if !has_room(2 * STACK) {
        exhausted(2 * STACK);
    }
    if limit_on(Resource::Stack).is_none_or(|limit| limit >= 2 * STACK) {
        grow_stack();
    }
}

/// More than the main thread uses.
const STACK: usize = 1 << 19;

/// A stack that cannot grow later is a segmentation fault.
#[inline(never)]
fn grow_stack() {
    std::hint::black_box(&mut [0u8; STACK]);
}
