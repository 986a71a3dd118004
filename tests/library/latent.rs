//! Sets of truths, against enumeration and an interior-point solution.

use std::sync::{Arc, Mutex};

use approx::assert_relative_eq;
use argmin::core::observers::{Observe, ObserverMode};
use argmin::core::{CostFunction, Executor, Gradient, KV, State};
use ndarray::Array1;
use rand::Rng;
use structmin::loss::{Hinge, L2Smoothing, LatentHinge, Loss, MarginalLikelihood};
use structmin::model::{ScoreModel, SparseLinear};
use structmin::oracle::{Chain, InferenceOracle, Partial};
use structmin::problem::{Example, Risk};
use structmin::solver::*;
use structmin::{Parts, Result};

use crate::common::*;
use crate::optima::hinge_optimum;

const LAMBDA: f64 = 0.05;

type PartialRisk<L> = Risk<SparseLinear, Partial<Chain>, L>;

/// Chains with this share of their labels hidden, and the labels that are left.
fn hidden<L: Loss<Partial<Chain>>>(
    count: usize,
    share: f64,
    loss: L,
) -> (PartialRisk<L>, Vec<Vec<Option<usize>>>) {
    let (random, mut examples, mut all) = (&mut generator(2), Vec::new(), Vec::new());
    for example in chain_examples(1, count) {
        let known = Vec::from_iter(
            example.truth().iter().map(|&label| (!random.random_bool(share)).then_some(label)),
        );
        let wrong = (0..known.len() * LABELS)
            .filter(|part| known[part / LABELS].is_some_and(|own| own != part % LABELS));
        let oracle = Partial::excluding(example.oracle().clone(), wrong).unwrap();
        examples.push(Example::partial(example.input().clone(), oracle).unwrap());
        all.push(known);
    }
    (Risk::new(chain_model(), examples, loss, LAMBDA).unwrap(), all)
}

#[test]
fn the_latent_losses_match_enumeration() -> Result<()> {
    let ((hinge, known), weights) =
        (hidden(12, 0.5, LatentHinge), numbers(&mut generator(3), WEIGHTS));
    let mut expected = [LAMBDA / 2.0 * weights.dot(&weights); 2];
    for (example, known) in hinge.examples().iter().zip(known) {
        let mut scores = vec![0.0; example.oracle().num_parts()];
        chain_model().scores(&weights.to_vec(), example.input(), &mut scores)?;
        let (mut best, mut sums) = ([f64::MIN; 2], [0.0; 2]);
        for labels in sequences(known.len(), LABELS) {
            let mut parts = Parts::new();
            example.oracle().outputs().parts(&labels, &mut parts);
            let errors = known
                .iter()
                .zip(&labels)
                .filter(|(known, own)| known.is_some_and(|k| k != **own))
                .count();
            for set in 0..1 + usize::from(errors == 0) {
                best[set] = best[set].max(parts.dot(&scores)? + errors as f64);
                sums[set] += parts.dot(&scores)?.exp();
            }
        }
        expected = [
            expected[0] + (best[0] - best[1]) / 12.0,
            expected[1] + (sums[0] / sums[1]).ln() / 12.0,
        ];
    }
    let likelihood = hinge.with_loss(MarginalLikelihood);
    assert_relative_eq!(
        [hinge.cost(&weights)?, likelihood.cost(&weights)?][..],
        expected[..],
        epsilon = 1e-12
    );
    assert_relative_eq!(
        hinge.gradient(&weights)?,
        slopes(&weights, |w| hinge.cost(w).unwrap()),
        epsilon = 1e-7
    );
    assert_relative_eq!(
        likelihood.gradient(&weights)?,
        slopes(&weights, |w| likelihood.cost(w).unwrap()),
        epsilon = 1e-7
    );
    Ok(())
}

fn dual<Y>() -> Cccp<Catalyst<WorkingSet>, Y> {
    Cccp::new(Catalyst::new(WorkingSet::new()))
}

#[test]
fn with_nothing_hidden_it_finds_the_hinge_optimum() -> Result<()> {
    let state = run(hidden(16, 0.0, LatentHinge).0, dual().with_tolerance(1e-5)?, |state| {
        state.max_passes(2000.0)
    })?;
    assert_eq!((state.stop(), state.lower_bound()), (Some(Stop::Converged), None));
    assert_relative_eq!(
        state.get_best_cost(),
        hinge_optimum(&chain_risk(1, 16, LAMBDA), &[]),
        max_relative = 2e-5
    );
    Ok(())
}

/// The weights, the cost and the report of each round.
#[derive(Clone, Default)]
struct Rounds(Arc<Mutex<Vec<Round>>>);
type Round = (Array1<f64>, f64, KV);

impl Observe<TrainState> for Rounds {
    fn observe_iter(&mut self, state: &TrainState, kv: &KV) -> Result<(), argmin::core::Error> {
        self.0.lock().unwrap().push((
            state.get_param().unwrap().clone(),
            state.get_cost(),
            kv.clone(),
        ));
        Ok(())
    }
}

