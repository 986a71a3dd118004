//! Kernels, and the model that expands over its samples.

use std::sync::Arc;

use ndarray::ArrayView1;

use super::StreamModel;
use crate::{Error, Result, check};

/// K(a, b) = ψ(a)·ψ(b) for some features ψ: symmetric and positive semidefinite. A closure of two
/// inputs is one.
pub trait Kernel<X> {
    /// K(`a`, `b`).
    fn similarity(&self, a: &X, b: &X) -> Result<f64>;
}

impl<X, F: Fn(&X, &X) -> f64> Kernel<X> for F {
    fn similarity(&self, a: &X, b: &X) -> Result<f64> {
        Ok(self(a, b))
    }
}

/// a·b.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinearKernel;

impl<X: AsRef<[f64]>> Kernel<X> for LinearKernel {
    fn similarity(&self, a: &X, b: &X) -> Result<f64> {
        check::length("features", a.as_ref().len(), b.as_ref().len())?;
        Ok(ArrayView1::from(a.as_ref()).dot(&ArrayView1::from(b.as_ref())))
    }
}

/// exp(−γ‖a − b‖²).
#[derive(Clone, Copy, Debug)]
pub struct RbfKernel {
    gamma: f64,
}

impl RbfKernel {
    /// γ is positive. A few times the inverse of the mean squared distance is a good start.
    pub fn new(gamma: f64) -> Result<Self> {
        Ok(Self { gamma: check::positive("gamma", gamma)? })
    }
}

impl<X: AsRef<[f64]>> Kernel<X> for RbfKernel {
    fn similarity(&self, a: &X, b: &X) -> Result<f64> {
        let (a, b) = (a.as_ref(), b.as_ref());
        check::length("features", a.len(), b.len())?;
        Ok((-self.gamma * a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>()).exp())
    }
}

/// A [`StreamModel`] with W = Σ αₜ·ψ(xₜ)ᵀ over the samples so far. Scoring calls the kernel once
/// for each, so N steps take O(N²) time and O(N) memory. Clones share the samples.
#[derive(Debug)]
pub struct KernelModel<X, K> {
    kernel: K,
    width: usize,
    inputs: Vec<Arc<X>>,
    /// A row for each input.
    coefficients: Vec<f64>,
}

impl<X, K: Kernel<X>> KernelModel<X, K> {
    /// W = 0, for this many `scores`.
    pub fn new(kernel: K, scores: usize) -> Result<Self> {
        let width = check::at_least_one("the number of scores", scores)?;
        Ok(Self { kernel, width, inputs: Vec::new(), coefficients: Vec::new() })
    }

    /// Each xₜ with its αₜ.
    pub fn terms(&self) -> impl ExactSizeIterator<Item = (&X, &[f64])> {
        self.inputs.iter().map(|input| &**input).zip(self.coefficients.chunks_exact(self.width))
    }
}

impl<X, K: Clone> Clone for KernelModel<X, K> {
    fn clone(&self) -> Self {
        let (inputs, coefficients) = (self.inputs.clone(), self.coefficients.clone());
        Self { kernel: self.kernel.clone(), width: self.width, inputs, coefficients }
    }
}

impl<X, K: Kernel<X> + Clone> StreamModel for KernelModel<X, K> {
    type Input = X;

    fn num_parts(&self) -> usize {
        self.width
    }

    fn scores(&self, input: &X) -> Result<Vec<f64>> {
        let mut scores = vec![0.0; self.width];
        for (seen, coefficients) in self.terms() {
            let similarity = check::finite("the kernel", self.kernel.similarity(seen, input)?)?;
            scores
                .iter_mut()
                .zip(coefficients)
                .for_each(|(score, alpha)| *score += alpha * similarity);
        }
        Ok(scores)
    }

    fn squared_length(&self, input: &X) -> Result<f64> {
        self.kernel.similarity(input, input)
    }

    fn add(&mut self, coefficients: &[f64], input: X) -> Result<()> {
        check::length("coefficients", self.width, coefficients.len())?;
        self.coefficients.extend(coefficients);
        self.inputs.push(Arc::new(input));
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.coefficients.iter_mut().for_each(|alpha| *alpha *= factor);
    }

    fn add_model(&mut self, factor: f64, later: &Self) -> Result<()> {
        let len = self.inputs.len();
        let shares_inputs = self.inputs.last().is_none_or(|last| {
            later.inputs.get(len - 1).is_some_and(|other| Arc::ptr_eq(last, other))
        });
        if !shares_inputs || later.width != self.width {
            return Err(Error::InvalidInput("the later model does not continue this one".into()));
        }
        self.inputs.extend_from_slice(&later.inputs[len..]);
        self.coefficients.resize(later.coefficients.len(), 0.0);
        self.coefficients
            .iter_mut()
            .zip(&later.coefficients)
            .for_each(|(alpha, other)| *alpha += factor * other);
        Ok(())
    }
}
