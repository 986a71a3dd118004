//! The calibration function of a surrogate, as columns of numbers.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use structmin::calibration::{
    Assumptions, Calibration, Decoder, Exactness, LossMatrix, NamedLoss, ScoreSpace, Surrogate,
};
use structmin::loss::{ExponentialLink, LogisticLink};
use structmin::ndarray::Array2;
use structmin::{Error, Result};

use crate::{threads, to_python};

const INTERVALS: usize = 20;

/// A name, or a matrix as its shape and its entries row by row.
#[derive(FromPyObject)]
pub enum Given {
    Name(String),
    Matrix((usize, usize), Vec<f64>),
}

#[derive(IntoPyObject)]
pub struct Report {
    eps: Vec<f64>,
    h: Vec<f64>,
    lower_bound: Vec<f64>,
    is_exact: Vec<bool>,
    envelope: Vec<f64>,
    samples: Option<Vec<f64>>,
    level: f64,
    consistent: Option<bool>,
    approximation_error: f64,
}

fn matrix(shape: (usize, usize), entries: Vec<f64>) -> Result<Array2<f64>> {
    Array2::from_shape_vec(shape, entries).map_err(Error::user)
}

fn open(loss: Given, scores: Given, surrogate: Surrogate, decoder: Decoder) -> Result<Calibration> {
    let loss = match (loss, &scores) {
        (Given::Name(loss), Given::Name(kind)) => {
            return Calibration::named_decoded(loss.parse()?, kind.parse()?, surrogate, decoder);
        }
        (Given::Name(loss), _) => loss.parse::<NamedLoss>()?.matrix()?,
        (Given::Matrix(shape, entries), _) => LossMatrix::new(matrix(shape, entries)?)?,
    };
    match scores {
        Given::Name(kind) => Calibration::with_kind(loss, kind.parse()?, surrogate, decoder),
        Given::Matrix(shape, entries) => Calibration::decoded(
            loss,
            ScoreSpace::new(matrix(shape, entries)?)?,
            surrogate,
            decoder,
        ),
    }
}

fn analyse(calibration: &Calibration, eps: Option<Vec<f64>>) -> Result<Report> {
    let eps = eps.unwrap_or_else(|| calibration.grid(INTERVALS));
    let (curve, level) = (calibration.curve(&eps)?, calibration.level()?);
    let envelope = calibration.envelope(&curve);
    let has_samples =
        matches!(calibration.surrogate(), Surrogate::Quadratic) && calibration.max_eps() > 0.0;
    let constants = has_samples.then(|| calibration.constants(Assumptions::new())).transpose()?;
    Ok(Report {
        h: curve.iter().map(|point| point.h).collect(),
        lower_bound: curve.iter().map(|point| point.lower_bound).collect(),
        is_exact: curve.iter().map(|point| point.kind == Exactness::Exact).collect(),
        envelope: eps.iter().map(|&eps| envelope.at(eps)).collect(),
        samples: constants
            .map(|known| eps.iter().map(|&at| known.sample_size(&envelope, at)).collect()),
        level: level.value,
        consistent: (level.value > 0.0 || level.kind == Exactness::Exact)
            .then_some(level.value == 0.0),
        approximation_error: calibration.approximation_error()?,
        eps,
    })
}

#[pyfunction]
pub fn calibrate(
    py: Python,
    loss: Given,
    scores: Given,
    surrogate: &str,
    decode: &str,
    mu: f64,
    eps: Option<Vec<f64>>,
) -> PyResult<Report> {
    let surrogate = match surrogate {
        "quadratic" => Surrogate::Quadratic,
        "hinge" => Surrogate::Hinge,
        "entropy" => Surrogate::Entropy(mu),
        "l2" => Surrogate::L2(mu),
        "log" => Surrogate::Log,
        "projection" => Surrogate::Projection,
        "logistic" => Surrogate::cost_weighted(LogisticLink),
        "exponential" => Surrogate::cost_weighted(ExponentialLink),
        other => {
            let names = "quadratic, hinge, entropy, l2, log, projection, logistic, exponential";
            return Err(PyValueError::new_err(format!("`{other}` is not one of {names}")));
        }
    };
    threads::run(py, 0, || analyse(&open(loss, scores, surrogate, decode.parse()?)?, eps))?
        .map_err(to_python)
}
