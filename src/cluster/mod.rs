//! Training on several machines, over MPI.
//!
//! Every rank runs the same program on its own share of the examples. A [`Cluster`] joins the
//! ranks, and [`Risk::across`](crate::problem::Risk::across) their risks. It takes the cargo
//! feature `mpi`; `docs/cluster.md` has an example.

mod launcher;
mod share;
#[cfg_attr(feature = "mpi", path = "mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "absent.rs")]
mod transport;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::interrupt::Interrupt;
use crate::{Error, Result};
use transport::Transport;

pub(crate) use share::Communicator;
pub use share::Share;

/// How the ranks' values are combined.
#[derive(Clone, Copy)]
enum Reduction {
    Sum,
    Max,
}

/// The processes that `mpiexec` has started. Clones share the connection, which ends with the last.
///
/// Whatever is called *collective* must be called by every rank, in the same order.
#[derive(Clone)]
pub struct Cluster {
    rank: usize,
    size: usize,
    connection: Arc<Mutex<Connection>>,
}

struct Connection {
    transport: Transport,
    bytes: u64,
    /// The rank that has failed, and its message. Nothing is sent after that.
    failure: Option<(usize, String)>,
    /// This rank's flag, and the flag that all ranks raise together.
    interrupts: Option<(Interrupt, Interrupt)>,
}

impl Cluster {
    /// Connects to the other ranks. A process can do that only once. Without `mpiexec` it is the
    /// only rank.
    ///
    /// Fails if the crate was built without the feature `mpi`, or with another MPI than the
    /// launcher's.
    pub fn join() -> Result<Self> {
        let (transport, rank, size) = Transport::open()?;
        if size == 1 {
            launcher::check_alone()?;
        }
        let connection = Connection { transport, bytes: 0, failure: None, interrupts: None };
        Ok(Self { rank, size, connection: Arc::new(Mutex::new(connection)) })
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// This rank's share of `all`, which are dealt in turn.
    pub fn share_of<T>(&self, all: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        all.into_iter().skip(self.rank).step_by(self.size)
    }

    /// The bytes that this rank has put into all-reduces. MPI sends up to twice as many for it.
    pub fn bytes_reduced(&self) -> u64 {
        self.connection().bytes
    }

    /// Runs `work` on every rank, and is collective. If it fails or panics on one, the others leave
    /// their next collective call, and all return the same [`Error::Rank`]. The cluster cannot be
    /// used after that.
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let fail = |cause: String| self.handshake(&mut self.connection(), 0, Some(cause));
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(result)) => self.handshake(&mut self.connection(), 0, None).map(|()| result),
            Ok(Err(error)) => Err(fail(error.to_string()).err().unwrap_or(error)),
            Err(panic) => {
                let _ = fail("it has panicked".into());
                resume_unwind(panic)
            }
        }
    }

    /// Returns a flag that all ranks raise at the same step, soon after any rank has raised its
    /// `local` flag. Give the returned flag to the run, or the ranks would stop at different steps.
    /// It replaces the flag from an earlier call.
    pub fn interrupt(&self, local: &Interrupt) -> Interrupt {
        self.connection().interrupts.insert((local.clone(), Interrupt::new())).1.clone()
    }

    /// Replaces each of `values` by its sum over the ranks. It is collective.
    pub fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Sum)
    }

    /// Replaces each of `values` by its maximum over the ranks. It is collective.
    pub(crate) fn max(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Max)
    }

    /// Fails with `cause` unless all ranks have the same `values`.
    pub(crate) fn check_same(&self, values: &[f64], cause: &str) -> Result<()> {
        let mut ends = Vec::from_iter(values.iter().flat_map(|&value| [value, -value]));
        self.max(&mut ends)?;
        let is_same = ends.chunks_exact(2).all(|pair| pair[0] == -pair[1]);
        if is_same { Ok(()) } else { Err(Error::InvalidInput(cause.into())) }
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn reduce(&self, values: &mut [f64], reduction: Reduction) -> Result<()> {
        let mut connection = self.connection();
        self.handshake(&mut connection, values.len() + 1, None)?;
        connection.bytes += size_of_val(values) as u64;
        connection.transport.reduce(values, reduction);
        Ok(())
    }

    /// Exchanges a message of fixed size, at the start of every collective call. So a rank that has
    /// failed can tell the others, whatever they were about to do. Fails if `purpose` differs
    /// between ranks.
    fn handshake(
        &self,
        connection: &mut Connection,
        purpose: usize,
        failure: Option<String>,
    ) -> Result<()> {
        if connection.failure.is_none() {
            let is_raised = connection.interrupts.as_ref().is_some_and(|flags| flags.0.is_raised());
            let urgency = if failure.is_some() { self.size - self.rank } else { 0 };
            let mut status = [urgency as f64, is_raised.into(), purpose as f64, -(purpose as f64)];
            connection.bytes += size_of_val(&status) as u64;
            connection.transport.reduce(&mut status, Reduction::Max);
            connection
                .interrupts
                .iter()
                .filter(|_| status[1] > 0.0)
                .for_each(|flags| flags.1.raise());
            if status[0] > 0.0 {
                let rank = self.size - status[0] as usize;
                connection.failure =
                    Some((rank, connection.transport.broadcast(rank, failure.unwrap_or_default())));
            } else if status[2] != -status[3] {
                let cause = "the ranks are out of step: all must run the same solver, with the same settings";
                connection.failure = Some((0, cause.into()));
            }
        }
        connection.failure.clone().map_or(Ok(()), |(rank, cause)| Err(Error::Rank { rank, cause }))
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cluster")
            .field("rank", &self.rank)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}
