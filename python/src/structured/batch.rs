//! Losses and best outputs of a padded batch of scores.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;
use structmin::loss::{Hinge, LogLoss, Loss, Quadratic, SmoothedHinge};
use structmin::oracle::InferenceOracle;
use structmin::task::LossKind;
use structmin::{Error, Result};

use super::Space;
use super::erased::AnyOracle;
use crate::{threads, to_python};

type Array<'py> = Bound<'py, PyArray1<f64>>;

/// Each example's space and the shape of its own scores, the padded shape, all the padded scores,
/// and those that the examples share.
#[derive(FromPyObject)]
pub struct Batch<'py>(
    Vec<(Py<Space>, Vec<usize>)>,
    Vec<usize>,
    PyReadonlyArray1<'py, f64>,
    PyReadonlyArray1<'py, f64>,
);

/// One example's scores, and where their last axes lie in the padded array.
struct Cropped {
    scores: Vec<f64>,
    starts: Vec<usize>,
    run: usize,
}

fn crop(shape: &[usize], padded: &[usize], own: &[f64], shared: &[f64]) -> Result<Cropped> {
    let fits = shape.len() == padded.len() && shape.iter().zip(padded).all(|(a, b)| a <= b);
    let Some((&run, outer)) = shape.split_last().filter(|_| fits) else {
        return Err(Error::Unsupported(format!(
            "its scores have the shape {shape:?}, which does not fit into {padded:?}"
        )));
    };
    let mut starts = vec![0];
    for (&len, &next) in outer.iter().zip(&padded[1..]) {
        starts =
            starts.iter().flat_map(|start| (0..len).map(move |at| (start + at) * next)).collect();
    }
    let mut scores = Vec::with_capacity(starts.len() * run + shared.len());
    starts.iter().for_each(|&start| scores.extend_from_slice(&own[start..start + run]));
    scores.extend_from_slice(shared);
    Ok(Cropped { scores, starts, run })
}

impl Batch<'_> {
    /// `work` gets an example's position, its space and its scores.
    fn map<T: Send>(
        &self,
        threads: usize,
        work: impl Fn(usize, &Space, Cropped) -> Result<T> + Sync,
    ) -> PyResult<Vec<T>> {
        let Self(spaces, padded, scores, shared) = self;
        let (py, scores, shared) = (scores.py(), scores.as_slice()?, shared.as_slice()?);
        let size: usize = padded.iter().product();
        if scores.len() != size * spaces.len() {
            return Err(PyValueError::new_err("there must be one oracle for each example"));
        }
        let one = |index: usize| {
            let (space, shape) = &spaces[index];
            work(index, space.get(), crop(shape, padded, &scores[index * size..][..size], shared)?)
        };
        let results: Vec<_> = match threads {
            1 => py.detach(|| (0..spaces.len()).map(one).collect()),
            _ => {
                threads::run(py, threads, || (0..spaces.len()).into_par_iter().map(one).collect())?
            }
        };
        let locate = |index, cause| PyValueError::new_err(format!("example {index}: {cause}"));
        (0..)
            .zip(results)
            .map(|(index, own): (usize, _)| own.map_err(|cause| locate(index, cause)))
            .collect()
    }
}

fn named_loss(name: &str, mu: f64) -> Result<Box<dyn Loss<AnyOracle> + Sync>> {
    Ok(match name.parse()? {
        LossKind::Hinge => Box::new(Hinge),
        LossKind::L2 => Box::new(SmoothedHinge::l2(mu)?),
        LossKind::Entropy => Box::new(SmoothedHinge::entropy(mu)?),
        LossKind::Log => Box::new(LogLoss),
        LossKind::Quadratic => Box::new(Quadratic),
        other => return Err(Error::Unsupported(format!("the {other} loss is not for a batch"))),
    })
}

/// Each example's loss, its gradient in the padded scores, and that in the shared ones.
#[pyfunction]
pub fn losses_of_batch<'py>(
    batch: Batch<'py>,
    truths: Vec<Vec<i64>>,
    loss: &str,
    mu: f64,
    threads: usize,
) -> PyResult<[Array<'py>; 3]> {
    let (loss, len) = (named_loss(loss, mu).map_err(to_python)?, batch.0.len());
    if truths.len() != len {
        return Err(PyValueError::new_err(format!(
            "expected {len} truths, found {}",
            truths.len()
        )));
    }
    let found = batch.map(threads, |index, space, mut own| {
        let (truth, mut gradient) = (space.truth(&truths[index])?, vec![0.0; own.scores.len()]);
        let value = loss.evaluate(&space.oracle, &truth, &own.scores, &mut gradient)?.value;
        own.scores = gradient;
        Ok((value, own))
    })?;
    let size: usize = batch.1.iter().product();
    let (mut values, mut padded, mut shared) = (Vec::new(), vec![0.0; len * size], Vec::new());
    for (index, (value, Cropped { scores: gradient, starts, run })) in found.into_iter().enumerate()
    {
        for (place, &start) in starts.iter().enumerate() {
            padded[index * size + start..][..run].copy_from_slice(&gradient[place * run..][..run]);
        }
        shared.extend_from_slice(&gradient[starts.len() * run..]);
        values.push(value);
    }
    Ok([values, padded, shared].map(|own| PyArray1::from_vec(batch.2.py(), own)))
}

#[pyfunction]
pub fn decode_batch(batch: Batch, threads: usize) -> PyResult<Vec<Vec<i64>>> {
    batch.map(threads, |_, space, own| {
        Ok((space.write)(&space.oracle.max(&own.scores, None)?.output))
    })
}
