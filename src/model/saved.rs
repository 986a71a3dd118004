//! The file of weights whose model is the caller's. `docs/formats.md` describes its bytes.

use std::path::Path;

use crate::file::envelope::Envelope;
use crate::file::{atomic_file, read_if_begins};
use crate::{Error, Result, check};

const ENVELOPE: Envelope =
    Envelope { magic: SavedWeights::MAGIC, version: 1, noun: "file of weights" };

/// The weights of any model, in a file with a version and a checksum.
///
/// ```
/// use structmin::model::SavedWeights;
///
/// let path = std::env::temp_dir().join(format!("weights-{}", std::process::id()));
/// SavedWeights { description: "two labels".into(), weights: vec![0.5, -1.0] }.save(&path)?;
/// assert_eq!(SavedWeights::load(&path)?.weights, [0.5, -1.0]);
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), structmin::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SavedWeights {
    /// Whatever is needed to use them again.
    pub description: String,
    /// All are finite.
    pub weights: Vec<f64>,
}

impl SavedWeights {
    /// What such a file begins with.
    pub const MAGIC: &[u8] = b"structmin-wts\0\r\n";

    /// Replaces the file at `path` all at once, or not at all. Fails if a weight is not finite.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check()?;
        let bytes = postcard::to_extend(&(&self.description, &self.weights), ENVELOPE.head());
        atomic_file::write(path.as_ref(), &ENVELOPE.seal(bytes.map_err(Error::internal)?))
    }

    /// Fails if the file is damaged or from a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        let bytes =
            read_if_begins(path.as_ref(), Self::MAGIC).map_err(|error| Error::io(&name, error))?;
        let body = ENVELOPE.open(&bytes).map_err(|cause| Error::file(&name, cause))?;
        Self::decode(body)
            .map_err(|cause| Error::file(&name, format!("the file is malformed: {cause}")))
    }

    fn decode(body: &[u8]) -> Result<Self> {
        let ((description, weights), rest) =
            postcard::take_from_bytes(body).map_err(Error::internal)?;
        check::length("bytes after the weights", 0, rest.len())?;
        let saved = Self { description, weights };
        saved.check().map(|()| saved)
    }

    fn check(&self) -> Result<()> {
        self.weights.iter().try_for_each(|&weight| check::finite("a weight", weight).map(drop))
    }
}
