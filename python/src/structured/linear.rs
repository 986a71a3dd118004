//! Trains a linear model of the parts of any oracles.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use structmin::loss::Hinge;
use structmin::model::SparseLinear;
use structmin::oracle::{AnyOracle, InferenceOracle, Partial};
use structmin::problem::{Bounds, Example, Risk};
use structmin::solver::Interrupt;
use structmin::task::{TrainOptions, Training, minimize, minimize_partial};
use structmin::{Error, Result, SparseRows};

use super::Space;
use super::function::Truth;
use crate::options::Options;
use crate::threads::{self, Listeners, ProgressCallback};
use crate::{to_json, to_python};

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

/// A solver would first finish its pass, which may take long. So its next search fails.
pub fn ended_by(oracle: AnyOracle, interrupt: &Interrupt) -> AnyOracle {
    let interrupt = interrupt.clone();
    oracle.guarded(
        move || if interrupt.is_raised() { Err(Error::user("interrupted")) } else { Ok(()) },
    )
}

pub fn fit<'py>(
    py: Python<'py>,
    (options, interrupt): (&Options, &Interrupt),
    (threads, progress): (usize, Option<Bound<PyAny>>),
    minimize: impl FnOnce(&TrainOptions, ProgressCallback) -> Result<(Vec<f64>, Training)> + Send,
) -> PyResult<Fitted<'py>> {
    let listeners = Listeners { progress, trial: None };
    let result = threads::train(py, (threads, listeners), (&options.0, interrupt), minimize)?;
    let (weights, training) = result.map_err(to_python)?;
    Ok((PyArray1::from_vec(py, weights), to_json(&training)?))
}

/// Training uses them up.
#[pyclass(module = "structmin._native")]
#[derive(Default)]
pub struct LinearExamples {
    known: Vec<Example<SparseRows, AnyOracle>>,
    partial: Vec<Example<SparseRows, Partial<AnyOracle>>>,
    interrupt: Interrupt,
}

impl LinearExamples {
    fn add(&mut self, space: &Space, rows: SparseRows, truth: Truth, weight: f64) -> Result<()> {
        let oracle = ended_by(space.oracle.clone(), &self.interrupt);
        match truth {
            Truth::Output(numbers) => self
                .known
                .push(Example::new(rows, oracle, space.truth(&numbers)?).with_weight(weight)?),
            Truth::Excluding((wrong,)) => {
                let truths = Partial::excluding(oracle, wrong)?;
                self.partial.push(Example::partial(rows, truths)?.with_weight(weight)?)
            }
        }
        let is_mixed = !self.known.is_empty() && !self.partial.is_empty();
        if is_mixed {
            Err(Error::InvalidInput("if one truth is a Partial, all must be".into()))
        } else {
            Ok(())
        }
    }
}

/// The features, the scores of each row, and the shared weights. The weights at the further places may not be negative.
type Model = ((usize, usize, usize), Vec<usize>);

fn risk<O: InferenceOracle>(
    ((features, width, shared), non_negative): Model,
    examples: Vec<Example<SparseRows, O>>,
) -> Result<Risk<SparseLinear, O, Hinge>> {
    let model = SparseLinear::new(features, width)?.with_shared_parts(shared)?;
    let bounds = Bounds::new().with_limit(non_negative, 0.0, f64::INFINITY)?;
    Risk::new(model, examples, Hinge, 0.0)?.with_bounds(bounds)
}

#[pymethods]
impl LinearExamples {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __len__(&self) -> usize {
        self.known.len() + self.partial.len()
    }

    fn push(&mut self, space: &Space, features: Csr, truth: Truth, weight: f64) -> PyResult<()> {
        let mut rows = SparseRows::new();
        features.rows()?.try_for_each(|row| rows.push_row(row)).map_err(to_python)?;
        self.add(space, rows, truth, weight).map_err(to_python)
    }

    fn fit<'py>(
        &mut self,
        py: Python<'py>,
        model: Model,
        options: &Options,
        watch: (usize, Option<Bound<PyAny>>),
    ) -> PyResult<Fitted<'py>> {
        let Self { known, partial, interrupt } = std::mem::take(self);
        fit(py, (options, &interrupt), watch, |options, tell| match partial.is_empty() {
            true => minimize(&risk(model, known)?, options, tell),
            false => minimize_partial(&risk(model, partial)?, options, tell),
        })
    }
}
