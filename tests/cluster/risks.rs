//! A risk across ranks, against the same risk in one process.

use argmin::core::{CostFunction, Executor, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::Array1;
use structmin::cluster::Cluster;
use structmin::loss::{Hinge, L2Smoothing, LogLoss};
use structmin::oracle::{Chain, InferenceOracle, Scored};
use structmin::problem::{Bounds, Doubt, Example, GroupLasso, Risk};
use structmin::solver::{
    Bcfw, Casimir, Catalyst, Interrupt, Sgd, Stop, Svrg, TrainState, WorkingSet,
};
use structmin::{Error, Parts, Result, SparseRows};

use crate::common::{ChainRisk, WEIGHTS, chain_examples, chain_model, chain_risk, run};
use crate::mpiexec;

const EXAMPLES: usize = 90;
const LAMBDA: f64 = 0.02;

/// Starts the calling test again on three ranks, where it runs `check`.
fn on_ranks(check: impl FnOnce(&Cluster)) {
    if std::env::var_os("PMI_RANK").is_some() {
        let cluster = Cluster::join().unwrap();
        // A failed assertion must not leave the others waiting.
        let _ = cluster.run(|| {
            check(&cluster);
            Ok(())
        });
        return;
    }
    let mut command = mpiexec(3, std::env::current_exe().unwrap());
    let output =
        command.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.matches("1 passed").count() == 3, "{report}");
}

/// The shares are far from equal.
fn own_examples(cluster: &Cluster) -> Vec<Example<SparseRows, Chain>> {
    let [start, end] = [0, 1].map(|more| [0, 5, 35, EXAMPLES][cluster.rank() + more]);
    chain_examples(1, EXAMPLES).drain(start..end).collect()
}

fn own_risk(cluster: &Cluster) -> ChainRisk {
    Risk::new(chain_model(), own_examples(cluster), Hinge, LAMBDA).unwrap()
}

#[track_caller]
fn assert_certified(
    shared: TrainState,
    whole: &impl CostFunction<Param = Array1<f64>, Output = f64>,
    alone: &TrainState,
) {
    let (cost, bound) = (shared.get_best_cost(), shared.lower_bound().unwrap());
    assert_eq!(shared.stop(), Some(Stop::Converged));
    assert!((whole.cost(shared.get_best_param().unwrap()).unwrap() - cost).abs() < 1e-12);
    assert!(bound <= alone.get_best_cost() + 1e-12, "{bound} is above {}", alone.get_best_cost());
}

#[test]
fn the_certificate_is_that_of_all_examples() {
    on_ranks(|cluster| {
        for (l1, upper) in [(0.0, f64::INFINITY), (0.01, 0.3)] {
            let bounds = || Bounds::new().with_limit(0..4, -1.0, upper).unwrap();
            let finish = |risk: ChainRisk| risk.with_l1(l1).unwrap().with_bounds(bounds()).unwrap();
            let whole = finish(chain_risk(1, EXAMPLES, LAMBDA));
            let shared = finish(own_risk(cluster)).across(cluster).unwrap();
            let to = |gap: f64| move |state: TrainState| state.tolerance(gap).max_passes(600.0);

            let dual = || Catalyst::new(WorkingSet::new());
            let alone = run(whole.clone(), dual(), to(1e-7)).unwrap();
            assert_certified(run(shared.clone(), dual(), to(1e-4)).unwrap(), &whole, &alone);
            assert_certified(run(shared.clone(), Bcfw::new(), to(0.03)).unwrap(), &whole, &alone);
            let casimir = Casimir::new(L2Smoothing::default());
            assert_certified(run(shared.clone(), casimir, to(0.03)).unwrap(), &whole, &alone);

            let (whole, shared) = (whole.with_loss(LogLoss), shared.with_loss(LogLoss));
            let alone = run(whole.clone(), Svrg::new(), to(1e-9)).unwrap();
            let state = run(shared, Catalyst::new(Svrg::new()), to(1e-6)).unwrap();
            assert_certified(state, &whole, &alone);
        }
    });
}

#[test]
fn a_regulariser_reaches_the_optimum_of_all_examples() {
    fn check<L: structmin::DefaultSolver<Chain>>(cluster: &Cluster, loss: L) {
        let [shared, whole] =
            [own_risk(cluster).across(cluster).unwrap(), chain_risk(1, EXAMPLES, LAMBDA)].map(
                |risk| {
                    let groups = GroupLasso::of_features(0.05, &risk).unwrap();
                    *risk
                        .with_loss(loss.clone())
                        .with_regularizer(groups)
                        .unwrap()
                        .train()
                        .unwrap()
                        .certificate()
                },
            );
        assert_eq!([shared.stop, whole.stop], [Stop::Converged; 2]);
        assert!(
            shared.lower_bound <= Some(whole.objective)
                && whole.lower_bound <= Some(shared.objective)
        );
    }
    on_ranks(|cluster| {
        check(cluster, Hinge);
        check(cluster, LogLoss);
    });
}

