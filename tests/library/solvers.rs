//! The solvers against argmin's L-BFGS and closed forms, and their bookkeeping.

use approx::assert_relative_eq;
use argmin::core::observers::ObserverMode;
use argmin::core::{CostFunction, Executor, State};
use ndarray::{Array1, Array2, array};
use structmin::loss::*;
use structmin::model::{DenseLinear, ScoreModel};
use structmin::oracle::Chain;
use structmin::problem::{Example, FiniteSum, Risk};
use structmin::report::Trace;
use structmin::solver::*;
use structmin::{Error, Result, SparseRows};

use crate::common::*;
use crate::family::{AnySolver, Check, hinge_solvers, lbfgs, smooth_solvers};
use crate::run_all;

const LAMBDA: f64 = 0.02;

fn assert_smooth_solvers_agree<L: Loss<Chain> + Clone + Sync>(risk: ChainRisk<L>) {
    let executor = Executor::new(risk.clone(), lbfgs());
    let result = executor.configure(|state| state.param(Array1::zeros(WEIGHTS)).max_iters(300));
    let optimum = result.run().unwrap().state.best_cost;
    let tolerance = |name: &str| if name.starts_with("sgd") { 0.02 } else { 1e-8 };
    let limits =
        |name: &str, state: TrainState| Some(state.tolerance(tolerance(name)).max_passes(5e3));
    for (name, state) in run_all!(smooth_solvers, &risk, limits) {
        let state = state.unwrap();
        if name == "sgd constant" {
            // A constant step leaves a bias.
            assert_relative_eq!(state.get_best_cost(), optimum, max_relative = 0.1);
            continue;
        }
        assert_eq!(state.stop(), Some(Stop::Converged), "{name}");
        assert_relative_eq!(state.get_best_cost(), optimum, max_relative = tolerance(&name));
        assert!(state.lower_bound().unwrap() <= optimum + 1e-12, "{name}");
    }
}

#[test]
fn smooth_solvers_reach_the_optimum_of_lbfgs() {
    let risk = chain_risk(1, 40, LAMBDA);
    assert_smooth_solvers_agree(risk.with_loss(LogLoss));
    assert_smooth_solvers_agree(risk.with_loss(SmoothedHinge::l2(1.0).unwrap()));
    assert_smooth_solvers_agree(risk.with_loss(SmoothedHinge::entropy(0.5).unwrap()));
}

#[test]
fn argmin_solvers_without_a_hessian_run_under_the_adapter() {
    use argmin::solver::conjugategradient::{NonlinearConjugateGradient, beta::PolakRibierePlus};
    use argmin::solver::{gradientdescent::SteepestDescent, landweber::Landweber};

    let risk = chain_risk(1, 40, LAMBDA).with_loss(LogLoss);
    let search = argmin::solver::linesearch::MoreThuenteLineSearch::new;
    let limits =
        |state: TrainState| state.param(Array1::zeros(WEIGHTS)).tolerance(1e-6).max_passes(5e3);
    let steepest = ArgminSolver::new(SteepestDescent::new(search())).with_lambda(LAMBDA);
    let conjugate = NonlinearConjugateGradient::new(search(), PolakRibierePlus::new());
    let conjugate = ArgminSolver::new(conjugate).with_lambda(LAMBDA);
    let landweber = ArgminSolver::new(Landweber::new(1.0)).with_lambda(LAMBDA);
    let optimum = run(risk.clone(), Svrg::new(), limits).unwrap().get_best_cost();
    for state in [
        run(risk.clone(), steepest.unwrap(), limits),
        run(risk.clone(), conjugate.unwrap(), limits),
        run(risk, landweber.unwrap(), limits),
    ] {
        assert_relative_eq!(state.unwrap().get_best_cost(), optimum, max_relative = 2e-6);
    }
}

struct KeepsBooks<'a, L>(&'a ChainRisk<L>);

