//! Prox-linear on linear models, on small networks and on faulty ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use approx::assert_relative_eq;
use argmin::core::observers::ObserverMode;
use argmin::core::{CostFunction, Executor, Solver, State};
use ndarray::{Array1, Array2};
use rand::Rng;
use structmin::loss::{EntropySmoothing, Hinge, LogLoss, Loss};
use structmin::model::{Activation, Differentiable, Network, NetworkActivations, ScoreModel};
use structmin::oracle::Chain;
use structmin::problem::{Bounds, Example, FiniteSum, Linearizable, ProxStep, Risk};
use structmin::report::{Progress, Trace};
use structmin::solver::*;
use structmin::{Error, Result};

use crate::common::{around_casimir, chain_risk, generator, on_threads, run};
use crate::family::lbfgs;

fn network(activation: Activation) -> Network {
    Network::new(1, 1, 2)
        .unwrap()
        .dense(10)
        .unwrap()
        .activation(activation)
        .dense(2)
        .unwrap()
        .with_shared_parts(4)
        .unwrap()
}

/// Each item's label says whether its two features have the same sign, which no linear model can learn.
fn examples() -> Vec<Example<Array2<f64>, Chain>> {
    let random = &mut generator(1);
    let example = |_| {
        let items = Array2::from_shape_simple_fn((3, 2), || {
            random.random_range(0.5..1.5) * [-1.0, 1.0][random.random_range(0..2)]
        });
        let truth =
            items.rows().into_iter().map(|item| usize::from(item[0] * item[1] > 0.0)).collect();
        Example::new(items, Chain::new(3, 2).unwrap(), truth)
    };
    (0..30).map(example).collect()
}

pub fn deep_risk<L: Loss<Chain>>(activation: Activation, loss: L) -> Risk<Network, Chain, L> {
    Risk::new(network(activation), examples(), loss, 1e-3).unwrap()
}

fn traced<P>(
    problem: P,
    solver: impl Solver<P, TrainState>,
    passes: f64,
) -> (TrainState, Vec<Progress>) {
    let trace = Trace::new();
    let executor = Executor::new(problem, solver).configure(|state| state.max_passes(passes));
    (
        executor.add_observer(trace.observer(), ObserverMode::Always).run().unwrap().state,
        trace.points(),
    )
}

fn dual() -> Catalyst<WorkingSet> {
    Catalyst::new(WorkingSet::new())
}

#[test]
fn a_linear_model_reaches_the_convex_optimum() {
    let free = chain_risk(1, 20, 0.05);
    for risk in [
        free.clone(),
        free.with_bounds(Bounds::new().with_limit(0..9, -0.1, 0.2).unwrap()).unwrap(),
    ] {
        let optimum =
            run(risk.clone(), dual(), |state| state.tolerance(1e-10)).unwrap().get_best_cost();
        assert_relative_eq!(
            traced(risk.clone(), around_casimir(), 3000.0).0.get_best_cost(),
            optimum,
            max_relative = 2e-3
        );
        let solver = ProxLinear::new(dual()).with_inner_accuracy(InnerAccuracy::Gap(1e-9)).unwrap();
        let (state, trace) =
            traced(risk.clone(), solver.with_gradient_tolerance(1e-5).unwrap(), 1e5);
        assert_relative_eq!(
            risk.cost(state.get_best_param().unwrap()).unwrap(),
            optimum,
            max_relative = 1e-6
        );
        assert_eq!(state.stop(), Some(Stop::Converged));
        assert!(
            trace[1].prox_gradient.unwrap() > 0.01
                && trace.last().unwrap().prox_gradient.unwrap() <= 1e-5
        );

        let log = risk.with_loss(LogLoss);
        let optimum = run(log.clone(), Catalyst::new(Svrg::new()), |state| state.tolerance(1e-10))
            .unwrap()
            .get_best_cost();
        assert_relative_eq!(
            traced(log, ProxLinear::new(Svrg::new()), 3000.0).0.get_best_cost(),
            optimum,
            max_relative = 1e-6
        );
    }
}

