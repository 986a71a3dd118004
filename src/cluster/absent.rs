//! What stands in for MPI in a build without it.

use super::Reduction;
use crate::{Error, Result};

/// It has no values, since [`open`](Self::open) always fails.
pub(super) enum Transport {}

impl Transport {
    pub fn open() -> Result<(Self, usize, usize)> {
        Err(Error::Unsupported("a cluster needs a build with the cargo feature `mpi`".into()))
    }

    pub fn reduce(&mut self, _: &mut [f64], _: Reduction) {
        match *self {}
    }

    pub fn broadcast(&mut self, _: usize, _: String) -> String {
        match *self {}
    }
}