impl<L: Loss<Chain> + Clone + Sync> Check<ChainRisk<L>> for KeepsBooks<'_, L> {
    fn check(&mut self, name: &str, solver: impl AnySolver<ChainRisk<L>>) {
        let risk = self.0;
        for budget in [1.0, 1.5, 2.0, 3.0, 4.0, 5.5, 8.0, 13.0] {
            let before = risk.oracle_calls().total();
            let limits = |state: TrainState| state.param(Array1::zeros(WEIGHTS)).max_passes(budget);
            let state = run(risk.clone(), solver.clone(), limits).unwrap();
            let passes = (risk.oracle_calls().total() - before) as f64 / risk.num_examples() as f64;
            assert!(passes <= budget && passes > budget - 5.0, "{name}: {passes} of {budget}");
            // `ArgminSolver` cannot see that the risk remembers its last point.
            let unseen = if name.ends_with("lbfgs") { 1.0 } else { 0.0 };
            assert!(
                (-1e-9..unseen + 1e-9).contains(&(state.passes() - passes)),
                "{name}: {passes}"
            );
            assert!(matches!(state.stop(), Some(Stop::Passes | Stop::Converged)), "{name}");
            let cost = risk.cost(state.get_best_param().unwrap()).unwrap();
            assert_relative_eq!(state.get_best_cost(), cost, max_relative = 1e-12);
        }
    }
}

#[test]
fn every_call_is_counted_the_budget_holds_and_the_cost_belongs_to_the_weights() {
    let hinge = chain_risk(3, 50, LAMBDA);
    hinge_solvers(&hinge, &mut KeepsBooks(&hinge));
    let log = hinge.with_loss(LogLoss);
    smooth_solvers(&log, &mut KeepsBooks(&log));
}

#[test]
fn calls_are_counted_by_kind() {
    let (risk, zero) = (chain_risk(3, 10, LAMBDA), Array1::zeros(WEIGHTS));
    let five = SmoothedHinge::new(L2Smoothing::default().with_top_k(5).unwrap(), 100.0).unwrap();
    risk.cost(&zero).unwrap();
    risk.with_loss(five).cost(&zero).unwrap();
    for point in [zero, Array1::ones(WEIGHTS)] {
        risk.with_loss(LogLoss).cost(&point).unwrap();
    }
    let calls = risk.oracle_calls();
    assert_eq!((calls.max, calls.top_k, calls.exp, calls.other), (10, 10, 20, 0));
    // One token has three outputs, and a longer chain more than five.
    let long = risk.examples().iter().filter(|example| example.truth().len() > 1).count();
    assert_eq!(calls.capped_share(), Some(long as f64 / 10.0));
}

#[test]
fn results_follow_the_seed_and_not_the_threads() {
    let risk = chain_risk(4, 60, LAMBDA);
    let all = || {
        let results =
            run_all!(hinge_solvers, &risk, |_: &str, s: TrainState| Some(s.max_passes(12.0)));
        results.into_iter().map(|(_, state)| state.unwrap().into_best_param()).collect::<Vec<_>>()
    };
    assert_eq!(on_threads(1, all), on_threads(3, all));
    let seeded =
        |seed| run(risk.clone(), Bcfw::new().with_seed(seed), |s| s).unwrap().into_best_param();
    assert_ne!(seeded(0), seeded(1));
}

#[test]
fn observers_see_the_run() {
    let trace = Trace::new();
    let result = Executor::new(chain_risk(4, 30, LAMBDA), Casimir::new(L2Smoothing::default()))
        .configure(|state| state.max_iters(40))
        .add_observer(trace.observer(), ObserverMode::Always)
        .run()
        .unwrap();
    let seen = trace.points();
    assert!(seen.iter().map(|point| point.iteration).eq(0..=40));
    assert!(seen.is_sorted_by(|a, b| a.objective >= b.objective && a.passes < b.passes));
    assert!(seen[40].mu < seen[0].mu);
    assert_eq!(seen[40].lower_bound, result.state.lower_bound());
}

