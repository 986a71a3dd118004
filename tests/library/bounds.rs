//! Bounds on weights, and an oracle that fails on purpose.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use approx::assert_relative_eq;
use argmin::core::{Gradient, State};
use structmin::loss::{Hinge, LogLoss};
use structmin::model::SparseLinear;
use structmin::oracle::*;
use structmin::problem::{Bounds, Example, Risk};
use structmin::solver::{Stop, TrainState};
use structmin::{Error, Parts, Result};

use crate::common::*;
use crate::run_all;

#[derive(Debug, thiserror::Error)]
#[error("the oracle gave up")]
pub struct GaveUp;

/// A chain that shows the scores of every search to a guard.
#[derive(Clone)]
pub struct Guarded(Chain, Arc<Guard>);

type Guard = dyn Fn(&[f64]) -> bool + Send + Sync;

impl Guarded {
    fn admit(&self, scores: &[f64]) -> Result<&Chain> {
        if self.1(scores) { Ok(&self.0) } else { Err(Error::user(GaveUp)) }
    }
}

impl InferenceOracle for Guarded {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.0.num_parts()
    }

    fn parts(&self, output: &Vec<usize>, parts: &mut Parts) {
        self.0.parts(output, parts);
    }

    fn task_loss(&self, truth: &Vec<usize>, output: &Vec<usize>) -> f64 {
        self.0.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        self.admit(scores)?.max(scores, truth)
    }
}

impl TopKOracle for Guarded {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        ranking: &mut Ranking<Vec<usize>>,
    ) -> Result<()> {
        self.admit(scores)?.rank(scores, truth, ranking)
    }
}

impl ExpOracle for Guarded {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        mu: f64,
        out: &mut [f64],
    ) -> Result<Partition> {
        self.admit(scores)?.marginals(scores, truth, mu, out)
    }
}

pub fn guarded_risk(
    guard: impl Fn(&[f64]) -> bool + Send + Sync + 'static,
) -> Risk<SparseLinear, Guarded, Hinge> {
    let guard: Arc<Guard> = Arc::new(guard);
    let wrap = |plain: Example<structmin::SparseRows, Chain>| {
        let oracle = Guarded(plain.oracle().clone(), Arc::clone(&guard));
        Example::new(plain.input().clone(), oracle, plain.truth().clone())
    };
    Risk::new(chain_model(), chain_examples(5, 20).into_iter().map(wrap).collect(), Hinge, 0.01)
        .unwrap()
}

const TRANSITIONS: std::ops::Range<usize> = FEATURES * LABELS..WEIGHTS;

#[test]
fn no_oracle_ever_sees_weights_outside_the_bounds() {
    let is_within =
        |scores: &[f64]| scores.iter().rev().take(LABELS * LABELS).all(|s| (0.0..=0.3).contains(s));
    let risk = guarded_risk(is_within)
        .with_bounds(Bounds::new().with_limit(TRANSITIONS, 0.0, 0.3).unwrap())
        .unwrap();
    for start in [0.0, -1.0] {
        let limits = |name: &str, state: TrainState| {
            let state = state.param(ndarray::Array1::from_elem(WEIGHTS, start)).max_passes(60.0);
            (!name.ends_with("lbfgs")).then_some(state)
        };
        let smooth = run_all!(smooth_solvers, &risk.with_loss(LogLoss), limits);
        for (name, state) in run_all!(hinge_solvers, &risk, limits).into_iter().chain(smooth) {
            assert!(is_within(&state.expect(&name).into_best_param().unwrap().to_vec()), "{name}");
        }
    }
}

#[test]
fn smooth_solvers_meet_the_optimality_conditions_of_the_box() {
    let bounds = Bounds::new()
        .with_limit(TRANSITIONS, 0.0, 0.1)
        .unwrap()
        .with_limit([0, 4], -5.0, 0.5)
        .unwrap();
    let free = chain_risk(1, 40, 0.02).with_loss(LogLoss);
    let risk = free.clone().with_bounds(bounds.clone()).unwrap();
    let limits =
        |name: &str, state: TrainState| (!name.starts_with("sgd")).then(|| state.tolerance(1e-11));
    for (name, state) in run_all!(smooth_solvers, &risk, limits) {
        if name.ends_with("lbfgs") {
            assert!(state.unwrap_err().to_string().contains("outside its bounds"), "{name}");
            continue;
        }
        let state = state.unwrap();
        assert_eq!(state.stop(), Some(Stop::Converged), "{name}");
        let weights = state.get_best_param().unwrap();
        let gradient = free.gradient(weights).unwrap();
        let mut moved = weights - &gradient;
        bounds.clip(moved.as_slice_mut().unwrap());
        assert_relative_eq!(&moved, weights, epsilon = 1e-5);
        assert!(gradient.dot(&gradient) > 1e-3, "some bound is active");
    }
}

#[test]
fn bounds_that_make_no_sense_are_refused() {
    for (lower, upper) in
        [(1.0, 0.0), (f64::NAN, 1.0), (0.0, f64::NAN), (f64::INFINITY, f64::INFINITY)]
    {
        assert!(Bounds::new().with_limit([0], lower, upper).is_err());
    }
    assert!(Bounds::new().with_limit([0], 0.0, 1.0).unwrap().with_limit([0], 2.0, 3.0).is_err());
    let past_the_end = Bounds::new().with_limit([WEIGHTS], 0.0, 1.0).unwrap();
    assert!(matches!(chain_risk(1, 2, 1.0).with_bounds(past_the_end), Err(Error::Index { .. })));
}

#[test]
fn an_oracles_error_comes_back_as_itself() {
    for calls in [0, 25, 70, 130, 190] {
        let left = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&left);
        let risk = guarded_risk(move |_| counter.fetch_sub(1, Ordering::Relaxed) != 0);
        // Exactly one call fails, so a solver that swallowed the error would carry on.
        let limits = |_: &str, state| {
            left.store(calls, Ordering::Relaxed);
            Some(state)
        };
        let smooth = run_all!(smooth_solvers, &risk.with_loss(LogLoss), limits);
        for (name, state) in run_all!(hinge_solvers, &risk, limits).into_iter().chain(smooth) {
            let error = state.expect_err(&name);
            assert!(matches!(error, Error::Example { .. }), "{name}: {error}");
            assert!(matches!(error.root(), Error::User(cause) if cause.is::<GaveUp>()), "{name}");
        }
    }
}
