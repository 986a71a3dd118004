//! Trains a linear model of the parts of built-in oracles.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use structmin::loss::Hinge;
use structmin::model::{ScoreModel, SparseLinear};
use structmin::problem::{Bounds, Example, Risk};
use structmin::solver::Interrupt;
use structmin::task::minimize;
use structmin::{Result, SparseRows};

use super::Space;
use super::erased::AnyOracle;
use crate::options::Options;
use crate::{threads, to_json, to_python};

/// SciPy's `indptr`, `indices` and `data`.
#[derive(FromPyObject)]
pub struct Csr<'py>(
    PyReadonlyArray1<'py, usize>,
    PyReadonlyArray1<'py, usize>,
    PyReadonlyArray1<'py, f64>,
);

impl Csr<'_> {
    pub fn rows(&self) -> PyResult<impl Iterator<Item = impl Iterator<Item = (usize, f64)>>> {
        let (ends, columns, values) = (self.0.as_slice()?, self.1.as_slice()?, self.2.as_slice()?);
        if !ends.is_sorted() || ends.last() > Some(&columns.len().min(values.len())) {
            return Err(PyValueError::new_err("the sparse matrix is damaged"));
        }
        Ok(ends.windows(2).map(|ends| (ends[0]..ends[1]).map(|at| (columns[at], values[at]))))
    }
}

/// The weights, and in JSON how they were trained.
pub type Fitted<'py> = (Bound<'py, PyArray1<f64>>, String);

pub fn fit<'py, M: ScoreModel<Input: Send + Sync> + Send + Sync + 'static>(
    py: Python<'py>,
    risk: Result<Risk<M, AnyOracle, Hinge>>,
    (options, interrupt): (&Options, &Interrupt),
    watch: (usize, Option<Bound<PyAny>>),
) -> PyResult<Fitted<'py>> {
    let (risk, options) = (risk.map_err(to_python)?, options.0.clone().with_interrupt(interrupt));
    let result = threads::train(py, watch, interrupt, |tell| minimize(&risk, &options, tell))?;
    let (weights, training) = result.map_err(to_python)?;
    Ok((PyArray1::from_vec(py, weights), to_json(&training)?))
}

/// Training uses them up.
#[pyclass(module = "structmin._native")]
#[derive(Default)]
pub struct LinearExamples {
    examples: Vec<Example<SparseRows, AnyOracle>>,
    interrupt: Interrupt,
}

#[pymethods]
impl LinearExamples {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __len__(&self) -> usize {
        self.examples.len()
    }

    fn push(&mut self, space: &Space, features: Csr, truth: Vec<i64>) -> PyResult<()> {
        let mut rows = SparseRows::new();
        features.rows()?.try_for_each(|row| rows.push_row(row)).map_err(to_python)?;
        let oracle = space.oracle.clone().ended_by(&self.interrupt);
        self.examples.push(Example::new(rows, oracle, space.truth(&truth).map_err(to_python)?));
        Ok(())
    }

    /// The weights at the places `non_negative` are kept so.
    fn fit<'py>(
        &mut self,
        py: Python<'py>,
        shape: (usize, usize, usize),
        non_negative: Vec<usize>,
        options: &Options,
        watch: (usize, Option<Bound<PyAny>>),
    ) -> PyResult<Fitted<'py>> {
        let (features, width, shared) = shape;
        let risk = SparseLinear::new(features, width).and_then(|model| {
            let (model, examples) =
                (model.with_shared_parts(shared)?, std::mem::take(&mut self.examples));
            let bounds = Bounds::new().with_limit(non_negative, 0.0, f64::INFINITY)?;
            Risk::new(model, examples, Hinge, 0.0)?.with_bounds(bounds)
        });
        fit(py, risk, (options, &self.interrupt), watch)
    }
}