#[test]
fn the_published_schedules_follow_their_formulas() {
    for lambda in [0.1, 0.0] {
        let (trace, casimir) = (Trace::new(), Casimir::plain(L2Smoothing::default()));
        Executor::new(
            chain_risk(4, 30, lambda),
            casimir.with_mu(2.0).unwrap().with_kappa(0.3).unwrap(),
        )
        .configure(|state| state.max_iters(6))
        .add_observer(trace.observer(), ObserverMode::Always)
        .run()
        .unwrap();
        for (k, point) in (0..).map(f64::from).zip(trace.points()) {
            // q is 1/4, and the first step is number 1.
            let (mu, kappa) = if lambda > 0.0 {
                (2.0 * 0.75f64.powf(k / 2.0), 0.3)
            } else {
                (2.0 / (k + 1.0), 0.3 * (k + 1.0))
            };
            assert_relative_eq!(point.mu.unwrap(), mu, max_relative = 1e-12);
            assert_relative_eq!(point.kappa.unwrap(), kappa, max_relative = 1e-12);
        }
    }
}

#[test]
fn bad_settings_are_refused() {
    let errors = |lambda, limits: &dyn Fn(TrainState) -> TrainState| {
        let results =
            run_all!(hinge_solvers, &chain_risk(5, 5, lambda), |_: &str, s| Some(limits(s)));
        results.into_iter().map(|(name, state)| state.expect_err(&name))
    };
    let is_parameter = |error: &Error| matches!(error, Error::Parameter { .. });
    assert!(
        errors(0.0, &|s| s.tolerance(0.1))
            .all(|e| is_parameter(&e) || matches!(e, Error::InvalidOptions(_)))
    );
    assert!(errors(1.0, &|s| s.max_passes(0.5)).all(|e| is_parameter(&e)));
    assert!(errors(1.0, &|s| s.param(Array1::zeros(2))).all(|e| matches!(e, Error::Length { .. })));
    let nan = Array1::from_elem(WEIGHTS, f64::NAN);
    assert!(errors(1.0, &|s| s.param(nan.clone())).all(|e| matches!(e, Error::NotFinite { .. })));
    assert!(run(chain_risk(5, 5, 0.0), WorkingSet::new(), |s| s).is_err());
    assert!(Svrg::new().with_step(0.0).is_err() && Sgd::new().with_step(f64::NAN).is_err());
    assert!(Catalyst::new(Svrg::new()).with_kappa(-1.0).is_err());
    assert!(Catalyst::new(Svrg::new()).with_inner_stop(InnerStop::Rounds(0)).is_err());
}

#[test]
fn the_defaults_hold_for_any_scale_of_columns_and_of_the_task_loss() {
    for (scales, cost) in
        [([1.0, 1.0, 1.0], 1.0), ([1e3, 1.0, 1e-2], 1.0), ([1e4; 3], 1e3), ([1.0; 3], 1e-3)]
    {
        let random = &mut generator(7);
        let example = |index: usize| {
            let features = (numbers(random, 3) + (index % 2) as f64 - array![0.5, 0.0, 0.5])
                * Array1::from_iter(scales);
            let chain =
                Chain::new(1, 2).unwrap().with_label_costs(cost * (1.0 - Array2::eye(2))).unwrap();
            Example::new(
                features.insert_axis(ndarray::Axis(0)),
                chain.with_per_position_transitions(),
                vec![index % 2],
            )
        };
        let examples = (0..200).map(example).collect();
        let risk =
            Risk::new(DenseLinear::new(3, 2).unwrap(), examples, Hinge, 0.005 / cost).unwrap();
        let limits = |state: TrainState| state.tolerance(1e-3).max_passes(150.0);
        let dual = run(risk.clone(), Catalyst::new(WorkingSet::new()), limits).unwrap();
        assert_eq!(dual.stop(), Some(Stop::Converged), "{scales:?} {cost}");
        let casimir = run(risk, Casimir::new(L2Smoothing::default()), limits).unwrap();
        assert_relative_eq!(casimir.get_best_cost(), dual.get_best_cost(), max_relative = 0.01);
    }
}

