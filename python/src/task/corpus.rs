//! Gathers examples, and trains on them without the GIL.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use structmin::data::{Caller, Gazetteer, Input, NamedMatrix, Sentence, Template, WordVectors};
use structmin::ndarray::Array2;
use structmin::solver::Interrupt;
use structmin::task::{self, CorpusBuilder, Predictor, TaskKind};
use structmin::{Error, Result};

use super::examples::{Examples, Targets, noun};
use super::items::ColumnTokens;
use super::{Model, Table};
use crate::options::Options;
use crate::threads::{self, Listeners};
use crate::{to_python, to_python_about};

/// Labelled examples, encoded as numbers. Training consumes them.
#[pyclass(module = "structmin._native")]
pub struct Corpus {
    corpus: Option<task::Corpus>,
    form: (TaskKind, ColumnTokens),
    threads: usize,
}

fn used_up() -> PyErr {
    PyRuntimeError::new_err("the corpus was already trained on")
}

impl Corpus {
    fn get(&self) -> PyResult<&task::Corpus> {
        self.corpus.as_ref().ok_or_else(used_up)
    }

    fn change(
        &mut self,
        change: impl FnOnce(task::Corpus) -> Result<task::Corpus>,
    ) -> PyResult<()> {
        let changed = change(self.corpus.take().ok_or_else(used_up)?);
        self.corpus = Some(changed.map_err(|error| to_python_about(noun(self.form.0), error))?);
        Ok(())
    }
}

fn with_files(
    mut builder: CorpusBuilder,
    (template, built_in): (Option<PathBuf>, bool),
    gazetteers: Vec<PathBuf>,
    vectors: Option<PathBuf>,
) -> Result<CorpusBuilder> {
    let open = |path: PathBuf| Input::open(path).map(|input| input.with_caller(Caller::Python));
    if let Some(path) = template {
        let template = Template::read(open(path)?)?;
        builder =
            builder.with_template(if built_in { template.beside_built_in() } else { template })?;
    }
    for path in gazetteers {
        builder = builder.with_gazetteer(Gazetteer::read(open(path)?)?)?;
    }
    match vectors {
        Some(path) => builder.with_vectors(WordVectors::read(open(path)?)?),
        None => Ok(builder),
    }
}

#[pymethods]
impl Corpus {
    #[new]
    #[pyo3(signature = (
        inputs, labels, copies=None, *, kind="sequence", has_column_tuples=false, base=None, table=None,
        template=None, built_in=false, gazetteers=Vec::new(), vectors=None, min_count=1, threads=0,
        unlabelled=None, keeps_label_order=false,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        inputs: &Bound<PyAny>,
        labels: &Bound<PyAny>,
        copies: Option<Vec<f64>>,
        kind: &str,
        has_column_tuples: bool,
        base: Option<&Model>,
        table: Option<&Table>,
        template: Option<PathBuf>,
        built_in: bool,
        gazetteers: Vec<PathBuf>,
        vectors: Option<PathBuf>,
        min_count: usize,
        threads: usize,
        unlabelled: Option<Vec<String>>,
        keeps_label_order: bool,
    ) -> PyResult<Self> {
        let (py, kind) = (inputs.py(), kind.parse().map_err(to_python)?);
        let tuples = if has_column_tuples { ColumnTokens::Tuples } else { ColumnTokens::None };
        let form = (kind, base.map_or(tuples, |base| base.form().1));
        let fail = |error| to_python_about(noun(kind), error);
        let mut builder = match base.filter(|base| base.0.kind() == kind) {
            Some(base) => CorpusBuilder::for_model(&base.0),
            None => CorpusBuilder::new(kind),
        }
        .with_caller(Caller::Python);
        if let Some(marks) = unlabelled {
            builder = builder.with_unlabelled(&marks);
        }
        if keeps_label_order {
            builder = builder.with_labels_as_they_occur();
        }
        if let Some(table) = table {
            builder = builder.with_columns(&table.0).map_err(fail)?;
        }
        let open = || with_files(builder, (template, built_in), gazetteers, vectors);
        let mut builder = threads::run(py, threads, open)?.map_err(fail)?;
        let mut count = 0;
        let mut push = |sentence: &Sentence| {
            let weight = copies.as_ref().and_then(|all| all.get(count).copied());
            count += 1;
            builder.push_copies(sentence, weight.unwrap_or(1.0))
        };
        Examples::new(form, inputs, Targets::Labels(labels))?.process(
            threads,
            |batch| batch.iter().try_for_each(&mut push),
            |pushed| pushed.map_err(fail),
        )?;
        if let Some(weights) = copies.map(|all| all.len()).filter(|&weights| weights != count) {
            let message = format!("X has {count} {}s, but sample_weight has {weights}", noun(kind));
            return Err(PyValueError::new_err(message));
        }
        let build = || {
            let corpus = builder.build()?;
            let corpus = if min_count == 1 { corpus } else { corpus.with_min_count(min_count)? };
            if let Some(base) = base { corpus.continuing(Arc::clone(&base.0)) } else { Ok(corpus) }
        };
        Ok(Self { corpus: Some(threads::run(py, threads, build)?.map_err(fail)?), form, threads })
    }

    fn __len__(&self) -> PyResult<usize> {
        Ok(self.get()?.num_examples())
    }

    fn num_copies(&self) -> PyResult<f64> {
        Ok(self.get()?.num_copies())
    }

    fn labels(&self) -> PyResult<Vec<&str>> {
        Ok(self.get()?.labels().collect())
    }

    fn num_unlabelled(&self) -> PyResult<usize> {
        Ok(self.get()?.num_unlabelled())
    }

    fn marks(&self) -> PyResult<Vec<&str>> {
        Ok(self.get()?.marks().collect())
    }

    fn warnings(&self) -> PyResult<Vec<String>> {
        Ok(self.get()?.warnings().to_vec())
    }

    fn table(&self) -> PyResult<Option<Table>> {
        Ok(self.get()?.columns().map(Table))
    }

    fn set_ordinal_costs(&mut self) -> PyResult<()> {
        self.change(task::Corpus::with_ordinal_costs)
    }

    /// Sets the cost matrix, which has a row for each predicted label.
    fn set_costs(&mut self, labels: Vec<String>, costs: Vec<f64>) -> PyResult<()> {
        self.change(|corpus| {
            let costs = Array2::from_shape_vec([labels.len(); 2], costs).map_err(Error::user)?;
            corpus.with_costs(&NamedMatrix::square(costs, labels)?)
        })
    }

    fn set_dev(&mut self, inputs: &Bound<PyAny>, labels: &Bound<PyAny>) -> PyResult<()> {
        let sentences = Examples::new(self.form, inputs, Targets::Labels(labels))?.all()?;
        self.change(|corpus| corpus.with_dev_sentences(sentences))
    }

    #[pyo3(signature = (options, progress, trial=None))]
    fn fit(
        &mut self,
        py: Python,
        options: &Options,
        progress: Option<Bound<PyAny>>,
        trial: Option<Bound<PyAny>>,
    ) -> PyResult<Model> {
        let corpus = self.corpus.take().ok_or_else(used_up)?;
        let watch = (self.threads, Listeners { progress, trial });
        let trained =
            threads::train(py, watch, (&options.0, &Interrupt::new()), |options, tell| {
                Predictor::fit_with_progress(corpus, options, tell)
            })?;
        Ok(Model(trained.map_err(|error| to_python_about(noun(self.form.0), error))?.into()))
    }
}
