//! Stochastic prox-linear, and where the stochastic solvers start on a network.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, State};
use ndarray::{Array1, Array2, array};
use structmin::Result;
use structmin::loss::{Hinge, L2Smoothing, LogLoss};
use structmin::model::{Activation, DenseLinear, Network, ScoreModel};
use structmin::oracle::Candidates;
use structmin::problem::{Example, Risk};
use structmin::solver::*;

use crate::common::*;
use crate::prox_linear::deep_risk;

#[test]
fn a_step_minimises_the_examples_model() {
    // With two classes and one example, the model is the loss itself.
    let example = Example::new(array![[2.0, -1.0]], Candidates::new(2).unwrap(), 0);
    let start = array![0.1, 0.3, -0.2, 0.4];
    for (gamma, lambda) in [(0.01, 0.5), (0.3, 0.5), (50.0, 0.5), (50.0, 0.0)] {
        let risk = Risk::new(DenseLinear::new(2, 2).unwrap(), vec![example.clone()], Hinge, lambda)
            .unwrap();
        let solver = StochasticProxLinear::new().with_gamma(gamma).unwrap();
        let state =
            run(risk.clone(), solver, |state| state.param(start.clone()).max_iters(1)).unwrap();
        let found = state.get_param().unwrap();
        let proximal =
            |w: &Array1<f64>| risk.cost(w).unwrap() + (w - &start).pow2().sum() / (2.0 * gamma);
        // By duality the minimiser lies on this line.
        let on_line = |share: f64| {
            (&start + gamma * share * array![2.0, -2.0, -1.0, 1.0]) / (1.0 + gamma * lambda)
        };
        let (mut low, mut high) = (0.0, 1.0);
        for _ in 0..100 {
            let [left, right] = [1.0, 2.0].map(|third| low + third * (high - low) / 3.0);
            if proximal(&on_line(left)) < proximal(&on_line(right)) {
                high = right
            } else {
                low = left
            }
        }
        assert_relative_eq!(*found, on_line(low), epsilon = 1e-7);
    }
}

#[test]
fn any_gamma_within_a_factor_of_a_hundred_trains_a_network_and_the_full_method_goes_on() {
    let (risk, limits) =
        (deep_risk(Activation::Tanh, Hinge), |state: TrainState| state.max_passes(60.0));
    let first = risk.cost(&risk.model().initial_weights().into()).unwrap();
    let given =
        [0.1, 1.0, 10.0].map(|gamma| StochasticProxLinear::new().with_gamma(gamma).unwrap());
    for solver in given.into_iter().chain([StochasticProxLinear::new()]) {
        let warm = run(risk.clone(), solver, limits).unwrap();
        let (cost, weights) = (warm.get_best_cost(), warm.into_best_param().unwrap());
        let full =
            run(risk.clone(), around_casimir(), |state| limits(state.param(weights))).unwrap();
        assert!(
            cost < first / 20.0 && full.get_best_cost() < cost,
            "{first} to {cost} to {}",
            full.get_best_cost()
        );
    }
}

/// A network that does not say where it starts.
struct Silent(Network);

impl ScoreModel for Silent {
    type Input = Array2<f64>;

    fn num_weights(&self) -> usize {
        self.0.num_weights()
    }

    fn num_parts(&self, input: &Array2<f64>) -> Result<usize> {
        self.0.num_parts(input)
    }

    fn scores(&self, weights: &[f64], input: &Array2<f64>, scores: &mut [f64]) -> Result<()> {
        self.0.scores(weights, input, scores)
    }

    fn pull_back(
        &self,
        w: &[f64],
        input: &Array2<f64>,
        slope: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        self.0.pull_back(w, input, slope, out)
    }
}

#[test]
fn a_network_starts_from_its_own_weights_or_the_run_says_that_zero_will_not_do() {
    let (hinge, limits) =
        (deep_risk(Activation::Tanh, Hinge), |state: TrainState| state.max_passes(80.0));
    let log = hinge.with_loss(LogLoss);
    for state in [
        run(hinge.clone(), Sgd::new(), limits),
        run(hinge.clone(), Casimir::new(L2Smoothing::default()), limits),
        run(log.clone(), Svrg::new(), limits),
        run(log, Catalyst::new(Svrg::new()), limits),
    ] {
        // No model without hidden units gets below 1.5.
        let cost = state.unwrap().get_best_cost();
        assert!(cost < 0.3, "{cost}");
    }

    let silent =
        |network| Risk::new(Silent(network), hinge.examples().to_vec(), LogLoss, 1e-3).unwrap();
    let deep = || silent(hinge.model().clone());
    for refusal in [run(deep(), Sgd::new(), limits), run(deep(), Svrg::new(), limits)] {
        assert!(refusal.unwrap_err().to_string().contains("would never move"));
    }
    let start = Array1::from(hinge.model().initial_weights());
    assert!(
        run(deep(), Sgd::new(), |state| limits(state.param(start))).unwrap().get_best_cost() < 0.3
    );
    let shallow = Network::new(1, 1, 2).unwrap().dense(2).unwrap().activation(Activation::Tanh);
    assert!(
        run(silent(shallow.with_shared_parts(4).unwrap()), Sgd::new(), limits)
            .unwrap()
            .get_best_cost()
            > 1.5
    );
}
