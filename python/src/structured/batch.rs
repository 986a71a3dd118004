//! Functions, their derivatives and searches on a padded batch of scores.

use numpy::ndarray::{Array2, ArrayViewMut1};
use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::prelude::*;
use structmin::{Error, Result};

use super::Space;
use super::function::{Function, Truth};
use super::space::Found;
use crate::{threads, to_python};

/// The tensors keep their precision, since converting them whole would cost more than many a search.
pub trait Real: Element + Copy + Default + Into<f64> {
    const IS_DOUBLE: bool;

    fn add(&mut self, term: f64);
}

impl Real for f32 {
    const IS_DOUBLE: bool = false;

    fn add(&mut self, term: f64) {
        *self += term as f32;
    }
}

impl Real for f64 {
    const IS_DOUBLE: bool = true;

    fn add(&mut self, term: f64) {
        *self += term;
    }
}

/// Two matrices with a row for each example: its padded scores, and the shared scores.
type Rows<'py, T> = (PyReadonlyArray2<'py, T>, PyReadonlyArray2<'py, T>);

/// Each example's space, and where its scores lie in its row: the starts of some runs, and their length.
type Placed<'py> = Vec<(Py<Space>, PyReadonlyArray1<'py, usize>, usize)>;

/// A batch in either precision, with the number of threads to use.
#[derive(FromPyObject)]
pub enum AnyBatch<'py> {
    Single(Rows<'py, f32>, Placed<'py>, usize),
    Double(Rows<'py, f64>, Placed<'py>, usize),
}

macro_rules! in_its_precision {
    ($batch:expr, |$typed:ident| $work:expr) => {
        match $batch {
            AnyBatch::Single(rows, placed, threads) => {
                let $typed = Batch::new(&rows, &placed, threads)?;
                $work
            }
            AnyBatch::Double(rows, placed, threads) => {
                let $typed = Batch::new(&rows, &placed, threads)?;
                $work
            }
        }
    };
}

struct Example<'a> {
    space: &'a Space,
    starts: &'a [usize],
    run: usize,
}

impl Example<'_> {
    fn num_unshared(&self) -> usize {
        self.starts.len() * self.run
    }

    fn gather<T: Real>(&self, [unshared, shared]: [&[T]; 2]) -> Vec<f64> {
        let mut scores = Vec::with_capacity(self.num_unshared() + shared.len());
        for run in self.starts.iter().map(|&start| &unshared[start..][..self.run]).chain([shared]) {
            scores.extend(run.iter().map(|&score| score.into()));
        }
        scores
    }

    /// Two parts may read the same score.
    fn scatter<T: Real>(&self, numbers: &[f64], [unshared, shared]: [&mut [T]; 2]) {
        let add = |sums: &mut [T], from: usize| {
            sums.iter_mut().zip(&numbers[from..]).for_each(|(sum, &term)| sum.add(term));
        };
        for (place, &start) in self.starts.iter().enumerate() {
            add(&mut unshared[start..][..self.run], place * self.run);
        }
        add(shared, self.num_unshared());
    }
}

struct Batch<'a, 'py, T> {
    py: Python<'py>,
    examples: Vec<Example<'a>>,
    scores: [&'a [T]; 2],
    widths: [usize; 2],
    threads: usize,
}

fn rows_of<T>(matrices: [&[T]; 2], widths: [usize; 2], index: usize) -> [&[T]; 2] {
    [0, 1].map(|which| &matrices[which][index * widths[which]..][..widths[which]])
}

fn slices<T>(matrix: &mut Array2<T>) -> impl Iterator<Item = &mut [T]> {
    matrix.outer_iter_mut().filter_map(ArrayViewMut1::into_slice)
}

type Arrays<'py> = [Bound<'py, PyAny>; 2];

impl<'a, 'py, T: Real> Batch<'a, 'py, T> {
    fn new(rows: &'a Rows<'py, T>, placed: &'a Placed<'py>, threads: usize) -> PyResult<Self> {
        let (mut examples, widths) = (Vec::new(), [rows.0.shape()[1], rows.1.shape()[1]]);
        for (space, starts, run) in placed {
            examples.push(Example { space: space.get(), starts: starts.as_slice()?, run: *run });
        }
        if examples
            .iter()
            .any(|example| example.starts.iter().any(|start| start + example.run > widths[0]))
        {
            return Err(PyValueError::new_err("an example's scores lie past the end of its row"));
        }
        let batch = Self { py: rows.0.py(), examples, scores: [&[]; 2], widths, threads };
        Ok(Self { scores: batch.checked(rows)?, ..batch })
    }

