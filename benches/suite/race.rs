//! Runs the solvers on one problem, and prints a row for each loss and λ.

use std::path::PathBuf;
use std::time::Duration;

use argmin::core::observers::ObserverMode;
use argmin::core::{Executor, Solver, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::Array1;
use structmin::loss::{Hinge, L2Smoothing, LogLoss, Loss};
use structmin::model::SparseLinear;
use structmin::oracle::{ExpOracle, InferenceOracle, TopKOracle};
use structmin::problem::{FiniteSum, Risk};
use structmin::report::{Progress, Trace};
use structmin::solver::*;
use structmin::{Error, Result};

use crate::Choice;

pub const LOSSES: [&str; 2] = ["hinge", "log"];
pub const LAMBDAS_TIMES_N: [&str; 3] = ["100", "1", "0.01"];

/// `inner` is the default without Catalyst: the working set for the hinge, and SVRG for the log loss.
pub const SOLVERS: [&str; 6] = ["default", "inner", "casimir", "bcfw", "sgd", "lbfgs"];

const EXCESSES: [f64; 2] = [1e-2, 1e-3];
const MAX_PASSES: f64 = 400.0;

/// A rival has lost once it has made this many times the passes of the default, and is stopped.
const PATIENCE: f64 = 3.0;
const MIN_PASSES: f64 = 30.0;

/// The run that bounds the optimum.
const REFERENCE_GAP: f64 = 1e-4;
const REFERENCE_TIME: Duration = Duration::from_secs(300);

const LBFGS_HISTORY: usize = 10;
const TOP_K: usize = 10;

pub type Linear<O, L = Hinge> = Risk<SparseLinear, O, L>;

/// The first evaluations within each excess, if any.
struct Finish {
    at: [Option<Progress>; 2],
    budget: f64,
}

impl Finish {
    fn passes(&self, excess: usize) -> f64 {
        self.at[excess].and_then(|point| point.passes).unwrap_or(f64::INFINITY)
    }

    fn cell(&self) -> String {
        let passes = [0, 1].map(|excess| match self.at[excess] {
            Some(_) => format!("{:.0}", self.passes(excess)),
            None => format!(">{:.0}", self.budget),
        });
        let seconds = self.at.map(|at| at.map_or("-".into(), |at| format!("{:.3}", at.seconds)));
        format!("{} ({})", passes.join(" / "), seconds.join(" / "))
    }
}

/// One loss and λ.
struct Row<'a, O: InferenceOracle, L> {
    choice: &'a Choice,
    risk: Linear<O, L>,
    bound: f64,
    finishes: Vec<(&'static str, Finish)>,
}

impl<O: InferenceOracle, L: Loss<O> + Clone> Row<'_, O, L>
where
    Linear<O, L>: FiniteSum,
{
    fn run(
        &mut self,
        name: &'static str,
        solver: impl Solver<Linear<O, L>, TrainState>,
    ) -> Result<()> {
        if !self.choice.has(name, &SOLVERS) {
            return Ok(());
        }
        let first = self.finishes.first().map_or(MAX_PASSES, |(_, finish)| finish.passes(1));
        let budget = (PATIENCE * first).clamp(MIN_PASSES, MAX_PASSES).round();
        let targets = EXCESSES.map(|excess| self.bound * (1.0 + excess));
        let (start, calls) = (Array1::zeros(self.risk.num_weights()), self.risk.oracle_calls());
        let trace = Trace::new();
        let executor = Executor::new(self.risk.clone(), solver)
            .configure(|state| state.param(start).max_passes(budget).target_cost(targets[1]))
            // Batches save time, but can cost passes, so the rivals do without.
            .configure(|state| if name == "default" { state } else { state.batch(1) })
            .add_observer(trace.observer(), ObserverMode::Always);
        let charged = executor.run()?.state.passes() * self.risk.num_examples() as f64;
        let made = self.risk.oracle_calls().total() - calls.total();
        assert!(made as f64 <= charged + 0.5, "{name} made calls that it did not count");
        let reaching = |target| trace.points().into_iter().find(|point| point.objective <= target);
        self.finishes.push((name, Finish { at: targets.map(reaching), budget }));
        Ok(())
    }
}

pub struct Race<'a> {
    choice: &'a Choice,
    pub problem: &'static str,
    /// For each row, the default's passes to 1% over the fewest of any other solver.
    ratios: Vec<f64>,
    /// The default's passes to each excess, or twice the budget.
    passes: Vec<[f64; 2]>,
}

impl<'a> Race<'a> {
    pub fn new(choice: &'a Choice) -> Self {
        println!("| Problem | Loss | λ·n | {} | Ratio |", SOLVERS.join(" | "));
        println!("{}|", "|---".repeat(SOLVERS.len() + 4));
        Self { choice, problem: "", ratios: Vec::new(), passes: Vec::new() }
    }

