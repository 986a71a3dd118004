//! Runs on oracles that miss outputs, against the optimum of the exact problem.

use argmin::core::{CostFunction, Executor, State};
use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
use ndarray::Array1;
use structmin::loss::{EntropySmoothing, Hinge, L2Smoothing, LogLoss};
use structmin::model::SparseLinear;
use structmin::oracle::*;
use structmin::problem::{Doubt, Example, Risk};
use structmin::solver::*;
use structmin::{Parts, Result};

use crate::common::*;
use crate::optima::hinge_optimum;

/// A chain that is searched without one label, whatever it claims.
#[derive(Clone)]
struct Careless {
    chain: Chain,
    claim: Exactness,
}

impl Careless {
    fn blinded(&self, scores: &[f64]) -> Vec<f64> {
        [&[f64::NEG_INFINITY], &scores[1..]].concat()
    }
}

impl InferenceOracle for Careless {
    type Output = Vec<usize>;

    fn num_parts(&self) -> usize {
        self.chain.num_parts()
    }

    fn parts(&self, output: &Vec<usize>, parts: &mut Parts) {
        self.chain.parts(output, parts);
    }

    fn task_loss(&self, truth: &Vec<usize>, output: &Vec<usize>) -> f64 {
        self.chain.task_loss(truth, output)
    }

    fn max(&self, scores: &[f64], truth: Option<&Vec<usize>>) -> Result<Scored<Vec<usize>>> {
        let best = self.chain.max(&self.blinded(scores), truth)?;
        Ok(match self.claim {
            Exactness::Bounded => best.with_upper_bound(self.chain.max(scores, truth)?.score),
            _ => best,
        })
    }

    fn exactness(&self) -> Exactness {
        self.claim
    }
}

impl TopKOracle for Careless {
    fn rank(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        ranking: &mut Ranking<Vec<usize>>,
    ) -> Result<()> {
        self.chain.rank(&self.blinded(scores), truth, ranking)
    }
}

impl ExpOracle for Careless {
    fn marginals(
        &self,
        scores: &[f64],
        truth: Option<&Vec<usize>>,
        mu: f64,
        out: &mut [f64],
    ) -> Result<Partition> {
        self.chain.marginals(&self.blinded(scores), truth, mu, out)
    }
}

const LAMBDA: f64 = 0.05;

fn exact() -> ChainRisk {
    chain_risk(1, 16, LAMBDA)
}

fn careless(claim: Exactness) -> Risk<SparseLinear, Careless, Hinge> {
    let examples = exact().examples().to_vec().into_iter().map(|example| {
        let oracle = Careless { chain: example.oracle().clone(), claim };
        Example::new(example.input().clone(), oracle, example.truth().clone())
    });
    Risk::new(chain_model(), examples.collect(), Hinge, LAMBDA).unwrap()
}

fn limits(state: TrainState) -> TrainState {
    state.tolerance(0.02).max_passes(400.0)
}

/// Each on a problem of its own, so that none learns of a doubt from another.
fn runs(claim: Exactness) -> Result<[TrainState; 6]> {
    Ok([
        run(careless(claim), Catalyst::new(WorkingSet::new()), limits)?,
        run(careless(claim), WorkingSet::max_only(), limits)?,
        run(careless(claim), Bcfw::new(), limits)?,
        run(careless(claim), Casimir::new(L2Smoothing::default()), limits)?,
        run(careless(claim), Casimir::new(EntropySmoothing), limits)?,
        run(careless(claim), Sgd::new(), limits)?,
    ])
}

#[test]
fn an_approximate_search_proves_no_gap() -> Result<()> {
    let (optimum, states) = (hinge_optimum(&exact(), &[]), runs(Exactness::Approximate)?);
    assert_eq!([states[0].stop(), states[3].stop()], [Some(Stop::Unproved); 2]);
    for state in states {
        assert_eq!((state.doubt(), state.proved_gap()), (Some(Doubt::Approximate), None));
        assert!(state.stop() != Some(Stop::Converged) && state.lower_bound().unwrap() <= optimum);
    }
    let reached =
        run(careless(Exactness::Approximate), Sgd::new(), |state| state.target_cost(9.0))?;
    assert_eq!(reached.stop(), Some(Stop::Unproved));
    let cost = careless(Exactness::Approximate).cost(&Array1::zeros(WEIGHTS));
    assert!(cost.unwrap_err().to_string().contains("must be exact"));
    Ok(())
}

#[test]
fn an_upper_bound_restores_the_proof() -> Result<()> {
    let optimum = hinge_optimum(&exact(), &[]);
    for state in runs(Exactness::Bounded)? {
        let true_cost = exact().cost(state.get_best_param().unwrap())?;
        assert!((state.get_best_cost() - true_cost).abs() < 1e-9 && state.doubt().is_none());
        assert!(true_cost - optimum <= state.proved_gap().unwrap() + 1e-9);
    }
    Ok(())
}

#[test]
fn a_false_claim_is_reported() -> Result<()> {
    for state in runs(Exactness::Exact)? {
        let Some(Doubt::Beaten { example, .. }) = state.doubt() else {
            panic!("{:?}", state.doubt())
        };
        assert_eq!(exact().examples()[example].truth()[0], 0);
        assert!(state.stop() != Some(Stop::Converged) && state.proved_gap().is_none());
    }
    Ok(())
}

#[test]
fn a_doubt_outlasts_a_checkpoint() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let risk = careless(Exactness::Approximate);
        let file = CheckpointFile::new(folder.path().join("run"), &risk)?.resuming(limits);
        let executor = Executor::new(risk, Catalyst::new(WorkingSet::new())).configure(limits);
        assert_eq!(executor.checkpointing(file).run()?.state.stop(), Some(Stop::Unproved));
    }
    Ok(())
}

#[test]
fn a_false_claim_ends_a_run_of_lbfgs() -> Result<()> {
    let lbfgs =
        || ArgminSolver::new(LBFGS::new(MoreThuenteLineSearch::new(), 5)).with_lambda(LAMBDA);
    let start =
        |state: TrainState| state.param(numbers(&mut generator(1), WEIGHTS) * 3.0).max_passes(20.0);
    let risk = careless(Exactness::Exact).with_loss(LogLoss);
    let error = run(risk.clone(), lbfgs()?, start).unwrap_err().to_string();
    assert!(error.contains("a known output beat it"), "{error}");
    // At zero the oracle is right, so the risk still has a cost there.
    risk.cost(&Array1::zeros(WEIGHTS))?;
    assert_eq!(run(exact(), Sgd::new(), start)?.doubt(), None);
    Ok(())
}

#[test]
fn a_trained_model_claims_no_gap_that_is_in_doubt() -> Result<()> {
    for (claim, has_gap) in [(Exactness::Approximate, false), (Exactness::Bounded, true)] {
        let (risk, options) = (careless(claim), structmin::task::TrainOptions::new());
        let (weights, training) = structmin::task::minimize(&risk, &options, |_| {})?;
        let by_name = structmin::Trained::new(chain_model(), weights, &training)?;
        for trained in [by_name, careless(claim).train()?] {
            assert_eq!(trained.certificate().gap().is_some(), has_gap, "{claim:?}");
        }
    }
    Ok(())
}