    fn checked<'b>(&self, rows: &'b Rows<T>) -> PyResult<[&'b [T]; 2]> {
        let shapes = self.widths.map(|width| [self.examples.len(), width]);
        match rows.0.shape() == shapes[0] && rows.1.shape() == shapes[1] {
            true => Ok([rows.0.as_slice()?, rows.1.as_slice()?]),
            false => Err(PyValueError::new_err("there must be one oracle for each example")),
        }
    }

    /// `work` gets an example, its scores and its input.
    fn map<X: Send, Y: Send>(
        &self,
        inputs: Vec<X>,
        work: impl Fn(&Example, &[f64], X) -> Result<Y> + Sync,
    ) -> PyResult<Vec<Y>> {
        let Self { py, examples, scores, widths, threads } = self;
        let one = |(index, (example, input)): (usize, (&Example, X))| {
            work(example, &example.gather(rows_of(*scores, *widths, index)), input)
        };
        let results: Vec<_> = match threads {
            1 => py.detach(|| examples.iter().zip(inputs).enumerate().map(one).collect()),
            _ => threads::run(*py, *threads, || {
                examples.par_iter().zip(inputs).enumerate().map(one).collect()
            })?,
        };
        let locate = |index: usize, cause: Error| match cause {
            Error::User(_) => to_python(cause),
            _ => PyValueError::new_err(format!("example {index}: {cause}")),
        };
        (0..)
            .zip(results)
            .map(|(index, result)| result.map_err(|cause| locate(index, cause)))
            .collect()
    }

    /// As [`map`](Self::map), where `work` also gives a number for each part. Those are returned in
    /// the layout of the scores.
    fn map_to_rows<Y: Send>(
        &self,
        truths: &[Truth],
        work: impl Fn(usize, &Example, &[f64]) -> Result<(Y, Vec<f64>)> + Sync,
    ) -> PyResult<(Vec<Y>, Arrays<'py>)> {
        let (expected, found) = (self.examples.len(), truths.len());
        if found != expected {
            return Err(PyValueError::new_err(format!(
                "expected {expected} truths, found {found}"
            )));
        }
        let [mut unshared, mut shared] =
            self.widths.map(|width| Array2::<T>::default((expected, width)));
        let rows = Vec::from_iter(slices(&mut unshared).zip(slices(&mut shared)).enumerate());
        let values = self.map(rows, |example, scores, (index, rows)| {
            let (value, numbers) = work(index, example, scores)?;
            example.scatter(&numbers, rows.into());
            Ok(value)
        })?;
        Ok((values, [unshared, shared].map(|rows| rows.into_pyarray(self.py).into_any())))
    }

    fn hessian_products(
        &self,
        function: &Function,
        truths: &[Truth],
        directions: &Bound<'py, PyAny>,
    ) -> PyResult<Arrays<'py>> {
        let rows: Rows<T> = directions.extract()?;
        let (directions, widths) = (self.checked(&rows)?, self.widths);
        let found = self.map_to_rows(truths, |index, example, scores| {
            let direction = example.gather(rows_of(directions, widths, index));
            let bound = function.of(example.space, &truths[index], example.num_unshared())?;
            Ok(((), bound.hessian_product(scores, &direction, T::IS_DOUBLE)?))
        });
        found.map(|(_, products)| products)
    }
}

/// The name of a function, its μ, and each example's truth.
type Problem = (String, f64, Vec<Truth>);

/// Each example's value, and the rows of their gradients.
#[pyfunction]
pub fn evaluate_batch<'py>(
    batch: AnyBatch<'py>,
    problem: Problem,
) -> PyResult<(Vec<f64>, Arrays<'py>)> {
    let (function, truths) =
        (Function::named(&problem.0, problem.1).map_err(to_python)?, &problem.2);
    let work = |index: usize, example: &Example, scores: &[f64]| {
        function.of(example.space, &truths[index], example.num_unshared())?.evaluate(scores)
    };
    in_its_precision!(batch, |batch| batch.map_to_rows(truths, work))
}

/// Each example's Hessian times its rows of `directions`.
#[pyfunction]
pub fn hessian_products_of_batch<'py>(
    batch: AnyBatch<'py>,
    problem: Problem,
    directions: Bound<'py, PyAny>,
) -> PyResult<Arrays<'py>> {
    let function = Function::named(&problem.0, problem.1).map_err(to_python)?;
    in_its_precision!(batch, |batch| batch.hessian_products(&function, &problem.2, &directions))
}

/// As [`Space::find`], with a seed for each example.
#[pyfunction]
pub fn search_batch(
    batch: AnyBatch,
    search: &str,
    count: usize,
    seeds: Vec<u64>,
) -> PyResult<Vec<Found>> {
    let work =
        |example: &Example, scores: &[f64], seed| example.space.find(scores, search, count, seed);
    in_its_precision!(batch, |batch| batch.map(seeds, work))
}
