//! The file of a `StructuredSVM`.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use structmin::model::SavedWeights;

use super::linear::Fitted;
use crate::to_python;

#[pyfunction]
pub fn save_weights(
    path: PathBuf,
    weights: PyReadonlyArray1<f64>,
    description: String,
) -> PyResult<()> {
    SavedWeights { description, weights: weights.as_array().to_vec() }.save(path).map_err(to_python)
}

#[pyfunction]
pub fn load_weights(py: Python<'_>, path: PathBuf) -> PyResult<Fitted<'_>> {
    let SavedWeights { description, weights } = SavedWeights::load(path).map_err(to_python)?;
    Ok((PyArray1::from_vec(py, weights), description))
}
