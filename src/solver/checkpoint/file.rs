//! When a run is saved, and which run a file belongs to.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use argmin::core::State;
use argmin::core::checkpointing::{Checkpoint, CheckpointingFrequency};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::earlier;
use super::header::{CheckpointHeader, ENVELOPE};
use super::identity::ProblemIdentity;
use super::ranks::{RankFiles, iteration_id};
use crate::file::{atomic_file, message_pack, read_if_begins};
use crate::problem::{CallCounter, ExampleLosses, FiniteSum};
use crate::solver::TrainState;
use crate::{Error, Result};

/// By default, the time until the next save is this multiple of the time that the last save took.
const WORK_PER_SAVE: u32 = 10;

/// A tiny run would otherwise wait for the disk after every iteration.
const MIN_INTERVAL: Duration = Duration::from_millis(100);

/// An argmin `Checkpoint` for this crate's solvers. The file is replaced all at once and has a
/// checksum.
///
/// A resumed run takes the same steps as an unbroken one, even if its budget is larger. On the same
/// kind of processor the results agree bit for bit. To keep that true, an iteration that the budget
/// or an interrupt cuts short is not saved.
///
/// The solver and all its settings come from the file; only the limits are new. A new tolerance is
/// allowed, but it changes when the run evaluates, so the results may then differ.
///
/// ```
/// # use argmin::core::Executor;
/// # use structmin::{loss::Hinge, model::Identity, oracle::Chain, problem::{Example, Risk}};
/// use structmin::solver::{CheckpointFile, Sgd, TrainState};
///
/// # let example = Example::new((), Chain::new(1, 2)?, vec![0]);
/// # let risk = Risk::new(Identity::new(6), vec![example], Hinge, 0.1)?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run");
/// for passes in [10.0, 30.0] {
///     let limits = |state: TrainState| state.max_passes(passes);
///     let file = CheckpointFile::new(&path, &risk)?.resuming(limits);
///     Executor::new(risk.clone(), Sgd::new()).configure(limits).checkpointing(file).run()?;
/// }
/// // The second run went on where the first had stopped.
/// assert!(risk.oracle_calls().total() < 35);
/// # Ok::<(), argmin::core::Error>(())
/// ```
#[derive(Debug)]
pub struct CheckpointFile {
    path: PathBuf,
    ranks: Option<RankFiles>,
    problem: String,
    tag: String,
    notes: String,
    /// A state that holds the limits of the resumed run.
    limits: Option<TrainState>,
    frequency: Option<CheckpointingFrequency>,
    /// `None` until the first iteration.
    next_save: Mutex<Option<Instant>>,
    calls: Option<Arc<CallCounter>>,
    attachment: Option<Arc<dyn Attachment>>,
    /// If set, a save that fails leaves its cause here instead of ending the run.
    failure: Option<Arc<OnceLock<String>>>,
}

/// State from outside the solver that is saved and restored with it.
pub(crate) trait Attachment: Send + Sync + std::fmt::Debug {
    fn pack(&self) -> Result<Vec<u8>>;
    fn unpack(&self, bytes: &[u8]) -> Result<()>;
}

impl CheckpointFile {
    /// Saves runs on `problem` to `path`. A checkpoint for other sizes, λ, λ₁, bounds or features
    /// of a linear model is refused. Other inputs, the truths, the examples' weights and the loss
    /// cannot be seen from here: put them in a [tag](Self::with_tag).
    ///
    /// On a [cluster](crate::problem::Risk::across), rank k saves to `path` with `.k` appended, and
    /// a run resumes from the latest iteration that all ranks have saved.
    ///
    /// Fails if `path` cannot be written, or holds anything but a checkpoint.
    pub fn new(path: impl Into<PathBuf>, problem: &impl FiniteSum) -> Result<Self> {
        let (path, mut text) = (path.into(), identify(problem)?.to_string());
        let ranks = problem.share().map(|share| RankFiles::new(&path, &share.cluster));
        if let Some(RankFiles { cluster, next, .. }) = &ranks {
            Self::unchecked(next)?;
            text += &format!(" on rank {} of {}", cluster.rank(), cluster.size());
        }
        let file = Self::unchecked(ranks.as_ref().map_or(&path, |files| &files.current))?;
        Ok(Self { problem: text, ranks, ..file })
    }

