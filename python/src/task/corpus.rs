//! Gathers sentences, and trains on them without the GIL.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use structmin::report::Progress;
use structmin::solver::Interrupt;
use structmin::task::{CorpusBuilder, Pairs, Predictor, TaskKind, TrainOptions};

use crate::items::{self, Converter, locate};
use crate::model::Model;
use crate::to_python;

/// Python handles Ctrl-C only when it is asked to, which is this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

#[pyclass(frozen, module = "structmin._native")]
pub struct Options(TrainOptions);

fn set<T>(
    options: TrainOptions,
    value: Option<T>,
    with: fn(TrainOptions, T) -> structmin::Result<TrainOptions>,
) -> PyResult<TrainOptions> {
    if let Some(value) = value { with(options, value).map_err(to_python) } else { Ok(options) }
}

fn pairs(are_all: bool) -> Pairs {
    if are_all { Pairs::All } else { Pairs::Seen }
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        *, loss=None, solver=None, lambda_=None, l1=None, passes=None, tolerance=None, min_frequency=None,
        all_pairs=true, all_transitions=true, raw_features=false, seed=0,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        loss: Option<&str>,
        solver: Option<&str>,
        lambda_: Option<f64>,
        l1: Option<f64>,
        passes: Option<f64>,
        tolerance: Option<f64>,
        min_frequency: Option<f64>,
        all_pairs: bool,
        all_transitions: bool,
        raw_features: bool,
        seed: u64,
    ) -> PyResult<Self> {
        let mut options = TrainOptions::new().with_seed(seed);
        options = options.with_pairs(pairs(all_pairs)).with_transitions(pairs(all_transitions));
        options = set(options, loss, |options, name| Ok(options.with_loss(name.parse()?)))?;
        options = set(options, solver, |options, name| Ok(options.with_solver(name.parse()?)))?;
        options = set(options, lambda_, TrainOptions::with_lambda)?;
        options = set(options, l1, TrainOptions::with_l1)?;
        options = set(options, passes, TrainOptions::with_passes)?;
        options = set(options, tolerance, TrainOptions::with_tolerance)?;
        options = set(options, min_frequency, TrainOptions::with_min_frequency)?;
        options = if raw_features { options.with_raw_features() } else { options };
        options.check().map(|()| Self(options)).map_err(to_python)
    }
}

/// Labelled sentences, of which it keeps only the numbers. Training uses them up.
#[pyclass(module = "structmin._native")]
pub struct Corpus(Option<structmin::task::Corpus>);

impl Corpus {
    fn get(&self) -> PyResult<&structmin::task::Corpus> {
        self.0.as_ref().ok_or_else(used_up)
    }
}

fn used_up() -> PyErr {
    PyRuntimeError::new_err("the corpus was already trained on")
}

#[pymethods]
impl Corpus {
    #[new]
    fn new(sentences: &Bound<PyAny>, labels: &Bound<PyAny>) -> PyResult<Self> {
        let (py, mut builder) = (sentences.py(), CorpusBuilder::new(TaskKind::Sequence));
        let (mut sentences, mut labels, mut converter) =
            (sentences.try_iter()?, labels.try_iter()?, Converter::default());
        for index in 0.. {
            let (sentence, labels) =
                match (sentences.next().transpose()?, labels.next().transpose()?) {
                    (Some(sentence), Some(labels)) => (sentence, labels),
                    (None, None) => break,
                    (first, _) => {
                        let shorter = if first.is_none() { "X" } else { "y" };
                        return Err(PyValueError::new_err(format!(
                            "{shorter} ends after {index} sentences, but the other goes on"
                        )));
                    }
                };
            let labelled = converter.sentence(&sentence).and_then(|sentence| {
                sentence.with_partial_labels(&items::labels(&labels)?).map_err(to_python)
            });
            builder
                .push(
                    &labelled
                        .map_err(|error| locate(py, format_args!("sentence {index}"), error))?,
                )
                .map_err(to_python)?;
            py.check_signals()?;
        }
        Ok(Self(Some(builder.build().map_err(to_python)?)))
    }

    fn __len__(&self) -> PyResult<usize> {
        Ok(self.get()?.num_examples())
    }

    fn num_unlabelled(&self) -> PyResult<usize> {
        Ok(self.get()?.num_unlabelled())
    }

    /// `report` gets the passes, the objective and the lower bound after each iteration.
    fn fit(
        &mut self,
        py: Python,
        options: &Options,
        threads: usize,
        report: Option<Bound<PyAny>>,
    ) -> PyResult<Model> {
        let (corpus, interrupt) = (self.0.take().ok_or_else(used_up)?, Interrupt::new());
        let options = options.0.clone().with_interrupt(&interrupt);
        // A forked process has none of its parent's threads, so each run gets a pool of its own.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let (sender, mut receiver) = channel::<Progress>();
        let send = move |progress: &Progress| _ = sender.send(*progress);
        let run = std::thread::spawn(move || {
            pool.install(|| Predictor::fit_with_progress(corpus, &options, send))
        });

        let mut outcome = Ok(());
        while outcome.is_ok() {
            let own = &mut receiver;
            outcome = match (py.detach(move || own.recv_timeout(SIGNAL_INTERVAL)), &report) {
                (Err(RecvTimeoutError::Disconnected), _) => break,
                (Ok(Progress { passes, objective, lower_bound, .. }), Some(report)) => {
                    report.call1((passes, objective, lower_bound)).and_then(|_| py.check_signals())
                }
                _ => py.check_signals(),
            };
        }
        if outcome.is_err() {
            interrupt.raise();
        }
        let trained =
            py.detach(|| run.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.and_then(|()| trained.map(Model).map_err(to_python))
    }
}