/// The hinge risk with each truth fixed at its best for `weights`.
fn fixed_at(risk: &PartialRisk<LatentHinge>, weights: &Array1<f64>) -> Result<PartialRisk<Hinge>> {
    let fix = |example: &Example<_, Partial<Chain>>| {
        let mut scores = vec![0.0; example.oracle().num_parts()];
        chain_model().scores(&weights.to_vec(), example.input(), &mut scores)?;
        let truth = example.oracle().truths().max(&scores, None)?.output;
        Ok(Example::new(Clone::clone(example.input()), example.oracle().clone(), truth))
    };
    Risk::new(chain_model(), risk.examples().iter().map(fix).collect::<Result<_>>()?, Hinge, LAMBDA)
}

#[test]
fn the_objective_never_rises_and_ends_at_a_local_minimum() -> Result<()> {
    let ((risk, _), rounds) = (hidden(60, 0.5, LatentHinge), Rounds::default());
    let start = numbers(&mut generator(4), WEIGHTS);
    let executor = Executor::new(risk.clone(), dual().with_tolerance(1e-4)?);
    let executor = executor.add_observer(rounds.clone(), ObserverMode::Always);
    let state = executor.configure(|state| state.param(start).max_passes(3000.0)).run()?.state;
    assert_eq!(state.stop(), Some(Stop::Converged));
    assert_relative_eq!(risk.oracle_calls().total() as f64 / 60.0, state.passes(), epsilon = 1e-6);

    let rounds = rounds.0.lock().unwrap();
    assert!(rounds.is_sorted_by(|a, b| a.1 >= b.1));
    assert!(
        rounds[1..].iter().any(|round| round.2.get("changed").unwrap().get_float() > Some(0.0))
    );
    for (weights, cost, _) in rounds.iter() {
        assert_relative_eq!(risk.cost(weights)?, *cost, max_relative = 1e-6);
    }
    // Dual variables that had been carried over wrongly would have proved a false gap.
    let fixed = fixed_at(&risk, state.get_best_param().unwrap())?;
    let afresh = run(fixed, Catalyst::new(WorkingSet::new()), |state| state.tolerance(1e-7))?;
    assert_relative_eq!(state.get_best_cost(), afresh.get_best_cost(), max_relative = 1e-3);
    Ok(())
}

/// The dual solver, which forgets everything between rounds.
struct Forgetful(Catalyst<WorkingSet>);

impl Subsolver for Forgetful {}

impl<P: structmin::problem::DualBlocks<structmin::problem::TopK>>
    argmin::core::Solver<P, TrainState> for Forgetful
{
    fn name(&self) -> &str {
        "forgetful"
    }

    fn init(&mut self, problem: &mut argmin::core::Problem<P>, state: TrainState) -> Step {
        self.0.init(problem, state)
    }

    fn next_iter(&mut self, problem: &mut argmin::core::Problem<P>, state: TrainState) -> Step {
        self.0.next_iter(problem, state)
    }

    fn terminate(&mut self, state: &TrainState) -> argmin::core::TerminationStatus {
        argmin::core::Solver::<P, _>::terminate(&mut self.0, state)
    }
}

type Step = Result<(TrainState, Option<KV>), argmin::core::Error>;

#[test]
fn the_dual_state_saves_passes() -> Result<()> {
    let (risk, limit) =
        (hidden(200, 0.5, LatentHinge).0, |state: TrainState| state.max_passes(500.0));
    let kept = run(risk.clone(), dual(), limit)?;
    let lost = run(risk.clone(), Cccp::new(Forgetful(Catalyst::new(WorkingSet::new()))), limit)?;
    assert!(
        kept.stop() == Some(Stop::Converged) && kept.passes() < 0.8 * lost.passes(),
        "{} and {}",
        kept.passes(),
        lost.passes()
    );
    let smoothed = run(risk, Cccp::new(Casimir::new(L2Smoothing::default())), limit)?;
    assert_relative_eq!(smoothed.get_best_cost(), kept.get_best_cost(), max_relative = 0.05);
    Ok(())
}

#[test]
fn it_keeps_its_budget_and_resumes() -> Result<()> {
    let (folder, mut costs) = (tempfile::tempdir().unwrap(), Vec::new());
    for passes in [1.0, 2.0, 5.0, 9.0, 11.0, 20.0, 60.0] {
        let (risk, limit) =
            (hidden(60, 0.5, LatentHinge).0, |state: TrainState| state.max_passes(passes));
        let file = CheckpointFile::new(folder.path().join("run"), &risk)?.resuming(limit);
        let state =
            Executor::new(risk.clone(), dual()).configure(limit).checkpointing(file).run()?.state;
        assert!(
            state.passes() <= passes + 1e-9
                && (passes < 60.0 || risk.oracle_calls().total() as f64 / 60.0 < state.passes())
        );
        assert_relative_eq!(
            risk.cost(state.get_best_param().unwrap())?,
            state.get_best_cost(),
            max_relative = 1e-6
        );
        costs.push(state.get_best_cost());
    }
    assert!(costs[6] < costs[2], "{costs:?}");
    Ok(())
}
