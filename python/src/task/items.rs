//! Turns Python's sentences into the crate's, by the rules of python-crfsuite.

use std::ops::Range;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFrozenSet, PyList, PySet, PyString, PyTuple};
use structmin::data::Sentence;

/// A dict that holds itself would never end.
const MAX_DEPTH: usize = 32;

/// Keeps its buffers from one sentence to the next.
#[derive(Default)]
pub struct Converter {
    names: String,
    attributes: Vec<(Range<usize>, f64)>,
    item_ends: Vec<usize>,
    /// The keys of the dicts around the current value, each with its colon.
    prefix: String,
}

/// Puts where it happened before the message of a `TypeError` or `ValueError`. Others are the user's own.
pub fn locate(py: Python, place: impl std::fmt::Display, error: PyErr) -> PyErr {
    let (kind, message) = (error.get_type(py), format!("{place}: {}", error.value(py)));
    if kind.is(py.get_type::<PyTypeError>()) {
        PyTypeError::new_err(message)
    } else if error.is_instance_of::<PyValueError>(py) {
        PyValueError::new_err(message)
    } else {
        error
    }
}

fn wrong_type(value: &Bound<PyAny>, expected: &str) -> PyErr {
    match value.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("expected {expected}, found {name}")),
        Err(error) => error,
    }
}

fn as_text<'a>(value: &'a Bound<PyAny>) -> Option<PyResult<&'a str>> {
    if let Ok(text) = value.cast::<PyString>() {
        return Some(text.to_str());
    }
    let bytes = value.cast::<PyBytes>().ok()?.as_bytes();
    Some(std::str::from_utf8(bytes).map_err(|_| PyValueError::new_err("the bytes are not UTF-8")))
}

fn text<'a>(value: &'a Bound<PyAny>) -> PyResult<&'a str> {
    as_text(value).unwrap_or_else(|| Err(wrong_type(value, "a string")))
}

/// A string can be iterated too, but is never meant as a list.
fn elements<'py>(list: &Bound<'py, PyAny>, expected: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let is_list = as_text(list).is_none() && !list.is_instance_of::<PyDict>();
    list.try_iter().ok().filter(|_| is_list).ok_or_else(|| wrong_type(list, expected))?.collect()
}

/// `None` stands for a label that is not known.
pub fn labels(labels: &Bound<PyAny>) -> PyResult<Vec<Option<String>>> {
    let label = |(token, label): (usize, &Bound<PyAny>)| {
        let own = (!label.is_none()).then(|| text(label).map(String::from)).transpose();
        own.map_err(|error| locate(label.py(), format_args!("the label of token {token}"), error))
    };
    elements(labels, "a list of labels")?.iter().enumerate().map(label).collect()
}

impl Converter {
    /// A list of words, or of items. An item is a dict, or a list of names.
    pub fn sentence(&mut self, sentence: &Bound<PyAny>) -> PyResult<Sentence> {
        let items = elements(sentence, "a list of tokens")?;
        let at =
            |token: usize| move |error| locate(sentence.py(), format_args!("token {token}"), error);
        if items.first().is_some_and(|first| as_text(first).is_some()) {
            let words = items.iter().enumerate().map(|(token, word)| text(word).map_err(at(token)));
            return Ok(Sentence::from_words(&words.collect::<PyResult<Vec<&str>>>()?));
        }
        self.names.clear();
        self.attributes.clear();
        self.item_ends.clear();
        for (token, item) in items.iter().enumerate() {
            self.prefix.clear();
            match item.cast::<PyDict>() {
                Ok(dict) => self.push_dict(dict, 0),
                Err(_) => self.push_names(item),
            }
            .map_err(at(token))?;
            self.item_ends.push(self.attributes.len());
        }
        let starts = [0].into_iter().chain(self.item_ends.iter().copied());
        Ok(Sentence::from_attributes(starts.zip(&self.item_ends).map(|(start, &end)| {
            self.attributes[start..end]
                .iter()
                .map(|(name, value)| (&self.names[name.clone()], *value))
        })))
    }

    fn push(&mut self, pieces: &[&str], value: f64) {
        let start = self.names.len();
        self.names.push_str(&self.prefix);
        pieces.iter().for_each(|piece| self.names.push_str(piece));
        self.attributes.push((start..self.names.len(), value));
    }

    fn push_names(&mut self, names: &Bound<PyAny>) -> PyResult<()> {
        for name in elements(names, "a dict of features, or a list of their names")? {
            self.push(&[text(&name)?], 1.0);
        }
        Ok(())
    }

    fn push_dict(&mut self, dict: &Bound<PyDict>, depth: usize) -> PyResult<()> {
        if depth > MAX_DEPTH {
            return Err(PyValueError::new_err("the dicts are nested too deeply"));
        }
        for (key, value) in dict {
            let name = text(&key)
                .map_err(|error| locate(dict.py(), format_args!("feature {key}"), error))?;
            self.push_value(name, &value, depth)
                .map_err(|error| locate(dict.py(), format_args!("feature {name:?}"), error))?;
        }
        Ok(())
    }

    fn push_value(&mut self, name: &str, value: &Bound<PyAny>, depth: usize) -> PyResult<()> {
        if let Some(text) = as_text(value) {
            self.push(&[name, ":", text?], 1.0);
            return Ok(());
        }
        let is_list = value.is_instance_of::<PyList>()
            || value.is_instance_of::<PyTuple>()
            || value.is_instance_of::<PySet>()
            || value.is_instance_of::<PyFrozenSet>();
        let dict = value.cast::<PyDict>().ok();
        if dict.is_none() && !is_list {
            let expected = "a string, a number, a dict or a list of strings";
            let number: f64 = value.extract().map_err(|_| wrong_type(value, expected))?;
            if !number.is_finite() {
                return Err(PyValueError::new_err(format!("the value {number} is not finite")));
            }
            self.push(&[name], number);
            return Ok(());
        }
        let outer = self.prefix.len();
        self.prefix.extend([name, ":"]);
        dict.map_or(Ok(()), |dict| self.push_dict(dict, depth + 1))?;
        if is_list {
            self.push_names(value)?;
        }
        self.prefix.truncate(outer);
        Ok(())
    }
}
