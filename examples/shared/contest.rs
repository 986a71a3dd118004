//! Trains one network by the forms of prox-linear and by tuned SGD, from the same weights and on the same budget.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use argmin::core::observers::{Observe, ObserverMode};
use argmin::core::{Executor, KV, Solver, State};
use ndarray::Array1;
use rayon::prelude::*;
use structmin::loss::Hinge;
use structmin::loss::L2Smoothing;
use structmin::model::Network;
use structmin::oracle::TopKOracle;
use structmin::problem::Risk;
use structmin::report::{Panel, Plot};
use structmin::solver::{Casimir, ProxLinear, Sgd, StepRule, StochasticProxLinear, TrainState};
use structmin::{Error, Result};

/// SGD tries these multiples of its automatic step, both constant and decaying, on a share of the budget.
const STEP_FACTORS: [f64; 7] = [0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0];
const TUNING_SHARE: f64 = 0.15;

/// The share of the budget that prox-linear spends on stochastic steps.
const WARM_UP_SHARE: f64 = 1.0 / 3.0;

/// The most weights of one run that are scored on the test split.
const SCORED: usize = 12;

#[derive(Clone)]
struct Snapshot {
    passes: f64,
    seconds: f64,
    objective: f64,
    weights: Vec<f64>,
}

/// Keeps each new best, so that the test split is scored off the clock.
struct Recorder(Instant, Arc<Mutex<Vec<Snapshot>>>);

impl Observe<TrainState> for Recorder {
    fn observe_init(
        &mut self,
        _: &str,
        state: &TrainState,
        kv: &KV,
    ) -> Result<(), argmin::core::Error> {
        self.observe_iter(state, kv)
    }

    fn observe_iter(&mut self, state: &TrainState, _: &KV) -> Result<(), argmin::core::Error> {
        let (mut snapshots, objective) =
            (self.1.lock().expect("no observer panics"), state.get_best_cost());
        if snapshots.last().is_none_or(|last| objective < last.objective) {
            let weights = state.get_best_param().map(Array1::to_vec).unwrap_or_default();
            snapshots.push(Snapshot {
                passes: state.passes(),
                seconds: self.0.elapsed().as_secs_f64(),
                objective,
                weights,
            });
        }
        Ok(())
    }
}

fn record<P>(
    problem: P,
    solver: impl Solver<P, TrainState>,
    start: &[f64],
    passes: f64,
) -> Result<Vec<Snapshot>> {
    let snapshots = Arc::default();
    let executor = Executor::new(problem, solver)
        .configure(|state| state.param(start.to_vec().into()).max_passes(passes));
    executor
        .add_observer(Recorder(Instant::now(), Arc::clone(&snapshots)), ObserverMode::Always)
        .run()?;
    Ok(std::mem::take(&mut *snapshots.lock().expect("no observer panics")))
}

pub struct Contest<'a, O: TopKOracle> {
    pub risk: Risk<Network, O, Hinge>,
    pub passes: f64,
    pub metric: &'a str,
    /// Scores weights on the test split.
    pub test: &'a dyn Fn(&[f64]) -> Result<f64>,
}

impl<O: TopKOracle<Output: Clone + Send + Sync> + Clone + Send + Sync> Contest<'_, O> {
    /// The step and rule with the lowest training objective.
    fn tuned_sgd(&self, start: &[f64]) -> Result<Sgd> {
        let trace = structmin::report::Trace::new();
        let probe = Executor::new(self.risk.clone(), Sgd::new())
            .configure(|state| state.param(start.to_vec().into()).max_iters(0));
        probe.add_observer(trace.observer(), ObserverMode::Always).run()?;
        let automatic =
            trace.points().first().and_then(|point| point.step).ok_or(Error::NoExamples)?;

        let (risk, passes) = (&self.risk, TUNING_SHARE * self.passes);
        let trial = |(rule, factor): (StepRule, f64)| {
            let sgd = Sgd::new().with_step_rule(rule).with_step(factor * automatic)?;
            // A step that overflows is merely a bad candidate.
            let last =
                record(risk.clone(), sgd.clone(), start, passes).ok().and_then(|mut run| run.pop());
            Ok((last.map_or(f64::INFINITY, |last| last.objective), rule, factor, sgd))
        };
        let grid = [StepRule::Constant, StepRule::Decaying]
            .map(|rule| STEP_FACTORS.map(|factor| (rule, factor)))
            .concat();
        let trials: Vec<_> = grid.into_par_iter().map(trial).collect::<Result<_>>()?;
        let (_, rule, factor, sgd) =
            trials.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).ok_or(Error::NoExamples)?;
        println!(
            "Of {} trials, SGD does best with a {rule:?} step of {factor} times its automatic one.",
            2 * STEP_FACTORS.len()
        );
        Ok(sgd)
    }

    /// Prints a table, draws `plot`, and returns the weights of prox-linear and of SGD. Prox-linear
    /// begins with stochastic steps and ends with full ones.
    pub fn run(&self, plot: &Path) -> Result<[Vec<f64>; 2]> {
        let start = self.risk.model().initial_weights();
        let (risk, passes) = (|| self.risk.clone(), self.passes);
        let full = ProxLinear::new(Casimir::new(L2Smoothing::default()));
        let both = full.clone().with_warm_up(WARM_UP_SHARE * passes)?;
        let runs = [
            ("prox-linear", record(risk(), both, &start, passes)?),
            ("SGD", record(risk(), self.tuned_sgd(&start)?, &start, passes)?),
            ("stochastic only", record(risk(), StochasticProxLinear::new(), &start, passes)?),
            ("full steps only", record(risk(), full, &start, passes)?),
        ];
        let mut panels = [("objective", true), (self.metric, false)].map(|(y, is_log)| {
            ["oracle passes", "seconds"].map(|x| {
                if is_log {
                    Panel::new(x, y).with_log_y()
                } else {
                    Panel::new(x, format!("test {y}"))
                }
            })
        });
        println!(
            "{:16} {:>10} {:>7} {:>8}  test {}",
            "solver", "objective", "passes", "seconds", self.metric
        );
        for (name, run) in &runs {
            let shown = Vec::from_iter(run.iter().rev().step_by(run.len().div_ceil(SCORED)));
            let scores = shown
                .iter()
                .map(|snapshot| (self.test)(&snapshot.weights))
                .collect::<Result<Vec<f64>>>()?;
            let Snapshot { objective, passes, seconds, .. } = shown[0];
            println!("{name:16} {objective:10.5} {passes:7.1} {seconds:8.1}  {:.4}", scores[0]);
            let [objectives, metrics] = &mut panels;
            let clocks: [fn(&Snapshot) -> f64; 2] = [|at| at.passes, |at| at.seconds];
            for ((objective, metric), clock) in objectives.iter_mut().zip(metrics).zip(clocks) {
                *objective = objective
                    .clone()
                    .with_line(*name, run.iter().map(|at| (clock(at), at.objective)));
                *metric = metric
                    .clone()
                    .with_line(*name, shown.iter().map(|at| clock(at)).zip(scores.iter().copied()));
            }
        }
        Plot::new(panels.into_iter().flatten()).save(plot)?;
        println!("The plot is in {}.", plot.display());
        let [ours, sgd, ..] =
            runs.map(|(_, mut run)| run.pop().map(|last| last.weights).unwrap_or_default());
        Ok([ours, sgd])
    }
}
