//! What to minimise, and how.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use structmin::Result;
use structmin::task::{ClassWeights, TrainOptions};

use crate::to_python;

#[pyclass(frozen, module = "structmin._native")]
pub struct Options(pub TrainOptions);

/// `balanced`, or a factor for each label.
#[derive(FromPyObject)]
enum Factors {
    Rule(String),
    Named(BTreeMap<String, f64>),
}

fn set<T>(
    options: TrainOptions,
    value: Option<T>,
    with: fn(TrainOptions, T) -> Result<TrainOptions>,
) -> PyResult<TrainOptions> {
    if let Some(value) = value { with(options, value).map_err(to_python) } else { Ok(options) }
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (
        *, loss=None, solver=None, smoothing=None, mu=None, top_k=None, lambda_=None, l1=None,
        passes=None, tolerance=None, min_frequency=None, pairs=None, transitions=None,
        class_weights=None, raw_features=false, search=true, patience=None,
        tune_lambda=false, checkpoint=None, resume=false, batch=None, seed=0,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        loss: Option<&str>,
        solver: Option<&str>,
        smoothing: Option<&str>,
        mu: Option<f64>,
        top_k: Option<usize>,
        lambda_: Option<f64>,
        l1: Option<f64>,
        passes: Option<f64>,
        tolerance: Option<f64>,
        min_frequency: Option<f64>,
        pairs: Option<&str>,
        transitions: Option<&str>,
        class_weights: Option<Factors>,
        raw_features: bool,
        search: bool,
        patience: Option<usize>,
        tune_lambda: bool,
        checkpoint: Option<PathBuf>,
        resume: bool,
        batch: Option<usize>,
        seed: u64,
    ) -> PyResult<Self> {
        let mut options = TrainOptions::new().with_seed(seed);
        options = set(options, loss, |options, name| Ok(options.with_loss(name.parse()?)))?;
        options = set(options, solver, |options, name| Ok(options.with_solver(name.parse()?)))?;
        options =
            set(options, smoothing, |options, name| Ok(options.with_smoothing(name.parse()?)))?;
        options = set(options, pairs, |options, name| Ok(options.with_pairs(name.parse()?)))?;
        options =
            set(options, transitions, |options, name| Ok(options.with_transitions(name.parse()?)))?;
        options = set(options, mu, TrainOptions::with_mu)?;
        options = set(options, top_k, TrainOptions::with_top_k)?;
        options = set(options, batch, TrainOptions::with_batch)?;
        options = set(options, lambda_, TrainOptions::with_lambda)?;
        options = set(options, l1, TrainOptions::with_l1)?;
        options = set(options, passes, TrainOptions::with_passes)?;
        options = set(options, tolerance, TrainOptions::with_tolerance)?;
        options = set(options, min_frequency, TrainOptions::with_min_frequency)?;
        options = set(options, patience, TrainOptions::with_patience)?;
        options = set(options, class_weights, |options, factors| {
            Ok(options.with_class_weights(match factors {
                Factors::Rule(rule) => rule.parse()?,
                Factors::Named(factors) => ClassWeights::new(factors)?,
            }))
        })?;
        options = match checkpoint {
            Some(path) if resume => options.resuming(path),
            Some(path) => options.with_checkpoint(path),
            None => options,
        };
        options = if raw_features { options.with_raw_features() } else { options };
        options = if search { options } else { options.without_search() };
        options = if tune_lambda { options.with_lambda_search() } else { options };
        options.check().map(|()| Self(options)).map_err(to_python)
    }
}
