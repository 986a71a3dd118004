//! Training under the projection loss, and under the smoothing that has the same search.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, Executor, Gradient, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::{Array1, Array2};
use proptest::prelude::*;
use rand::Rng;
use structmin::loss::{Hinge, ProjectionLoss, ProjectionSmoothing};
use structmin::model::{DenseLinear, SparseLinear};
use structmin::oracle::{GraphCut, IndependentLabels};
use structmin::problem::{Bounds, DualBlocks, Example, FiniteSum, MaxOnly, Risk};
use structmin::solver::*;
use structmin::{Result, SparseRows};

use crate::common::*;
use crate::optima::{hinge_optimum, problems};

fn dual() -> Catalyst<WorkingSet<MaxOnly>> {
    Catalyst::new(WorkingSet::max_only())
}

/// The dual solver never projects and SVRG always does, so each one's bound checks the other.
fn assert_solvers_agree<P>(risk: P) -> Result<f64>
where
    P: DualBlocks<MaxOnly> + CostFunction<Param = Array1<f64>, Output = f64> + Clone,
{
    let limits = |state: TrainState| state.tolerance(1e-6).max_passes(3000.0);
    let states = [
        run(risk.clone(), dual(), limits)?,
        run(risk.clone(), Catalyst::new(Svrg::new()), limits)?,
    ];
    let rough = run(risk.clone(), Bcfw::new(), |state| state.max_passes(30.0))?;
    assert_eq!(states.each_ref().map(TrainState::stop), [Some(Stop::Converged); 2]);
    let optimum = states[1].get_best_cost();
    assert_relative_eq!(states[0].get_best_cost(), optimum, max_relative = 2e-6);
    for state in states.iter().chain([&rough]) {
        assert!(state.lower_bound().unwrap() <= optimum + 1e-9);
        assert!(risk.cost(state.get_best_param().unwrap())? <= state.get_best_cost() + 1e-9);
    }
    Ok(optimum)
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn all_solvers_reach_one_optimum((hinge, limits) in problems(), has_l1: bool) {
        let risk = hinge.with_loss(ProjectionLoss::default()).with_l1(0.02 * f64::from(has_l1))?;
        let optimum = assert_solvers_agree(risk.clone())?;
        if limits.is_empty() && !has_l1 {
            let point = numbers(&mut generator(1), WEIGHTS);
            assert_relative_eq!(risk.gradient(&point).unwrap(), slopes(&point, |at| risk.cost(at).unwrap()), epsilon = 1e-5);
            let lbfgs = ArgminSolver::new(LBFGS::new(MoreThuenteLineSearch::new(), 10)).with_lambda(risk.lambda())?;
            let state = run(risk, lbfgs, |state| state.param(point).tolerance(1e-6))?;
            assert_relative_eq!(state.get_best_cost(), optimum, max_relative = 2e-6);
        }
    }

    #[test]
    fn casimir_needs_only_max((risk, limits) in problems()) {
        let optimum = hinge_optimum(&risk, &limits);
        let state = run(risk, Casimir::new(ProjectionSmoothing::default()), |state| state.max_passes(1500.0))?;
        assert!(state.lower_bound().unwrap() <= optimum + 1e-8);
        assert!((optimum - 1e-8..1.01 * optimum + 1e-4).contains(&state.get_best_cost()), "{} against {optimum}", state.get_best_cost());
    }
}

#[test]
fn sets_of_labels_reach_the_closed_form() -> Result<()> {
    // Each label's loss is (θ − y)²/2 for θ within 0 and 1, so its weight is mean/(1 + λ).
    let example = |index: usize| {
        Example::new(
            Array2::ones((1, 1)),
            IndependentLabels::new(3),
            vec![index < 2, index < 5, false],
        )
    };
    let risk = Risk::new(
        DenseLinear::new(1, 3)?,
        (0..8).map(example).collect(),
        ProjectionLoss::default(),
        0.25,
    )?;
    let state = run(risk.clone(), dual(), |state| state.tolerance(1e-9))?;
    assert_relative_eq!(
        *state.get_best_param().unwrap(),
        ndarray::array![0.2, 0.5, 0.0],
        epsilon = 1e-4
    );
    assert_solvers_agree(risk).map(drop)
}

#[test]
fn cuts_stay_submodular_where_their_edges_have_no_weight() -> Result<()> {
    let (random, grid) = (&mut generator(2), GraphCut::grid(2, 3)?);
    let mut example = |weight: f64| {
        let (truth, mut rows) =
            (Vec::from_iter((0..6).map(|_| random.random_bool(0.5))), SparseRows::new());
        for &is_on in &truth {
            rows.push_row([(0, f64::from(is_on) + random.random_range(-1.0..1.0)), (1, 1.0)])?;
        }
        (0..7).try_for_each(|_| rows.push_row([(2, 1.0)]))?;
        Example::new(rows, grid.clone(), truth).with_weight(weight)
    };
    let examples =
        (0..20).map(|index| example(0.3 + 0.1 * f64::from(index))).collect::<Result<_>>()?;
    let hinge = Risk::new(SparseLinear::new(3, 1)?, examples, Hinge, 0.1)?
        .with_bounds(Bounds::new().with_limit([2], 0.0, f64::INFINITY)?)?;
    assert_solvers_agree(hinge.with_loss(ProjectionLoss::default())).map(drop)
}

#[test]
fn every_call_of_max_is_counted() -> Result<()> {
    let risk = chain_risk(1, 10, 0.1).with_loss(ProjectionLoss::default());
    let state = run(risk.clone(), dual(), |state| state.max_passes(10.0))?;
    assert_relative_eq!(risk.oracle_calls().max as f64, 10.0 * state.passes(), epsilon = 1e-6);
    let capped = chain_risk(1, 10, 0.1).with_loss(ProjectionLoss::default().with_max_calls(2)?);
    capped.cost(&Array1::zeros(WEIGHTS))?;
    assert_eq!(capped.oracle_calls().max, 20);
    Ok(())
}

#[test]
fn the_dual_resumes_to_the_same_bits() -> Result<()> {
    let (risk, folder) = (
        chain_risk(2, 30, 0.01).with_loss(ProjectionLoss::default()),
        tempfile::tempdir().unwrap(),
    );
    let resumed = |passes: f64| -> Result<TrainState> {
        let limits = |state: TrainState| state.max_passes(passes);
        let file = CheckpointFile::new(folder.path().join("run"), &risk)?.resuming(limits);
        Ok(Executor::new(risk.clone(), dual()).configure(limits).checkpointing(file).run()?.state)
    };
    resumed(9.0)?;
    let unbroken = run(risk.clone(), dual(), |state| state.max_passes(20.0))?;
    assert_eq!(resumed(20.0)?.get_best_param(), unbroken.get_best_param());
    Ok(())
}