/// The chain model at shifted weights. It has no design, and its scores at zero are not zero.
struct Shifted;

impl ScoreModel for Shifted {
    type Input = SparseRows;

    fn num_weights(&self) -> usize {
        WEIGHTS
    }

    fn num_parts(&self, input: &SparseRows) -> Result<usize> {
        chain_model().num_parts(input)
    }

    fn scores(&self, weights: &[f64], input: &SparseRows, scores: &mut [f64]) -> Result<()> {
        let shifted: Vec<f64> =
            weights.iter().enumerate().map(|(k, w)| w + (k % 2) as f64).collect();
        chain_model().scores(&shifted, input, scores)
    }

    fn pull_back(
        &self,
        w: &[f64],
        input: &SparseRows,
        slope: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        chain_model().pull_back(w, input, slope, out)
    }

    fn is_affine(&self) -> bool {
        true
    }
}

#[test]
fn the_dual_solver_takes_an_affine_model_of_the_users() {
    let risk = Risk::new(Shifted, chain_examples(6, 15), Hinge, 0.1).unwrap();
    let dual = run(risk.clone(), Catalyst::new(WorkingSet::new()), |s| s.tolerance(1e-8)).unwrap();
    let casimir = run(risk, Casimir::new(L2Smoothing::default()), |s| s.max_passes(2e3)).unwrap();
    assert_eq!(dual.stop(), Some(Stop::Converged));
    assert_relative_eq!(dual.lower_bound().unwrap(), casimir.get_best_cost(), max_relative = 1e-3);
}

/// Ridge regression of y on one x.
struct Ridge {
    points: Vec<(f64, f64)>,
    lambda: f64,
}

impl Ridge {
    fn new(scale: f64, lambda: f64) -> Self {
        Self {
            points: (1..=30)
                .map(|k| (scale * f64::from(k).sin(), f64::from(k % 4) + f64::from(k).sin()))
                .collect(),
            lambda,
        }
    }

    fn assert_solved(self, solver: impl argmin::core::Solver<Self, TrainState>, accuracy: f64) {
        let (xy, xx) =
            self.points.iter().fold((0.0, 0.0), |(xy, xx), (x, y)| (xy + x * y, xx + x * x));
        let expected = xy / (xx + 30.0 * self.lambda);
        let found = run(self, solver, |s| s.max_passes(300.0)).unwrap().into_best_param().unwrap();
        assert_relative_eq!(found[0], expected, max_relative = accuracy);
    }
}

impl FiniteSum for Ridge {
    fn num_examples(&self) -> usize {
        self.points.len()
    }

    fn num_weights(&self) -> usize {
        1
    }

    fn lambda(&self) -> f64 {
        self.lambda
    }

    fn example(&self, index: usize, weights: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (x, y) = self.points[index];
        gradient[0] += x * (x * weights[0] - y);
        Ok((x * weights[0] - y).powi(2) / 2.0)
    }
}

#[test]
fn a_users_finite_sum_is_solved_at_any_scale() {
    for (scale, lambda) in [(1.0, 0.1), (1.0, 0.0), (1e4, 0.1), (1e-4, 0.0)] {
        Ridge::new(scale, lambda).assert_solved(Svrg::new(), 1e-5);
        Ridge::new(scale, lambda).assert_solved(Catalyst::new(Svrg::new()), 1e-5);
    }
}

#[test]
fn a_step_that_diverges_backs_off() {
    for step in [8.0, 1e3, 1e9] {
        let (problem, svrg) = (|| Ridge::new(1.0, 0.0), Svrg::new().with_step(step).unwrap());
        problem().assert_solved(svrg.clone(), 1e-5);
        problem().assert_solved(Catalyst::new(svrg), 1e-5);
        problem().assert_solved(Svrg::plain().with_step(step).unwrap(), 1e-5);
        problem().assert_solved(Sgd::new().with_step(step).unwrap(), 0.1);
    }
}
