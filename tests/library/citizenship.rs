//! What argmin's users expect: its own solvers inside ours, timeouts, counts, and honest states.

use std::time::Duration;

use argmin::core::checkpointing::{Checkpoint, CheckpointingFrequency};
use argmin::core::{Executor, Solver, State};
use argmin::solver::conjugategradient::{NonlinearConjugateGradient, beta::PolakRibierePlus};
use argmin::solver::gradientdescent::SteepestDescent;
use argmin::solver::landweber::Landweber;
use argmin::solver::linesearch::{HagerZhangLineSearch, MoreThuenteLineSearch};
use argmin::solver::quasinewton::{BFGS, DFP, LBFGS, SR1, SR1TrustRegion};
use argmin::solver::trustregion::Steihaug;
use ndarray::Array1;
use structmin::loss::{Hinge, LogLoss};
use structmin::model::Activation;
use structmin::problem::Linearizable;
use structmin::solver::*;

use crate::common::*;
use crate::family::lbfgs;
use crate::prox_linear::deep_risk;
use crate::run_all;

type Smooth = ChainRisk<LogLoss>;

fn from_zero(state: TrainState) -> TrainState {
    state.param(Array1::zeros(WEIGHTS)).max_passes(5e3)
}

fn assert_serves<S: Clone, H: Clone>(name: &str, solver: ArgminSolver<S, H>)
where
    ArgminSolver<S, H>: Method<Smooth>
        + Solver<Smooth, TrainState>
        + Solver<<Smooth as Linearizable>::Linearized, TrainState>,
{
    let risk = chain_risk(1, 40, 0.02).with_loss(LogLoss);
    let plain = Executor::new(risk.clone(), lbfgs())
        .configure(|state| state.param(Array1::zeros(WEIGHTS)).max_iters(300));
    let (optimum, told) =
        (plain.run().unwrap().state.best_cost, solver.clone().with_lambda(0.02).unwrap());
    let limits = |state| from_zero(state).tolerance(1e-6);
    let [alone, inside] =
        [run(risk.clone(), told.clone(), limits), run(risk.clone(), Catalyst::new(told), limits)]
            .map(|state| state.expect(name));
    assert_eq!(inside.stop(), Some(Stop::Converged), "{name}");
    // The outer loop sees the gap only after every ten iterations.
    let is_behind =
        alone.stop() == Some(Stop::Converged) && inside.passes() > 1.5 * alone.passes() + 15.0;
    assert!(!is_behind, "{name}: {} against {}", inside.passes(), alone.passes());
    let linearised =
        run(risk, ProxLinear::new(solver), |state| state.max_passes(600.0)).expect(name);
    for state in [inside, linearised] {
        assert!(
            (state.get_best_cost() / optimum - 1.0).abs() < 1e-5,
            "{name}: {} for {optimum}",
            state.get_best_cost()
        );
    }
}

#[test]
fn every_first_order_solver_of_argmin_works_inside_catalyst_and_prox_linear() {
    let search = MoreThuenteLineSearch::new;
    assert_serves("L-BFGS", ArgminSolver::new(lbfgs()));
    assert_serves("Hager-Zhang", ArgminSolver::new(LBFGS::new(HagerZhangLineSearch::new(), 5)));
    assert_serves("steepest", ArgminSolver::new(SteepestDescent::new(search())));
    assert_serves(
        "conjugate",
        ArgminSolver::new(NonlinearConjugateGradient::new(search(), PolakRibierePlus::new())),
    );
    assert_serves("Landweber", ArgminSolver::new(Landweber::new(1.0)));
    assert_serves("BFGS", ArgminSolver::new(BFGS::new(search())).with_hessian());
    assert_serves("DFP", ArgminSolver::new(DFP::new(search())).with_hessian());
    assert_serves("SR1", ArgminSolver::new(SR1::new(search())).with_hessian());
    assert_serves(
        "trust region",
        ArgminSolver::new(
            SR1TrustRegion::new(Steihaug::new().with_max_iters(30))
                .with_tolerance_grad(1e-10)
                .unwrap(),
        )
        .with_hessian(),
    );
}

