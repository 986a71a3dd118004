//! One problem under each solver. Only the line that names the solver changes.
//!
//! Run it with `cargo run --release --example swap_solvers`.

mod shared;

use argmin::core::{Executor, Solver, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::Array1;
use structmin::Result;
use structmin::loss::{EntropySmoothing, Hinge, L2Smoothing, LogLoss};
use structmin::problem::{FiniteSum, Risk};
use structmin::solver::*;

use shared::generated;

const LAMBDA: f64 = 0.002;
const PASSES: f64 = 40.0;

/// Prints a row of the table.
fn solve<P: FiniteSum + Clone>(
    name: &str,
    problem: &P,
    solver: impl Solver<P, TrainState>,
) -> Result<TrainState> {
    let start = Array1::zeros(problem.num_weights());
    let executor = Executor::new(problem.clone(), solver);
    let state = executor.configure(|state| state.param(start).max_passes(PASSES)).run()?.state;
    let bound = state.lower_bound().unwrap_or(f64::NEG_INFINITY);
    println!("{name:36} {:10.6} {bound:12.6} {:7.1}", state.get_best_cost(), state.passes());
    Ok(state)
}

/// The runs under the hinge and under the log loss, and the optimum that argmin's L-BFGS finds for that.
fn compare() -> Result<([Vec<TrainState>; 2], f64)> {
    let hinge = Risk::new(generated::chain_model()?, generated::chains(500, 1)?, Hinge, LAMBDA)?;
    let (l2, lbfgs) = (L2Smoothing::default(), || LBFGS::new(MoreThuenteLineSearch::new(), 10));
    let constant = Sgd::new().with_step_rule(StepRule::Constant).with_averaging(Averaging::Uniform);
    let accurate = Casimir::new(l2).with_inner_stop(InnerStop::Accuracy)?;

    println!("{:36} {:>10} {:>12} {:>7}", "Hinge loss", "objective", "lower bound", "passes");
    let on_hinge = vec![
        solve("SGD", &hinge, Sgd::new())?,
        solve("SGD, constant step", &hinge, constant)?,
        solve("SGD, Pegasos step", &hinge, Sgd::new().with_step_rule(StepRule::Pegasos))?,
        solve("BCFW", &hinge, Bcfw::new())?,
        solve("Casimir", &hinge, Casimir::new(l2))?,
        solve("Casimir, constant smoothing", &hinge, Casimir::constant(l2, 0.5)?)?,
        solve("Casimir, entropy smoothing", &hinge, Casimir::new(EntropySmoothing))?,
        solve(
            "Casimir, accurate subproblems",
            &hinge,
            accurate.with_warm_start(WarmStart::Extrapolated),
        )?,
        solve("Casimir as published", &hinge, Casimir::plain(l2))?,
        solve("Working set", &hinge, WorkingSet::new())?,
        solve("Catalyst around it", &hinge, Catalyst::new(WorkingSet::new()))?,
        solve("The same with only a max oracle", &hinge, Catalyst::new(WorkingSet::max_only()))?,
    ];

    println!("\nLog loss");
    let (log, adapted) =
        (hinge.with_loss(LogLoss), || ArgminSolver::new(lbfgs()).with_lambda(LAMBDA));
    let on_log = vec![
        solve("SGD", &log, Sgd::new())?,
        solve("SVRG", &log, Svrg::new())?,
        solve("Catalyst around SVRG", &log, Catalyst::new(Svrg::new()))?,
        solve("L-BFGS", &log, adapted()?)?,
        solve("Catalyst around L-BFGS", &log, Catalyst::new(adapted()?))?,
    ];

    // `ArgminSolver` only adds the budget and the bound. argmin's solvers also take the problem as it is.
    let start = Array1::zeros(log.num_weights());
    let plain = Executor::new(log, lbfgs()).configure(|state| state.param(start).max_iters(100));
    let optimum = plain.run()?.state.get_best_cost();
    println!("{:36} {optimum:10.6}", "argmin's L-BFGS, 100 iterations");
    Ok(([on_hinge, on_log], optimum))
}

fn main() -> Result<()> {
    compare().map(drop)
}

/// Each solver may lie about a quarter further above the optimum than it does, in the table's order.
#[test]
fn every_solver_keeps_its_accuracy() {
    let ([on_hinge, on_log], log_optimum) = compare().unwrap();
    let hinge_optimum = on_hinge.iter().filter_map(TrainState::lower_bound).fold(0.0, f64::max);
    let for_hinge = [0.085, 0.25, 0.2, 0.05, 0.021, 0.07, 0.2, 0.26, 0.14, 3e-4, 3e-6, 3e-6];
    let for_log = [5e-4, 1e-6, 1e-6, 1e-6, 5e-4];
    for (runs, optimum, allowed) in
        [(on_hinge, hinge_optimum, &for_hinge[..]), (on_log, log_optimum, &for_log)]
    {
        assert_eq!(runs.len(), allowed.len());
        for (row, (run, &allowed)) in runs.iter().zip(allowed).enumerate() {
            let excess = run.get_best_cost() / optimum - 1.0;
            assert!((-1e-9..allowed).contains(&excess), "row {row}: {excess}");
            assert!(run.lower_bound().unwrap() <= optimum * (1.0 + 1e-9), "row {row}");
        }
    }
}
