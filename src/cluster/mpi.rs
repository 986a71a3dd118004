//! The calls to MPI.

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use super::Reduction;
use crate::{Error, Result};

/// The most numbers in one call. MPI counts them in 32 bits, and they are sent from a copy.
const PIECE: usize = 1 << 18;

pub(super) struct Transport {
    universe: Universe,
    copy: Vec<f64>,
}

impl Transport {
    /// Starts MPI. Also returns this rank, and the number of ranks.
    pub fn open() -> Result<(Self, usize, usize)> {
        let refuse = |cause: &str| Error::Unsupported(cause.into());
        // A solver runs on whichever thread of the pool, but only one at a time talks.
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| refuse("this process has joined a cluster before"))?;
        if threading < Threading::Serialized {
            return Err(refuse("this MPI does not allow calls from several threads in turn"));
        }
        let (rank, size) = (universe.world().rank(), universe.world().size());
        Ok((Self { universe, copy: Vec::new() }, rank as usize, size as usize))
    }

    /// The standard gives every rank the same bits.
    pub fn reduce(&mut self, values: &mut [f64], reduction: Reduction) {
        let operation = match reduction {
            Reduction::Sum => SystemOperation::sum(),
            Reduction::Max => SystemOperation::max(),
        };
        for piece in values.chunks_mut(PIECE) {
            piece.clone_into(&mut self.copy);
            mpi::request::scope(|scope| {
                let world = self.universe.world();
                let mut request =
                    world.immediate_all_reduce_into(scope, &self.copy[..], piece, operation);
                // MPI's own waiting spins, and would starve a rank that shares this core.
                while let Err(pending) = request.test() {
                    request = pending;
                    std::thread::yield_now();
                }
            });
        }
    }

    /// The `text` of `rank`.
    pub fn broadcast(&mut self, rank: usize, text: String) -> String {
        let (world, mut bytes) = (self.universe.world(), text.into_bytes());
        let (root, mut len) = (world.process_at_rank(rank as i32), bytes.len() as u64);
        root.broadcast_into(&mut len);
        bytes.resize(len as usize, 0);
        root.broadcast_into(&mut bytes[..]);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
