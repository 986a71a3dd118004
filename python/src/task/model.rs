//! A trained tagger or classifier.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::PyArray1;
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use serde_json::json;
use structmin::data::Sentence;
use structmin::task::{Decoder, Decoding, Prediction, Predictor, TaskKind};

use super::Table;
use super::examples::{Examples, Targets, noun};
use super::items::{ColumnTokens, locate};
use crate::{threads, to_json, to_python, to_python_about};

/// The key under which a file keeps what only Python knows: the types of labels and inputs.
const MEMO: &str = "python";

type Weight<'a> = (Option<&'a str>, Option<&'a str>, &'a str, f64);

/// The examples, any pins, whether the scheme binds, any decoder, and the threads.
type Request<'py> = (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>, bool, Option<String>, usize);

#[pyclass(frozen, module = "structmin._native")]
pub struct Model(pub Arc<Predictor>);

impl Model {
    pub(super) fn form(&self) -> (TaskKind, ColumnTokens) {
        let columns =
            if self.0.reads_words() { ColumnTokens::TuplesAndLists } else { ColumnTokens::None };
        (self.0.kind(), columns)
    }

    /// Predicts for each example. `prepare` runs on each prediction without the GIL, and `take`
    /// gets its results in order.
    fn predict_each<'a, T: Send>(
        &'a self,
        (inputs, pins, keeps_scheme, decoder, threads): &Request,
        decoding: Decoding,
        prepare: impl Fn(&Sentence, Prediction<'a>) -> T + Sync,
        mut take: impl FnMut(T) -> PyResult<()>,
    ) -> PyResult<()> {
        let decoding = self.decoded_by(inputs.py(), decoder.as_deref(), decoding)?;
        let decoding = if *keeps_scheme { decoding } else { decoding.without_scheme() };
        let predict =
            |sentence: &Sentence| Ok(prepare(sentence, self.0.predict_with(sentence, &decoding)?));
        let (targets, mut places) = (pins.as_ref().map_or(Targets::Nothing, Targets::Pins), 0..);
        let take_batch = |batch: Vec<structmin::Result<T>>| {
            batch.into_iter().zip(&mut places).try_for_each(|(result, place): (_, usize)| {
                take(result.map_err(|error| {
                    locate(
                        inputs.py(),
                        format!("{} {place}", noun(self.0.kind())),
                        to_python(error),
                    )
                })?)
            })
        };
        let examples = Examples::new(self.form(), inputs, targets)?;
        let (mut has_features, mut knows_one) = (false, self.0.reads_words());
        let predict_batch = |batch: &[Sentence]| {
            for sentence in batch {
                if !knows_one {
                    sentence.for_each_attribute(|_, name, _| {
                        has_features = true;
                        knows_one = knows_one || self.0.has_attribute(name);
                    });
                }
            }
            batch.iter().map(predict).collect()
        };
        examples.process(*threads, predict_batch, take_batch)?;
        if has_features && !knows_one {
            let (py, message) =
                (inputs.py(), c"the model has a weight for none of the features of X");
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), message, 2)?;
        }
        Ok(())
    }

    fn warn_unless_calibrated(&self, py: Python) -> PyResult<()> {
        if self.0.is_calibrated() {
            return Ok(());
        }
        let message = c"this model's probabilities are not calibrated: call fit_confidence";
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), message, 2)
    }

    /// With the decoder of this name, or else the model's own.
    fn decoded_by(&self, py: Python, name: Option<&str>, decoding: Decoding) -> PyResult<Decoding> {
        let Some(name) = name else { return Ok(decoding) };
        let decoder = name.parse().map_err(to_python)?;
        if decoder == Decoder::Risk {
            self.warn_unless_calibrated(py)?;
        }
        Ok(decoding.with_decoder(decoder))
    }

    fn labelled(&self, inputs: &Bound<PyAny>, labels: &Bound<PyAny>) -> PyResult<Vec<Sentence>> {
        Examples::new(self.form(), inputs, Targets::Labels(labels))?.all()
    }

    fn fail(&self, error: structmin::Error) -> PyErr {
        to_python_about(noun(self.0.kind()), error)
    }
}

