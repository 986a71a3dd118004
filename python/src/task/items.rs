//! Turns Python's sentences into the crate's, by the rules of python-crfsuite.

use std::ops::Range;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{
    PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyMapping, PySet, PyString, PyTuple,
};
use structmin::data::Sentence;

use super::ItemSequence;

/// The deepest nesting of dicts. It stops the recursion on a dict that contains itself.
const MAX_DEPTH: usize = 32;

/// Converts Python's examples, and reuses its buffers from one to the next.
#[derive(Default)]
pub struct Converter {
    /// Between a key and its text: CRFsuite's colon, or a table's equals sign.
    separator: &'static str,
    names: String,
    attributes: Vec<(Range<usize>, f64)>,
    item_ends: Vec<usize>,
    /// The keys of the dicts around the current value, each with its separator.
    prefix: String,
}

/// Prefixes the message of a `TypeError` or `ValueError` with `place`. Other exceptions come from
/// the user's code, and pass unchanged.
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

pub fn text<'a>(value: &'a Bound<PyAny>) -> PyResult<&'a str> {
    as_text(value).unwrap_or_else(|| Err(wrong_type(value, "a string")))
}

/// The test for a mapping is slow, so the usual types are ruled out first.
fn is_mapping(value: &Bound<PyAny>) -> bool {
    let is_plain = value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyFloat>();
    value.is_instance_of::<PyDict>() || !is_plain && value.cast::<PyMapping>().is_ok()
}

/// Strings and mappings can be iterated too, but are never meant as lists.
pub fn elements<'py>(list: &Bound<'py, PyAny>, expected: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let is_list = as_text(list).is_none() && !is_mapping(list);
    list.try_iter().ok().filter(|_| is_list).ok_or_else(|| wrong_type(list, expected))?.collect()
}

/// python-crfsuite's own `ItemSequence` cannot be iterated.
fn tokens<'py>(sentence: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    match sentence.get_type().name()? == "ItemSequence" {
        true => elements(&sentence.call_method0("items")?, "a list of tokens"),
        false => elements(sentence, "a list of tokens"),
    }
}

/// `None` stands for a label that is not known.
pub fn labels(labels: &Bound<PyAny>) -> PyResult<Vec<Option<String>>> {
    let label = |(token, label): (usize, &Bound<PyAny>)| {
        let name = (!label.is_none()).then(|| text(label).map(String::from)).transpose();
        name.map_err(|error| locate(label.py(), format_args!("the label of token {token}"), error))
    };
    elements(labels, "a list of labels")?.iter().enumerate().map(label).collect()
}

/// Which tokens are a word with further columns, and not the names of features.
#[derive(Clone, Copy, PartialEq)]
pub enum ColumnTokens {
    None,
    Tuples,
    TuplesAndLists,
}

fn texts<'a>(values: &'a [Bound<PyAny>]) -> PyResult<Vec<&'a str>> {
    values.iter().map(text).collect()
}

impl Converter {
    /// A dict of features, or a bag of words.
    pub fn row(&mut self, row: &Bound<PyAny>) -> PyResult<Sentence> {
        if !is_mapping(row) {
            let words = elements(row, "a dict of features, or a list of words")?;
            return Ok(Sentence::from_bag_of_words(&texts(&words)?));
        }
        self.begin("=");
        self.push_dict(row, 0)?;
        self.item_ends.push(self.attributes.len());
        Ok(self.end())
    }