/// Counts every oracle call, and evaluates the current weights afresh after each step.
fn assert_learns<L, I>(name: &str, risk: Risk<Network, Chain, L>, solver: ProxLinear<I>)
where
    L: Loss<Chain> + Clone + Sync,
    ProxLinear<I>: Solver<Risk<Network, Chain, L>, TrainState> + Clone,
{
    let (state, trace) = traced(risk.clone(), solver.clone(), 300.0);
    assert_relative_eq!(
        state.passes(),
        risk.oracle_calls().total() as f64 / 30.0,
        max_relative = 1e-9
    );
    assert!(
        state.passes() <= 300.0 && state.lower_bound().is_none() && trace[1].gamma.is_some(),
        "{name}"
    );
    let first = risk.cost(&risk.model().initial_weights().into()).unwrap();
    assert!(state.get_best_cost() < first / 4.0, "{name}: {first} to {}", state.get_best_cost());
    (0..8).fold(first, |before, steps| {
        let state = run(risk.clone(), solver.clone(), |state| state.max_iters(steps)).unwrap();
        let objective = risk.cost(state.get_param().unwrap()).unwrap();
        assert!(
            objective <= before * (1.0 + 1e-12),
            "{name}: step {steps} rose from {before} to {objective}"
        );
        objective
    });
}

#[test]
fn a_network_learns_under_every_inner_solver_and_never_gets_worse() {
    let hinge = || deep_risk(Activation::Tanh, Hinge);
    assert_learns("casimir", hinge(), around_casimir());
    assert_learns("relu", deep_risk(Activation::Relu, Hinge), around_casimir());
    assert_learns("no regulariser", hinge().with_lambda(0.0).unwrap(), around_casimir());
    assert_learns("far too long a first step", hinge(), around_casimir().with_gamma(1e9).unwrap());
    assert_learns("warm-up", hinge(), around_casimir().with_warm_up(10.0).unwrap());
    assert_learns(
        "by accuracy",
        hinge(),
        around_casimir().with_inner_accuracy(InnerAccuracy::Gap(2.0)).unwrap(),
    );
    assert_learns("entropy", hinge(), ProxLinear::new(Casimir::new(EntropySmoothing)));
    assert_learns("sgd", hinge(), ProxLinear::new(Sgd::new()));
    assert_learns("dual", hinge(), ProxLinear::new(dual()));
    assert_learns("bcfw", hinge(), ProxLinear::new(Bcfw::new()));
    assert_learns("svrg", deep_risk(Activation::Silu, LogLoss), ProxLinear::new(Svrg::new()));
    assert_learns(
        "lbfgs",
        deep_risk(Activation::Softplus, LogLoss),
        ProxLinear::new(ArgminSolver::new(lbfgs())),
    );

    let on = |threads| {
        on_threads(threads, || traced(hinge(), around_casimir(), 60.0).0.into_best_param())
    };
    assert_eq!(on(1), on(3));
    assert!(run(hinge(), around_casimir(), |state| state.tolerance(0.1)).is_err());
}

#[test]
fn the_dual_solver_closes_a_valid_gap_on_a_subproblem_away_from_zero() {
    let (risk, gamma, random) =
        (deep_risk(Activation::Tanh, Hinge).with_lambda(0.1).unwrap(), 2.0, &mut generator(2));
    let point = Array1::from_shape_simple_fn(risk.num_weights(), || random.random_range(-1.0..1.0));
    let step = ProxStep::new(&point.to_vec(), 0.1, gamma).unwrap();
    let state = run(risk.linearize(&step).unwrap(), dual(), |state| state.tolerance(1e-8)).unwrap();
    let (bound, solution) = (
        state.lower_bound().unwrap() + step.constant(),
        state.get_best_param().unwrap() + Array1::from(step.origin().to_vec()),
    );

    // The subproblem by its definition, with the tangent by finite differences.
    let subproblem = |weights: &Array1<f64>| {
        let loss = |example: &Example<Array2<f64>, Chain>| {
            let scores = |share: f64| {
                let mut scores = Array1::zeros(10);
                let moved = &point + share * (weights - &point);
                risk.model()
                    .scores(&moved.to_vec(), example.input(), scores.as_slice_mut().unwrap())
                    .unwrap();
                scores
            };
            let tangent = scores(0.0) + (scores(1e-5) - scores(-1e-5)) / 2e-5;
            Hinge
                .evaluate(example.oracle(), example.truth(), &tangent.to_vec(), &mut [0.0; 10])
                .unwrap()
                .value
        };
        risk.examples().iter().map(loss).sum::<f64>() / 30.0
            + 0.05 * weights.pow2().sum()
            + (weights - &point).pow2().sum() / (2.0 * gamma)
    };
    assert_eq!(state.stop(), Some(Stop::Converged));
    assert_relative_eq!(subproblem(&solution), bound, max_relative = 1e-7);
    assert!(bound < 0.9 * subproblem(&point));
    for size in [1.0, 0.1, 0.01, 0.001].repeat(20) {
        assert!(
            subproblem(&solution.mapv(|w| w + size * random.random_range(-1.0..1.0)))
                >= bound - 1e-8
        );
    }
}

