//! Trains over a search that is written in Python, whose parts are a joint feature map.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use structmin::loss::Hinge;
use structmin::model::Identity;
use structmin::oracle::{
    AnyOracle, AnyOutput, Exactness, InferenceOracle, Ranking, Scored, Searches, TopKOracle,
};
use structmin::problem::{Example, Risk};
use structmin::solver::Interrupt;
use structmin::task::minimize;
use structmin::{Error, Parts, Result};

use super::linear::{Fitted, ended_by, fit};
use crate::options::Options;
use crate::to_python;

/// The places and values of an output's features, and its task loss.
type Described<'py> = (PyReadonlyArray1<'py, usize>, PyReadonlyArray1<'py, f64>, f64);

/// All that training needs of an output. Its loss is against its example's truth.
struct Found {
    features: Parts,
    loss: f64,
}

impl Found {
    fn new((places, values, loss): Described) -> PyResult<Self> {
        let mut features = Parts::new();
        features.extend(places.as_slice()?.iter().copied().zip(values.as_slice()?.iter().copied()));
        Ok(Self { features, loss })
    }
}

/// An oracle that calls a Python search. Only training uses it, so each search is loss-augmented.
struct PythonOracle {
    /// Takes an example's position, the weights and how many outputs are wanted.
    search: Arc<Py<PyAny>>,
    index: usize,
    size: usize,
    is_exact: bool,
}

impl InferenceOracle for PythonOracle {
    type Output = Found;

    fn num_parts(&self) -> usize {
        self.size
    }

    fn parts(&self, output: &Found, parts: &mut Parts) {
        parts.extend(output.features.iter());
    }

    fn task_loss(&self, _truth: &Found, output: &Found) -> f64 {
        output.loss
    }

    fn max(&self, weights: &[f64], truth: Option<&Found>) -> Result<Scored<Found>> {
        Ranking::best(|ranking| self.rank(weights, truth, ranking))
    }

    fn exactness(&self) -> Exactness {
        if self.is_exact { Exactness::Exact } else { Exactness::Approximate }
    }
}

impl TopKOracle for PythonOracle {
    fn rank(
        &self,
        weights: &[f64],
        truth: Option<&Found>,
        ranking: &mut Ranking<Found>,
    ) -> Result<()> {
        truth.ok_or_else(|| {
            Error::Unsupported(
                "this loss needs the parts of an output, which joint features hide".into(),
            )
        })?;
        let found = Python::attach(|py| {
            let arguments = (self.index, PyArray1::from_slice(py, weights), ranking.remaining());
            let found: Vec<Described> = self.search.bind(py).call1(arguments)?.extract()?;
            found.into_iter().map(Found::new).collect::<PyResult<Vec<_>>>()
        });
        let mut scored = Vec::new();
        for output in found.map_err(Error::user)? {
            scored.push((output.features.dot(weights)? + output.loss, output));
        }
        // Our sums may round differently from the search's own.
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().all(|(score, output)| ranking.offer(output, score));
        Ok(())
    }
}

#[pyfunction]
pub fn fit_joint<'py>(
    search: Bound<'py, PyAny>,
    truths: Vec<(Described, f64)>,
    size: usize,
    has_top_k: bool,
    is_exact: bool,
    options: &Options,
    watch: (usize, Option<Bound<PyAny>>),
) -> PyResult<Fitted<'py>> {
    let (py, search, interrupt) = (search.py(), Arc::new(search.unbind()), Interrupt::new());
    let mut examples = Vec::new();
    for (index, (truth, weight)) in truths.into_iter().enumerate() {
        let in_python = PythonOracle { search: Arc::clone(&search), index, size, is_exact };
        let searches =
            if has_top_k { Searches::max_only().with_top_k() } else { Searches::max_only() };
        let oracle = ended_by(AnyOracle::with_searches(in_python, searches), &interrupt);
        let example = Example::new((), oracle, AnyOutput::new(Found::new(truth)?));
        examples.push(example.with_weight(weight).map_err(to_python)?);
    }
    let risk = Risk::new(Identity::new(size), examples, Hinge, 0.0).map_err(to_python)?;
    fit(py, (options, &interrupt), watch, |options, tell| minimize(&risk, options, tell))
}
