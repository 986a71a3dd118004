//! The native half of the Python package. It only converts values, and calls the crate's public API.

mod items;
mod model;
mod training;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use structmin::Error;

fn to_python(error: Error) -> PyErr {
    match error.root() {
        // With its number, Python picks the subclass, such as `FileNotFoundError`.
        Error::Io { file, cause, .. } => match cause.raw_os_error() {
            Some(number) => PyOSError::new_err((number, cause.kind().to_string(), file.clone())),
            None => PyOSError::new_err(error.to_string()),
        },
        cause => PyValueError::new_err(match error.example() {
            Some(index) => format!("sentence {index}: {cause}"),
            None => cause.to_string(),
        }),
    }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::training::{Corpus, Options};
}