    /// As [`new`](Self::new), for a problem that is no finite sum. Only the tag is compared.
    pub fn unchecked(path: impl Into<PathBuf>) -> Result<Self> {
        let (path, mut head) = (path.into(), Vec::new());
        atomic_file::check_writable(&path)?;
        if path.is_file() {
            let file = std::fs::File::open(&path);
            let read =
                file.and_then(|file| file.take(ENVELOPE.magic.len() as u64).read_to_end(&mut head));
            read.map_err(|error| Error::io(path.display(), error))?;
        }
        if !ENVELOPE.magic.starts_with(&head) {
            return Err(Error::file(
                path.display(),
                "this is not a structmin checkpoint, so it is left as it is",
            ));
        }
        let (problem, tag, next_save) = (String::new(), String::new(), Mutex::default());
        Ok(Self {
            path,
            ranks: None,
            problem,
            tag,
            notes: String::new(),
            limits: None,
            frequency: None,
            next_save,
            calls: None,
            attachment: None,
            failure: None,
        })
    }

    /// Describes whatever else must be the same for a run to resume.
    #[must_use]
    pub fn with_tag(self, tag: impl Into<String>) -> Self {
        Self { tag: tag.into(), ..self }
    }

    /// Saves at this frequency. By default saving takes about a tenth of the time. The first and
    /// last iterations are saved either way. So is every one under `Executor::timeout` or `timer`,
    /// since any may be the last.
    #[must_use]
    pub fn with_frequency(self, frequency: CheckpointingFrequency) -> Self {
        Self { frequency: Some(frequency), ..self }
    }

    /// Goes on from the file, if it exists, under the limits that `configure` sets: pass what
    /// `Executor::configure` gets. Without this a run starts afresh and replaces the file.
    #[must_use]
    pub fn resuming(self, configure: impl FnOnce(TrainState) -> TrainState) -> Self {
        Self { limits: Some(configure(TrainState::new()).only_limits()), ..self }
    }

    /// Also saves and restores the count of oracle `calls` and the `attachment`. The `notes` are
    /// saved in the header, but not restored.
    pub(crate) fn saving_too(
        self,
        notes: String,
        calls: Arc<CallCounter>,
        attachment: Option<Arc<dyn Attachment>>,
    ) -> Self {
        Self { notes, calls: Some(calls), attachment, ..self }
    }

    /// Lets the run go on if a save fails, and leaves the first cause in `failure`.
    pub(crate) fn failing_into(self, failure: &Arc<OnceLock<String>>) -> Self {
        Self { failure: Some(Arc::clone(failure)), ..self }
    }

    /// The inner error is a failure to write the file, which a run may survive. The outer error is
    /// any other.
    fn write<S: Serialize>(&self, solver: &S, state: &TrainState) -> Result<Result<()>> {
        let calls = self.calls.as_ref().map(|counter| counter.get()).unwrap_or_default();
        let attachment =
            self.attachment.as_ref().map_or(Ok(Vec::new()), |attachment| attachment.pack())?;
        let header = CheckpointHeader {
            problem: self.problem.clone(),
            tag: self.tag.clone(),
            calls,
            attachment: attachment.into(),
            notes: self.notes.clone(),
            moment: self.ranks.as_ref().map(|_| iteration_id(state)),
        };
        let written = ENVELOPE.save(
            self.ranks.as_ref().map_or(&self.path, |files| &files.next),
            |mut out| {
                rmp_serde::encode::write_named(&mut out, &header).map_err(io::Error::other)?;
                rmp_serde::encode::write_named(&mut out, &(solver, state)).map_err(io::Error::other)
            },
        );
        match &self.ranks {
            Some(ranks) => ranks.commit(written),
            None => Ok(written),
        }
    }

