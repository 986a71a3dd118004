//! Reads Python's examples once, in batches.

use std::collections::VecDeque;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use structmin::data::Sentence;
use structmin::task::TaskKind;

use super::block::Block;
use super::items::{self, ColumnTokens, Converter, locate};
use crate::{threads, to_python};

/// A batch has about this many tokens or rows.
const BATCH_ITEMS: usize = 1024;

/// What comes with each example.
pub enum Targets<'a, 'py> {
    Nothing,
    Labels(&'a Bound<'py, PyAny>),
    Pins(&'a Bound<'py, PyAny>),
}

pub fn noun(kind: TaskKind) -> &'static str {
    if kind == TaskKind::Sequence { "sentence" } else { "row" }
}

pub struct Examples<'py> {
    kind: TaskKind,
    columns: ColumnTokens,
    inputs: Bound<'py, PyIterator>,
    labels: Option<Bound<'py, PyIterator>>,
    are_pins: bool,
    converter: Converter,
    block: VecDeque<structmin::Result<Sentence>>,
    count: usize,
}

impl<'py> Examples<'py> {
    pub fn new(
        (kind, columns): (TaskKind, ColumnTokens),
        inputs: &Bound<'py, PyAny>,
        targets: Targets<'_, 'py>,
    ) -> PyResult<Self> {
        let labels = match targets {
            Targets::Nothing => None,
            Targets::Labels(labels) | Targets::Pins(labels) => Some(labels.try_iter()?),
        };
        let (inputs, are_pins) = (inputs.try_iter()?, matches!(targets, Targets::Pins(_)));
        let (converter, block) = Default::default();
        Ok(Self { kind, columns, inputs, labels, are_pins, converter, block, count: 0 })
    }

    fn locate(&self, error: PyErr) -> PyErr {
        locate(self.inputs.py(), format_args!("{} {}", noun(self.kind), self.count), error)
    }

    fn input(&mut self) -> PyResult<Option<Sentence>> {
        loop {
            if let Some(sentence) = self.block.pop_front() {
                return sentence.map(Some).map_err(|error| self.locate(to_python(error)));
            }
            let Some(input) = self.inputs.next().transpose()? else { return Ok(None) };
            let sentence = match input.cast::<Block>() {
                Ok(block) => {
                    self.block = std::mem::take(&mut block.borrow_mut().0).into();
                    continue;
                }
                _ if self.kind == TaskKind::Sequence => {
                    self.converter.sentence(&input, self.columns)
                }
                _ => self.converter.row(&input),
            };
            return sentence.map(Some).map_err(|error| self.locate(error));
        }
    }

    fn label(&self, sentence: Sentence, labels: &Bound<PyAny>) -> PyResult<Sentence> {
        let labels = match self.kind {
            TaskKind::Multiclass => vec![Some(items::text(labels)?.to_owned())],
            _ => items::labels(labels)?,
        };
        let sentence = match self.kind {
            _ if self.are_pins && labels.len() != sentence.len() => {
                let (tokens, pins) = (sentence.len(), labels.len());
                return Err(PyValueError::new_err(format!("{tokens} tokens, but {pins} pins")));
            }
            _ if self.are_pins => (labels.into_iter().enumerate())
                .filter_map(|(position, label)| Some((position, label?)))
                .try_fold(sentence, |pinned, (position, label)| pinned.pin(position, label)),
            TaskKind::Multilabel => {
                sentence.with_label_set(&Vec::from_iter(labels.into_iter().flatten()))
            }
            _ => sentence.with_partial_labels(&labels),
        };
        sentence.map_err(to_python)
    }

    fn example(&mut self) -> PyResult<Option<Sentence>> {
        let input = self.input()?;
        let labels =
            self.labels.as_mut().map(|iterator| iterator.next().transpose()).transpose()?;
        let sentence = match (input, labels) {
            (None, None | Some(None)) => return Ok(None),
            (Some(input), None) => input,
            (Some(input), Some(Some(labels))) => {
                self.label(input, &labels).map_err(|error| self.locate(error))?
            }
            (input, _) => {
                let other = if self.are_pins { "pins" } else { "y" };
                let (shorter, count) = (if input.is_none() { "X" } else { other }, self.count);
                return Err(PyValueError::new_err(format!(
                    "{shorter} ends after {count} {}s, but the other goes on",
                    noun(self.kind)
                )));
            }
        };
        self.count += 1;
        Ok(Some(sentence))
    }

    fn batch(&mut self) -> PyResult<Vec<Sentence>> {
        let (mut batch, mut items) = (Vec::new(), 0);
        while items < BATCH_ITEMS
            && let Some(sentence) = self.example()?
        {
            items += sentence.len().max(1);
            batch.push(sentence);
        }
        self.inputs.py().check_signals().map(|()| batch)
    }

    pub fn all(mut self) -> PyResult<Vec<Sentence>> {
        std::iter::from_fn(|| self.example().transpose()).collect()
    }

    /// Runs `work` on each batch, on another thread while this one converts the next, unless
    /// `threads` is 1. `take` gets each result in order.
    pub fn process<T: Send>(
        mut self,
        threads: usize,
        mut work: impl FnMut(&[Sentence]) -> T + Send,
        mut take: impl FnMut(T) -> PyResult<()>,
    ) -> PyResult<()> {
        let (py, mut batch) = (self.inputs.py(), self.batch()?);
        while !batch.is_empty() {
            let (is_last, mut result) =
                (batch.iter().map(Sentence::len).sum::<usize>() < BATCH_ITEMS, None);
            let mut run = || result = Some(work(&batch));
            let next = if is_last || threads == 1 {
                py.detach(run);
                self.batch()
            } else {
                threads::pool(py, threads)?.in_place_scope(|scope| {
                    scope.spawn(|_| run());
                    self.batch()
                })
            };
            result.map_or(Ok(()), &mut take)?;
            batch = next?;
        }
        Ok(())
    }
}
