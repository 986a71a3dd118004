//! A flag that ends runs early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A flag that ends the runs that were [given it](crate::solver::TrainState::interrupted_by), for
/// instance from a Ctrl-C handler. Clones share the flag.
///
/// A run finishes its epoch, evaluates its newest weights and returns as usual. Unlike argmin's
/// own handler, the flag reaches inner solvers and any number of runs.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Interrupt>>,
}

impl Interrupt {
    /// A flag that is not raised.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks the runs to end.
    pub fn raise(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    /// Whether the flag has been raised.
    pub fn is_raised(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
            || self.parent.as_ref().is_some_and(|parent| parent.is_raised())
    }

    /// A flag that is raised with this one, but does not raise it.
    pub(crate) fn child(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }
}
