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
        let mut own = TrainOptions::new().with_seed(seed);
        own = set(own, loss, |own, name| Ok(own.with_loss(name.parse()?)))?;
        own = set(own, solver, |own, name| Ok(own.with_solver(name.parse()?)))?;
        own = set(own, smoothing, |own, name| Ok(own.with_smoothing(name.parse()?)))?;
        own = set(own, pairs, |own, name| Ok(own.with_pairs(name.parse()?)))?;
        own = set(own, transitions, |own, name| Ok(own.with_transitions(name.parse()?)))?;
        own = set(own, mu, TrainOptions::with_mu)?;
        own = set(own, top_k, TrainOptions::with_top_k)?;
        own = set(own, batch, TrainOptions::with_batch)?;
        own = set(own, lambda_, TrainOptions::with_lambda)?;
        own = set(own, l1, TrainOptions::with_l1)?;
        own = set(own, passes, TrainOptions::with_passes)?;
        own = set(own, tolerance, TrainOptions::with_tolerance)?;
        own = set(own, min_frequency, TrainOptions::with_min_frequency)?;
        own = set(own, patience, TrainOptions::with_patience)?;
        own = set(own, class_weights, |own, factors| {
            Ok(own.with_class_weights(match factors {
                Factors::Rule(rule) => rule.parse()?,
                Factors::Named(factors) => ClassWeights::new(factors)?,
            }))
        })?;
        own = match checkpoint {
            Some(path) if resume => own.resuming(path),
            Some(path) => own.with_checkpoint(path),
            None => own,
        };
        own = if raw_features { own.with_raw_features() } else { own };
        own = if search { own } else { own.without_search() };
        own = if tune_lambda { own.with_lambda_search() } else { own };
        own.check().map(|()| Self(own)).map_err(to_python)
    }
}