#[test]
fn a_timeout_leaves_the_last_iteration_in_the_checkpoint() {
    let (risk, folder) = (chain_risk(1, 30, 1e-4), tempfile::tempdir().unwrap());
    for milliseconds in [0, 30] {
        let path = folder.path().join(milliseconds.to_string());
        let file = || {
            CheckpointFile::new(&path, &risk)
                .unwrap()
                .with_frequency(CheckpointingFrequency::Every(1 << 40))
        };
        let executor =
            Executor::new(risk.clone(), Sgd::new()).configure(|state| state.max_passes(1e12));
        let state = executor
            .checkpointing(file())
            .timeout(Duration::from_millis(milliseconds))
            .run()
            .unwrap()
            .state;
        let (_, saved): (Sgd, TrainState) = file().resuming(|state| state).load().unwrap().unwrap();
        assert_eq!(state.stop(), Some(Stop::Timeout));
        assert_eq!((saved.get_iter(), saved.passes()), (state.get_iter(), state.passes()));
    }
}

#[test]
fn function_counts_follow_the_passes() {
    let log = chain_risk(1, 30, 1e-3).with_loss(LogLoss);
    // With a fixed step there is no search: the start and each epoch's end are evaluated.
    let executor = Executor::new(log.clone(), Svrg::new().with_step(0.1).unwrap());
    let result = executor.configure(|state| state.max_iters(4)).run().unwrap();
    for (name, count) in [("cost_count", 5), ("gradient_count", 9)] {
        assert_eq!(
            (result.problem.counts[name], result.state.get_func_counts()[name]),
            (count, count)
        );
    }
    let limits = |_: &str, state: TrainState| Some(state.max_passes(25.0));
    let mut results = run_all!(smooth_solvers, &log, limits);
    results.extend(run_all!(hinge_solvers, &log.with_loss(Hinge), limits));
    results.push((
        "prox-linear".into(),
        run(log.with_loss(Hinge), around_casimir(), |s| s.max_passes(40.0)),
    ));
    for (name, state) in results {
        let state = state.unwrap();
        let [costs, gradients] =
            ["cost_count", "gradient_count"].map(|key| state.get_func_counts()[key] as f64);
        let passes = state.passes();
        assert!(
            costs >= 1.0 && gradients <= passes + 2.0 && costs + gradients >= passes - 2.0,
            "{name}: {costs}, {gradients}, {passes}"
        );
    }
}

#[test]
fn no_bound_is_negative_and_a_missing_one_has_a_reason() {
    let hinge = chain_risk(1, 30, 1e-7);
    let limits = |_: &str, state: TrainState| Some(state.max_passes(4.0));
    let mut results = run_all!(hinge_solvers, &hinge, limits);
    results.extend(run_all!(smooth_solvers, &hinge.with_loss(LogLoss), limits));
    for (name, state) in results {
        let state = state.unwrap();
        assert!(state.lower_bound().unwrap() >= 0.0 && state.why_no_bound().is_none(), "{name}");
    }

    let (flat, deep) = (hinge.with_lambda(0.0).unwrap(), deep_risk(Activation::Tanh, LogLoss));
    let short = |state: TrainState| state.max_passes(8.0);
    let untold =
        run(flat.with_loss(LogLoss), ArgminSolver::new(lbfgs()), |state| short(from_zero(state)));
    for (state, cause) in [
        (run(flat.clone(), Sgd::new(), short), NoBound::ZeroLambda),
        (run(flat, Catalyst::new(WorkingSet::new()), short), NoBound::ZeroLambda),
        (untold, NoBound::ZeroLambda),
        (run(deep.clone(), Catalyst::new(Svrg::new()), short), NoBound::NotConvex),
        (run(deep.clone(), ProxLinear::new(Svrg::new()), short), NoBound::NotConvex),
    ] {
        assert_eq!(state.unwrap().why_no_bound(), Some(cause));
    }
    let refusal = run(deep, Svrg::new(), |state| state.tolerance(0.1)).unwrap_err();
    assert!(refusal.to_string().ends_with("not known to be convex"), "{refusal}");
}
