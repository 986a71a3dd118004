//! A problem plus a proximal term.

use argmin::core::{CostFunction, Gradient};
use ndarray::{Array1, aview1};

use crate::{Result, check};

/// F(w) + (κ/2)‖w − z‖² for a borrowed problem F: what [`Catalyst`](crate::solver::Catalyst) hands
/// to its method. It is a `CostFunction` and `Gradient` whenever F is.
#[derive(Debug)]
pub struct Proximal<'a, P> {
    problem: &'a P,
    kappa: f64,
    center: &'a [f64],
    /// Whether κ came from the method's own advice, so that it may reshape the proximal term.
    pub(crate) is_flexible: bool,
    /// Whether no step has been taken on this subproblem yet.
    pub(crate) is_new: bool,
    /// The run's lower bound so far.
    pub(crate) lower_bound: Option<f64>,
}

impl<P> Clone for Proximal<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Proximal<'_, P> {}

impl<'a, P> Proximal<'a, P> {
    /// Adds (`kappa`/2)‖w − `center`‖² to `problem`. Fails if `kappa` is negative or not finite.
    pub fn new(problem: &'a P, kappa: f64, center: &'a [f64]) -> Result<Self> {
        Ok(Self {
            problem,
            kappa: check::non_negative("kappa", kappa)?,
            center,
            is_flexible: false,
            is_new: true,
            lower_bound: None,
        })
    }

    /// The same term on another problem.
    pub(crate) fn on<'b, Q>(&self, problem: &'b Q) -> Proximal<'b, Q>
    where
        'a: 'b,
    {
        let Self { kappa, center, is_flexible, is_new, lower_bound, .. } = *self;
        Proximal { problem, kappa, center, is_flexible, is_new, lower_bound }
    }

    /// F.
    pub fn problem(&self) -> &'a P {
        self.problem
    }

    /// κ.
    pub fn kappa(&self) -> f64 {
        self.kappa
    }

    /// z.
    pub fn center(&self) -> &'a [f64] {
        self.center
    }

    fn offset(&self, weights: &Array1<f64>) -> Result<Array1<f64>> {
        check::length("weights", self.center.len(), weights.len())?;
        Ok(weights - &aview1(self.center))
    }
}

impl<P: CostFunction<Param = Array1<f64>, Output = f64>> CostFunction for Proximal<'_, P> {
    type Param = Array1<f64>;
    type Output = f64;

    fn cost(&self, weights: &Array1<f64>) -> Result<f64, argmin::core::Error> {
        let offset = self.offset(weights)?;
        Ok(self.problem.cost(weights)? + self.kappa / 2.0 * offset.dot(&offset))
    }
}

impl<P: Gradient<Param = Array1<f64>, Gradient = Array1<f64>>> Gradient for Proximal<'_, P> {
    type Param = Array1<f64>;
    type Gradient = Array1<f64>;

    fn gradient(&self, weights: &Array1<f64>) -> Result<Array1<f64>, argmin::core::Error> {
        let offset = self.offset(weights)?;
        let mut gradient = self.problem.gradient(weights)?;
        check::length("gradient entries", offset.len(), gradient.len())?;
        gradient.scaled_add(self.kappa, &offset);
        Ok(gradient)
    }
}
