//! Ctrl-C and its kin.

use structmin::solver::Interrupt;

use crate::note;

/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// From now on the first signal raises the flag, and the second ends the process.
pub fn on_signal() -> structmin::Result<Interrupt> {
    let interrupt = Interrupt::new();
    let flag = interrupt.clone();
    let handler = move || {
        if flag.is_raised() {
            std::process::exit(INTERRUPTED);
        }
        flag.raise();
        note(format_args!(""));
        note(format_args!("Finishing this pass. Interrupt again to quit without a result."));
    };
    keeping_ignored(|| ctrlc::set_handler(handler)).map_err(structmin::Error::user)?;
    Ok(interrupt)
}

/// A signal that the caller had us ignore, as `nohup` does, stays ignored.
#[cfg(unix)]
#[expect(unsafe_code, reason = "only the C library can tell what a signal does")]
fn keeping_ignored<T>(install: impl FnOnce() -> T) -> T {
    let is_ignored = |&signal: &libc::c_int| {
        // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    };
    let signals = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
    let ignored = Vec::from_iter(signals.into_iter().filter(is_ignored));
    let result = install();
    for signal in ignored {
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    result
}

#[cfg(not(unix))]
fn keeping_ignored<T>(install: impl FnOnce() -> T) -> T {
    install()
}