/// A network that goes wrong on example 7, once a count of calls has run out.
#[derive(Clone)]
struct Faulty {
    network: Network,
    marked: Array2<f64>,
    fault: &'static str,
    countdown: Arc<AtomicUsize>,
}

impl Faulty {
    fn strikes(&self, place: &str, input: &Array2<f64>) -> bool {
        let count_down = || {
            self.countdown
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
        };
        self.fault == place && *input == self.marked && count_down().is_err()
    }

    fn spoil(&self, place: &str, input: &Array2<f64>, output: &mut [f64]) {
        if self.strikes(place, input) {
            output[1] = f64::NAN;
        }
    }
}

impl ScoreModel for Faulty {
    type Input = Array2<f64>;

    fn num_weights(&self) -> usize {
        self.network.num_weights()
    }

    fn num_parts(&self, input: &Array2<f64>) -> Result<usize> {
        Ok(10 + usize::from(self.strikes("length", input)))
    }

    fn scores(&self, weights: &[f64], input: &Array2<f64>, scores: &mut [f64]) -> Result<()> {
        self.forward(weights, input, scores).map(drop)
    }

    fn pull_back(
        &self,
        weights: &[f64],
        input: &Array2<f64>,
        slopes: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        self.network
            .pull_back(weights, input, slopes, gradient)
            .map(|()| self.spoil("pull back", input, gradient))
    }

    fn starting_weights(&self) -> Option<Vec<f64>> {
        self.network.starting_weights()
    }
}

impl Differentiable for Faulty {
    type Activations = NetworkActivations;

    fn forward(
        &self,
        weights: &[f64],
        input: &Array2<f64>,
        scores: &mut [f64],
    ) -> Result<NetworkActivations> {
        self.network
            .forward(weights, input, &mut scores[..10])
            .inspect(|_| self.spoil("scores", input, scores))
    }

    fn push_forward(
        &self,
        w: &[f64],
        input: &Array2<f64>,
        kept: &NetworkActivations,
        v: &[f64],
        change: &mut [f64],
    ) -> Result<()> {
        self.network
            .push_forward(w, input, kept, v, change)
            .map(|()| self.spoil("push forward", input, change))
    }
}

#[test]
fn a_faulty_model_ends_the_run_with_its_example_and_the_last_good_weights() {
    let sound = deep_risk(Activation::Tanh, Hinge);
    for (fault, calls) in
        [("scores", 5), ("scores", 6), ("length", 6), ("push forward", 25), ("pull back", 25)]
    {
        let model = Faulty {
            network: sound.model().clone(),
            marked: examples()[7].input().clone(),
            fault,
            countdown: Arc::new(calls.into()),
        };
        let (trace, executor) = (
            Trace::new(),
            Executor::new(Risk::new(model, examples(), Hinge, 1e-3).unwrap(), around_casimir()),
        );
        let Err(error) = executor
            .add_observer(trace.observer(), ObserverMode::Always)
            .run()
            .map_err(Error::from)
        else {
            panic!("{fault} went unnoticed")
        };
        assert!(
            error.example() == Some(7) && error.to_string().starts_with("example 7: "),
            "{fault}: {error}"
        );
        assert!(matches!(error.root(), Error::NotFinite { .. } | Error::Length { .. }), "{error}");
        let (kept, points) = (
            sound.cost(&error.last_good_weights().unwrap().to_vec().into()).unwrap(),
            trace.points(),
        );
        assert_relative_eq!(kept, points.last().unwrap().objective, max_relative = 1e-12);
        assert!(kept < points[0].objective, "{fault}");
    }
}