    /// A list of words, or of items. An item is a dict, a list of names, or a word's columns.
    pub fn sentence(
        &mut self,
        sentence: &Bound<PyAny>,
        columns: ColumnTokens,
    ) -> PyResult<Sentence> {
        if let Ok(converted) = sentence.cast::<ItemSequence>() {
            return Ok(converted.get().0.clone());
        }
        let items = tokens(sentence)?;
        let at =
            |token: usize| move |error| locate(sentence.py(), format_args!("token {token}"), error);
        if items.first().is_some_and(|first| as_text(first).is_some()) {
            let words = items.iter().enumerate().map(|(token, word)| text(word).map_err(at(token)));
            return Ok(Sentence::from_words(&words.collect::<PyResult<Vec<&str>>>()?));
        }
        let has_columns = |item: &Bound<PyAny>| match columns {
            ColumnTokens::None => false,
            ColumnTokens::Tuples => item.is_instance_of::<PyTuple>(),
            ColumnTokens::TuplesAndLists => !is_mapping(item),
        };
        if items.first().is_some_and(has_columns) {
            let mut rows: Vec<Vec<String>> = Vec::new();
            for (token, item) in items.iter().enumerate() {
                let cells = elements(item, "a word with its other columns").map_err(at(token))?;
                rows.push(texts(&cells).map_err(at(token))?.into_iter().map(Into::into).collect());
            }
            return Sentence::from_columns(&rows).map_err(crate::to_python);
        }
        self.named(&items, Self::push_names)
    }

    /// A list of items, and never of words: python-crfsuite takes a string for a list of letters.
    pub fn attributes(&mut self, sentence: &Bound<PyAny>) -> PyResult<Sentence> {
        if let Ok(converted) = sentence.cast::<ItemSequence>() {
            return Ok(converted.get().0.clone());
        }
        let items = match sentence.is_instance_of::<PyString>() {
            true => sentence.try_iter()?.collect(),
            false => tokens(sentence),
        }?;
        let whole = self.named(&items, |converter, item| match item.cast::<PyString>() {
            Ok(word) => {
                word.to_str()?.matches(|_| true).for_each(|letter| converter.push(&[letter], 1.0));
                Ok(())
            }
            Err(_) => converter.push_names(item),
        })?;
        if !self.names.contains('\0') {
            return Ok(whole);
        }
        // To CRFsuite a NUL ends a name, and its files can hold no other.
        for (name, _) in &mut self.attributes {
            name.end = name.start + self.names[name.clone()].find('\0').unwrap_or(name.len());
        }
        Ok(self.end())
    }

    /// `push_other` takes the items that are no dicts.
    fn named(
        &mut self,
        items: &[Bound<PyAny>],
        push_other: fn(&mut Self, &Bound<PyAny>) -> PyResult<()>,
    ) -> PyResult<Sentence> {
        self.begin(":");
        for (token, item) in items.iter().enumerate() {
            if is_mapping(item) { self.push_dict(item, 0) } else { push_other(self, item) }
                .map_err(|error| locate(item.py(), format_args!("token {token}"), error))?;
            self.item_ends.push(self.attributes.len());
        }
        Ok(self.end())
    }

    fn begin(&mut self, separator: &'static str) {
        self.separator = separator;
        self.names.clear();
        self.prefix.clear();
        self.attributes.clear();
        self.item_ends.clear();
    }

    fn end(&self) -> Sentence {
        let starts = [0].into_iter().chain(self.item_ends.iter().copied());
        Sentence::from_attributes(starts.zip(&self.item_ends).map(|(start, &end)| {
            self.attributes[start..end]
                .iter()
                .map(|(name, value)| (&self.names[name.clone()], *value))
        }))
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

    fn push_dict(&mut self, mapping: &Bound<PyAny>, depth: usize) -> PyResult<()> {
        let Ok(dict) = mapping.cast::<PyDict>() else {
            return self.push_dict(&mapping.py().get_type::<PyDict>().call1((mapping,))?, depth);
        };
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
            self.push(&[name, self.separator, text?], 1.0);
            return Ok(());
        }
        let is_list = value.is_instance_of::<PyList>()
            || value.is_instance_of::<PyTuple>()
            || value.is_instance_of::<PySet>()
            || value.is_instance_of::<PyFrozenSet>();
        if !is_list && !is_mapping(value) {
            let expected = "a string, a number, a dict or a list of strings";
            let number: f64 = value.extract().map_err(|_| wrong_type(value, expected))?;
            if !number.is_finite() {
                return Err(PyValueError::new_err(format!("the value {number} is not finite")));
            }
            self.push(&[name], number);
            return Ok(());
        }
        let outer = self.prefix.len();
        self.prefix.extend([name, self.separator]);
        if is_list { self.push_names(value) } else { self.push_dict(value, depth + 1) }?;
        self.prefix.truncate(outer);
        Ok(())
    }
}
