//! The one view that solvers have of a finite sum's examples.

use std::sync::Arc;

use super::{Bounds, FiniteSum, SparseSteps};
use crate::cluster::Communicator;
use crate::loss::LossValue;
use crate::weights::pattern::Pattern;
use crate::weights::shape::Shape;
use crate::weights::storage::Storage;
use crate::{Design, Error, Result, SparseRows, check, scratch};

/// The losses fᵢ of any finite sum, each as a design and a function of its scores, with sizes
/// checked. A sum without designs gets the identity, so that each solver is written once.
pub(crate) struct ExampleLosses<'a> {
    source: LossSource<'a>,
    /// The number of examples. On a cluster it counts only this rank's.
    pub len: usize,
    pub communicator: Communicator<'a>,
    pub shape: Shape,
    pub pattern: Option<&'a Pattern>,
    pub bounds: &'a Bounds,
    pub l1: f64,
    /// The width of the problem's designs, and so of the gradients that a full pass keeps. A basis
    /// may change `shape.width`.
    pub problem_width: usize,
    /// Rotated features, which replace the problem's.
    features: Option<Arc<Vec<SparseRows>>>,
}

/// How often each row of weights is read, and the sum of the squares of its factors.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub items: f64,
    pub counts: Vec<f64>,
    pub squares: Vec<f64>,
}

impl Usage {
    /// From 0 for dense features to 1 where half of all uses are of features that occur less than
    /// once for each of these `examples`, as in text.
    pub fn sparsity(&self, examples: usize) -> f64 {
        let rare = self
            .counts
            .iter()
            .filter(|&&count| count < examples as f64)
            .fold(0.0, |sum, count| sum + count);
        (2.0 * rare / self.counts.iter().sum::<f64>().max(1.0)).min(1.0)
    }
}

type ExampleFn<'a> = dyn Fn(usize, &[f64], &mut [f64]) -> Result<f64> + Sync + 'a;

enum LossSource<'a> {
    Sparse(&'a dyn SparseSteps),
    Plain(Box<ExampleFn<'a>>),
}

impl<'a> ExampleLosses<'a> {
    pub fn of<P: FiniteSum + ?Sized>(problem: &'a P) -> Result<Self> {
        let len = problem.num_examples();
        if len == 0 {
            return Err(Error::NoExamples);
        }
        check::non_negative("lambda", problem.lambda())?;
        let (source, storage) = match problem.sparse_steps() {
            Some(steps) => (
                LossSource::Sparse(steps),
                steps.design(0).map_err(|error| error.in_example(0))?.storage(),
            ),
            None => (
                LossSource::Plain(Box::new(|index, weights, gradient| {
                    problem.example(index, weights, gradient)
                })),
                Design::identity(problem.num_weights()).storage(),
            ),
        };
        check::length("weights in the design", problem.num_weights(), storage.num_weights())?;
        problem.bounds().check_fit(storage.num_weights())?;
        let Storage { shape, pattern } = storage;
        Ok(Self {
            source,
            len,
            communicator: Communicator(problem.share()),
            shape,
            pattern,
            bounds: problem.bounds(),
            l1: check::non_negative("l1", problem.l1())?,
            problem_width: shape.width,
            features: None,
        })
    }

    /// The same losses on other `features`, or, if there are none, with rows of another `width`.
    pub(super) fn with_basis(
        mut self,
        features: Option<Arc<Vec<SparseRows>>>,
        width: Option<usize>,
    ) -> Result<Self> {
        if let Some(features) = &features {
            check::length("examples in the run", self.len, features.len())?;
        }
        if let Some(width) = width {
            check::length("features", 0, self.shape.features)?;
            check::index("weight in a row", width.wrapping_sub(1), self.problem_width)?;
            self.shape.width = width;
        }
        Ok(Self { features, ..self })
    }

    pub fn storage(&self) -> Storage<'a> {
        Storage { shape: self.shape, pattern: self.pattern }
    }

    /// The examples of all ranks.
    pub fn total_len(&self) -> usize {
        self.communicator.examples(self.len)
    }

    /// Counts the uses of each feature, over all ranks.
    pub fn usage(&self) -> Result<Usage> {
        let zeros = || vec![0.0; self.shape.features];
        let mut usage = Usage { items: 0.0, counts: zeros(), squares: zeros() };
        for index in (0..self.len).filter(|_| self.shape.features > 0) {
            let design = self.design(index)?;
            usage.items += design.num_items() as f64;
            for item in 0..design.num_items() {
                design.item(item).for_each(|row, value| {
                    usage.counts[row] += f64::from(value != 0.0);
                    usage.squares[row] += value * value;
                });
            }
        }
        [usage.items] = self.communicator.sums([usage.items])?;
        self.communicator.sum(&mut usage.counts)?;
        self.communicator.sum(&mut usage.squares).map(|()| usage)
    }

    pub fn design(&self, index: usize) -> Result<Design<'_>> {
        let Shape { width, shared, .. } = self.shape;
        if let Some(rotated) = &self.features {
            let design = Design::of_rows(&rotated[index], self.shape)?;
            return Ok(design.with_pattern(self.pattern));
        }
        let LossSource::Sparse(steps) = self.source else {
            return Ok(Design::identity(shared).with_width(width));
        };
        match steps.design(index) {
            Ok(design) if design.shape() == (Shape { width: self.problem_width, ..self.shape }) => {
                Ok(design.with_width(width).with_pattern(self.pattern))
            }
            Ok(_) => Err(Error::InvalidInput(
                "its design lays out the weights unlike that of example 0".into(),
            )),
            Err(error) => Err(error),
        }
        .map_err(|error| error.in_example(index))
    }

    /// One oracle call. `gradient` is resized and overwritten.
    pub fn loss(&self, index: usize, scores: &[f64], gradient: &mut Vec<f64>) -> Result<LossValue> {
        self.call(index, scores, gradient, true)
    }

    /// As [`loss`](Self::loss), but the gradient may be left out unless it is `wanted`.
    pub fn call(
        &self,
        index: usize,
        scores: &[f64],
        gradient: &mut Vec<f64>,
        wanted: bool,
    ) -> Result<LossValue> {
        let gradient = scratch::zeroed(gradient, scores.len());
        match &self.source {
            LossSource::Sparse(steps) if !wanted => steps.value(index, scores, gradient),
            LossSource::Sparse(steps) => steps.loss(index, scores, gradient),
            LossSource::Plain(example) => example(index, scores, gradient).map(LossValue::new),
        }
        .and_then(|loss| check::finite("the loss", loss.value).map(|_| loss))
        .map_err(|error| error.in_example(index))
    }
}
