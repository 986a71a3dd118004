//! A trained tagger.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use structmin::task::{Decoding, Prediction, Predictor, TaskKind};

use crate::items::{Converter, locate};
use crate::to_python;

type Weight<'a> = (Option<&'a str>, Option<&'a str>, &'a str, f64);

#[pyclass(frozen, module = "structmin._native")]
pub struct Model(pub Predictor);

impl Model {
    /// Gives `answer` each sentence's prediction, and lists what it returns.
    fn predict_each<'py>(
        &self,
        sentences: &Bound<'py, PyAny>,
        decoding: &Decoding,
        answer: impl Fn(Prediction) -> PyResult<Bound<'py, PyList>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, mut converter) = (sentences.py(), Converter::default());
        let answers = PyList::empty(py);
        for (index, sentence) in sentences.try_iter()?.enumerate() {
            let at = |error| locate(py, format_args!("sentence {index}"), error);
            let sentence = converter.sentence(&sentence?).map_err(at)?;
            let prediction = self.0.predict_with(&sentence, decoding);
            answers.append(answer(prediction.map_err(|error| at(to_python(error)))?)?)?;
            py.check_signals()?;
        }
        Ok(answers)
    }
}

#[pymethods]
impl Model {
    /// From the bytes of one of our files, or of CRFsuite's.
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        let is_crfsuite = bytes.starts_with(b"lCRF");
        let read = if is_crfsuite { Predictor::from_crfsuite_bytes } else { Predictor::from_bytes };
        match read(bytes).map_err(to_python)? {
            model if model.kind() == TaskKind::Sequence => Ok(Self(model)),
            model => Err(PyValueError::new_err(format!(
                "this is a {} model, and no tagger",
                model.kind()
            ))),
        }
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((self.to_bytes(py)?,))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.0.to_bytes().map_err(to_python)?))
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(to_python)
    }

    fn labels(&self) -> Vec<&str> {
        self.0.labels().collect()
    }

    /// Each one's attribute or previous label, its label, and its value.
    fn weights(&self) -> Vec<Weight<'_>> {
        self.0.weights().map(|own| (own.attribute, own.previous, own.label, own.value)).collect()
    }

    /// In JSON.
    fn training(&self) -> PyResult<String> {
        serde_json::to_string(self.0.training())
            .map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn predict<'py>(
        &self,
        sentences: &Bound<'py, PyAny>,
        keeps_scheme: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = sentences.py();
        self.predict_each(sentences, &decoding(keeps_scheme), |prediction| {
            PyList::new(py, prediction.labels.iter().map(|label| PyString::intern(py, label)))
        })
    }

    fn marginals<'py>(
        &self,
        sentences: &Bound<'py, PyAny>,
        keeps_scheme: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = sentences.py();
        self.predict_each(sentences, &decoding(keeps_scheme).with_marginals(), |prediction| {
            let items = PyList::empty(py);
            for marginals in prediction.marginals.unwrap_or_default() {
                let item = PyDict::new(py);
                marginals
                    .into_iter()
                    .try_for_each(|(label, p)| item.set_item(PyString::intern(py, label), p))?;
                items.append(item)?;
            }
            Ok(items)
        })
    }
}

fn decoding(keeps_scheme: bool) -> Decoding {
    if keeps_scheme { Decoding::new() } else { Decoding::new().without_scheme() }
}
