//! The bytes of a trained model. `docs/formats.md` describes them.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Certificate, Estimate, Trained};
use crate::file::envelope::FileEnvelope;
use crate::file::{atomic_file, read_if_begins};
use crate::model::ScoreModel;
use crate::{Error, Result, check};

const ENVELOPE: FileEnvelope =
    FileEnvelope { magic: b"structmin-weights\0\r\n", version: 1, noun: "trained model" };

/// It is JSON, so that a later version can add a field.
#[derive(Serialize, Deserialize)]
struct Header<M> {
    model: M,
    certificate: Certificate,
    estimate: Option<Estimate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl<M: ScoreModel + Serialize + DeserializeOwned> Trained<M> {
    /// Saves the model, its weights and its certificate, but no oracle. The file is replaced all at once, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic_file::write(path.as_ref(), &self.to_bytes()?)
    }

    /// Fails if the file is damaged, from a newer format, or of another type of model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        let bytes = read_if_begins(path.as_ref(), ENVELOPE.magic)
            .map_err(|error| Error::io(&name, error))?;
        Self::decode(&bytes).map_err(|cause| Error::file(name, cause))
    }

    /// The bytes that [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let header = Header {
            model: &self.model,
            certificate: self.certificate,
            estimate: self.estimate,
            note: self.note.clone(),
        };
        let body = (serde_json::to_string(&header).map_err(Error::user)?, &self.weights);
        Ok(ENVELOPE.seal(postcard::to_extend(&body, ENVELOPE.head()).map_err(Error::internal)?))
    }

    /// Reads those bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|cause| Error::file(ENVELOPE.noun, cause))
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        let unfit = |cause: &dyn std::fmt::Display| format!("it holds no such model: {cause}");
        let (header, weights): (&str, Vec<f64>) =
            postcard::from_bytes(ENVELOPE.open(bytes)?).map_err(|cause| unfit(&cause))?;
        let Header { model, certificate, estimate, note }: Header<M> =
            serde_json::from_str(header).map_err(|cause| unfit(&cause))?;
        check::weights(model.num_weights(), &weights).map_err(|cause| unfit(&cause))?;
        Ok(Self { model, weights, certificate, estimate, note })
    }
}
