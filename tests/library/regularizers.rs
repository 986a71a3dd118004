//! Regularisers under ADMM, against an interior-point solver and the conditions for an optimum.

use argmin::core::checkpointing::CheckpointingFrequency;
use argmin::core::{CostFunction, Executor, Gradient, State};
use ndarray::{Array1, aview1};
use proptest::prelude::*;
use structmin::loss::{LatentHinge, LogLoss};
use structmin::oracle::Partial;
use structmin::prelude::*;
use structmin::problem::{GroupLasso, Regularizer};
use structmin::solver::{Admm, CheckpointFile, Stop, Svrg, TrainState, WorkingSet};
use structmin::{Error, Result};

use crate::common::*;
use crate::optima::{bounds, group_lasso_optimum, hinge_optimum};

/// Every row of weights is a group, also those of the transitions.
fn rows(strength: f64) -> GroupLasso {
    GroupLasso::new(strength, (0..WEIGHTS).step_by(LABELS).map(|start| start..start + LABELS))
        .unwrap()
}

fn norm(weights: &[f64]) -> f64 {
    aview1(weights).dot(&aview1(weights)).sqrt()
}

/// Keeps each weight within ± its first number. Its conjugate is too low by the second.
struct Cube(f64, f64);

impl Regularizer for Cube {
    fn value(&self, weights: &[f64]) -> f64 {
        if weights.iter().all(|weight| weight.abs() <= self.0) { 0.0 } else { f64::INFINITY }
    }

    fn prox(&self, _: f64, weights: &mut [f64]) {
        weights.iter_mut().for_each(|weight| *weight = weight.clamp(-self.0, self.0));
    }

