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
        note(format_args!("\nFinishing this pass. Interrupt again to quit without a result."));
    };
    ctrlc::set_handler(handler).map_err(structmin::Error::user)?;
    Ok(interrupt)
}