    pub fn hinge<O>(&mut self, risk: &Linear<O>) -> Result<()>
    where
        O: TopKOracle<Output: Send + Sync> + Send + Sync,
    {
        self.rows("hinge", risk, Catalyst::new(WorkingSet::new()), |row| {
            row.run("inner", WorkingSet::new())?;
            row.run("casimir", Casimir::new(L2Smoothing::default().with_top_k(TOP_K)?))?;
            row.run("bcfw", Bcfw::new())
        })
    }

    pub fn both_losses<O>(&mut self, risk: &Linear<O>) -> Result<()>
    where
        O: TopKOracle<Output: Send + Sync> + ExpOracle + Send + Sync,
    {
        self.hinge(risk)?;
        self.rows("log", &risk.with_loss(LogLoss), Secant::new(Svrg::new()), |row| {
            row.run("casimir", Catalyst::new(Svrg::new()))?;
            row.run("inner", Svrg::new())?;
            let lbfgs = LBFGS::new(MoreThuenteLineSearch::new(), LBFGS_HISTORY);
            row.run("lbfgs", ArgminSolver::new(lbfgs).with_lambda(row.risk.lambda())?)
        })
    }

    fn rows<O: InferenceOracle, L: Loss<O> + Clone>(
        &mut self,
        loss: &str,
        risk: &Linear<O, L>,
        default: impl Solver<Linear<O, L>, TrainState> + Clone,
        rivals: impl Fn(&mut Row<O, L>) -> Result<()>,
    ) -> Result<()>
    where
        Linear<O, L>: FiniteSum,
    {
        let choice = self.choice;
        let is_chosen =
            |times_n: &&str| choice.has(loss, &LOSSES) && choice.has(times_n, &LAMBDAS_TIMES_N);
        for times_n in LAMBDAS_TIMES_N.into_iter().filter(is_chosen) {
            let lambda = times_n.parse::<f64>().map_err(Error::user)? / risk.num_examples() as f64;
            let risk = risk.clone().with_lambda(lambda)?;
            let name = format!("{}-{loss}-{times_n}", self.problem);
            let [bound, gap] = reference(&name, risk.clone(), default.clone())?;
            let mut row = Row { choice, risk, bound, finishes: Vec::new() };
            row.run("default", default.clone())?;
            rivals(&mut row)?;
            row.run("sgd", Sgd::new())?;
            let doubt = if gap > EXCESSES[1] / 2.0 {
                format!(" (known to {:.2}%)", 100.0 * gap)
            } else {
                String::new()
            };
            print!("| {} | {loss} | {times_n}{doubt} |", self.problem);
            self.print(&row.finishes);
        }
        Ok(())
    }

    fn print(&mut self, finishes: &[(&str, Finish)]) {
        for solver in SOLVERS {
            let finish = finishes.iter().find(|(name, _)| *name == solver);
            print!(" {} |", finish.map(|(_, finish)| finish.cell()).unwrap_or_default());
        }
        let [(_, first), others @ ..] = finishes else { return println!(" |") };
        let fewest =
            others.iter().map(|(_, finish)| finish.passes(0)).fold(f64::INFINITY, f64::min);
        let budget = others.iter().map(|(_, finish)| finish.budget).fold(0.0, f64::max);
        let ratio = first.passes(0) / fewest.min(budget);
        self.passes.push([0, 1].map(|excess| first.passes(excess).min(2.0 * MAX_PASSES)));
        if others.is_empty() {
            return println!(" |");
        }
        println!(" {}{ratio:.2} |", if fewest > budget && ratio.is_finite() { "<" } else { "" });
        self.ratios.push(ratio);
    }

    pub fn summarise(&self) {
        let mean = |excess: usize| {
            let logs = self.passes.iter().map(|passes| passes[excess].ln());
            (logs.sum::<f64>() / self.passes.len() as f64).exp()
        };
        println!("\nThe first solver's geometric mean is {:.1} / {:.1} passes.", mean(0), mean(1));
        if let Some(worst) = self.ratios.iter().copied().reduce(f64::max) {
            let wins = self.ratios.iter().filter(|&&ratio| ratio <= 1.0).count();
            println!(
                "To 1% it needs the fewest in {wins} rows of {}, and at worst {worst:.2} times as many.",
                self.ratios.len()
            );
        }
    }
}

/// A proved bound on the optimum, and its relative gap. One that is tight is kept for later runs.
fn reference<P>(name: &str, problem: P, solver: impl Solver<P, TrainState>) -> Result<[f64; 2]> {
    let folder = PathBuf::from("target/suite");
    let kept = std::fs::read_to_string(folder.join(name)).unwrap_or_default();
    if let Ok(kept) = serde_json::from_str(&kept) {
        return Ok(kept);
    }
    let executor = Executor::new(problem, solver).timeout(REFERENCE_TIME);
    let state = executor.configure(|state| state.tolerance(REFERENCE_GAP)).run()?.state;
    let bound = state.lower_bound().unwrap_or(0.0);
    let found = [bound, 1.0 - bound / state.get_best_cost()];
    if found[1] <= EXCESSES[1] / 2.0 {
        std::fs::create_dir_all(&folder).map_err(Error::user)?;
        std::fs::write(folder.join(name), format!("{found:?}")).map_err(Error::user)?;
    }
    Ok(found)
}
