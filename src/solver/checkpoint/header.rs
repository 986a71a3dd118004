//! The start of a checkpoint, which can be read without knowing the solver's type.

use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::file::envelope::FileEnvelope;
use crate::problem::OracleCalls;

pub(super) const ENVELOPE: FileEnvelope =
    FileEnvelope { magic: b"structmin-run\0\r\n", version: 3, noun: "checkpoint" };

/// The first value in a checkpoint of any version. The second is the solver with its state.
#[derive(Serialize, Deserialize)]
pub(crate) struct CheckpointHeader {
    /// The text of a `ProblemIdentity`, or nothing.
    pub problem: String,
    /// The user's tag, or the text of an `OptionsIdentity`.
    pub tag: String,
    pub calls: OracleCalls,
    /// The best weights on a dev set in MessagePack, or nothing.
    #[serde(default)]
    pub attachment: ByteBuf,
    /// How the loss and λ were chosen, in JSON, or nothing.
    #[serde(default)]
    pub notes: String,
    /// On a cluster, an id of the saved iteration. It is the same in every rank's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moment: Option<u32>,
}

impl CheckpointHeader {
    /// The header of the file at `path`, if it can be read. Errors are left for loading to report.
    pub fn read(path: &Path) -> Option<Self> {
        let mut file = io::BufReader::new(path.is_file().then(|| std::fs::File::open(path))?.ok()?);
        let mut head = ENVELOPE.head();
        file.read_exact(&mut head).ok()?;
        head.starts_with(ENVELOPE.magic).then(|| rmp_serde::from_read(file).ok())?
    }
}
