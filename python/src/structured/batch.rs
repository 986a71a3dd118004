//! Losses, their derivatives and the best outputs of a padded batch of scores.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;
use structmin::oracle::InferenceOracle;
use structmin::{Error, Result};

use super::Space;
use super::surrogate::Surrogate;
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

/// With its truths, the name of the loss, and μ.
#[derive(FromPyObject)]
pub struct Problem<'py>(Batch<'py>, Vec<Vec<i64>>, String, f64);

/// One example's scores, and where their last axes lie in the padded array.
struct Cropped {
    scores: Vec<f64>,
    starts: Vec<usize>,
    run: usize,
}

impl Cropped {
    /// Those of the scores that are not shared.
    fn num_own(&self) -> usize {
        self.starts.len() * self.run
    }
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

impl<'py> Batch<'py> {
    /// How many padded scores each example has, and how many are shared.
    fn sizes(&self) -> PyResult<(usize, usize)> {
        Ok((self.1.iter().product(), self.3.as_slice()?.len()))
    }

    /// A row for each example, with its own numbers padded by zeros, and then its shared ones.
    fn rows(&self, examples: &[Cropped]) -> PyResult<Array<'py>> {
        let (size, shared) = self.sizes()?;
        let mut rows = vec![0.0; examples.len() * (size + shared)];
        for (index, own) in examples.iter().enumerate() {
            let row = &mut rows[index * (size + shared)..][..size + shared];
            for (place, &start) in own.starts.iter().enumerate() {
                row[start..][..own.run].copy_from_slice(&own.scores[place * own.run..][..own.run]);
            }
            row[size..].copy_from_slice(&own.scores[own.num_own()..]);
        }
        Ok(PyArray1::from_vec(self.2.py(), rows))
    }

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

impl Problem<'_> {
    fn surrogate(&self) -> PyResult<Surrogate> {
        let Self(batch, truths, loss, mu) = self;
        let (expected, found) = (batch.0.len(), truths.len());
        if found != expected {
            return Err(PyValueError::new_err(format!(
                "expected {expected} truths, found {found}"
            )));
        }
        Surrogate::named(loss, *mu).map_err(to_python)
    }
}

/// Each example's loss, and the rows of their gradients.
#[pyfunction]
pub fn losses_of_batch(problem: Problem, threads: usize) -> PyResult<(Array, Array)> {
    let (surrogate, Problem(batch, truths, ..)) = (problem.surrogate()?, &problem);
    let found = batch.map(threads, |index, space, own| {
        let truth = space.truth(&truths[index])?;
        let (value, gradient) =
            surrogate.evaluate(&space.oracle, &truth, &own.scores, own.num_own())?;
        Ok((value, Cropped { scores: gradient, ..own }))
    })?;
    let (values, gradients): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    Ok((PyArray1::from_vec(batch.2.py(), values), batch.rows(&gradients)?))
}

/// Each example's Hessian times its row of `directions`.
#[pyfunction]
pub fn hessian_products_of_batch<'py>(
    problem: Problem<'py>,
    directions: PyReadonlyArray1<f64>,
    threads: usize,
) -> PyResult<Array<'py>> {
    let (surrogate, Problem(batch, truths, ..)) = (problem.surrogate()?, &problem);
    let (Batch(spaces, padded, ..), (size, shared)) = (batch, batch.sizes()?);
    let directions = directions.as_slice()?;
    if directions.len() != spaces.len() * (size + shared) {
        return Err(PyValueError::new_err("there must be one direction for each example"));
    }
    let products = batch.map(threads, |index, space, own| {
        let row = &directions[index * (size + shared)..][..size + shared];
        let direction = crop(&spaces[index].1, padded, &row[..size], &row[size..])?.scores;
        let (oracle, truth) = (&space.oracle, space.truth(&truths[index])?);
        let product =
            surrogate.hessian_product(oracle, &truth, &own.scores, own.num_own(), &direction)?;
        Ok(Cropped { scores: product, ..own })
    })?;
    batch.rows(&products)
}

#[pyfunction]
pub fn decode_batch(batch: Batch, threads: usize) -> PyResult<Vec<Vec<i64>>> {
    batch.map(threads, |_, space, own| {
        Ok((space.write)(&space.oracle.max(&own.scores, None)?.output))
    })
}
