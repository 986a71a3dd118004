//! The native half of the Python package. It only converts values, and calls the crate's public API.

mod calibration;
mod options;
mod scheme;
mod structured;
mod task;
mod threads;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use structmin::Error;

fn to_python(error: Error) -> PyErr {
    to_python_about("example", error)
}

/// Converts an error. `noun` is the message's word for an example, such as "row".
fn to_python_about(noun: &str, error: Error) -> PyErr {
    if let Error::User(source) = error.root()
        && let Some(raised) = source.downcast_ref::<PyErr>()
    {
        return Python::attach(|py| raised.clone_ref(py));
    }
    match error.root() {
        // With its number, Python picks the subclass, such as `FileNotFoundError`.
        Error::Io { file, cause, .. } => match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, cause.kind().to_string(), file.clone())),
            None => PyOSError::new_err(error.to_string()),
        },
        cause => PyValueError::new_err(match error.example() {
            Some(index) => format!("{noun} {index}: {cause}"),
            None => cause.to_string(),
        }),
    }
}

/// For Python's `json.loads`.
fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    use super::calibration::calibrate;
    #[pymodule_export]
    use super::options::Options;
    #[pymodule_export]
    use super::scheme::{chunks, scheme_allows};
    #[pymodule_export]
    use super::structured::{
        LinearExamples, Space, evaluate_batch, fit_joint, hessian_products_of_batch, load_weights,
        save_weights, search_batch,
    };
    #[pymodule_export]
    use super::task::{Block, Corpus, ItemSequence, Lattice, Model, Table};
}