#[test]
fn every_call_is_counted_and_the_budget_holds() {
    on_ranks(|cluster| {
        let risk = own_risk(cluster).across(cluster).unwrap();
        let limit = |state: TrainState| state.max_passes(9.5);
        let first = run(risk.clone(), Catalyst::new(WorkingSet::new()), limit).unwrap();
        let second = run(risk.clone(), Casimir::new(L2Smoothing::default()), limit).unwrap();
        let mut calls = [risk.oracle_calls().total() as f64];
        cluster.sum(&mut calls).unwrap();
        assert!((calls[0] / EXAMPLES as f64 - first.passes() - second.passes()).abs() < 1e-9);
        assert!(first.passes().max(second.passes()) <= 9.5);
    });
}

#[test]
fn argmins_own_solvers_see_the_whole_risk() {
    on_ranks(|cluster| {
        let lowest = |risk: ChainRisk| {
            let executor =
                Executor::new(risk.with_loss(LogLoss), LBFGS::new(MoreThuenteLineSearch::new(), 5));
            let run =
                executor.configure(|state| state.param(Array1::zeros(WEIGHTS)).max_iters(8)).run();
            run.unwrap().state.get_best_cost()
        };
        let shared = lowest(own_risk(cluster).across(cluster).unwrap());
        assert!((shared - lowest(chain_risk(1, EXAMPLES, LAMBDA))).abs() < 1e-10);
    });
}

#[test]
fn one_ranks_interrupt_stops_all_at_the_same_step() {
    on_ranks(|cluster| {
        let (own, risk) = (Interrupt::new(), own_risk(cluster).across(cluster).unwrap());
        let agreed = cluster.interrupt(&own);
        if cluster.rank() == 2 {
            own.raise();
        }
        let state =
            run(risk.with_loss(LogLoss), Svrg::new(), |state| state.interrupted_by(&agreed));
        assert_eq!(state.unwrap().stop(), Some(Stop::Interrupted));
    });
}

#[test]
fn mistakes_are_refused_on_every_rank() {
    on_ranks(|cluster| {
        let risk = own_risk(cluster).across(cluster).unwrap();
        let start = Array1::from_elem(WEIGHTS, cluster.rank() as f64 + 1.0);
        let results = [
            (run(risk.clone(), Sgd::new(), |state| state).err(), "does not work on a cluster"),
            (
                run(risk.with_loss(LogLoss), Svrg::new(), |state| state.param(start)).err(),
                "different weights",
            ),
            (
                own_risk(cluster).with_lambda(cluster.rank() as f64).unwrap().across(cluster).err(),
                "differ",
            ),
        ];
        for (error, cause) in results {
            assert!(error.unwrap().to_string().contains(cause), "{cause}");
        }
    });
}

type Answer = Scored<Vec<usize>>;

/// A chain whose answers go through a function.
struct Faulty(Chain, fn(Answer) -> Result<Answer>);

impl InferenceOracle for Faulty {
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

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Answer> {
        self.1(self.0.max(scores, truth)?)
    }
}

#[test]
fn one_ranks_doubt_or_error_is_that_of_all() {
    on_ranks(|cluster| {
        let train = |fault: fn(_) -> _| {
            let faulty = |(index, own): (usize, Example<SparseRows, Chain>)| {
                let answer = if (cluster.rank(), index) == (1, 29) { fault } else { Ok };
                Example::new(
                    own.input().clone(),
                    Faulty(own.oracle().clone(), answer),
                    own.truth().clone(),
                )
            };
            let examples = own_examples(cluster).into_iter().enumerate().map(faulty).collect();
            let risk = Risk::new(chain_model(), examples, Hinge, LAMBDA)?.across(cluster)?;
            run(risk, Catalyst::new(WorkingSet::max_only()), |state| state.max_passes(6.0))
        };
        let understated = train(|best| Ok(Scored::new(best.output, -100.0))).unwrap();
        assert!(matches!(understated.doubt(), Some(Doubt::Beaten { example: 29, .. })));
        let error = cluster.run(|| train(|_| Err(Error::Infeasible))).unwrap_err();
        assert_eq!(error.to_string(), "rank 1: example 29: every output is forbidden");
    });
}
