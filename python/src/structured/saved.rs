//! The file of a `StructuredSVM`, which is that of the crate's `Trained`.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use structmin::model::{Identity, ScoreModel, SparseLinear};
use structmin::{Error, Trained};

use super::linear::Fitted;
use crate::to_python;

/// `shape` has the features, the scores of each row and the shared weights. Joint features have none.
#[pyfunction]
pub fn save_weights(
    path: PathBuf,
    weights: PyReadonlyArray1<f64>,
    shape: Option<(usize, usize, usize)>,
    training: &str,
    note: &str,
) -> PyResult<()> {
    let weights = weights.as_array().to_vec();
    let save = || {
        let training = serde_json::from_str(training).map_err(Error::user)?;
        let Some((features, width, shared)) = shape else {
            let model = Identity::new(weights.len());
            return Trained::new(model, weights, &training)?.with_note(note).save(path);
        };
        let model = SparseLinear::new(features, width)?.with_shared_parts(shared)?;
        Trained::new(model, weights, &training)?.with_note(note).save(path)
    };
    save().map_err(to_python)
}

fn contents<M: ScoreModel>(py: Python<'_>, trained: Trained<M>) -> Fitted<'_> {
    (PyArray1::from_slice(py, trained.weights()), trained.note().unwrap_or_default().into())
}

/// The weights and the note.
#[pyfunction]
pub fn load_weights(py: Python<'_>, path: PathBuf) -> PyResult<Fitted<'_>> {
    match Trained::<SparseLinear>::load(&path) {
        Ok(trained) => Ok(contents(py, trained)),
        Err(error) => match Trained::<Identity>::load(&path) {
            Ok(trained) => Ok(contents(py, trained)),
            Err(_) => Err(to_python(error)),
        },
    }
}
