//! The risk as an argmin problem, over shipped parts and over a user's own.

use approx::assert_relative_eq;
use argmin::core::{CostFunction, Executor, Gradient, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use ndarray::Array1;
use structmin::loss::{Hinge, L2Smoothing, LogLoss, Loss, LossValue, SmoothedHinge, Smoothing};
use structmin::model::ScoreModel;
use structmin::oracle::{Chain, InferenceOracle, TopKOracle};
use structmin::problem::{Example, Proximal, Risk};
use structmin::solver::{Casimir, Svrg};
use structmin::{Error, Parts, Result, SparseRows};

use crate::common::*;

fn assert_gradient<P>(problem: &P)
where
    P: CostFunction<Param = Array1<f64>, Output = f64>
        + Gradient<Param = Array1<f64>, Gradient = Array1<f64>>,
{
    let weights = numbers(&mut generator(5), WEIGHTS);
    let expected = slopes(&weights, |weights| problem.cost(weights).unwrap());
    assert_relative_eq!(problem.gradient(&weights).unwrap(), expected, epsilon = 1e-6);
}

#[test]
fn gradients_match_finite_differences() {
    let risk = chain_risk(1, 12, 0.3);
    assert_gradient(&risk);
    assert_gradient(&risk.with_loss(LogLoss));
    assert_gradient(&risk.with_loss(SmoothedHinge::l2(0.7).unwrap()));
    assert_gradient(&risk.with_loss(SmoothedHinge::entropy(0.7).unwrap()));
    assert_gradient(&Proximal::new(&risk.with_loss(LogLoss), 2.0, &[0.5; WEIGHTS]).unwrap());
}

#[test]
fn the_cost_at_zero_has_a_closed_form() {
    let risk = chain_risk(1, 12, 0.3);
    let mean_len = risk.examples().iter().map(|e| e.truth().len() as f64).sum::<f64>() / 12.0;
    let zero = Array1::zeros(WEIGHTS);
    assert_relative_eq!(risk.cost(&zero).unwrap(), mean_len, epsilon = 1e-12);
    let log = risk.with_loss(LogLoss).cost(&zero).unwrap();
    assert_relative_eq!(log, mean_len * (LABELS as f64).ln(), epsilon = 1e-12);
}

#[test]
fn a_weight_counts_like_copies_of_the_example() {
    let [a, b, c] = chain_examples(2, 3).try_into().unwrap();
    let weigh = |example: &Example<_, _>, weight| example.clone().with_weight(weight).unwrap();
    let risk = |examples| Risk::new(chain_model(), examples, LogLoss, 0.1).unwrap();
    let weighted = risk(vec![weigh(&a, 2.0), b.clone(), weigh(&c, 0.0)]);
    let copied = risk(vec![a.clone(), a.clone(), b]);
    let w = numbers(&mut generator(1), WEIGHTS);
    assert_relative_eq!(weighted.cost(&w).unwrap(), copied.cost(&w).unwrap(), epsilon = 1e-12);
    let gradient = copied.gradient(&w).unwrap();
    assert_relative_eq!(weighted.gradient(&w).unwrap(), gradient, epsilon = 1e-12);
    assert!(a.with_weight(-1.0).is_err());
}

#[test]
fn lbfgs_pays_for_each_point_once() {
    let risk = chain_risk(3, 20, 0.05).with_loss(LogLoss);
    let result = Executor::new(risk.clone(), LBFGS::new(MoreThuenteLineSearch::new(), 5))
        .configure(|state| state.param(Array1::zeros(WEIGHTS)).max_iters(10))
        .run()
        .unwrap();
    let (costs, gradients) =
        (result.problem.counts["cost_count"], result.problem.counts["gradient_count"]);
    assert!(costs > 10 && gradients > costs);
    assert_eq!(risk.oracle_calls().exp, 20 * costs);
}

#[test]
fn a_derived_problem_does_not_reuse_the_last_point() {
    let (risk, ones) = (chain_risk(3, 5, 0.0), Array1::ones(WEIGHTS));
    let plain = risk.cost(&ones).unwrap();
    let penalised = risk.with_lambda(2.0).unwrap().cost(&ones).unwrap();
    assert_relative_eq!(penalised, plain + WEIGHTS as f64, epsilon = 1e-12);
}

#[test]
fn examples_that_do_not_fit_are_named() {
    let build = |examples, lambda| Risk::new(chain_model(), examples, Hinge, lambda).unwrap_err();
    assert!(matches!(build(vec![], 1.0), Error::NoExamples));
    assert!(matches!(build(chain_examples(1, 2), -1.0), Error::Parameter { name: "lambda", .. }));
    let mut examples = chain_examples(1, 2);
    examples.push(Example::new(SparseRows::new(), Chain::new(1, LABELS).unwrap(), vec![0]));
    let error = build(examples, 1.0);
    assert!(matches!(error, Error::Example { index: 2, .. }));
    assert!(matches!(error.root(), Error::Length { .. }));
    let short = chain_risk(1, 2, 1.0).cost(&Array1::zeros(3)).unwrap_err();
    assert!(matches!(Error::from(short), Error::Length { what: "weights", .. }));
}

/// Entropy smoothing over a list of outputs, written with the public API alone.
#[derive(Clone)]
struct ListedSoftmax;

impl<O: TopKOracle> Smoothing<O> for ListedSoftmax {
    fn evaluate(
        &self,
        mu: f64,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let parts_of = |output| {
            let mut parts = Parts::new();
            oracle.parts(output, &mut parts);
            parts
        };
        let top = oracle.top_k(scores, Some(truth), 27)?;
        let weights: Array1<f64> =
            top.iter().map(|y| ((y.score - top[0].score) / mu).exp()).collect();
        for (scored, weight) in top.iter().zip(&weights) {
            parts_of(&scored.output).add_to(gradient, weight / weights.sum())?;
        }
        parts_of(truth).add_to(gradient, -1.0)?;
        Ok(LossValue::new(top[0].score + mu * weights.sum().ln() - parts_of(truth).dot(scores)?))
    }
}

#[test]
fn a_smoother_from_outside_the_crate_works_everywhere() {
    let risk = chain_risk(4, 20, 0.1);
    let own = risk.with_loss(SmoothedHinge::new(ListedSoftmax, 0.5).unwrap());
    assert_gradient(&own);
    let shipped = risk.with_loss(SmoothedHinge::entropy(0.5).unwrap());
    let optimum = run(shipped, Svrg::new(), |s| s.tolerance(1e-9)).unwrap().get_best_cost();
    let found = run(own, Svrg::new(), |s| s.tolerance(1e-9)).unwrap().get_best_cost();
    assert_relative_eq!(found, optimum, max_relative = 2e-9);

    let shipped = run(risk.clone(), Casimir::new(L2Smoothing::default()), |s| s.max_passes(400.0));
    let own = run(risk, Casimir::new(ListedSoftmax), |s| s.max_passes(400.0)).unwrap();
    assert_relative_eq!(own.get_best_cost(), shipped.unwrap().get_best_cost(), max_relative = 0.01);
}

/// The squared hinge, which is no smoothing of the hinge.
struct SquaredHinge;

impl<O: InferenceOracle> Loss<O> for SquaredHinge {
    fn evaluate(
        &self,
        oracle: &O,
        truth: &O::Output,
        scores: &[f64],
        gradient: &mut [f64],
    ) -> Result<LossValue> {
        let hinge = Hinge.evaluate(oracle, truth, scores, gradient)?.value;
        gradient.iter_mut().for_each(|slope| *slope *= 2.0 * hinge);
        Ok(LossValue::new(hinge * hinge))
    }
}

/// The chain model under a tanh, so it has no design.
struct Squashed;

impl ScoreModel for Squashed {
    type Input = SparseRows;

    fn num_weights(&self) -> usize {
        WEIGHTS
    }

    fn num_parts(&self, input: &SparseRows) -> Result<usize> {
        chain_model().num_parts(input)
    }

    fn scores(&self, weights: &[f64], input: &SparseRows, scores: &mut [f64]) -> Result<()> {
        chain_model().scores(weights, input, scores)?;
        scores.iter_mut().for_each(|score| *score = score.tanh());
        Ok(())
    }

    fn pull_back(
        &self,
        weights: &[f64],
        input: &SparseRows,
        part_gradient: &[f64],
        gradient: &mut [f64],
    ) -> Result<()> {
        let mut inner = vec![0.0; part_gradient.len()];
        self.scores(weights, input, &mut inner)?;
        inner.iter_mut().zip(part_gradient).for_each(|(t, slope)| *t = slope * (1.0 - *t * *t));
        chain_model().pull_back(weights, input, &inner, gradient)
    }
}

#[test]
fn a_loss_and_a_model_from_outside_the_crate_have_right_gradients_and_no_bound() {
    assert_gradient(&chain_risk(4, 10, 0.1).with_loss(SquaredHinge));
    let curved = Risk::new(Squashed, chain_examples(4, 10), LogLoss, 0.1).unwrap();
    assert_gradient(&curved);
    let state = run(curved.clone(), Svrg::new(), |state| state).unwrap();
    assert_eq!(state.lower_bound(), None);
    let gradient = curved.gradient(state.get_best_param().unwrap()).unwrap();
    assert!(gradient.dot(&gradient) < 1e-6);
}