    fn decode<S: DeserializeOwned>(&self, bytes: &[u8]) -> Result<(S, TrainState), String> {
        let mut body = ENVELOPE.open(bytes)?;
        let unreadable = |error| format!("the checkpoint is not from this solver: {error}");
        let mut header: CheckpointHeader = message_pack::read(&mut body).map_err(unreadable)?;
        for (saved, current) in [(&header.tag, &self.tag), (&header.problem, &self.problem)] {
            if saved != current {
                return Err(format!(
                    "the checkpoint is from another run: it has {saved}; this one has {current}"
                ));
            }
        }
        let mut body = Cow::Borrowed(body);
        if !bytes.starts_with(&ENVELOPE.head()) {
            body = earlier::migrate(&body, &mut header.attachment)?.into();
        }
        let run = message_pack::read(&mut &*body).map_err(unreadable)?;
        if let Some(attachment) = &self.attachment {
            attachment.unpack(&header.attachment).map_err(|error| error.to_string())?;
        }
        if let Some(counter) = &self.calls {
            counter.update(|calls| *calls = header.calls);
        }
        Ok(run)
    }
}

impl<S: Serialize + DeserializeOwned> Checkpoint<S, TrainState> for CheckpointFile {
    fn save(&self, solver: &S, state: &TrainState) -> Result<(), argmin::core::Error> {
        Ok(self.write(solver, state)??)
    }

    fn save_cond(
        &self,
        solver: &S,
        state: &TrainState,
        iter: u64,
    ) -> Result<(), argmin::core::Error> {
        let mut next_save = self.next_save.lock().unwrap_or_else(PoisonError::into_inner);
        let started = Instant::now();
        let is_due = match self.frequency {
            None => next_save.is_some_and(|time| started >= time),
            Some(CheckpointingFrequency::Always) => true,
            Some(CheckpointingFrequency::Every(interval)) => iter.is_multiple_of(interval),
            Some(CheckpointingFrequency::Never) => return Ok(()),
        };
        // A timeout may end the run after any iteration. The only sign of one is that the
        // executor's clock runs, and in the first iteration the clock has not been read yet.
        let may_time_out = next_save.is_none() || state.get_time() > Some(Duration::ZERO);
        let mut wishes = [f64::from(is_due || may_time_out || state.is_ending())];
        self.ranks.iter().try_for_each(|ranks| ranks.cluster.sum(&mut wishes))?;
        if !state.is_shortened() && wishes[0] > 0.0 {
            match (self.write(solver, state)?, &self.failure) {
                (Err(error), Some(failure)) => drop(failure.set(error.to_string())),
                (result, _) => result?,
            }
            *next_save =
                Some(Instant::now() + (started.elapsed() * WORK_PER_SAVE).max(MIN_INTERVAL));
        }
        Ok(())
    }

    fn load(&self) -> Result<Option<(S, TrainState)>, argmin::core::Error> {
        let Some(limits) = &self.limits else { return Ok(None) };
        self.ranks.iter().try_for_each(RankFiles::keep_latest_common)?;
        let bytes = match read_if_begins(&self.path, ENVELOPE.magic) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|error| Error::io(self.path.display(), error))?,
        };
        let (solver, state) =
            self.decode(&bytes).map_err(|cause| Error::file(self.path.display(), cause))?;
        Ok(Some((solver, state.resume_under(limits)?)))
    }

    fn frequency(&self) -> CheckpointingFrequency {
        self.frequency.unwrap_or(CheckpointingFrequency::Always)
    }
}

fn identify(problem: &impl FiniteSum) -> Result<ProblemIdentity> {
    let (losses, mut hash, mut bytes) =
        (ExampleLosses::of(problem)?, crc32fast::Hasher::new(), Vec::new());
    for index in 0..losses.len {
        let design = losses.design(index)?;
        bytes.clear();
        bytes.extend((design.num_parts() as u64).to_le_bytes());
        for item in 0..design.num_items() as u32 {
            bytes.extend(u32::MAX.to_le_bytes());
            design.for_rows_of(item, |row, value| {
                bytes.extend((row as u32).to_le_bytes());
                bytes.extend(value.to_le_bytes());
            });
        }
        hash.update(&bytes);
    }
    for limit in losses.bounds.limits() {
        [limit.index as f64, limit.lower, limit.upper]
            .iter()
            .for_each(|x| hash.update(&x.to_le_bytes()));
    }
    let (weights, lambda, l1) = (problem.num_weights(), problem.lambda(), problem.l1());
    Ok(ProblemIdentity { examples: losses.len, weights, lambda, l1, features: hash.finalize() })
}
