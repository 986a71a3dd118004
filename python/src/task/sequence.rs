//! One sequence at a time, as python-crfsuite takes them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};
use structmin::data::Sentence;
use structmin::task::{Decoder, Decoding, Predictor};

use super::Model;
use super::items::Converter;
use crate::to_python;

/// The attributes of a sequence's items, converted once for any number of uses.
///
/// `pyseq` has the items. Each is a list of names, each with the value 1, or a dict. In a dict, a
/// number is the key's value, a string makes the attribute `key:string`, and a list, a set or a
/// dict gives `key:` to each of its own attributes.
#[pyclass(frozen, subclass, module = "structmin.crfsuite")]
pub struct ItemSequence(pub Sentence);

#[pymethods]
impl ItemSequence {
    #[new]
    fn new(pyseq: &Bound<PyAny>) -> PyResult<Self> {
        Converter::default().attributes(pyseq).map(Self)
    }

    /// For each item, a dict with the value of each attribute.
    fn items<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let items = Vec::from_iter((0..self.0.len()).map(|_| PyDict::new(py)));
        let mut outcome = Ok(());
        self.0.for_each_attribute(|item, name, value| {
            if outcome.is_ok() {
                outcome = items[item].set_item(name, value);
            }
        });
        outcome.map(|()| items)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __repr__(&self) -> String {
        format!("<ItemSequence of size {}>", self.0.len())
    }
}

/// A sequence under a model. Its marginals are found once, when the first is asked for.
#[pyclass(frozen, module = "structmin._native")]
pub struct Lattice {
    model: Arc<Predictor>,
    sentence: Sentence,
    marginals: OnceLock<Vec<BTreeMap<String, f64>>>,
}

/// CRFsuite knows no scheme of chunk tags, and no decoder but Viterbi.
fn decoding() -> Decoding {
    Decoding::new().without_scheme().with_decoder(Decoder::Best)
}

impl Lattice {
    fn marginals(&self) -> structmin::Result<&[BTreeMap<String, f64>]> {
        if let Some(known) = self.marginals.get() {
            return Ok(known);
        }
        let found = self.model.predict_with(&self.sentence, &decoding().with_marginals())?;
        let owned = |item: BTreeMap<&str, f64>| {
            item.into_iter().map(|(label, p)| (label.into(), p)).collect()
        };
        Ok(self
            .marginals
            .get_or_init(|| found.marginals.into_iter().flatten().map(owned).collect()))
    }
}

#[pymethods]
impl Lattice {
    #[new]
    fn new(model: &Model, items: &Bound<PyAny>) -> PyResult<Self> {
        let sentence = match model.0.reads_words() {
            true => Converter::default().sentence(items, model.form().1),
            false => Converter::default().attributes(items),
        }?;
        Ok(Self { model: Arc::clone(&model.0), sentence, marginals: OnceLock::new() })
    }

    fn best<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let best = self.model.predict_with(&self.sentence, &decoding()).map_err(to_python)?;
        PyList::new(py, best.labels.iter().map(|label| PyString::intern(py, label)))
    }

    fn probability(&self, labels: Vec<String>) -> PyResult<f64> {
        self.model.probability(&self.sentence, &labels, &decoding()).map_err(to_python)
    }

    fn marginal(&self, label: &str, position: isize) -> PyResult<f64> {
        let all = self.marginals().map_err(to_python)?;
        let item = usize::try_from(position).ok().and_then(|position| all.get(position));
        let item = item.ok_or_else(|| {
            PyValueError::new_err(format!("there is no position {position} in {} items", all.len()))
        })?;
        let unknown = || PyValueError::new_err(format!("`{label}` is no label of the model"));
        item.get(label).copied().ok_or_else(unknown)
    }
}
