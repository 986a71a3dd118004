//! The bytes of a saved network. `docs/formats.md` describes them.

use std::path::Path;

use super::{Architecture, ItemShape, Network};
use crate::file::envelope::FileEnvelope;
use crate::file::{atomic_file, read_if_begins};
use crate::model::ScoreModel;
use crate::{Error, Result, check};

const ENVELOPE: FileEnvelope =
    FileEnvelope { magic: b"structmin-net\0\r\n", version: 1, noun: "network" };

impl Network {
    /// Saves the layers with these `weights`. The file is replaced all at once, or not at all.
    pub fn save(&self, path: impl AsRef<Path>, weights: &[f64]) -> Result<()> {
        atomic_file::write(path.as_ref(), &self.to_bytes(weights)?)
    }

    /// Loads a network and its weights. Fails if the file is damaged or from a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<(Self, Vec<f64>)> {
        let name = path.as_ref().display();
        let bytes = read_if_begins(path.as_ref(), ENVELOPE.magic)
            .map_err(|error| Error::io(&name, error))?;
        decode(&bytes).map_err(|cause| Error::file(name, cause))
    }

    /// The bytes that [`save`](Self::save) writes. Fails unless the weights fit and are finite.
    pub fn to_bytes(&self, weights: &[f64]) -> Result<Vec<u8>> {
        check::weights(self.num_weights(), weights)?;
        let architecture = serde_json::to_string(&self.architecture).map_err(Error::internal)?;
        Ok(ENVELOPE.seal(
            postcard::to_extend(&(architecture, weights), ENVELOPE.head())
                .map_err(Error::internal)?,
        ))
    }

    /// Reads the bytes of a saved network.
    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, Vec<f64>)> {
        decode(bytes).map_err(|cause| Error::file("network", cause))
    }
}

fn decode(bytes: &[u8]) -> Result<(Network, Vec<f64>), String> {
    let body = ENVELOPE.open(bytes)?;
    let build = || {
        let ((architecture, weights), rest): ((&str, Vec<f64>), _) =
            postcard::take_from_bytes(body).map_err(Error::internal)?;
        check::length("bytes after the weights", 0, rest.len())?;
        let Architecture {
            input: ItemShape { height, width, channels },
            steps,
            output_scale,
            shared_parts,
            seed,
        } = serde_json::from_str(architecture).map_err(Error::internal)?;
        let network =
            steps.into_iter().try_fold(Network::new(height, width, channels)?, Network::then)?;
        let network = network
            .with_output_scale(output_scale)?
            .with_shared_parts(shared_parts)?
            .with_seed(seed);
        check::weights(network.num_weights(), &weights).map(|()| (network, weights))
    };
    build().map_err(|cause| format!("the network is malformed: {cause}"))
}
