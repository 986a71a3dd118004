//! Examples from arrays, sparse matrices and columns.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use structmin::data::{Cell, Columns, Sentence};
use structmin::ndarray::ArrayView2;
use structmin::{Error, Result};

use super::items::{ColumnTokens, Converter};
use crate::structured::Csr;
use crate::to_python;

/// A run of converted examples. An error is raised only when its example is reached, so that it can
/// give the example's number.
#[pyclass(module = "structmin._native")]
pub struct Block(pub Vec<Result<Sentence>>);

/// Columns are named by their index in a LIBSVM or SVM-hmm file, which counts from `first`.
fn named(row: impl Iterator<Item = (usize, f64)>, first: usize) -> Result<Vec<(String, f64)>> {
    let name = |(column, value): (usize, f64)| match value.is_finite() {
        true => Ok(((column + first).to_string(), value)),
        false => Err(Error::InvalidInput(format!("column {column}: {value} is not finite"))),
    };
    row.map(name).collect()
}

#[pymethods]
impl Block {
    /// One sentence of raw text.
    #[staticmethod]
    fn of_text(text: &str) -> Self {
        Self(vec![Ok(Sentence::from_text(text))])
    }

    /// One sentence with a row of `values` for each token, beside any other `tokens`.
    #[staticmethod]
    fn of_arrays(
        shape: (usize, usize),
        values: PyReadonlyArray1<f64>,
        tokens: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let arrays = ArrayView2::from_shape(shape, values.as_slice()?);
        let arrays = arrays.map_err(|error| to_python(Error::user(error)))?;
        Ok(Self(vec![match tokens {
            Some(tokens) => {
                Converter::default().sentence(tokens, ColumnTokens::Tuples)?.with_arrays(arrays)
            }
            None => Ok(Sentence::from_arrays(arrays)),
        }]))
    }

    /// One sentence with a token for each row.
    #[staticmethod]
    fn of_sparse_tokens(matrix: Csr, first: usize) -> PyResult<Self> {
        let items = matrix.rows()?.map(|row| named(row, first)).collect::<Result<Vec<_>>>();
        Ok(Self(vec![items.map(Sentence::from_attributes)]))
    }

    #[staticmethod]
    fn of_sparse_rows(matrix: Csr, first: usize) -> PyResult<Self> {
        let sentence = |row| Ok(Sentence::from_attributes([named(row, first)?]));
        Ok(Self(matrix.rows()?.map(sentence).collect()))
    }
}

/// The names and kinds of a table's columns.
#[pyclass(frozen, module = "structmin._native")]
pub struct Table(pub Columns);

/// NaN and `None` are missing.
#[derive(FromPyObject)]
enum Values<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Texts(Vec<Option<String>>),
}

impl Values<'_> {
    fn cell(&self, row: usize) -> Cell<'_> {
        let cell = match self {
            Self::Numbers(numbers) => {
                numbers.get(row).filter(|x| !x.is_nan()).map(|&x| Cell::Number(x))
            }
            Self::Texts(texts) => texts.get(row).and_then(Option::as_deref).map(Cell::Text),
        };
        cell.unwrap_or(Cell::Missing)
    }
}

#[pymethods]
impl Table {
    #[new]
    fn new(columns: Vec<(String, String)>) -> PyResult<Self> {
        let parsed = columns.into_iter().map(|(name, kind)| Ok((name, kind.parse()?)));
        parsed.collect::<Result<Vec<_>>>().and_then(Columns::new).map(Self).map_err(to_python)
    }

    fn columns(&self) -> Vec<(&str, String)> {
        self.0.iter().map(|(name, kind)| (name, kind.to_string())).collect()
    }

    fn rows(&self, len: usize, columns: Vec<Values>) -> Block {
        let row = |row| self.0.row(&Vec::from_iter(columns.iter().map(|column| column.cell(row))));
        Block((0..len).map(row).collect())
    }
}
