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

/// Prints a row of the table, and returns the objective.
fn solve<P: FiniteSum + Clone>(
    name: &str,
    problem: &P,
    solver: impl Solver<P, TrainState>,
) -> Result<f64> {
    let start = Array1::zeros(problem.num_weights());
    let executor = Executor::new(problem.clone(), solver);
    let state = executor.configure(|state| state.param(start).max_passes(PASSES)).run()?.state;
    let bound = state.lower_bound().unwrap_or(f64::NEG_INFINITY);
    println!("{name:36} {:10.6} {bound:12.6} {:7.1}", state.get_best_cost(), state.passes());
    Ok(state.get_best_cost())
}

/// The objectives under the hinge and under the log loss.
fn compare() -> Result<[Vec<f64>; 2]> {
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
    println!(
        "{:36} {:10.6}",
        "argmin's L-BFGS, 100 iterations",
        plain.run()?.state.get_best_cost()
    );
    Ok([on_hinge, on_log])
}

fn main() -> Result<()> {
    compare().map(drop)
}

#[test]
fn every_solver_comes_near_the_best() {
    for objectives in compare().unwrap() {
        let best = objectives.iter().copied().fold(f64::INFINITY, f64::min);
        assert!(objectives.iter().all(|&objective| objective < 1.5 * best), "{objectives:?}");
    }
}
