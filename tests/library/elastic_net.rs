//! The ℓ₁ penalty under every solver, against a quadratic program and plain proximal gradient steps.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, Gradient, State};
use ndarray::Array1;
use proptest::prelude::*;
use structmin::loss::LogLoss;
use structmin::problem::FiniteSum;
use structmin::solver::{Catalyst, Stop, TrainState, WorkingSet};

use crate::common::*;
use crate::optima::{Limit, assert_consistent, hinge_optimum, problems};
use crate::run_all;

/// A third of them are the lasso.
fn penalised() -> impl Strategy<Value = (ChainRisk, Vec<Limit>)> {
    (problems(), -2.0..-0.3f64, 0..3).prop_map(|((risk, limits), exponent, kind)| {
        let lambda = if kind == 0 { 0.0 } else { risk.lambda() };
        (risk.with_lambda(lambda).unwrap().with_l1(10f64.powf(exponent)).unwrap(), limits)
    })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn no_bound_exceeds_any_objective((risk, limits) in penalised(), passes in 1.0..80.0) {
        let budget = |name: &str, state: TrainState| {
            let needs_lambda = ["bcfw", "working set", "sgd pegasos"].contains(&name);
            let is_refused = (name.ends_with("lbfgs") && !limits.is_empty()) || (needs_lambda && risk.lambda() == 0.0);
            (!is_refused).then(|| state.max_passes(passes))
        };
        let (bound, objective) = assert_consistent(run_all!(hinge_solvers, &risk, budget));
        let optimum = hinge_optimum(&risk, &limits);
        assert!((bound - 1e-8..objective + 1e-8).contains(&optimum), "{bound} {optimum} {objective}");
        assert_consistent(run_all!(smooth_solvers, &risk.with_loss(LogLoss), budget));
    }

    #[test]
    fn the_dual_solver_proves_the_optimum((risk, limits) in penalised()) {
        let optimum = hinge_optimum(&risk, &limits);
        let state = run(risk, Catalyst::new(WorkingSet::new()), |state| state.tolerance(1e-4).max_passes(2e4)).unwrap();
        assert_eq!(state.stop(), Some(Stop::Converged), "{:?} for {optimum}", (state.get_best_cost(), state.lower_bound()));
        for found in [state.get_best_cost(), state.lower_bound().unwrap()] {
            assert_relative_eq!(found, optimum, max_relative = 2e-4);
        }
    }
}

#[test]
fn every_solver_of_the_hinge_gets_near_the_optimum() {
    let risk = chain_risk(5, 30, 0.05).with_l1(0.05).unwrap();
    let optimum = hinge_optimum(&risk, &[]);
    assert!(optimum > 1.15 * hinge_optimum(&risk.clone().with_l1(0.0).unwrap(), &[]));
    for (name, state) in
        run_all!(hinge_solvers, &risk, |_: &str, state: TrainState| Some(state.max_passes(600.0)))
    {
        let objective = state.expect(&name).get_best_cost();
        let allowed = if name == "sgd constant" { 1.15 } else { 1.03 };
        assert!(objective < allowed * optimum, "{name} ends at {objective}, above {optimum}");
    }
}

#[test]
fn smooth_solvers_find_the_exact_zeros() {
    const STEP: f64 = 0.3;
    for lambda in [0.02, 0.0] {
        let (smooth, l1) = (chain_risk(7, 40, lambda).with_loss(LogLoss), 0.04);
        let mut expected = Array1::<f64>::zeros(WEIGHTS);
        for _ in 0..4000 {
            let moved = &expected - STEP * smooth.gradient(&expected).unwrap();
            expected = moved.mapv(|weight| weight.signum() * (weight.abs() - STEP * l1).max(0.0));
        }
        let optimum = smooth.cost(&expected).unwrap() + l1 * expected.abs().sum();
        let zeros = |weights: &Array1<f64>| weights.mapv(|weight| weight == 0.0);
        assert!(
            (10..WEIGHTS - 3).contains(&expected.iter().filter(|&&weight| weight == 0.0).count())
        );

        let limits = |name: &str, state: TrainState| {
            (!name.starts_with("sgd")).then(|| state.tolerance(1e-7).max_passes(2e4))
        };
        for (name, state) in run_all!(smooth_solvers, &smooth.clone().with_l1(l1).unwrap(), limits)
        {
            let state = state.expect(&name);
            assert_relative_eq!(state.get_best_cost(), optimum, max_relative = 1e-6);
            assert!(state.lower_bound().unwrap() > 0.999 * optimum, "{name} at {lambda}");
            assert_eq!(
                zeros(state.get_best_param().unwrap()),
                zeros(&expected),
                "{name} at {lambda}"
            );
        }
    }
}