#[pymethods]
impl Model {
    /// From the bytes of one of our files, or of CRFsuite's.
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        let is_crfsuite = bytes.starts_with(b"lCRF");
        let read = if is_crfsuite { Predictor::from_crfsuite_bytes } else { Predictor::from_bytes };
        Ok(Self(read(bytes).map_err(to_python)?.into()))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((self.to_bytes(py)?,))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.0.to_bytes().map_err(to_python)?))
    }

    fn save(&self, path: PathBuf, memo: Option<String>) -> PyResult<()> {
        match memo {
            Some(memo) => Predictor::clone(&self.0).with_metadata(MEMO, memo).save(path),
            None => self.0.save(path),
        }
        .map_err(to_python)
    }

    fn save_crfsuite(&self, path: PathBuf) -> PyResult<()> {
        self.0.save_crfsuite(path).map_err(to_python)
    }

    /// Fails if no model could be saved there.
    #[staticmethod]
    fn check_destination(path: PathBuf) -> PyResult<()> {
        Predictor::check_destination(path).map_err(to_python)
    }

    fn memo(&self) -> Option<&str> {
        self.0.metadata(MEMO)
    }

    fn has_attribute(&self, name: &str) -> bool {
        self.0.has_attribute(name)
    }

    /// The highest of its attributes that are whole numbers.
    fn highest_index(&self) -> Option<u64> {
        self.0.weights().filter_map(|weight| weight.attribute?.parse().ok()).max()
    }

    fn kind(&self) -> String {
        self.0.kind().to_string()
    }

    fn decoder(&self) -> String {
        self.0.decoder().to_string()
    }

    fn labels(&self) -> Vec<&str> {
        self.0.labels().collect()
    }

    fn marks(&self) -> Vec<&str> {
        self.0.marks().collect()
    }

    fn table(&self) -> Option<Table> {
        self.0.columns().map(Table)
    }

    /// Each weight's attribute, previous label, label and value.
    fn weights(&self) -> Vec<Weight<'_>> {
        self.0
            .weights()
            .map(|weight| (weight.attribute, weight.previous, weight.label, weight.value))
            .collect()
    }

    /// The number of non-zero weights, and their ℓ₂ norm.
    fn count_and_norm(&self) -> (usize, f64) {
        let squares = self.0.weights().fold(0.0, |sum, weight| sum + weight.value.powi(2));
        (self.0.num_nonzero_weights(), squares.sqrt())
    }

    fn training(&self) -> PyResult<String> {
        to_json(self.0.training())
    }

    fn pruned(&self, count: usize) -> Self {
        Self(Predictor::clone(&self.0).pruned(count).into())
    }

    fn predict<'py>(&self, request: Request<'py>) -> PyResult<Bound<'py, PyList>> {
        let (py, answers) = (request.0.py(), PyList::empty(request.0.py()));
        let take = |labels: Vec<&str>| {
            answers.append(PyList::new(py, labels.iter().map(|label| PyString::intern(py, label)))?)
        };
        self.predict_each(&request, Decoding::new(), |_, prediction| prediction.labels, take)
            .map(|()| answers)
    }

    fn marginals<'py>(&self, request: Request<'py>) -> PyResult<Bound<'py, PyList>> {
        let (py, answers) = (request.0.py(), PyList::empty(request.0.py()));
        self.warn_unless_calibrated(py)?;
        let take = |prediction: Prediction| {
            let items = PyList::empty(py);
            for marginals in prediction.marginals.unwrap_or_default() {
                let item = PyDict::new(py);
                marginals
                    .into_iter()
                    .try_for_each(|(label, p)| item.set_item(PyString::intern(py, label), p))?;
                items.append(item)?;
            }
            answers.append(items)
        };
        let decoding = Decoding::new().with_marginals();
        self.predict_each(&request, decoding, |_, prediction| prediction, take).map(|()| answers)
    }

    /// For each row in turn, the probability of each of `labels`.
    fn probabilities<'py>(
        &self,
        request: Request<'py>,
        labels: Vec<String>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        self.warn_unless_calibrated(request.0.py())?;
        let mut all = Vec::new();
        let take = |prediction: Prediction| {
            for marginals in prediction.marginals.unwrap_or_default() {
                all.extend(
                    labels.iter().map(|label| marginals.get(&**label).copied().unwrap_or(0.0)),
                );
            }
            Ok(())
        };
        self.predict_each(
            &request,
            Decoding::new().with_marginals(),
            |_, prediction| prediction,
            take,
        )?;
        Ok(PyArray1::from_vec(request.0.py(), all))
    }

    /// For each example, its items' scores of each label, one item after another.
    fn label_scores<'py>(&self, request: Request<'py>) -> PyResult<Vec<Bound<'py, PyArray1<f64>>>> {
        let mut all = Vec::new();
        let take = |scores: structmin::Result<Vec<f64>>| {
            all.push(PyArray1::from_vec(request.0.py(), scores.map_err(to_python)?));
            Ok(())
        };
        self.predict_each(
            &request,
            Decoding::new(),
            |sentence, _| self.0.label_scores(sentence),
            take,
        )?;
        Ok(all)
    }

    /// For each example, the fields of `structmin predict --json`.
    fn decode(
        &self,
        request: Request,
        n_best: Option<usize>,
        confidence: bool,
        marginals: bool,
    ) -> PyResult<Vec<String>> {
        if confidence || marginals {
            self.warn_unless_calibrated(request.0.py())?;
        }
        let (mut decoding, mut answers) = (Decoding::new(), Vec::new());
        decoding = if let Some(count) = n_best {
            decoding.with_n_best(count).map_err(to_python)?
        } else {
            decoding
        };
        decoding = if confidence { decoding.with_confidence() } else { decoding };
        decoding = if marginals { decoding.with_marginals() } else { decoding };
        let describe = |sentence: &Sentence, prediction: Prediction| {
            let mut fields = json!(prediction);
            if let Some(spans) = self.0.spans(sentence, &prediction) {
                fields["entities"] = json!(spans);
            }
            if self.0.reads_words() {
                fields["tokens"] = sentence.words().collect();
            }
            fields.to_string()
        };
        let take = |answer| {
            answers.push(answer);
            Ok(())
        };
        self.predict_each(&request, decoding, describe, take).map(|()| answers)
    }

    /// The fields of `structmin eval --json`.
    fn evaluate(
        &self,
        inputs: &Bound<PyAny>,
        labels: &Bound<PyAny>,
        decoder: Option<&str>,
        threads: usize,
    ) -> PyResult<String> {
        let decoding = self.decoded_by(inputs.py(), decoder, Decoding::new())?;
        let sentences = self.labelled(inputs, labels)?;
        let test = || self.0.test_sentences(&sentences, &decoding);
        to_json(&threads::run(inputs.py(), threads, test)?.map_err(|error| self.fail(error))?)
    }

    /// The same model with a fitted temperature.
    fn tempered(
        &self,
        inputs: &Bound<PyAny>,
        labels: &Bound<PyAny>,
        threads: usize,
    ) -> PyResult<Self> {
        let (sentences, mut model) = (self.labelled(inputs, labels)?, Predictor::clone(&self.0));
        let fit = || model.fit_temperature_on_sentences(sentences);
        threads::run(inputs.py(), threads, fit)?.map_err(|error| self.fail(error))?;
        Ok(Self(model.into()))
    }
}