    fn conjugate(&self, slope: &[f64]) -> f64 {
        self.0 * slope.iter().map(|entry| entry.abs()).sum::<f64>() - self.1
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_certificate_encloses_the_optimum(
        seed in any::<u64>(),
        count in 1..12usize,
        lambda in prop::sample::select(vec![0.0, 0.01, 1.0]),
        strength in prop::sample::select(vec![0.01, 0.1, 0.5]),
    ) {
        let risk = chain_risk(seed, count, lambda);
        let limits = Vec::from_iter((0..WEIGHTS).map(|index| (index, -strength, strength)));
        let runs = [
            (risk.with_regularizer(rows(strength))?, group_lasso_optimum(&risk, strength)),
            (risk.with_regularizer(Cube(strength, 0.0))?, hinge_optimum(&risk, &limits)),
        ];
        for (problem, optimum) in runs {
            let certificate = *problem.train()?.certificate();
            prop_assert!(certificate.lower_bound.unwrap() <= optimum + 1e-8, "{certificate:?} for {optimum}");
            prop_assert!((optimum - 1e-8..=1.002 * optimum + 1e-8).contains(&certificate.objective), "{certificate:?} for {optimum}");
            prop_assert!(certificate.stop == Stop::Converged || optimum < 1e-8, "{certificate:?}");
        }
    }
}

#[test]
fn the_group_lasso_meets_the_conditions_for_an_optimum_with_exact_zeros() -> Result<()> {
    for lambda in [0.0, 0.05] {
        let (risk, strength) = (chain_risk(2, 40, lambda).with_loss(LogLoss), 0.08);
        let problem = risk.with_regularizer(rows(strength))?;
        let trained = problem.train_with(|state| state.tolerance(1e-9).max_passes(2000.0))?;
        let (weights, certificate) =
            (Array1::from(trained.weights().to_vec()), trained.certificate());
        assert_eq!(certificate.stop, Stop::Converged);
        let groups = trained.weights().chunks(LABELS);
        let penalty = strength * groups.clone().map(norm).sum::<f64>();
        assert!((risk.cost(&weights)? + penalty - certificate.objective).abs() < 1e-12);
        let zeros = groups.clone().filter(|group| norm(group) == 0.0).count();
        assert!((1..WEIGHTS / LABELS).contains(&zeros), "{zeros} groups are zero");
        for (group, slope) in groups.zip(risk.gradient(&weights)?.to_vec().chunks(LABELS)) {
            let excess = match norm(group) {
                0.0 => norm(slope) - strength,
                length => norm(&(&aview1(group) * (strength / length) + aview1(slope)).to_vec()),
            };
            assert!(excess < 1e-4, "{group:?} has the slope {slope:?}");
        }
    }
    Ok(())
}

#[test]
fn a_run_keeps_the_budget_and_proves_a_true_bound() -> Result<()> {
    let risk = chain_risk(3, 20, 0.1);
    let (optimum, problem) = (group_lasso_optimum(&risk, 0.1), risk.with_regularizer(rows(0.1))?);
    for passes in [1.0, 2.0, 5.0, 60.0] {
        let limit = |state: TrainState| state.max_passes(passes);
        let before = risk.oracle_calls().total();
        let states = [
            run(problem.clone(), Admm::new(WorkingSet::max_only()), limit)?,
            run(problem.clone(), Admm::new(WorkingSet::new()), limit)?,
        ];
        let counted = 20.0 * (states[0].passes() + states[1].passes());
        assert_eq!((risk.oracle_calls().total() - before) as f64, counted.round());
        for state in states {
            assert!(state.passes() <= passes + 1e-9 && state.lower_bound() <= Some(optimum + 1e-8));
            assert!(passes < 60.0 || state.get_best_cost() < 1.1 * optimum);
        }
    }
    Ok(())
}

#[test]
fn a_run_starts_from_any_weights_and_on_any_budget() -> Result<()> {
    fn check(risk: ChainRisk<impl structmin::DefaultSolver<Chain>>) -> Result<()> {
        let problem = risk.with_regularizer(GroupLasso::of_features(0.1, &risk)?)?;
        let cold = problem.train()?;
        let (optimum, nearby) =
            (cold.certificate().objective, Array1::from(cold.weights().to_vec()));
        for start in [nearby, Array1::ones(WEIGHTS)] {
            let warm = *problem.train_with(|state| state.param(start))?.certificate();
            assert!(
                warm.stop == Stop::Converged && (warm.objective / optimum - 1.0).abs() < 1.1e-3
            );
        }
        let brief = *problem.train_with(|state| state.max_passes(1.0))?.certificate();
        assert!(brief.stop == Stop::Passes && brief.lower_bound.unwrap() <= optimum);
        Ok(())
    }
    let risk = chain_risk(6, 20, 0.01);
    check(risk.with_loss(LogLoss))?;
    check(risk.with_loss(ProjectionLoss::default()))?;
    check(risk)
}

#[test]
fn a_run_resumes_bit_for_bit() -> Result<()> {
    let (risk, folder) = (chain_risk(4, 20, 0.01).with_loss(LogLoss), tempfile::tempdir().unwrap());
    let problem = risk.with_regularizer(rows(0.02))?;
    let run_to = |name: &str, passes: f64| -> Result<TrainState> {
        let limit = |state: TrainState| state.max_passes(passes);
        let file = CheckpointFile::new(folder.path().join(name), problem.problem())?;
        let file = file.with_frequency(CheckpointingFrequency::Always).resuming(limit);
        let executor = Executor::new(problem.clone(), Admm::new(Svrg::new()));
        Ok(executor.configure(limit).checkpointing(file).run()?.state)
    };
    let unbroken = run_to("unbroken", 30.0)?;
    run_to("broken", 15.0)?;
    let before = risk.oracle_calls().total();
    assert_eq!(run_to("broken", 30.0)?.get_best_param(), unbroken.get_best_param());
    assert!(risk.oracle_calls().total() - before < 20 * 20);
    Ok(())
}

#[test]
fn what_cannot_be_right_is_refused() -> Result<()> {
    let risk = chain_risk(5, 10, 0.1);
    let message = |error: Error| error.to_string();
    assert!(
        message(GroupLasso::new(1.0, [0..2, 1..3]).unwrap_err())
            .contains("weight 1 is listed twice")
    );
    assert!(GroupLasso::new(f64::NAN, [[0]]).is_err());
    assert!(risk.with_regularizer(GroupLasso::new(1.0, [[WEIGHTS]])?).is_err());
    assert!(risk.clone().with_l1(0.1)?.with_regularizer(rows(0.1)).is_err());
    assert!(
        risk.clone().with_bounds(bounds(&[(0, 0.0, 1.0)]))?.with_regularizer(rows(0.1)).is_err()
    );
    let faulty = risk.with_regularizer(Cube(0.1, 0.01))?;
    assert!(message(faulty.train().unwrap_err()).contains("the regulariser's conjugate"));

    let example = Example::partial(Array2::eye(2), Partial::excluding(Chain::new(2, 2)?, [0])?)?;
    let latent =
        Risk::new(DenseLinear::new(2, 2)?.with_shared_parts(4)?, vec![example], LatentHinge, 0.1)?;
    assert!(
        message(latent.with_regularizer(Cube(1.0, 0.0))?.train().unwrap_err()).contains("convex")
    );
    Ok(())
}
