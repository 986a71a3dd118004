//! The record of a run.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{OnProgress, Progress};
use crate::file::atomic_file;
use crate::{Error, Result};

/// The [`Progress`] of every iteration of a run. Clones share the record, so one can go to the
/// executor, which keeps its observers.
#[derive(Clone, Debug, Default)]
pub struct Trace(Arc<Mutex<Vec<Progress>>>);

impl Trace {
    /// An empty record.
    pub fn new() -> Self {
        Self::default()
    }

    /// An observer that adds to this record.
    pub fn observer(&self) -> OnProgress<impl FnMut(&Progress) + Send + use<>> {
        let trace = self.clone();
        OnProgress::new(move |progress: &Progress| trace.push(progress))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Progress>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds an iteration.
    pub fn push(&self, progress: &Progress) {
        self.lock().push(*progress);
    }

    /// The iterations so far.
    pub fn points(&self) -> Vec<Progress> {
        self.lock().clone()
    }

    /// Puts the iterations that [`save`](Self::save) wrote for an earlier part of the run in front,
    /// and lets the clock run on from theirs. Fails on a line that is not from a trace.
    #[doc(hidden)]
    pub fn prepend_saved(&self, path: impl AsRef<Path>) -> Result<()> {
        let name = path.as_ref().display();
        let text = std::fs::read_to_string(&path).map_err(|error| Error::io(&name, error))?;
        let parse = |(line, text)| {
            serde_json::from_str(text)
                .map_err(|_| Error::line(&name, line, "this is not a line of a trace"))
        };
        let mut earlier: Vec<Progress> =
            (1..).zip(text.lines()).map(parse).collect::<Result<_>>()?;
        let mut points = self.lock();
        earlier.retain(|old| points.first().is_none_or(|new| old.iteration < new.iteration));
        let elapsed = earlier.last().map_or(0.0, |last| last.seconds);
        points.iter_mut().for_each(|point| point.seconds += elapsed);
        points.splice(0..0, earlier);
        Ok(())
    }

    /// Writes one line of JSON for each iteration. The file is replaced all at once.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let line = |point| serde_json::to_string(point).map(|json| json + "\n");
        let text: String =
            self.points().iter().map(line).collect::<Result<_, _>>().map_err(Error::internal)?;
        atomic_file::write(path.as_ref(), text.as_bytes())
    }
}
