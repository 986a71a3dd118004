//! The checkpoints of a cluster, which must all be of the same iteration.
//!
//! Each rank has its own file. It writes the next one beside that, and replaces the old one only
//! once every rank has written. So whenever a rank is killed, there is an iteration that all ranks
//! have saved.

use std::path::{Path, PathBuf};

use super::header::CheckpointHeader;
use crate::cluster::Cluster;
use crate::solver::TrainState;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct RankFiles {
    pub cluster: Cluster,
    pub current: PathBuf,
    pub next: PathBuf,
}

/// An id that differs between iterations and between runs, but is the same on every rank.
pub(super) fn iteration_id(state: &TrainState) -> u32 {
    let figures =
        [state.executor.iter, state.results.passes.to_bits(), state.results.cost.to_bits()];
    crc32fast::hash(figures.map(u64::to_le_bytes).as_flattened())
}

impl RankFiles {
    pub fn new(path: &Path, cluster: &Cluster) -> Self {
        let with = |suffix: &str| {
            let mut path = path.as_os_str().to_owned();
            path.push(format!(".{}{suffix}", cluster.rank()));
            PathBuf::from(path)
        };
        Self { cluster: cluster.clone(), current: with(""), next: with(".next") }
    }

    /// Makes the next file the current one, if all ranks have `written` theirs. The inner error is
    /// a rank's failure to write, and the outer one a failure of the cluster.
    pub(super) fn commit(&self, written: Result<()>) -> Result<Result<()>> {
        let written = self.pool(written)?;
        if written.is_ok() { self.pool(self.promote()) } else { Ok(written) }
    }

    /// The inner result is an error on every rank if `result` is one on any.
    fn pool(&self, result: Result<()>) -> Result<Result<()>> {
        let mut failed = [if result.is_err() { self.cluster.rank() as f64 } else { -1.0 }];
        self.cluster.max(&mut failed)?;
        let elsewhere =
            || Error::Unsupported(format!("rank {} could not write its file", failed[0]));
        Ok(result.and_then(|()| if failed[0] < 0.0 { Ok(()) } else { Err(elsewhere()) }))
    }

    fn promote(&self) -> Result<()> {
        std::fs::rename(&self.next, &self.current)
            .map_err(|error| Error::io(self.current.display(), error))
    }

    /// Makes the current files those of the latest iteration that all ranks have saved. It is
    /// collective.
    pub fn keep_latest_common(&self) -> Result<()> {
        let id_of = |path: &Path| CheckpointHeader::read(path).and_then(|header| header.moment);
        let local = [&self.next, &self.current].map(|path| id_of(path).map_or(-1.0, f64::from));
        let mut first = if self.cluster.rank() == 0 { local } else { [0.0; 2] };
        self.cluster.sum(&mut first)?;
        let lacks = |id: f64| f64::from(id < 0.0 || !local.contains(&id));
        let mut counts = [lacks(first[0]), lacks(first[1]), f64::from(self.current.exists())];
        self.cluster.sum(&mut counts)?;
        match (0..2).find(|&place| counts[place] == 0.0) {
            Some(place) if local[0] == first[place] => self.promote(),
            None if counts[2] > 0.0 => Err(Error::file(
                self.current.display(),
                "the ranks' checkpoints are not all of the same iteration: resume on as many ranks as before, each with its own file",
            )),
            _ => Ok(()),
        }
    }
}
