//! ADMM: splits a regulariser from the loss.

use argmin::core::{Problem, Solver};
use serde::{Deserialize, Serialize};

use crate::file::fields::{amount, counter, packed};
use crate::problem::{FiniteSum, Proximal, Regularized, Regularizer};
use crate::solver::driver::{acceleration::Acceleration, driven};
use crate::solver::run::conjugate;
use crate::solver::run::evaluation::Tangent;
use crate::solver::run::state::Iteration;
use crate::solver::{Advice, Budget, Evaluation, Method, Minorant, Outline, TrainState};
use crate::weights::sweep;
use crate::{Error, Result, check};

/// Over-relaxation: the step on R looks this far along the way from v to w.
const RELAXATION: f64 = 1.5;

/// κ is steered until w and v agree this many times as closely as v stands still, each relative to its scale.
/// The method solves its subproblems only roughly, and a larger κ makes them easier.
const RESIDUAL_RATIO: f64 = 10.0;

/// The most that one step adds to the logarithm of that imbalance, and the steps after which it adds half as much.
const MAX_IMBALANCE: f64 = 3.0;
const HALVING_STEPS: f64 = 100.0;

/// κ stays within this factor of the first. Where a residual is exactly zero, it would run away.
const KAPPA_RANGE: f64 = 1e8;

/// The alternating direction method of multipliers: minimises a [`Regularized`] problem F + R with any [`Method`] for F.
///
/// An iteration lets the method take one step on F(w) + (κ/2)‖w − v + y/κ‖², applies R's proximal map to get the
/// next v, and adds κ(w − v) to the multiplier y. The result is v, so its zeros are exact and it keeps R's constraints.
/// κ starts at the method's advice, and then balances the two residuals.
///
/// The lower bound comes from the method's plane and R's conjugate. It needs λ > 0, or a loss that is never negative.
///
/// ```
/// use structmin::argmin::core::Executor;
/// use structmin::prelude::*;
/// use structmin::problem::GroupLasso;
/// use structmin::solver::{Admm, Svrg};
///
/// // The second feature says nothing of the class.
/// let examples = Example::for_rows(&array![[1.0, 0.1], [-1.0, 0.1]], &Candidates::new(2)?, [0, 1])?;
/// let risk = Risk::new(DenseLinear::new(2, 2)?, examples, LogLoss, 0.0)?;
/// let problem = risk.with_regularizer(GroupLasso::of_features(0.1, &risk)?)?;
/// let state = Executor::new(problem, Admm::new(Svrg::new())).configure(|state| state.tolerance(1e-3)).run()?.state;
/// assert!(state.proved_gap().unwrap() < 1e-3);
/// assert_eq!(state.into_best_param().unwrap().to_vec()[2..], [0.0, 0.0]);
/// # Ok::<(), structmin::Error>(())
/// ```
///
/// # Requirements on the optimization problem
///
/// F is a convex [`FiniteSum`] that the method can minimise: use [`Svrg`](crate::solver::Svrg) for a smooth loss, and
/// [`WorkingSet`](crate::solver::WorkingSet) for the hinge.
///
/// # Reference
///
/// Boyd, Parikh, Chu, Peleato and Eckstein, *Distributed Optimization and Statistical Learning via the Alternating
/// Direction Method of Multipliers*, 2011.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Admm<I>(AdmmMethod<I>);

impl<I> Admm<I> {
    /// ADMM around `inner`.
    pub fn new(inner: I) -> Self {
        Self(AdmmMethod { inner, split: Split::default() })
    }
}

impl<P: FiniteSum, I: Method<P>> Solver<Regularized<P>, TrainState> for Admm<I> {
    driven!(Regularized<P>, "ADMM", |admm| (Acceleration::none(), &mut admm.0), |_| [(
        "kappa",
        admm.0.split.kappa
    )]);
}

/// ADMM as the driver steps it. The driver's weights are v.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct AdmmMethod<I> {
    inner: I,
    split: Split,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Split {
    #[serde(deserialize_with = "amount")]
    kappa: f64,
    #[serde(deserialize_with = "amount")]
    first_kappa: f64,
    /// w, the inner method's iterate.
    #[serde(with = "packed")]
    inner_weights: Vec<f64>,
    /// y, which is a slope of R at v.
    #[serde(with = "packed")]
    multiplier: Vec<f64>,
    #[serde(deserialize_with = "counter")]
    steps: u64,
    /// The logarithm of the factor that κ is due.
    pending_change: f64,
    /// That of the last evaluation.
    bound: Option<f64>,
}

impl Split {
    /// v − y/κ, towards which the inner method is pulled.
    fn center(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let Self { kappa, inner_weights, multiplier, .. } = self;
        let fits = inner_weights.len() == weights.len() && multiplier.len() == weights.len();
        check::saved("ADMM", fits && kappa.is_normal())?;
        Ok(weights.iter().zip(multiplier).map(|(v, y)| v - y / kappa).collect())
    }

