//! Handles Ctrl-C and similar signals. They end the process at once, unless a command has partial
//! work to save.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use structmin::cluster::Cluster;
use structmin::solver::Interrupt;

use crate::note;

/// `timeout` signals its command and then the whole process group, so a repeat within this time is
/// ignored.
const ECHO: Duration = Duration::from_millis(250);

/// The number of the last signal, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

static DEFERRED: OnceLock<Interrupt> = OnceLock::new();
static FIRST_RECEIVED_AT: OnceLock<Instant> = OnceLock::new();

/// A signal that has interrupted this run.
#[derive(Clone, Copy, Debug)]
pub struct Signal(u8);

impl Signal {
    pub fn received() -> Option<Self> {
        Self::numbered(RECEIVED.load(Ordering::SeqCst))
    }

    /// The signal that any rank has received. Every rank must call this.
    pub fn received_on(cluster: Option<&Cluster>) -> structmin::Result<Option<Self>> {
        let Some(cluster) = cluster else { return Ok(Self::received()) };
        let mut numbers = vec![0.0; cluster.size()];
        numbers[cluster.rank()] = RECEIVED.load(Ordering::SeqCst) as f64;
        cluster.sum(&mut numbers)?;
        Ok(numbers.into_iter().find_map(|number| Self::numbered(number as usize)))
    }

    /// What shells report for a process that it ended.
    pub fn status(self) -> u8 {
        128 + self.0
    }

    fn numbered(number: usize) -> Option<Self> {
        (number > 0).then_some(Self(number as u8))
    }
}

/// From now on the first signal only raises this flag, and the second ends the process.
pub fn defer() -> Interrupt {
    DEFERRED.get_or_init(Interrupt::new).clone()
}

/// Whether the command handles a signal itself.
pub fn is_deferred() -> bool {
    DEFERRED.get().is_some()
}

fn respond(signal: Signal) {
    // The terminal has echoed the key, or shows a progress bar.
    let new_line = || io::stderr().is_terminal().then(|| note(format_args!("")));
    match DEFERRED.get() {
        Some(flag) if FIRST_RECEIVED_AT.set(Instant::now()).is_ok() => {
            flag.raise();
            new_line();
            note(format_args!("Finishing this pass. Interrupt again to quit without a result."));
        }
        _ if FIRST_RECEIVED_AT.get().is_some_and(|first| first.elapsed() < ECHO) => {}
        _ => {
            structmin::abandon_unfinished_files();
            new_line();
            note(format_args!("error: interrupted"));
            std::process::exit(signal.status().into());
        }
    }
}

/// A signal that the caller had us ignore, as `nohup` does, stays ignored.
#[cfg(unix)]
pub fn listen() -> io::Result<()> {
    let wanted = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];
    let wanted = Vec::from_iter(wanted.into_iter().filter(|&signal| !is_ignored(signal)));
    let mut signals = signal_hook::iterator::Signals::new(&wanted)?;
    for signal in wanted {
        // The thread may wake too late, as when the same Ctrl-C has also ended our input.
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    crate::threads::spawn(move || {
        signals.forever().for_each(|number| respond(Signal(number as u8)))
    })
}

#[cfg(not(unix))]
pub fn listen() -> io::Result<()> {
    const SIGINT: u8 = 2;
    let handler = || {
        RECEIVED.store(SIGINT.into(), Ordering::SeqCst);
        respond(Signal(SIGINT));
    };
    ctrlc::set_handler(handler).map_err(io::Error::other)
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "only the C library can tell what a signal does")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
