//! Models that learn from a stream, one sample at a time.

use ndarray::{Array2, ArrayView1, ArrayViewMut1};

use crate::weights::shape::Shape;
use crate::{Result, check};

/// Scores θ = W·ψ(x) that are linear in features ψ, which may be known only through a kernel.
/// [`ProjectedSgd`](crate::solver::ProjectedSgd) trains one.
pub trait StreamModel: Clone {
    /// x.
    type Input;

    /// The length of θ.
    fn num_parts(&self) -> usize;

    /// θ for `input`.
    fn scores(&self, input: &Self::Input) -> Result<Vec<f64>>;

    /// ‖ψ(`input`)‖².
    fn squared_length(&self, input: &Self::Input) -> Result<f64>;

    /// The squared norm of what [`add`](Self::add) would add to W.
    fn squared_step(&self, coefficients: &[f64], input: &Self::Input) -> Result<f64> {
        let length = self.squared_length(input)?;
        let length = check::non_negative("the squared length of the features", length)?;
        Ok(length * coefficients.iter().map(|coefficient| coefficient.powi(2)).sum::<f64>())
    }

    /// Adds `coefficients`·ψ(`input`)ᵀ to W.
    fn add(&mut self, coefficients: &[f64], input: Self::Input) -> Result<()>;

    /// Multiplies W by `factor`.
    fn scale(&mut self, factor: f64);

    /// Adds `factor` times the W of `later`, which has seen the same inputs as this and then
    /// perhaps more.
    fn add_model(&mut self, factor: f64, later: &Self) -> Result<()>;
}

/// A [`StreamModel`] whose inputs are the features themselves.
#[derive(Clone, Debug, PartialEq)]
pub struct FeatureModel {
    weights: Array2<f64>,
}

impl FeatureModel {
    /// W = 0, for inputs of `features` numbers.
    pub fn new(features: usize, scores: usize) -> Result<Self> {
        Shape::new(features, scores, 0)?;
        Ok(Self { weights: Array2::zeros((scores, features)) })
    }

    /// W, with a row for each score.
    pub fn weights(&self) -> &Array2<f64> {
        &self.weights
    }

    fn checked<'a>(&self, input: &'a [f64]) -> Result<ArrayView1<'a, f64>> {
        check::length("features", self.weights.ncols(), input.len()).map(|()| input.into())
    }
}

impl StreamModel for FeatureModel {
    type Input = Vec<f64>;

    fn num_parts(&self) -> usize {
        self.weights.nrows()
    }

    fn scores(&self, input: &Vec<f64>) -> Result<Vec<f64>> {
        Ok(self.weights.dot(&self.checked(input)?).into_raw_vec_and_offset().0)
    }

    fn squared_length(&self, input: &Vec<f64>) -> Result<f64> {
        self.checked(input).map(|input| input.dot(&input))
    }

    fn add(&mut self, coefficients: &[f64], input: Vec<f64>) -> Result<()> {
        check::length("coefficients", self.num_parts(), coefficients.len())?;
        let input = self.checked(&input)?;
        let add = |(mut row, &factor): (ArrayViewMut1<f64>, &f64)| row.scaled_add(factor, &input);
        self.weights.rows_mut().into_iter().zip(coefficients).for_each(add);
        Ok(())
    }

    fn scale(&mut self, factor: f64) {
        self.weights *= factor;
    }

    fn add_model(&mut self, factor: f64, later: &Self) -> Result<()> {
        check::length("scores", self.num_parts(), later.num_parts())?;
        check::length("features", self.weights.ncols(), later.weights.ncols())?;
        self.weights.scaled_add(factor, &later.weights);
        Ok(())
    }
}