    /// Takes the step on R from v in `weights`, and then the multiplier's step.
    fn follow(&mut self, regularizer: &dyn Regularizer, weights: &mut [f64]) {
        let (kappa, earlier) = (self.kappa, weights.to_vec());
        for ((v, w), y) in weights.iter_mut().zip(&self.inner_weights).zip(&mut self.multiplier) {
            *v += RELAXATION * (w - *v) + *y / kappa;
            *y = *v;
        }
        regularizer.prox(kappa.recip(), weights);
        // The squared lengths of w − v, of v's move, and of w, v and y.
        let mut squares = [0.0; 5];
        let triples = weights.iter().zip(&self.inner_weights).zip(earlier);
        for (((&v, &w), earlier), y) in triples.zip(&mut self.multiplier) {
            *y = kappa * (*y - v);
            squares = sweep::add(squares, [w - v, v - earlier, w, v, *y].map(|term| term * term));
        }
        let [disagreement, movement, w, v, y] = squares.map(f64::sqrt);
        self.balance(RESIDUAL_RATIO * (disagreement / w.max(v)) / (kappa * movement / y));
    }

    /// Moves κ by the root of the `ratio` of the residuals. A new κ makes the dual solver recompute its
    /// products of planes, so changes are saved up to a factor of 2.
    fn balance(&mut self, ratio: f64) {
        self.steps += 1;
        if !ratio.is_nan() {
            let damping = 2.0 * (1.0 + self.steps as f64 / HALVING_STEPS);
            self.pending_change += ratio.ln().clamp(-MAX_IMBALANCE, MAX_IMBALANCE) / damping;
        }
        if self.pending_change.abs() >= std::f64::consts::LN_2 {
            let kappa = self.kappa * std::mem::take(&mut self.pending_change).exp();
            self.kappa =
                kappa.clamp(self.first_kappa / KAPPA_RANGE, self.first_kappa * KAPPA_RANGE);
        }
    }
}

impl<P: FiniteSum, I: Method<P>> Method<Regularized<P>> for AdmmMethod<I> {
    fn outline<'a>(&self, problem: &'a Regularized<P>) -> Outline<'a> {
        let outline = Outline::of(problem.problem());
        Outline {
            proves_bounds: outline.is_non_negative,
            is_non_negative: outline.is_non_negative && problem.is_regularizer_non_negative(),
            ..outline
        }
    }

    fn start(
        &mut self,
        problem: &Regularized<P>,
        weights: &mut Vec<f64>,
        budget: &mut Budget,
    ) -> Result<()> {
        if !problem.problem().is_convex() {
            let cause = "ADMM needs a convex problem: a convex loss, and scores that are affine in the weights";
            return Err(Error::Unsupported(cause.into()));
        }
        self.inner.keep_coordinates();
        self.inner.start(problem.problem(), weights, budget)?;
        check::length("weights", problem.problem().num_weights(), weights.len())?;
        let advised = self.inner.advice().kappa.unwrap_or(0.0).max(problem.problem().lambda());
        let kappa = if advised.is_normal() { advised } else { 1.0 };
        self.split = Split {
            kappa,
            first_kappa: kappa,
            inner_weights: weights.clone(),
            multiplier: vec![0.0; weights.len()],
            ..Split::default()
        };
        self.split.follow(problem.regularizer(), weights);
        Ok(())
    }

    fn step(
        &mut self,
        subproblem: Proximal<'_, Regularized<P>>,
        weights: &mut [f64],
        budget: &mut Budget,
    ) -> Result<()> {
        let (problem, center) = (subproblem.problem(), self.split.center(weights)?);
        let Split { kappa, inner_weights, .. } = &mut self.split;
        self.inner.step(
            Proximal::new(problem.problem(), *kappa, &center)?,
            inner_weights,
            budget,
        )?;
        self.split.follow(problem.regularizer(), weights);
        Ok(())
    }

    fn evaluate(&mut self, problem: &Regularized<P>, weights: &[f64]) -> Result<Evaluation> {
        let (sum, regularizer) = (problem.problem(), problem.regularizer());
        check::length("weights", sum.num_weights(), weights.len())?;
        let value = check::finite("the regulariser", regularizer.value(weights))?;
        // A method that needs no evaluations might evaluate a mean of its own iterates in place of v.
        // It has no plane before its first step, so the same pass then gives a tangent.
        let mut tangent = Tangent::default();
        let evaluation = match (self.inner.advice().needs_evaluation, self.inner.minorant()) {
            (true, _) => self.inner.evaluate(sum, weights)?,
            (false, Some(_)) => Evaluation::of(sum, weights)?,
            (false, None) => tangent.evaluate(sum, weights)?,
        };
        let plane = self.inner.minorant().or(tangent.minorant());
        let plane = plane.filter(|_| sum.lambda() > 0.0 || sum.is_non_negative());
        let bound = plane.map(|plane| conjugate::bound(plane, sum, regularizer, weights));
        self.split.bound = bound.transpose()?;
        Ok(evaluation.plus(value))
    }

    fn minorant(&self) -> Option<Minorant<'_>> {
        self.split.bound.map(Minorant::proved)
    }

    fn advice(&self) -> Advice {
        let Advice { min_passes, spare_passes, needs_evaluation, learns_first, .. } =
            self.inner.advice();
        Advice { min_passes, spare_passes, needs_evaluation, learns_first, ..Advice::default() }
    }

    fn back_off(&mut self) -> bool {
        self.inner.back_off()
    }
}
